//! The definitions in a source file, by tree-sitter.

use super::{Definition, Kind, ending};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};
use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser, Tree};

/// Kinds of node that define a name, and whose insides are of no interest.
const LEAVES: &str = "function_item function_signature_item struct_item enum_item union_item type_item const_item \
    static_item macro_definition function_definition function_declaration generator_function_declaration \
    function_signature method_definition method_signature abstract_method_signature type_alias_declaration \
    method_declaration type_spec type_alias const_spec var_spec constructor_declaration annotation_type_declaration \
    type_definition preproc_def preproc_function_def";
/// Those that hold further definitions.
const CONTAINERS: &str = "impl_item trait_item mod_item class_definition class_declaration abstract_class_declaration \
    interface_declaration enum_declaration record_declaration internal_module";
/// A grammar can take very long over a file that it does not fit.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn language(path: &Path) -> Option<Language> {
    Some(match ending(path).as_str() {
        "rs" => tree_sitter_rust::LANGUAGE.into(),
        "py" | "pyi" => tree_sitter_python::LANGUAGE.into(),
        "js" | "mjs" | "cjs" | "jsx" => tree_sitter_javascript::LANGUAGE.into(),
        "ts" | "mts" | "cts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
        "tsx" => tree_sitter_typescript::LANGUAGE_TSX.into(),
        "go" => tree_sitter_go::LANGUAGE.into(),
        "java" => tree_sitter_java::LANGUAGE.into(),
        "c" | "h" => tree_sitter_c::LANGUAGE.into(),
        _ => return None,
    })
}

fn parse(language: &Language, source: &str) -> Option<Tree> {
    let start = Instant::now();
    let mut is_over =
        |_: &ParseState| if start.elapsed() > PATIENCE { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let mut parser = Parser::new();
    parser.set_language(language).ok()?;
    let mut read = |at: usize, _| source.as_bytes().get(at..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut is_over)))
}

/// `None` if the file could not be parsed in time.
pub fn definitions(language: &Language, source: &str) -> Option<Vec<Definition>> {
    let tree = parse(language, source)?;
    let mut found = Vec::new();
    let mut stack = vec![(tree.root_node(), 0, ["", ""])];
    // Each comes with the kinds of the two nodes above it, as asking for a parent walks down from the root.
    while let Some((node, depth, [parent, grandparent])) = stack.pop() {
        let is_in =
            |kinds: &str| kinds.contains(node.kind()) && kinds.split_whitespace().any(|kind| kind == node.kind());
        let is_container = is_in(CONTAINERS);
        let is_leaf = is_in(LEAVES) || defines_by_place(node, grandparent);
        if let Some(name) = (is_container || is_leaf).then(|| name_of(node)).flatten() {
            let end = node.end_position();
            let lines = (name.start_position().row + 1, end.row + usize::from(end.column > 0));
            found.push(Definition { name: source[name.byte_range()].to_owned(), kind: kind_of(node), lines, depth });
        }
        if !is_leaf {
            let first = stack.len();
            stack.extend(
                node.named_children(&mut node.walk())
                    .map(|child| (child, depth + usize::from(is_container), [node.kind(), parent])),
            );
            stack[first..].reverse();
        }
    }
    Some(found)
}

fn kind_of(node: Node<'_>) -> Kind {
    let has = |words: &[&str]| words.iter().any(|word| node.kind().contains(word));
    if has(&["impl_", "mod_"]) {
        Kind::Extension
    } else if has(&["function", "method", "constructor", "assignment_expression"]) {
        Kind::Function
    } else if has(&["const", "static", "macro", "var", "preproc", "assignment", "init_"]) {
        Kind::Value
    } else {
        Kind::Type
    }
}

fn defines_by_place(node: Node<'_>, grandparent: &str) -> bool {
    let is_under = |kinds: &[&str]| kinds.contains(&grandparent);
    match node.kind() {
        "struct_specifier" | "union_specifier" | "enum_specifier" => node.child_by_field_name("body").is_some(),
        "variable_declarator" => is_under(&["program", "export_statement"]),
        "assignment" => is_under(&["module"]),
        // As in `exports.name = function`.
        "assignment_expression" => {
            is_under(&["program"])
                && node
                    .child_by_field_name("right")
                    .is_some_and(|right| matches!(right.kind(), "function_expression" | "arrow_function" | "class"))
        }
        "init_declarator" => is_under(&["translation_unit"]),
        _ => false,
    }
}

fn name_of(node: Node<'_>) -> Option<Node<'_>> {
    // C wraps a name in pointers and parameters, and Rust an impl's type in generics.
    let inner = |node: &Node<'_>| {
        ["name", "declarator", "left", "property", "type"]
            .into_iter()
            .find(|field| node.child_by_field_name(field).is_some())
    };
    let mut name = node;
    while let Some(next) = inner(&name).and_then(|field| name.child_by_field_name(field)) {
        name = next;
    }
    (name != node).then_some(name)
}
