//! Ending a turn: every open call gets its result, the turn its one ending, and the next its start.

use super::turn::Turn;
use crate::api::ApiError;
use crate::server::store::Draft;
use crate::transcript::{OpenCall, QueuedTurn, Status};
use protocol::{Decision, Event, EventBody, Failure, PermissionRequest, ToolCompletion, ToolStatus, UserMessage};
use std::time::Duration;

const INTERRUPTED: &str = "[Interrupted: the server stopped while this was running. Its effect is unknown, and it was \
    not run again. Check the state of things before you go on.]";

#[derive(Clone)]
pub struct Ending {
    /// Stored with the ending, so that a crash cannot leave a finished answer in a running turn.
    pub last_events: Vec<EventBody>,
    pub body: EventBody,
}

impl Ending {
    pub fn cancelled() -> Self {
        Self { last_events: Vec::new(), body: EventBody::TurnCancelled { withdrawn: false } }
    }
}

impl From<Failure> for Ending {
    fn from(failure: Failure) -> Self {
        Self { last_events: Vec::new(), body: EventBody::TurnFailed(failure) }
    }
}

impl From<ApiError> for Ending {
    fn from(error: ApiError) -> Self {
        Failure::error(&error.code, error.message).into()
    }
}

pub fn start(queued: &QueuedTurn, status: &Status) -> Draft {
    Draft::of_turn(&queued.turn_id, EventBody::TurnStarted(UserMessage { mode: status.mode, ..queued.message.clone() }))
}

pub fn abandoned(call: &OpenCall) -> EventBody {
    let (status, result) = if call.running {
        (ToolStatus::Interrupted, INTERRUPTED)
    } else {
        (ToolStatus::Cancelled, "[Not run: the turn was stopped first.]")
    };
    EventBody::ToolCompleted(ToolCompletion::new(&call.call_id, status, result).into())
}

fn unanswered(request: &PermissionRequest) -> EventBody {
    let (request_id, call_id) = (request.request_id.clone(), request.call_id.clone());
    EventBody::PermissionResolved {
        request_id,
        call_id,
        decision: Decision::Deny,
        why: "Nobody answered".to_owned(),
        note: None,
    }
}

pub fn closing(turn_id: &str, ending: Ending, status: &Status) -> Vec<Draft> {
    if status.active_turn_id.as_deref() != Some(turn_id) {
        return Vec::new();
    }
    // A pause is for the user to decide on, and a full disk would fail each message in turn.
    let holds_queue =
        matches!(&ending.body, EventBody::TurnFailed(failure) if failure.can_continue || failure.code == "disk_full");
    let has_failed = matches!(ending.body, EventBody::TurnFailed(_));
    let next = status.queue.iter().find(|queued| queued.steer).or(status.queue.first()).filter(|_| !holds_queue);
    // What the user stopped stays as it is. What broke off is no answer to build on.
    let partial =
        status.open_message_id.clone().filter(|_| ending.last_events.is_empty()).map(|message_id| match has_failed {
            false => EventBody::AssistantCompleted { message_id, usage: None, replay: None },
            true => EventBody::AssistantReplaced { message_id },
        });
    let bodies = ending
        .last_events
        .into_iter()
        .chain(partial)
        .chain(status.pending_permissions.iter().map(unanswered))
        .chain(status.open_calls.iter().map(abandoned))
        .chain([ending.body]);
    bodies.map(|body| Draft::of_turn(turn_id, body)).chain(next.map(|queued| start(queued, status))).collect()
}

/// Keeps trying, since a turn without an ending would be a spinner for ever.
pub async fn record(turn: &Turn, mut ending: Ending) -> Vec<Event> {
    if turn.status().await.is_ok_and(|status| status.has_changes) {
        let _ = crate::server::checkpoints::conclude(&turn.app, &turn.conversation, &turn.id).await;
    }
    let mut pause = Duration::ZERO;
    loop {
        let (id, attempt) = (turn.id.clone(), ending.clone());
        match turn.app.store.transact(turn.conversation.key, move |status| Ok(closing(&id, attempt, status))).await {
            Ok(events) => return events,
            Err(error) if error.status == 404 => return Vec::new(),
            Err(error) if !pause.is_zero() => ending = error.into(),
            Err(_) => {}
        }
        turn.app.store.release_reserve().await;
        tokio::time::sleep(pause).await;
        pause = Duration::from_secs(2);
    }
}
