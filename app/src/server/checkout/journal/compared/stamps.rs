//! Telling from a stat whether a file, a folder or the rules on what is ignored have changed.

use foldhash::HashMap;
use ignore::gitignore::gitconfig_excludes_path;
use rustix::fs::{AtFlags, statat};
use std::fs::Metadata;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::UNIX_EPOCH;
use workspace::Workspace;

pub struct File {
    pub stamp: i64,
    /// In nanoseconds, like all times here. No program can set it back.
    pub changed_at: i64,
    pub born_at: i64,
    pub inode: u64,
    pub bytes: u64,
}

pub struct Folder {
    stamp: i64,
    changed_at: i64,
    rules: i64,
    /// By their paths in the workspace.
    pub files: HashMap<String, File>,
}

pub enum State {
    Same,
    Changed,
    Gone,
    OtherRules,
}

impl File {
    pub fn of(metadata: &Metadata) -> Self {
        let born =
            metadata.created().or_else(|_| metadata.modified()).ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        let born_at = born.map_or(0, |since| since.as_nanos() as i64);
        Self {
            stamp: stamp(metadata),
            changed_at: changed_at(metadata),
            born_at,
            inode: metadata.ino(),
            bytes: metadata.len(),
        }
    }
}

impl Folder {
    pub fn of(place: &Path, metadata: &Metadata) -> Self {
        Self {
            stamp: stamp(metadata),
            changed_at: changed_at(metadata),
            rules: rules_stamp(place),
            files: HashMap::default(),
        }
    }

    /// `scanned_at` is when the scan that has it began: a later change may have been followed by another, unseen.
    pub fn check(&self, place: &Path, scanned_at: i64) -> State {
        let opened = std::fs::File::options().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW).open(place);
        let Ok(folder) = opened else { return State::Gone };
        // By name from the open folder, which spares the kernel the rest of the path.
        let is_same = |(path, file): (&String, &File)| {
            statat(&folder, path.rsplit('/').next().unwrap_or_default(), AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|now| {
                stamp_of(now.st_ctime as _, now.st_ctime_nsec as _, now.st_ino as _, now.st_size as _) == file.stamp
            })
        };
        let has_same_names =
            self.changed_at < scanned_at && folder.metadata().is_ok_and(|now| stamp(&now) == self.stamp);
        match () {
            () if rules_stamp(place) != self.rules => State::OtherRules,
            () if has_same_names && self.files.iter().all(is_same) => State::Same,
            () => State::Changed,
        }
    }
}

pub fn changed_at(metadata: &Metadata) -> i64 {
    metadata.ctime() * 1_000_000_000 + metadata.ctime_nsec()
}

fn hash(value: impl Hash) -> i64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value) as i64
}

fn stamp_of(seconds: i64, nanoseconds: i64, inode: u64, bytes: u64) -> i64 {
    hash((seconds, nanoseconds, inode, bytes))
}

fn stamp(metadata: &Metadata) -> i64 {
    stamp_of(metadata.ctime(), metadata.ctime_nsec(), metadata.ino(), metadata.len())
}

/// Changes with the files that say what a folder ignores.
fn rules_stamp(folder: &Path) -> i64 {
    let stamps = [".gitignore", ".ignore"].map(|name| folder.join(name).metadata().ok().map(|file| stamp(&file)));
    hash((stamps, folder.join(".git").exists()))
}

/// The same for the rules from outside the workspace's folders.
pub fn outer_rules_stamp(workspace: &Workspace) -> i64 {
    let excludes = [workspace.git_folders().map(|git| git.common.join("info/exclude")), gitconfig_excludes_path()];
    let excludes = excludes.map(|path| Some(stamp(&path?.metadata().ok()?)));
    hash((excludes, workspace.root().ancestors().skip(1).map(rules_stamp).collect::<Vec<_>>()))
}
