//! What turns changed on disk, undoing that, and finding and forking what was said.

use super::{ConversationId, Millis, TurnId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct FileVersion {
    pub digest: String,
    /// With the bits that tell a file from a link and a folder.
    pub mode: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct FileChange {
    pub path: String,
    pub before: Option<FileVersion>,
    pub after: Option<FileVersion>,
    /// How many of the folders above it were made with it.
    pub new_folders: usize,
    #[serde(default, skip_serializing_if = "Author::is_turn")]
    pub author: Author,
    /// The paths whose files the call moved here, if the journal heard it do so.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moved_from: Vec<String>,
}

impl FileChange {
    /// One that the turn made, and that took no new folder.
    pub fn new(path: &str, before: Option<FileVersion>, after: Option<FileVersion>) -> Self {
        Self { path: path.to_owned(), before, after, new_folders: 0, author: Author::Turn, moved_from: Vec::new() }
    }
}

/// Whose a change is, from the most certain to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Author {
    #[default]
    Turn,
    /// It happened while a command ran, but may be anyone's. It is undone only if the user asks for it by name.
    Unknown,
    /// Someone else wrote to the file too while the command ran. It is not undone.
    Shared,
}

impl Author {
    fn is_turn(&self) -> bool {
        *self == Self::Turn
    }
}

/// What one call or one undo did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Changes {
    pub files: Vec<FileChange>,
    /// What it changed that cannot be restored, each with the reason.
    pub unsaved: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ChangedFile {
    /// That of a folder ends with a slash.
    pub path: String,
    pub added: usize,
    pub removed: usize,
    /// Only where the full diff is asked for.
    pub diff: Option<String>,
    #[serde(default, skip_serializing_if = "Author::is_turn")]
    pub author: Author,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ChangeSummary {
    pub files: Vec<ChangedFile>,
    pub unsaved: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct UndoParams {
    /// Say what would happen, and change nothing.
    #[serde(default)]
    pub preview: bool,
    /// The changes of unknown author that are to be undone too, by their paths.
    #[serde(default)]
    pub also: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct UndoOutcome {
    pub reverted: Vec<String>,
    /// Left as they are.
    pub conflicts: Vec<String>,
    /// Left too, as their author is unknown and `also` does not name them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<String>,
    pub unsaved: Vec<String>,
    /// In a preview: a job of the turn has changed files. It will be stopped first, and its changes reverted too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stops_jobs: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ForkParams {
    /// Takes the place of the turn's message. Without it, the fork ends with the turn.
    pub text: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct SearchHit {
    pub conversation_id: ConversationId,
    pub turn_id: TurnId,
    pub title: String,
    pub at: Millis,
    /// Text, in three parts: before the match, the match, and after it.
    pub snippet: Vec<String>,
    /// That of the item which has it.
    pub seq: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct SearchResponse {
    pub hits: Vec<SearchHit>,
    /// Whether there are older hits.
    pub has_more: bool,
    /// The conversations whose titles fit.
    pub titled: Vec<crate::ConversationSummary>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct DiffLines {
    /// All of the file's, or none if it is binary or long, or was edited by hand between the turn's changes.
    pub lines: Vec<DiffLine>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct DiffLine {
    /// Its number before the change, unless it was added.
    pub old: Option<usize>,
    pub new: Option<usize>,
    pub html: String,
}
