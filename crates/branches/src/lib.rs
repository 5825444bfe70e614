//! Git and the disk, for a conversation's own branch. Everything here blocks.
//!
//! Each project has a [`Mirror`]: a bare repository that only the server writes. Snapshots, merges and commits are made
//! there, so git never goes by a config or a hook that an agent could reach. A [`Worktree`] is a folder with a
//! repository of its own, which borrows the mirror's objects. The project's own repository, the [`Origin`], is changed
//! only by landing.

mod git;
mod mirror;
mod origin;
mod sharing;
mod shelving;
mod worktree;

pub use mirror::{Author, Merged, Mirror};
pub use origin::Origin;
pub use sharing::{Shared, own_bytes, unshare_all};
pub use worktree::{Beginning, Snapshot, Worktree};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// With the cause and the remedy.
    #[error("{0}")]
    Unsuitable(String),
    #[error("Git failed: {0}")]
    Git(String),
    #[error("A file could not be read or written ({0}). Check the disk's free space and its permissions.")]
    Io(#[from] std::io::Error),
}

impl From<rustix::io::Errno> for Error {
    fn from(error: rustix::io::Errno) -> Self {
        Self::Io(error.into())
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whether the text is a whole id of git's, and so can be neither an option nor a name.
pub fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
