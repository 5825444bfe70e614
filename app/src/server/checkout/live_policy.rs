//! The rules as they are at each moment of a command that may run for hours.

use crate::server::store::Result;
use approvals::Policy;
use futures::future::BoxFuture;
use std::sync::Arc;
use tokio::sync::watch;

type Load = Arc<dyn Fn() -> BoxFuture<'static, Result<Arc<Policy>>> + Send + Sync>;

#[derive(Clone)]
pub struct LivePolicy {
    known: Arc<Policy>,
    changes: watch::Receiver<()>,
    load: Load,
}

impl LivePolicy {
    /// `changes` has to be from before `known` was loaded.
    pub fn new(known: Arc<Policy>, changes: watch::Receiver<()>, load: Load) -> Self {
        Self { known, changes, load }
    }

    pub fn known(&self) -> &Arc<Policy> {
        &self.known
    }

    pub fn is_outdated(&self) -> bool {
        self.changes.has_changed().unwrap_or(false)
    }

    /// If the store cannot be read, the rules stay as they were.
    pub async fn current(&mut self) -> Arc<Policy> {
        if self.is_outdated() {
            self.changes.mark_unchanged();
            self.known = (self.load)().await.unwrap_or_else(|_| self.known.clone());
        }
        self.known.clone()
    }

    /// Returns once [`Self::current`] has something to load.
    pub async fn until_outdated(&self) {
        if self.changes.clone().changed().await.is_err() {
            std::future::pending().await
        }
    }
}
