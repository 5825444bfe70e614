//! Recording what each call changes on disk, so that its turn can be undone.
//!
//! A Write knows what it replaces. A command's writes are heard before they happen, which says exactly what is its
//! own. Where they cannot be, the workspace is compared with earlier copies, which cannot say who made a change.

mod compared;
mod heard;
mod recording;
mod spool;
mod summary;
mod turn_changes;
mod undo;
mod worth;

pub use heard::{Confinement, Guard};
pub use undo::{Direction, UndoError};

use crate::server::store::{Log, Mirror, Result, Store, StoreError, TurnLog};
use compared::{Comparison, Mirroring};
use heard::{Hearing, Losses, Tips};
pub(super) use heard::{spawn_heard, unshare};
use parking_lot::Mutex;
use process::Supervised;
use protocol::{Author, ConversationId, TurnId};
use recording::Recording;
use spool::Spool;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use support::{SharedGuard, SharedLock, blocking};
use tokio::process::Command;
use tokio::sync::OwnedMutexGuard;
use tracer::Listener;
use workspace::{Origin, Workspace, WorkspacePath};

/// No copy is kept of a larger file that a command changes.
const MAX_FILE_BYTES: u64 = 10_000_000;
const FOLDER: &str = "journal";
const TOO_LARGE: &str = "too large, or unreadable";

pub struct Journal {
    workspace: Arc<Workspace>,
    spools: PathBuf,
    /// This server's part of the checkout's folder.
    own_folder: PathBuf,
    store: Option<Store>,
    mirroring: tokio::sync::Mutex<Mirroring>,
    /// Held from checking a file to replacing it.
    writing: SharedLock,
    /// Each is held while its conversation's changes are settled or undone.
    settling: Mutex<HashMap<ConversationId, Weak<tokio::sync::Mutex<()>>>>,
}

/// A command whose changes are being recorded.
pub struct Watch {
    method: Method,
    /// The one that was checked out when it started.
    branch: Option<String>,
}

impl Watch {
    pub fn is_heard(&self) -> bool {
        matches!(self.method, Method::Heard(_))
    }
}

enum Method {
    Heard(Hearing),
    Compared(Comparison, Box<Guard>),
}

impl Journal {
    pub(super) fn new(workspace: Arc<Workspace>, folder: &Path, settings: &super::SandboxSettings) -> Self {
        Mirror::remove_former(folder);
        Self {
            spools: folder.join(FOLDER),
            own_folder: settings.own_part(folder),
            store: settings.store.clone(),
            mirroring: Mirroring::new(workspace.clone(), settings.own_part(folder)).into(),
            writing: settings.lock_at(folder.join("writing.lock")),
            settling: Mutex::default(),
            workspace,
        }
    }

    /// Fails if the writes of commands like this one cannot be heard. It must open /dev/null for writing.
    pub(super) async fn probe(&self, trial: Command) -> io::Result<()> {
        heard::probe(&self.workspace, trial).await?;
        Mirror::remove(self.mirroring.lock().await.folder());
        Ok(())
    }

    pub(super) fn losses(&self, questions: super::Questions) -> Losses {
        let folder = self.own_folder.join(FOLDER);
        let _ = std::fs::create_dir_all(&folder);
        Losses::new(questions, Tips::new(&folder))
    }

    /// For when the server starts: saves the branches and stashes that an interrupted command had let go of.
    pub async fn recover_tips(&self) {
        let folder = self.own_folder.clone();
        blocking(move || recover_tips_in(&folder)).await;
    }

    /// The command has been started, and its first call waits for this.
    pub(super) fn hear(&self, turn: &TurnLog, listener: Listener, guard: Guard) -> io::Result<Watch> {
        let branch = self.workspace.branch();
        let spool = Spool::create(&self.spools, turn)?;
        let hearing = Hearing::start(self.workspace.clone(), spool, guard, listener)?;
        Ok(Watch { method: Method::Heard(hearing), branch })
    }

    pub(super) async fn start_compared(&self, command: Command, guard: Guard) -> io::Result<(Supervised, Watch)> {
        let comparison = self.mirroring.lock().await.begin().await.map_err(io::Error::other)?;
        let branch = self.workspace.branch();
        let process = guard.start_unheard(command)?;
        Ok((process, Watch { method: Method::Compared(comparison, guard.into()), branch }))
    }

    /// Stores what a command that has ended changed. Gives its guard back, which knows what it was refused, and
    /// its listener if it had one.
    pub(super) async fn finish(&self, watch: Watch, turn: &TurnLog) -> (Guard, Option<Listener>) {
        let (stored, guard, listener) = match watch.method {
            Method::Heard(hearing) => {
                let (stored, guard, listener) = hearing.finish(turn).await;
                (stored, guard, Some(listener))
            }
            Method::Compared(comparison, mut guard) => {
                let mut recording = self.mirroring.lock().await.end(comparison).await;
                recording.forget(|path| guard.set_aside_if_denied(&self.workspace.root().join(path)));
                (recording.store(turn).await, *guard, None)
            }
        };
        warn_if_lost(stored);
        warn_if_lost(self.note_switch(watch.branch, turn).await);
        (guard, listener)
    }

    /// What a switch of branch does to the files would otherwise look like work that was thrown away.
    async fn note_switch(&self, before: Option<String>, turn: &TurnLog) -> Result<()> {
        let Some((before, now)) = before.zip(self.workspace.branch()).filter(|(before, now)| before != now) else {
            return Ok(());
        };
        let status = turn.log.status().await?;
        // During a job, a switch is most likely someone else's.
        if !status.has_changes || status.active_turn_id.as_ref() != Some(&turn.id) {
            return Ok(());
        }
        let mut recording = Recording::new(0);
        let why = "the files listed include those that differ between the two, and Undo does not switch back";
        recording.unsaved(&format!("The switch from {before} to {now}"), why);
        recording.store(turn).await
    }

    /// Keeps other conversations from writing, so that a file which has been checked stays as it is.
    pub async fn hold_writes(&self) -> SharedGuard {
        let held = self.writing.lock().await;
        // A server that has been struck off is about to stop its work, and must do no more of it.
        if let Some(store) = &self.store
            && store.confirm_leases().await.is_err()
        {
            drop(held);
            return std::future::pending().await;
        }
        held
    }

    /// Records what `write` does to one file. `held` is let go of as soon as that is done.
    pub async fn record_write(
        &self,
        turn: &TurnLog,
        path: &WorkspacePath,
        held: Option<SharedGuard>,
        write: impl Future<Output = Result<(), String>>,
    ) -> Result<(), String> {
        let mut recording = Recording::new(usize::MAX);
        if *path.origin() != Origin::Disk || path.is_scratch() || !path.real().starts_with(self.workspace.root()) {
            write.await?;
            if path.is_scratch() {
                return Ok(());
            }
            recording.unsaved(path.shown(), "outside the workspace");
            warn_if_lost(recording.store(turn).await);
            return Ok(());
        }
        let uncopied = |error| format!("{} was not written, as no copy could be kept for Undo: {error}", path.shown());
        let new_folders = path.missing_folders();
        let mut spool = Spool::create(&self.spools, turn).map_err(uncopied)?;
        let own_path = path.clone();
        let (spool, before) = blocking(move || {
            let before = own_path.entry().and_then(|before| {
                spool.keep(own_path.shown(), "", before.as_ref())?;
                Ok(before)
            });
            (spool, before)
        })
        .await;
        let written = match before {
            Ok(before) => write.await.map(|()| before),
            Err(error) => Err(uncopied(error)),
        };
        let before = written.inspect_err(|_| spool.remove())?;
        let own_path = path.clone();
        let after = blocking(move || own_path.entry()).await;
        drop(held);
        match after {
            Ok(after) => recording.add(path.shown(), before, after, new_folders, Author::Turn),
            Err(_) => recording.unsaved(path.shown(), TOO_LARGE),
        }
        warn_if_lost(recording.store(turn).await.inspect(|()| spool.remove()));
        Ok(())
    }

    /// The conversations for which [`Self::settle`] may have copies to store.
    pub fn with_spools(&self) -> Vec<ConversationId> {
        Spool::list(&self.spools).into_iter().map(|(_, conversation, _)| conversation).collect()
    }

    /// Whether a call of this turn kept copies of what it changed, and has not stored them.
    pub fn has_spool(&self, turn: &TurnLog) -> bool {
        Spool::list(&self.spools).iter().any(|(_, conversation, id)| conversation == turn.log.id() && *id == turn.id)
    }

    /// The same, where it has changed anything yet.
    pub fn has_copies(&self, turn: &TurnLog) -> bool {
        let has_any = |file: &Path| file.metadata().is_ok_and(|spool| spool.len() > 0);
        self.spools_of(turn.log.id()).iter().any(|(file, id)| *id == turn.id && has_any(file))
    }

    /// Finishes what a stop or a full disk left half-way: an undo, or the storing of a call's changes.
    pub async fn settle(&self, log: &Log) -> Result<()> {
        let _alone = self.alone_in(log).await;
        self.settle_alone(log).await
    }

    async fn settle_alone(&self, log: &Log) -> Result<()> {
        for (file, turn_id) in self.spools_of(log.id()) {
            // One that is in use is its call's to store.
            let Ok(spool) = blocking(move || Spool::reopen(&file)).await else { continue };
            let turn = log.of_turn(turn_id);
            let spool = Arc::new(spool);
            let mut recording = spool.collect(&self.workspace, log).await?;
            // Anyone may have written since.
            recording.attribute(|_| Author::Unknown);
            recording.store(&turn).await?;
            spool.remove();
            if log.status().await?.active_turn_id.as_ref() != Some(&turn.id) {
                self.store_summary(&turn).await?;
            }
        }
        self.finish_undo(log).await.map(drop)
    }

    /// Removes what is kept of a conversation that is gone, and of files that are no longer in the workspace.
    pub async fn forget(&self, conversation: &ConversationId) -> Result<()> {
        for (file, _) in self.spools_of(conversation) {
            let _ = std::fs::remove_file(file);
        }
        self.mirroring.lock().await.scrub().await
    }

    fn spools_of(&self, wanted: &ConversationId) -> Vec<(PathBuf, TurnId)> {
        let own = Spool::list(&self.spools).into_iter().filter(|(_, conversation, _)| conversation == wanted);
        own.map(|(file, _, turn_id)| (file, turn_id)).collect()
    }

    async fn alone_in(&self, log: &Log) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.settling.lock();
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = locks.get(log.id()).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(log.id().clone(), Arc::downgrade(&lock));
            lock
        };
        lock.lock_owned().await
    }

    fn place(&self, path: &str) -> WorkspacePath {
        place(&self.workspace, path)
    }
}

/// `folder` is that of a server which runs no command. Blocks.
pub(super) fn recover_tips_in(folder: &Path) {
    Tips::recover(&folder.join(FOLDER));
}

fn place(workspace: &Workspace, path: &str) -> WorkspacePath {
    workspace.found(workspace.root().join(path))
}

/// The call has had its effect by now, and its result must say so whatever becomes of the record.
fn warn_if_lost(stored: Result<(), StoreError>) {
    if let Err(error) = stored {
        tracing::warn!("A call's changes could not be stored yet: {error}");
    }
}
