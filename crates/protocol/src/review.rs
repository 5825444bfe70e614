//! Looking over a conversation's changes, checking them, and landing them.

use crate::{CommentId, DiffLine, FileVersion};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Review {
    /// Null in place.
    pub branch: Option<String>,
    pub target: Option<String>,
    /// What the files are compared with, and what they are now. Null in place.
    pub base: Option<String>,
    pub tree: Option<String>,
    pub files: Vec<ReviewedFile>,
    /// Changed, but secret-looking, denied, over 100 MB or a repository of its own. These do not land.
    pub left_out: Vec<String>,
    pub checks: Vec<Check>,
    /// With the target.
    pub conflicts: Vec<String>,
    /// The target's newest commit, if the branch lacks it.
    pub behind: Option<String>,
    /// The newest commit that the branch took from the target, if the target has dropped it since.
    pub dropped: Option<String>,
    /// With other branches that have not landed.
    pub clashes: Vec<Clash>,
    pub comments: Vec<Comment>,
    pub stale_guides: Vec<crate::StaleGuide>,
    pub is_landing: bool,
    pub has_forge: bool,
    /// To run on the server's machine, each after its purpose.
    pub commands: Vec<(String, String)>,
    /// `review/editor` would add a command that opens its folder.
    pub offers_editor: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ReviewedFile {
    pub path: String,
    /// Of a renamed file.
    pub old_path: Option<String>,
    pub status: FileStatus,
    pub added: usize,
    pub removed: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    Added,
    #[default]
    Modified,
    Deleted,
    Renamed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Check {
    pub name: String,
    pub command: String,
    pub state: CheckState,
    /// Its start and its end.
    pub output: String,
    /// The target's commit, if it ran on the merge with that.
    pub merged_with: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    #[default]
    NotRun,
    Running,
    Passed,
    Failed,
    /// The files have changed since it ran.
    Stale,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Clash {
    pub branch: String,
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct CommentParams {
    pub path: String,
    /// In the file as it is now, counted from 1.
    pub line: usize,
    pub text: String,
    /// From the diff. If the file has changed since, the line may be another, and the comment is refused.
    pub digest: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Comment {
    pub id: CommentId,
    pub path: String,
    /// Where its line is now.
    pub line: usize,
    pub quote: String,
    pub text: String,
    /// Its line has been changed or removed since.
    pub is_outdated: bool,
}

/// One file of a review.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "schema", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct FileQuery {
    pub path: String,
    pub old_path: Option<String>,
    /// The review's.
    pub base: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ReviewDiff {
    /// All of the file's, or none if it is binary or long.
    pub lines: Vec<DiffLine>,
    /// A unified diff, or a note, where there are no lines.
    pub plain: String,
    /// Of the file as it is now; empty if there is none.
    pub digest: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct RevertParams {
    #[serde(flatten)]
    pub file: FileQuery,
    /// Which run of changed lines, counted from 0. Without it, the whole file.
    pub hunk: Option<usize>,
    /// From the diff. If the file has changed since, nothing is reverted.
    pub digest: String,
}

/// Send it to `review/restore` to take the revert back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Reverted {
    pub path: String,
    pub was: Option<FileVersion>,
    pub digest: String,
    /// Of a rename: the old path, and the digest of what was put back there.
    pub brought_back: Option<(String, String)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct SeenParams {
    /// The review's.
    pub tree: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct LandParams {
    /// For the commit of what is uncommitted. By default the conversation's title.
    pub message: Option<String>,
    /// The review's. If the branch has other files by its turn in the queue, nothing lands.
    pub tree: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Landed {
    pub commit: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct PullRequest {
    pub url: String,
}
