//! How many turns work at once. A turn holds a place while it asks a model or runs a call that changes something, and
//! so not while it waits for a person. A user has one turn at most in the server's queue, so users go in turn.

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
    by_user: Mutex<HashMap<UserId, Arc<Own>>>,
    all: Arc<Semaphore>,
    is_limited: bool,
    /// Each place that is taken has a clone.
    at_work: Arc<()>,
    is_draining: AtomicBool,
}

struct Own {
    places: Arc<Semaphore>,
    /// Held by the user's one turn in the server's queue.
    queueing: tokio::sync::Mutex<()>,
}

pub struct Place {
    permits: Vec<OwnedSemaphorePermit>,
    _at_work: Arc<()>,
}

impl Place {
    /// For a command that has begun to wait for a person. A server that drains still waits for it.
    pub fn give_way(&mut self) {
        self.permits.clear();
    }
}

impl Places {
    pub fn new(for_a_user: Option<usize>, in_all: Option<usize>) -> Self {
        Self {
            for_a_user,
            by_user: Mutex::default(),
            all: Arc::new(Semaphore::new(in_all.unwrap_or(Semaphore::MAX_PERMITS))),
            is_limited: for_a_user.or(in_all).is_some(),
            at_work: Arc::default(),
            is_draining: false.into(),
        }
    }

    fn of(&self, user: UserId) -> Arc<Own> {
        let usual = if user == UserId::OWNER { Semaphore::MAX_PERMITS } else { USUAL_FOR_A_USER };
        let places = || Arc::new(Semaphore::new(self.for_a_user.unwrap_or(usual)));
        let new = || Arc::new(Own { places: places(), queueing: tokio::sync::Mutex::default() });
        self.by_user.lock().entry(user).or_insert_with(new).clone()
    }

    pub fn are_limited(&self, user: UserId) -> bool {
        self.is_limited || user != UserId::OWNER
    }

    pub fn are_taken(&self, user: UserId) -> bool {
        self.all.available_permits() == 0 || self.of(user).places.available_permits() == 0
    }

    /// While the server drains, a turn stays here for another server to go on with. An unattended one cannot be handed
    /// over, as its client hangs on this server.
    pub async fn take(&self, user: UserId, is_unattended: bool) -> Place {
        let own = self.of(user);
        let mut permits = Vec::from_iter(own.places.clone().acquire_owned().await);
        {
            let _queueing = own.queueing.lock().await;
            permits.extend(self.all.clone().acquire_owned().await);
        }
        let place = Place { permits, _at_work: self.at_work.clone() };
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
        Arc::strong_count(&self.at_work) == 1
    }
}
