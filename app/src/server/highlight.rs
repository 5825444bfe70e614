//! Syntax highlighting, as HTML with classes. The grammars load at first use.

use crate::markdown::escape;
use parking_lot::Mutex;
use protocol::limits;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, LazyLock};
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

/// Grammars can take seconds over one minified line.
const MAX_LINE_BYTES: usize = 1000;

/// Later lines stay plain, as reaching them would take seconds.
const MAX_FILE_LINES: usize = 10_000;
const REMEMBERED_FILES: usize = 4;

/// By the digest of a file and its language, the HTML of its first lines. The newest is first.
static REMEMBERED: Mutex<VecDeque<(String, Arc<[String]>)>> = Mutex::new(VecDeque::new());
static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// Scopes and their classes in style/code.css; the first that fits wins.
static CLASSES: LazyLock<Vec<(Scope, &str)>> = LazyLock::new(|| {
    let classes = [
        ("comment", "hc"),
        ("string", "hs"),
        ("constant", "hn"),
        ("keyword.operator", ""),
        ("keyword", "hk"),
        ("storage", "hk"),
        ("variable.language", "hk"),
        ("entity.name.tag", "hk"),
        ("entity.name.function", "hf"),
        ("support.function", "hf"),
        ("support.macro", "hf"),
        ("variable.function", "hf"),
        ("entity", "ht"),
        ("support", "ht"),
        ("markup.heading", "hk"),
        ("markup.inserted", "ha"),
        ("markup.deleted", "hd"),
    ];
    classes.into_iter().filter_map(|(scope, class)| Some((Scope::new(scope).ok()?, class))).collect()
});

/// The grammar's state at the start of a line.
struct Highlighter {
    state: ParseState,
    stack: ScopeStack,
}

impl Highlighter {
    /// `None` if the language, a name or extension, is unknown.
    fn new(language: &str) -> Option<Self> {
        let language = match language.to_lowercase().as_str() {
            "" | "text" | "txt" | "plain" => return None,
            "shell" | "console" => "sh".to_owned(),
            "jsx" | "mjs" | "cjs" => "js".to_owned(),
            "csharp" => "cs".to_owned(),
            "golang" => "go".to_owned(),
            other => other.to_owned(),
        };
        Some(Self { state: ParseState::new(SYNTAXES.find_syntax_by_token(&language)?), stack: ScopeStack::new() })
    }

    fn html(&mut self, line: &str) -> String {
        let parsed = (line.len() <= MAX_LINE_BYTES).then(|| self.state.parse_line(line, &SYNTAXES).ok()).flatten();
        let mut html = String::new();
        let mut from = 0;
        let mut class = class_of(&self.stack);
        for (at, operation) in parsed.unwrap_or_default() {
            let _ = self.stack.apply(&operation);
            let next = class_of(&self.stack);
            if next != class {
                push_span(&mut html, class, line.get(from..at).unwrap_or_default());
                from = from.max(at);
                class = next;
            }
        }
        push_span(&mut html, class, line.get(from..).unwrap_or_default());
        html
    }
}

/// The HTML of some of a file's lines, as far as they are coloured, and none for a long one. What a line is in,
/// such as a string, is known only from the file's start, so the lines on the way are remembered.
pub fn part_of_file(language: &str, text: &str, wanted: Range<usize>) -> Option<Vec<String>> {
    let mut highlighter = Highlighter::new(language).filter(|_| wanted.start < MAX_FILE_LINES)?;
    let lines: Vec<&str> = text.split_inclusive('\n').take(MAX_FILE_LINES).collect();
    let end = wanted.end.min(lines.len());
    let key = support::digest(lines.concat()) + language;
    let known = REMEMBERED.lock().iter().find(|(own, _)| *own == key).map(|(_, html)| html.clone()).unwrap_or_default();
    if known.len() >= end {
        return known.get(wanted.start..end).map(<[String]>::to_vec);
    }
    // Twice as far each time, so that scrolling through a file colours it about twice in all.
    let count = (end + limits::FILE_PAGE_LINES).max(2 * known.len());
    let colour = |line: &&str| {
        if line.len() > MAX_LINE_BYTES { String::new() } else { highlighter.html(line).replace('\n', "") }
    };
    let html: Arc<[String]> = lines.iter().take(count).map(colour).collect();
    let mut remembered = REMEMBERED.lock();
    remembered.retain(|(own, _)| *own != key);
    remembered.truncate(REMEMBERED_FILES - 1);
    remembered.push_front((key, html.clone()));
    html.get(wanted.start..end).map(<[String]>::to_vec)
}

fn class_of(stack: &ScopeStack) -> &'static str {
    let class = |scope: &Scope| CLASSES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope)).map(|(_, class)| *class);
    stack.as_slice().iter().rev().find_map(class).unwrap_or_default()
}

fn push_span(html: &mut String, class: &str, text: &str) {
    if class.is_empty() || text.is_empty() {
        *html += &escape(text);
    } else {
        *html += &format!("<span class=\"{class}\">{}</span>", escape(text));
    }
}

/// A block's HTML, or `None` where it stays plain.
pub fn block(block: &protocol::CodeBlock) -> Option<String> {
    if block.code.len() > limits::HIGHLIGHT_BLOCK_BYTES {
        return None;
    }
    let mut highlighter = Highlighter::new(&block.language)?;
    Some(block.code.split_inclusive('\n').map(|line| highlighter.html(line)).collect())
}
