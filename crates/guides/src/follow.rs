//! Where a cited passage is now. Equal text is not enough, as code repeats itself: a copy counts only if its
//! surroundings are more like the recorded ones than those of any twin that the passage had.

use crate::files::{Files, Unavailable};
use crate::fingerprint::Fingerprint;
use crate::lines::{Lines, Mark, Surroundings};
use crate::place::Place;
use protocol::CitationState;
use std::cmp::Reverse;
use std::ops::Range;

const MAX_LINES: usize = 2000;
/// In letters and digits. A slighter passage may be written again by chance, so it needs some of its surroundings.
const SLIGHT_WEIGHT: usize = 32;
const SLIGHT_NEEDS: u8 = 2;
/// The same for another file, where it takes a few lines to rule chance out.
const SLIGHT_WEIGHT_ELSEWHERE: usize = 60;
const SLIGHT_NEEDS_ELSEWHERE: u8 = 6;
/// A line that a file has more often says nothing of where a passage is.
const MAX_REPEATS: usize = 4;
/// How far lines of one passage may have drifted apart, at the least.
const DRIFT_LINES: usize = 20;
/// Another file is looked at closely only if it has some of this many of the passage's lines.
const SAMPLES: usize = 12;

/// `None` if there are no such lines that may be read.
pub fn record(place: &Place, files: &mut Files) -> Option<Fingerprint> {
    let passage = place.lines();
    let lines = files.lines(&place.path).ok().filter(|own| passage.end <= own.count() && passage.len() <= MAX_LINES)?;
    let mut print = Fingerprint::of(&lines, passage.clone());
    let weight = lines.weight(passage.clone());
    let twins = print.copies_in(&lines).into_iter().filter(|(start, _)| *start != passage.start);
    let least = if weight < SLIGHT_WEIGHT { SLIGHT_NEEDS } else { 0 };
    print.needs_here = twins.map(|(_, likeness)| likeness + 1).fold(least, u8::max).min(Surroundings::SAME);
    let neighbours = files.neighbours(&place.path);
    let twins = neighbours.iter().flat_map(|(_, other)| print.copies_in(other));
    let least = if weight < SLIGHT_WEIGHT_ELSEWHERE { SLIGHT_NEEDS_ELSEWHERE } else { 0 };
    print.needs_elsewhere = twins.map(|(_, likeness)| likeness + 1).fold(least.max(print.needs_here), u8::max);
    Some(print)
}

/// Where the passage starts in its own file, if it is intact.
pub fn intact_in(lines: &Lines, place: &Place, print: &Fingerprint) -> Option<usize> {
    let cited = place.first - 1;
    if print.likeness_at(lines, cited) == Some(Surroundings::SAME) {
        return Some(cited);
    }
    let copies = print.copies_in(lines).into_iter().filter(|(_, likeness)| *likeness >= print.needs_here);
    copies.max_by_key(|(start, likeness)| (*likeness, Reverse(start.abs_diff(cited)))).map(|(start, _)| start)
}

pub fn follow(place: &Place, print: &Fingerprint, files: &mut Files) -> (CitationState, Place) {
    let length = print.marks.len();
    let own = match files.lines(&place.path) {
        Ok(lines) => Some(lines),
        Err(Unavailable::Absent) => None,
        Err(Unavailable::Unreadable) => return (CitationState::Unchecked, place.clone()),
    };
    if let Some(start) = own.as_ref().and_then(|lines| intact_in(lines, place, print)) {
        let state = if start + 1 == place.first { CitationState::Unchanged } else { CitationState::Moved };
        return (state, Place::at(&place.path, start..start + length));
    }
    let left = own.as_ref().and_then(|lines| Remains::in_file(lines, print, place.first - 1));
    let changed = |path: &str, remains: &Remains| (CitationState::Changed, Place::at(path, remains.lines.clone()));
    // Code that was rewritten in its place has changed, even if someone has kept a copy of the old.
    let is_rewritten = |left: &Remains| left.is_framed && (length <= 2 || left.kept > 0);
    if let Some(left) = left.as_ref().filter(|left| left.is_most_of(length) || is_rewritten(left)) {
        return changed(&place.path, left);
    }
    let neighbours = files.neighbours(&place.path);
    let mut best: Option<(u8, Place)> = None;
    for (path, lines) in neighbours.iter() {
        for (start, likeness) in print.copies_in(lines) {
            if likeness >= print.needs_elsewhere && best.as_ref().is_none_or(|(known, _)| likeness > *known) {
                best = Some((likeness, Place::at(path, start..start + length)));
            }
        }
    }
    if let Some((_, found)) = best {
        return (CitationState::Moved, found);
    }
    let kept_here = left.as_ref().map_or(0, |left| left.kept);
    if let Some((path, remains)) =
        carried_off(&neighbours, print, own.is_none()).filter(|(_, own)| own.kept >= kept_here)
    {
        return changed(path, &remains);
    }
    let is_replaced = own.is_some_and(|lines| {
        place.last <= lines.count()
            && print.surroundings.likeness(&lines.surroundings(place.lines())) == Surroundings::SAME
    });
    match left.filter(Remains::is_a_place) {
        _ if is_replaced => (CitationState::Changed, place.clone()),
        Some(left) => changed(&place.path, &left),
        None => (CitationState::Missing, place.clone()),
    }
}

/// For a passage that was both moved to another file and edited.
fn carried_off<'a>(
    neighbours: &'a [(String, std::sync::Arc<Lines>)],
    print: &Fingerprint,
    is_file_gone: bool,
) -> Option<(&'a str, Remains)> {
    let length = print.marks.len();
    let spread = print.marks.iter().step_by(length.div_ceil(SAMPLES));
    let samples: Vec<Mark> =
        spread.chain([&print.surroundings.above[0], &print.surroundings.below[0]]).copied().collect();
    let has_samples = |lines: &Lines| {
        samples.iter().filter(|mark| lines.places_of(**mark).next().is_some_and(|own| lines.is_telling(own))).count()
            > 1
    };
    // What a twin elsewhere has of it was there all along.
    let had_twin = print.needs_elsewhere > SLIGHT_NEEDS_ELSEWHERE.max(print.needs_here);
    let candidates = neighbours.iter().filter(|(_, lines)| !had_twin && has_samples(lines));
    let found = candidates.filter_map(|(path, lines)| Some((path.as_str(), Remains::in_file(lines, print, 0)?)));
    // A file that is gone has most likely been renamed, so less will do.
    let is_renamed = |own: &Remains| is_file_gone && (own.is_framed || (own.kept >= 3 && 3 * own.kept > length));
    let found = found.filter(|(_, own)| (own.kept >= 3 && own.is_most_of(length)) || is_renamed(own));
    found.rev().max_by_key(|(_, own)| (own.kept, own.is_framed))
}

/// What a file has left of a passage that has changed.
struct Remains {
    lines: Range<usize>,
    /// How many of its telling lines are there.
    kept: usize,
    /// Lines from above it and from below it are there, with something between them.
    is_framed: bool,
    /// Its first line is there, which mostly names what it is.
    has_head: bool,
    has_neighbour: bool,
}

/// A recorded line that the file has. `offset` counts from the passage's first line, and so is negative above it.
#[derive(Clone, Copy)]
struct Match {
    offset: isize,
    line: usize,
}

impl Match {
    /// Where it says that the passage starts.
    fn start(&self) -> isize {
        self.line as isize - self.offset
    }
}

impl Remains {
    /// About a third of all lines are blank or brackets. As much may be boilerplate that any function has.
    fn is_most_of(&self, length: usize) -> bool {
        2 * self.kept > length || (3 * self.kept > length && (self.has_head || self.has_neighbour))
    }

    /// Whether it says where the passage is, and not merely where it was.
    fn is_a_place(&self) -> bool {
        !self.lines.is_empty() && (self.is_framed || (self.has_head && (self.kept > 1 || self.has_neighbour)))
    }

    fn in_file(lines: &Lines, print: &Fingerprint, cited: usize) -> Option<Self> {
        let length = print.marks.len() as isize;
        let matches = agreeing(matches_in(lines, print), print.marks.len().max(DRIFT_LINES), cited);
        let nearest = |own: &Match| own.start().abs_diff(matches[matches.len() / 2].start());
        let above = matches.iter().filter(|own| own.offset < 0).min_by_key(|own| (-own.offset, nearest(own)));
        let ceiling = above.map_or(0, |own| own.line + 1);
        let under = matches.iter().filter(|own| own.offset >= length && own.line >= ceiling);
        let below = under.min_by_key(|own| (own.offset, nearest(own)));
        let floor = below.map_or(lines.count(), |own| own.line);
        let inner =
            matches.iter().filter(|own| (0..length).contains(&own.offset) && (ceiling..floor).contains(&own.line));
        let first = inner.clone().min_by_key(|own| (own.offset, nearest(own)));
        let last = inner.clone().min_by_key(|own| (Reverse(own.offset), nearest(own)));
        let start = first.or(above).or(below)?.start().max(ceiling as isize);
        let end = (last.or(below).or(above)?.start() + length).min(floor as isize);
        let start = (start as usize).min(lines.count());
        let place = start..(end.max(0) as usize).clamp(start, lines.count());
        let mut offsets: Vec<isize> = inner.map(|own| own.offset).collect();
        offsets.sort_unstable();
        offsets.dedup();
        let is_framed = above.is_some() && below.is_some() && lines.weight(place.clone()) > 0;
        let has_head = offsets.first() == Some(&0);
        let has_neighbour = above.or(below).is_some();
        Some(Self { lines: place, kept: offsets.len(), is_framed, has_head, has_neighbour })
    }
}

fn matches_in(lines: &Lines, print: &Fingerprint) -> Vec<Match> {
    let Surroundings { above, below, .. } = &print.surroundings;
    let recorded = above.iter().rev().chain(&print.marks).chain(below).zip(-(above.len() as isize)..);
    let mut matches = Vec::new();
    for (mark, offset) in recorded {
        let places = lines.places_of(*mark);
        if places.clone().nth(MAX_REPEATS).is_none() {
            matches.extend(places.filter(|line| lines.is_telling(*line)).map(|line| Match { offset, line }));
        }
    }
    matches
}

/// The largest group of matches that put the passage in about one place, and of those the nearest to `cited`.
fn agreeing(mut matches: Vec<Match>, drift: usize, cited: usize) -> Vec<Match> {
    matches.sort_by_key(Match::start);
    let group = |first: usize| {
        let latest = matches[first].start() + drift as isize;
        first..matches.partition_point(|own| own.start() <= latest)
    };
    let merit = |group: &Range<usize>| (group.len(), Reverse(matches[group.start].start().abs_diff(cited as isize)));
    (0..matches.len()).map(group).max_by_key(merit).map_or_else(Vec::new, |best| matches[best].to_vec())
}
