//! One row of the transcript, and how events shape it.

use protocol::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "ssr", derive(utoipa::ToSchema))]
pub struct Item {
    pub id: ItemId,
    /// Of the event that opened it; items are ordered and paged by this.
    pub seq: i64,
    pub turn_id: Option<TurnId>,
    pub at: Millis,
    #[serde(flatten)]
    pub body: ItemBody,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "ssr", derive(utoipa::ToSchema))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ItemBody {
    /// Without text: Retry or Continue was pressed.
    User {
        text: String,
        steered: bool,
        attachments: Vec<Attachment>,
        /// What the model got for a prompt file or a skill.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        expansion: Option<String>,
    },
    Assistant(Answer),
    Tool(Box<ToolCall>),
    Failed(Failure),
    Cancelled,
    Compacted(Compaction),
    Notice {
        text: String,
    },
    /// The events of one group, merged.
    Plugin(PluginEvent),
    Changes {
        summary: ChangeSummary,
        /// While any file is undone: those that are, and what the latest undo or redo left as it was.
        undone: Option<UndoOutcome>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "ssr", derive(utoipa::ToSchema))]
pub struct Answer {
    pub text: String,
    pub reasoning: String,
    pub state: AnswerState,
    /// As they were when it was given.
    pub citations: Vec<Citation>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "ssr", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum AnswerState {
    #[default]
    Streaming,
    Complete,
    Replaced,
    /// Its text was reasoning, and is in the next answer as that.
    Withdrawn,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "ssr", derive(utoipa::ToSchema))]
pub struct ToolCall {
    pub call_id: CallId,
    pub name: String,
    pub arguments: Value,
    pub heading: Heading,
    /// The call whose sub-agent made this one.
    pub parent: Option<CallId>,
    /// The conversation of its sub-agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child: Option<ConversationId>,
    pub file: Option<String>,
    pub awaits_approval: bool,
    pub running_since: Option<Millis>,
    /// What it has asked while it runs, and has no answer to yet.
    pub open_questions: u32,
    pub status: Option<ToolStatus>,
    pub millis: Option<Millis>,
    /// The rule, grant or person that let it run, or refused it.
    pub why: String,
    pub diff: Option<String>,
    /// Live output, then the result.
    pub output: String,
    pub summary: String,
    pub blocked: Option<SandboxBlock>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden_path: Option<String>,
}

fn still_undone(before: Option<UndoOutcome>, redo: bool, latest: &UndoOutcome) -> Option<UndoOutcome> {
    let mut reverted = before.unwrap_or_default().reverted;
    // Both lists are in order.
    reverted.retain(|path| latest.reverted.binary_search(path).is_err());
    if !redo {
        reverted.extend_from_slice(&latest.reverted);
        reverted.sort_unstable();
    }
    (!redo || (!reverted.is_empty() && !latest.conflicts.is_empty()))
        .then(|| UndoOutcome { reverted, ..latest.clone() })
}

impl Item {
    /// The id of the item that `event` opens or changes.
    pub fn id_for(event: &Event) -> Option<ItemId> {
        use EventBody::*;
        let tool = |call_id| Some(ItemId::of_call(call_id));
        let of_its_own = || Some(format!("event-{}", event.seq).into());
        match &event.body {
            AssistantDelta { message_id, .. }
            | AssistantReasoning { message_id, .. }
            | AssistantCompleted { message_id, .. }
            | CitationsChecked { message_id, .. }
            | AssistantReplaced { message_id, .. } => Some(ItemId::of_message(message_id)),
            ToolStarted { call_id, .. }
            | ToolRunning { call_id, .. }
            | ToolOutput { call_id, .. }
            | AgentStarted { call_id, .. }
            | PermissionResolved { call_id, .. } => tool(call_id),
            ToolCompleted(completion) => tool(&completion.call_id),
            PermissionRequested(request) => tool(&request.call_id),
            TurnChanges(_) | TurnUndone { .. } => Some(format!("changes-{}", event.turn_id.as_ref()?).into()),
            Plugin(own) => match own.data.get("event_group_id").filter(|group| !group.is_null()) {
                Some(group) => Some(format!("plugin-{}.{group}", own.plugin_id()).into()),
                None => of_its_own(),
            },
            TurnStarted { .. }
            | TurnSteered { .. }
            | TurnResumed { .. }
            | TurnFailed(_)
            | TurnCancelled { withdrawn: false }
            | ContextCompacted(_)
            | JobExited(JobExit { unexpected: true, .. })
            | Notice { .. } => of_its_own(),
            Titled { .. }
            | Configured { .. }
            | TurnQueued { .. }
            | TurnCompleted {}
            | TurnCancelled { withdrawn: true }
            | ModelWaiting(_)
            | ModelUsed(_)
            | ContextAdded { .. }
            | SituationNoted(_)
            | InstructionsAdded { .. }
            | Reminded { .. }
            | QuestionAsked(_)
            | QuestionAnswered { .. }
            | TodoSet { .. }
            | HistoryImported { .. }
            | FolderSet { .. }
            | JobStarted { .. }
            | JobExited(_)
            | FilesChanged(_)
            | Granted { .. }
            | GrantRevoked { .. }
            | Unknown { .. } => None,
        }
    }

    pub(super) fn open(id: ItemId, event: &Event) -> Option<Self> {
        use EventBody::*;
        let body = match &event.body {
            TurnStarted(message) | TurnSteered { message, .. } => ItemBody::User {
                text: message.text.clone(),
                steered: matches!(event.body, TurnSteered { .. }),
                attachments: message.attachments.clone(),
                expansion: message.expansion.clone(),
            },
            Plugin(own) => ItemBody::Plugin(own.clone()),
            TurnChanges(summary) => ItemBody::Changes { summary: summary.clone(), undone: None },
            TurnResumed { .. } => ItemBody::Notice { text: "The server restarted, and the turn goes on.".to_owned() },
            TurnFailed(failure) => ItemBody::Failed(failure.clone()),
            TurnCancelled { .. } => ItemBody::Cancelled,
            AssistantDelta { .. } | AssistantReasoning { .. } => ItemBody::Assistant(Answer::default()),
            ToolStarted { call_id, name, arguments, heading, parent } => ItemBody::Tool(Box::new(ToolCall {
                call_id: call_id.clone(),
                name: name.clone(),
                arguments: arguments.clone(),
                heading: heading.clone().unwrap_or_else(|| Heading::plain(name, arguments)),
                parent: parent.clone(),
                ..ToolCall::default()
            })),
            ContextCompacted(compaction) => ItemBody::Compacted(compaction.clone()),
            JobExited(exit) => ItemBody::Notice { text: format!("Job {} {}.", exit.job_id, exit.outcome) },
            Notice { text } => ItemBody::Notice { text: text.clone() },
            _ => return None,
        };
        let mut item = Self { id, seq: event.seq, turn_id: event.turn_id.clone(), at: event.at, body };
        item.apply(event);
        Some(item)
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match (&mut self.body, &event.body) {
            (ItemBody::Assistant(answer), body) => answer.apply(body),
            (ItemBody::Tool(call), _) => call.apply(event),
            (ItemBody::Plugin(merged), EventBody::Plugin(latest)) => {
                merged.event_type = latest.event_type.clone();
                self.at = event.at;
                merged.data.extend(latest.data.clone());
            }
            (ItemBody::Changes { summary, .. }, EventBody::TurnChanges(latest)) => summary.clone_from(latest),
            (ItemBody::Changes { undone, .. }, EventBody::TurnUndone { redo, outcome, .. }) => {
                *undone = still_undone(undone.take(), *redo, outcome);
            }
            _ => {}
        }
    }

    /// The words of a message, or of a finished answer.
    pub fn said(&self) -> Option<&str> {
        let text = match &self.body {
            ItemBody::User { text, .. } | ItemBody::Assistant(Answer { text, state: AnswerState::Complete, .. }) => {
                text
            }
            _ => return None,
        };
        (!text.is_empty()).then_some(text)
    }

    pub fn answer(&self) -> Option<&Answer> {
        if let ItemBody::Assistant(answer) = &self.body { Some(answer) } else { None }
    }

    pub fn tool(&self) -> Option<&ToolCall> {
        if let ItemBody::Tool(call) = &self.body { Some(call) } else { None }
    }
}

impl Answer {
    fn apply(&mut self, body: &EventBody) {
        match body {
            EventBody::AssistantDelta { text, .. } => self.text.push_str(text),
            EventBody::AssistantReasoning { text, .. } => self.reasoning.push_str(text),
            EventBody::AssistantCompleted { .. } => self.state = AnswerState::Complete,
            EventBody::AssistantReplaced { was_reasoning: true, .. } => {
                *self = Self { state: AnswerState::Withdrawn, ..Self::default() }
            }
            EventBody::AssistantReplaced { .. } => self.state = AnswerState::Replaced,
            EventBody::CitationsChecked { citations, .. } => {
                self.citations = citations.iter().map(|checked| checked.citation.clone()).collect()
            }
            _ => {}
        }
    }
}

impl ToolCall {
    fn apply(&mut self, event: &Event) {
        match &event.body {
            // What a running command asks has no bearing on why it runs.
            EventBody::PermissionRequested(_) if self.running_since.is_some() => self.open_questions += 1,
            EventBody::PermissionResolved { .. } if self.running_since.is_some() => {
                self.open_questions = self.open_questions.saturating_sub(1);
            }
            EventBody::PermissionRequested(request) => {
                self.awaits_approval = true;
                self.diff.clone_from(&request.diff);
            }
            EventBody::PermissionResolved { why, .. } => {
                self.awaits_approval = false;
                self.why.clone_from(why);
            }
            EventBody::ToolRunning { why, diff, .. } => {
                self.running_since = Some(event.at);
                self.why.clone_from(why);
                if diff.is_some() {
                    self.diff.clone_from(diff);
                }
            }
            EventBody::AgentStarted { conversation_id, .. } => self.child = Some(conversation_id.clone()),
            EventBody::ToolOutput { text, .. } => self.output.push_str(text),
            EventBody::ToolCompleted(completion) => {
                self.awaits_approval = false;
                self.status = Some(completion.status);
                self.summary.clone_from(&completion.summary);
                self.blocked = completion.blocked;
                self.hidden_path.clone_from(&completion.hidden_path);
                self.file.clone_from(&completion.file);
                if completion.status == ToolStatus::Interrupted {
                    // What it printed before the crash is all there is to go by.
                    let separator = if self.output.is_empty() { "" } else { "\n" };
                    self.output = format!("{}{separator}{}", self.output, completion.result);
                } else {
                    self.millis = self.running_since.map(|since| event.at - since);
                    self.output.clone_from(&completion.result);
                }
            }
            _ => {}
        }
    }
}
