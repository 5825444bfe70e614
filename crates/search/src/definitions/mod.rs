//! The definitions in a source file: by its grammar where there is one, and else by its layout.

mod heads;
mod layout;
mod syntax;

use std::path::Path;

const CODE_ENDINGS: &str = "bash c cc cjs clj cljs cpp cr cs cts cu cxx d dart elm erl ex exs fs go groovy h hh hpp \
    hs hxx inl ipp java jl js jsx kt kts lua m mjs ml mm mts nim php pl pm proto ps1 py pyi r rake rb rs scala sh \
    sol svelte swift ts tsx v vue zig zsh";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Type,
    Function,
    /// A constant, a variable or a macro.
    Value,
    /// It adds to a type that is defined elsewhere, or only groups other definitions.
    Extension,
}

#[derive(Debug)]
pub struct Definition {
    pub name: String,
    pub kind: Kind,
    /// Counted from 1. The start is the line with the name on it.
    pub lines: (usize, usize),
    pub depth: usize,
}

pub(crate) fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

pub fn is_code(path: &Path) -> bool {
    let own = ending(path);
    CODE_ENDINGS.split_ascii_whitespace().any(|known| known == own)
}

pub(crate) fn has_grammar(path: &Path) -> bool {
    syntax::language(path).is_some()
}

/// In the order of the file.
pub fn definitions(path: &Path, source: &str) -> Vec<Definition> {
    // C++ shares its headers' ending with C.
    let is_cpp = || ["\nnamespace ", "\nclass ", "\ntemplate"].iter().any(|sign| source.contains(sign));
    let language = syntax::language(path).filter(|_| ending(path) != "h" || !is_cpp());
    language.and_then(|own| syntax::definitions(&own, source)).unwrap_or_else(|| by_layout(source))
}

/// Many times as quick as a grammar, and right for code that is indented as usual.
pub(crate) fn by_layout(source: &str) -> Vec<Definition> {
    layout::definitions(source)
}

#[cfg(test)]
mod tests;
