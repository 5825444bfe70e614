//! Finding a passage after a formatter, which moves white space and punctuation and leaves the words.

use std::ops::Range;

/// Fewer would be found by chance.
const MIN_BYTES: usize = 12;

/// A text's letters and digits alone.
pub struct Letters {
    letters: String,
    /// Where each line starts among them, and where the last one ends.
    line_starts: Vec<usize>,
}

impl Letters {
    pub fn of(text: &str) -> Self {
        let mut letters = String::with_capacity(text.len());
        let mut line_starts = vec![0];
        for line in text.lines() {
            letters.extend(line.chars().filter(|c| c.is_alphanumeric()));
            line_starts.push(letters.len());
        }
        Self { letters, line_starts }
    }

    /// The lines of `other` that have the letters of `passage`.
    pub fn find_in(&self, passage: &Range<usize>, other: &Self) -> Option<Range<usize>> {
        let own = self.line_starts[passage.start]..self.line_starts[passage.end];
        let wanted = &self.letters[own.clone()];
        let start = if self.letters == other.letters && !wanted.is_empty() {
            own.start
        } else {
            self.only_place(wanted)?;
            other.only_place(wanted)?
        };
        // Lines without letters at either end, such as a closing brace, belong to it too.
        let bare_above = self.line_of(own.start) - passage.start;
        let bare_below = passage.end - 1 - self.line_of(own.end - 1);
        let first = other.line_of(start);
        let last = other.line_of(start + wanted.len() - 1);
        let is_bare = |line: &usize| other.line_starts.get(line + 1) == Some(&other.line_starts[*line]);
        let above = (0..first).rev().take(bare_above).take_while(is_bare).count();
        let below = (last + 1..).take(bare_below).take_while(is_bare).count();
        Some(first - above..last + 1 + below)
    }

    fn only_place(&self, wanted: &str) -> Option<usize> {
        if wanted.len() < MIN_BYTES {
            return None;
        }
        let mut places = memchr::memmem::find_iter(self.letters.as_bytes(), wanted);
        places.next().filter(|_| places.next().is_none())
    }

    fn line_of(&self, letter: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= letter) - 1
    }
}
