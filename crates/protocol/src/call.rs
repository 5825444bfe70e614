//! What a tool says of a call as data: how its card is headed, and which lines it showed the model.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The one line that stands for a call, such as "Read src/main.rs".
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Heading {
    pub icon: ToolIcon,
    pub verb: String,
    pub target: String,
}

impl Heading {
    pub fn new(icon: ToolIcon, verb: &str, target: impl Into<String>) -> Self {
        Self { icon, verb: verb.to_owned(), target: target.into() }
    }

    /// For a tool of which nothing is known but its name.
    pub fn plain(name: &str, arguments: &Value) -> Self {
        Self::new(ToolIcon::Other, name, arguments.to_string())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum ToolIcon {
    File,
    Search,
    Folder,
    NewFile,
    Edit,
    Terminal,
    Outline,
    Explore,
    History,
    Web,
    Question,
    Todo,
    Plug,
    #[default]
    #[serde(other)]
    Other,
}

/// What the model knows of a file's lines from one call. Citations are checked against these. Text that the
/// call's `result` holds is not repeated: it is given by its place there, in bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shown {
    /// Lines that follow each other in the file. Each runs from its start to the next line feed.
    Lines { path: String, first_line: usize, starts: Vec<usize> },
    /// A line that was too long to show whole.
    LineStart { path: String, line: usize, start: usize, end: usize },
    /// All of a file, as the model wrote it.
    Written { path: String, text: String },
    /// A change that the model made, which renumbers what it saw before.
    Edited { path: String, diff: String },
    /// The call's result is this command's output, which may quote any file.
    Output { command: String },
}
