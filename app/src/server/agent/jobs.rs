//! The tasks that the agent has running: turns, and side jobs that give way to them.

use super::{ending, turn};
use crate::api::ApiError;
use crate::server::plugins::{Hook, memory};
use crate::server::store::Conversation;
use crate::server::{App, Result};
use protocol::{Event, EventBody};

use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// After giving way this often, a side job is dropped.
const SIDE_JOB_TRIES: usize = 5;
/// While a model is never idle, further side jobs are dropped rather than piled up.
const WAITING_SIDE_JOBS: usize = 100;

#[derive(Default)]
pub struct Jobs {
    tasks: TaskTracker,
    cancels: Mutex<HashMap<String, CancellationToken>>,
    /// How many turns are waiting on a model.
    model_users: watch::Sender<usize>,
    /// Held by the side job that runs, and shared by those that wait.
    side_job: Arc<tokio::sync::Mutex<()>>,
}

pub(super) struct ModelInUse<'a>(&'a Jobs);

impl Drop for ModelInUse<'_> {
    fn drop(&mut self) {
        self.0.model_users.send_modify(|users| *users -= 1);
    }
}

impl Jobs {
    pub async fn finished(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Made by whoever asks first, as a cancel can overtake the start of its turn.
    pub(in crate::server) fn cancel_token(&self, turn_id: &str) -> CancellationToken {
        self.cancels.lock().entry(turn_id.to_owned()).or_default().clone()
    }

    pub(super) fn forget(&self, turn_id: &str) {
        self.cancels.lock().remove(turn_id);
    }

    pub(super) fn use_model(&self) -> ModelInUse<'_> {
        self.model_users.send_modify(|users| *users += 1);
        ModelInUse(self)
    }

    /// Runs `job` while no turn needs a model, and starts it over if one does: a local model serves
    /// one request at a time.
    pub(in crate::server) async fn when_idle<T, Job: Future<Output = T>>(&self, job: impl Fn() -> Job) -> Option<T> {
        let place = Some(self.side_job.clone()).filter(|queue| Arc::strong_count(queue) <= WAITING_SIDE_JOBS)?;
        let (_one_at_a_time, mut users) = (place.lock().await, self.model_users.subscribe());
        for _ in 0..SIDE_JOB_TRIES {
            drop(users.wait_for(|&users| users == 0).await.ok()?);
            tokio::select! {
                value = job() => return Some(value),
                _ = users.changed() => {}
            }
        }
        None
    }
}

impl App {
    /// Runs `work` in the background until it ends or the server stops.
    pub(in crate::server) fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<Option<T>> {
        self.jobs.tasks.spawn(self.shutdown.clone().run_until_cancelled_owned(work))
    }
}

/// Awaits a commit and runs any turn that it starts, even if the caller goes away in between.
pub(super) async fn commit(
    app: &Arc<App>,
    conversation: &Conversation,
    write: impl Future<Output = Result<Vec<Event>>> + Send + 'static,
) -> Result<()> {
    let (owned, conversation) = (app.clone(), conversation.clone());
    let committed = app.spawn(async move { write.await.map(|events| run_started(&owned, &conversation, &events)) });
    let stopping = || ApiError::new(503, "shutting_down", "The server is stopping. Try again when it is back.");
    committed.await.map_err(ApiError::internal)?.ok_or_else(stopping)?
}

fn run_started(app: &Arc<App>, conversation: &Conversation, events: &[Event]) {
    for event in events.iter().filter(|event| matches!(event.body, EventBody::TurnStarted(_))) {
        run_turn(app, conversation, event.turn_id.clone().unwrap_or_default(), turn::Start::Fresh);
    }
}

pub(super) fn run_turn(app: &Arc<App>, conversation: &Conversation, id: String, start: turn::Start) {
    let turn =
        turn::Turn { cancel: app.jobs.cancel_token(&id), app: app.clone(), conversation: conversation.clone(), id };
    app.spawn(async move {
        // In a task of its own, so that even a panic gives the turn its ending.
        let outcome = tokio::select! {
            outcome = turn.app.spawn(turn.clone().run(start)) => outcome,
            never = super::recovery::keep_alive(&turn.app) => match never {},
        };
        let Some(ending) = outcome.unwrap_or_else(|panic| Some(ApiError::internal(panic).into())) else { return };
        let events = ending::record(&turn, ending).await;
        turn.app.jobs.forget(&turn.id);
        run_started(&turn.app, &turn.conversation, &events);
        let Some(ending) = events.iter().find(|event| event.body.ends_turn()) else { return };
        let _ = turn.hooks(Hook::TurnEnd, || serde_json::json!({ "ending": ending })).await;
        if ending.body == (EventBody::TurnCompleted {}) && turn.status().await.is_ok_and(|status| !status.unattended) {
            super::title::improve(&turn).await;
            memory::learn(&turn.app, &turn.conversation, &turn.id).await;
        }
    });
}
