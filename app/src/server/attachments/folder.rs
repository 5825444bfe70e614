//! The folder on the user's computer. Each call waits here until a page that holds the folder's
//! handle takes it; only one page can, so nothing is done twice.

use super::{AttachmentError, Result};
use crate::server::plugins::Plugins;
use crate::server::store::{Log, TurnLog};
use base64::{Engine, engine::general_purpose::STANDARD};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use parking_lot::Mutex;
use protocol::{
    CLIENT_FILESYSTEM, ConversationId, EventBody, FolderCall, FolderJob, FolderJobId, FolderResult, LOCAL_ROOT, Waiting,
};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use support::{Clock, new_id};
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

/// Shorter than a proxy's patience.
const POLL: Duration = Duration::from_secs(20);
const BRIEF_POLL: Duration = Duration::from_millis(500);
const ANSWER_WITHIN: Duration = Duration::from_secs(60);
/// A page that holds the folder takes a call well within this.
const USUAL_WAIT: Duration = Duration::from_millis(1500);
const MAX_ENTRIES: usize = 100_000;
/// In base64 it still passes a proxy that takes 1 MB.
pub const MAX_FILE_BYTES: usize = 700_000;

const NO_PAGE: &str = "No page holds the local folder. The user has to open this conversation in the browser where \
    they attached it, and allow access";

struct Pending {
    conversation: ConversationId,
    id: FolderJobId,
    /// Until a page takes it.
    call: Option<(FolderCall, oneshot::Sender<()>)>,
    answer: oneshot::Sender<FolderResult>,
}

pub struct LocalFolders {
    plugins: Arc<Plugins>,
    /// How long a turn waits for a page that holds the folder.
    wait: Duration,
    clock: Clock,
    pending: Mutex<Vec<Pending>>,
    added: watch::Sender<()>,
}

impl LocalFolders {
    pub fn new(plugins: Arc<Plugins>, wait: Duration, clock: Clock) -> Self {
        Self { plugins, wait, clock, pending: Mutex::default(), added: watch::Sender::default() }
    }

    /// Has a page do the call. A turn waits longer for one than a request does, and says so.
    pub async fn ask(&self, log: &Log, turn: Option<&TurnLog>, call: FolderCall) -> Result<FolderResult, String> {
        let is_attached = log.status().await.is_ok_and(|status| status.folder.is_some());
        if !is_attached || !self.plugins.is_enabled(CLIENT_FILESYSTEM) {
            return Err("No local folder is attached to this conversation".to_owned());
        }
        let patience = async {
            self.clock.sleep(USUAL_WAIT).await;
            let Some(turn) = turn else { return };
            let longer = self.clock.sleep(self.wait);
            let message = "Waiting for a page that holds the local folder…".to_owned();
            let _ = turn.append([EventBody::ModelWaiting(Waiting { message, retry_at: None })]).await;
            longer.await;
        };
        self.call(log.id(), call, patience).await
    }

    /// For a page: the next call; or none, after a while or as soon as there is one to ask for.
    /// A request that has waited takes nothing, since its page may have closed unnoticed.
    pub async fn next(&self, conversation: &ConversationId, is_brief: bool) -> Option<FolderJob> {
        let mut added = self.added.subscribe();
        let take = |pending: &mut Pending| {
            let (call, taken) = pending.call.take_if(|_| pending.conversation == *conversation)?;
            taken.send(()).ok().map(|()| FolderJob { id: pending.id.clone(), call })
        };
        let job = self.pending.lock().iter_mut().find_map(take);
        if job.is_none() {
            let is_ours = |pending: &Pending| pending.conversation == *conversation && pending.call.is_some();
            let wait = async { while added.changed().await.is_ok() && !self.pending.lock().iter().any(is_ours) {} };
            let _ = timeout(if is_brief { BRIEF_POLL } else { POLL }, wait).await;
        }
        job
    }

    pub fn answer(&self, conversation: &ConversationId, id: &FolderJobId, result: FolderResult) -> Result<()> {
        let is_asked = |pending: &mut Pending| pending.conversation == *conversation && pending.id == *id;
        let found = self.pending.lock().extract_if(.., is_asked).next();
        let pending = found.ok_or(AttachmentError::JobNotFound)?;
        let _ = pending.answer.send(result);
        Ok(())
    }

    /// Fails if no page has taken the call when `patience` ends.
    async fn call(
        &self,
        conversation: &ConversationId,
        call: FolderCall,
        patience: impl Future<Output = ()>,
    ) -> Result<FolderResult, String> {
        let (taken, was_taken) = oneshot::channel();
        let (answer, answered) = oneshot::channel();
        {
            let mut pending = self.pending.lock();
            pending.retain(|pending| !pending.answer.is_closed());
            pending.push(Pending {
                conversation: conversation.clone(),
                id: new_id(),
                call: Some((call, taken)),
                answer,
            });
        }
        self.added.send_replace(());
        tokio::select! {
            biased;
            _ = was_taken => {}
            () = patience => return Err(NO_PAGE.to_owned()),
        }
        let lost = "The page that holds the local folder did not answer, so what it did is unknown";
        let mut result = timeout(ANSWER_WITHIN, answered).await.ok().and_then(|result| result.ok()).ok_or(lost)?;
        if let Some(error) = result.error.take() {
            return Err(format!("The local folder refused: {}", &error[..error.floor_char_boundary(500)]));
        }
        Ok(result)
    }
}

pub fn read_result(result: FolderResult) -> Result<Option<Vec<u8>>, String> {
    result
        .base64
        .map(|text| STANDARD.decode(text).map_err(|error| format!("The page sent no file ({error})")))
        .transpose()
}

pub fn write_call(path: &str, bytes: &[u8]) -> Result<FolderCall, String> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err("A file in the local folder has at most 700 KB".to_owned());
    }
    Ok(FolderCall::Write { path: path.to_owned(), base64: STANDARD.encode(bytes) })
}

/// All that is under `from` and not ignored, with `/` after folders; `None` if that is no folder.
/// It goes down a level at a time, so that an ignored folder is never opened.
pub async fn walk<Answer>(
    from: &str,
    max_depth: Option<usize>,
    call: impl Fn(FolderCall) -> Answer,
) -> Result<Option<Vec<String>>, String>
where
    Answer: Future<Output = Result<FolderResult, String>>,
{
    let mut level: Vec<String> =
        Path::new(from).ancestors().map(|folder| folder.to_string_lossy().into_owned()).collect();
    level.reverse();
    let mut rules = Vec::<Gitignore>::new();
    let mut found = Vec::new();
    let mut exists = false;
    for _ in 0..max_depth.unwrap_or(64) {
        let mut listings = Vec::new();
        for folders in std::mem::take(&mut level).chunks(50) {
            listings.extend(call(FolderCall::List { folders: folders.to_vec() }).await?.listings);
        }
        for listing in listings {
            let folder = Path::new("/").join(&listing.path);
            if let Some(text) = &listing.gitignore {
                let mut builder = GitignoreBuilder::new(&folder);
                for line in text.trim_start_matches('\u{feff}').lines() {
                    let _ = builder.add_line(None, line);
                }
                rules.extend(builder.build());
            }
            if !Path::new(&listing.path).starts_with(from) {
                continue;
            }
            exists = true;
            let own: Vec<&Gitignore> = rules.iter().rev().filter(|rules| folder.starts_with(rules.path())).collect();
            let entries =
                listing.files.iter().map(|name| (name, false)).chain(listing.folders.iter().map(|name| (name, true)));
            for (name, is_folder) in
                entries.filter(|(name, _)| !matches!(name.as_str(), "" | "." | ".." | ".git") && !name.contains('/'))
            {
                let verdict = own
                    .iter()
                    .map(|rules| rules.matched(folder.join(name), is_folder))
                    .find(|verdict| !verdict.is_none());
                if verdict.is_none_or(|verdict| verdict.is_whitelist()) {
                    let path = Path::new(&listing.path).join(name).to_string_lossy().into_owned();
                    if is_folder {
                        level.push(path.clone());
                    }
                    found.push(if is_folder { path + "/" } else { path });
                }
            }
        }
        if found.len() > MAX_ENTRIES {
            return Err(format!("{LOCAL_ROOT}/{from} holds over 100,000 files. Name a folder within it"));
        }
    }
    Ok(exists.then_some(found))
}
