//! How many turns work at once. A turn holds a place while it asks a model or runs a call that changes something, and
//! so not while it waits for a person. Each user queues for their own places first, so nobody can fill the server's
//! queue.

use parking_lot::Mutex;
use protocol::UserId;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Unless the config says otherwise. The owner has no limit of their own then.
const USUAL_FOR_A_USER: usize = 8;

pub struct Places {
    for_a_user: Option<usize>,
    by_user: Mutex<HashMap<UserId, Arc<Semaphore>>>,
    all: Arc<Semaphore>,
    count: usize,
    is_draining: AtomicBool,
}

pub struct Place(#[allow(dead_code, reason = "it is held for its drop")] [Option<OwnedSemaphorePermit>; 2]);

impl Places {
    pub fn new(for_a_user: Option<usize>, in_all: Option<usize>) -> Self {
        let count = in_all.unwrap_or(Semaphore::MAX_PERMITS);
        let all = Arc::new(Semaphore::new(count));
        Self { for_a_user, by_user: Mutex::default(), all, count, is_draining: false.into() }
    }

    fn of(&self, user: UserId) -> Arc<Semaphore> {
        let usual = if user == UserId::OWNER { Semaphore::MAX_PERMITS } else { USUAL_FOR_A_USER };
        let new = || Arc::new(Semaphore::new(self.for_a_user.unwrap_or(usual)));
        self.by_user.lock().entry(user).or_insert_with(new).clone()
    }

    pub fn are_taken(&self, user: UserId) -> bool {
        self.all.available_permits() == 0 || self.of(user).available_permits() == 0
    }

    /// While the server drains, a turn stays here for another server to go on with. An unattended one cannot be handed
    /// over, as its client hangs on this server.
    pub async fn take(&self, user: UserId, is_unattended: bool) -> Place {
        let own = self.of(user).acquire_owned().await.ok();
        let place = Place([own, self.all.clone().acquire_owned().await.ok()]);
        if self.is_draining() && !is_unattended {
            drop(place);
            return std::future::pending().await;
        }
        place
    }

    pub fn drain(&self) {
        self.is_draining.store(true, SeqCst);
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(SeqCst)
    }

    pub fn are_free(&self) -> bool {
        self.all.available_permits() == self.count
    }
}
