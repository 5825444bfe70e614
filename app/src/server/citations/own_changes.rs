//! Following a passage through what the agent's own commands did to it, such as a `sed` or a formatter.

use super::follow::{Comparison, Extent, Place};
use super::lines_of;
use super::seen::Sighting;
use super::sources::Sources;
use crate::server::store::{CommandChange, Result};
use protocol::Author;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use support::blocking;

/// A rewritten passage that is less like the old one is the agent's only if its command spells it out.
const MIN_LIKENESS: f64 = 0.5;

/// For each path, what commands did to it.
#[derive(Default)]
pub struct OwnChanges(HashMap<String, Vec<CommandChange>>);

impl OwnChanges {
    /// The version that the last of them left, and the passage's place in it. `None` if they did not touch the file,
    /// or someone else changed the passage first.
    pub async fn follow(
        &mut self,
        sources: &mut Sources<'_>,
        path: &str,
        sighting: &Sighting,
    ) -> Result<Option<(String, Range<usize>)>> {
        if !self.0.contains_key(path) {
            self.0.insert(path.to_owned(), sources.files.log.command_changes(path).await?);
        }
        let mut known: Option<(Arc<str>, Range<usize>)> = None;
        for step in self.0[path].iter().filter(|step| step.seq > sighting.seq) {
            // What git brings in is other people's work, which the agent has not seen.
            let is_from_git = step.command.split(|c: char| !c.is_alphanumeric()).any(|word| word == "git");
            let Some((before, after)) = step.change.before.as_ref().zip(step.change.after.as_ref()) else { break };
            let Some(before) = sources.kept(&before.digest).await? else { break };
            let Some(after) = sources.kept(&after.digest).await? else { break };
            if is_from_git || step.change.author != Author::Turn {
                break;
            }
            let start = match known.clone() {
                Some((text, place)) => follow(text, place, before.clone()).await,
                None => sighting.find_in(before.clone()).await,
            };
            let Place::Intact(old_place) = start else { break };
            let (Place::Intact(place) | Place::Changed(place)) =
                follow(before.clone(), old_place.clone(), after.clone()).await;
            if !is_a_rewrite(&lines_of(&before, old_place), &lines_of(&after, place.clone()), &step.command) {
                break;
            }
            known = Some((after, place));
        }
        Ok(known.map(|(text, place)| (text.to_string(), place)))
    }
}

async fn follow(old: Arc<str>, passage: Range<usize>, new: Arc<str>) -> Place {
    if old == new {
        return Place::Intact(passage);
    }
    blocking(move || Comparison::new(old, Extent::Whole, new).follow(passage)).await
}

fn is_a_rewrite(old: &[&str], new: &[&str], command: &str) -> bool {
    let is_known = |line: &&str| old.contains(line) || command.contains(line.trim());
    !new.is_empty() && (new.iter().all(is_known) || strsim::sorensen_dice(&old.concat(), &new.concat()) >= MIN_LIKENESS)
}
