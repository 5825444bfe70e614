//! A turn's changes, summed up for its card and as a diff.

use super::Journal;
use super::turn_changes::{TurnChanges, author_of, is_folder, listed_name, runs, sides};
use crate::server::store::{Log, Result, TurnLog};
use approvals::Policy;
use protocol::{ChangeSummary, ChangedFile, EventBody, TurnId};
use support::blocking;
use workspace::{Entry, text};

const MAX_DIFF_BYTES: usize = 5_000_000;

impl Journal {
    /// With a policy, also the diffs that it lets the user see.
    pub async fn summary(&self, log: &Log, turn_id: &TurnId, policy: Option<&Policy>) -> Result<ChangeSummary> {
        let turn = TurnChanges::load(log, turn_id).await?;
        let mut files = Vec::new();
        let mut room = MAX_DIFF_BYTES;
        for (path, steps) in &turn.own {
            let Some(name) = listed_name(&turn.own, path) else { continue };
            let mut diff = String::new();
            let mut is_changed = false;
            for versions in runs(steps) {
                is_changed |= versions[0] != versions[1];
                if versions.iter().all(|side| side.is_none() || is_folder(side)) {
                    diff += "\\ A folder\n";
                }
                match sides(log, versions).await? {
                    Some(sides) => diff += &blocking(move || diff_of(sides)).await,
                    None => diff += "\\ These versions are no longer kept\n",
                }
            }
            let (added, removed) = workspace::diff::counts(&diff);
            let diff = policy.map(|policy| match policy.may_view(&self.place(path)) {
                Err(reason) => format!("\\ Not shown: {reason}\n"),
                Ok(()) if diff.len() > room => "\\ Too large to show\n".to_owned(),
                Ok(()) => {
                    room -= diff.len();
                    diff
                }
            });
            if is_changed {
                files.push(ChangedFile { path: name, added, removed, diff, author: author_of(steps) });
            }
        }
        Ok(ChangeSummary { files, unsaved: turn.unsaved })
    }

    /// A file's text before and after a turn that changed it in one run, if the policy lets the user see it.
    pub async fn texts(&self, log: &Log, turn_id: &TurnId, path: &str, policy: &Policy) -> Result<Option<[String; 2]>> {
        let turn = TurnChanges::load(log, turn_id).await?;
        let steps = turn.own.get(path).filter(|_| policy.may_view(&self.place(path)).is_ok());
        let [versions] = runs(steps.map_or(&[], Vec::as_slice)).collect::<Vec<_>>()[..] else { return Ok(None) };
        let Some(sides) = sides(log, versions).await? else { return Ok(None) };
        let text =
            |side: Option<Entry>| Some(text::TextFile::decode(side.map(|own| own.bytes).unwrap_or_default())?.text());
        let [old, new] = blocking(move || sides.map(text)).await;
        Ok(old.zip(new).map(Into::into))
    }

    /// Stores the summary that a turn ends with, if it changed anything.
    pub async fn conclude(&self, turn: &TurnLog) -> Result<()> {
        let settled = self.settle(&turn.log).await;
        if turn.log.status().await?.has_changes {
            self.store_summary(turn).await?;
        }
        settled
    }

    pub async fn store_summary(&self, turn: &TurnLog) -> Result<()> {
        let summary = self.summary(&turn.log, &turn.id, None).await?;
        if summary != ChangeSummary::default() {
            turn.append([EventBody::TurnChanges(summary)]).await?;
        }
        Ok(())
    }
}

fn diff_of(sides: [Option<Entry>; 2]) -> String {
    let mut diff = String::new();
    if let [Some(old), Some(new)] = &sides {
        let old_mode = old.mode & 0o7777;
        let new_mode = new.mode & 0o7777;
        if old_mode != new_mode {
            diff += &format!("\\ Mode {old_mode:o} became {new_mode:o}\n");
        }
    }
    let has_new_bytes = matches!(&sides, [Some(old), Some(new)] if old.bytes != new.bytes);
    match sides.map(|side| text::TextFile::decode(side.map(|entry| entry.bytes).unwrap_or_default())) {
        [Some(old), Some(new)] if old.text() == new.text() && has_new_bytes => {
            diff + "\\ Only its line ends or its encoding changed\n"
        }
        [Some(old), Some(new)] => diff + &workspace::diff::unified(&old.text(), &new.text()),
        _ => diff + "\\ A binary file\n",
    }
}
