//! Hearing which files of a checkout have changed. The kernel queues a notice before the write returns, and the queue
//! is read when a search starts, so no search misses an earlier edit and no thread waits in between.

use std::path::{Path, PathBuf};

pub struct Change {
    pub real: PathBuf,
    pub is_folder: bool,
}

#[cfg(target_os = "linux")]
pub use linux::Watch;

#[cfg(target_os = "linux")]
mod linux {
    use super::*;
    use foldhash::HashMap;
    use parking_lot::Mutex;
    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;

    pub struct Watch {
        events: OwnedFd,
        folders: Mutex<HashMap<i32, PathBuf>>,
    }

    impl Watch {
        pub fn new() -> Option<Self> {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            Some(Self { events, folders: Mutex::default() })
        }

        /// False if the system allows no more watches.
        pub fn add(&self, folder: &Path) -> bool {
            let kinds = WatchFlags::MODIFY | WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
            match inotify::add_watch(&self.events, folder, kinds | WatchFlags::MOVE_SELF | WatchFlags::DONT_FOLLOW) {
                Ok(watch) => drop(self.folders.lock().insert(watch, folder.to_owned())),
                Err(error) => return error != rustix::io::Errno::NOSPC,
            }
            true
        }

        /// Those since the last call, or `None` if some are lost.
        pub fn changes(&self) -> Option<Vec<Change>> {
            let mut folders = self.folders.lock();
            let mut buffer = [MaybeUninit::uninit(); 16384];
            let mut reader = inotify::Reader::new(&self.events, &mut buffer);
            let mut changes = Vec::new();
            let mut is_whole = true;
            while let Ok(event) = reader.next() {
                is_whole &= !event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::MOVE_SELF);
                if event.events().contains(ReadFlags::IGNORED) {
                    folders.remove(&event.wd());
                }
                if let Some((folder, name)) = folders.get(&event.wd()).zip(event.file_name()) {
                    let real = folder.join(OsStr::from_bytes(name.to_bytes()));
                    changes.push(Change { real, is_folder: event.events().contains(ReadFlags::ISDIR) });
                }
            }
            // With no watch left, the checkout itself is gone, and may be back.
            (is_whole && !folders.is_empty()).then_some(changes)
        }
    }
}

/// Elsewhere each search looks at every file's size and time.
#[cfg(not(target_os = "linux"))]
pub enum Watch {}

#[cfg(not(target_os = "linux"))]
impl Watch {
    pub fn new() -> Option<Self> {
        None
    }

    pub fn add(&self, _: &Path) -> bool {
        match *self {}
    }

    pub fn changes(&self) -> Option<Vec<Change>> {
        match *self {}
    }
}
