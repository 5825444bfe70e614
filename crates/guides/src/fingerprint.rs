//! What a guide keeps of a cited passage: enough to find it again and to tell it from its twins, and none of its text.

use crate::lines::{Lines, MARK_BITS, Mark, NEIGHBOURS, Surroundings};
use std::fmt;
use std::ops::Range;

/// No `-`, which could end the comment that a fingerprint stands in.
const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const DIGEST_DIGITS: usize = 8;
const MARK_DIGITS: usize = MARK_BITS / 6;
/// A file with more copies than this is a table, in which the first must do.
const MAX_COPIES: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub struct Fingerprint {
    digest: u64,
    /// How alike a copy's surroundings have to be, in its own file and in another. It is more than any twin's were.
    pub needs_here: u8,
    pub needs_elsewhere: u8,
    pub surroundings: Surroundings,
    pub marks: Vec<Mark>,
}

impl Fingerprint {
    /// It has yet to be told of twins.
    pub fn of(lines: &Lines, passage: Range<usize>) -> Self {
        Self {
            digest: lines.digest(passage.clone()),
            needs_here: 0,
            needs_elsewhere: 0,
            surroundings: lines.surroundings(passage.clone()),
            marks: lines.marks(passage).collect(),
        }
    }

    /// How alike the surroundings are, if the passage is there.
    pub fn likeness_at(&self, lines: &Lines, start: usize) -> Option<u8> {
        let passage = start..start + self.marks.len();
        let is_copy = passage.end <= lines.count()
            && lines.marks(passage.clone()).eq(self.marks.iter().copied())
            && lines.digest(passage.clone()) == self.digest;
        is_copy.then(|| self.surroundings.likeness(&lines.surroundings(passage)))
    }

    /// Where each starts, and how alike its surroundings are.
    pub fn copies_in(&self, lines: &Lines) -> Vec<(usize, u8)> {
        let copy = |start: usize| Some((start, self.likeness_at(lines, start)?));
        lines.places_of(self.marks[0]).filter_map(copy).take(MAX_COPIES).collect()
    }

    /// `None` unless it is whole, for a passage of this length.
    pub fn parse(text: &str, length: usize) -> Option<Self> {
        let mut digits = text.bytes().map(|digit| DIGITS.iter().position(|own| *own == digit));
        let mut number = |count: usize| (0..count).try_fold(0, |sum, _| Some(sum << 6 | digits.next()?? as u64));
        let digest = number(DIGEST_DIGITS)?;
        let needs_here = number(1)? as u8;
        let needs_elsewhere = number(1)? as u8;
        let marks: Option<Vec<Mark>> =
            (0..1 + 2 * NEIGHBOURS + length).map(|_| Some(number(MARK_DIGITS)? as Mark)).collect();
        let marks = marks.filter(|_| digits.next().is_none())?;
        let (above, rest) = marks[1..].split_first_chunk()?;
        let (below, own) = rest.split_first_chunk()?;
        let surroundings = Surroundings { owner: marks[0], above: *above, below: *below };
        Some(Self { digest, needs_here, needs_elsewhere, surroundings, marks: own.to_vec() })
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        let mut add = |number: u64, count: usize| {
            text.extend((0..count).rev().map(|place| char::from(DIGITS[(number >> (6 * place)) as usize % 64])));
        };
        add(self.digest, DIGEST_DIGITS);
        add(self.needs_here.into(), 1);
        add(self.needs_elsewhere.into(), 1);
        let Surroundings { owner, above, below } = &self.surroundings;
        for mark in [owner].into_iter().chain(above).chain(below).chain(&self.marks) {
            add((*mark).into(), MARK_DIGITS);
        }
        formatter.write_str(&text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn a_fingerprint_is_read_only_whole_and_is_written_as_it_was_read(
            digits in "[A-Za-z0-9+/]{30,46}",
            more in seeded::text(&["A", "/", "-", "="], 2),
        ) {
            let text = digits + &more;
            for length in 1..6 {
                let wanted = DIGEST_DIGITS + 2 + (1 + 2 * NEIGHBOURS + length) * MARK_DIGITS;
                let is_whole = text.len() == wanted && text.bytes().all(|digit| DIGITS.contains(&digit));
                let written = Fingerprint::parse(&text, length).map(|print| print.to_string());
                prop_assert_eq!(written.as_ref(), is_whole.then_some(&text));
            }
        }
    }
}
