//! Requests and answers of the conversation routes.

use super::{AttachmentId, ConversationId, Event, Millis, Mode, TurnId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ConversationSummary {
    pub id: ConversationId,
    pub title: String,
    pub created_at: Millis,
    pub updated_at: Millis,
    pub activity: Activity,
    #[serde(default)]
    pub shared: bool,
    #[serde(default)]
    pub project: crate::ProjectId,
    /// Its branch has changes that have not landed.
    #[serde(default)]
    pub unlanded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Idle,
    Running,
    /// For an approval, or the answer to a question.
    Waiting,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ConversationList {
    pub conversations: Vec<ConversationSummary>,
    /// Pass as `?cursor=` for the next page.
    pub next_cursor: Option<String>,
    /// The one that `?also=` names, on whichever page it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub also: Option<ConversationSummary>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ConversationParams {
    pub title: Option<String>,
    pub mode: Option<Mode>,
    pub model: Option<String>,
    pub approval: Option<crate::Approval>,
    pub effort: Option<crate::Effort>,
    /// Only for a new conversation. By default the workspace that the server started in.
    pub project: Option<crate::ProjectId>,
    /// Only for a new conversation. By default its project's choice.
    pub checkout: Option<crate::CheckoutKind>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct TurnParams {
    #[serde(default)]
    pub text: String,
    /// Instead of text: pick up where the last turn stopped.
    #[serde(default)]
    pub resume: bool,
    pub idempotency_key: Option<String>,
    /// The ids of uploaded files.
    #[serde(default)]
    pub attachments: Vec<AttachmentId>,
    /// Nobody will answer a request for approval, so what would ask is denied.
    #[serde(default)]
    pub unattended: bool,
    /// The sender can answer the agent's questions.
    #[serde(default)]
    pub questions: bool,
    /// The conversation goes into this mode when the turn starts, and not before.
    pub mode: Option<Mode>,
    /// The turn whose plan this message starts the work on, in Work mode. Without text, the plan is taken as it is.
    pub plan: Option<TurnId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ShareParams {
    pub shared: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct TurnResponse {
    pub turn_id: TurnId,
}

/// Changes a queued message.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct QueuedParams {
    pub text: Option<String>,
    /// Join the running turn at its next step, or start at once if none runs.
    #[serde(default)]
    pub send_now: bool,
    /// While this is true, neither the message nor any behind it starts. Any other change lets it go.
    #[serde(default)]
    pub hold: bool,
}

/// Events for a client that holds no stream open.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct EventPage {
    pub events: Vec<Event>,
    pub last_seq: i64,
    pub build: String,
    /// If they were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revisions: Option<crate::Revisions>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Heartbeat {
    /// Changes when the server is upgraded, which tells a page to reload.
    pub build: String,
    /// If they were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revisions: Option<crate::Revisions>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct CodeBlock {
    pub language: String,
    pub code: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct HighlightParams {
    pub blocks: Vec<CodeBlock>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct HighlightResponse {
    /// Per block, its HTML, or null where it stays plain.
    pub blocks: Vec<Option<String>>,
}

/// The body of an answer that has nothing to say.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Empty {}
