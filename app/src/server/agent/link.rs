//! A turn's way to its model: opening it, and waiting out its failures where the user can see and stop that.

use super::ending::{Flow, unless_cancelled};
use super::places::{Place, Places};
use super::side_jobs::SideJobs;
use crate::server::budgets::Purse;
use crate::server::store::{Result, TurnLog};
use crate::transcript::Status;
use models::{Endpoint, ErrorKind, ModelError, Models};
use protocol::{EventBody, Waiting};
use std::sync::Arc;
use std::time::Duration;
use support::Clock;
use tokio_util::sync::CancellationToken;

const MAX_RETRIES: u32 = 3;
/// For a service that says it is busy.
const MAX_PATIENT_RETRIES: u32 = 20;
const WAITING_BUDGET: Duration = Duration::from_secs(600);
const LONGEST_BACKOFF_SECONDS: u64 = 60;

/// Counts the retries of one request.
#[derive(Default)]
pub struct Retries {
    count: u32,
    waited: Duration,
}

#[derive(Clone)]
pub struct ModelLink {
    pub models: Arc<Models>,
    pub side_jobs: Arc<SideJobs>,
    pub places: Arc<Places>,
    pub purse: Purse,
    pub turn: TurnLog,
    /// For a sub-agent, the turn that waits for it and pays for it.
    pub parent: Option<TurnLog>,
    pub cancel: CancellationToken,
    pub clock: Clock,
}

impl ModelLink {
    pub async fn take_place(&self, status: &Status) -> Flow<Place> {
        let user = self.turn.log.user();
        if self.places.are_taken(user) {
            self.say_waiting("Waiting in line, as many turns are at work…".to_owned(), None).await?;
        }
        self.unless_cancelled(self.places.take(user, status.unattended)).await
    }

    pub async fn open(&self, status: &Status) -> Flow<Endpoint> {
        Ok(self.open_by_id(status.model_in_use(|id| self.models.has(id))).await?.with_effort(status.effort))
    }

    /// `None` unless the owner has named a model for side jobs.
    pub async fn open_side_model(&self) -> Flow<Option<Endpoint>> {
        match self.models.side_model() {
            Some(id) => self.open_by_id(Some(id)).await.map(Some),
            None => Ok(None),
        }
    }

    async fn open_by_id(&self, id: Option<&str>) -> Flow<Endpoint> {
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
        let is_patient = matches!(error.kind, ErrorKind::RateLimited | ErrorKind::Overloaded);
        let most = match error.kind {
            // A stall has cost minutes already.
            ErrorKind::Stalled => 1,
            _ if is_patient => MAX_PATIENT_RETRIES,
            _ => MAX_RETRIES,
        };
        let backoff = Duration::from_secs(LONGEST_BACKOFF_SECONDS.min(1 << retries.count));
        // Short waits that have not helped are not worth the remaining tries.
        let asked = error.retry_after.filter(|asked| retries.count < MAX_RETRIES || *asked > backoff);
        let wait = asked.unwrap_or_else(|| backoff.mul_f64(rand::random_range(1.0..1.2)));
        let left = WAITING_BUDGET.saturating_sub(retries.waited);
        if !error.is_transient() || retries.count >= most || wait > left {
            return Err(error.failure(endpoint).into());
        }
        retries.count += 1;
        retries.waited += wait;
        let mut message = format!("{} Retry {} of {most}", error.cause(endpoint), retries.count);
        if is_patient {
            message += &format!(" (gives up within {} min)", left.as_secs().div_ceil(60));
        }
        // The wait begins before it is announced, so that it ends when the announcement says.
        let waited = self.clock.sleep(wait);
        self.say_waiting(message, Some(wait)).await?;
        self.unless_cancelled(waited).await
    }

    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Flow<T> {
        unless_cancelled(&self.cancel, work).await
    }
}
