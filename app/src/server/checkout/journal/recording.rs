//! What one call has changed, with the contents, until it is stored.

use super::turn_changes::is_folder;
use crate::server::store::{Keeping, Log, Result, TurnLog};
use foldhash::{HashMap, HashSet};
use protocol::{Author, Changes, EventBody, FileChange, FileVersion};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;
use support::digest;
use workspace::Entry;

/// For one call.
pub const MAX_FILES: usize = 50_000;
const MAX_UNSAVED: usize = 50;
const ONLY_COPY: &str = "may be the only copy of a removed file";
const ARCHIVES: [&str; 8] = [".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".zip", ".7z"];

/// For each path, those whose files were moved to it, directly or by way of others.
pub type Moves = HashMap<String, BTreeSet<String>>;

/// Contents on their way to the store, each once.
#[derive(Default)]
pub struct Versions {
    unstored: Vec<(String, Vec<u8>)>,
    digests: HashSet<String>,
    /// Of all that it has had, stored or not.
    bytes: usize,
}

impl Versions {
    pub fn add(&mut self, entry: Entry) -> FileVersion {
        let digest = digest(&entry.bytes);
        if self.digests.insert(digest.clone()) {
            self.bytes += entry.bytes.len();
            self.unstored.push((digest.clone(), entry.bytes));
        }
        FileVersion { digest, mode: entry.mode }
    }

    pub async fn store(&mut self, log: &Log, keeping: Keeping) -> Result<()> {
        log.keep_versions(&std::mem::take(&mut self.unstored), keeping).await
    }

    /// The same, but only once enough has gathered to be worth a commit.
    pub async fn store_if_many(&mut self, log: &Log, keeping: Keeping) -> Result<()> {
        let bytes: usize = self.unstored.iter().map(|(_, bytes)| bytes.len()).sum();
        if bytes > 4_000_000 || self.unstored.len() >= 500 { self.store(log, keeping).await } else { Ok(()) }
    }
}

pub struct Recording {
    changes: Changes,
    pub versions: Versions,
    max_bytes: usize,
    /// What it removed that cannot be restored.
    lost: Vec<String>,
    unlisted: usize,
    /// Some of what it changed found no room.
    pub is_partial: bool,
}

impl Recording {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            changes: Changes::default(),
            versions: Versions::default(),
            max_bytes,
            lost: Vec::new(),
            unlisted: 0,
            is_partial: false,
        }
    }

    pub fn add(&mut self, path: &str, before: Option<Entry>, after: Option<Entry>, new_folders: usize, author: Author) {
        if before == after {
            return;
        }
        if self.changes.files.len() >= MAX_FILES || self.versions.bytes > self.max_bytes {
            self.is_partial = true;
            return;
        }
        let before = before.map(|entry| self.versions.add(entry));
        let after = after.map(|entry| self.versions.add(entry));
        self.changes.files.push(FileChange { new_folders, author, ..FileChange::new(path, before, after) });
    }

    pub fn unsaved(&mut self, path: &str, why: &str) {
        if self.changes.unsaved.len() < MAX_UNSAVED {
            self.changes.unsaved.push(format!("{path} ({why})"));
        } else {
            self.unlisted += 1;
        }
    }

    /// For a file that is gone, and of which there is no copy.
    pub fn lost(&mut self, path: &str, why: &str) {
        self.unsaved(path, why);
        self.lost.push(path.to_owned());
    }

    pub fn attribute(&mut self, author_of: impl Fn(&FileChange) -> Author) {
        for change in &mut self.changes.files {
            change.author = author_of(change);
        }
    }

    /// A file that came from where no copy was kept is not undone, or it would be under neither name.
    pub fn note_moves(&mut self, mut moves: Moves) {
        let was_a_file = |change: &&FileChange| change.before.is_some() && !is_folder(&change.before);
        let sources: HashSet<String> =
            self.changes.files.iter().filter(was_a_file).map(|change| change.path.clone()).collect();
        let lost: HashSet<String> = self.lost.iter().cloned().collect();
        for mut change in std::mem::take(&mut self.changes.files) {
            let moved_from = moves.remove(&change.path).unwrap_or_default();
            if moved_from.iter().any(|path| lost.contains(path)) {
                self.unsaved(&change.path, ONLY_COPY);
                continue;
            }
            change.moved_from = moved_from.into_iter().filter(|path| sources.contains(path)).collect();
            self.changes.files.push(change);
        }
    }

    /// Drops the new files for which `is_dropped` holds.
    pub fn forget(&mut self, mut is_dropped: impl FnMut(&str) -> bool) {
        self.changes.files.retain(|change| change.before.is_some() || !is_dropped(&change.path));
    }

    /// As after `gzip big.csv`, where removing the new file would leave neither.
    fn spare_only_copies(&mut self) {
        let stem = |path: &str| Path::new(path).file_prefix().map(OsStr::to_owned);
        let lost: HashSet<_> = self.lost.iter().map(|path| stem(path)).collect();
        let is_archive = |path: &str| ARCHIVES.iter().any(|ending| path.ends_with(ending));
        let is_only_copy = |change: &mut FileChange| {
            change.before.is_none()
                && !lost.is_empty()
                && (is_archive(&change.path) || lost.contains(&stem(&change.path)))
        };
        for change in self.changes.files.extract_if(.., is_only_copy).collect::<Vec<_>>() {
            self.unsaved(&change.path, ONLY_COPY);
        }
    }

    pub async fn store(mut self, turn: &TurnLog) -> Result<()> {
        // Half of a move, undone, would delete files and bring none back.
        if self.is_partial {
            self.forget(|_| true);
            let notice = "The new files of one call, and some that it changed (too much changed at once)";
            self.changes.unsaved.insert(0, notice.to_owned());
        }
        self.spare_only_copies();
        if self.unlisted > 0 {
            self.changes.unsaved.push(format!("and {} more", self.unlisted));
        }
        if self.changes == Changes::default() {
            return Ok(());
        }
        self.versions.store(&turn.log, Keeping::WhileThereIsRoom).await?;
        turn.append([EventBody::FilesChanged(self.changes)]).await
    }
}
