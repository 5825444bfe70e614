//! What the agent can do. A tool is one file that implements [`Tool`], and one line of [`TOOLS`].

mod arguments;
mod call;
mod change;
mod context;

mod edit;
mod explore;
mod fetch;
mod glob;
mod grep;
mod grep_lines;
mod hints;
mod history;
mod job;
mod listing;
mod mcp;
mod mending;
mod outline;
mod path_pattern;
mod question;
mod read;
mod registry;
mod replacement;
mod search;
mod seen_files;
mod shell;
mod shell_output;
mod todo;
mod write;

pub use arguments::Places;
pub use call::Call;
pub use change::Change;
pub use context::{Context, SubAgent, Workbench};
pub use listing::Excerpt;
pub use question::answered;
pub use registry::{
    Toolbox, as_meant, heading, meant_name, needs_own_checkout, only_reads, resumes, sub_agent_specs, unused_arguments,
};
pub use seen_files::SeenFiles;
pub use todo::as_text as todos_as_text;

use mending::Dialects;
use protocol::{Heading, ToolCompletion};
use registry::Entry;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::LazyLock;

/// The built-in tools, in the order in which a model is offered them.
static TOOLS: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    vec![
        Entry::of::<read::Read>(),
        Entry::of::<search::Search>(),
        Entry::of::<grep::Grep>(),
        Entry::of::<glob::Glob>(),
        Entry::of::<outline::Outline>(),
        Entry::of::<history::History>(),
        Entry::of::<write::Write>(),
        Entry::of::<edit::Edit>(),
        Entry::of::<shell::Shell>(),
        Entry::of::<job::Job>(),
        Entry::of::<explore::Explore>(),
        Entry::of::<fetch::Fetch>(),
        Entry::of::<todo::Todo>(),
        Entry::of::<question::Question>(),
    ]
});

/// The most that one result may hold, whatever the model's window.
pub const MAX_RESULT_BYTES: usize = 40_000;

/// An error is text for the model, and says how to do better.
type Outcome = Result<ToolCompletion, String>;

trait Tool {
    const NAME: &str;
    /// For the model, which is sent it with every request.
    const DESCRIPTION: &str;
    const EFFECT: Effect;
    /// A call that a crash broke off is made again, as it takes up from the log and repeats no effect.
    const RESUMES: bool = false;
    const DIALECTS: Dialects = Dialects::NONE;

    /// The model is sent their schema, with each field's doc comment as its description.
    type Arguments: DeserializeOwned + JsonSchema;

    /// The line on its card. The arguments are as the model sent them, so they may be wrong.
    fn heading(arguments: &Value) -> Heading;

    /// Says what access the call needs, and what it does once that has been granted. This itself touches nothing.
    fn call(arguments: Self::Arguments, places: &Places) -> Result<Call, String>;
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    /// Its calls run side by side, and a sub-agent has it too.
    Reads,
    /// Its calls run side by side, and only the agent itself has it.
    Attends,
    /// Its calls run one at a time, in order.
    Changes,
}
