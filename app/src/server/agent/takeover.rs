//! Among several servers: taking over the conversations of one that is gone, and handing over this one's.

use super::Agent;
use crate::server::store::{Cluster, Log, Peer, Result, StoreError};
use futures::StreamExt;
use protocol::ConversationId;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(500);
const TAKEN_AT_ONCE: usize = 8;
/// A turn holds no place between two steps, so the server has to be quiet several times in a row.
const QUIET_LOOKS: usize = 6;
const QUIET_LOOK_EVERY: Duration = Duration::from_millis(50);

impl Agent {
    /// The server that has the conversation, unless that is this one. If none has it, this one takes it over.
    pub async fn home_of(self: &Arc<Self>, id: &ConversationId) -> Result<Option<Peer>> {
        let store = &self.parts.store;
        if store.is_home_of(id) {
            return Ok(None);
        }
        let Some(mut log) = store.log(id).await? else { return Ok(None) };
        if let Some(parent) = &log.conversation().parent {
            log = store.log(parent).await?.ok_or(StoreError::ConversationNotFound)?;
        }
        let agent = self.clone();
        // In a task of its own, so that a caller who goes away leaves nothing half taken over.
        let finding = self
            .parts
            .tasks
            .spawn(async move { log.find_home(|was_handed_over| agent.take_over(&log, was_handed_over)).await });
        finding.await.map_err(StoreError::internal)?.ok_or(StoreError::Moved)?
    }

    async fn take_over(self: &Arc<Self>, log: &Log, was_handed_over: bool) -> Result<()> {
        self.parts.checkouts.read_again_for(log).await?;
        let had_turn = log.status().await?.active_turn_id.is_some();
        self.recover_one(log, self.alive_at(), was_handed_over).await?;
        self.parts.checkouts.of(log).jobs().forget_marks(log.id());
        self.settle_later(log.clone(), None);
        // From here on it must not fail, or it would be done again beside the turn that it has started.
        if had_turn && let Err(error) = self.end_orphans_of(log).await {
            tracing::warn!("A sub-agent of {} was not ended. {error}", log.id());
        }
        Ok(())
    }

    async fn end_orphans_of(&self, log: &Log) -> Result<()> {
        if log.status().await?.active_turn_id.is_none() {
            for child in self.parts.store.logs_at_work().await? {
                if child.conversation().parent.as_ref() == Some(log.id()) {
                    self.end_if_orphaned(&child).await?;
                }
            }
        }
        Ok(())
    }

    async fn take_over_all(self: &Arc<Self>, ids: Vec<ConversationId>) {
        let take = |id: ConversationId| async move {
            if !self.places.is_draining()
                && let Err(error) = self.home_of(&id).await
            {
                tracing::warn!("The conversation {id} was not taken over. {error}");
            }
        };
        futures::stream::iter(ids).for_each_concurrent(TAKEN_AT_ONCE, take).await;
    }

    async fn take_over_turns(self: &Arc<Self>) -> Result<()> {
        self.take_over_all(self.parts.store.homeless().await?).await;
        Ok(())
    }

    /// Those with a turn first, and then those of which something else may have been left undone.
    pub(super) async fn take_over_what_is_left(self: &Arc<Self>) -> Result<()> {
        let parts = &self.parts;
        self.take_over_turns().await?;
        parts.store.settle_abandoned_reservations().await?;
        let mut ids = BTreeSet::from_iter(parts.store.with_unfinished_undos().await?);
        for checkout in parts.checkouts.with_files() {
            ids.extend(checkout.jobs().left_running().into_iter().map(|(id, _)| id));
            ids.extend(checkout.journal().with_spools());
        }
        // Only its home shelves a branch.
        let on_disk = parts.checkouts.branches().into_iter().filter(|branch| branch.is_on_disk());
        ids.extend(on_disk.map(|branch| branch.record().conversation));
        self.take_over_all(ids.into_iter().collect()).await;
        Ok(())
    }

    /// Runs for as long as the server does.
    pub(super) async fn keep_taking_over(self: Arc<Self>, cluster: Arc<Cluster>) {
        let mut servers = cluster.watch_servers();
        loop {
            let outcome = match tokio::time::timeout(LOOK_EVERY, servers.changed()).await {
                Ok(_) => {
                    self.parts.checkouts.tidy_vacant_seats().await;
                    self.take_over_what_is_left().await
                }
                Err(_) => self.take_over_turns().await,
            };
            if let Err(error) = outcome {
                tracing::warn!("Conversations were not taken over. {error}");
            }
        }
    }

    /// Lets what runs come to its end, for `patience` at most, starts nothing new, and stops the jobs.
    pub async fn drain(&self, patience: Duration) {
        self.places.drain();
        let quiet = async {
            let mut looks = 0;
            while looks < QUIET_LOOKS {
                tokio::time::sleep(QUIET_LOOK_EVERY).await;
                looks = if self.places.are_free() { looks + 1 } else { 0 };
            }
        };
        let _ = tokio::time::timeout(patience, quiet).await;
        let checkouts = self.parts.checkouts.with_files();
        let stops =
            checkouts.iter().map(|own| own.jobs().stop_everything("was stopped, as its server is shutting down"));
        futures::future::join_all(stops).await;
    }

    pub fn is_draining(&self) -> bool {
        self.places.is_draining()
    }
}
