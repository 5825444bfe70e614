//! Every line of a file before and after a change, with its colours, and with the words that differ marked.

use super::highlight;
use crate::markdown::escape;
use protocol::DiffLine;
use std::ops::Range;
use workspace::diff;

/// Past these, a file has only its plain diff, and a line no marks.
const MAX_LINES: usize = 5000;
const MAX_BYTES: usize = 500_000;
const MAX_MARKED_BYTES: usize = 1000;

struct Side<'a> {
    lines: Vec<&'a str>,
    html: Vec<String>,
}

impl<'a> Side<'a> {
    fn new(path: &str, text: &'a str) -> Self {
        let lines: Vec<&str> = text.lines().collect();
        let language = path.rsplit(['.', '/']).next().unwrap_or_default();
        let coloured = highlight::part_of_file(language, text, 0..lines.len()).unwrap_or_default();
        let html = |(at, line): (usize, &&str)| {
            coloured.get(at).filter(|html| !html.is_empty()).cloned().unwrap_or_else(|| escape(line))
        };
        Self { html: lines.iter().enumerate().map(html).collect(), lines }
    }
}

pub fn of(path: &str, old: &str, new: &str) -> Vec<DiffLine> {
    if [old, new].iter().any(|text| text.len() > MAX_BYTES || text.lines().count() > MAX_LINES) {
        return Vec::new();
    }
    let mut old = Side::new(path, old);
    let mut new = Side::new(path, new);
    let mut hunks = diff::changes(&old.lines, &new.lines);
    hunks.push([old.lines.len()..old.lines.len(), new.lines.len()..new.lines.len()]);
    let mut lines = Vec::new();
    let mut done = 0;
    for [removed, added] in hunks {
        for at in done..added.start {
            let before = removed.start - (added.start - at);
            lines.push(DiffLine { old: Some(before + 1), new: Some(at + 1), html: new.html[at].clone() });
        }
        for (before, after) in removed.clone().zip(added.clone()) {
            let [gone, come] = changed_words(old.lines[before], new.lines[after]);
            old.html[before] = marked(&old.html[before], &gone);
            new.html[after] = marked(&new.html[after], &come);
        }
        lines.extend(removed.map(|at| DiffLine { old: Some(at + 1), new: None, html: old.html[at].clone() }));
        lines.extend(added.clone().map(|at| DiffLine { old: None, new: Some(at + 1), html: new.html[at].clone() }));
        done = added.end;
    }
    lines
}

/// `new`, with one of the runs of changed lines that [`of`] gives as it is in `old`.
pub fn without_hunk(old: &str, new: &str, hunk: usize) -> Option<String> {
    let [old, new] =
        [old, new].map(|text| (text.lines().collect::<Vec<_>>(), text.split_inclusive('\n').collect::<Vec<_>>()));
    let [removed, added] = diff::changes(&old.0, &new.0).into_iter().nth(hunk)?;
    let lines = [&new.1[..added.start], &old.1[removed], &new.1[added.end..]].concat();
    let mut text = String::new();
    for line in lines {
        // A file's last line may lack its end, and is no longer the last.
        text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
        text += line;
    }
    Some(text)
}

fn words(line: &str) -> Vec<&str> {
    let is_in_a_word = |sign: char| sign.is_alphanumeric() || sign == '_';
    let mut words = Vec::new();
    let mut rest = line;
    while let Some(first) = rest.chars().next() {
        let length = (rest.len() - rest.trim_start_matches(is_in_a_word).len()).max(first.len_utf8());
        words.push(&rest[..length]);
        rest = &rest[length..];
    }
    words
}

/// For each of the two lines, the characters that the other lacks. None if they have little in common.
fn changed_words(old: &str, new: &str) -> [Vec<Range<usize>>; 2] {
    if old.len().max(new.len()) > MAX_MARKED_BYTES || strsim::sorensen_dice(old, new) < 0.4 {
        return Default::default();
    }
    let sides = [words(old), words(new)];
    let hunks = diff::changes(&sides[0], &sides[1]);
    [0, 1].map(|side| {
        let signs = |count: usize| sides[side][..count].iter().map(|word| word.chars().count()).sum::<usize>();
        hunks.iter().map(|hunk| signs(hunk[side].start)..signs(hunk[side].end)).collect()
    })
}

/// A mark ends at each tag and starts again after it, so that the two kinds of element never cross.
fn marked(html: &str, ranges: &[Range<usize>]) -> String {
    let mut result = String::new();
    let mut rest = html;
    let mut position = 0;
    let mut is_marking = false;
    while let Some(first) = rest.chars().next() {
        let closer = match first {
            '<' => rest.find('>'),
            '&' => rest.find(';'),
            _ => None,
        };
        let (piece, after) = rest.split_at(closer.map_or(first.len_utf8(), |at| at + 1));
        let is_changed = first != '<' && ranges.iter().any(|range| range.contains(&position));
        if std::mem::replace(&mut is_marking, is_changed) != is_changed {
            result += if is_changed { "<mark>" } else { "</mark>" };
        }
        result += piece;
        position += usize::from(first != '<');
        rest = after;
    }
    result + if is_marking { "</mark>" } else { "" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_have_both_their_numbers_and_their_changed_words() {
        let lines = of("a.txt", "first\nif é < limit then\nlast\n", "new\nfirst\nif é < ceiling then\nlast\n");
        let rows: Vec<_> = lines.iter().map(|line| (line.old, line.new, line.html.as_str())).collect();
        let expected = [
            (None, Some(1), "new"),
            (Some(1), Some(2), "first"),
            (Some(2), None, "if é &lt; <mark>limit</mark> then"),
            (None, Some(3), "if é &lt; <mark>ceiling</mark> then"),
            (Some(3), Some(4), "last"),
        ];
        assert_eq!(rows, expected);
        assert_eq!(marked("a<i>bc</i>", std::slice::from_ref(&(0..2))), "<mark>a</mark><i><mark>b</mark>c</i>");
    }
}
