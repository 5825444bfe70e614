//! Approvals: the request, the answer, and the rules.

use crate::{CallId, ConversationId, RequestId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum PermissionType {
    ShellCommand,
    FileWrite,
    FileRead,
    McpTool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct PermissionRequest {
    pub request_id: RequestId,
    pub call_id: CallId,
    pub permission_type: PermissionType,
    /// The whole command, or the path.
    pub target: String,
    pub diff: Option<String>,
    /// The digest of the file that `diff` was made against.
    pub base_digest: Option<String>,
    pub network: bool,
    pub unsandboxed: bool,
    /// Why there is no sandbox, where there is none.
    pub no_sandbox: Option<String>,
    pub concerns: Vec<Concern>,
    /// The rules that Allow All in this Conversation grants.
    pub similar: Vec<String>,
    /// Patterns for Create Rule, each part's from narrow to broad.
    pub suggestions: Vec<String>,
}

/// One reason for a verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Concern {
    pub reason: String,
    /// The bytes of the command that it is about.
    pub span: Option<(usize, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Deny,
    AllowOnce,
    AllowConversation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct AnswerParams {
    pub decision: Decision,
    /// A word to the model, with a denial.
    pub note: Option<String>,
    /// A rule to save with the answer: a deny rule with `deny`, else an allow rule.
    pub rule: Option<String>,
    /// With `allow_conversation`, the rules that the user was shown. If the request has others by now, it is refused.
    pub similar: Option<Vec<String>>,
}

/// The part of the approval settings that a user edits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct RuleSettings {
    pub revision: i64,
    pub auto_approve: bool,
    pub allow: Vec<String>,
    pub deny: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Permissions {
    #[serde(flatten)]
    pub rules: RuleSettings,
    /// Deny rules from codumentor.yaml.
    pub locked_deny: Vec<String>,
    pub no_sandbox: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct TryParams {
    pub tool: String,
    pub arguments: serde_json::Value,
    /// Whose grants and mode count.
    pub conversation_id: Option<ConversationId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct TryResponse {
    pub verdict: Verdict,
    pub reasons: Vec<Concern>,
}

/// A deny rule that matches a file in git, whose history no sandbox hides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct TrackedMatch {
    pub rule: String,
    pub path: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct RevokeParams {
    pub rule: String,
}
