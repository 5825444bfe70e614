//! Reading one line as the head of a definition, in whatever language it is.

use super::Kind;

pub struct Head<'a> {
    pub name: &'a str,
    pub kind: Kind,
    /// The line may as well be a call or a declaration.
    pub needs_body: bool,
}

fn is_name_sign(sign: char) -> bool {
    sign == '_' || sign.is_alphanumeric()
}

fn kind_after(keyword: &str) -> Option<Kind> {
    Some(match keyword {
        "class" | "struct" | "interface" | "trait" | "enum" | "union" | "object" | "protocol" | "record" | "actor"
        | "type" | "typealias" | "data" | "newtype" | "defmodule" | "defprotocol" | "mixin" | "message"
        | "contract" => Kind::Type,
        "impl" | "extension" | "defimpl" | "module" | "mod" => Kind::Extension,
        "fn" | "fun" | "func" | "function" | "def" | "defp" | "defn" | "defmacro" | "sub" | "proc" | "rpc" => {
            Kind::Function
        }
        "const" | "let" | "var" | "val" | "define" => Kind::Value,
        _ => return None,
    })
}

fn is_statement(word: &str) -> bool {
    matches!(word, "if" | "else" | "elif" | "for" | "foreach" | "while" | "switch" | "when" | "catch" | "try" | "do")
        || matches!(word, "return" | "throw" | "new" | "await" | "using" | "import" | "use" | "friend" | "from")
}

/// `code` has no indentation. `is_member` says that it stands within a type.
pub fn read(code: &str, is_member: bool) -> Option<Head<'_>> {
    let code = past_brackets(code, '[', ']').trim_start();
    let code = code.strip_prefix(['#', '(']).unwrap_or(code);
    if !code.starts_with(|sign: char| sign.is_alphabetic() || matches!(sign, '_' | '@' | '~')) {
        return None;
    }
    if is_statement(code.split(|sign: char| !is_name_sign(sign)).next()?) {
        return None;
    }
    after_keyword(code)
        .or_else(|| assigned(code))
        .or_else(|| before_parameters(code, is_member))
        .or_else(|| property(code))
}

/// What follows the brackets that the text starts with, if it does.
fn past_brackets(text: &str, opener: char, closer: char) -> &str {
    let mut depth = 0;
    for (at, sign) in text.char_indices() {
        depth += i32::from(sign == opener) - i32::from(sign == closer);
        if depth <= 0 {
            return if at == 0 { text } else { &text[at + 1..] };
        }
    }
    ""
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|sign: char| !is_name_sign(sign)).unwrap_or(text.len()))
}

/// The last part of a name such as `List<T>.second` or `A::B`, and what follows it.
fn qualified_name(text: &str) -> (&str, &str) {
    let (mut name, mut rest) = split_name(text);
    loop {
        rest = past_brackets(rest, '<', '>');
        let joint = ["::", ".", ":"].iter().find_map(|joint| rest.strip_prefix(joint));
        match joint.map(split_name).filter(|(inner, _)| !inner.is_empty()) {
            Some(inner) => (name, rest) = inner,
            None => return (name, rest.trim_start()),
        }
    }
}

/// As in `pub(crate) async fn open` and `enum class Mode`.
fn after_keyword(code: &str) -> Option<Head<'_>> {
    let mut rest = code;
    let mut kind = None;
    loop {
        let (word, after) = split_name(rest.trim_start_matches('@'));
        let is_set_off = after.starts_with([' ', '\t']) || (word == "impl" && after.starts_with('<'));
        match kind_after(word).filter(|_| is_set_off) {
            Some(own) if kind != Some(Kind::Function) => kind = Some(own),
            _ if kind.is_some() => break,
            _ if word.is_empty() || (after.starts_with('(') && word != "pub") => return None,
            _ => {}
        }
        rest = if word == "pub" { past_brackets(after, '(', ')') } else { after }.trim_start();
        rest = past_brackets(rest, '<', '>').trim_start();
    }
    let mut kind = kind?;
    // Go names the receiver first, and Rust the trait.
    rest = past_brackets(rest, '(', ')').trim_start();
    if let Some((_, target)) = rest.split_once(" for ").filter(|_| kind == Kind::Extension) {
        rest = target;
    }
    let (mut name, mut after) = qualified_name(rest);
    let is_macro = |word: &str| word.len() > 2 && !word.contains(char::is_lowercase);
    if kind == Kind::Type && is_macro(name) && after.starts_with(char::is_uppercase) {
        (name, after) = qualified_name(after);
    }
    // In C, `struct a *b` and `const int c` only use a type.
    let (next_word, _) = split_name(after);
    let is_clause = matches!(next_word, "" | "extends" | "implements" | "final" | "do" | "where" | "struct")
        || matches!(next_word, "interface" | "func" | "constructor" | "private" | "internal" | "with");
    let is_define = code.starts_with("define");
    let only_uses = after.starts_with(['*', '&']) || !is_clause || (after == ";" && !code.starts_with("pub"));
    if name.is_empty() || (kind != Kind::Function && !is_define && only_uses && !code.starts_with("type ")) {
        return None;
    }
    if kind == Kind::Value && ["struct", "enum", "union"].iter().any(|word| after.contains(&format!("= {word}"))) {
        kind = Kind::Type;
    }
    Some(Head { name, kind, needs_body: false })
}

/// As in `LIMIT = 1`, `M.open = function()`, `static struct ops own = {` and Haskell's `size :: Int`.
fn assigned(code: &str) -> Option<Head<'_>> {
    let (before, value) = code.split_once(" = ").or_else(|| code.split_once(" :: "))?;
    let name = before.trim_end_matches("[]").rsplit(|sign: char| !is_name_sign(sign)).next()?;
    if name.is_empty() || before.contains('(') {
        return None;
    }
    let is_signature = before == name && code[name.len()..].starts_with(" ::");
    let kind = if is_signature || value.trim_start_matches("async ").starts_with("function") {
        Kind::Function
    } else if !name.contains(char::is_lowercase) || value == "{" {
        Kind::Value
    } else {
        return None;
    };
    Some(Head { name, kind, needs_body: false })
}

/// As in `static int open(` and `Task<T> Run<U>(`.
fn before_parameters(code: &str, is_member: bool) -> Option<Head<'_>> {
    let before = code[..code.find('(')?].trim_end().trim_end_matches('?');
    let before = if before.ends_with('>') { &before[..before.rfind('<')?] } else { before };
    let name = before.rsplit(|sign: char| !is_name_sign(sign)).next()?;
    let is_call = before.contains(['=', '"', '@']) || before[..before.len() - name.len()].ends_with('.');
    // A class of C++ and an interface only declare their methods, each after its type.
    let is_declared = is_member && code.ends_with(';') && before.contains(' ');
    (!name.is_empty() && !is_call && !is_statement(name)).then_some(Head {
        name,
        kind: Kind::Function,
        needs_body: !is_declared,
    })
}

/// As in `public int Count { get; }`.
fn property(code: &str) -> Option<Head<'_>> {
    let (before, _) = code.split_once(" { get")?;
    Some(Head { name: before.rsplit(' ').next()?, kind: Kind::Value, needs_body: false })
}
