//! What one call or one undo has changed, with the contents, until it is stored.

use crate::server::store::{Log, Result, TurnLog};
use foldhash::HashSet;
use protocol::{Changes, EventBody, FileChange, FileVersion};
use std::ffi::OsStr;
use std::path::Path;
use support::digest;
use workspace::Entry;

/// For one call.
const MAX_RECORDED_FILES: usize = 10_000;
const MAX_RECORDED_BYTES: usize = 100_000_000;
const MAX_UNSAVED: usize = 50;
const ARCHIVES: [&str; 8] = [".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".zip", ".7z"];

/// What a call has changed so far, with the contents.
#[derive(Default)]
pub struct Recording {
    changes: Changes,
    versions: Vec<(String, Vec<u8>)>,
    bytes: usize,
    /// What it removed that cannot be restored.
    pub(super) lost: Vec<String>,
}

impl Recording {
    pub(super) fn add(&mut self, path: &str, before: Option<Entry>, after: Option<Entry>, new_folders: usize) {
        if before == after {
            return;
        }
        self.bytes += before.iter().chain(&after).map(|entry| entry.bytes.len()).sum::<usize>();
        if self.has_overflowed() {
            return;
        }
        let before = before.map(|entry| self.keep_version(entry));
        let after = after.map(|entry| self.keep_version(entry));
        self.changes.files.push(FileChange { path: path.to_owned(), before, after, new_folders });
    }

    fn keep_version(&mut self, entry: Entry) -> FileVersion {
        let digest = digest(&entry.bytes);
        self.versions.push((digest.clone(), entry.bytes));
        FileVersion { digest, mode: entry.mode }
    }

    fn has_overflowed(&self) -> bool {
        self.changes.files.len() >= MAX_RECORDED_FILES || self.bytes > MAX_RECORDED_BYTES
    }

    pub(super) fn unsaved(&mut self, path: &str, why: &str) {
        let unsaved = &mut self.changes.unsaved;
        match unsaved.len() {
            MAX_UNSAVED => unsaved.push("and more".to_owned()),
            0..MAX_UNSAVED => unsaved.push(format!("{path} ({why})")),
            _ => {}
        }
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
            self.unsaved(&change.path, "may be the only copy of a removed file");
        }
    }

    pub(super) async fn keep(self, log: &Log) -> Result<Changes> {
        log.keep_versions(&self.versions).await?;
        Ok(self.changes)
    }

    pub async fn store(mut self, turn: &TurnLog) -> Result<()> {
        // Half of a move, undone, would delete files and bring none back.
        if self.has_overflowed() {
            self.changes.files.clear();
            self.versions.clear();
            self.changes.unsaved.insert(0, "All that one call changed (too much changed at once)".to_owned());
        }
        self.spare_only_copies();
        let changes = self.keep(&turn.log).await?;
        if changes != Changes::default() {
            turn.append([EventBody::FilesChanged(changes)]).await?;
        }
        Ok(())
    }
}
