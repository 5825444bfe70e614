//! Keeping a conversation's /tmp from filling the disk that the store is on.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use support::remove_tree;

const MAX_BYTES: u64 = 10_000_000_000;

#[derive(Clone)]
pub struct Scratch {
    folder: PathBuf,
    /// The disk's free bytes when the folder was last measured, and how much more the folder could take then.
    measured: Option<(u64, u64)>,
}

impl Scratch {
    pub(super) fn new(folder: PathBuf) -> Self {
        let measured = free_bytes(&folder).map(|free| (free, 0));
        Self { folder, measured }
    }

    /// It may hold as much as it leaves free, so no number of conversations fills the disk. Blocks.
    pub fn is_over_limit(&mut self) -> bool {
        let Some(free) = free_bytes(&self.folder) else { return false };
        // Measuring costs a stat of each file, and is needless until the disk has lost that much.
        if self.measured.is_some_and(|(was_free, room)| was_free.saturating_sub(free) <= room) {
            return false;
        }
        let used = bytes_under(&self.folder);
        let limit = MAX_BYTES.min((free + used) / 2);
        self.measured = Some((free, limit.saturating_sub(used)));
        used > limit
    }

    /// Gives the notice. Blocks.
    pub fn empty_if_over_limit(mut self) -> Option<String> {
        if !self.is_over_limit() {
            return None;
        }
        remove_tree(&self.folder);
        Some(
            "[Sandbox: /tmp outgrew its limit of 10 GB or half of the disk's free space, so it was emptied.]"
                .to_owned(),
        )
    }
}

fn free_bytes(folder: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(folder).ok()?;
    Some(disk.f_bavail * disk.f_frsize)
}

fn bytes_under(top: &Path) -> u64 {
    let mut bytes = 0;
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            bytes += metadata.blocks() * 512;
            if metadata.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    bytes
}
