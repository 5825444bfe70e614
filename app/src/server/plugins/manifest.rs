//! plugin.json.

use crate::server::config::{McpConfig, McpEntries, is_id, read_text};
use protocol::{ExtensionUi, SDK_VERSION};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;

pub const FILE_NAME: &str = "plugin.json";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub plugin_id: String,
    pub name: String,
    pub version: String,
    pub description: String,
    pub event_types: Vec<String>,
    pub hooks: BTreeMap<Hook, Vec<String>>,
    pub hook_timeout_s: Option<u32>,
    #[serde(rename = "mcpServers", deserialize_with = "each_by_itself")]
    pub mcp_servers: McpEntries,
    pub ui: Option<ExtensionUi>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Hook {
    TurnStart,
    BeforeTool,
    AfterTool,
    TurnEnd,
}

fn each_by_itself<'de, Source: serde::Deserializer<'de>>(source: Source) -> Result<McpEntries, Source::Error> {
    let entries = BTreeMap::<String, serde_json::Value>::deserialize(source)?;
    Ok(entries.into_iter().map(|(name, entry)| (name, McpConfig::read(&entry, None))).collect())
}

fn is_element(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.contains('-')
        && is_id(name)
        && !name.contains(char::is_uppercase)
}

impl Manifest {
    pub fn read(folder: &Path) -> Result<Self, String> {
        read_text(&folder.join(FILE_NAME)).map_err(|error| error.to_string()).and_then(|text| Self::parse(&text))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let manifest: Self = serde_json::from_str(text).map_err(|error| error.to_string())?;
        if !is_id(&manifest.plugin_id) {
            return Err("plugin_id must have from 1 to 40 letters, digits, _ or -".to_owned());
        }
        if manifest.hooks.values().any(Vec::is_empty) {
            return Err(r#"a hook is a program and its arguments, such as ["python3", "hook.py"]"#.to_owned());
        }

        Ok(manifest)
    }

    /// Drops the renderers that cannot be registered, and says what is wrong with the UI.
    pub fn check_ui(&mut self, taken_languages: &mut Vec<String>) -> Vec<String> {
        let Some(ui) = &mut self.ui else { return Vec::new() };
        ui.bundle_url = format!("/ui/extensions/plugins/{}/index.js", self.plugin_id);
        if !ui.is_compatible() {
            return vec![format!(
                "Its UI is for sdk_version “{}”, and this Codumentor has {SDK_VERSION}.",
                ui.sdk_version
            )];
        }
        let bad_name = |name: &str| {
            format!("“{name}” is no name for a custom element: use lower case and a hyphen, as in x-hello-card.")
        };
        let mut problems: Vec<String> =
            ui.custom_elements.extract_if(.., |name| !is_element(name)).map(|name| bad_name(&name)).collect();
        ui.markdown_renderers.retain_mut(|renderer| {
            renderer.language = renderer.language.to_lowercase();
            let problem = match &renderer.language {
                language if !is_id(language) => {
                    format!("“{language}” is no language for a renderer: use letters, digits, _ or -.")
                }
                language if taken_languages.contains(language) => {
                    format!("Another plugin renders “{language}” already.")
                }
                _ if !is_element(&renderer.element) => bad_name(&renderer.element),
                language => {
                    taken_languages.push(language.clone());
                    return true;
                }
            };
            problems.push(problem);
            false
        });
        problems
    }
}
