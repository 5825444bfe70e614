//! Titles and memories, which give way to turns for a while: a local model serves one request at a time.

use crate::server::budgets::Purse;
use crate::server::store::{Log, Store};
use models::Models;
use protocol::Spending;
use std::sync::Arc;
use std::time::Duration;
use support::Clock;
use tokio::sync::{Mutex, watch};

/// After giving way this often, or for this long, a side job runs beside the turns.
const TRIES: usize = 5;
const PATIENCE: Duration = Duration::from_secs(120);
/// While a model does not answer, further side jobs are dropped rather than piled up.
const MAX_WAITING: usize = 1000;

pub struct SideJobs {
    store: Store,
    clock: Clock,
    /// How many turns are waiting on a model.
    model_users: watch::Sender<usize>,
    /// Held by the side job that runs, and shared by those that wait.
    queue: Arc<Mutex<()>>,
}

/// Holds side jobs back for as long as it lives.
pub struct ModelInUse<'a>(&'a SideJobs);

impl Drop for ModelInUse<'_> {
    fn drop(&mut self) {
        self.0.model_users.send_modify(|users| *users -= 1);
    }
}

impl SideJobs {
    pub fn new(store: Store, clock: Clock) -> Self {
        Self { store, clock, model_users: watch::Sender::default(), queue: Arc::default() }
    }

    pub fn use_model(&self) -> ModelInUse<'_> {
        self.model_users.send_modify(|users| *users += 1);
        ModelInUse(self)
    }

    /// Runs `job` while no turn needs a model, and starts it over if one does. `None` if it failed or was dropped.
    pub async fn when_idle<T, Job: Future<Output = Option<T>>>(&self, job: impl Fn() -> Job) -> Option<T> {
        let queue = self.queue.clone();
        if Arc::strong_count(&queue) > MAX_WAITING {
            tracing::warn!("A title or memory was skipped, as {MAX_WAITING} are waiting for a model already");
            return None;
        }
        let deadline = self.clock.instant() + PATIENCE;
        let _one_at_a_time = queue.lock().await;
        let mut users = self.model_users.subscribe();
        for _ in 0..TRIES {
            tokio::select! {
                biased;
                () = self.clock.sleep(deadline.saturating_duration_since(self.clock.instant())) => break,
                _ = users.wait_for(|&users| users == 0) => {}
            }
            tokio::select! {
                value = job() => return value,
                _ = users.changed() => {}
            }
        }
        job().await
    }

    /// The answer of the side model, or else the conversation's, to one message. A failure is passed over.
    pub async fn complete(&self, models: &Models, log: &Log, request: String) -> Option<(String, Option<Spending>)> {
        let status = log.status().await.ok()?;
        let endpoint = models.open_for_side_job(status.model_in_use(|id| models.has(id))).await.ok()?;
        let purse = Purse { store: self.store.clone(), user: log.user() };
        let completion = purse.complete(&endpoint, request).await.ok()?.ok()?;
        // Half a sentence makes a wrong memory, but it has been paid for.
        let text = if completion.is_whole { completion.text } else { String::new() };
        Some((text, completion.spending))
    }
}
