//! Approvals: the request, the answer, and the rules.

use crate::{CallId, ConversationId, EventBody, RequestId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum PermissionType {
    ShellCommand,
    FileWrite,
    FileRead,
    McpTool,
    NetworkHost,
}

/// How much a conversation's agent may do without a rule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    #[default]
    Ask,
    /// What stays in the checkout and its sandbox runs unasked.
    Sandboxed,
}

impl Approval {
    fn is_default(&self) -> bool {
        *self == Self::Ask
    }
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
    /// With `approval: sandboxed`, it would not have asked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub offers_sandboxed: bool,
    /// The command that asks, if it is running already and waits for the answer. The request ends when it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub running_command: Option<String>,
}

impl PermissionRequest {
    /// The event that closes it without a person's answer.
    pub fn resolved(&self, decision: Decision, why: String) -> EventBody {
        let request_id = self.request_id.clone();
        EventBody::PermissionResolved { request_id, call_id: self.call_id.clone(), decision, why, note: None }
    }

    /// Whether its call has yet to run.
    pub fn holds_a_call(&self) -> bool {
        self.running_command.is_none()
    }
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
    /// What the user's new conversations start with.
    #[serde(default, skip_serializing_if = "Approval::is_default")]
    pub default_approval: Approval,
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
    /// Whether `approval: sandboxed` can be chosen here.
    #[serde(default)]
    pub can_sandbox: bool,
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
