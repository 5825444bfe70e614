//! What becomes of the turns that were running when the server last stopped.

use super::turn::Start;
use super::{Agent, ending};
use crate::server::store::{Draft, Log, Result};
use crate::server::tools;
use crate::transcript::Status;
use protocol::{CallId, Changes, EventBody, Failure, Millis};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

const RESUME_WITHIN: Millis = 10 * 60 * 1000;
const MAX_RESUMES: u32 = 3;
const ALIVE_EVERY: Duration = Duration::from_secs(30);

impl Agent {
    /// Runs beside each turn.
    pub(super) async fn keep_alive(&self) -> Infallible {
        let clock = &self.parts.clock;
        loop {
            clock.sleep(ALIVE_EVERY).await;
            let _ = tokio::fs::write(&self.parts.alive_file, clock.now().to_string()).await;
        }
    }

    /// A conversation that cannot be recovered holds up neither the others nor the start.
    pub async fn recover(self: &Arc<Self>) -> Result<()> {
        let alive = std::fs::read_to_string(&self.parts.alive_file).unwrap_or_default();
        let alive_at = alive.parse().unwrap_or(0);
        self.parts.checkouts.default_checkout().journal().recover_tips().await;
        for (id, mark) in self.parts.checkouts.default_checkout().jobs().left_running() {
            let closed = match self.parts.store.log(&id).await? {
                Some(log) => close_processes(&log).await,
                None => Ok(()),
            };
            if closed.is_ok() {
                let _ = std::fs::remove_file(mark);
            }
        }
        for log in self.parts.store.logs_at_work().await? {
            if self.recover_one(&log, alive_at).await.is_ok() {
                continue;
            }
            self.parts.store.release_reserve().await;
            if let Err(error) = self.recover_one(&log, alive_at).await {
                tracing::error!(
                    "The conversation {} was not recovered, and is tried again at the next start. {error}",
                    log.id()
                );
            }
        }
        self.settle_all().await
    }

    async fn recover_one(self: &Arc<Self>, log: &Log, alive_at: Millis) -> Result<()> {
        let (_, last_event_at) = log.last_event().await?;
        let silence = self.parts.clock.now() - last_event_at.max(alive_at);
        let is_recent = silence < RESUME_WITHIN && !log.conversation().deleted;
        close_processes(log).await?;
        let before = log.status().await?;
        let checkout = self.parts.checkouts.of(log);
        let journal = checkout.journal();
        let has_copies = before.active_turn_id.clone().is_some_and(|turn_id| journal.has_spool(&log.of_turn(turn_id)));
        let _ = if has_copies { journal.settle(log).await } else { own_up_to_lost_changes(log, &before).await };
        log.transact(move |status| after_restart(status, is_recent)).await?;
        match (log.status().await?.active_turn_id, before.active_turn_id) {
            (Some(turn_id), _) => self.run_turn(log.of_turn(turn_id), Start::Resumed),
            (None, Some(turn_id)) => drop(journal.store_summary(&log.of_turn(turn_id)).await),
            (None, None) => {}
        }
        Ok(())
    }
}

async fn close_processes(log: &Log) -> Result<()> {
    log.transact(|status| ending::without_processes(status, "ended when the server stopped")).await.map(drop)
}

/// For a call that kept no copies, such as an MCP tool's, or a command whose writes were not heard.
async fn own_up_to_lost_changes(log: &Log, status: &Status) -> Result<()> {
    for open in status.open_calls.iter().filter(|call| call.running) {
        if log.call(&open.call_id).await?.is_some_and(|call| !tools::only_reads(&call.name)) {
            let unsaved = vec!["Whatever the interrupted call changed".to_owned()];
            let body = EventBody::FilesChanged(Changes { files: Vec::new(), unsaved });
            log.append(vec![Draft { turn_id: status.active_turn_id.clone(), body }]).await?;
        }
    }
    Ok(())
}

fn after_restart(status: &Status, is_recent: bool) -> Vec<Draft> {
    let Some(turn_id) = &status.active_turn_id else { return Vec::new() };
    // Waiting costs nothing, so an approval keeps its turn however long ago it asked.
    // A sub-agent's history is not in the log, so it ends, and its requests with it.
    let is_asked = |id: &CallId| status.pending_permissions.iter().any(|request| request.call_id == *id);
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
    let mut bodies = Vec::new();
    if let Some(message_id) = status.open_message_id.clone() {
        bodies.push(EventBody::AssistantReplaced { message_id });
    }
    bodies.extend(lost.map(ending::abandoned));
    if !is_waiting {
        bodies.push(EventBody::TurnResumed {});
    }
    bodies.into_iter().map(|body| Draft::of_turn(turn_id, body)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::agent::ending::tests::{outline, running};
    use serde_json::{Value, json};

    const RECENT: bool = true;
    const LONG_AGO: bool = false;

    #[track_caller]
    fn check(fields: Value, is_recent: bool, expected: &[&str]) {
        assert_eq!(outline(&after_restart(&running(fields), is_recent)), expected);
    }

    fn asking(nested: bool) -> Value {
        json!({
            "open_calls": [{ "call_id": "a", "running": false, "nested": nested }],
            "pending_permissions": [{
                "request_id": "r", "call_id": "a", "permission_type": "file_read", "target": ".env",
                "network": false, "unsandboxed": false, "concerns": [], "similar": [], "suggestions": [],
            }],
        })
    }

    #[test]
    fn only_a_recent_turn_that_someone_follows_goes_on_by_itself() {
        check(json!({}), RECENT, &["t turn.resumed"]);
        check(json!({ "resumes": 2 }), RECENT, &["t turn.resumed"]);
        check(json!({}), LONG_AGO, &["t turn.failed interrupted"]);
        check(json!({ "resumes": 3 }), RECENT, &["t turn.failed interrupted"]);
        check(json!({ "unattended": true }), RECENT, &["t turn.failed interrupted"]);
    }

    #[test]
    fn half_a_reply_is_set_aside() {
        check(json!({ "open_message_id": "m" }), RECENT, &["t assistant.replaced", "t turn.resumed"]);
    }

    #[test]
    fn a_call_that_ran_is_not_run_again_and_takes_the_later_ones_along() {
        let call = |id: &str, running: bool| json!({ "call_id": id, "running": running, "nested": false });
        let expected = ["t tool.completed interrupted", "t tool.completed cancelled", "t turn.resumed"];
        check(json!({ "open_calls": [call("a", true), call("b", false)] }), RECENT, &expected);
        check(json!({ "open_calls": [call("b", false)] }), RECENT, &["t turn.resumed"]);
    }

    #[test]
    fn an_approval_waits_for_ever_unless_it_is_a_sub_agents() {
        check(asking(false), LONG_AGO, &[]);
        check(asking(true), RECENT, &["t tool.completed cancelled", "t turn.resumed"]);
    }
}
