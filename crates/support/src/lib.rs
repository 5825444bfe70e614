//! Small helpers that every part of the server needs. They know nothing of the product.

mod clock;
mod secrets;
mod shared_lock;
mod text;
mod variables;

pub use clock::{Clock, system_millis};
pub use secrets::{note_secret, without_likely_secrets};
pub use shared_lock::{SharedGuard, SharedLock};
pub use text::{clip, counted, fence_longer_than, fenced, join_clipped};
pub use variables::{with_variables, without_secrets};

use rand::distr::{Alphanumeric, SampleString};
use sha2::{Digest, Sha256};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

pub fn random_text(length: usize) -> String {
    Alphanumeric.sample_string(&mut rand::rng(), length)
}

/// An id of any kind, which nobody can guess.
pub fn new_id<Id: From<String>>() -> Id {
    random_text(14).into()
}

/// Runs blocking work off the async threads. A panic in it is the caller's panic.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // Only a runtime that is shutting down cancels blocking work, and it drops this task next.
        Err(_) => std::future::pending().await,
    }
}

pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// Replaces a file atomically with one that only this account can read.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Also of read-only folders, such as Go makes for its modules. Blocks.
pub fn remove_tree(top: &Path) {
    use std::fs::Permissions;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    if std::fs::remove_dir_all(top).is_ok() {
        return;
    }
    let mut paths = vec![top.to_owned()];
    while let Some(path) = paths.pop() {
        let Some(folder) = path.symlink_metadata().ok().filter(|metadata| metadata.is_dir()) else { continue };
        let _ = std::fs::set_permissions(&path, Permissions::from_mode(folder.mode() | 0o700));
        paths.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
    }
    let _ = std::fs::remove_dir_all(top);
}
