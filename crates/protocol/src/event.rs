//! The events of a conversation's log.

use super::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Event {
    pub seq: i64,
    pub turn_id: Option<TurnId>,
    pub at: Millis,
    #[serde(flatten)]
    #[cfg_attr(feature = "schema", schema(value_type = super::envelope::Envelope))]
    pub body: EventBody,
}

/// On the wire it is `type` and `data`: see envelope.rs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub enum EventBody {
    #[serde(rename = "conversation.titled")]
    Titled { title: String, source: TitleSource },
    #[serde(rename = "conversation.configured")]
    Configured {
        mode: Mode,
        model: Option<String>,
        #[serde(default)]
        approval: Approval,
        #[serde(default, skip_serializing_if = "Effort::is_default")]
        effort: Effort,
    },

    /// A message waits for the running turn. Sent again when it is edited or told to steer.
    #[serde(rename = "turn.queued")]
    TurnQueued {
        #[serde(flatten)]
        message: UserMessage,
        steer: bool,
        /// It is being edited, and waits for that.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        held: bool,
    },
    /// Without text, the turn picks up where the last one stopped: Retry and Continue.
    #[serde(rename = "turn.started")]
    TurnStarted(UserMessage),
    /// A queued message joined the running turn, and will not have a turn of its own.
    #[serde(rename = "turn.steered")]
    TurnSteered {
        queued_turn_id: TurnId,
        #[serde(flatten)]
        message: UserMessage,
    },
    #[serde(rename = "turn.resumed")]
    TurnResumed {
        /// Its server did not die, but passed it to another.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        handed_over: bool,
    },
    #[serde(rename = "turn.completed")]
    TurnCompleted {},
    /// `withdrawn` says that the turn was still queued.
    #[serde(rename = "turn.cancelled")]
    TurnCancelled { withdrawn: bool },
    #[serde(rename = "turn.failed")]
    TurnFailed(Failure),

    #[serde(rename = "assistant.delta")]
    AssistantDelta { message_id: MessageId, text: String },
    #[serde(rename = "assistant.reasoning")]
    AssistantReasoning { message_id: MessageId, text: String },
    #[serde(rename = "assistant.completed")]
    AssistantCompleted {
        message_id: MessageId,
        usage: Option<Usage>,
        replay: Option<Replay>,
        /// The id of the model that answered, which the conversation keeps unless the user chose one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        model: Option<String>,
    },
    /// The reply broke off, and the model will be asked again.
    #[serde(rename = "assistant.replaced")]
    AssistantReplaced {
        message_id: MessageId,
        /// Nothing broke: the text turned out to be reasoning, and comes again as that.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        was_reasoning: bool,
    },
    #[serde(rename = "model.waiting")]
    ModelWaiting(Waiting),
    /// By a sub-agent or a side job.
    #[serde(rename = "model.used")]
    ModelUsed(Spending),
    #[serde(rename = "citations.checked")]
    CitationsChecked { message_id: MessageId, citations: Vec<CheckedCitation> },

    /// The model asked for a call. `arguments` is null where they were not valid JSON, or nested too deep.
    #[serde(rename = "tool.started")]
    ToolStarted {
        call_id: CallId,
        name: String,
        arguments: Value,
        heading: Option<Heading>,
        /// The call that started the sub-agent which asked.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent: Option<CallId>,
    },
    /// Stored before the call has any effect.
    #[serde(rename = "tool.running")]
    ToolRunning { call_id: CallId, why: String, diff: Option<String> },
    #[serde(rename = "tool.output")]
    ToolOutput { call_id: CallId, text: String },
    #[serde(rename = "tool.completed")]
    ToolCompleted(Box<ToolCompletion>),

    #[serde(rename = "permission.requested")]
    PermissionRequested(Box<PermissionRequest>),
    #[serde(rename = "permission.resolved")]
    PermissionResolved {
        // Without a comment here, rustfmt joins these fields into a line that is one column too long.
        request_id: RequestId,
        call_id: CallId,
        decision: Decision,
        why: String,
        note: Option<String>,
    },
    #[serde(rename = "permission.granted")]
    Granted { rules: Vec<String> },
    #[serde(rename = "permission.revoked")]
    GrantRevoked { rule: String },

    #[serde(rename = "question.asked")]
    QuestionAsked(Question),
    #[serde(rename = "question.answered")]
    QuestionAnswered { question_id: QuestionId, call_id: CallId, answer: String },
    #[serde(rename = "todo.set")]
    TodoSet { items: Vec<TodoItem> },
    /// The call's sub-agent works in that conversation.
    #[serde(rename = "agent.started")]
    AgentStarted { call_id: CallId, conversation_id: ConversationId },

    #[serde(rename = "job.started")]
    JobStarted { job_id: u32, command: String },
    #[serde(rename = "job.exited")]
    JobExited(JobExit),

    #[serde(rename = "context.compacted")]
    ContextCompacted(Compaction),
    #[serde(rename = "notice")]
    Notice { text: String },
    /// For the model alone, from a plugin.
    #[serde(rename = "context.added")]
    ContextAdded { source: String, text: String },
    /// For the model alone. The first goes into the system prompt, and of a later one what has changed is news.
    #[serde(rename = "context.situation")]
    SituationNoted(Situation),
    /// For the model alone: the AGENTS.md of a folder that it has begun to work in.
    #[serde(rename = "context.instructions")]
    InstructionsAdded { path: String, text: String },
    /// For the model alone, as a message of its own in the middle of a turn.
    #[serde(rename = "context.reminder")]
    Reminded { text: String },
    /// What a client of the OpenAI-compatible API says came before.
    #[serde(rename = "context.imported")]
    HistoryImported { messages: Vec<ImportedMessage> },
    /// The folder on the user's computer was attached, or with null detached.
    #[serde(rename = "folder.set")]
    FolderSet { name: Option<String> },

    /// By one call.
    #[serde(rename = "files.changed")]
    FilesChanged(Changes),
    #[serde(rename = "turn.changes")]
    TurnChanges(ChangeSummary),
    #[serde(rename = "turn.undone")]
    TurnUndone { redo: bool, outcome: UndoOutcome, changes: Vec<FileChange> },

    #[serde(skip)]
    Plugin(PluginEvent),
    /// An event that this version cannot read. It stays in the log as it is, and every fold passes over it.
    #[serde(skip)]
    Unknown { event_type: String },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct UserMessage {
    pub text: String,
    /// As it was when the turn started.
    pub mode: Mode,
    /// `mode` came with the message, and is the conversation's from the start of its turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sets_mode: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unattended: bool,
    /// Its sender can answer the agent's questions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub questions: bool,
    /// What the model gets in place of `text`, which names a prompt file or a skill.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expansion: Option<String>,
    /// The turn only summarises the conversation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compacts: bool,
}

impl UserMessage {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.attachments.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ImportedMessage {
    pub role: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The agent can only read.
    Ask,
    /// It can also run commands, to which the checkout is read-only, and ends with a plan.
    Plan,
    #[default]
    Work,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum TitleSource {
    #[default]
    FirstMessage,
    Model,
    User,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Failure {
    pub code: String,
    pub message: String,
    /// Nothing is broken: the turn was only stopped, and Continue picks it up.
    pub can_continue: bool,
}

impl Failure {
    pub fn error(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into(), can_continue: false }
    }

    /// A pause is for the user to decide on, and a full disk would fail each message in turn.
    pub fn holds_queue(&self) -> bool {
        self.can_continue || self.code == "disk_full"
    }

    pub fn paused(code: &str, message: impl Into<String>) -> Self {
        Self { can_continue: true, ..Self::error(code, message) }
    }
}

/// Why nothing streams: a retry, a summary being written, or a local model that is loading.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Waiting {
    pub message: String,
    pub retry_at: Option<Millis>,
}

/// What a provider wants back verbatim with its own reply. No other model is sent it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Replay {
    pub provider: Provider,
    pub model: String,
    pub data: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum ToolStatus {
    Success,
    Error,
    Denied,
    Cancelled,
    Interrupted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCompletion {
    pub call_id: CallId,
    pub status: ToolStatus,
    /// What the model is told.
    pub result: String,
    /// A few words for the tool's line in the transcript.
    pub summary: String,
    /// The file that it read or wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<SeenFile>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<ImageRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocked: Option<SandboxBlock>,
    /// With `files`: what the command seems to have missed, and the user can let it read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden_path: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shown: Vec<Shown>,
}

impl ToolCompletion {
    pub fn new(call_id: &CallId, status: ToolStatus, result: impl Into<String>) -> Self {
        Self {
            call_id: call_id.clone(),
            status,
            result: result.into(),
            summary: String::new(),
            file: None,
            seen: None,
            image: None,
            blocked: None,
            hidden_path: None,
            shown: Vec::new(),
        }
    }
}

/// A file as the model now knows it; a later write is refused unless the file is still so.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct SeenFile {
    pub path: String,
    pub digest: String,
    /// Absent after an edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lines: Option<SeenLines>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct SeenLines {
    pub first: usize,
    /// The line after them, unless they reach the end.
    pub next: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ImageRef {
    pub media_type: String,
    pub digest: String,
}

/// What a failed command seems to have lacked inside the sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum SandboxBlock {
    Network,
    Files,
    UnixSocket,
    /// A file that a deny rule hides, which no click permits.
    DeniedFile,
    /// In Plan mode the checkout is read-only, which no click permits either.
    Planning,
}

/// A cut in what the model is sent. The transcript keeps everything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(tag = "cut", rename_all = "snake_case")]
pub enum Compaction {
    /// Results of calls that were asked for before `before_seq` are clipped to `max_bytes`.
    ToolOutput { before_seq: i64, max_bytes: usize },
    /// `summary` stands for everything before `before_seq`.
    Summary { before_seq: i64, summary: String },
    /// The model refused the images so far.
    Images,
    /// The provider refused the reasoning so far.
    Reasoning,
}

impl EventBody {
    pub fn broken_off(message_id: MessageId) -> Self {
        Self::AssistantReplaced { message_id, was_reasoning: false }
    }

    pub fn ends_turn(&self) -> bool {
        match self {
            Self::TurnCompleted {} | Self::TurnCancelled { withdrawn: false } | Self::TurnFailed(_) => true,
            // A turn whose ending is damaged must not seem to run for ever.
            Self::Unknown { event_type } => {
                matches!(event_type.as_str(), "turn.completed" | "turn.failed" | "turn.cancelled")
            }
            _ => false,
        }
    }
}
