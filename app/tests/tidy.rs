//! The house rules that can be read off the source: who may import whom, and how dense a line may be.

use regex::Regex;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use syn::visit::{self, Visit};

/// Each part of `app` with the parts that it may name. A part can name only those above it, so imports run one way.
/// ARCHITECTURE.md gives the reasons.
const PARTS: &[(&str, &[&str])] = &[
    ("error", &[]),
    ("citations", &[]),
    ("markdown", &["citations"]),
    ("transcript", &[]),
    ("browser", &["error"]),
    // The server, from the bottom up.
    ("server::data_dir", &[]),
    ("server::tasks", &[]),
    ("server::pacer", &[]),
    ("server::highlight", &["markdown"]),
    ("server::diff_lines", &["markdown", "server::highlight"]),
    ("server::export", &["transcript"]),
    ("server::store", &["transcript"]),
    ("server::config", &["server::data_dir", "server::store"]),
    ("server::accounts", &["server::store"]),
    ("server::budgets", &["server::store"]),
    ("server::checkout", &["server::config", "server::data_dir", "server::store", "server::tasks"]),
    ("server::projects", &["server::checkout", "server::config", "server::data_dir", "server::store"]),
    ("server::sso", &["server::config", "server::projects", "server::store"]),
    ("server::policies", &["server::checkout", "server::projects", "server::store", "transcript"]),
    ("server::plugins", &["server::config", "server::data_dir", "server::store", "server::tasks"]),
    ("server::attachments", &["server::plugins", "server::store"]),
    ("server::files", &["server::attachments", "server::checkout", "server::store"]),
    ("server::guides", &["citations", "markdown"]),
    ("server::citations", &["citations", "markdown", "server::attachments", "server::files", "server::store"]),
    (
        "server::tools",
        &[
            "server::attachments",
            "server::checkout",
            "server::files",
            "server::guides",
            "server::pacer",
            "server::plugins",
            "server::store",
        ],
    ),
    ("server::browse", &["markdown", "server::files", "server::highlight", "server::tools"]),
    ("server::review", &["transcript", "server::*"]),
    ("server::agent", &["citations", "transcript", "server::*"]),
    ("server::doctor", &["server::*"]),
    ("server::app", &["server::*"]),
    ("server::http::site", &["error", "transcript", "server", "server::*"]),
    // The page reaches the server through this alone.
    ("api", &["browser", "error", "transcript", "server::*"]),
    // The page, from the bottom up. State comes first, so it can name no component.
    ("ui::state", PAGE),
    ("ui::each", PAGE),
    ("ui::widgets", PAGE),
    ("ui::draft", PAGE),
    ("ui::choices", PAGE),
    ("ui::rest", PAGE),
    ("ui::bundles", PAGE),
    ("ui::highlight", PAGE),
    ("ui::frame", PAGE),
    ("ui::login", PAGE),
    ("ui::approval", PAGE),
    ("ui::attachments", PAGE),
    ("ui::code", PAGE),
    ("ui::settings", PAGE),
    ("ui::pages", PAGE),
    ("ui::transcript", PAGE),
    ("ui::chat", PAGE),
    ("ui::shell", PAGE),
    ("ui::parts", PAGE),
    ("ui::document", PAGE),
    ("ui", PAGE),
    ("server::http", &["api", "error", "transcript", "ui", "server", "server::*"]),
];
const PAGE: &[&str] = &["api", "browser", "citations", "error", "markdown", "transcript", "ui::*"];

/// Crates that only some parts may name.
const CONFINED_CRATES: &[(&str, &[&str])] = &[
    ("sqlx", &["server::store"]),
    ("axum", &["api", "server::http", "server::http::site"]),
    ("sandbox", &["server::checkout", "server::config"]),
    ("gloo_net", &["browser", "ui::chat"]),
];

const MAX_LINE_CHARS: usize = 120;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| rust_files(&entry.unwrap().path())).collect();
    }
    if path.extension().is_some_and(|ending| ending == "rs") { vec![path.to_owned()] } else { Vec::new() }
}

/// The part that a path from the crate's root lies in. What `server` itself offers is `App`.
fn part_of(path: &[String]) -> String {
    let is_part = |name: &String| PARTS.iter().any(|(part, _)| part == name);
    let mut names = (1..=path.len()).rev().map(|length| path[..length].join("::"));
    names.find(is_part).or(path.first().cloned()).unwrap_or_default()
}

/// Every path that a file names, in a `use` or in its code.
#[derive(Default)]
struct Named {
    /// The module that the visitor is in.
    module: Vec<String>,
    /// From the root of this crate.
    own: Vec<Vec<String>>,
    crates: BTreeSet<String>,
}

impl Named {
    fn add(&mut self, path: &[String]) {
        let climbs = path.iter().take_while(|segment| *segment == "super").count();
        if path[0] == "crate" {
            self.own.push(path[1..].to_vec());
        } else if climbs > 0 {
            self.own.push([&self.module[..self.module.len() - climbs], &path[climbs..]].concat());
        } else if path.len() > 1 {
            self.crates.insert(path[0].clone());
        }
    }

    fn add_tree(&mut self, above: &[String], tree: &syn::UseTree) {
        let with = |name: &syn::Ident| [above, &[name.to_string()]].concat();
        match tree {
            syn::UseTree::Path(path) => self.add_tree(&with(&path.ident), &path.tree),
            syn::UseTree::Name(name) => self.add(&with(&name.ident)),
            syn::UseTree::Rename(renamed) => self.add(&with(&renamed.ident)),
            syn::UseTree::Glob(_) => self.add(&[above, &["*".to_owned()]].concat()),
            syn::UseTree::Group(group) => group.items.iter().for_each(|item| self.add_tree(above, item)),
        }
    }
}

impl Visit<'_> for Named {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add(&path.segments.iter().map(|segment| segment.ident.to_string()).collect::<Vec<_>>());
        visit::visit_path(self, path);
    }

    /// `pub(crate)` and `pub(super)` hold paths that import nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.module.push(item.ident.to_string());
        visit::visit_item_mod(self, item);
        self.module.pop();
    }

    /// A macro such as `view!` holds paths too, as bare tokens.
    fn visit_macro(&mut self, invocation: &syn::Macro) {
        self.visit_path(&invocation.path);
        let path = Regex::new(r"\w+( :: \w+)+").unwrap();
        for found in path.find_iter(&invocation.tokens.to_string()) {
            self.add(&found.as_str().split(" :: ").map(str::to_owned).collect::<Vec<_>>());
        }
    }
}

fn may_name(part: &str, other: &str) -> bool {
    let position = |name: &str| PARTS.iter().position(|(known, _)| *known == name);
    let Some(own) = position(part) else { return false };
    let allows = |allowed: &&str| match allowed.strip_suffix('*') {
        Some(start) => other.starts_with(start) && position(other).is_some_and(|theirs| theirs < own),
        None => *allowed == other,
    };
    PARTS[own].1.iter().any(allows)
}

/// What a module's source names and must not.
fn forbidden_imports(module: &str, source: &str) -> BTreeSet<String> {
    let module: Vec<String> = module.split("::").map(str::to_owned).collect();
    let part = part_of(&module);
    let mut named = Named { module, ..Named::default() };
    named.visit_file(&syn::parse_file(source).unwrap());
    let mut forbidden: BTreeSet<String> = named.own.iter().map(|path| part_of(path)).collect();
    forbidden.retain(|other| *other != part && !may_name(&part, other));
    for (name, parts) in CONFINED_CRATES {
        if named.crates.contains(*name) && !parts.contains(&part.as_str()) {
            forbidden.insert((*name).to_owned());
        }
    }
    forbidden
}

#[test]
fn imports_run_one_way() {
    let root = repository().join("app/src");
    let mut faults = Vec::new();
    for file in rust_files(&root) {
        let name = file.strip_prefix(&root).unwrap().with_extension("");
        let module = name.to_str().unwrap().trim_end_matches("/mod").replace('/', "::");
        let part = part_of(&module.split("::").map(str::to_owned).collect::<Vec<_>>());
        let only_lists_modules = ["lib", "server", "ui"].contains(&module.as_str());
        if !only_lists_modules && (part == "ui" || PARTS.iter().all(|(known, _)| *known != part)) {
            faults.push(format!("{module} has no place in PARTS"));
        }
        for import in forbidden_imports(&module, &fs::read_to_string(&file).unwrap()) {
            faults.push(format!("{module} must not know {import}"));
        }
    }
    assert_eq!(faults, Vec::<String>::new());
}

#[test]
fn a_forbidden_import_is_found_however_it_is_written() {
    let cases = [
        ("server::agent::turn", "use crate::server::{store::Log, App};", "server"),
        ("server::agent::turn", "use super::super::http::site::Site;", "server::http::site"),
        ("server::agent::turn", "fn f() -> crate::error::ApiError {}", "error"),
        ("server::agent::turn", "fn f() { sqlx::query(); }", "sqlx"),
        ("server::tools::shell", "use sandbox::*;", "sandbox"),
        ("server::store", "mod inner { use super::super::agent; }", "server::agent"),
        ("ui::state::chat", "use crate::ui::widgets::button;", "ui::widgets"),
        ("ui::code", "fn f() { view! { <crate::ui::chat::More /> } }", "ui::chat"),
        ("ui::chat", "use crate::server::store as kept;", "server::store"),
    ];
    for (module, source, expected) in cases {
        assert_eq!(forbidden_imports(module, source), BTreeSet::from([expected.to_owned()]), "{source}");
    }
}

/// Finds `let (a, b) = (x, y)`.
#[derive(Default)]
struct DoubleBindings(usize);

impl Visit<'_> for DoubleBindings {
    fn visit_local(&mut self, local: &syn::Local) {
        let is_given_a_tuple = local.init.as_ref().is_some_and(|init| matches!(*init.expr, syn::Expr::Tuple(_)));
        self.0 += usize::from(matches!(local.pat, syn::Pat::Tuple(_)) && is_given_a_tuple);
        visit::visit_local(self, local);
    }
}

#[test]
fn each_file_says_what_it_is_for_and_no_line_is_long_or_binds_twice() {
    let mut faults = Vec::new();
    let places = ["build.rs", "src", "app", "crates", "frontend"];
    for file in places.iter().flat_map(|place| rust_files(&repository().join(place))) {
        let source = fs::read_to_string(&file).unwrap();
        let name = file.display();
        if !source.starts_with("//!") {
            faults.push(format!("{name} has no header"));
        }
        // rustfmt gives up on a whole statement for one line that it cannot fit.
        for (number, line) in (1..).zip(source.lines()) {
            if line.chars().count() > MAX_LINE_CHARS {
                faults.push(format!("{name}:{number} is too long"));
            }
        }
        let mut bindings = DoubleBindings::default();
        bindings.visit_file(&syn::parse_file(&source).unwrap());
        if bindings.0 > 0 {
            faults.push(format!("{name} binds two things at once"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
