//! A lock that also holds among servers which share a file system.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

const TRY_EVERY: Duration = Duration::from_millis(10);
const SIGN_OF_LIFE_EVERY: Duration = Duration::from_secs(1);
/// A frozen server keeps its locks. By this time it has been struck off, and will use none of them.
const BROKEN_AFTER: Duration = Duration::from_secs(20);

/// It is fair within one server.
pub struct SharedLock {
    own: Arc<Mutex<()>>,
    file: Option<PathBuf>,
}

pub struct SharedGuard {
    /// It has the locked file, which it makes grow as a sign of life.
    keeper: Option<JoinHandle<()>>,
    _own: OwnedMutexGuard<()>,
}

impl Drop for SharedGuard {
    fn drop(&mut self) {
        self.keeper.iter().for_each(JoinHandle::abort);
    }
}

impl SharedLock {
    /// A server that is alone needs no file.
    pub fn new(file: Option<PathBuf>) -> Self {
        Self { own: Arc::default(), file }
    }

    pub async fn lock(&self) -> SharedGuard {
        let own = self.own.clone().lock_owned().await;
        let Some(path) = &self.file else { return SharedGuard { keeper: None, _own: own } };
        let keep = |mut file: File| async move {
            loop {
                sleep(SIGN_OF_LIFE_EVERY).await;
                let _ = file.write_all(b".");
            }
        };
        // On a full disk, the work under the lock is what has to say so.
        SharedGuard { keeper: take(path).await.ok().map(|file| tokio::spawn(keep(file))), _own: own }
    }
}

async fn take(path: &Path) -> io::Result<File> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut sign = None;
    let mut signed_at = Instant::now();
    loop {
        let file = File::options().create(true).append(true).open(path)?;
        let metadata = file.metadata()?;
        match file.try_lock() {
            Ok(()) if path.metadata().is_ok_and(|now| now.ino() == metadata.ino()) => {
                return file.set_len(0).map(|()| file);
            }
            Err(TryLockError::Error(error)) => return Err(error),
            _ => {}
        }
        let latest = Some((metadata.ino(), metadata.len(), metadata.modified()?));
        if std::mem::replace(&mut sign, latest) != latest {
            signed_at = Instant::now();
        } else if signed_at.elapsed() > BROKEN_AFTER {
            let _ = std::fs::remove_file(path);
        }
        sleep(TRY_EVERY).await;
    }
}
