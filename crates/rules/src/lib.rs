//! The syntax of approval rules. Pure, so that the settings form checks as the server does.

mod command;
mod host;

pub use command::CommandPattern;
pub use host::{HostPattern, REGISTRIES, is_registry};

use protocol::limits;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleKind {
    Shell,
    Network,
    Unsandboxed,
    Host,
    Read,
    Write,
    /// A tool of an MCP server, written `mcp__server__tool`.
    Mcp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    kind: RuleKind,
    specifier: Option<String>,
    command: Option<CommandPattern>,
}

impl RuleKind {
    fn parse(name: &str) -> Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "shell" | "bash" => Ok(Self::Shell),
            "network" => Ok(Self::Network),
            "unsandboxed" => Ok(Self::Unsandboxed),
            "host" => Ok(Self::Host),
            "read" => Ok(Self::Read),
            "write" | "edit" => Ok(Self::Write),
            "grep" | "glob" => Err(format!("{name} is judged by Read rules. Write Read instead.")),
            "" => Err("A rule starts with a tool's name, as in Shell(git status).".to_owned()),
            _ => Err(format!(
                "“{name}” is no tool. Use Shell, Read, Write, Host, Network or Unsandboxed, as in \
                 Shell(git status), or mcp__server__tool."
            )),
        }
    }

    pub fn judges_paths(self) -> bool {
        matches!(self, Self::Read | Self::Write)
    }
}

impl Rule {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.chars().count() > limits::RULE_CHARS {
            return Err(format!("A rule has at most {} characters. Shorten it with * or :*.", limits::RULE_CHARS));
        }
        if text.chars().any(|c| c.is_control() && c != '\t') {
            return Err("A rule is one line, without control characters.".to_owned());
        }
        let name_end = text.find(['(', '#']).unwrap_or(text.len());
        if let Some(tool) = text[..name_end].trim_end().to_ascii_lowercase().strip_prefix("mcp__") {
            let stem = tool.strip_suffix('*').unwrap_or(tool);
            let is_plain = !stem.contains(|sign: char| sign == '*' || sign.is_whitespace());
            if tool.is_empty() || !is_plain || text[name_end..].starts_with('(') {
                return Err(
                    "An MCP rule is mcp__server__tool or mcp__server, with * only at the end, and no brackets."
                        .to_owned(),
                );
            }
            return Ok(Self { kind: RuleKind::Mcp, specifier: Some(tool.to_owned()), command: None });
        }
        let kind = RuleKind::parse(text[..name_end].trim_end())?;
        let Some(rest) = text[name_end..].strip_prefix('(') else {
            return Ok(Self { kind, specifier: None, command: None });
        };
        let specifier = up_to_closing_bracket(rest)?.trim();
        if specifier.is_empty() {
            return Err(format!("The brackets are empty. Write {kind:?} alone to match everything."));
        }
        let command = if kind.judges_paths() {
            check_path_pattern(specifier)?;
            None
        } else if kind == RuleKind::Host {
            HostPattern::parse(specifier)?;
            None
        } else {
            Some(CommandPattern::parse(specifier)?)
        };
        Ok(Self { kind, specifier: Some(specifier.to_owned()), command })
    }

    pub fn kind(&self) -> RuleKind {
        self.kind
    }

    pub fn specifier(&self) -> Option<&str> {
        self.specifier.as_deref()
    }

    /// For an MCP rule, whether it names a tool or its server.
    pub fn names_tool(&self, name: &str) -> bool {
        let name = name.strip_prefix("mcp__").unwrap_or(name).to_ascii_lowercase();
        let own = self.specifier().unwrap_or_default();
        let is_server = || !own.contains("__") && name.starts_with(&format!("{own}__"));
        own.strip_suffix('*').map_or_else(|| name == own || is_server(), |start| name.starts_with(start))
    }

    /// `None` for a path rule, and for one that matches every command.
    pub fn command(&self) -> Option<&CommandPattern> {
        self.command.as_ref().filter(|_| self.specifier() != Some("*"))
    }
}

/// An MCP tool's or server's name in the signs that every provider takes.
pub fn plain_tool_name(name: &str) -> String {
    name.chars().map(|sign| if sign.is_ascii_alphanumeric() || sign == '-' { sign } else { '_' }).collect()
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.specifier {
            Some(tool) if self.kind == RuleKind::Mcp => write!(formatter, "mcp__{tool}"),
            Some(specifier) => write!(formatter, "{:?}({specifier})", self.kind),
            None => write!(formatter, "{:?}", self.kind),
        }
    }
}

/// The first `)` that only a comment follows ends the specifier, so both may hold brackets.
fn up_to_closing_bracket(rest: &str) -> Result<&str, String> {
    let ends_rule = |at: &usize| {
        let after = rest[at + 1..].trim_start();
        after.is_empty() || after.starts_with('#')
    };
    match rest.match_indices(')').map(|(at, _)| at).find(ends_rule) {
        Some(at) => Ok(&rest[..at]),
        None if rest.contains(')') => Err("Only a # comment may follow the closing bracket.".to_owned()),
        None => Err("The closing bracket is missing.".to_owned()),
    }
}

fn check_path_pattern(pattern: &str) -> Result<(), String> {
    let unescaped = |wanted: char| pattern.matches(wanted).count() - pattern.matches(&format!("\\{wanted}")).count();
    let problem = if pattern.ends_with(":*") {
        ":* is for commands. For everything in a folder, write folder/**."
    } else if pattern.starts_with('!') {
        "A path pattern cannot start with !. Deny rules always win, so narrow the pattern instead."
    } else if pattern.split('/').any(|segment| segment == "..") {
        "A path pattern cannot hold “..”. For a path outside the workspace, start with / or ~/."
    } else if pattern.starts_with(['"', '\'']) {
        "A path pattern takes no quotes, even with spaces in it."
    } else if unescaped('[') > unescaped(']') || unescaped('{') != unescaped('}') {
        "A [ or { is not closed. Put \\ before it to mean the character itself."
    } else if pattern.split('\\').skip(1).any(|after| after.starts_with(char::is_alphanumeric))
        || pattern.ends_with('\\')
    {
        "Folders are separated by /, not \\."
    } else {
        return Ok(());
    };
    Err(problem.to_owned())
}

/// Rules in their one spelling, each once; or the first that cannot be understood, with the reason.
pub fn normalise(texts: &[String]) -> Result<Vec<String>, String> {
    if texts.len() > limits::RULES {
        return Err(format!("A list holds at most {} rules. Merge some with * or :*.", limits::RULES));
    }
    let mut rules = Vec::new();
    for text in texts {
        let shown: String = text.chars().take(80).collect();
        let rule = Rule::parse(text).map_err(|reason| format!("Rule “{shown}”: {reason}"))?.to_string();
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    }
    Ok(rules)
}

/// The JSON form, for import and export.
#[derive(Debug, PartialEq, serde::Serialize)]
pub struct RuleFile {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
}

impl RuleFile {
    /// Also takes the lists under `permissions`, where other agents keep them.
    pub fn parse(text: &str) -> Result<Self, String> {
        const FORM: &str = r#"It should look like {"allow": ["Shell(git status)"], "deny": []}."#;
        let json: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("It is not JSON: {error}. {FORM}"))?;
        let mut file = Self { allow: Vec::new(), deny: Vec::new() };
        for (key, value) in json.get("permissions").unwrap_or(&json).as_object().ok_or(FORM)? {
            let list = match key.trim().to_lowercase().as_str() {
                "allow" => &mut file.allow,
                "deny" => &mut file.deny,
                "revision" | "auto_approve" | "default_approval" | "locked_deny" | "no_sandbox" | "can_sandbox" => {
                    continue;
                }
                // Passing over a misspelt `deny` would drop its rules in silence.
                _ => return Err(format!("It has the unknown key “{key}”. {FORM}")),
            };
            let texts = value.as_array().and_then(|texts| {
                texts.iter().map(|text| text.as_str().map(str::to_owned)).collect::<Option<Vec<_>>>()
            });
            list.extend(normalise(&texts.ok_or_else(|| format!("“{key}” is not a list of texts. {FORM}"))?)?);
        }
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn rules_as_people_type_them() {
        for (typed, meant) in [
            ("  shell(git status)   # safe (mostly)", "Shell(git status)"),
            ("\u{feff}Bash( npm run:* )\r", "Shell(npm run:*)"),
            ("EDIT (src/**)", "Write(src/**)"),
            ("Read # everything", "Read"),
            ("Read(app/(admin)/page.tsx)", "Read(app/(admin)/page.tsx)"),
            ("Shell(echo 'a && b')", "Shell(echo 'a && b')"),
        ] {
            assert_eq!(Rule::parse(typed).unwrap().to_string(), meant);
        }
    }

    #[test]
    fn what_cannot_be_understood_is_refused_with_the_reason() {
        for (typed, reason) in [
            ("Shel(ls)", "is no tool"),
            ("Shell(ls", "closing bracket is missing"),
            ("Shell(ls) please", "Only a # comment"),
            ("Shell()", "empty"),
            ("Shell(:*)", "needs a command"),
            ("Shell(git:* status)", "only at the end"),
            ("Shell(make && make test)", "one command"),
            ("Shell(echo 'open)", "quote"),
            ("Read(src:*)", "for commands"),
            ("Read(../x)", "outside the workspace"),
            ("Read(src\\main.rs)", "separated by /"),
            ("Read([a)", "not closed"),
            ("Grep(x)", "Read rules"),
        ] {
            let error = Rule::parse(typed).unwrap_err();
            assert!(error.contains(reason), "{typed}: {error}");
        }
    }

    #[test]
    fn a_rule_file_is_read_whole_or_not_at_all() {
        let file = RuleFile::parse("\u{feff}{\r\n\"permissions\": {\"Deny\": [\"bash(rm:*) \"]}}\r\n");
        assert_eq!(file, Ok(RuleFile { allow: vec![], deny: vec!["Shell(rm:*)".into()] }));
        assert!(RuleFile::parse(r#"{"allow": [], "denny": ["Shell"]}"#).unwrap_err().contains("denny"));
        assert!(RuleFile::parse(r#"{"deny": ["Shell", "Sh(x)"]}"#).unwrap_err().contains("Sh(x)"));
    }

    proptest! {
        #![proptest_config(seeded::config(2000))]

        #[test]
        fn a_stored_rule_means_what_was_typed(
            text in "(Shell|read| Bash)\\([a-c *:'\"\\\\()#/é\\[\\]-]{0,10}\\)( #.{0,3})?",
        ) {
            if let Ok(rule) = Rule::parse(&text) {
                prop_assert_eq!(Rule::parse(&rule.to_string()), Ok(rule));
            }
        }
    }
}
