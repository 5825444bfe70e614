//! The files that a conversation can name, wherever they are: in its checkout, attached, or in the user's own
//! folder. Errors are sentences without their last stop.

use super::attachments::{DocumentReader, LocalFolders, folder};
use super::checkout::Checkout;
use super::store::{Log, TurnLog};
use documents::{Extracted, Kind};
use protocol::{FolderCall, FolderResult};
use std::io::ErrorKind;
use std::sync::Arc;
use support::blocking;
use tokio_util::sync::CancellationToken;
use workspace::text::TextFile;
use workspace::{Origin, Workspace, WorkspacePath};

/// Decoding this much is quicker than handing it to another thread.
const SMALL_BYTES: usize = 200_000;

#[derive(Clone)]
pub struct Files {
    pub checkout: Arc<Checkout>,
    pub log: Log,
    folders: Arc<LocalFolders>,
    documents: Arc<DocumentReader>,
    turn: Option<(TurnLog, CancellationToken)>,
}

impl Files {
    pub fn new(checkout: Arc<Checkout>, log: Log, folders: Arc<LocalFolders>, documents: Arc<DocumentReader>) -> Self {
        Self { checkout, log, folders, documents, turn: None }
    }

    /// The same files for a turn's calls, which wait for a page that holds the local folder until they are stopped.
    pub fn for_turn(&self, turn: TurnLog, cancel: CancellationToken) -> Self {
        Self { turn: Some((turn, cancel)), ..self.clone() }
    }

    pub fn workspace(&self) -> &Arc<Workspace> {
        self.checkout.workspace()
    }

    /// `None` if there is no such file.
    pub async fn read(&self, path: &WorkspacePath) -> Result<Option<Vec<u8>>, String> {
        match path.origin() {
            Origin::Attachment(name) => {
                let text = self.log.sent_attachment_text(name).await.map_err(|error| error.to_string())?;
                Ok(text.map(String::into_bytes))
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

    /// What Read, Grep, citations and the code pane take a file's lines to be.
    pub async fn text_of(&self, path: &WorkspacePath, bytes: Vec<u8>) -> Result<Extracted, String> {
        let shown = path.shown().to_owned();
        // What is stored of an attachment is its text already.
        let is_attached = matches!(path.origin(), Origin::Attachment(_));
        if let Some(kind) = Kind::of(&shown, &bytes).filter(|_| !is_attached && !bytes.is_empty()) {
            let failure = match self.documents.extract(kind, bytes.clone()).await {
                Ok(extracted) => return Ok(extracted),
                Err(reason) => format!("{shown} cannot be read: {reason}"),
            };
            // A notebook with a merge conflict, or a pointer of Git LFS, is of use as it stands.
            let file =
                TextFile::decode(&bytes).filter(|_| !bytes.starts_with(b"%PDF-")).ok_or_else(|| failure.clone())?;
            return Ok(Extracted { text: file.text(), note: Some(format!("{failure}. It is shown as plain text.")) });
        }
        let is_large = bytes.len() > SMALL_BYTES;
        let decode = move || match TextFile::decode(&bytes) {
            Some(file) => Ok(Extracted { text: file.text(), note: file.note() }),
            None => Err(format!("{shown} is a binary file of {} bytes, not text", bytes.len())),
        };
        if is_large { blocking(decode).await } else { decode() }
    }

    pub async fn write(&self, path: &WorkspacePath, bytes: Vec<u8>) -> Result<(), String> {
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
        &self,
        from: &WorkspacePath,
        max_depth: Option<usize>,
    ) -> Result<Vec<(WorkspacePath, bool)>, String> {
        let found = match from.origin() {
            Origin::Local(path) => folder::walk(path, max_depth, |call| self.ask_page(call)).await?,
            Origin::Attachment(name) if name.is_empty() => {
                Some(self.log.sent_attachment_names().await.map_err(|error| error.to_string())?)
            }
            _ => None,
        };
        let Some(found) = found else {
            return match self.read(from).await? {
                Some(_) => Ok(vec![(from.clone(), false)]),
                None => Err(format!("{} does not exist", from.shown())),
            };
        };
        let root = from.shown().split('/').next().unwrap_or_default();
        let mut entries = Vec::new();
        for name in found {
            if let Ok(path) = self.workspace().resolve(&format!("{root}/{name}")) {
                entries.push((path, name.ends_with('/')));
            }
        }
        Ok(entries)
    }

    pub async fn ask_page(&self, call: FolderCall) -> Result<FolderResult, String> {
        let Some((turn, cancel)) = &self.turn else { return self.folders.ask(&self.log, None, call).await };
        match cancel.run_until_cancelled(self.folders.ask(&self.log, Some(turn), call)).await {
            Some(answer) => answer,
            None => Err("The turn was stopped before the page answered, so what it did is unknown".to_owned()),
        }
    }
}
