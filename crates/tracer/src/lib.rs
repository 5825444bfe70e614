//! Hears of each change that a command's processes are about to make to the file system, and holds it until it has
//! been answered. It can hear of reads too, and tells whether anyone else wrote to the same files meanwhile.
//!
//! A program can change a path after it has been read here, so this is a record and a guard against accidents. The
//! sandbox's mounts are the boundary.

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod elsewhere;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod linux;

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub use elsewhere::{Listener, Others, is_open_for_writing, trace};
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub use linux::{Listener, Others, is_open_for_writing, trace};

use std::path::PathBuf;

/// What a process is about to do. Paths are absolute, with the links followed that the call itself would follow.
#[derive(Debug)]
pub enum Intent {
    /// Heard only if reads are, like the next two.
    Read(PathBuf),
    /// Of a Unix socket.
    Connect(PathBuf),
    Bind(PathBuf),
    /// For writing.
    Open {
        path: PathBuf,
        creates: bool,
        only_if_new: bool,
    },
    Truncate(PathBuf),
    SetMode(PathBuf),
    SetTimes(PathBuf),
    MakeFolder(PathBuf),
    /// A symbolic link, a device, or a file that is opened only to be read.
    Make(PathBuf),
    Link {
        from: PathBuf,
        to: PathBuf,
    },
    Remove(PathBuf),
    Rename {
        from: PathBuf,
        to: PathBuf,
        if_taken: IfTaken,
    },
    /// The process keeps others from reading its memory.
    Hidden,
}

/// The folder that is of interest, and where the processes see it. The paths that are reported are under `real`.
#[derive(Clone)]
pub struct Root {
    pub real: PathBuf,
    pub seen_at: PathBuf,
}

/// Which opens for reading are heard. Each costs the command a round trip.
pub enum Reads {
    None,
    /// All but those of a path that starts with one of these folders.
    Except(Vec<PathBuf>),
}

/// What a rename does where its target exists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IfTaken {
    Replace,
    Fail,
    Exchange,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Allow,
    /// The call fails with "Permission denied".
    Refuse,
    /// The listener has done it, so the call succeeds without any effect.
    Done,
}

/// A mark that the call which is being answered is about to leave on a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Created,
    Modified,
    Removed,
    MovedAway,
    MovedHere,
}

/// Who wrote to a file since it was first followed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writers {
    OnlyTheCommand,
    OthersToo,
    /// The kernel would not report on it.
    Unknown,
}
