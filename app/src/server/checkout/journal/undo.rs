//! Taking a turn's changes out of the files, and putting them back.

use super::merge::{Conflict, revert};
use super::turn_changes::{TurnChanges, by_path, sides};
use super::{Journal, Recording};
use crate::server::store::{Log, Result, StoreError, TurnLog};
use approvals::Policy;
use protocol::{EventBody, FileChange, UndoOutcome};
use std::collections::HashSet;
use std::path::Path;
use support::blocking;
use workspace::Entry;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Undo,
    Redo,
}

#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("That turn has been undone already. Redo brings its changes back.")]
    AlreadyUndone,
    #[error("That turn is not undone, so there is nothing to redo.")]
    NotUndone,
    #[error("A turn is running in this conversation. Wait for it or stop it, then undo.")]
    TurnRunning,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Journal {
    /// With `preview`, it says what would happen, and changes nothing.
    pub async fn undo(
        &self,
        turn: &TurnLog,
        policy: &Policy,
        direction: Direction,
        preview: bool,
    ) -> Result<UndoOutcome, UndoError> {
        let log = &turn.log;
        let work = async {
            log.find_turn(&turn.id).await?;
            if log.status().await?.active_turn_id.is_some() {
                return Err(UndoError::TurnRunning);
            }
            let changes = TurnChanges::load(log, &turn.id).await?;
            let outcome = UndoOutcome { unsaved: changes.own.unsaved.clone(), ..UndoOutcome::default() };
            let mut reverter =
                Reverter { journal: self, log, policy, preview, outcome, recording: Recording::default() };
            reverter.revert_all(&to_revert(changes, direction)?).await?;
            let Reverter { outcome, recording, .. } = reverter;
            if !preview && !outcome.reverted.is_empty() {
                let changes = recording.keep(log).await?.files;
                let redo = direction == Direction::Redo;
                turn.append([EventBody::TurnUndone { redo, outcome: outcome.clone(), changes }]).await?;
            }
            Ok(outcome)
        };
        self.apart(work).await
    }
}

fn to_revert(turn: TurnChanges, direction: Direction) -> Result<Vec<FileChange>, UndoError> {
    match (direction, turn.latest) {
        (Direction::Undo, None) => Ok(turn.own.files),
        (Direction::Undo, Some((mut redone, false))) => {
            // What conflicted last time is tried again.
            redone.extend(turn.own.files.into_iter().filter(|change| !turn.reverted.contains(&change.path)));
            Ok(redone)
        }
        (Direction::Redo, Some((undone, true))) => Ok(undone),
        (Direction::Undo, _) => Err(UndoError::AlreadyUndone),
        (Direction::Redo, _) => Err(UndoError::NotUndone),
    }
}

struct Reverter<'a> {
    journal: &'a Journal,
    log: &'a Log,
    policy: &'a Policy,
    preview: bool,
    outcome: UndoOutcome,
    recording: Recording,
}

impl Reverter<'_> {
    async fn revert_all(&mut self, changes: &[FileChange]) -> Result<()> {
        let (made, others): (Vec<_>, Vec<_>) =
            by_path(changes).into_values().partition(|steps| steps[0].before.is_none());
        // Where a moved file cannot go back, its new name holds the only copy.
        let mut stranded = HashSet::new();
        for steps in others.iter().filter(|steps| steps[steps.len() - 1].after.is_none()) {
            // A folder in the way may be the turn's own, and go first.
            if self.journal.place(&steps[0].path).real().is_file() && self.plan(steps).await?.is_err() {
                stranded.extend(steps.iter().filter_map(|step| step.before.as_ref()).map(|version| &version.digest));
            }
        }
        for steps in &made {
            let is_only_copy = steps[0].after.as_ref().is_some_and(|version| stranded.contains(&version.digest));
            let planned = if is_only_copy { Err(Conflict) } else { self.plan(steps).await? };
            self.apply(&steps[0].path, planned).await;
        }
        if !self.preview {
            let mut folders: Vec<_> =
                made.iter().map(|steps| (self.journal.place(&steps[0].path), steps[0].new_folders)).collect();
            folders.sort_by_key(|(place, _)| std::cmp::Reverse(place.shown().matches('/').count()));
            blocking(move || folders.iter().for_each(|(place, count)| place.remove_empty_folders(*count))).await;
        }
        for steps in &others {
            let planned = self.plan(steps).await?;
            self.apply(&steps[0].path, planned).await;
        }
        self.outcome.reverted.sort();
        self.outcome.conflicts.sort();
        Ok(())
    }

    /// The file as it is, and as it would be without the steps.
    async fn plan(&self, steps: &[&FileChange]) -> Result<Result<[Option<Entry>; 2], Conflict>> {
        let place = self.journal.place(&steps[0].path);
        if !self.policy.may_restore(&place) {
            return Ok(Err(Conflict));
        }
        // In a preview, a file or folder that would be gone by now is still in the way.
        let path = Path::new(&steps[0].path);
        let would_be_clear = || {
            self.preview
                && self.outcome.reverted.iter().any(|gone| path.starts_with(gone) || Path::new(gone).starts_with(path))
        };
        let now = match blocking(move || place.entry()).await {
            Ok(now) => now,
            Err(_) if would_be_clear() => None,
            Err(_) => return Ok(Err(Conflict)),
        };
        let mut wanted = Ok(now.clone());
        for run in steps.chunk_by(|a, b| a.after == b.before).rev() {
            let sides = sides(self.log, [&run[0].before, &run[run.len() - 1].after]).await?.ok_or(Conflict);
            wanted = blocking(move || sides.and_then(|[before, after]| revert(wanted?, before, after))).await;
        }
        Ok(wanted.map(|wanted| [now, wanted]))
    }

    async fn apply(&mut self, path: &str, planned: Result<[Option<Entry>; 2], Conflict>) {
        let is_reverted = match planned {
            Ok([now, wanted]) if now == wanted => return,
            Ok([now, wanted]) if !self.preview => {
                let place = self.journal.place(path);
                let entry = wanted.clone();
                let new_folders = place.missing_folders();
                let restored = blocking(move || place.restore(entry.as_ref())).await;
                restored.map(|()| self.recording.add(path, now, wanted, new_folders)).is_ok()
            }
            planned => planned.is_ok(),
        };
        if is_reverted {
            self.outcome.reverted.push(path.to_owned());
        } else {
            self.outcome.conflicts.push(path.to_owned());
        }
    }
}
