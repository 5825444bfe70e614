//! The state of every file in the workspace, at the cost of one stat each. Only the folders that
//! have changed are listed again.

use super::super::MAX_FILE_BYTES;
use super::stamps::{File, Folder, State, changed_at, outer_rules_stamp};
use crate::server::store::Mirrored;
use foldhash::{HashMap, HashSet};
use ignore::WalkState;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::fs::Metadata;
use std::panic::resume_unwind;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use support::blocking;
use workspace::{Workspace, WorkspacePath, looks_secret};

/// File times move in steps of at most this, so two writes within one step may look like one.
const CLOCK_STEP: Duration = Duration::from_millis(12);
/// How much of the ignored folders is looked at to tell whether a command changed them.
const MAX_IGNORED_ENTRIES: usize = 10_000;
const BATCH_BYTES: u64 = 8_000_000;

#[derive(Default)]
pub struct Scan {
    pub started_at: i64,
    /// One that has not changed is shared with the scan before.
    folders: BTreeMap<String, Arc<Folder>>,
    outer_rules: i64,
    /// The topmost ignored files and folders, and each `.git` but the workspace's own.
    ignored: HashSet<String>,
    /// Those of them that changed since the scan before.
    pub changed_ignored: Vec<String>,
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

impl Scan {
    pub fn of(workspace: &Workspace, before: &Self, is_watched: bool) -> Self {
        let started_at = support::system_millis() * 1_000_000;
        // Whatever is written after this pause has a later time than all that was written before it.
        std::thread::sleep(CLOCK_STEP);
        let mut scan = Self { started_at, outer_rules: outer_rules_stamp(workspace), ..Self::default() };
        let stale = scan.carry_over(workspace.root(), before).unwrap_or_else(|| vec![String::new()]);
        scan.list(workspace, &stale);
        scan.find_ignored(workspace.root(), before);
        if is_watched {
            scan.find_changed_ignored(workspace.root(), before);
        }
        scan
    }

    /// Takes in the folders that are still there, and gives those of them that must be listed again.
    /// `None` if what is ignored may have changed.
    fn carry_over(&mut self, root: &Path, before: &Self) -> Option<Vec<String>> {
        (before.folders.contains_key("") && before.outer_rules == self.outer_rules).then_some(())?;
        let known: Vec<(&String, &Arc<Folder>)> = before.folders.iter().collect();
        let check = |(path, folder): &(&String, &Arc<Folder>)| folder.check(&root.join(path), before.started_at);
        let share = known.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from)).max(50);
        let states: Vec<State> = std::thread::scope(|scope| {
            let workers: Vec<_> = known
                .chunks(share)
                .map(|part| scope.spawn(move || part.iter().map(check).collect::<Vec<_>>()))
                .collect();
            workers.into_iter().flat_map(|worker| worker.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
        });
        let mut folders = BTreeMap::new();
        let mut stale = Vec::new();
        for ((path, folder), state) in known.into_iter().zip(states) {
            match state {
                // A parent comes first, so nothing is reached through a link that has taken its place.
                _ if !path.is_empty() && !folders.contains_key(parent(path)) => continue,
                State::Gone => continue,
                State::OtherRules => return None,
                State::Changed => stale.push(path.clone()),
                State::Same => {}
            }
            folders.insert(path.clone(), folder.clone());
        }
        self.folders = folders;
        Some(stale)
    }

    /// Lists these folders, and those under them that are not known yet.
    fn list(&mut self, workspace: &Workspace, folders: &[String]) {
        let mut places = folders.iter().map(|folder| workspace.root().join(folder));
        let Some(mut walk) = places.next().map(|first| workspace.walk(&first)) else { return };
        for place in places {
            walk.add(place);
        }
        let listed = Mutex::new(HashMap::<String, Folder>::default());
        let visit = |entry: ignore::DirEntry| {
            let path = entry.path().strip_prefix(workspace.root()).ok()?.to_str()?;
            let metadata = entry.metadata().ok()?;
            if metadata.is_dir() {
                if entry.depth() > 0 && self.folders.contains_key(path) {
                    return Some(WalkState::Skip);
                }
                let folder = Folder::of(entry.path(), &metadata);
                listed.lock().insert(path.to_owned(), folder);
            } else if (metadata.is_file() || metadata.is_symlink()) && !workspace.is_private(entry.path()) {
                let file = File::of(&metadata);
                listed.lock().get_mut(parent(path))?.files.insert(path.to_owned(), file);
            }
            None
        };
        walk.build_parallel().run(|| Box::new(|entry| entry.ok().and_then(visit).unwrap_or(WalkState::Continue)));
        for folder in folders {
            self.folders.remove(folder);
        }
        self.folders.extend(listed.into_inner().into_iter().map(|(path, folder)| (path, Arc::new(folder))));
    }

    pub fn file(&self, path: &str) -> Option<&File> {
        self.folders.get(parent(path))?.files.get(path)
    }

    /// The folders that `other` does not share, which is all in which the two can differ.
    fn apart_from<'a>(&'a self, other: &Self) -> impl Iterator<Item = (&'a String, &'a Arc<Folder>)> {
        self.folders.iter().filter(|(path, own)| other.folders.get(*path).is_none_or(|other| !Arc::ptr_eq(own, other)))
    }

    pub fn files_apart_from<'a>(&'a self, other: &Self) -> impl Iterator<Item = (&'a String, &'a File)> {
        self.apart_from(other).flat_map(|(_, folder)| &folder.files)
    }

    fn has(&self, path: &str) -> bool {
        self.file(path).is_some() || self.folders.contains_key(path)
    }

    /// What is there and was not walked. Only folders that have changed are listed again.
    fn find_ignored(&mut self, root: &Path, before: &Self) {
        let changed = self.apart_from(before);
        let listed = changed.flat_map(|(folder, _)| root.join(folder).read_dir().into_iter().flatten().flatten());
        let listed = listed
            .filter(|entry| entry.path() != root.join(".git"))
            .filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_string_lossy().into_owned()));
        let earlier_files = before.files_apart_from(self).map(|(path, _)| path);
        let earlier_folders = before.apart_from(self).map(|(path, _)| path);
        let earlier = earlier_files.chain(earlier_folders).chain(&before.ignored);
        let earlier = earlier.filter(|path| {
            !self.has(path) && self.folders.contains_key(parent(path)) && root.join(path).symlink_metadata().is_ok()
        });
        let ignored = listed.filter(|path| !self.has(path)).chain(earlier.cloned()).collect();
        self.ignored = ignored;
    }

    fn find_changed_ignored(&mut self, root: &Path, before: &Self) {
        let share = (MAX_IGNORED_ENTRIES / before.ignored.len().max(1)).max(20);
        let has_changed = |path: &&String| {
            let is_new = |metadata: &Metadata| changed_at(metadata) > before.started_at + 1_000_000;
            match root.join(path).symlink_metadata() {
                Err(_) => !path.contains(char::REPLACEMENT_CHARACTER),
                // Git writes there even for a status.
                Ok(_) if path.ends_with("/.git") => false,
                Ok(metadata) if !metadata.is_dir() => is_new(&metadata),
                Ok(_) => {
                    let walk = ignore::WalkBuilder::new(root.join(path)).standard_filters(false).build();
                    let mut entries = walk.take(share).flatten();
                    entries.any(|entry| entry.metadata().is_ok_and(|metadata| is_new(&metadata)))
                }
            }
        };
        self.changed_ignored = before.ignored.union(&self.ignored).filter(has_changed).cloned().collect();
        self.changed_ignored.sort();
    }

    pub fn ignores(&self, path: &str) -> bool {
        Path::new(path).ancestors().any(|part| part.to_str().is_some_and(|part| self.ignored.contains(part)))
    }

    /// The files that are older than the scan before, which did not have them: moved in from an ignored place,
    /// or from outside.
    pub fn moved_in(&self, before: &Self) -> HashSet<&str> {
        let old_until = before.started_at - CLOCK_STEP.as_nanos() as i64;
        let changed = self.files_apart_from(before);
        let mut old = changed.filter(|(path, file)| file.born_at < old_until && before.file(path).is_none()).peekable();
        if old.peek().is_none() {
            return HashSet::default();
        }
        let earlier_files = before.folders.values().flat_map(|folder| folder.files.values());
        let inodes: HashSet<u64> = earlier_files.map(|file| file.inode).collect();
        old.filter(|(_, file)| !inodes.contains(&file.inode)).map(|(path, _)| path.as_str()).collect()
    }

    /// How many of the folders above a path were not there.
    pub fn missing_folders(&self, path: &str) -> usize {
        std::iter::successors(Some(parent(path)), |folder| Some(parent(folder)))
            .take_while(|folder| !folder.is_empty() && !self.folders.contains_key(*folder))
            .count()
    }

    /// How many of the first paths to hold in memory together.
    pub fn batch_length(&self, paths: &[String]) -> usize {
        let mut bytes = 0;
        let fits = |path: &&String| {
            bytes += self.file(path).map_or(0, |file| file.bytes.min(MAX_FILE_BYTES));
            bytes <= BATCH_BYTES
        };
        paths.iter().take(500).take_while(fits).count().max(1)
    }

    /// Those of the paths that are there, with their contents as far as `room` goes.
    pub async fn read(&self, workspace: &Workspace, paths: &[String], room: &mut u64) -> Vec<Mirrored> {
        let wanted = |path: &String| {
            let file = self.file(path)?;
            let is_kept = file.bytes <= MAX_FILE_BYTES.min(*room) && !looks_secret(path.as_ref());
            *room -= if is_kept { file.bytes } else { 0 };
            Some((path.clone(), file.stamp, is_kept.then(|| workspace.found(workspace.root().join(path)))))
        };
        let wanted: Vec<(String, i64, Option<WorkspacePath>)> = paths.iter().filter_map(wanted).collect();
        let read = |(path, stamp, place): (String, i64, Option<WorkspacePath>)| {
            let (bytes, mode) =
                place.and_then(|place| place.entry().ok()?).map(|entry| (entry.bytes, entry.mode)).unzip();
            Mirrored { path, stamp, mode: mode.unwrap_or(0), bytes }
        };
        blocking(move || wanted.into_iter().map(read).collect()).await
    }
}
