//! Comparing the lines of two texts.

use imara_diff::{Algorithm, Diff, InternedInput};
use std::collections::HashSet;
use std::ops::Range;

const CONTEXT_LINES: usize = 3;

/// A run of lines as it was, and as it is.
pub type Change = [Range<usize>; 2];

/// Each run of lines that differs, in order.
pub fn changes<'a>(old: &[&'a str], new: &[&'a str]) -> Vec<Change> {
    let mut input = InternedInput::default();
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    // The histogram algorithm takes quadratic time when every other line has changed.
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    diff.hunks().map(|hunk| [hunk.before, hunk.after].map(|part| part.start as usize..part.end as usize)).collect()
}

/// Whether each change that leads from `old` to `part` is also among those that lead to `whole`.
pub fn is_part_of(old: &str, part: &str, whole: &str) -> bool {
    let old: Vec<&str> = old.split_inclusive('\n').collect();
    let edits = |new: &str| -> HashSet<(Range<usize>, String)> {
        let new: Vec<&str> = new.split_inclusive('\n').collect();
        changes(&old, &new).into_iter().map(|[removed, added]| (removed, new[added].concat())).collect()
    };
    edits(part).is_subset(&edits(whole))
}

#[derive(Clone, Copy)]
pub(crate) enum Line {
    /// With its index among the old lines, as has the next.
    Kept(usize),
    Removed(usize),
    /// With its index among the new lines.
    Added(usize),
}

/// The old lines within `span`, with the changes that lie in it.
fn lines_within(span: Range<usize>, changes: &[Change]) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut done = span.start;
    for [removed, added] in changes {
        lines.extend((done..removed.start).map(Line::Kept));
        lines.extend(removed.clone().map(Line::Removed));
        lines.extend(added.clone().map(Line::Added));
        done = removed.end;
    }
    lines.extend((done..span.end).map(Line::Kept));
    lines
}

/// Every line of both.
pub(crate) fn lines(old: &[&str], new: &[&str]) -> Vec<Line> {
    lines_within(0..old.len(), &changes(old, new))
}

/// `heading` is given the old and the new lines of each hunk, and `ended` a line that is to be written.
fn hunks(old: &[&str], new: &[&str], heading: impl Fn(Change) -> String, ended: fn(&str) -> String) -> String {
    let mut text = String::new();
    for near in changes(old, new).chunk_by(|one, next| next[0].start - one[0].end <= 2 * CONTEXT_LINES) {
        let [first_old, first_new] = &near[0];
        let [last_old, last_new] = &near[near.len() - 1];
        let before = first_old.start.min(CONTEXT_LINES);
        let after = (old.len() - last_old.end).min(CONTEXT_LINES);
        let span = first_old.start - before..last_old.end + after;
        text += &heading([span.clone(), first_new.start - before..last_new.end + after]);
        for line in lines_within(span, near) {
            let (mark, words) = match line {
                Line::Kept(index) => (' ', old[index]),
                Line::Removed(index) => ('-', old[index]),
                Line::Added(index) => ('+', new[index]),
            };
            text.push(mark);
            text += &ended(words);
        }
    }
    text
}

/// The hunks of a unified diff.
pub fn unified(old: &str, new: &str) -> String {
    let numbers = |lines: Range<usize>| match lines.len() {
        0 => format!("{},0", lines.start),
        1 => format!("{}", lines.start + 1),
        count => format!("{},{count}", lines.start + 1),
    };
    let heading = |[old, new]: Change| format!("@@ -{} +{} @@\n", numbers(old), numbers(new));
    let ended = |line: &str| {
        if line.ends_with('\n') { line.to_owned() } else { format!("{line}\n\\ No newline at end of file\n") }
    };
    let old: Vec<&str> = old.split_inclusive('\n').collect();
    let new: Vec<&str> = new.split_inclusive('\n').collect();
    hunks(&old, &new, heading, ended)
}

/// The same for two passages of a file, each of which starts at the line given.
pub fn unified_at(old: &[&str], old_line: usize, new: &[&str], new_line: usize) -> String {
    let heading = |[old, new]: Change| {
        format!("@@ -{},{} +{},{} @@\n", old_line + old.start, old.len(), new_line + new.start, new.len())
    };
    hunks(old, new, heading, |line| format!("{line}\n"))
}

/// How many lines a [`unified`] diff adds and removes.
pub fn counts(diff: &str) -> (usize, usize) {
    let count = |mark| diff.lines().filter(|line| line.starts_with(mark)).count();
    (count('+'), count('-'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn another_library_applies_the_diff_and_gets_the_new_text(old in "[ab\n]{0,60}", new in "[ab\n]{0,60}") {
            let patch = format!("--- old\n+++ new\n{}", unified(&old, &new));
            prop_assert_eq!(diffy::apply(&old, &diffy::Patch::from_str(&patch).unwrap()).unwrap(), new);
        }
    }
}
