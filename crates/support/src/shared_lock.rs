//! A lock that also holds among servers which share a file system.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, OwnedMutexGuard};

const TRY_EVERY: Duration = Duration::from_millis(10);

/// It is fair within one server.
pub struct SharedLock {
    own: Arc<Mutex<()>>,
    file: Option<PathBuf>,
}

pub struct SharedGuard {
    _file: Option<File>,
    _own: OwnedMutexGuard<()>,
}

impl SharedLock {
    /// A server that is alone needs no file.
    pub fn new(file: Option<PathBuf>) -> Self {
        Self { own: Arc::default(), file }
    }

    pub async fn lock(&self) -> SharedGuard {
        let own = self.own.clone().lock_owned().await;
        // On a full disk, the work under the lock is what has to say so.
        let file = self.file.as_ref().and_then(|path| {
            std::fs::create_dir_all(path.parent()?).ok()?;
            File::create(path).ok()
        });
        while file.as_ref().is_some_and(|file| matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock))) {
            tokio::time::sleep(TRY_EVERY).await;
        }
        SharedGuard { _file: file, _own: own }
    }
}
