//! Lines of a file, and the address by which a guide links to them on a forge.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use std::fmt;
use std::ops::Range;

/// These would end a link or the comment with the record, or mean something in an address.
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'&')
    .add(b'(')
    .add(b')')
    .add(b':')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'\\')
    .add(b'|');

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// Within the workspace.
    pub path: String,
    /// Counted from 1.
    pub first: usize,
    pub last: usize,
}

impl Place {
    pub(crate) fn at(path: &str, lines: Range<usize>) -> Self {
        Self { path: path.to_owned(), first: lines.start + 1, last: lines.end.max(lines.start + 1) }
    }

    pub(crate) fn lines(&self) -> Range<usize> {
        self.first - 1..self.last
    }

    /// What a link in the file `from` cites. `None` if it names no lines of the workspace.
    pub fn of_address(address: &str, from: &str) -> Option<Self> {
        let (path, lines) = address.split_once('#')?;
        let lines = lines.strip_prefix(['L', 'l'])?;
        let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
        let number = |text: &str| {
            // GitHub may add a column, as in `L21C5`.
            let digits = text.trim_start_matches(['L', 'l']).split('C').next()?;
            digits.parse::<u32>().ok().filter(|own| *own > 0)
        };
        let (first, last) = number(first).zip(number(last))?;
        // Forges need `?plain=1` to show the lines of a Markdown file.
        let path =
            path.split('?').next().filter(|own| !own.is_empty() && !own.contains(':') && !own.starts_with("//"))?;
        let path = percent_decode_str(path).decode_utf8().ok()?;
        let mut steps: Vec<&str> = if path.starts_with('/') { Vec::new() } else { folders(from).collect() };
        for step in path.split('/') {
            match step {
                "" | "." => {}
                ".." => drop(steps.pop()?),
                _ => steps.push(step),
            }
        }
        Some(Self { path: steps.join("/"), first: first.min(last) as usize, last: last.max(first) as usize })
    }

    /// The inverse of [`Self::of_address`].
    pub fn address(&self, from: &str) -> String {
        let plain = if self.path.ends_with(".md") { "?plain=1" } else { "" };
        let last = if self.last == self.first { String::new() } else { format!("-L{}", self.last) };
        format!("{}{plain}#L{}{last}", Self::address_of_file(&self.path, from), self.first)
    }

    pub fn address_of_file(path: &str, from: &str) -> String {
        let shared = folders(path).zip(folders(from)).take_while(|(own, other)| own == other).count();
        let rest = path.splitn(shared + 1, '/').last().unwrap_or(path);
        format!("{}{}", "../".repeat(folders(from).count() - shared), utf8_percent_encode(rest, ESCAPED))
    }

    /// As in `3` and `3-9`.
    pub fn numbers(&self) -> String {
        if self.first == self.last { self.first.to_string() } else { format!("{}-{}", self.first, self.last) }
    }
}

pub(crate) fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit_once('/').into_iter().flat_map(|(folder, _)| folder.split('/'))
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.path, self.numbers())
    }
}
