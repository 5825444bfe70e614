//! Citations, and the code that they open.

use crate::{ConversationId, MessageId, ProjectId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum CitationState {
    Unchanged,
    Moved,
    Changed,
    Unread,
    Missing,
    Unchecked,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Citation {
    pub message_id: MessageId,
    /// As the answer has it.
    pub label: String,
    pub path: String,
    pub start_line: usize,
    pub end_line: usize,
    pub state: CitationState,
    /// What the state alone does not say, such as why it is `missing`.
    pub note: Option<String>,
    /// The name that the answer knew, if the file has another now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
}

/// A citation as it was judged when its answer was given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct CheckedCitation {
    #[serde(flatten)]
    pub citation: Citation,
    pub seen: Option<Passage>,
}

/// Lines that the agent saw, and their neighbours, which tell equal passages apart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Passage {
    pub before: Vec<String>,
    pub lines: Vec<String>,
    pub after: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<SeenVersion>,
}

/// The text of a passage's file, which the store keeps so that later ones can be compared with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct SeenVersion {
    pub digest: String,
    /// Where the passage is in it.
    pub start_line: usize,
    /// Which files there were, by which a renamed file is told from a twin.
    pub census: Stored,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Stored {
    pub digest: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct CitationList {
    pub citations: Vec<Citation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct CitationDetail {
    pub citation: Citation,
    /// What the agent saw.
    pub then: Option<String>,
    pub now: Option<String>,
    /// For a changed citation, the hunks of a unified diff from `then` to `now`, with the file's line numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct FilePage {
    pub path: String,
    pub total_lines: usize,
    /// Each line's HTML, from the line asked for.
    pub lines: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct PathList {
    pub paths: Vec<String>,
    /// Whether there are more than one answer holds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_more: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct CodeSearchParams {
    /// A question, or a name.
    #[serde(default)]
    pub q: String,
    /// Another than the first.
    pub project: Option<ProjectId>,
    /// In its checkout.
    pub conversation: Option<ConversationId>,
    /// In every other project too.
    #[serde(default)]
    pub all: bool,
    /// Answer with `indexing` instead of waiting for an index.
    #[serde(default)]
    pub quick: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct CodeHits {
    /// The best first.
    pub hits: Vec<CodeHit>,
    /// How far an index is that a `quick` search did not wait for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub indexing: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct CodeHit {
    pub project: ProjectId,
    pub path: String,
    pub start_line: usize,
    pub end_line: usize,
    /// The line that says most of what was asked.
    pub line: String,
    pub is_guide: bool,
}

impl CitationState {
    pub const ALL: [Self; 6] =
        [Self::Unchanged, Self::Moved, Self::Changed, Self::Unread, Self::Missing, Self::Unchecked];

    pub fn word(self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::Moved => "moved",
            Self::Changed => "changed",
            Self::Unread => "unread",
            Self::Missing => "missing",
            Self::Unchecked => "unchecked",
        }
    }

    /// These promise that the agent saw the code, never that its claim about it is true.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Unchanged => "The agent saw these lines, and they are unchanged.",
            Self::Moved => "The agent saw these lines, and they have moved since.",
            Self::Changed => "These lines have changed since the agent saw them.",
            Self::Unread => "The agent never saw these lines.",
            Self::Missing => "There is no such file or line.",
            Self::Unchecked => "The agent saw these lines, but they cannot be compared with the file now.",
        }
    }

    pub fn is_doubtful(self) -> bool {
        matches!(self, Self::Changed | Self::Unread | Self::Missing)
    }
}
