//! Finding a tool by its name, among the built-in ones and those of MCP servers.

use super::mending::{self, Dialects, Fields};
use super::question::Question;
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
    resumes: bool,
    heading: fn(&Value) -> Heading,
    dialects: Dialects,
    call: fn(Fields, &ToolSpec, &Places) -> Result<Call, String>,
}

impl Entry {
    pub fn of<T: Tool>() -> Self {
        let parameters = arguments::schema::<T::Arguments>();
        Self {
            spec: ToolSpec { name: T::NAME.to_owned(), description: T::DESCRIPTION.to_owned(), parameters },
            effect: T::EFFECT,
            resumes: T::RESUMES,
            heading: T::heading,
            dialects: T::DIALECTS,
            call: |sent, spec, places| T::call(arguments::parse(sent, spec)?, places),
        }
    }

    fn mend(&self, sent: &Value) -> Result<Fields, String> {
        let fields = sent.as_object().ok_or_else(|| arguments::NOT_AN_OBJECT.to_owned());
        let mended = fields.and_then(|fields| mending::mend(fields, &self.spec.parameters, &self.dialects));
        mended.map_err(|problem| arguments::misuse(&problem, &self.spec))
    }
}

/// The call that a model meant, as the log, the hooks and the gate then see it. One that cannot be mended stays as it
/// is, and is refused with the reason when its turn comes.
pub fn as_meant(name: String, sent: Value, offered: &[ToolSpec]) -> (String, Value) {
    let name = meant_name(&name, offered).map_or(name, str::to_owned);
    let mended = built_in(&name).and_then(|entry| entry.mend(&sent).ok());
    (name, mended.map_or(sent, Value::Object))
}

pub fn meant_name<'a>(name: &str, offered: &'a [ToolSpec]) -> Option<&'a str> {
    if let Some(exact) = offered.iter().find(|spec| spec.name == name) {
        return Some(&exact.name);
    }
    let bare = mending::bare_name(name);
    let is_meant =
        |entry: &&Entry| mending::is_among(&entry.spec.name, bare) || mending::is_among(entry.dialects.names, bare);
    if let Some(entry) = TOOLS.iter().find(is_meant) {
        return Some(&entry.spec.name);
    }
    let mut alike = offered.iter().filter(|spec| mending::is_among(&spec.name, bare));
    alike.next().filter(|_| alike.next().is_none()).map(|spec| spec.name.as_str())
}

fn built_in(name: &str) -> Option<&'static Entry> {
    TOOLS.iter().find(|entry| entry.spec.name == name)
}

/// All the tools that the agent has at one moment.
pub struct Toolbox {
    pub servers: Vec<Arc<Server>>,
    /// Someone is there to answer them.
    pub takes_questions: bool,
}

impl Toolbox {
    pub fn specs(&self) -> Vec<ToolSpec> {
        let is_offered = |spec: &&ToolSpec| self.takes_questions || spec.name != Question::NAME;
        let mut specs: Vec<ToolSpec> = TOOLS.iter().map(|entry| &entry.spec).filter(is_offered).cloned().collect();
        for server in &self.servers {
            specs.extend(server.tools());
        }
        specs
    }

    /// The error is for the model.
    pub fn call(&self, name: &str, sent: &Value, places: &Places) -> Result<Call, String> {
        if let Some(entry) = built_in(name) {
            return (entry.call)(entry.mend(sent)?, &entry.spec, places);
        }
        if let Some((server, own_name)) = self.servers.iter().find_map(|server| Some((server, server.own_name(name)?)))
        {
            return mcp::call(server.clone(), name, own_name, sent);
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

/// Whether a call may change the checkout. One of a tool that is not known to leave it alone may.
pub fn needs_own_checkout(name: &str) -> bool {
    !only_reads(name) && name != Question::NAME && name != super::todo::Todo::NAME
}

pub fn resumes(name: &str) -> bool {
    built_in(name).is_some_and(|entry| entry.resumes)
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
    let unremarkable = ["description", "explanation", "justification", "-n", "expected_replacements"];
    let is_unused = |key: &&str| taken.get(key).is_none() && !unremarkable.contains(key);
    let unused: Vec<&str> = sent.as_object()?.keys().map(String::as_str).filter(is_unused).take(10).collect();
    if unused.is_empty() {
        return None;
    }
    Some(format!("\n[Ignored, as {name} has no such argument: {}.]", Excerpt::of(&unused.join(", "), 200)))
}
