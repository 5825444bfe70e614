//! Where a passage of one version of a file is in another.
//!
//! Equal text is not enough, as code repeats itself. A copy is the passage if the run of equal lines around it has an
//! anchor, which is a line that each version has just once, or else if the diff pairs them and nothing speaks against.

use super::reflow::Letters;
use imara_diff::{Algorithm, Diff, Hunk, InternedInput, Token};
use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// How far a run of equal lines is followed on either side.
const REACH_LINES: usize = 60;
/// In letters and digits: what a run needs if it has no anchor, and if the diff does not pair it.
const UNANCHORED_WEIGHT: usize = 20;
const DISPLACED_WEIGHT: usize = 32;

/// Lines of the newer version, counted from 0.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Intact(Range<usize>),
    /// What has taken its place, which may be nothing.
    Changed(Range<usize>),
}

/// What is known of the older version.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    /// Only the lines from this one on, so any of them may have had a twin.
    Part {
        first_line: usize,
    },
}

/// Where one text stands in a version.
#[derive(Clone, Copy, Default)]
struct Occurrences {
    count: usize,
    last: usize,
}

struct Version {
    text: Arc<str>,
    lines: Vec<Token>,
    by_token: Vec<Occurrences>,
    letters: OnceCell<Letters>,
}

impl Version {
    fn new(text: Arc<str>, lines: Vec<Token>, tokens: usize) -> Self {
        let mut by_token = vec![Occurrences::default(); tokens];
        for (at, token) in lines.iter().enumerate() {
            let own = &mut by_token[token.0 as usize];
            *own = Occurrences { count: own.count + 1, last: at };
        }
        Self { text, lines, by_token, letters: OnceCell::new() }
    }

    fn only_place(&self, token: Token) -> Option<usize> {
        let own = self.by_token[token.0 as usize];
        (own.count == 1).then_some(own.last)
    }

    fn letters(&self) -> &Letters {
        self.letters.get_or_init(|| Letters::of(&self.text))
    }
}

/// The equal lines around a passage and a copy of it.
struct Run {
    weight: usize,
    is_anchored: bool,
}

pub struct Comparison {
    old: Version,
    new: Version,
    extent: Extent,
    /// The letters and digits of each token.
    weights: Vec<usize>,
    diff: Diff,
    hunks: Vec<Hunk>,
}

fn span(lines: &Range<u32>) -> Range<usize> {
    lines.start as usize..lines.end as usize
}

impl Comparison {
    pub fn new(old: Arc<str>, extent: Extent, new: Arc<str>) -> Self {
        let mut input = InternedInput::default();
        input.update_before(old.lines());
        input.update_after(new.lines());
        let mut diff = Diff::compute(Algorithm::Myers, &input);
        diff.postprocess_lines(&input);
        let weight = |token: u32| input.interner[Token(token)].chars().filter(|c| c.is_alphanumeric()).count();
        let weights: Vec<usize> = (0..input.interner.num_tokens()).map(weight).collect();
        Self {
            old: Version::new(old.clone(), input.before, weights.len()),
            new: Version::new(new.clone(), input.after, weights.len()),
            hunks: diff.hunks().collect(),
            extent,
            weights,
            diff,
        }
    }

    /// `passage` is of the older version, and is not empty.
    pub fn follow(&self, passage: Range<usize>) -> Place {
        match self.intact_at(&passage) {
            Some(start) => Place::Intact(start..start + passage.len()),
            None => Place::Changed(self.remains(&passage)),
        }
    }

    fn intact_at(&self, passage: &Range<usize>) -> Option<usize> {
        let by_last_line = self.image(passage.end - 1).ok().and_then(|last| (last + 1).checked_sub(passage.len()));
        let paired: Vec<(usize, Run)> = [self.image(passage.start).ok(), by_last_line]
            .into_iter()
            .flatten()
            .filter(|start| !self.is_a_twins(passage, *start))
            .filter_map(|start| Some((start, self.run(passage, start)?)))
            .collect();
        if let Extent::Part { first_line } = self.extent {
            let cited = first_line + passage.start;
            let is_sure = |(start, run): &&(usize, Run)| {
                let has_context = run.weight > self.weight_of(passage);
                *start == cited || (run.is_anchored && (has_context || run.weight >= DISPLACED_WEIGHT))
            };
            return paired.iter().find(is_sure).map(|(start, _)| *start);
        }
        if let Some((start, _)) = paired.iter().find(|(_, run)| run.is_anchored) {
            return Some(*start);
        }
        let displaced = anchored_copies(&self.old, passage, &self.new)
            .filter(|start| !self.is_a_twins(passage, *start))
            .filter_map(|start| Some((self.run(passage, start)?.weight, start)))
            .max();
        if let Some((_, start)) = displaced.filter(|(weight, _)| *weight >= DISPLACED_WEIGHT) {
            return Some(start);
        }
        let (start, run) = paired.first()?;
        let copy = *start..start + passage.len();
        let was_there_all_along = anchored_copies(&self.new, &copy, &self.old).next().is_some();
        (run.weight >= UNANCHORED_WEIGHT && !was_there_all_along).then_some(*start)
    }

    /// Code belongs to what stands above it. When one of two functions that end alike is deleted, the end of the other
    /// has the next function below it, and is still not the deleted one's.
    fn is_a_twins(&self, passage: &Range<usize>, start: usize) -> bool {
        let copy = start..start + passage.len();
        let above = (start.saturating_sub(REACH_LINES)..start).rev();
        copy.end <= self.new.lines.len()
            && copy_by_anchor(&self.new, &copy, &self.old, above).is_some_and(|origin| origin != passage.start)
    }

    /// Where the diff puts an old line, or the hunk that takes it away.
    fn image(&self, line: usize) -> Result<usize, &Hunk> {
        let earlier = self.hunks.partition_point(|hunk| hunk.before.start as usize <= line);
        match self.hunks[..earlier].last() {
            None => Ok(line),
            Some(hunk) if span(&hunk.before).contains(&line) => Err(hunk),
            Some(hunk) => Ok(line - hunk.before.end as usize + hunk.after.end as usize),
        }
    }

    /// `None` if there is no copy of the passage at `start`.
    fn run(&self, passage: &Range<usize>, start: usize) -> Option<Run> {
        let lines = equal_run(&self.old, passage, &self.new, start)?;
        let is_anchor = |token: &Token| {
            self.weights[token.0 as usize] > 0
                && self.old.only_place(*token).is_some()
                && self.new.only_place(*token).is_some()
        };
        let starts_both = lines.start == 0 && passage.start == start && self.extent == Extent::Whole;
        let is_anchored = starts_both || self.old.lines[lines.clone()].iter().any(is_anchor);
        Some(Run { weight: self.weight_of(&lines), is_anchored })
    }

    fn weight_of(&self, old_lines: &Range<usize>) -> usize {
        self.old.lines[old_lines.clone()].iter().map(|token| self.weights[token.0 as usize]).sum()
    }

    /// The lines that a passage has become.
    fn remains(&self, passage: &Range<usize>) -> Range<usize> {
        let reformatted = || self.old.letters().find_in(passage, self.new.letters());
        let found = reformatted().or_else(|| self.carried_off(passage)).unwrap_or_else(|| self.in_its_place(passage));
        found.start.min(self.new.lines.len())..found.end.min(self.new.lines.len())
    }

    /// For a passage that was both moved and edited: the added lines that have more of it than its old place has.
    fn carried_off(&self, passage: &Range<usize>) -> Option<Range<usize>> {
        let mut weight_left = 0;
        let mut gone: Vec<(usize, usize)> = Vec::new();
        for line in passage.clone() {
            let token = self.old.lines[line];
            if !self.diff.is_removed(line as u32) {
                weight_left += self.weights[token.0 as usize];
            } else if let Some(place) = self.new.only_place(token).filter(|&at| self.diff.is_added(at as u32)) {
                gone.push((line, place));
            }
        }
        let weight = |(line, _): &(usize, usize)| self.weight_of(&(*line..line + 1));
        let shift = |(line, place): &(usize, usize)| *place as isize - *line as isize;
        let mut votes = HashMap::<isize, usize>::new();
        for pair in &gone {
            *votes.entry(shift(pair)).or_default() += weight(pair);
        }
        let (usual_shift, _) = votes.into_iter().max_by_key(|(shift, votes)| (*votes, *shift))?;
        gone.retain(|pair| shift(pair).abs_diff(usual_shift) <= passage.len());
        if gone.iter().map(weight).sum::<usize>() <= weight_left.max(UNANCHORED_WEIGHT) {
            return None;
        }
        let (first_line, first_place) = gone.iter().min_by_key(|(_, place)| *place)?;
        let (last_line, last_place) = gone.iter().max_by_key(|(_, place)| *place)?;
        Some(first_place.saturating_sub(first_line - passage.start)..last_place + (passage.end - last_line))
    }

    /// Of a hunk that reaches past the passage, as many lines are left out as were outside it.
    fn in_its_place(&self, passage: &Range<usize>) -> Range<usize> {
        let start = self.image(passage.start).unwrap_or_else(|hunk| {
            let above = passage.start - hunk.before.start as usize;
            hunk.after.start as usize + above.min(hunk.after.len().saturating_sub(1))
        });
        let end = match self.image(passage.end - 1) {
            Ok(last) => last + 1,
            Err(hunk) => {
                let below = hunk.before.end as usize - passage.end;
                let least = (start + 1).min(hunk.after.end as usize);
                (hunk.after.end as usize - below.min(hunk.after.len())).max(least)
            }
        };
        start..end.max(start)
    }
}

/// The lines of `from` around `passage` that are equal around `start` in `to`, if the passage itself is.
fn equal_run(from: &Version, passage: &Range<usize>, to: &Version, start: usize) -> Option<Range<usize>> {
    let end = start + passage.len();
    if to.lines.get(start..end)? != &from.lines[passage.clone()] {
        return None;
    }
    let is_equal = |(own, other): &(&Token, &Token)| own == other;
    let above = from.lines[..passage.start].iter().rev().zip(to.lines[..start].iter().rev());
    let below = from.lines[passage.end..].iter().zip(&to.lines[end..]);
    let lines_above = above.take(REACH_LINES).take_while(is_equal).count();
    let lines_below = below.take(REACH_LINES).take_while(is_equal).count();
    Some(passage.start - lines_above..passage.end + lines_below)
}

/// The starts of the copies in `to` that the nearest anchors above and below lead to.
fn anchored_copies(from: &Version, passage: &Range<usize>, to: &Version) -> impl Iterator<Item = usize> {
    let above = (passage.start.saturating_sub(REACH_LINES)..passage.start).rev();
    let from_here_on = passage.start..from.lines.len().min(passage.end + REACH_LINES);
    [copy_by_anchor(from, passage, to, above), copy_by_anchor(from, passage, to, from_here_on)].into_iter().flatten()
}

/// The same for the first anchor among `lines`.
fn copy_by_anchor(
    from: &Version,
    passage: &Range<usize>,
    to: &Version,
    mut lines: impl Iterator<Item = usize>,
) -> Option<usize> {
    let (line, place) =
        lines.find_map(|line| from.only_place(from.lines[line]).zip(to.only_place(from.lines[line])))?;
    let start = (place + passage.start).checked_sub(line)?;
    equal_run(from, passage, to, start)?.contains(&line).then_some(start)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const CHECKS: &str = "\
fn matches_exact(cmp: &Comparator) -> bool {
    if version.major != cmp.major {
        return true;
    }
    version.prerelease == cmp.prerelease
}

fn matches_tilde(cmp: &Comparator) -> bool {
    if version.minor != cmp.minor {
        return true;
    }
    version.patch >= cmp.patch_level
}
";

    fn follow(old: &str, passage: Range<usize>, new: &str) -> Place {
        Comparison::new(old.into(), Extent::Whole, new.into()).follow(passage)
    }

    fn without(text: &str, lines: Range<usize>) -> String {
        text.split_inclusive('\n').enumerate().filter(|(at, _)| !lines.contains(at)).map(|(_, line)| line).collect()
    }

    #[test]
    fn a_copy_that_was_there_all_along_is_not_the_passage() {
        let edited = CHECKS.replace("!= cmp.major {\n        return true", "> cmp.major {\n        return false");
        assert_eq!(follow(CHECKS, 2..3, &edited), Place::Changed(2..3));
        assert_eq!(follow(CHECKS, 2..3, &without(CHECKS, 1..4)), Place::Changed(1..1));
        assert!(matches!(follow(CHECKS, 2..4, &without(CHECKS, 0..7)), Place::Changed(lines) if lines.is_empty()));
    }

    #[test]
    fn the_end_of_a_deleted_function_is_not_that_of_the_one_above() {
        let function =
            |name| format!("def {name}(order):\n    if total > 0:\n        return True\n    return False\n\n");
        let old = ["pay", "refund", "ship", "audit"].map(function).concat();
        let new = without(&old, 5..10);
        assert!(matches!(follow(&old, 7..8, &new), Place::Changed(_)));
        assert_eq!(follow(&old, 2..3, &new), Place::Intact(2..3));
        assert_eq!(follow(&old, 12..13, &new), Place::Intact(7..8));
    }

    #[test]
    fn a_brace_follows_its_neighbours() {
        let old = "fn a() {\n}\nfn b() {\n}\n";
        assert_eq!(follow(old, 3..4, &format!("fn new() {{\n}}\n{old}fn c() {{\n}}\n")), Place::Intact(5..6));
    }

    #[test]
    fn a_function_that_was_moved_is_found_also_if_it_was_edited() {
        let rest = "// One.\n// Two.\n// Three.\n// Four.\n".repeat(3);
        let old = format!("{CHECKS}{rest}");
        let swapped = format!("{}{rest}{}", without(CHECKS, 0..6), without(CHECKS, 6..13));
        assert_eq!(follow(&old, 0..6, &swapped), Place::Intact(19..25));
        assert_eq!(follow(&old, 2..3, &swapped), Place::Intact(21..22));
        assert_eq!(follow(&old, 0..6, &swapped.replace("major != cmp.major", "major > 0")), Place::Changed(19..25));
    }

    #[test]
    fn a_passage_grows_with_the_lines_that_are_put_into_it() {
        assert_eq!(follow(CHECKS, 0..6, &CHECKS.replacen("    }\n", "    }\none\ntwo\n", 1)), Place::Changed(0..8));
    }

    #[test]
    fn a_passage_is_found_after_a_formatter() {
        let formatted = CHECKS.replace("(cmp: &Comparator)", "(\n  cmp: &Comparator,\n)").replace("    ", "\t");
        assert_eq!(follow(CHECKS, 8..11, &formatted), Place::Changed(12..15));
    }

    #[test]
    fn a_lone_line_is_not_followed_where_its_surroundings_are_unknown() {
        let comparison =
            Comparison::new("    return true;".into(), Extent::Part { first_line: 0 }, "a\n    return true;".into());
        assert!(matches!(comparison.follow(0..1), Place::Changed(_)));
    }

    proptest! {
            #![proptest_config(seeded::config(3000))]

            #[test]
            fn a_passage_is_followed_and_no_other_is_taken_for_it(
                at in 0..26_usize,
                length in 1..5_usize,
                edits in prop::collection::vec((0..3, 0..40_usize), 0..8),
            ) {
                let line = |n| if n % 4 == 3 { "}".into() } else { format!("line {n}") };
                let old: Vec<String> = (0..30).map(line).collect();
                let mut new = old.iter().cloned().zip(0..).collect::<Vec<_>>();
                for (kind, place) in edits {
                    let place = place % new.len();
                    match kind {
                        0 => new.insert(place, ("inserted".into(), usize::MAX)),
                        1 => drop(new.remove(place)),
                        _ => new[place] = ("replaced".into(), usize::MAX),
                    }
                }
                let lines: Vec<&str> = new.iter().map(|(line, _)| line.as_str()).collect();
                let mut runs = new.windows(length);
                let truth = runs.position(|run| run.iter().map(|(_, origin)| *origin).eq(at..at + length));
                match follow(&old.join("\n"), at..at + length, &lines.join("\n")) {
                    Place::Intact(found) => prop_assert_eq!(Some(found.start), truth),
                    Place::Changed(found) => {
                        let is_a_brace = old[at..at + length] == ["}"];
    prop_assert!(truth.is_none() || is_a_brace);
                        prop_assert!(lines.get(found).is_some());
                    }
                }
            }
        }
}
