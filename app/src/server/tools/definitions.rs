//! The definitions in a source file, by tree-sitter.

use std::path::Path;
use tree_sitter::{Language, Node, Parser};

/// Kinds of node that define a name, and whose insides are of no interest.
const LEAVES: &str = "function_item function_signature_item struct_item enum_item union_item type_item const_item \
    static_item macro_definition function_definition function_declaration generator_function_declaration \
    function_signature method_definition method_signature abstract_method_signature type_alias_declaration \
    method_declaration type_spec type_alias const_spec var_spec constructor_declaration annotation_type_declaration \
    type_definition preproc_def preproc_function_def";
/// Those that hold further definitions.
const CONTAINERS: &str = "impl_item trait_item mod_item class_definition class_declaration abstract_class_declaration \
    interface_declaration enum_declaration record_declaration internal_module";

pub struct Definition {
    pub name: String,
    /// Counted from 1. The start is the line with the name on it.
    pub lines: (usize, usize),
    pub depth: usize,
}

pub fn language(path: &Path) -> Option<Language> {
    Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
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

pub fn definitions(language: &Language, source: &str) -> Vec<Definition> {
    let mut parser = Parser::new();
    let Some(tree) = parser.set_language(language).ok().and_then(|()| parser.parse(source, None)) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    let mut stack = vec![(tree.root_node(), 0)];
    while let Some((node, depth)) = stack.pop() {
        let is_in =
            |kinds: &str| kinds.contains(node.kind()) && kinds.split_whitespace().any(|kind| kind == node.kind());
        let is_container = is_in(CONTAINERS);
        let is_leaf = is_in(LEAVES) || defines_by_place(node);
        if let Some(name) = (is_container || is_leaf).then(|| name_of(node)).flatten() {
            let end = node.end_position();
            let lines = (name.start_position().row + 1, end.row + usize::from(end.column > 0));
            found.push(Definition { name: source[name.byte_range()].to_owned(), lines, depth });
        }
        if !is_leaf {
            let first = stack.len();
            stack.extend(node.named_children(&mut node.walk()).map(|child| (child, depth + usize::from(is_container))));
            stack[first..].reverse();
        }
    }
    found
}

fn defines_by_place(node: Node<'_>) -> bool {
    let is_under = |kinds: &[&str]| {
        node.parent().and_then(|parent| parent.parent()).is_some_and(|above| kinds.contains(&above.kind()))
    };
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

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(file: &str, source: &str, expected: &str) {
        let found = definitions(&language(Path::new(file)).unwrap(), source);
        let found: Vec<String> =
            found.iter().map(|found| format!("{}:{}-{}", found.name, found.lines.0, found.lines.1)).collect();
        assert_eq!(found.join(" "), expected);
    }

    #[test]
    fn each_language_has_an_outline() {
        check("a.rs", "struct A<T>(T);\nimpl<T> A<T> {\n fn b() { let c = 1; }\n}", "A:1-1 A:2-4 b:3-3");
        check("a.py", "X = 1\nclass A:\n  @d\n  def b(self):\n    c = 1\n", "X:1-1 A:2-5 b:4-5");
        check("a.js", "export const a = () => {\n const z = 1 };\nclass B { c() {} }", "a:1-2 B:3-3 c:3-3");
        check("a.js", "exports.a = function () {};\nB.prototype.c = () => 1;\nd.e = 1;", "a:1-1 c:2-2");
        check("a.go", "package p\nvar A = 1\nfunc b() { var c = 1 }\n", "A:2-2 b:3-3");
        check("a.c", "static const struct ops a = {\n};\n", "a:1-2");
        check("a.ts", "interface A { b(): void }\ntype C = A;\nfunction d() {}", "A:1-1 b:1-1 C:2-2 d:3-3");
        check("a.go", "package p\ntype A struct{}\nfunc (a A) B() {}\nfunc c() {}\n", "A:2-2 B:3-3 c:4-4");
        check("A.java", "class A {\n A() {}\n int b() { return 1; }\n}", "A:1-4 A:2-2 b:3-3");
        check("a.c", "#define N 1\nstruct a { int x; };\nstatic char *\nb(struct a *p) {\n}\n", "N:1-1 a:2-2 b:4-5");
    }
}
