//! What the agent can do. A tool says what access it needs, and runs only once that is judged.

mod change;
mod definitions;
mod edit;
mod glob;
mod grep;
mod hints;
mod mcp;
mod outline;
mod read;
mod shell;
mod write;

pub use change::Change;

use super::App;
use super::files::Files;
use super::plugins::mcp::Server;
use super::store::Conversation;
use approvals::{Access, Policy};
use models::ToolSpec;
use protocol::{ToolCompletion, ToolStatus};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;
use workspace::{Workspace, WorkspacePath};

/// The most that one result may hold, whatever the model's window.
pub const MAX_RESULT_BYTES: usize = 40_000;

/// An error is text for the model, and says how to do better.
type Outcome = Result<ToolCompletion, String>;

#[derive(Clone)]
pub struct Context {
    pub app: Arc<App>,
    pub conversation: Conversation,
    pub turn_id: String,
    pub call_id: String,
    pub cancel: CancellationToken,
    pub policy: Arc<Policy>,
    /// The digest of each file as the model last saw it.
    pub seen: Arc<HashMap<String, String>>,
    /// Secret-looking files that the user let this command read.
    pub revealed: Vec<PathBuf>,
    pub max_bytes: usize,
}

impl Context {
    fn files(&self) -> Files<'_> {
        Files { app: &self.app, conversation: &self.conversation, turn_id: Some(&self.turn_id) }
    }

    /// The call has had its effect by now, and its result must say so whatever becomes of this.
    async fn record(&self, recording: super::checkpoints::Recording) {
        if let Err(error) = recording.store(&self.app, &self.conversation, &self.turn_id).await {
            tracing::warn!("A change cannot be undone: {error}");
        }
    }

    fn success(&self, result: String, summary: impl Into<String>) -> ToolCompletion {
        ToolCompletion { summary: summary.into(), ..ToolCompletion::new(&self.call_id, ToolStatus::Success, result) }
    }
}

#[derive(Clone)]
pub enum Call {
    Read(read::Read),
    Grep(grep::Grep),
    Glob(glob::Glob),
    Write(write::Write),
    Edit(edit::Edit),
    Shell(shell::Shell),
    Outline(outline::Outline),
    Mcp(mcp::Mcp),
    /// With its task. The agent runs it, as it takes a model.
    Explore(String),
}

/// What a sub-agent gets.
pub fn reading_specs() -> Vec<ToolSpec> {
    vec![read::spec(), grep::spec(), glob::spec(), outline::spec()]
}

pub fn specs() -> Vec<ToolSpec> {
    let task = [("task", "string", "What to find out; the sub-agent knows nothing else")];
    let explore = spec("Explore", "Hand a broad search to a sub-agent that only reads, and get its report.", 1, &task);
    reading_specs().into_iter().chain([write::spec(), edit::spec(), shell::spec(), explore]).collect()
}

/// A notice of the arguments that a built-in tool does not take. Models bring them from other agents' tools.
pub fn unused_arguments(name: &str, arguments: &Value) -> Option<String> {
    let spec = specs().into_iter().find(|spec| spec.name == name)?;
    let is_unused = |key: &&str| spec.parameters["properties"].get(key).is_none() && *key != "description";
    let unused: Vec<&str> = arguments.as_object()?.keys().map(String::as_str).filter(is_unused).take(10).collect();
    (!unused.is_empty())
        .then(|| format!("\n[Ignored, as {name} has no such argument: {}.]", shorten(&unused.join(", "), 200)))
}

/// Whether calls of a tool change nothing, and so may run side by side.
pub fn only_reads(name: &str) -> bool {
    matches!(name, "Read" | "Grep" | "Glob" | "Outline" | "Explore")
}

impl Call {
    pub fn parse(
        name: &str,
        arguments: &Value,
        workspace: &Workspace,
        servers: &[Arc<Server>],
    ) -> Result<Self, String> {
        if let Some(server) = servers.iter().find(|server| server.tools().iter().any(|tool| tool.name == name)) {
            let arguments =
                arguments.as_object().ok_or("The arguments are not a valid JSON object. Nothing was run.")?.clone();
            return Ok(Self::Mcp(mcp::Mcp { server: server.clone(), name: name.to_owned(), arguments }));
        }
        let specs = specs();
        let Some(spec) = specs.iter().find(|spec| spec.name == name) else {
            let names: Vec<String> = specs
                .into_iter()
                .chain(servers.iter().flat_map(|server| server.tools()))
                .map(|spec| spec.name)
                .collect();
            return Err(format!("There is no tool named {name}. The tools are {}.", names.join(", ")));
        };
        let arguments = Arguments { value: arguments, spec, workspace };
        Ok(match name {
            "Read" => Self::Read(read::Read::parse(&arguments)?),
            "Grep" => Self::Grep(grep::Grep::parse(&arguments)?),
            "Glob" => Self::Glob(glob::Glob::parse(&arguments)?),
            "Outline" => Self::Outline(outline::Outline::parse(&arguments)?),
            "Explore" => Self::Explore(arguments.required("task")?),
            "Write" => Self::Write(write::Write::parse(&arguments)?),
            "Edit" => Self::Edit(edit::Edit::parse(&arguments)?),
            _ => Self::Shell(shell::Shell::parse(&arguments)?),
        })
    }

    pub fn access(&self) -> Access {
        match self {
            Self::Read(read) => Access::Read(read.path.clone()),
            Self::Grep(grep) => Access::Read(grep.path.clone()),
            Self::Glob(glob) => Access::Read(glob.folder.clone()),
            Self::Outline(outline) => Access::Read(outline.path.clone()),
            Self::Explore(_) => Access::Nothing,
            Self::Mcp(mcp) => {
                Access::Mcp { name: mcp.name.clone(), arguments: format!("{:#}", Value::Object(mcp.arguments.clone())) }
            }
            Self::Write(write) => Access::Write(write.path.clone()),
            Self::Edit(edit) => Access::Edit(edit.path.clone()),
            Self::Shell(shell) => Access::Shell(shell.access.clone()),
        }
    }

    /// What the call would do to its file, if it is one that writes. Changes nothing.
    pub async fn plan(&self, context: &Context) -> Result<Option<Change>, String> {
        match self {
            Self::Write(write) => write.plan(context).await.map(Some),
            Self::Edit(edit) => edit.plan(context).await.map(Some),
            _ => Ok(None),
        }
    }

    /// `change` is what [`Self::plan`] gave.
    pub async fn run(self, change: Option<Change>, context: Context) -> ToolCompletion {
        let call_id = context.call_id.clone();
        let outcome = match (self, change) {
            (_, Some(change)) => change.apply(&context).await,
            (Self::Read(read), _) => read.run(context).await,
            (Self::Grep(grep), _) => grep.run(context).await,
            (Self::Glob(glob), _) => glob.run(context).await,
            (Self::Shell(shell), _) => shell.run(context).await,
            (Self::Outline(outline), _) => outline.run(context).await,
            (Self::Mcp(mcp), _) => mcp.run(context).await,
            (Self::Write(_) | Self::Edit(_) | Self::Explore(_), None) => {
                Err("The call was not prepared. Try again.".to_owned())
            }
        };
        outcome.unwrap_or_else(|error| ToolCompletion::new(&call_id, ToolStatus::Error, error))
    }
}

/// A call's arguments, with errors that show the model what the tool takes.
struct Arguments<'a> {
    value: &'a Value,
    spec: &'a ToolSpec,
    workspace: &'a Workspace,
}

impl Arguments<'_> {
    fn optional<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, String> {
        let Some(value) = self.value.get(name).filter(|value| !value.is_null()) else { return Ok(None) };
        // Small models put numbers and booleans in quotes.
        let unquoted = || value.as_str().and_then(|text| serde_json::from_str(text).ok());
        let parsed = T::deserialize(value).or_else(|error| unquoted().ok_or(error));
        parsed.map(Some).map_err(|error| self.misuse(&format!("`{name}` is wrong: {error}")))
    }

    fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T, String> {
        let problem = if self.value.is_object() {
            format!("`{name}` is missing")
        } else {
            "The arguments are not a valid JSON object, or are nested over 64 levels deep".to_owned()
        };
        self.optional(name)?.ok_or_else(|| self.misuse(&problem))
    }

    fn resolve(&self, path: &str) -> Result<WorkspacePath, String> {
        self.workspace.resolve(path).map_err(|error| format!("The path cannot be used: {error}."))
    }

    fn path(&self) -> Result<WorkspacePath, String> {
        self.resolve(&self.required::<String>("path")?)
    }

    fn misuse(&self, problem: &str) -> String {
        let properties = self.spec.parameters["properties"].as_object().into_iter().flatten();
        let taken: Vec<String> = properties
            .map(|(name, schema)| format!("{name} ({})", schema["type"].as_str().unwrap_or_default()))
            .collect();
        format!("{problem}. Nothing was run. {} takes: {}.", self.spec.name, taken.join(", "))
    }
}

/// Each parameter is its name, type and description; the first `required` of them must be given.
fn spec(name: &str, description: &str, required: usize, parameters: &[(&str, &str, &str)]) -> ToolSpec {
    let property = |(name, kind, description): &(&str, &str, &str)| {
        ((*name).to_owned(), json!({ "type": kind, "description": description }))
    };
    let properties: serde_json::Map<_, _> = parameters.iter().map(property).collect();
    let required: Vec<&str> = parameters[..required].iter().map(|(name, ..)| *name).collect();
    let parameters = json!({ "type": "object", "properties": properties, "required": required });
    ToolSpec { name: name.to_owned(), description: description.to_owned(), parameters }
}

/// Starts the notice at the end of a line that is cut.
pub const SHORTENED: &str = "[… ";
/// Stands for the start of a line that is shown from further on.
pub const SKIPPED: &str = "[…] ";

/// A line as it is shown: cut where it is longer than anyone reads, as minified code is.
pub fn shorten(line: &str, max_bytes: usize) -> std::borrow::Cow<'_, str> {
    if line.len() <= max_bytes {
        return line.into();
    }
    let kept = line.floor_char_boundary(max_bytes);
    format!("{}{SHORTENED}{} more bytes in this line]", &line[..kept], line.len() - kept).into()
}

/// As [`shorten`], from a byte of the line on.
fn shorten_from(line: &str, from: usize, max_bytes: usize) -> String {
    let from = line.floor_char_boundary(from);
    format!("{}{}", if from > 0 { SKIPPED } else { "" }, shorten(&line[from..], max_bytes))
}
