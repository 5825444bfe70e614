//! A turn's way to its model: opening it, and waiting out its failures where the user can see and stop that.

use super::ending::{Flow, unless_cancelled};
use super::side_jobs::SideJobs;
use crate::server::store::{Result, TurnLog};
use crate::transcript::Status;
use models::{Endpoint, ErrorKind, ModelError, Models};
use protocol::{EventBody, Waiting};
use std::sync::Arc;
use std::time::Duration;
use support::Clock;
use tokio_util::sync::CancellationToken;

const MAX_RETRIES: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Counts the retries of one request.
#[derive(Default)]
pub struct Retries(u32);

#[derive(Clone)]
pub struct ModelLink {
    pub models: Arc<Models>,
    pub side_jobs: Arc<SideJobs>,
    pub turn: TurnLog,
    /// For a sub-agent, the turn that waits for it and pays for it.
    pub parent: Option<TurnLog>,
    pub cancel: CancellationToken,
    pub clock: Clock,
}

impl ModelLink {
    pub async fn open(&self, status: &Status) -> Flow<Endpoint> {
        let id = status.model_in_use(|id| self.models.has(id));
        if self.models.needs_loading(id) {
            self.say_waiting("Loading the local model…".to_owned(), None).await?;
        }
        let endpoint = self.unless_cancelled(self.models.open(id)).await??;
        if endpoint.needs_probe_first() {
            self.unless_cancelled(endpoint.probe()).await?;
        }
        Ok(endpoint)
    }

    pub async fn say_waiting(&self, message: String, wait: Option<Duration>) -> Result<()> {
        let retry_at = wait.map(|wait| self.clock.now() + wait.as_millis() as i64);
        let waiting = EventBody::ModelWaiting(Waiting { message, retry_at });
        self.tell_parent(Some(waiting.clone())).await?;
        self.turn.append([waiting]).await
    }

    pub async fn tell_parent(&self, event: Option<EventBody>) -> Result<()> {
        match &self.parent {
            Some(parent) => parent.append(event).await,
            None => Ok(()),
        }
    }

    /// Ends the turn instead, if the error will not pass or has been retried enough.
    pub async fn wait_to_retry(&self, endpoint: &Endpoint, error: &ModelError, retries: &mut Retries) -> Flow<()> {
        // A stall has cost minutes already.
        let most = if error.kind == ErrorKind::Stalled { 1 } else { MAX_RETRIES };
        let backoff = || Duration::from_secs(1 << retries.0).mul_f64(rand::random_range(0.7..1.1));
        let wait = error.retry_after.unwrap_or_else(backoff);
        if !error.is_transient() || retries.0 >= most || wait > LONGEST_WAIT {
            return Err(error.failure(endpoint).into());
        }
        retries.0 += 1;
        // The wait begins before it is announced, so that it ends when the announcement says.
        let waited = self.clock.sleep(wait);
        self.say_waiting(format!("{} Retry {} of {most}", error.cause(endpoint), retries.0), Some(wait)).await?;
        self.unless_cancelled(waited).await
    }

    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Flow<T> {
        unless_cancelled(&self.cancel, work).await
    }
}
