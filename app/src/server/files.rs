//! The files that a conversation can name, wherever they are: on disk, attached, or in the user's
//! own folder. Errors are sentences without their last stop.

use super::App;
use super::attachments::folder;
use super::store::{Conversation, Draft};
use protocol::{EventBody, FolderCall, FolderResult, Waiting};
use std::io::ErrorKind;
use std::time::Duration;
use support::blocking;
use tokio::time::sleep;
use workspace::{Origin, WorkspacePath};

/// A page that holds the folder takes a call well within this.
const USUAL_WAIT: Duration = Duration::from_millis(1500);

#[derive(Clone, Copy)]
pub struct Files<'a> {
    pub app: &'a App,
    pub conversation: &'a Conversation,
    /// The turn that needs the files, which will wait for a page, and say so.
    pub turn_id: Option<&'a str>,
}

impl Files<'_> {
    /// `None` if there is no such file.
    pub async fn read(self, path: &WorkspacePath) -> Result<Option<Vec<u8>>, String> {
        match path.origin() {
            Origin::Attachment(name) => {
                let text = self.app.store.attachment_text(self.conversation.key, name).await;
                Ok(text.map_err(|error| error.message)?.map(String::into_bytes))
            }
            Origin::Local(path) => folder::read_result(self.ask_page(FolderCall::Read { path: path.clone() }).await?),
            Origin::Disk => {
                let own = path.clone();
                blocking(move || own.read()).await.map_err(|error| match error.kind() {
                    ErrorKind::IsADirectory => {
                        format!("{0} is a folder. List it with Glob and the pattern {0}/*", path.shown())
                    }
                    _ => format!("{} cannot be read: {error}", path.shown()),
                })
            }
        }
    }

    pub async fn write(self, path: &WorkspacePath, bytes: Vec<u8>) -> Result<(), String> {
        match path.origin() {
            Origin::Attachment(_) => Err("An attachment cannot be changed".to_owned()),
            Origin::Local(path) => self.ask_page(folder::write_call(path, &bytes)?).await.map(drop),
            Origin::Disk => {
                let own = path.clone();
                blocking(move || own.write(&bytes))
                    .await
                    .map_err(|error| format!("{} cannot be written: {error}", path.shown()))
            }
        }
    }

    /// What is under a folder that is not on disk, and whether each is a folder. A file gives itself.
    pub async fn walk(
        self,
        from: &WorkspacePath,
        max_depth: Option<usize>,
    ) -> Result<Vec<(WorkspacePath, bool)>, String> {
        let found = match from.origin() {
            Origin::Local(path) => folder::walk(path, max_depth, |call| self.ask_page(call)).await?,
            Origin::Attachment(name) if name.is_empty() => {
                Some(self.app.store.attachment_names(self.conversation.key).await.map_err(|error| error.message)?)
            }
            _ => None,
        };
        let Some(found) = found else {
            return self
                .read(from)
                .await?
                .map(|_| vec![(from.clone(), false)])
                .ok_or_else(|| format!("{} does not exist", from.shown()));
        };
        let root = from.shown().split('/').next().unwrap_or_default();
        Ok(found
            .iter()
            .filter_map(|path| Some((self.app.workspace.resolve(&format!("{root}/{path}")).ok()?, path.ends_with('/'))))
            .collect())
    }

    pub async fn ask_page(self, call: FolderCall) -> Result<FolderResult, String> {
        let (app, key) = (self.app, self.conversation.key);
        let is_attached = app.store.status(key).await.is_ok_and(|(status, _)| status.folder.is_some());
        if !is_attached || super::attachments::check_enabled(app).is_err() {
            return Err("No local folder is attached to this conversation".to_owned());
        }
        let patience = async {
            sleep(USUAL_WAIT).await;
            let Some(turn_id) = self.turn_id else { return };
            let waiting =
                Waiting { message: "Waiting for a page that holds the local folder…".to_owned(), retry_at: None };
            let _ = app.store.append(key, vec![Draft::of_turn(turn_id, EventBody::ModelWaiting(waiting))]).await;
            sleep(app.config.folder_wait).await;
        };
        let call = app.folders.call(key, call, patience);
        let Some(turn_id) = self.turn_id else { return call.await };
        let stopped = || Err("The turn was stopped before the page answered, so what it did is unknown".to_owned());
        app.jobs.cancel_token(turn_id).run_until_cancelled(call).await.unwrap_or_else(stopped)
    }
}
