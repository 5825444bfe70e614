//! How many event streams each user holds, so that nobody can use up the server's file handles.

use crate::error::{ApiError, Result};
use parking_lot::Mutex;
use protocol::UserId;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_PER_USER: usize = 1000;

#[derive(Default)]
pub struct Streams(Mutex<HashMap<UserId, Arc<Semaphore>>>);

impl Streams {
    /// The stream counts for as long as the permit lives.
    pub fn admit(&self, user: UserId) -> Result<OwnedSemaphorePermit> {
        let places = self.0.lock().entry(user).or_insert_with(|| Arc::new(Semaphore::new(MAX_PER_USER))).clone();
        places.try_acquire_owned().map_err(|_| {
            let message = format!("A user has at most {MAX_PER_USER} open streams. Close some, or poll instead.");
            ApiError::new(429, "too_many_streams", message)
        })
    }
}
