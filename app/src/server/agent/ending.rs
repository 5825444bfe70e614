//! Ending a turn: every open call gets its result, the turn its one ending, and the next its start.

use crate::server::budgets::BudgetError;
use crate::server::store::{Draft, StoreError};
use crate::server::tools;
use crate::transcript::{OpenCall, QueuedTurn, Status};
use protocol::{
    Decision, EventBody, Failure, JobExit, PermissionRequest, ToolCompletion, ToolStatus, TurnId, UserMessage,
};
use tokio_util::sync::CancellationToken;

const DISK_FULL: &str = "disk_full";
const INTERRUPTED: &str = "[Interrupted: the server stopped while this was running. Its effect is unknown, and it \
    was not run again. Check the state of things before you go on.]";

/// An ending, good or bad, leaves the loop the way an error does.
pub type Flow<T> = Result<T, Ending>;

#[derive(Clone)]
pub struct Ending {
    /// Stored with the ending, so that a crash cannot leave a finished answer in a running turn.
    pub last_events: Vec<EventBody>,
    pub body: Box<EventBody>,
}

impl Ending {
    fn failure(&self) -> Option<&Failure> {
        if let EventBody::TurnFailed(failure) = &*self.body { Some(failure) } else { None }
    }

    pub fn cancelled() -> Self {
        Self { last_events: Vec::new(), body: EventBody::TurnCancelled { withdrawn: false }.into() }
    }
}

impl From<Failure> for Ending {
    fn from(failure: Failure) -> Self {
        Self { last_events: Vec::new(), body: EventBody::TurnFailed(failure).into() }
    }
}

impl From<BudgetError> for Ending {
    fn from(error: BudgetError) -> Self {
        match error {
            BudgetError::Refused(failure) => failure.into(),
            BudgetError::Store(cause) => cause.into(),
        }
    }
}

impl From<StoreError> for Ending {
    fn from(error: StoreError) -> Self {
        let code = if error == StoreError::DiskFull { DISK_FULL } else { "internal" };
        Failure::error(code, error.to_string()).into()
    }
}

pub async fn unless_cancelled<T>(cancel: &CancellationToken, work: impl Future<Output = T>) -> Flow<T> {
    cancel.run_until_cancelled(work).await.ok_or_else(Ending::cancelled)
}

pub fn start(queued: &QueuedTurn, status: &Status) -> Draft {
    let mode = if queued.message.sets_mode { queued.message.mode } else { status.mode };
    Draft::of_turn(&queued.turn_id, EventBody::TurnStarted(UserMessage { mode, ..queued.message.clone() }))
}

pub fn abandoned(call: &OpenCall) -> EventBody {
    if let Some(answer) = &call.reply {
        return EventBody::ToolCompleted(tools::answered(&call.call_id, answer).into());
    }
    let (status, result) = if call.running {
        (ToolStatus::Interrupted, INTERRUPTED)
    } else {
        (ToolStatus::Cancelled, "[Not run: the turn was stopped first.]")
    };
    EventBody::ToolCompleted(ToolCompletion::new(&call.call_id, status, result).into())
}

pub fn unanswered(request: &PermissionRequest) -> EventBody {
    request.resolved(Decision::Deny, "Nobody answered".to_owned())
}

/// What closes the jobs, and the requests of running commands, in a log that has none of their processes.
pub fn without_processes(status: &Status, outcome: &str) -> Vec<Draft> {
    let requests = status.pending_permissions.iter().filter(|request| !request.holds_a_call());
    let mut drafts: Vec<Draft> = requests.map(|request| Draft::of_conversation(unanswered(request))).collect();
    for job in status.jobs.iter().filter(|job| job.running) {
        let exit = JobExit { job_id: job.job_id, exit_code: None, outcome: outcome.to_owned(), unexpected: true };
        drafts.push(Draft { turn_id: job.turn_id.clone(), body: EventBody::JobExited(exit) });
    }
    drafts
}

pub fn next_in_queue(status: &Status) -> Option<&QueuedTurn> {
    status.queue.iter().find(|queued| queued.steer).or(status.queue.first().filter(|queued| !queued.held))
}

/// What ends a turn, and starts the next in the queue.
pub fn closing(turn_id: &TurnId, ending: Ending, status: &Status) -> Vec<Draft> {
    let is_running = status.active_turn_id.as_ref() == Some(turn_id);
    let holds_queue = ending.failure().is_some_and(Failure::holds_queue);
    let mut drafts = closing_alone(turn_id, ending, status);
    if is_running && !holds_queue {
        drafts.extend(next_in_queue(status).map(|next| start(next, status)));
    }
    drafts
}

pub fn closing_alone(turn_id: &TurnId, ending: Ending, status: &Status) -> Vec<Draft> {
    if status.active_turn_id.as_ref() != Some(turn_id) {
        return Vec::new();
    }
    let has_failed = ending.failure().is_some();
    let mut bodies = ending.last_events;
    if bodies.is_empty()
        && let Some(message_id) = status.open_message_id.clone()
    {
        // What the user stopped stays as it is. What broke off is no answer to build on.
        bodies.push(if has_failed {
            EventBody::broken_off(message_id)
        } else {
            EventBody::AssistantCompleted { message_id, usage: None, replay: None, model: None }
        });
    }
    bodies.extend(status.pending_permissions.iter().filter(|request| request.holds_a_call()).map(unanswered));
    bodies.extend(status.open_calls.iter().map(abandoned));
    bodies.push(*ending.body);

    bodies.into_iter().map(|body| Draft::of_turn(turn_id, body)).collect()
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use protocol::Envelope;
    use serde_json::{Value, json};

    /// The status of the running turn `t`, with some of its fields as JSON.
    pub fn running(mut fields: Value) -> Status {
        fields["active_turn_id"] = "t".into();
        serde_json::from_value(fields).unwrap()
    }

    /// Each draft's turn and type, and its status or code if it has one.
    pub fn outline(drafts: &[Draft]) -> Vec<String> {
        let line = |draft: &Draft| {
            let Envelope { r#type, data } = Envelope::of(&draft.body).unwrap();
            let detail = data["status"].as_str().or(data["code"].as_str()).unwrap_or_default();
            format!("{} {type} {detail}", draft.turn_id.as_ref().unwrap()).trim_end().to_owned()
        };
        drafts.iter().map(line).collect()
    }

    #[track_caller]
    fn check(fields: &Value, ending: Ending, expected: &[&str]) {
        assert_eq!(outline(&closing(&"t".into(), ending, &running(fields.clone()))), expected);
    }

    #[test]
    fn a_stopped_reply_stays_and_a_broken_one_is_set_aside() {
        let streaming = json!({ "open_message_id": "m" });
        check(&streaming, Ending::cancelled(), &["t assistant.completed", "t turn.cancelled"]);
        check(&streaming, StoreError::Internal.into(), &["t assistant.replaced", "t turn.failed internal"]);
    }

    #[test]
    fn each_open_call_gets_its_result() {
        let calls = json!({ "open_calls": [
            { "call_id": "a", "running": true, "nested": false },
            { "call_id": "b", "running": false, "nested": false },
        ] });
        let expected = ["t tool.completed interrupted", "t tool.completed cancelled", "t turn.cancelled"];
        check(&calls, Ending::cancelled(), &expected);
    }

    #[test]
    fn the_queue_goes_on_unless_the_turn_paused_or_the_disk_is_full() {
        let queue = json!({ "queue": [
            { "turn_id": "first", "text": "", "mode": "work", "steer": false },
            { "turn_id": "urgent", "text": "", "mode": "work", "steer": true },
        ] });
        check(&queue, Ending::cancelled(), &["t turn.cancelled", "urgent turn.started"]);
        check(&queue, Failure::paused("step_limit", "").into(), &["t turn.failed step_limit"]);
        check(&queue, StoreError::DiskFull.into(), &["t turn.failed disk_full"]);
    }

    #[test]
    fn a_turn_that_has_ended_gets_no_second_ending() {
        assert_eq!(closing(&"earlier".into(), Ending::cancelled(), &running(json!({}))), []);
    }
}
