//! What the log says that one turn changed, and which of that is undone.

use crate::server::store::{Log, Result};
use protocol::{Author, EventBody, FileChange, FileVersion, TurnId};
use std::collections::BTreeMap;
use workspace::{Entry, FOLDER_MODE};

/// For each path, its changes in order.
pub type Steps = BTreeMap<String, Vec<FileChange>>;

#[derive(Default)]
pub struct TurnChanges {
    /// As the turn made them.
    pub own: Steps,
    pub unsaved: Vec<String>,
    /// For each path that an undo or a redo has changed: what the latest did to it, and whether that was an undo.
    pub since: BTreeMap<String, (Vec<FileChange>, bool)>,
    /// Whether the latest of all was an undo.
    pub is_undone: bool,
    /// The `seq` of the latest.
    pub undone_seq: i64,
}

impl TurnChanges {
    pub async fn load(log: &Log, turn_id: &TurnId) -> Result<Self> {
        let mut turn = Self::default();
        for event in log.change_events(turn_id).await? {
            match event.body {
                EventBody::FilesChanged(mut changes) => {
                    changes.unsaved.retain(|path| !turn.unsaved.contains(path));
                    turn.unsaved.extend(changes.unsaved);
                    add_steps(&mut turn.own, changes.files);
                }
                EventBody::TurnUndone { redo, changes, .. } => {
                    let mut steps = Steps::new();
                    add_steps(&mut steps, changes);
                    turn.since.extend(steps.into_iter().map(|(path, steps)| (path, (steps, !redo))));
                    turn.is_undone = !redo;
                    turn.undone_seq = event.seq;
                }
                _ => {}
            }
        }
        Ok(turn)
    }

    /// The steps to take back: of the paths that are undone if `redo`, and else of the others. Each path goes by its
    /// own state, so one that conflicted can be tried again whatever has been done to the rest since.
    pub fn to_revert(&self, redo: bool) -> Steps {
        let mut steps = if redo { Steps::new() } else { self.own.clone() };
        for (path, (latest, is_undone)) in &self.since {
            if *is_undone == redo {
                steps.insert(path.clone(), latest.clone());
            } else {
                steps.remove(path);
            }
        }
        steps
    }
}

/// The folders that a change only counts become steps of their own.
fn add_steps(steps: &mut Steps, changes: Vec<FileChange>) {
    let mut folders = Vec::new();
    for change in changes {
        let above = change.path.rmatch_indices('/').take(change.new_folders);
        folders.extend(above.map(|(end, _)| change.path[..end].to_owned()));
        steps.entry(change.path.clone()).or_default().push(change);
    }
    for path in folders {
        let own = steps.entry(path.clone()).or_default();
        if !own.last().is_some_and(|last| is_folder(&last.after)) {
            let after = Some(FileVersion { digest: String::new(), mode: FOLDER_MODE });
            own.push(FileChange::new(&path, None, after));
        }
    }
}

pub fn is_folder(version: &Option<FileVersion>) -> bool {
    version.as_ref().is_some_and(|version| workspace::is_folder_mode(version.mode))
}

/// Whether the path was never anything but a folder, if it was there at all.
pub fn is_only_folder(steps: &[FileChange]) -> bool {
    steps.iter().flat_map(|step| [&step.before, &step.after]).all(|side| side.is_none() || is_folder(side))
}

/// What the user is told that the path is called. A folder goes without saying if anything in it is listed.
pub fn listed_name(all: &Steps, path: &str) -> Option<String> {
    if !is_only_folder(all.get(path)?) {
        return Some(path.to_owned());
    }
    let folder = format!("{path}/");
    let first_within = all.range(folder.clone()..).next();
    first_within.is_none_or(|(other, _)| !other.starts_with(&folder)).then_some(folder)
}

/// The least certain of the steps' authors.
pub fn author_of(steps: &[FileChange]) -> Author {
    steps.iter().map(|step| step.author).max().unwrap_or_default()
}

/// Steps with an edit by hand between them are apart, so that it is not among them.
pub fn runs(steps: &[FileChange]) -> impl DoubleEndedIterator<Item = [&Option<FileVersion>; 2]> {
    steps.chunk_by(|first, next| first.after == next.before).map(|run| [&run[0].before, &run[run.len() - 1].after])
}

/// `None` if it is no longer kept.
pub async fn entry_of(log: &Log, version: &FileVersion) -> Result<Option<Entry>> {
    let bytes =
        if workspace::is_folder_mode(version.mode) { Some(Vec::new()) } else { log.version(&version.digest).await? };
    Ok(bytes.map(|bytes| Entry { bytes, mode: version.mode }))
}

/// The two sides of a change, unless one is no longer kept.
pub async fn sides(log: &Log, versions: [&Option<FileVersion>; 2]) -> Result<Option<[Option<Entry>; 2]>> {
    let mut sides = [None, None];
    for (side, version) in sides.iter_mut().zip(versions) {
        let Some(version) = version else { continue };
        let Some(entry) = entry_of(log, version).await? else { return Ok(None) };
        *side = Some(entry);
    }
    Ok(Some(sides))
}
