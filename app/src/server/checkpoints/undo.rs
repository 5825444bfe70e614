//! A turn's changes: summed up, undone, and done again.

use super::Recording;
use super::merge::{Conflict, revert};
use crate::api::ApiError;
use crate::server::store::{Conversation, Draft};
use crate::server::{App, Result};
use approvals::Policy;
use protocol::*;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use support::blocking;
use workspace::{Entry, WorkspacePath, text};

const MAX_DIFF_BYTES: usize = 5_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Undo,
    Redo,
}

/// What the log says of one turn.
#[derive(Default)]
struct Log {
    own: Changes,
    /// The latest undo or redo, and whether it was an undo.
    latest: Option<(Vec<FileChange>, bool)>,
    /// The paths that an undo has ever put back.
    reverted: HashSet<String>,
}

impl Log {
    async fn load(app: &App, conversation: &Conversation, turn_id: &str) -> Result<Self> {
        let mut log = Self::default();
        for event in app.store.change_events(conversation.key, turn_id).await? {
            match event.body {
                EventBody::FilesChanged(changes) => {
                    log.own.files.extend(changes.files);
                    let new =
                        changes.unsaved.into_iter().filter(|path| !log.own.unsaved.contains(path)).collect::<Vec<_>>();
                    log.own.unsaved.extend(new);
                }
                EventBody::TurnUndone { redo, changes, outcome } => {
                    log.latest = Some((changes, !redo));
                    log.reverted.extend(outcome.reverted);
                }
                _ => {}
            }
        }
        Ok(log)
    }

    fn to_revert(&self, direction: Direction) -> Result<Vec<FileChange>> {
        // What conflicted last time is tried again.
        let untouched = || self.own.files.iter().filter(|change| !self.reverted.contains(&change.path));
        match (direction, &self.latest) {
            (Direction::Undo, None) => Ok(self.own.files.clone()),
            (Direction::Undo, Some((redone, false))) => Ok(redone.iter().chain(untouched()).cloned().collect()),
            (Direction::Redo, Some((undone, true))) => Ok(undone.clone()),
            (Direction::Undo, _) => Err(ApiError::new(
                409,
                "already_undone",
                "That turn has been undone already. Redo brings its changes back.",
            )),
            (Direction::Redo, _) => {
                Err(ApiError::new(409, "not_undone", "That turn is not undone, so there is nothing to redo."))
            }
        }
    }
}

fn by_path(changes: &[FileChange]) -> BTreeMap<&str, Vec<&FileChange>> {
    let mut paths = BTreeMap::<_, Vec<_>>::new();
    changes.iter().for_each(|change| paths.entry(change.path.as_str()).or_default().push(change));
    paths
}

/// The two sides of a change, unless one is no longer kept.
async fn sides(
    app: &App,
    conversation: &Conversation,
    versions: [&Option<FileVersion>; 2],
) -> Result<Option<[Option<Entry>; 2]>> {
    let mut sides = [None, None];
    for (side, version) in sides.iter_mut().zip(versions) {
        let Some(version) = version else { continue };
        let Some(bytes) = app.store.version(conversation.key, &version.digest).await? else { return Ok(None) };
        *side = Some(Entry { bytes, mode: version.mode });
    }
    Ok(Some(sides))
}

fn place(app: &App, path: &str) -> WorkspacePath {
    app.workspace.found(app.workspace.root().join(path))
}

/// With a policy, also the diffs that it lets the user see.
pub async fn summary(
    app: &App,
    conversation: &Conversation,
    turn_id: &str,
    policy: Option<&Policy>,
) -> Result<ChangeSummary> {
    let (log, mut files, mut room) = (Log::load(app, conversation, turn_id).await?, Vec::new(), MAX_DIFF_BYTES);
    for (path, steps) in by_path(&log.own.files) {
        let (mut diff, mut is_changed) = (String::new(), false);
        // Steps with an edit by hand between them are shown apart, so that it is not among them.
        for run in steps.chunk_by(|a, b| a.after == b.before) {
            let versions = [&run[0].before, &run[run.len() - 1].after];
            is_changed |= versions[0] != versions[1];
            let sides = sides(app, conversation, versions).await?;
            diff +=
                &blocking(move || sides.map_or_else(|| "\\ These versions are no longer kept\n".to_owned(), diff_of))
                    .await;
        }
        let (added, removed) = text::diff_counts(&diff);
        let diff = policy.map(|policy| match policy.may_view(&place(app, path)) {
            Err(reason) => format!("\\ Not shown: {reason}\n"),
            Ok(()) if diff.len() > room => "\\ Too large to show\n".to_owned(),
            Ok(()) => {
                room -= diff.len();
                diff
            }
        });
        files.extend(is_changed.then(|| ChangedFile { path: path.to_owned(), added, removed, diff }));
    }
    Ok(ChangeSummary { files, unsaved: log.own.unsaved })
}

fn diff_of(sides: [Option<Entry>; 2]) -> String {
    let modes = sides[0]
        .as_ref()
        .zip(sides[1].as_ref())
        .map(|(old, new)| (old.mode & 0o7777, new.mode & 0o7777))
        .filter(|(old, new)| old != new);
    let modes = modes.map(|(old, new)| format!("\\ Mode {old:o} became {new:o}\n")).unwrap_or_default();
    match sides.map(|side| text::TextFile::decode(&side.map(|entry| entry.bytes).unwrap_or_default())) {
        [Some(old), Some(new)] => modes + &text::diff(&old.text(), &new.text()),
        _ => modes + "\\ A binary file\n",
    }
}

/// Stores the summary that a turn ends with, if it changed anything.
pub async fn conclude(app: &App, conversation: &Conversation, turn_id: &str) -> Result<()> {
    let summary = summary(app, conversation, turn_id, None).await?;
    if summary != ChangeSummary::default() {
        app.store.append(conversation.key, vec![Draft::of_turn(turn_id, EventBody::TurnChanges(summary))]).await?;
    }
    Ok(())
}

pub async fn undo(
    app: Arc<App>,
    conversation: Conversation,
    turn_id: String,
    direction: Direction,
    preview: bool,
) -> Result<UndoOutcome> {
    let work = async {
        let (status, _) = app.store.status(conversation.key).await?;
        app.store.has_turn(conversation.key, &turn_id).await?.then_some(()).ok_or_else(ApiError::turn_not_found)?;
        if status.active_turn_id.is_some() {
            return Err(ApiError::new(
                409,
                "turn_running",
                "A turn is running in this conversation. Wait for it or stop it, then undo.",
            ));
        }
        let (log, policy) = (
            Log::load(&app, &conversation, &turn_id).await?,
            crate::server::policy::load(&app, conversation.user, &status).await?,
        );
        let outcome = UndoOutcome { unsaved: log.own.unsaved.clone(), ..UndoOutcome::default() };
        let mut reverter = Reverter {
            app: &app,
            conversation: &conversation,
            policy: &policy,
            preview,
            outcome,
            recording: Recording::default(),
        };
        reverter.revert_all(&log.to_revert(direction)?).await?;
        let Reverter { outcome, recording, .. } = reverter;
        if !preview && !outcome.reverted.is_empty() {
            let changes = recording.keep(&app, &conversation).await?.files;
            let body = EventBody::TurnUndone { redo: direction == Direction::Redo, outcome: outcome.clone(), changes };
            app.store.append(conversation.key, vec![Draft::of_turn(&turn_id, body)]).await?;
        }
        Ok(outcome)
    };
    app.checkpoints.apart(&app, work).await
}

struct Reverter<'a> {
    app: &'a App,
    conversation: &'a Conversation,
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
            if place(self.app, &steps[0].path).real().is_file() && self.plan(steps).await?.is_err() {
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
                made.iter().map(|steps| (place(self.app, &steps[0].path), steps[0].new_folders)).collect();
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
        let place = place(self.app, &steps[0].path);
        if !self.policy.may_restore(&place) {
            return Ok(Err(Conflict));
        }
        // In a preview, a file or folder that would be gone by now is still in the way.
        let path = Path::new(&steps[0].path);
        let would_be_clear = || {
            self.preview
                && self.outcome.reverted.iter().any(|gone| path.starts_with(gone) || Path::new(gone).starts_with(path))
        };
        let Ok(now) =
            blocking(move || place.entry()).await.or_else(|error| would_be_clear().then_some(None).ok_or(error))
        else {
            return Ok(Err(Conflict));
        };
        let mut wanted = Ok(now.clone());
        for run in steps.chunk_by(|a, b| a.after == b.before).rev() {
            let sides =
                sides(self.app, self.conversation, [&run[0].before, &run[run.len() - 1].after]).await?.ok_or(Conflict);
            wanted = blocking(move || sides.and_then(|[before, after]| revert(wanted?, before, after))).await;
        }
        Ok(wanted.map(|wanted| [now, wanted]))
    }

    async fn apply(&mut self, path: &str, planned: Result<[Option<Entry>; 2], Conflict>) {
        let is_reverted = match planned {
            Ok([now, wanted]) if now == wanted => return,
            Ok([now, wanted]) if !self.preview => {
                let (place, entry) = (place(self.app, path), wanted.clone());
                let new_folders = place.missing_folders();
                let restored = blocking(move || place.restore(entry.as_ref())).await;
                restored.map(|()| self.recording.add(path, now, wanted, new_folders)).is_ok()
            }
            planned => planned.is_ok(),
        };
        if is_reverted { &mut self.outcome.reverted } else { &mut self.outcome.conflicts }.push(path.to_owned());
    }
}
