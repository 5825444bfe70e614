//! What becomes of the turns that were running when the server last stopped.

use super::{ending, jobs};
use crate::server::store::{Conversation, Draft};
use crate::server::{App, Result, checkpoints, now, tools};
use protocol::{Changes, EventBody, Failure, Millis};

use crate::transcript::Status;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

const RESUME_WITHIN: Millis = 10 * 60 * 1000;
const MAX_RESUMES: u32 = 3;
/// Holds the time at which a turn was last known to run: a long command can be silent for an hour.
const ALIVE_FILE: &str = "alive";

pub(super) async fn keep_alive(app: &App) -> Infallible {
    loop {
        tokio::time::sleep(Duration::from_secs(30)).await;
        let _ = tokio::fs::write(app.data.path().join(ALIVE_FILE), now().to_string()).await;
    }
}

pub async fn recover(app: &Arc<App>) -> Result<()> {
    let alive_at = std::fs::read_to_string(app.data.path().join(ALIVE_FILE)).ok().and_then(|text| text.parse().ok());
    for conversation in app.store.conversations_at_work().await? {
        let (_, last_event_at) = app.store.last_event(conversation.key).await?;
        let is_recent = now() - last_event_at.max(alive_at.unwrap_or(0)) < RESUME_WITHIN && !conversation.deleted;
        let (status, _) = app.store.status(conversation.key).await?;
        let _ = own_up_to_lost_changes(app, &conversation, &status).await;
        let interrupted = status.active_turn_id;
        let recover = || app.store.transact(conversation.key, move |status| Ok(after_restart(status, is_recent)));
        if recover().await.is_err() {
            app.store.release_reserve().await;
            recover().await?;
        }
        let (status, _) = app.store.status(conversation.key).await?;
        match (status.active_turn_id, interrupted) {
            (Some(turn_id), _) => jobs::run_turn(app, &conversation, turn_id, super::turn::Start::Resumed),
            (None, Some(turn_id)) => drop(checkpoints::conclude(app, &conversation, &turn_id).await),
            (None, None) => {}
        }
    }
    Ok(())
}

/// What a call changed before the crash cannot be told from what was changed by hand since.
async fn own_up_to_lost_changes(app: &App, conversation: &Conversation, status: &Status) -> Result<()> {
    for call in status.open_calls.iter().filter(|call| call.running) {
        let item = app.store.item(conversation.key, &format!("call-{}", call.call_id)).await?;
        if item.as_ref().and_then(|item| item.tool()).is_some_and(|call| !tools::only_reads(&call.name)) {
            let changes =
                Changes { files: Vec::new(), unsaved: vec!["Whatever the interrupted call changed".to_owned()] };
            app.store
                .append(
                    conversation.key,
                    vec![Draft { turn_id: status.active_turn_id.clone(), body: EventBody::FilesChanged(changes) }],
                )
                .await?;
        }
    }
    Ok(())
}

fn after_restart(status: &Status, is_recent: bool) -> Vec<Draft> {
    let Some(turn_id) = &status.active_turn_id else { return Vec::new() };
    // Waiting costs nothing, so an approval keeps its turn however long ago it asked.
    // A sub-agent's history is not in the log, so it ends, and its requests with it.
    let is_asked = |id: &str| status.pending_permissions.iter().any(|request| request.call_id == id);
    let is_waiting = status.open_calls.iter().any(|call| !call.nested && is_asked(&call.call_id));
    // Nobody is left to read what an API client asked for.
    let is_recent = is_recent && !status.unattended;
    if !is_waiting && (!is_recent || status.resumes >= MAX_RESUMES) {
        let cause = if is_recent {
            "The server kept stopping during this turn"
        } else {
            "The server stopped during this turn a while ago"
        };
        let failure = Failure::paused("interrupted", format!("{cause}, so it did not go on by itself."));
        return ending::closing(turn_id, failure.into(), status);
    }
    // Calls after an interrupted one may count on its effect, so the model has to ask for them again.
    let was_running = status.open_calls.iter().any(|call| call.running);
    let lost = status.open_calls.iter().filter(|call| {
        call.running || call.nested || (was_running && call.answer.is_none() && !is_asked(&call.call_id))
    });
    let partial = status.open_message_id.clone().map(|message_id| EventBody::AssistantReplaced { message_id });
    let bodies = partial
        .into_iter()
        .chain(lost.map(ending::abandoned))
        .chain((!is_waiting).then_some(EventBody::TurnResumed {}));
    bodies.map(|body| Draft::of_turn(turn_id, body)).collect()
}
