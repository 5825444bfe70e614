//! What becomes of the turns that were running when the server last stopped.

use super::ending::Ending;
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
            // The time stands for all turns, so it must not move while some are left lying.
            if self.parts.is_server {
                let _ = tokio::fs::write(&self.parts.alive_file, clock.now().to_string()).await;
            }
        }
    }

    /// A conversation that cannot be recovered holds up neither the others nor the start.
    pub async fn recover(self: &Arc<Self>) -> Result<()> {
        let alive_at = self.alive_at();

        let checkouts = self.parts.checkouts.with_files();
        for checkout in &checkouts {
            checkout.journal().recover_tips().await;
        }
        if let Some(cluster) = self.parts.store.cluster.clone() {
            self.parts.tasks.spawn(self.clone().keep_taking_over(cluster));
            return self.take_over_what_is_left().await;
        }
        self.parts.store.settle_abandoned_reservations().await?;
        for (id, mark) in checkouts.iter().flat_map(|checkout| checkout.jobs().left_running()).collect::<Vec<_>>() {
            let closed = match self.parts.store.log(&id).await? {
                Some(log) => close_processes(&log).await,
                None => Ok(()),
            };
            if closed.is_ok() {
                let _ = std::fs::remove_file(mark);
            }
        }
        let at_work = self.parts.store.logs_at_work().await?;
        let (children, parents): (Vec<Log>, Vec<Log>) =
            at_work.into_iter().partition(|log| log.conversation().parent.is_some());
        for log in parents {
            if self.recover_one(&log, alive_at, false).await.is_ok() {
                continue;
            }
            self.parts.store.release_reserve().await;
            if let Err(error) = self.recover_one(&log, alive_at, false).await {
                tracing::error!(
                    "The conversation {} was not recovered, and is tried again at the next start. {error}",
                    log.id()
                );
            }
        }
        for child in children {
            let _ = self.end_if_orphaned(&child).await;
        }
        self.settle_all().await
    }

    /// A sub-agent goes on when its parent's call is made again, and so ends if its parent's turn has.
    pub(super) async fn end_if_orphaned(&self, child: &Log) -> Result<()> {
        let Some(parent) = &child.conversation().parent else { return Ok(()) };
        let Some(parent) = self.parts.store.log(parent).await? else { return Ok(()) };
        if parent.status().await?.active_turn_id.is_none() {
            let close = |status: &Status| match &status.active_turn_id {
                Some(turn_id) => ending::closing_alone(turn_id, Ending::cancelled(), status),
                None => Vec::new(),
            };
            child.transact(close).await?;
        }
        Ok(())
    }

    pub(super) fn alive_at(&self) -> Millis {
        std::fs::read_to_string(&self.parts.alive_file).unwrap_or_default().parse().unwrap_or(0)
    }

    pub(super) async fn recover_one(self: &Arc<Self>, log: &Log, alive_at: Millis, handed_over: bool) -> Result<()> {
        let (_, last_event_at) = log.last_event().await?;
        let silence = self.parts.clock.now() - last_event_at.max(alive_at);
        let is_recent = silence < RESUME_WITHIN && !log.conversation().deleted;
        close_processes(log).await?;
        let before = log.status().await?;
        let checkout = self.parts.checkouts.of(log);
        let journal = checkout.journal();
        let has_copies = before.active_turn_id.clone().is_some_and(|turn_id| journal.has_spool(&log.of_turn(turn_id)));
        let _ = if has_copies { journal.settle(log).await } else { own_up_to_lost_changes(log, &before).await };
        let restart = Restart {
            is_recent,
            handed_over,
            is_server: self.parts.is_server,
            resumable: resumable_calls(log, &before).await?,
        };
        log.transact(move |status| after_restart(status, &restart)).await?;
        match (log.status().await?.active_turn_id, before.active_turn_id) {
            (Some(turn_id), _) if self.parts.is_server => self.run_turn(log.of_turn(turn_id), Start::Resumed),
            (None, Some(turn_id)) => drop(journal.store_summary(&log.of_turn(turn_id)).await),
            _ => {}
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
        if log
            .call(&open.call_id)
            .await?
            .is_some_and(|call| !tools::only_reads(&call.name) && !tools::resumes(&call.name))
        {
            let unsaved = vec!["Whatever the interrupted call changed".to_owned()];
            let body = EventBody::FilesChanged(Changes { files: Vec::new(), unsaved });
            log.append(vec![Draft { turn_id: status.active_turn_id.clone(), body }]).await?;
        }
    }
    Ok(())
}

async fn resumable_calls(log: &Log, status: &Status) -> Result<Vec<CallId>> {
    let mut resumable = Vec::new();
    for open in &status.open_calls {
        // A sub-agent only reads.
        if open.nested || log.call(&open.call_id).await?.is_some_and(|call| tools::resumes(&call.name)) {
            resumable.push(open.call_id.clone());
        }
    }
    Ok(resumable)
}

#[derive(Clone)]
struct Restart {
    is_recent: bool,
    handed_over: bool,
    is_server: bool,
    /// The open calls that can be made again.
    resumable: Vec<CallId>,
}

fn after_restart(status: &Status, restart: &Restart) -> Vec<Draft> {
    let Some(turn_id) = &status.active_turn_id else { return Vec::new() };
    // Waiting costs nothing, so an approval or a question keeps its turn however long ago it asked.
    let is_asked = |id: &CallId| status.pending_permissions.iter().any(|request| request.call_id == *id);
    let is_waiting =
        !status.pending_questions.is_empty() || status.open_calls.iter().any(|call| is_asked(&call.call_id));
    // Nobody is left to read what an API client asked for.
    let is_recent = restart.is_recent && !status.unattended;
    if !is_waiting && (!is_recent || (status.resumes >= MAX_RESUMES && !restart.handed_over)) {
        let cause = if is_recent {
            "The server kept stopping during this turn"
        } else {
            "The server stopped during this turn a while ago"
        };
        let failure = Failure::paused("interrupted", format!("{cause}, so it did not go on by itself."));
        return ending::closing(turn_id, failure.into(), status);
    }
    // Calls after an interrupted one may count on its effect, so the model has to ask for them again.
    let others = status.open_calls.iter().filter(|call| !restart.resumable.contains(&call.call_id));
    let was_running = others.clone().any(|call| call.running);
    let lost = others.filter(|call| call.running || (was_running && call.answer.is_none() && !is_asked(&call.call_id)));
    let mut bodies = Vec::new();
    if let Some(message_id) = status.open_message_id.clone() {
        bodies.push(EventBody::broken_off(message_id));
    }
    bodies.extend(lost.map(ending::abandoned));
    if !is_waiting && restart.is_server {
        bodies.push(EventBody::TurnResumed { handed_over: restart.handed_over });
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
        let restart = Restart { is_recent, handed_over: false, is_server: true, resumable: vec!["again".into()] };
        assert_eq!(outline(&after_restart(&running(fields), &restart)), expected);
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
        check(json!({ "open_calls": [call("again", true), call("b", false)] }), RECENT, &["t turn.resumed"]);
    }

    #[test]
    fn an_approval_waits_for_ever() {
        check(asking(false), LONG_AGO, &[]);
        check(asking(true), LONG_AGO, &[]);
    }
}
