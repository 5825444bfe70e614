//! The entries of `mcpServers`, in the shapes that other clients use too. A bad one spoils no other.

use super::read_text;
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::path::Path;

pub const JSON_FILE_NAME: &str = "mcp.json";
const MAIN_KEYS: [&str; 5] = ["command", "args", "headers", "timeout_s", "disabled"];

/// By name: each server, or what is wrong with its entry.
pub type McpEntries = BTreeMap<String, Result<McpConfig, String>>;

/// The many keys that other clients have for themselves are passed over.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct McpConfig {
    pub command: Option<String>,
    pub args: Vec<String>,
    #[serde(alias = "environment")]
    pub env: BTreeMap<String, String>,
    #[serde(rename = "envFile")]
    pub env_file: Option<String>,
    pub cwd: String,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    #[serde(alias = "auth")]
    pub oauth: OAuthClient,
    pub timeout_s: Option<u32>,
    disabled: bool,
    enabled: Option<bool>,
    #[serde(rename = "disabledTools", alias = "excludeTools")]
    pub disabled_tools: Vec<String>,
    r#type: Value,
    transport: Value,
}

/// For a service that does not let clients register themselves.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct OAuthClient {
    #[serde(rename = "clientId", alias = "CLIENT_ID")]
    pub id: Option<String>,
    #[serde(rename = "clientSecret", alias = "CLIENT_SECRET")]
    pub secret: Option<String>,
}

/// Reads the one entry that these keys lead to, and passes over all else.
struct At<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for At<'_> {
    type Value = Option<McpConfig>;

    fn deserialize<Source: Deserializer<'de>>(self, source: Source) -> Result<Self::Value, Source::Error> {
        if self.0.is_empty() { McpConfig::deserialize(source).map(Some) } else { source.deserialize_map(self) }
    }
}

impl<'de> Visitor<'de> for At<'_> {
    type Value = Option<McpConfig>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("keys with their values")
    }

    fn visit_map<Keys: MapAccess<'de>>(self, mut keys: Keys) -> Result<Self::Value, Keys::Error> {
        let mut found = None;
        while let Some(key) = keys.next_key::<String>()? {
            if key == self.0[0] {
                found = keys.next_value_seed(At(&self.0[1..]))?;
            } else {
                keys.next_value::<IgnoredAny>()?;
            }
        }
        Ok(found)
    }
}

impl McpConfig {
    pub fn is_enabled(&self) -> bool {
        !self.disabled && self.enabled != Some(false)
    }

    pub fn names_old_transport(&self) -> bool {
        self.r#type == "sse"
            || self.transport == "sse"
            || self.url.as_ref().is_some_and(|url| url.trim_end_matches('/').ends_with("/sse"))
    }

    /// `typed` is the same entry with each scalar as it was typed, where that is known. No error quotes a value.
    pub fn read(entry: &Value, typed: Option<Self>) -> Result<Self, String> {
        let mut fields = entry.as_object().ok_or("it has to be keys with their values")?.clone();
        fields.retain(|_, value| !value.is_null());
        for key in fields.keys().filter(|key| !MAIN_KEYS.contains(&key.as_str()) && *key != "timeout") {
            if let Some(near) = MAIN_KEYS.iter().find(|own| strsim::damerau_levenshtein(own, &key.to_lowercase()) < 2) {
                return Err(format!("it has the unknown key `{key}`; did you mean `{near}`?"));
            }
        }
        let config = match typed {
            Some(config) => config,
            None => Self::of_fields(fields)?,
        };
        if config.command.is_some() == config.url.is_some() {
            return Err("it needs either a command or a url".to_owned());
        }
        Ok(config)
    }

    fn of_fields(mut fields: Map<String, Value>) -> Result<Self, String> {
        // Some clients only say with these that there is a sign-in.
        fields.retain(|key, value| !matches!(key.as_str(), "oauth" | "auth") || value.is_object());
        for (key, value) in &mut fields {
            if let Value::Object(named) = value {
                named.retain(|_, value| !value.is_null());
            }
            let texts: Vec<&mut Value> = match (key.as_str(), value) {
                ("args", Value::Array(items)) => items.iter_mut().collect(),
                ("env" | "headers", Value::Object(named)) => named.values_mut().collect(),
                _ => Vec::new(),
            };
            for text in texts.into_iter().filter(|text| text.is_number() || text.is_boolean()) {
                *text = text.to_string().into();
            }
        }
        let alone = |key: &String| Self::deserialize(serde_json::json!({ key: fields[key] }));
        if let Some(key) = fields.keys().find(|key| alone(key).is_err()) {
            return Err(format!("`{key}` has the wrong form. `args` is a list of texts, and `env` has a text by name"));
        }
        Self::deserialize(Value::Object(fields)).map_err(|error| error.to_string())
    }
}

/// YAML would read `1.10` as a number, so the text is read again for the scalars as they stand.
pub fn entries_in_yaml(entries: &BTreeMap<String, Value>, text: &str) -> McpEntries {
    let typed = |name: &str| {
        let under = |section: &str| {
            serde_saphyr::with_deserializer_from_str(text, |source| At(&[section, name]).deserialize(source)).ok()?
        };
        under("mcpServers").or_else(|| under("servers"))
    };
    entries.iter().map(|(name, entry)| (name.clone(), McpConfig::read(entry, typed(name)))).collect()
}

/// A whole file of Claude Code, Cursor or VS Code, with any comments. None if there is no such file.
pub fn entries_in_file(path: &Path) -> McpEntries {
    let read = || -> Result<McpEntries, String> {
        let text = read_text(path).map_err(|error| error.to_string())?;
        if text.trim().is_empty() {
            return Ok(McpEntries::new());
        }
        let file: Value = json5::from_str(&text).map_err(|error| format!("the file is not JSON ({error})"))?;
        let section = ["/mcpServers", "/servers", "/mcp/servers"].iter().find_map(|key| file.pointer(key)?.as_object());
        let is_entry = |entry: &Value| entry.get("command").or(entry.get("url")).is_some();
        let bare = file.as_object().filter(|all| all.values().all(is_entry));
        let is_by_project = section.is_none_or(Map::is_empty) && file.get("projects").is_some();
        let entries = section
            .or(bare)
            .filter(|_| !is_by_project)
            .ok_or("it needs its servers under `mcpServers` or `servers`, at its top")?;
        Ok(entries.iter().map(|(name, entry)| (name.clone(), McpConfig::read(entry, None))).collect())
    };
    if !path.exists() {
        return McpEntries::new();
    }
    read().unwrap_or_else(|problem| [(JSON_FILE_NAME.to_owned(), Err(problem))].into())
}
