//! Finding citations in text.

use std::borrow::Cow;
use std::ops::Range;

const SOURCE_ENDINGS: &str = "bash bzl c cc cfg cjs clj cmake cpp cs css csv cxx dart docx ex exs go gradle h hh hpp \
    hs html ini java jl js json jsx kt lock log lua m md mjs mk ml nix pdf php pl proto py pyi r rb rs rst s scala \
    scss sh sql svelte swift tex tf toml ts tsx txt vue xml yaml yml zig";

/// Something of the form `path:line`, `path:start-end` or `path#L1-L2`, or a further range in a list after one.
/// Whether it names a file, only the server knows.
#[derive(Clone, Debug, PartialEq)]
pub struct Mention<'a> {
    pub range: Range<usize>,
    pub path: &'a str,
    /// The first and the last. A link to a file may have none, and then cites all of it.
    pub lines: Option<(usize, usize)>,
}

impl<'a> Mention<'a> {
    /// What a [`Self::label`] or a link's address says.
    pub fn of_label(label: &'a str) -> Self {
        let with_lines = label.rmatch_indices([':', '#']).find_map(|(at, _)| {
            let (lines, rest) = lines_after_mark(&label[at..])?;
            rest.is_empty().then_some((&label[..at], Some(lines)))
        });
        let (path, lines) = with_lines.unwrap_or((label, None));
        Self { range: 0..label.len(), path, lines }
    }

    /// What names it among an answer's citations: its words in `text`, after the path if those lack it.
    pub fn label(&self, text: &'a str) -> Cow<'a, str> {
        let said = &text[self.range.clone()];
        if said.starts_with(self.path) { said.into() } else { format!("{}:{said}", self.path).into() }
    }

    /// If not, as with `db.internal:5432` or `Makefile:3`, it counts only where there is such a file.
    pub fn is_surely_a_file(&self) -> bool {
        let ending = self.path.rsplit_once('.').map(|(_, ending)| ending);
        ending.is_some_and(|ending| SOURCE_ENDINGS.split_whitespace().any(|known| known.eq_ignore_ascii_case(ending)))
    }
}

fn number(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok().filter(|_| digits.len() <= 9)?, rest))
}

/// `3`, `3-9` or `L3-L9`, and what follows it.
fn line_range(text: &str) -> Option<((usize, usize), &str)> {
    let line = |text| number(str::strip_prefix(text, 'L').unwrap_or(text));
    let (start, rest) = line(text)?;
    let (end, rest) = rest.strip_prefix(['-', '–']).and_then(line).unwrap_or((start, rest));
    let is_version = rest.strip_prefix('.').and_then(number).is_some();
    let goes_on = rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '/');
    (!is_version && !goes_on).then_some(((start.min(end), end.max(start)), rest))
}

fn lines_after_mark(text: &str) -> Option<((usize, usize), &str)> {
    line_range(text.strip_prefix("#L").or_else(|| text.strip_prefix(':'))?)
}

/// A quick test, which most text fails.
pub fn may_be_in(text: &str) -> bool {
    text.contains("](") || text.contains("]:") || !find(text).is_empty()
}

/// In prose a path ends at a space or an unmatched bracket, and is ASCII unless spaces set it off.
pub fn find(text: &str) -> Vec<Mention<'_>> {
    let mut found = Vec::new();
    let mut floor = 0;
    for (mark, _) in text.match_indices([':', '#']) {
        let mut next = text.get(floor..mark).and_then(|before| mention_at(text, mark, before));
        while let Some(mention) = next {
            floor = mention.range.end;
            next = further_range(text, &mention);
            found.push(mention);
        }
    }
    found
}

/// The next of a list, as in `a.rs:3-9, 20-24 and 31`. A number before a word counts something else.
fn further_range<'a>(text: &'a str, last: &Mention<'a>) -> Option<Mention<'a>> {
    let after_last = &text[last.range.end..];
    let listed = [", and ", " and ", ", ", ","].into_iter().find_map(|joint| after_last.strip_prefix(joint))?;
    let ((start, end), rest) = line_range(listed)?;
    let word = rest.strip_prefix(' ').and_then(|words| words.split(' ').next()).unwrap_or_default();
    let is_a_count = start == end && word.starts_with(char::is_alphabetic) && !matches!(word, "and" | "or");
    let is_a_line =
        start > last.lines?.1 && !is_a_count && !rest.starts_with(['%', '-']) && lines_after_mark(rest).is_none();
    let range = text.len() - listed.len()..text.len() - rest.len();
    is_a_line.then_some(Mention { range, path: last.path, lines: Some((start, end)) })
}

/// Inline code that is nothing but a citation may have spaces and brackets in its path.
pub fn find_in_code(code: &str) -> Vec<Mention<'_>> {
    let mut found = find(code);
    let Some((first, last)) = found.first().zip(found.last()) else { return found };
    let head = &code[..first.range.start];
    let is_in_a_folder = head.split(' ').next().is_some_and(|first| first.contains('/'));
    let is_alone = last.range.end == code.len() && found.iter().all(|other| other.path == first.path);
    if is_alone && is_in_a_folder && !head.contains([':', '=', '"', '\'']) {
        let path = &code[..head.len() + first.path.len()];
        found[0].range.start = 0;
        for mention in &mut found {
            mention.path = path;
        }
    }
    found
}

/// Where the path that `text` ends with starts. Web frameworks name folders `[id]`, `(group)` and `$id`.
fn path_start(text: &str) -> usize {
    let is_path = |c: char| c.is_alphanumeric() || "/._-@+~$".contains(c);
    let mut head = text.trim_end_matches(is_path);
    while text[head.len()..].starts_with(['/', '.']) {
        let opened =
            |(opener, closer): (&str, &str)| head.strip_suffix(closer)?.trim_end_matches(is_path).strip_suffix(opener);
        let Some(outside) = [("[[", "]]"), ("[", "]"), ("(", ")")].into_iter().find_map(opened) else { break };
        head = outside.trim_end_matches(is_path);
    }
    head.len()
}

fn mention_at<'a>(text: &'a str, mark: usize, before: &'a str) -> Option<Mention<'a>> {
    let (lines, rest) = lines_after_mark(&text[mark..])?;
    let (head, mut path) = before.split_at(path_start(before));
    // Chinese and Japanese put no space before a path.
    if !head.is_empty() && !head.ends_with([' ', '(']) || path.starts_with(|c: char| c >= '\u{2e80}') {
        let latin = path.trim_start_matches(|c: char| c >= '\u{2e80}');
        path = if latin.starts_with(|c: char| c.is_ascii_alphanumeric()) { latin } else { path };
    }
    let is_url = path.starts_with("//") || (head.ends_with(':') && path.starts_with(|c: char| c.is_ascii_digit()));
    let is_name = path.contains(char::is_alphabetic) && !path.ends_with(['/', '.']) && path.len() <= 1000;
    let range = mark - path.len()..text.len() - rest.len();
    (is_name && !is_url).then_some(Mention { range, path, lines: Some(lines) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn sure(found: Vec<Mention<'_>>) -> Vec<(&str, usize, usize)> {
        found
            .into_iter()
            .filter(Mention::is_surely_a_file)
            .map(|m| (m.path, m.lines.unwrap().0, m.lines.unwrap().1))
            .collect()
    }

    #[test]
    fn citations_are_found_in_prose() {
        let text = "See src/a.rs:12, (b.py:3-9) and c.go:4–5. Also d.ts:7:20 and 请看lib/e.c:1。";
        let expected = [("src/a.rs", 12, 12), ("b.py", 3, 9), ("c.go", 4, 5), ("d.ts", 7, 7), ("lib/e.c", 1, 1)];
        assert_eq!(sure(find(text)), expected);
    }

    #[test]
    fn each_range_of_a_list_is_a_citation_and_a_count_is_none() {
        let listed = [("a.rs", 3, 9), ("a.rs", 20, 24), ("a.rs", 31, 31), ("b.rs", 10, 20)];
        assert_eq!(sure(find("a.rs:3-9, 20-24 and 31, but b.rs#L10-L20")), listed);
        for text in
            ["a.rs:3, 20 times", "a.rs:3, 2", "a.rs:3, 50%", "a.rs:3, 4.5", "a.rs:3, 2024-05-01", "a.rs:3, 12:30"]
        {
            assert_eq!(sure(find(text)), [("a.rs", 3, 3)], "{text}");
        }
    }

    #[test]
    fn a_path_may_have_brackets() {
        for path in ["app/[id]/page.tsx", "app/(auth)/[[...all]]/a.ts", "routes/$id.tsx", "[slug].md"] {
            assert_eq!(sure(find(&format!("It is here ({path}:2)."))), [(path, 2, 2)]);
        }
    }

    #[test]
    fn times_addresses_and_versions_are_not_citations() {
        for text in [
            "at 12:30",
            "localhost:3000",
            "127.0.0.1:80",
            "db.example.com:5432",
            "https://docs.rs:443",
            "https://example.org/a.rs:12",
            "http://example.org:80/a.rs:12",
            "node.js:20.1",
            "16:9",
        ] {
            assert_eq!(sure(find(text)), [], "{text}");
        }
    }

    #[test]
    fn inline_code_may_hold_an_odd_path() {
        assert_eq!(sure(find_in_code("app/[id]/my page.tsx:3")), [("app/[id]/my page.tsx", 3, 3)]);
        assert_eq!(sure(find_in_code("vim a.rs:3")), [("a.rs", 3, 3)]);
    }

    proptest! {
        #![proptest_config(seeded::config(2000))]

        #[test]
        fn mentions_are_in_order_and_come_back_from_their_labels(text in "[a12,L#:/. ()\\[\\]é看–-]{0,30}") {
            for found in [find(&text), find_in_code(&text)] {
                prop_assert!(found.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start));
                for mention in found {
                    let label = mention.label(&text);
                    let read = Mention::of_label(&label);
                    prop_assert_eq!((read.path, read.lines), (mention.path, mention.lines));
                }
            }
        }
    }
}
