//! Where a passage is in a file as it is now.

use protocol::{CitationState, Passage};
use std::collections::HashMap;

pub const CONTEXT_LINES: usize = 3;

/// The state of a passage that started at `start_line`, and the line at which it starts now.
pub fn locate(passage: &Passage, start_line: usize, now: &[&str]) -> (CitationState, usize) {
    let old = start_line.saturating_sub(1);
    let length = passage.lines.len();
    let copies: Vec<usize> =
        (0..(now.len() + 1).saturating_sub(length)).filter(|&at| now[at..at + length] == passage.lines).collect();
    let sides = |at: usize| {
        let before = passage.before.iter().rev().zip(now[..at].iter().rev()).take_while(|(a, b)| a == *b);
        let after = passage.after.iter().zip(&now[at + length..]).take_while(|(a, b)| a == *b);
        (before.count(), after.count())
    };
    let neighbours = |at: usize| sides(at).0 + sides(at).1;
    let best = copies.iter().copied().max_by_key(|&at| (neighbours(at), std::cmp::Reverse(at.abs_diff(old))));
    // A lone `}` somewhere else is not the one that was cited.
    let is_distinctive = copies.len() == 1 && passage.lines.iter().any(|line| line.contains(char::is_alphanumeric));
    let Some(copy) = best.filter(|&at| at == old || is_distinctive || neighbours(at) > 0) else {
        return (CitationState::Changed, remains(passage, old, now) + 1);
    };
    if copy == old {
        return (CitationState::Unchanged, start_line);
    }
    // Its old surroundings still close around something else: it was edited there, and the copy is a twin.
    let edited = remains(passage, old, now);
    let is_edited = edited + length <= now.len() && neighbours(edited) > neighbours(copy) && {
        let (before, after) = sides(edited);
        // Where it had no neighbour, the file's edge is one.
        (before > 0 || (passage.before.is_empty() && edited == 0))
            && (after > 0 || (passage.after.is_empty() && edited + length == now.len()))
    };
    if is_edited { (CitationState::Changed, edited + 1) } else { (CitationState::Moved, copy + 1) }
}

/// The place that most of the passage's lines and neighbours agree on.
fn remains(passage: &Passage, old: usize, now: &[&str]) -> usize {
    let all = passage.before.iter().chain(&passage.lines).chain(&passage.after);
    let telling = all.enumerate().filter(|(_, line)| line.contains(char::is_alphanumeric));
    let offsets: HashMap<&str, usize> = telling.map(|(offset, line)| (line.as_str(), offset)).collect();
    let mut votes = HashMap::from([(old, 0)]);
    for (at, line) in now.iter().enumerate() {
        if let Some(offset) = offsets.get(line) {
            *votes.entry((at + passage.before.len()).saturating_sub(*offset)).or_default() += 1;
        }
    }
    let best = votes.into_iter().max_by_key(|&(at, count)| (count, std::cmp::Reverse((at.abs_diff(old), at))));
    best.map_or(old, |(at, _)| at).min(now.len().saturating_sub(1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn passage(file: &[String], at: usize, length: usize) -> Passage {
        Passage {
            before: file[at.saturating_sub(CONTEXT_LINES)..at].to_vec(),
            lines: file[at..at + length].to_vec(),
            after: file[at + length..].iter().take(CONTEXT_LINES).cloned().collect(),
        }
    }

    #[test]
    fn a_brace_follows_its_neighbours() {
        let file = ["fn a() {", "}", "fn b() {", "}"].map(String::from);
        let now = ["fn new() {", "}", "fn a() {", "}", "fn b() {", "}"];
        assert_eq!(locate(&passage(&file, 3, 1), 4, &now), (CitationState::Moved, 6));
    }

    #[test]
    fn an_edited_line_has_not_moved_to_its_twin() {
        let file = ["fn a() {", "check();", "return true;", "}", "fn b() {", "return true;", "}"].map(String::from);
        let now = ["fn a() {", "check();", "return false;", "}", "fn b() {", "return true;", "}"];
        assert_eq!(locate(&passage(&file, 2, 1), 3, &now), (CitationState::Changed, 3));
    }

    #[test]
    fn a_line_at_the_edge_has_moved_when_lines_come_on_both_sides() {
        let file = ["a", "b", "c", "d"].map(String::from);
        let now = ["new", "a", "new", "b", "c", "new", "d", "new"];
        assert_eq!(locate(&passage(&file, 0, 1), 1, &now), (CitationState::Moved, 2));
        assert_eq!(locate(&passage(&file, 3, 1), 4, &now), (CitationState::Moved, 7));
    }

    proptest! {
        #![proptest_config(seeded::config(2000))]

        #[test]
        fn a_citation_follows_its_code_and_is_never_wrongly_unchanged(
            at in 0..26_usize,
            length in 1..5_usize,
            edits in prop::collection::vec((0..3, 0..40_usize), 0..8),
        ) {
            let file: Vec<String> =
                (0..30).map(|n| if n % 4 == 3 { "}".into() } else { format!("line {n}") }).collect();
            let cited = passage(&file, at, length);
            let mut now = file.iter().cloned().zip(0..).collect::<Vec<_>>();
            for (kind, place) in edits {
                let place = place % now.len();
                match kind {
                    0 => now.insert(place, ("inserted".into(), usize::MAX)),
                    1 => drop(now.remove(place)),
                    _ => now[place] = ("replaced".into(), usize::MAX),
                }
            }
            let lines: Vec<&str> = now.iter().map(|(line, _)| line.as_str()).collect();
            let (state, line) = locate(&cited, at + 1, &lines);
            if state != CitationState::Changed {
                prop_assert_eq!(&lines[line - 1..line - 1 + length], &cited.lines[..]);
                prop_assert_eq!(state == CitationState::Unchanged, line == at + 1);
            }
            let intact = now.windows(length).position(|run| run.iter().map(|(_, origin)| *origin).eq(at..at + length));
            if let Some(place) = intact.filter(|_| cited.lines != ["}"]) {
                prop_assert_eq!((state == CitationState::Changed, line), (false, place + 1));
            }
        }
    }
}
