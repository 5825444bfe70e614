//! Lines of files in a result. One call adds each line to the text for the model and to the data for citations, so
//! that the two cannot differ.

use super::Context;
use protocol::{Shown, ToolCompletion};
use std::fmt;

/// A line as it is shown: cut where it is longer than anyone reads, as minified code is.
pub struct Excerpt {
    text: String,
    skips_start: bool,
    bytes_after: usize,
}

impl Excerpt {
    pub fn of(line: &str, max_bytes: usize) -> Self {
        Self::starting_at(line, 0, max_bytes)
    }

    pub(super) fn starting_at(line: &str, from: usize, max_bytes: usize) -> Self {
        let from = line.floor_char_boundary(from);
        let rest = &line[from..];
        let kept = rest.floor_char_boundary(max_bytes);
        Self { text: rest[..kept].to_owned(), skips_start: from > 0, bytes_after: rest.len() - kept }
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.skips_start {
            formatter.write_str("[…] ")?;
        }
        formatter.write_str(&self.text)?;
        if self.bytes_after > 0 {
            write!(formatter, "[… {} more bytes in this line]", self.bytes_after)?;
        }
        Ok(())
    }
}

pub struct Listing {
    text: String,
    shown: Vec<Shown>,
    lines: usize,
    /// The number that would go on with the last run of lines.
    next_line: usize,
    max_bytes: usize,
}

impl Listing {
    pub fn new(max_bytes: usize) -> Self {
        Self { text: String::new(), shown: Vec::new(), lines: 0, next_line: 0, max_bytes }
    }

    /// How many lines it has taken.
    pub fn lines(&self) -> usize {
        self.lines
    }

    /// Adds line `number` of a file, after `label`. False if there is no room, which there always is for the first.
    pub fn add_line(&mut self, label: &str, path: &str, number: usize, line: Excerpt) -> bool {
        let row = format!("{label}{line}\n");
        if self.lines > 0 && self.text.len() + row.len() > self.max_bytes {
            return false;
        }
        let start = self.text.len() + label.len();
        self.text += &row;
        self.lines += 1;
        // Without its start, a line cannot be recognised later.
        if !line.skips_start {
            self.note_shown(path, number, start, &line);
        }
        true
    }

    /// Adds text that is no line of a file, if there is room for it.
    pub fn add_row(&mut self, row: &str) -> bool {
        let fits = self.text.len() + row.len() <= self.max_bytes;
        if fits {
            self.text += row;
        }
        fits
    }

    /// The same for a few words that have to be there.
    pub fn add_note(&mut self, note: &str) {
        self.text += note;
    }

    pub fn finish(self, context: &Context, summary: impl Into<String>) -> ToolCompletion {
        ToolCompletion { shown: self.shown, ..context.success(self.text, summary) }
    }

    fn note_shown(&mut self, path: &str, number: usize, start: usize, line: &Excerpt) {
        if line.bytes_after > 0 {
            self.shown.push(Shown::LineStart {
                path: path.to_owned(),
                line: number,
                start,
                end: start + line.text.len(),
            });
            return;
        }
        match self.shown.last_mut() {
            Some(Shown::Lines { path: last_path, starts, .. }) if last_path == path && number == self.next_line => {
                starts.push(start);
            }
            _ => self.shown.push(Shown::Lines { path: path.to_owned(), first_line: number, starts: vec![start] }),
        }
        self.next_line = number + 1;
    }
}
