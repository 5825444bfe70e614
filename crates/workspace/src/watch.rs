//! Hearing which files of a checkout have changed. The kernel queues a notice before the write returns, and the queue
//! is read when a search or a scan starts, so neither misses an earlier edit and no thread waits in between.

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
    use parking_lot::Mutex;
    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use std::collections::HashMap;
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::sync::LazyLock;

    /// ext4, XFS, Btrfs, tmpfs, overlayfs, F2FS and ZFS, by the numbers in statfs(2).
    const LOCAL_FILE_SYSTEMS: [u32; 7] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x794c_7630, 0xf2f5_2010, 0x2fc1_2fc1];

    /// Editors and development servers need most of the account's watches.
    static FAIR_SHARE: LazyLock<usize> = LazyLock::new(|| {
        let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").unwrap_or_default();
        limit.trim().parse().unwrap_or(0) / 8
    });

    pub struct Watch {
        events: OwnedFd,
        folders: Mutex<HashMap<i32, PathBuf>>,
    }

    impl Watch {
        pub fn new() -> Option<Self> {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            Some(Self { events, folders: Mutex::default() })
        }

        /// Not on a network's file system, which others change unheard.
        pub fn hears_all_in(folder: &Path) -> bool {
            rustix::fs::statfs(folder).is_ok_and(|disk| LOCAL_FILE_SYSTEMS.contains(&(disk.f_type as u32)))
        }

        /// False if the system allows no more watches.
        pub fn add(&self, folder: &Path) -> bool {
            self.try_add(folder) != Err(rustix::io::Errno::NOSPC)
        }

        /// For one who can do without. Says whether the folder is watched.
        pub fn add_sparingly(&self, folder: &Path) -> bool {
            let has_room = self.folders.lock().len() < *FAIR_SHARE;
            has_room && self.try_add(folder).is_ok()
        }

        fn try_add(&self, folder: &Path) -> rustix::io::Result<()> {
            let kinds = WatchFlags::MODIFY | WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
            let flags = kinds | WatchFlags::MOVE_SELF | WatchFlags::DONT_FOLLOW;
            let watch = inotify::add_watch(&self.events, folder, flags)?;
            self.folders.lock().insert(watch, folder.to_owned());
            Ok(())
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

    pub fn hears_all_in(_: &Path) -> bool {
        false
    }

    pub fn add_sparingly(&self, _: &Path) -> bool {
        match *self {}
    }

    pub fn add(&self, _: &Path) -> bool {
        match *self {}
    }

    pub fn changes(&self) -> Option<Vec<Change>> {
        match *self {}
    }
}
