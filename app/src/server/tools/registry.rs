//! Finding a tool by its name, among the built-in ones and those of MCP servers.

use super::{Call, Effect, Excerpt, Places, TOOLS, Tool, arguments, mcp};
use crate::server::plugins::mcp::Server;
use models::ToolSpec;
use protocol::{Heading, ToolIcon};
use serde_json::Value;
use std::sync::Arc;

/// A [`Tool`] without its types.
pub(super) struct Entry {
    spec: ToolSpec,
    effect: Effect,
    heading: fn(&Value) -> Heading,
    call: fn(&Value, &ToolSpec, &Places) -> Result<Call, String>,
}

impl Entry {
    pub fn of<T: Tool>() -> Self {
        let parameters = arguments::schema::<T::Arguments>();
        Self {
            spec: ToolSpec { name: T::NAME.to_owned(), description: T::DESCRIPTION.to_owned(), parameters },
            effect: T::EFFECT,
            heading: T::heading,
            call: |sent, spec, places| T::call(arguments::parse(sent, spec)?, places),
        }
    }
}

fn built_in(name: &str) -> Option<&'static Entry> {
    TOOLS.iter().find(|entry| entry.spec.name == name)
}

/// All the tools that the agent has at one moment.
pub struct Toolbox {
    pub servers: Vec<Arc<Server>>,
}

impl Toolbox {
    pub fn specs(&self) -> Vec<ToolSpec> {
        let mut specs: Vec<ToolSpec> = TOOLS.iter().map(|entry| entry.spec.clone()).collect();
        for server in &self.servers {
            specs.extend(server.tools());
        }
        specs
    }

    /// The error is for the model.
    pub fn call(&self, name: &str, sent: &Value, places: &Places) -> Result<Call, String> {
        if let Some(entry) = built_in(name) {
            return (entry.call)(sent, &entry.spec, places);
        }
        if let Some(server) = self.servers.iter().find(|server| server.tools().iter().any(|tool| tool.name == name)) {
            return mcp::call(server.clone(), name, sent);
        }
        let names: Vec<String> = self.specs().into_iter().map(|spec| spec.name).collect();
        Err(format!("There is no tool named {name}. The tools are {}.", names.join(", ")))
    }
}

pub fn sub_agent_specs() -> Vec<ToolSpec> {
    let reading = TOOLS.iter().filter(|entry| entry.effect == Effect::Reads);
    reading.map(|entry| entry.spec.clone()).collect()
}

/// Whether calls of a tool change nothing, and so may run side by side.
pub fn only_reads(name: &str) -> bool {
    built_in(name).is_some_and(|entry| entry.effect != Effect::Changes)
}

pub fn heading(name: &str, sent: &Value) -> Heading {
    match built_in(name) {
        Some(entry) => (entry.heading)(sent),
        None if name.starts_with("mcp__") => Heading { icon: ToolIcon::Plug, ..Heading::plain(name, sent) },
        None => Heading::plain(name, sent),
    }
}

/// A notice of the arguments that a built-in tool does not take. Models bring them from other agents' tools.
pub fn unused_arguments(name: &str, sent: &Value) -> Option<String> {
    let taken = &built_in(name)?.spec.parameters["properties"];
    let is_unused = |key: &&str| taken.get(key).is_none() && *key != "description";
    let unused: Vec<&str> = sent.as_object()?.keys().map(String::as_str).filter(is_unused).take(10).collect();
    if unused.is_empty() {
        return None;
    }
    Some(format!("\n[Ignored, as {name} has no such argument: {}.]", Excerpt::of(&unused.join(", "), 200)))
}
