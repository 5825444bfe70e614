//! An entry of `mcpServers`, in the shape that other clients use too.

use anyhow::Context;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpConfig {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub timeout_s: Option<u32>,
    pub disabled: bool,
    // Other clients' keys, which are passed over.
    #[serde(alias = "transport", alias = "transportType")]
    r#type: Value,
    description: Value,
    #[serde(rename = "autoApprove")]
    auto_approve: Value,
    #[serde(rename = "alwaysAllow")]
    always_allow: Value,
    timeout: Value,
}

impl McpConfig {
    pub fn check(&self, name: &str) -> Result<(), String> {
        if !super::is_id(name) || name.len() > 24 || name.contains("__") {
            return Err(format!("the MCP server “{name}” needs a name of up to 24 letters, digits, - or single _"));
        }
        if self.command.is_some() == self.url.is_some() {
            return Err(format!("the MCP server {name} needs either a command or a url"));
        }
        Ok(())
    }
}

/// With each `${NAME}` taken from the server's environment.
pub fn with_variables(text: &str) -> anyhow::Result<String> {
    let Some((before, (name, after))) =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    else {
        return Ok(text.to_owned());
    };
    let value = std::env::var(name).ok().with_context(|| format!("the variable {name} is not set"))?;
    Ok(format!("{before}{value}{}", with_variables(after)?))
}
