//! Carrying out a plan. Each path is checked just before it is changed, so doing it twice does no harm.

use super::super::Journal;
use super::super::turn_changes::{entry_of, is_folder};
use super::plan::Plan;
use crate::server::store::{Log, Result};
use protocol::{FileChange, FileVersion};
use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use support::{blocking, digest};
use workspace::{Entry, WorkspacePath};

/// What lets a folder's owner change what is in it.
const OWNERS_ACCESS: u32 = 0o700;

impl Journal {
    /// Leaves in the plan the moves that were made. The others join its conflicts.
    pub(super) async fn apply(&self, log: &Log, plan: &mut Plan) -> Result<()> {
        let changes: Vec<FileChange> = plan.moves.iter().map(|planned| planned.change.clone()).collect();
        let mut failed = BTreeSet::new();
        for change in changes.iter().filter(|change| is_folder(&change.before)) {
            let mode = change.before.as_ref().map_or(0, |version| version.mode);
            if mode & OWNERS_ACCESS != OWNERS_ACCESS {
                self.step(change, move |place, _| place.set_folder_mode(mode | OWNERS_ACCESS)).await;
            }
        }
        // What is in a folder goes before the folder, and a folder comes before what is in it.
        for change in changes.iter().rev().filter(|change| makes_way(change)) {
            if !self.step(change, remove).await {
                failed.insert(&change.path);
            }
        }
        for change in &changes {
            let Some(wanted) = change.after.as_ref().filter(|_| !failed.contains(&change.path)) else { continue };
            let is_done = match entry_of(log, wanted).await? {
                Some(entry) => self.step(change, move |place, change| put(place, change, entry)).await,
                None => false,
            };
            if !is_done {
                failed.insert(&change.path);
            }
        }
        for change in needlessly_removed(&changes, &failed) {
            let back = FileChange { before: None, after: change.before.clone(), ..change.clone() };
            let Some(version) = &back.after else { continue };
            if let Some(entry) = entry_of(log, version).await?
                && self.step(&back, move |place, back| put(place, back, entry)).await
            {
                failed.insert(&change.path);
            }
        }
        for change in changes.iter().rev().filter(|change| is_folder(&change.after) && !failed.contains(&change.path)) {
            let mode = change.after.as_ref().map_or(0, |version| version.mode);
            self.step(change, move |place, _| place.set_folder_mode(mode)).await;
        }
        let unmade = plan.moves.extract_if(.., |planned| failed.contains(&planned.change.path));
        plan.left.conflicts.extend(unmade.filter_map(|planned| planned.name));
        Ok(())
    }

    /// Says whether it worked. Other conversations get to write between any two steps.
    async fn step(
        &self,
        change: &FileChange,
        work: impl FnOnce(&WorkspacePath, &FileChange) -> io::Result<()> + Send + 'static,
    ) -> bool {
        let place = self.place(&change.path);
        let change = change.clone();
        let _held = self.hold_writes().await;
        blocking(move || work(&place, &change)).await.is_ok()
    }

    /// A stop in the middle of replacing a file leaves the half-written one beside it.
    pub(super) async fn remove_partial_files(&self, plan: &Plan) {
        let root = self.workspace.root();
        let folder_of = |path: &String| Some(root.join(Path::new(path).parent()?));
        let folders: BTreeSet<PathBuf> =
            plan.moves.iter().filter_map(|planned| folder_of(&planned.change.path)).collect();
        let _held = self.hold_writes().await;
        blocking(move || folders.iter().for_each(|folder| workspace::remove_partial_files(folder))).await;
    }
}

/// What went to make way for a file, or to become it under another name, where that file could not be written.
fn needlessly_removed<'a>(changes: &'a [FileChange], failed: &BTreeSet<&String>) -> Vec<&'a FileChange> {
    let unwritten = changes.iter().filter(|change| failed.contains(&change.path) && !is_folder(&change.after));
    let missing: BTreeSet<&String> =
        unwritten.filter_map(|change| change.after.as_ref()).map(|version| &version.digest).collect();
    let is_needless = |change: &&FileChange| {
        let is_missed = change.before.as_ref().is_some_and(|version| missing.contains(&version.digest));
        makes_way(change) && (failed.contains(&change.path) || (is_missed && !is_folder(&change.before)))
    };
    changes.iter().filter(is_needless).collect()
}

/// Whether what is there has to go first, as nothing can be renamed over a folder, nor a folder over a file.
fn makes_way(change: &FileChange) -> bool {
    change.before.is_some() && (change.after.is_none() || is_folder(&change.before) != is_folder(&change.after))
}

fn look(place: &WorkspacePath) -> io::Result<Option<Entry>> {
    match place.entry() {
        Err(error) if error.kind() == ErrorKind::NotADirectory => Ok(None),
        found => found,
    }
}

fn is(found: &Option<Entry>, version: &Option<FileVersion>) -> bool {
    match found.as_ref().zip(version.as_ref()) {
        Some((entry, _)) if entry.is_folder() => is_folder(version),
        Some((entry, version)) => entry.mode == version.mode && digest(&entry.bytes) == version.digest,
        None => found.is_none() && version.is_none(),
    }
}

fn changed_meanwhile() -> io::Error {
    io::Error::other("it has changed since the plan was made")
}

fn remove(place: &WorkspacePath, change: &FileChange) -> io::Result<()> {
    let found = look(place)?;
    match &found {
        None => Ok(()),
        Some(_) if is(&found, &change.after) => Ok(()),
        Some(entry) if is(&found, &change.before) => place.remove(entry),
        Some(_) => Err(changed_meanwhile()),
    }
}

fn put(place: &WorkspacePath, change: &FileChange, mut entry: Entry) -> io::Result<()> {
    let found = look(place)?;
    let expected = if makes_way(change) { &None } else { &change.before };
    if is(&found, &change.after) {
        return Ok(());
    }
    if !is(&found, expected) {
        return Err(changed_meanwhile());
    }
    if entry.is_folder() {
        entry.mode |= OWNERS_ACCESS;
    }
    place.restore(&entry)
}
