//! The pure half of citations: finding them in text, and finding cited lines again in a file.

mod locate;

pub use locate::{CONTEXT_LINES, locate};

use std::ops::Range;

const SOURCE_ENDINGS: &str = "bash bzl c cc cfg cjs clj cmake cpp cs css csv cxx dart docx ex exs go gradle h hh hpp \
    hs html ini java jl js json jsx kt lock log lua m md mjs mk ml nix pdf php pl proto py pyi r rb rs rst s scala \
    scss sh sql svelte swift tex tf toml ts tsx txt vue xml yaml yml zig";

/// Something of the form `path:line` or `path:start-end`. Whether it names a file, only the server knows.
#[derive(Clone, Debug, PartialEq)]
pub struct Mention<'a> {
    pub range: Range<usize>,
    pub path: &'a str,
    pub start_line: usize,
    pub end_line: usize,
}

impl Mention<'_> {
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

/// In prose a path ends at a space or an unmatched bracket, and is ASCII unless spaces set it off.
pub fn find(text: &str) -> Vec<Mention<'_>> {
    let mut found = Vec::new();
    let mut floor = 0;
    for (colon, _) in text.match_indices(':') {
        if let Some(mention) = text.get(floor..colon).and_then(|before| mention_at(text, colon, before)) {
            floor = mention.range.end;
            found.push(mention);
        }
    }
    found
}

/// Inline code that is nothing but a citation may have spaces and brackets in its path.
pub fn find_in_code(code: &str) -> Vec<Mention<'_>> {
    let mut found = find(code);
    if let [only] = &mut found[..]
        && only.range.end == code.len()
    {
        let head = &code[..only.range.start];
        let is_in_a_folder = head.split(' ').next().is_some_and(|first| first.contains('/'));
        if is_in_a_folder && !head.contains([':', '=', '"', '\'']) {
            only.path = &code[..head.len() + only.path.len()];
            only.range.start = 0;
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

fn mention_at<'a>(text: &'a str, colon: usize, before: &'a str) -> Option<Mention<'a>> {
    let (start_line, mut rest) = number(&text[colon + 1..])?;
    let mut end_line = start_line;
    if let Some((end, after)) = rest.strip_prefix(['-', '–']).and_then(number) {
        end_line = end;
        rest = after;
    }
    let is_version = rest.strip_prefix('.').and_then(number).is_some();
    if is_version || rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '/') {
        return None;
    }
    let (head, mut path) = before.split_at(path_start(before));
    // Chinese and Japanese put no space before a path.
    if !head.is_empty() && !head.ends_with([' ', '(']) || path.starts_with(|c: char| c >= '\u{2e80}') {
        let latin = path.trim_start_matches(|c: char| c >= '\u{2e80}');
        path = if latin.starts_with(|c: char| c.is_ascii_alphanumeric()) { latin } else { path };
    }
    let is_url = path.starts_with("//") || (head.ends_with(':') && path.starts_with(|c: char| c.is_ascii_digit()));
    let is_name = path.contains(char::is_alphabetic) && !path.ends_with(['/', '.']) && path.len() <= 1000;
    let range = colon - path.len()..text.len() - rest.len();
    (is_name && !is_url).then(|| Mention { range, path, start_line, end_line: end_line.max(start_line) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn sure(found: Vec<Mention<'_>>) -> Vec<(&str, usize, usize)> {
        found.into_iter().filter(Mention::is_surely_a_file).map(|m| (m.path, m.start_line, m.end_line)).collect()
    }

    #[test]
    fn citations_are_found_in_prose() {
        let text = "See src/a.rs:12, (b.py:3-9) and c.go:4–5. Also d.ts:7:20 and 请看lib/e.c:1。";
        let expected = [("src/a.rs", 12, 12), ("b.py", 3, 9), ("c.go", 4, 5), ("d.ts", 7, 7), ("lib/e.c", 1, 1)];
        assert_eq!(sure(find(text)), expected);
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
        fn mentions_are_in_order_and_spell_their_path(text in "[a1:/. ()\\[\\]é看–-]{0,30}") {
            for found in [find(&text), find_in_code(&text)] {
                prop_assert!(found.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start));
                prop_assert!(found.iter().all(|m| text[m.range.clone()].starts_with(&(m.path.to_owned() + ":"))));
            }
        }
    }
}
