//! Definitions by indentation. A line that reads as the head of one starts it, and it has the lines that are indented
//! under that. Nothing inside a function is looked at, which keeps calls from being taken for definitions.

use super::heads::{self, Head};
use super::{Definition, Kind};

/// Each level reads its lines once more.
const MAX_DEPTH: usize = 8;
const MAX_HEAD_BYTES: usize = 400;
const MAX_SIGNATURE_LINES: usize = 20;

struct Line<'a> {
    indent: usize,
    /// Empty for a comment, and within a string of several lines.
    code: &'a str,
}

pub fn definitions(source: &str) -> Vec<Definition> {
    let lines = lines_of(source);
    let mut found = Vec::new();
    // The last lines of the definitions around this place.
    let mut around: Vec<usize> = Vec::new();
    let mut next = 0;
    while let Some(line) = lines.get(next) {
        let first = next;
        next += 1;
        around.retain(|last| *last >= first);
        let is_member = !around.is_empty();
        let head = heads::read(&line.code[..line.code.floor_char_boundary(MAX_HEAD_BYTES)], is_member);
        let Some(Head { name, kind, .. }) = head.filter(|head| !head.needs_body || has_body(&lines[first..])) else {
            // Such a block of a type holds statements.
            if is_member && matches!(line.code, "init {" | "static {") {
                next += lines_under(&lines[first..]);
            }
            continue;
        };
        let last = first + lines_under(&lines[first..]);
        found.push(Definition { name: name.to_owned(), kind, lines: (first + 1, last + 1), depth: around.len() });
        if matches!(kind, Kind::Type | Kind::Extension) && around.len() < MAX_DEPTH {
            around.push(last);
        } else {
            next = last + 1;
        }
    }
    found
}

fn lines_of(source: &str) -> Vec<Line<'_>> {
    let mut closer: Option<&str> = None;
    let mut lines = Vec::new();
    for line in source.lines() {
        let code = line.trim_ascii();
        let indent = line.len() - line.trim_ascii_start().len();
        if let Some(awaited) = closer {
            closer = closer.filter(|_| !code.contains(awaited));
            lines.push(Line { indent, code: "" });
            continue;
        }
        if code.starts_with("/*") && !code.contains("*/") {
            closer = Some("*/");
        } else if code.contains('"') && !code.contains("@\"") && code.matches("\"\"\"").count() % 2 == 1 {
            closer = Some("\"\"\"");
        } else if code.contains('<') {
            closer = heredoc_end(code);
        }
        let is_comment = ["/*", "//", "--"].iter().any(|start| code.starts_with(start))
            || (code.starts_with('#') && !code.starts_with("#define"));
        lines.push(Line { indent, code: if is_comment { "" } else { code } });
    }
    lines
}

/// As in `<<-HTML` and `<<~'SQL'`.
fn heredoc_end(code: &str) -> Option<&str> {
    let (_, rest) = code.split_once("<<")?;
    let rest = rest.trim_start_matches(['<', '-', '~', '\'', '"']);
    let name = &rest[..rest.find(|sign: char| !sign.is_ascii_uppercase() && sign != '_').unwrap_or(rest.len())];
    // In C, the same signs shift a number.
    (name.len() > 1
        && (code.contains("<<-")
            || code.contains("<<~")
            || (code.ends_with(name) && !code.starts_with('#') && !code.contains('('))))
    .then_some(name)
}

/// Whether the signature that the lines start with is followed by a block, and so is no call or mere declaration.
fn has_body(lines: &[Line]) -> bool {
    let indent = lines[0].indent;
    for (number, line) in lines.iter().take(MAX_SIGNATURE_LINES).enumerate() {
        let goes_on = line.code.is_empty() || line.indent > indent || line.code.starts_with([')', '{', ':']);
        if number > 0 && !goes_on {
            return false;
        }
        let open_brackets = line.code.matches('(').count().saturating_sub(line.code.matches(')').count());
        if line.code.contains('{')
            || line.code.contains(") =>")
            || line.code.starts_with("=>")
            || line.code.ends_with("=>")
        {
            return open_brackets == 0;
        }
        if line.code.ends_with(';') {
            return false;
        }
    }
    false
}

/// How many lines after the first belong to it.
fn lines_under(lines: &[Line]) -> usize {
    let indent = lines[0].indent;
    let mut last = 0;
    for (number, line) in lines.iter().enumerate().skip(1) {
        if line.code.is_empty() {
            continue;
        }
        if line.indent > indent {
            last = number;
            continue;
        }
        let word = line.code.split(|sign: char| !sign.is_ascii_alphanumeric() && sign != '_').next().unwrap_or("");
        let is_label = (line.code.len() == word.len() + 1 && line.code.ends_with(':'))
            || matches!(line.code, "private" | "protected" | "public");
        let is_clause = matches!(word, "where" | "rescue" | "ensure" | "catch") || line.code.starts_with(['{', ')']);
        if is_label || (last > 0 && line.code.starts_with("#define") && lines[0].code.ends_with([')', '{'])) {
            continue;
        }
        if line.indent < indent {
            break;
        }
        if word == "end" || line.code.starts_with(['}', ']']) {
            return number;
        }
        if !is_clause {
            break;
        }
        last = number;
    }
    last
}
