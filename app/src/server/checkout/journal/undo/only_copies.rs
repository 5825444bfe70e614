//! While a moved file cannot go back to its old name, its new one holds the only copy on disk, and has to stay.

use super::super::turn_changes::{Steps, TurnChanges, author_of, entry_of, is_folder};
use super::merge::Conflict;
use super::plan::{Planned, conflicts_in};
use crate::server::store::{Log, Result};
use protocol::{Author, FileChange};
use std::collections::{HashMap, HashSet};
use std::path::Path;
use support::digest;

/// The moves that the journal heard. For each path that is to get a file back, the paths that give it up.
pub struct Renames<'a>(HashMap<&'a str, Vec<&'a str>>);

impl<'a> Renames<'a> {
    pub fn of(changes: &'a TurnChanges, redo: bool) -> Self {
        let mut givers = HashMap::<&str, Vec<&str>>::new();
        for change in changes.own.values().flatten() {
            for source in &change.moved_from {
                if redo {
                    givers.entry(&change.path).or_default().push(source);
                } else {
                    givers.entry(source).or_default().push(&change.path);
                }
            }
        }
        Self(givers)
    }

    /// A name that a file had only between two calls is not in the plan, and passes the conflict on.
    pub fn hold_back(&self, planned: &mut Planned, unticked: &[String]) {
        let mut staying: Vec<String> = conflicts_in(planned).chain(unticked).cloned().collect();
        let mut visited = HashSet::new();
        while let Some(path) = staying.pop() {
            for &giver in self.0.get(path.as_str()).into_iter().flatten() {
                if !visited.insert(giver) {
                    continue;
                }
                if let Some(change) = planned.get_mut(giver) {
                    *change = Err(Conflict);
                }
                staying.push(giver.to_owned());
            }
        }
    }
}

/// A file can also be moved by copying it and removing the original, and without a journal no move is heard. Such a
/// file is known by having the contents, or many of the lines, of one that cannot be put back.
#[derive(Default)]
pub struct Likeness {
    file_digests: HashSet<String>,
    line_digests: HashSet<String>,
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == b'\n').filter(|line| line.iter().any(u8::is_ascii_alphanumeric))
}

impl Likeness {
    pub async fn load(log: &Log, all: &Steps, planned: &Planned, unticked: &[String]) -> Result<Self> {
        let mut likeness = Self::default();
        for steps in conflicts_in(planned).chain(unticked).filter_map(|path| all.get(path)) {
            // Someone else may have taken the old name before the command ended.
            if steps.last().is_some_and(|last| last.after.is_some()) && author_of(steps) == Author::Turn {
                continue;
            }
            for version in steps.iter().filter(|step| !is_folder(&step.before)).flat_map(|step| &step.before) {
                likeness.file_digests.insert(version.digest.clone());
                if let Some(entry) = entry_of(log, version).await? {
                    likeness.line_digests.extend(lines(&entry.bytes).map(digest));
                }
            }
        }
        Ok(likeness)
    }

    pub fn spare_only_copies(&self, root: &Path, planned: &mut Planned) {
        for (path, outcome) in planned {
            if let Ok(FileChange { before: Some(version), after, .. }) = outcome
                && !workspace::is_folder_mode(version.mode)
                && (self.file_digests.contains(&version.digest) || (after.is_none() && self.descends(&root.join(path))))
            {
                *outcome = Err(Conflict);
            }
        }
    }

    /// Whether a third or more of the file's lines come from those that cannot be put back.
    fn descends(&self, path: &Path) -> bool {
        if self.line_digests.is_empty() || !path.is_file() {
            return false;
        }
        let Ok(bytes) = std::fs::read(path) else { return false };
        let inherited = lines(&bytes).filter(|line| self.line_digests.contains(&digest(line))).count();
        inherited > 0 && 3 * inherited >= lines(&bytes).count()
    }
}
