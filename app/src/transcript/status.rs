//! Everything about a conversation but its items: what runs, what waits, what was granted.

use protocol::{
    Activity, Approval, CallId, Decision, Effort, Event, EventBody, Job, MessageId, Mode, PermissionRequest, Question,
    RequestId, TitleSource, TodoItem, TodoStatus, TurnId, Usage, UserMessage, Waiting, limits,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "ssr", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Status {
    pub title: String,
    pub title_source: TitleSource,
    pub mode: Mode,
    pub approval: Approval,
    pub effort: Effort,
    /// The one that the user chose.
    pub model: Option<String>,
    /// The one that gave the latest reply.
    pub answered_by: Option<String>,
    pub turns: u32,
    pub active_turn_id: Option<TurnId>,
    /// How often the active turn went on by itself after a restart.
    pub resumes: u32,
    /// Nobody will answer the active turn's requests for approval.
    pub unattended: bool,
    /// Whoever sent the latest turn can answer questions.
    pub questions: bool,
    /// The latest turn of Plan mode that ended with an answer, until a turn of another mode starts.
    pub plan: Option<TurnId>,
    /// The active turn is one of Plan mode.
    pub is_planning: bool,
    /// The active turn has words after its last call.
    pub has_answer: bool,
    /// The active turn has changed files.
    pub has_changes: bool,
    /// The name of the attached local folder.
    pub folder: Option<String>,
    pub open_message_id: Option<MessageId>,
    pub open_calls: Vec<OpenCall>,
    pub waiting: Option<Waiting>,
    pub pending_permissions: Vec<PermissionRequest>,
    pub pending_questions: Vec<Question>,
    pub todos: Vec<TodoItem>,
    pub queue: Vec<QueuedTurn>,
    /// The last turn ended so that the queue waits for the user.
    pub is_paused: bool,
    pub grants: Vec<String>,
    /// Those that run, and the latest that have ended.
    pub jobs: Vec<Job>,
    /// Of the latest reply.
    pub usage: Option<Usage>,
    pub total_usage: Usage,
}

/// A call without a result yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "ssr", derive(utoipa::ToSchema))]
pub struct OpenCall {
    pub call_id: CallId,
    pub running: bool,
    /// It is a sub-agent's.
    pub nested: bool,
    /// The answer to its request for approval.
    pub answer: Option<CallAnswer>,
    /// The answer to its question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "ssr", derive(utoipa::ToSchema))]
pub struct CallAnswer {
    pub decision: Decision,
    pub why: String,
    pub note: Option<String>,
    /// What was shown, from the request.
    pub target: String,
    pub base_digest: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "ssr", derive(utoipa::ToSchema))]
pub struct QueuedTurn {
    pub turn_id: TurnId,
    #[serde(flatten)]
    pub message: UserMessage,
    pub steer: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
}

impl QueuedTurn {
    /// Whether it goes into the running turn at its next step. Compacting, or a new mode, needs a turn of its own.
    pub fn joins_turn(&self) -> bool {
        self.steer && !self.message.compacts && !self.message.sets_mode
    }
}

impl Status {
    pub fn activity(&self) -> Activity {
        match (&self.active_turn_id, self.pending_permissions.is_empty() && self.pending_questions.is_empty()) {
            (None, true) => Activity::Idle,
            (Some(_), true) => Activity::Running,
            (_, false) => Activity::Waiting,
        }
    }

    /// `None` stands for the default. A model that the user never chose is kept only for as long as it is set up.
    pub fn model_in_use(&self, is_set_up: impl Fn(&str) -> bool) -> Option<&str> {
        self.model.as_deref().or(self.answered_by.as_deref().filter(|id| is_set_up(id)))
    }

    /// The window of the conversation's model: what is `configured`, or else what the latest reply said.
    pub fn window(&self, configured: Option<u64>) -> Option<u64> {
        configured.or(self.usage.and_then(|usage| usage.context_window))
    }

    /// Says whether anything may have changed, so that the page can pass over deltas.
    pub fn apply(&mut self, event: &Event) -> bool {
        use EventBody::*;
        match &event.body {
            Titled { title, source } => (self.title, self.title_source) = (title.clone(), *source),
            Configured { mode, model, approval, effort } => {
                self.effort = *effort;
                self.mode = *mode;
                self.model.clone_from(model);
                self.approval = *approval;
            }
            JobStarted { job_id, command } => {
                self.jobs.retain(|job| job.running || job.job_id + limits::LISTED_JOBS as u32 > *job_id);
                let turn_id = event.turn_id.clone();
                self.jobs.push(Job {
                    job_id: *job_id,
                    command: command.clone(),
                    running: true,
                    turn_id,
                    outcome: None,
                    exit_code: None,
                });
            }
            JobExited(exit) => {
                if let Some(job) = self.jobs.iter_mut().find(|job| job.job_id == exit.job_id) {
                    job.running = false;
                    job.exit_code = exit.exit_code;
                    job.outcome = Some(exit.outcome.clone());
                }
            }
            TurnQueued { message, steer, held } => {
                let turn_id = event.turn_id.clone().unwrap_or_default();
                let queued = QueuedTurn { turn_id, message: message.clone(), steer: *steer, held: *held };
                match self.queue.iter_mut().find(|other| other.turn_id == queued.turn_id) {
                    Some(other) => *other = queued,
                    None => {
                        self.queue.push(queued);
                        self.is_paused = false;
                    }
                }
            }
            TurnStarted(message) => {
                self.unattended = message.unattended;
                self.questions = message.questions && !message.unattended;
                if message.sets_mode {
                    self.mode = message.mode;
                }
                self.is_planning = message.mode == Mode::Plan && !message.compacts;
                self.plan.take_if(|_| message.mode != Mode::Plan && !message.compacts);
                if self.todos.iter().all(|item| item.status == TodoStatus::Done) {
                    self.todos.clear();
                }
                self.is_paused = false;
                self.has_changes = false;
                self.unqueue(event.turn_id.as_ref());
                self.active_turn_id.clone_from(&event.turn_id);
                self.turns += 1;
            }
            TurnSteered { queued_turn_id, .. } => self.unqueue(Some(queued_turn_id)),
            TurnResumed { handed_over } => {
                self.resumes += u32::from(!handed_over);
                self.waiting = None;
            }
            TurnCancelled { withdrawn: true } => self.unqueue(event.turn_id.as_ref()),
            TurnCompleted {} => {
                if self.is_planning && self.has_answer {
                    self.plan.clone_from(&event.turn_id);
                }
                self.end_turn();
            }
            TurnCancelled { .. } => self.end_turn(),
            TurnFailed(failure) => {
                self.is_paused = failure.holds_queue();
                self.end_turn();
            }
            Unknown { .. } if event.body.ends_turn() && event.turn_id == self.active_turn_id => self.end_turn(),
            AssistantDelta { message_id, text } | AssistantReasoning { message_id, text } => {
                let begins_answer =
                    !self.has_answer && matches!(event.body, AssistantDelta { .. }) && !text.trim().is_empty();
                if self.open_message_id.as_ref() == Some(message_id) && !begins_answer {
                    return false;
                }
                self.has_answer |= begins_answer;
                self.open_message_id = Some(message_id.clone());
                self.waiting = None;
            }
            AssistantCompleted { usage, model, .. } => {
                self.answered_by = model.clone().or(self.answered_by.take());
                self.open_message_id = None;
                self.waiting = None;
                self.total_usage.add(usage.unwrap_or_else(Usage::uncounted));
                self.usage = usage.or(self.usage);
            }
            AssistantReplaced { .. } => {
                self.open_message_id = None;
                self.has_answer = false;
            }
            ModelWaiting(waiting) => self.waiting = Some(waiting.clone()),
            ContextCompacted(_) => self.waiting = None,
            ModelUsed(spending) => self.total_usage.add(spending.usage),
            // A job's changes belong to the turn that started it.
            FilesChanged(_) => self.has_changes |= event.turn_id == self.active_turn_id,
            FolderSet { name } => self.folder.clone_from(name),
            ToolStarted { call_id, parent, .. } => {
                self.has_answer = false;
                self.open_calls.push(OpenCall {
                    call_id: call_id.clone(),
                    running: false,
                    nested: parent.is_some(),
                    answer: None,
                    reply: None,
                });
            }
            ToolRunning { call_id, .. } => {
                self.waiting = None;
                if let Some(call) = self.open_call(call_id) {
                    call.running = true;
                }
            }
            ToolCompleted(completion) => {
                self.waiting = None;
                self.open_calls.retain(|call| call.call_id != completion.call_id);
                self.pending_questions.retain(|question| question.call_id != completion.call_id);
                self.pending_permissions
                    .retain(|request| request.call_id != completion.call_id || !request.holds_a_call());
            }
            PermissionRequested(request) => {
                self.waiting = None;
                self.ask((**request).clone());
            }
            PermissionResolved { request_id, decision, why, note, .. } => {
                self.resolve(request_id, *decision, why.clone(), note.clone());
            }
            QuestionAsked(question) => self.pending_questions.push(question.clone()),
            QuestionAnswered { question_id, call_id, answer } => {
                self.pending_questions.retain(|question| question.question_id != *question_id);
                if let Some(call) = self.open_call(call_id) {
                    call.reply = Some(answer.clone());
                }
            }
            TodoSet { items } => self.todos.clone_from(items),
            Granted { rules } => self.grant(rules),
            GrantRevoked { rule } => self.grants.retain(|grant| grant != rule),
            ToolOutput { .. }
            | Notice { .. }
            | CitationsChecked { .. }
            | ContextAdded { .. }
            | SituationNoted(_)
            | InstructionsAdded { .. }
            | Reminded { .. }
            | AgentStarted { .. }
            | HistoryImported { .. }
            | TurnChanges(_)
            | TurnUndone { .. }
            | Plugin(_)
            | Unknown { .. } => return false,
        }
        true
    }

    /// Nothing of a turn stays open, even where the event that closed it cannot be read.
    fn end_turn(&mut self) {
        self.active_turn_id = None;
        self.waiting = None;
        self.resumes = 0;
        self.is_planning = false;
        self.has_answer = false;
        self.open_message_id = None;
        self.open_calls.clear();
        self.pending_questions.clear();
        self.pending_permissions.retain(|request| !request.holds_a_call());
    }

    fn unqueue(&mut self, turn_id: Option<&TurnId>) {
        self.queue.retain(|queued| Some(&queued.turn_id) != turn_id);
    }

    /// A request that comes again keeps its place.
    fn ask(&mut self, request: PermissionRequest) {
        match self.pending_permissions.iter_mut().find(|other| other.request_id == request.request_id) {
            Some(other) => *other = request,
            None => self.pending_permissions.push(request),
        }
    }

    fn open_call(&mut self, call_id: &CallId) -> Option<&mut OpenCall> {
        self.open_calls.iter_mut().find(|call| call.call_id == *call_id)
    }

    fn grant(&mut self, rules: &[String]) {
        for rule in rules {
            if !self.grants.contains(rule) {
                self.grants.push(rule.clone());
            }
        }
    }

    fn resolve(&mut self, request_id: &RequestId, decision: Decision, why: String, note: Option<String>) {
        let Some(at) = self.pending_permissions.iter().position(|request| request.request_id == *request_id) else {
            return;
        };
        let request = self.pending_permissions.remove(at);
        if decision == Decision::AllowConversation {
            self.grant(&request.similar);
        }
        if let Some(call) = self.open_call(&request.call_id).filter(|_| request.holds_a_call()) {
            call.answer =
                Some(CallAnswer { decision, why, note, target: request.target, base_digest: request.base_digest });
        }
    }
}
