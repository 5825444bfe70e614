//! What the log says that one turn changed.

use crate::server::store::{Log, Result};
use protocol::{Changes, EventBody, FileChange, FileVersion, TurnId};
use std::collections::{BTreeMap, HashSet};
use workspace::Entry;

#[derive(Default)]
pub struct TurnChanges {
    pub own: Changes,
    /// The latest undo or redo, and whether it was an undo.
    pub latest: Option<(Vec<FileChange>, bool)>,
    /// The paths that an undo has ever put back.
    pub reverted: HashSet<String>,
}

impl TurnChanges {
    pub async fn load(log: &Log, turn_id: &TurnId) -> Result<Self> {
        let mut turn = Self::default();
        for event in log.change_events(turn_id).await? {
            match event.body {
                EventBody::FilesChanged(mut changes) => {
                    changes.unsaved.retain(|path| !turn.own.unsaved.contains(path));
                    turn.own.files.extend(changes.files);
                    turn.own.unsaved.extend(changes.unsaved);
                }
                EventBody::TurnUndone { redo, changes, outcome } => {
                    turn.latest = Some((changes, !redo));
                    turn.reverted.extend(outcome.reverted);
                }
                _ => {}
            }
        }
        Ok(turn)
    }
}

pub fn by_path(changes: &[FileChange]) -> BTreeMap<&str, Vec<&FileChange>> {
    let mut paths = BTreeMap::<_, Vec<_>>::new();
    for change in changes {
        paths.entry(change.path.as_str()).or_default().push(change);
    }
    paths
}

/// The two sides of a change, unless one is no longer kept.
pub async fn sides(log: &Log, versions: [&Option<FileVersion>; 2]) -> Result<Option<[Option<Entry>; 2]>> {
    let mut sides = [None, None];
    for (side, version) in sides.iter_mut().zip(versions) {
        let Some(version) = version else { continue };
        let Some(bytes) = log.version(&version.digest).await? else { return Ok(None) };
        *side = Some(Entry { bytes, mode: version.mode });
    }
    Ok(Some(sides))
}
