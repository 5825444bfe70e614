//! Working out what an undo will do to each path, without touching any.

use super::super::Journal;
use super::super::recording::Versions;
use super::super::turn_changes::{Steps, TurnChanges, author_of, is_folder, is_only_folder, listed_name, runs, sides};
use super::databases;
use super::merge::{Conflict, revert};
use super::only_copies::{Likeness, Renames};
use crate::server::store::{Keeping, Log, Result};
use approvals::Policy;
use protocol::{Author, FileChange, FileVersion, UndoOutcome, UndoParams};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};
use std::io::ErrorKind;
use std::path::Path;
use support::blocking;
use workspace::Entry;

#[derive(Serialize, Deserialize)]
pub struct Move {
    /// From what is on disk to what is wanted.
    pub change: FileChange,
    /// What the user is told, if anything.
    pub name: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub redo: bool,
    /// Of the turn's latest undo or redo before this one.
    pub after_seq: i64,
    /// By path, so a folder comes before what is in it.
    pub moves: Vec<Move>,
    /// For the files that are as wanted already: what would have made them so. It is recorded all the same, or the
    /// next step in the other direction would pass them over.
    pub needless: Vec<FileChange>,
    /// All but what is reverted.
    pub left: UndoOutcome,
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.moves.is_empty() && self.needless.is_empty()
    }

    pub fn expected_outcome(&self) -> UndoOutcome {
        let mut outcome = self.left.clone();
        outcome.reverted = self.moves.iter().filter_map(|planned| planned.name.clone()).collect();
        outcome.reverted.extend(self.needless.iter().map(|change| change.path.clone()));
        outcome.reverted.sort();
        outcome.reverted.dedup();
        outcome.conflicts.sort();
        outcome
    }
}

pub struct Planner<'a> {
    pub journal: &'a Journal,
    pub log: &'a Log,
    pub policy: &'a Policy,
    pub params: &'a UndoParams,
}

/// For each path that is to change or cannot, the change.
pub type Planned = BTreeMap<String, Result<FileChange, Conflict>>;

impl Planner<'_> {
    /// Unless it is a preview, each version that the plan names is in the store when this returns.
    pub async fn plan(&self, changes: &TurnChanges, redo: bool) -> Result<Plan> {
        let all = changes.to_revert(redo);
        let ticked: HashSet<&str> = self.params.also.iter().map(|name| name.trim_end_matches('/')).collect();
        let mut left = UndoOutcome { unsaved: changes.unsaved.clone(), ..UndoOutcome::default() };
        let mut versions = Versions::default();
        let mut planned = Planned::new();
        let mut needless = Vec::new();
        for (path, steps) in &all {
            let author = author_of(steps);
            let name = listed_name(&all, path);
            let (now, wanted) = match self.without(path, steps).await? {
                Ok((now, wanted)) if now == wanted => {
                    if changes.undone_seq > 0 && !is_only_folder(steps) {
                        needless.extend(inverse(path, steps));
                    }
                    continue;
                }
                Ok(sides) if author != Author::Shared => sides,
                _ => {
                    planned.insert(path.clone(), Err(Conflict));
                    continue;
                }
            };
            if let Some(name) = name.filter(|_| author == Author::Unknown && !ticked.contains(path.as_str())) {
                left.unknown.push(name);
                continue;
            }
            let before = now.map(|entry| versions.add(entry));
            let after = wanted.map(|entry| versions.add(entry));
            planned.insert(path.clone(), Ok(FileChange::new(path, before, after)));
            if self.params.preview {
                versions = Versions::default();
            }
            versions.store_if_many(self.log, Keeping::ForGood).await?;
        }
        versions.store(self.log, Keeping::ForGood).await?;

        let planned = self.spread_conflicts(planned, &all, &Renames::of(changes, redo), &left.unknown).await?;
        let mut moves = Vec::new();
        for (path, change) in planned {
            let name = listed_name(&all, &path);
            match change {
                Ok(change) => moves.push(Move { change, name }),
                Err(Conflict) => left.conflicts.extend(name),
            }
        }
        Ok(Plan { redo, after_seq: changes.undone_seq, moves, needless, left })
    }

    /// A path that stays can hold others in place, and those others again.
    async fn spread_conflicts(
        &self,
        mut planned: Planned,
        all: &Steps,
        renames: &Renames<'_>,
        unticked: &[String],
    ) -> Result<Planned> {
        let root = self.journal.workspace.root();
        planned = on_disk(root, planned, spare_files_in_use).await;
        loop {
            let conflicts = conflicts_in(&planned).count();
            renames.hold_back(&mut planned, unticked);
            let likeness = Likeness::load(self.log, all, &planned, unticked).await?;
            let unticked = unticked.to_vec();
            planned = on_disk(root, planned, move |root, planned| {
                likeness.spare_only_copies(root, planned);
                databases::keep_together(root, planned, &unticked);
                check_ways(root, planned);
                check_folders_empty(root, planned);
            })
            .await;
            if conflicts_in(&planned).count() == conflicts {
                return Ok(planned);
            }
        }
    }

    /// What is at the path, and what would be without the steps.
    async fn without(
        &self,
        path: &str,
        steps: &[FileChange],
    ) -> Result<Result<(Option<Entry>, Option<Entry>), Conflict>> {
        let place = self.journal.place(path);
        if !self.policy.may_restore(&place) || path.split('/').any(|name| name.eq_ignore_ascii_case(".git")) {
            return Ok(Err(Conflict));
        }
        let now = match blocking(move || place.entry()).await {
            Ok(now) => now,
            // Whether what is in the way will go is seen later.
            Err(error) if error.kind() == ErrorKind::NotADirectory => None,
            Err(_) => return Ok(Err(Conflict)),
        };
        let mut wanted = now.clone();
        for run in runs(steps).rev() {
            let Some([before, after]) = sides(self.log, run).await? else { return Ok(Err(Conflict)) };
            match blocking(move || revert(wanted, before, after)).await {
                Ok(reverted) => wanted = reverted,
                Err(Conflict) => return Ok(Err(Conflict)),
            }
        }
        Ok(Ok((now, wanted)))
    }
}

pub fn conflicts_in(planned: &Planned) -> impl Iterator<Item = &String> {
    planned.iter().filter(|(_, change)| change.is_err()).map(|(path, _)| path)
}

async fn on_disk(
    root: &Path,
    mut planned: Planned,
    check: impl FnOnce(&Path, &mut Planned) + Send + 'static,
) -> Planned {
    let root = root.to_owned();
    blocking(move || {
        check(&root, &mut planned);
        planned
    })
    .await
}

fn inverse(path: &str, steps: &[FileChange]) -> Vec<FileChange> {
    let back = |[before, after]: [&Option<FileVersion>; 2]| FileChange::new(path, after.clone(), before.clone());
    runs(steps).rev().filter(|[before, after]| before != after).map(back).collect()
}

/// A program that holds a file open would go on writing to the one that was replaced, and that would be lost.
fn spare_files_in_use(root: &Path, planned: &mut Planned) {
    for (path, change) in planned {
        if tracer::is_open_for_writing(&root.join(path)) {
            *change = Err(Conflict);
        }
    }
}

/// A file cannot be put where another file or a link stays in place of a folder above it. For the others, this counts
/// the folders that will have to be made.
fn check_ways(root: &Path, planned: &mut Planned) {
    let is_new = |change: &&FileChange| change.before.is_none();
    let paths: Vec<String> = planned.values().flatten().filter(is_new).map(|change| change.path.clone()).collect();
    for path in paths {
        let mut new_folders = 0;
        let mut is_blocked = false;
        for (end, _) in path.match_indices('/') {
            let folder = &path[..end];
            let makes_way =
                matches!(planned.get(folder), Some(Ok(change)) if change.after.is_none() || is_folder(&change.after));
            match root.join(folder).symlink_metadata() {
                _ if new_folders > 0 => new_folders += 1,
                Ok(metadata) if metadata.is_dir() => {}
                Ok(_) if !makes_way => is_blocked = true,
                _ => new_folders += 1,
            }
        }
        match planned.get_mut(&path) {
            Some(Ok(change)) if !is_blocked => change.new_folders = new_folders,
            _ => drop(planned.insert(path, Err(Conflict))),
        }
    }
}

/// A folder goes only if all in it does. That it stays is no conflict, unless a file was to take its place.
fn check_folders_empty(root: &Path, planned: &mut Planned) {
    let is_going = |change: &&FileChange| is_folder(&change.before) && !is_folder(&change.after);
    let going: Vec<FileChange> = planned.values().flatten().filter(is_going).cloned().collect();
    for folder in going.into_iter().rev() {
        let goes_too = |entry: std::fs::DirEntry| {
            let path = format!("{}/{}", folder.path, entry.file_name().to_string_lossy());
            matches!(planned.get(&path), Some(Ok(change)) if change.after.is_none())
        };
        if root.join(&folder.path).read_dir().is_ok_and(|entries| entries.flatten().all(goes_too)) {
            continue;
        }
        match folder.after {
            Some(_) => planned.insert(folder.path, Err(Conflict)),
            None => planned.remove(&folder.path),
        };
    }
}
