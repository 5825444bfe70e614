//! The tools that a server lists, each read by itself so that a bad one spoils no other.

use super::{names, schema};
use anyhow::Context;
use models::ToolSpec;
use rmcp::model::{ClientRequest, CustomRequest};
use rmcp::{Peer, RoleClient};
use serde_json::{Value, json};
use std::collections::HashSet;
use support::clip;

const MAX_OFFERED: usize = 1000;
const MAX_PAGES: usize = 1000;
const MAX_DESCRIPTION_BYTES: usize = 4000;

#[derive(Clone)]
pub struct Tool {
    /// As the model sees it.
    pub spec: ToolSpec,
    /// On the server.
    pub own_name: String,
    /// Why it cannot be offered.
    pub problem: Option<String>,
}

pub async fn list(peer: &Peer<RoleClient>, server: &str) -> anyhow::Result<Vec<Tool>> {
    let mut listed: Vec<Value> = Vec::new();
    let mut params = json!({});
    for _ in 0..MAX_PAGES {
        let request = ClientRequest::CustomRequest(CustomRequest::new("tools/list", Some(params)));
        let mut page = serde_json::to_value(peer.send_request(request).await?)?;
        listed.append(page.get_mut("tools").and_then(Value::as_array_mut).context("it gave no list of tools")?);
        match page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) {
            Some(cursor) => params = json!({ "cursor": cursor }),
            None => return Ok(read(&listed, server)),
        }
    }
    anyhow::bail!("its list of tools does not end within {MAX_PAGES} pages")
}

fn read(listed: &[Value], server: &str) -> Vec<Tool> {
    // A name that is listed twice can be called only as one tool.
    let mut seen = HashSet::new();
    let listed: Vec<&Value> = listed.iter().filter(|tool| seen.insert(tool["name"].as_str())).collect();
    let own_names: Vec<&str> = listed.iter().map(|tool| tool["name"].as_str().unwrap_or_default()).collect();
    let mut tools = Vec::new();
    for (position, name) in names::tool_names(server, &own_names).into_iter().enumerate() {
        let own_name = own_names[position].to_owned();
        let parameters = match position {
            _ if own_name.is_empty() => Err("It has no name.".to_owned()),
            MAX_OFFERED.. => Err(format!("Only the first {MAX_OFFERED} tools of a server are offered.")),
            _ => schema::portable(&listed[position]["inputSchema"]),
        };
        let description = clip(listed[position]["description"].as_str().unwrap_or_default(), MAX_DESCRIPTION_BYTES);
        let problem = parameters.as_ref().err().cloned();
        tools.push(Tool {
            spec: ToolSpec { name, description, parameters: parameters.unwrap_or_default() },
            own_name,
            problem,
        });
    }
    tools
}
