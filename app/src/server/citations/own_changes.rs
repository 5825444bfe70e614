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

/// The signs that a formatter never adds or takes away, as it may brackets, quotes and commas.
const OPERATORS: &str = "+-*/%<>=!&|^~";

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

/// Whether the agent knows what the lines say now: only their layout differs, or words that its command spells out.
fn is_a_rewrite(old: &[&str], new: &[&str], command: &str) -> bool {
    let mut surplus = HashMap::<String, isize>::new();
    for (lines, count) in [(old, -1), (new, 1)] {
        for word in lines.iter().flat_map(|line| words(line)) {
            *surplus.entry(word).or_default() += count;
        }
    }
    let spelt = command.to_lowercase();
    let is_known = |line: &&str| old.contains(line) || command.contains(line.trim());
    let has_additions = surplus.values().any(|count| *count > 0);
    // What a pattern replaces need not be spelt out.
    let is_accounted_for = |(word, count): (&String, &isize)| {
        *count == 0 || spelt.contains(word.as_str()) || (*count < 0 && has_additions)
    };
    !new.is_empty() && (new.iter().all(is_known) || surplus.iter().all(is_accounted_for))
}

/// The parts of names, and the operators, in lower case.
fn words(line: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut before = ' ';
    for sign in line.chars() {
        let goes_on =
            before.is_alphanumeric() && sign.is_alphanumeric() && !(before.is_lowercase() && sign.is_uppercase());
        match words.last_mut() {
            Some(word) if goes_on => word.extend(sign.to_lowercase()),
            _ if sign.is_alphanumeric() || OPERATORS.contains(sign) => words.push(sign.to_lowercase().collect()),
            _ => {}
        }
        before = sign;
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rewrite_is_the_agents_own_only_if_it_knows_the_new_words() {
        let old = ["if getUser(a).is_admin: return False"];
        assert!(is_a_rewrite(&old, &["if getUser(a,).is_admin:", "    return False"], "ruff format"));
        assert!(is_a_rewrite(&old, &["if getAccount(a).is_admin: return False"], "sed -i s/U.er/Account/ a.py"));
        assert!(!is_a_rewrite(&old, &["if getUser(a).is_admin: return True"], "cp up.txt a.py"));
        assert!(!is_a_rewrite(&old, &["if !getUser(a).is_admin: return False"], "make"));
    }
}
