//! Recording what each call changes on disk, so that its turn can be undone. A Write knows what it
//! replaces. For a command, the workspace is compared with a mirror just before and just after,
//! so that an edit by hand between two calls belongs to neither.

mod merge;
mod mirroring;
mod recording;
mod scan;
mod stamps;
mod summary;
mod turn_changes;
mod undo;

pub use recording::Recording;
pub use undo::{Direction, UndoError};

use crate::server::store::Result;
use mirroring::{Mirroring, Shared};
use std::path::PathBuf;
use std::sync::Arc;
use support::blocking;
use tokio::sync::Mutex;
use workspace::{Origin, Workspace, WorkspacePath};

const MAX_FILE_BYTES: u64 = 10_000_000;

pub struct Journal {
    workspace: Arc<Workspace>,
    mirroring: Mutex<Mirroring>,
}

/// A command whose changes are being recorded.
pub struct Watch(Arc<Shared>);

impl Journal {
    pub(super) fn new(workspace: Arc<Workspace>, folder: PathBuf) -> Self {
        Self { mirroring: Mutex::new(Mirroring::new(workspace.clone(), folder)), workspace }
    }

    pub async fn watch(&self) -> Result<Watch> {
        let mut mirroring = self.mirroring.lock().await;
        mirroring.catch_up().await?;
        let recording = Arc::default();
        mirroring.commands.push(Arc::downgrade(&recording));
        Ok(Watch(recording))
    }

    pub async fn finish(&self, watch: Watch) -> Recording {
        let mut mirroring = self.mirroring.lock().await;
        if mirroring.catch_up().await.is_err() {
            watch.0.lock().unsaved("What a command changed", "no checkpoint could be made");
        }
        mirroring.commands.retain(|command| !command.ptr_eq(&Arc::downgrade(&watch.0)));
        std::mem::take(&mut watch.0.lock())
    }

    /// Drops from the mirror what is no longer in the workspace.
    pub(super) async fn scrub(&self) -> Result<()> {
        self.mirroring.lock().await.scrub().await
    }

    /// Makes changes of our own, one at a time, and keeps them from counting as a running command's.
    pub async fn apart<T>(&self, change: impl Future<Output = T>) -> T {
        let mut mirroring = self.mirroring.lock().await;
        mirroring.commands.retain(|command| command.strong_count() > 0);
        if mirroring.commands.is_empty() {
            return change.await;
        }
        let _ = mirroring.catch_up().await;
        let commands = std::mem::take(&mut mirroring.commands);
        let outcome = change.await;
        let _ = mirroring.catch_up().await;
        mirroring.commands = commands;
        outcome
    }

    /// Records what `write` does to one file.
    pub async fn record_write(
        &self,
        path: &WorkspacePath,
        write: impl Future<Output = Result<(), String>>,
    ) -> Result<Recording, String> {
        let mut recording = Recording::default();
        if *path.origin() != Origin::Disk || !path.real().starts_with(self.workspace.root()) {
            recording.unsaved(path.shown(), "outside the workspace");
            return write.await.map(|()| recording);
        }
        let new_folders = path.missing_folders();
        let entry = async || {
            let path = path.clone();
            blocking(move || path.entry()).await
        };
        let before = entry().await;
        write.await?;
        match (before, entry().await) {
            (Ok(before), Ok(after)) => recording.add(path.shown(), before, after, new_folders),
            _ => recording.unsaved(path.shown(), "it could not be read"),
        }
        Ok(recording)
    }

    fn place(&self, path: &str) -> WorkspacePath {
        self.workspace.found(self.workspace.root().join(path))
    }
}
