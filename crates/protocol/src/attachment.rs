//! Attached files, and the folder on the user's own computer.

use super::{AttachmentId, FolderJobId, ImageRef};
use serde::{Deserialize, Serialize};

/// The tools reach what is not in the workspace under these names.
pub const ATTACHMENTS_ROOT: &str = "@attachments";
pub const LOCAL_ROOT: &str = "@local";
/// The built-in plugin that all of this belongs to.
pub const CLIENT_FILESYSTEM: &str = "client_filesystem";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Attachment {
    pub id: AttachmentId,
    /// No other attachment of the conversation has it.
    pub name: String,
    /// Of the file as it was uploaded.
    pub bytes: u64,
    pub image: Option<ImageRef>,
    /// What both the user and the model should know, such as which pages are scans.
    pub note: Option<String>,
    /// How much of its text goes into the message; set when that is sent.
    pub inline_bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct AttachmentView {
    pub attachment: Attachment,
    /// What the model gets.
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct UploadResponse {
    /// Null until the last piece.
    pub attachment: Option<Attachment>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct FolderParams {
    /// Null detaches the folder.
    pub name: Option<String>,
}

/// Paths are relative to the folder, with `/` between plain names; the folder itself is empty.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum FolderCall {
    Read {
        path: String,
    },
    /// Makes the file's folders too.
    Write {
        path: String,
        base64: String,
    },
    List {
        folders: Vec<String>,
    },
    /// `pattern` is a regular expression for one line. The search may stop after `limit` matches.
    Search {
        pattern: String,
        ignore_case: bool,
        paths: Vec<String>,
        limit: usize,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct FolderJob {
    pub id: FolderJobId,
    pub call: FolderCall,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct FolderWork {
    /// Null if none was waiting: ask again.
    pub job: Option<FolderJob>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct FolderResult {
    pub error: Option<String>,
    /// For `read`; null if there is no such file.
    pub base64: Option<String>,
    /// For `list`: one for each of the folders that exists.
    pub listings: Vec<FolderListing>,
    /// For `search`.
    pub matches: Vec<FolderMatch>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct FolderListing {
    pub path: String,
    pub files: Vec<String>,
    pub folders: Vec<String>,
    pub gitignore: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct FolderMatch {
    pub path: String,
    pub line: u64,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct Piece {
    pub name: String,
    /// Of the whole file.
    pub size: u32,
    /// Where this piece goes. Pieces are sent in order.
    pub offset: u32,
}
