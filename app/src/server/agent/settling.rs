//! Seeing to it that a turn's card comes to say what is on disk, after a stop or a full disk.

use super::Agent;
use crate::server::store::{Log, Result, StoreError};
use protocol::TurnId;
use std::time::Duration;
use tokio::task::JoinHandle;

const PAUSE_WHILE_FULL: Duration = Duration::from_secs(2);
/// A larger undo goes on after the server has started.
const WAIT_AT_START: Duration = Duration::from_secs(2);

impl Agent {
    /// Keeps trying for as long as the disk is full. `unsummed` is a turn that ended without its card.
    pub fn settle_later(&self, log: Log, unsummed: Option<TurnId>) -> JoinHandle<Option<()>> {
        let checkout = self.parts.checkouts.of(&log);
        let clock = self.parts.clock.clone();
        self.parts.tasks.spawn(async move {
            loop {
                let mut outcome = checkout.journal().settle(&log).await;
                if outcome.is_ok()
                    && let Some(turn_id) = &unsummed
                {
                    outcome = checkout.journal().store_summary(&log.of_turn(turn_id.clone())).await;
                }
                if outcome != Err(StoreError::DiskFull) {
                    return;
                }
                clock.sleep(PAUSE_WHILE_FULL).await;
            }
        })
    }

    pub(super) async fn settle_all(&self) -> Result<()> {
        let mut unsettled = self.parts.store.with_unfinished_undos().await?;
        for checkout in self.parts.checkouts.with_files() {
            for id in checkout.journal().with_spools() {
                match self.parts.store.log(&id).await? {
                    Some(_) => unsettled.push(id),
                    None => drop(checkout.journal().forget(&id).await),
                }
            }
        }
        let mut settling = Vec::new();
        for id in unsettled {
            settling.extend(self.parts.store.log(&id).await?.map(|log| self.settle_later(log, None)));
        }
        let _ = tokio::time::timeout(WAIT_AT_START, futures::future::join_all(settling)).await;
        Ok(())
    }
}
