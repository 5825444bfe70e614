//! The workspace's codumentor.yaml. It may have come with a clone, so it can do little, and cannot stop the start.

use super::{parse_yaml, read_text};
use serde_json::{Map, Value};
use std::path::Path;

#[derive(Default)]
pub struct Untrusted {
    pub deny: Vec<String>,
    pub enable_openai_api: bool,
    /// What could not be understood, and so is not in force.
    pub problems: Vec<String>,
}

impl Untrusted {
    /// Takes each setting that it can, so that one mistake does not lift the other deny rules.
    pub fn read(path: &Path) -> Self {
        let mut untrusted = Self::default();
        match read_text(path).and_then(|text| parse_yaml::<Option<Map<String, Value>>>(&text)) {
            Ok(sections) => untrusted.take_sections(path, sections.unwrap_or_default()),
            Err(error) => untrusted.problems.push(format!("nothing in it is in force: {error}")),
        }
        for problem in &mut untrusted.problems {
            *problem = format!("{}: {problem}", path.display());
            tracing::warn!("{problem}");
        }
        untrusted
    }

    fn take_sections(&mut self, path: &Path, sections: Map<String, Value>) {
        let mut ignored = Vec::new();
        for (section, value) in sections {
            match (section.as_str(), value) {
                (_, Value::Null) => {}
                ("api" | "permissions", Value::Object(settings)) => {
                    for (key, value) in settings {
                        self.take_setting(&format!("{section}.{key}"), value);
                    }
                }
                ("model" | "models" | "plugins" | "sandbox" | "agent" | "mcpServers" | "servers", _)
                | ("store" | "oidc" | "limits", _) => ignored.push(section),
                (_, value) => self.take_setting(&section, value),
            }
        }
        if !ignored.is_empty() {
            let keys = ignored.join(", ");
            let path = path.display();
            tracing::warn!(
                "Ignored {keys} in {path}, as it may have come with a clone; if you trust it, pass --config {path}"
            );
        }
    }

    fn take_setting(&mut self, key: &str, value: Value) {
        match (key, value) {
            ("api.enable_openai_api" | "permissions.deny", Value::Null) => {}
            ("api.enable_openai_api", Value::Bool(is_enabled)) => self.enable_openai_api = is_enabled,
            ("permissions.deny", Value::Array(rules)) => rules.into_iter().for_each(|rule| self.take_rule(rule)),
            ("permissions.deny", rule) => self.take_rule(rule),
            _ => self.problems.push(format!(
                "`{}` is not in force. This file takes `permissions.deny`, a list of rules, and \
                 `api.enable_openai_api`, true or false.",
                key.escape_debug()
            )),
        }
    }

    fn take_rule(&mut self, rule: Value) {
        let text = rule.as_str().map_or_else(|| rule.to_string(), str::to_owned);
        match rules::normalise(&[text]) {
            Ok(rules) => self.deny.extend(rules),
            Err(reason) => self.problems.push(format!("a rule of permissions.deny is not in force: {reason}")),
        }
    }
}
