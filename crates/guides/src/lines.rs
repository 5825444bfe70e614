//! A file as the digests of its lines. Guides store these, so they have to be the same in every release.

use std::ops::Range;
use xxhash_rust::xxh3::xxh3_64;

/// A short digest of a line without its indentation.
pub type Mark = u32;
pub const MARK_BITS: usize = 18;
/// On each side of a passage.
pub const NEIGHBOURS: usize = 3;
/// In letters and digits. A line with fewer, such as a closing brace, is found everywhere.
const TELLING_WEIGHT: usize = 6;

struct Line {
    /// With its indentation, but not its line end or the spaces before that.
    digest: u64,
    mark: Mark,
    indent: u16,
    weight: u8,
    is_blank: bool,
}

pub struct Lines {
    lines: Vec<Line>,
    /// Each line's mark and number, in order.
    by_mark: Vec<(Mark, u32)>,
}

/// What stands around a passage, which tells it from an equal one.
#[derive(Clone, Debug, PartialEq)]
pub struct Surroundings {
    /// Of the lines that it is indented under.
    pub owner: Mark,
    /// Of the lines that are not blank, the nearest first. Past the file's ends they are 0.
    pub above: [Mark; NEIGHBOURS],
    pub below: [Mark; NEIGHBOURS],
}

impl Surroundings {
    pub const SAME: u8 = 10;

    /// From 0 to [`Self::SAME`].
    pub fn likeness(&self, other: &Self) -> u8 {
        let run = |own: &[Mark], theirs: &[Mark]| own.iter().zip(theirs).take_while(|(a, b)| a == b).count() as u8;
        4 * u8::from(self.owner == other.owner) + run(&self.above, &other.above) + run(&self.below, &other.below)
    }
}

fn mark_of(bytes: &[u8]) -> Mark {
    (xxh3_64(bytes) >> (64 - MARK_BITS)) as Mark
}

impl Lines {
    pub fn of(text: &str) -> Self {
        let line = |line: &str| {
            let line = line.trim_ascii_end();
            let bare = line.trim_ascii_start();
            Line {
                digest: xxh3_64(line.as_bytes()),
                mark: mark_of(bare.as_bytes()),
                indent: (line.len() - bare.len()).try_into().unwrap_or(u16::MAX),
                weight: bare.bytes().filter(|own| own.is_ascii_alphanumeric() || !own.is_ascii()).take(255).count()
                    as u8,
                is_blank: bare.is_empty(),
            }
        };
        let lines: Vec<Line> = text.lines().map(line).collect();
        let mut by_mark: Vec<(Mark, u32)> = lines.iter().map(|line| line.mark).zip(0..).collect();
        by_mark.sort_unstable();
        Self { lines, by_mark }
    }

    pub fn count(&self) -> usize {
        self.lines.len()
    }

    pub fn marks(&self, passage: Range<usize>) -> impl Iterator<Item = Mark> {
        self.lines[passage].iter().map(|line| line.mark)
    }

    /// The numbers of the lines that have the mark, counted from 0.
    pub fn places_of(&self, mark: Mark) -> impl Iterator<Item = usize> + Clone {
        let first = self.by_mark.partition_point(|(own, _)| *own < mark);
        self.by_mark[first..].iter().take_while(move |(own, _)| *own == mark).map(|(_, number)| *number as usize)
    }

    pub fn is_telling(&self, number: usize) -> bool {
        usize::from(self.lines[number].weight) >= TELLING_WEIGHT
    }

    pub fn weight(&self, passage: Range<usize>) -> usize {
        self.lines[passage].iter().map(|line| usize::from(line.weight)).sum()
    }

    /// It has 48 bits.
    pub fn digest(&self, passage: Range<usize>) -> u64 {
        let digests: Vec<u8> = self.lines[passage].iter().flat_map(|line| line.digest.to_le_bytes()).collect();
        xxh3_64(&digests) >> 16
    }

    pub fn surroundings(&self, passage: Range<usize>) -> Surroundings {
        let has_text = |line: &&Line| !line.is_blank;
        let mut indent = self.lines[passage.clone()].iter().find(has_text).map_or(0, |line| line.indent);
        let mut owners = Vec::new();
        // A brace on a line of its own is the same for every owner.
        for line in self.lines[..passage.start].iter().rev().filter(|line| line.weight > 0) {
            if indent == 0 {
                break;
            }
            if line.indent < indent {
                indent = line.indent;
                owners.extend(line.mark.to_le_bytes());
            }
        }
        let mut above = self.lines[..passage.start].iter().rev().filter(has_text);
        let mut below = self.lines[passage.end..].iter().filter(has_text);
        Surroundings {
            owner: mark_of(&owners),
            above: std::array::from_fn(|_| above.next().map_or(0, |line| line.mark)),
            below: std::array::from_fn(|_| below.next().map_or(0, |line| line.mark)),
        }
    }
}
