//! Splitting a file into the passages that a search gives: code at its definitions, prose at its headings.

use crate::definitions::{self, Definition, Kind};

use std::ops::Range;
use std::path::Path;

const MAX_LINES: usize = 70;
/// Definitions of a line or two are joined, up to this length.
const MAX_JOINED_LINES: usize = 30;
const SLIGHT_LINES: usize = 2;

#[derive(Debug)]
pub struct Passage {
    /// Counted from 0.
    pub lines: Range<usize>,
    /// Those that start in it. A heading counts as one.
    pub definitions: Vec<Definition>,
    /// It is among the tests that a source file ends with.
    pub is_test: bool,
}

/// `lines` are those of `source`. Every line that is not blank is in one passage.
pub fn split(path: &Path, source: &str, lines: &[&str], uses_grammar: bool) -> Vec<Passage> {
    let is_code = definitions::is_code(path);
    let found = match (is_code, uses_grammar) {
        (true, true) => definitions::definitions(path, source),
        (true, false) => definitions::by_layout(source),
        (false, _) => headings(path, lines),
    };
    let tests = found.iter().find(|own| own.kind == Kind::Extension && own.name == "tests").map(|own| own.lines);
    let mut starts = vec![0];
    let mut floor = 0;
    for own in &found {
        let first = (own.lines.0 - 1).min(lines.len());
        let above = lines[floor.min(first)..first].iter().rev().take_while(|line| is_code && belongs_below(line));
        starts.push(first - above.count());
        floor = if matches!(own.kind, Kind::Function | Kind::Value) { own.lines.1 } else { own.lines.0 };
    }
    starts.push(lines.len());
    starts.sort_unstable();
    starts.dedup();
    let mut found = found.into_iter().peekable();
    let mut passages = Vec::new();
    for range in joined(&starts, lines).into_iter().flat_map(|range| pieces(range, lines)) {
        let definitions = std::iter::from_fn(|| found.next_if(|own| own.lines.0 <= range.end)).collect();
        let is_test = tests.is_some_and(|(first, last)| range.end >= first && range.start < last);
        let has_text = |number: &usize| !is_blank(lines[*number]);
        if let Some((first, last)) = range.clone().find(has_text).zip(range.rev().find(has_text)) {
            passages.push(Passage { lines: first..last + 1, definitions, is_test });
        }
    }
    passages
}

fn is_blank(line: &str) -> bool {
    line.trim_ascii().is_empty()
}

/// A comment, an attribute or a return type, which goes with the definition under it.
fn belongs_below(line: &str) -> bool {
    let code = line.trim_ascii();
    let is_comment = code.starts_with(['/', '*', '#', '-', '@']);
    is_comment || !(code.is_empty() || code.ends_with([';', '{', '}', ':']) || code == "end")
}

fn joined(starts: &[usize], lines: &[&str]) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let mut was_slight = false;
    for pair in starts.windows(2) {
        let is_slight = lines[pair[0]..pair[1]].iter().filter(|line| !is_blank(line)).count() <= SLIGHT_LINES;
        match ranges.last_mut() {
            Some(last) if was_slight && is_slight && last.len() < MAX_JOINED_LINES => last.end = pair[1],
            _ => ranges.push(pair[0]..pair[1]),
        }
        was_slight = is_slight;
    }
    ranges
}

/// Cuts a long range, at blank lines where it has any.
fn pieces(mut range: Range<usize>, lines: &[&str]) -> Vec<Range<usize>> {
    let mut pieces = Vec::new();
    while range.len() > MAX_LINES {
        let latest = range.start + range.len().div_ceil(range.len().div_ceil(MAX_LINES));
        let earliest = range.start + MAX_LINES / 3;
        let cut = (earliest..latest).rev().find(|number| is_blank(lines[*number])).unwrap_or(latest);
        pieces.push(range.start..cut);
        range.start = cut;
    }
    pieces.push(range);
    pieces
}

fn headings(path: &Path, lines: &[&str]) -> Vec<Definition> {
    if !matches!(definitions::ending(path).as_str(), "md" | "mdx" | "markdown" | "rst" | "adoc" | "txt") {
        return Vec::new();
    }
    let is_underline =
        |line: &&str| line.len() >= 3 && ["=", "-", "~"].iter().any(|own| line.replace(own, "").is_empty());
    let mut found = Vec::new();
    let mut is_in_code = false;
    for (number, line) in lines.iter().enumerate() {
        is_in_code ^= line.starts_with("```");
        let marked = line.trim_start_matches(['#', '=']).strip_prefix(' ').filter(|_| !line.starts_with(' '));
        let underlined = lines.get(number + 1).is_some_and(is_underline).then_some(*line);
        if let Some(title) = marked.or(underlined).filter(|title| !is_in_code && !is_blank(title)) {
            let lines = (number + 1, number + 1);
            found.push(Definition { name: title.trim().to_owned(), kind: Kind::Extension, lines, depth: 0 });
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn ranges(file: &str, source: &str) -> Vec<Range<usize>> {
        let lines: Vec<&str> = source.lines().collect();
        split(Path::new(file), source, &lines, true).into_iter().map(|passage| passage.lines).collect()
    }

    #[test]
    fn a_definition_has_its_comment_and_a_heading_its_text() {
        let code = "use a;\n\n/// One.\n#[inline]\nfn one() {\n}\n\nfn two() {\n    1\n}\n\
            const A: u8 = 1;\nconst B: u8 = 2;\n";
        assert_eq!(ranges("a.rs", code), [0..1, 2..6, 7..10, 10..12]);
        assert_eq!(ranges("a.md", "# A\none\n```sh\n# no\n```\n\n## B\ntwo\nthree\n"), [0..5, 6..9]);
        assert_eq!(ranges("a.log", &"line\n".repeat(100)), [0..50, 50..100]);
    }

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn each_line_with_text_is_in_one_short_passage(
            source in "(def a\\(\\):\n|class B:\n|  x\n|x\n|\n|# c\n|===\n|(y\n){40}){0,30}",
            file in prop::sample::select(vec!["a.py", "a.rb", "a.md"]),
        ) {
            let found = ranges(file, &source);
            prop_assert!(found.iter().all(|range| range.len() <= MAX_LINES));
            for (number, _) in source.lines().enumerate().filter(|(_, line)| !is_blank(line)) {
                prop_assert_eq!(found.iter().filter(|range| range.contains(&number)).count(), 1);
            }
        }
    }
}
