//! The rules that a dialog offers for one part of a request.

use super::input::INPUT;
use super::unwrap::runs_its_arguments;
use protocol::LOCAL_ROOT;
use rules::{CommandPattern, Rule, RuleKind};
use std::path::Path;
use workspace::{Origin, WorkspacePath};

/// Programs whose first word says what they do.
const WITH_SUBCOMMANDS: &str = "apt apt-get brew bun bundle cargo deno docker dotnet gh git go gradle helm kubectl \
    make mvn npm npx pip pip3 pnpm poetry rustup systemctl terraform uv uvx yarn";
/// Programs for which other arguments are not a similar request.
const OPEN_ENDED: &str = ". awk cd chmod chown curl dd kill lua mv nc node perl php pkill python python3 rm rsync ruby \
    scp sed source ssh su wget";

#[derive(Default)]
pub struct Suggestions {
    pub similar: Option<String>,
    /// From narrow to broad.
    pub patterns: Vec<String>,
}

impl Suggestions {
    fn new(kind: RuleKind, similar: &str, specifiers: &[String]) -> Self {
        let rule = |specifier: &str| {
            Rule::parse(&format!("{kind:?}({specifier})")).ok().filter(|rule| rule.specifier() == Some(specifier))
        };
        let mut patterns: Vec<String> =
            specifiers.iter().filter_map(|specifier| rule(specifier)).map(|rule| rule.to_string()).collect();
        patterns.dedup();
        Self { similar: rule(similar).map(|rule| rule.to_string()), patterns }
    }
}

pub fn for_command(kind: RuleKind, words: Option<&[&str]>) -> Suggestions {
    let Some(words @ [program, ..]) = words else { return Suggestions::default() };
    if let [named @ .., INPUT] = words {
        // No rule can name the input, so only one that plainly allows any is offered, and none is granted.
        let any = Suggestions::new(kind, "", &[format!("{}:*", CommandPattern::quote(named))]);
        return Suggestions { similar: None, ..any };
    }
    let name = program.rsplit('/').next().unwrap_or_default();
    let is_in = |list: &str| {
        list.split_whitespace()
            .any(|own| own == name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit()) || own == name)
    };
    let is_name =
        |at: usize| words.get(at).is_some_and(|word| !word.starts_with('-') && !word.contains(['/', ' ', '$']));
    let depth = match words.get(1).copied() {
        _ if program.contains('=') || runs_its_arguments(name) => None,
        Some("-m") if name.starts_with("python") => is_name(2).then_some(3),
        Some("run" | "exec" | "dlx") if is_in(WITH_SUBCOMMANDS) && name != "cargo" => is_name(2).then_some(3),
        _ if is_in(WITH_SUBCOMMANDS) => is_name(1).then_some(2),
        _ => (!is_in(OPEN_ENDED)).then_some(1),
    };
    let exact = CommandPattern::quote(words);
    let prefix = |count: usize| format!("{}:*", CommandPattern::quote(&words[..count]));
    let similar = depth.filter(|_| kind != RuleKind::Unsandboxed).map_or_else(|| exact.clone(), prefix);
    let widest = depth.unwrap_or(2).min(words.len());
    let specifiers: Vec<String> = std::iter::once(exact).chain((1..=widest).rev().map(prefix)).collect();
    Suggestions::new(kind, &similar, &specifiers)
}

/// Rules that allow each part of this very command, and with `extra`.
pub fn exact_rules(command: &str, extra: RuleKind) -> Vec<String> {
    let exact = |words: &[super::script::Word], kind| {
        let specifier = CommandPattern::quote(&words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>());
        Suggestions::new(kind, &specifier, &[]).similar
    };
    let commands = super::script::parse(command).commands;
    let mut rules = Vec::new();
    for command in &commands {
        for kind in [RuleKind::Shell, extra] {
            rules.extend(exact(&command.words, kind));
        }
    }
    rules.dedup();
    rules
}

/// The rule that lets commands read a file or a folder outside the workspace.
pub fn reading_rule(path: &Path) -> String {
    format!("Read({}{})", globset::escape(&path.to_string_lossy()), if path.is_dir() { "/**" } else { "" })
}

/// The path that a pattern names, unless it has a wildcard. `[*]` is how a sign stands for itself.
pub(super) fn unescaped(pattern: &str) -> Option<String> {
    let mut plain = String::new();
    let mut signs = pattern.chars();
    while let Some(sign) = signs.next() {
        plain.push(match sign {
            '[' => signs.next().filter(|_| signs.next() == Some(']'))?,
            '\\' => signs.next()?,
            '*' | '?' | '{' => return None,
            _ => sign,
        });
    }
    Some(plain)
}

/// Nothing is similar to a sensitive file but that file.
pub fn for_path(kind: RuleKind, path: &WorkspacePath, is_sensitive: bool) -> Suggestions {
    let shown = Path::new(path.shown());
    let escape = |path: &Path| globset::escape(&path.to_string_lossy());
    let exact = if path.shown().contains('/') { escape(shown) } else { format!("./{}", escape(shown)) };
    let folder = if path.real().is_dir() { Some(shown) } else { shown.parent() };
    let folder = folder.filter(|folder| folder.file_name().is_some());
    let mut specifiers = vec![exact.clone()];
    specifiers.extend(folder.map(|folder| format!("{}/**", escape(folder))));
    if shown.is_absolute() {
        let is_home = folder.is_some_and(|folder| Some(folder) == std::env::home_dir().as_deref());
        let is_file = !path.real().is_dir();
        let beside = folder.filter(|_| kind == RuleKind::Read && is_file && !is_sensitive && !is_home);
        return Suggestions::new(kind, &beside.map_or(exact, |folder| format!("{}/*", escape(folder))), &specifiers);
    }
    if is_sensitive {
        return Suggestions::new(kind, &exact, &specifiers);
    }
    if matches!(path.origin(), Origin::Local(_)) {
        let whole_folder = format!("{LOCAL_ROOT}/**");
        specifiers.push(whole_folder.clone());
        return Suggestions::new(kind, &whole_folder, &specifiers);
    }
    specifiers.extend(shown.extension().map(|extension| format!("*.{}", escape(extension.as_ref()))));
    specifiers.push("**".to_owned());
    Suggestions::new(kind, "**", &specifiers)
}
