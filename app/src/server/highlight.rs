//! Syntax highlighting, as HTML with classes. The grammars load at first use.

use crate::markdown::escape;
use std::sync::LazyLock;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

/// Grammars can take seconds over one minified line.
const MAX_LINE_BYTES: usize = 1000;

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

/// Each line's HTML, its line end included. `None` if the language, a name or extension, is unknown.
pub fn lines<'a>(language: &str, code: &'a str) -> Option<impl Iterator<Item = String> + use<'a>> {
    let language = match language.to_lowercase().as_str() {
        "" | "text" | "txt" | "plain" => return None,
        "shell" | "console" => "sh".to_owned(),
        "jsx" | "mjs" | "cjs" => "js".to_owned(),
        "csharp" => "cs".to_owned(),
        "golang" => "go".to_owned(),
        other => other.to_owned(),
    };
    let mut state = ParseState::new(SYNTAXES.find_syntax_by_token(&language)?);
    let mut stack = ScopeStack::new();
    Some(code.split_inclusive('\n').map(move |line| {
        let operations = if line.len() > MAX_LINE_BYTES {
            Vec::new()
        } else {
            state.parse_line(line, &SYNTAXES).unwrap_or_default()
        };
        let mut html = String::new();
        let mut from = 0;
        let mut class = class_of(&stack);
        for (at, operation) in &operations {
            let _ = stack.apply(operation);
            let next = class_of(&stack);
            if next != class {
                push_span(&mut html, class, line.get(from..*at).unwrap_or_default());
                from = from.max(*at);
                class = next;
            }
        }
        push_span(&mut html, class, line.get(from..).unwrap_or_default());
        html
    }))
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
    if block.code.len() > protocol::limits::HIGHLIGHT_BLOCK_BYTES {
        return None;
    }
    Some(lines(&block.language, &block.code)?.collect())
}
