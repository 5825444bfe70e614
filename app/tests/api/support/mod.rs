//! The real router, store and tools, with a scripted model and a clock that the test moves.

mod app;
mod chat;
mod client;
mod database;
mod matching;
mod model;
mod steps;
pub mod undoing;
mod wire;

pub use app::*;
pub use chat::*;
pub use client::*;
pub use matching::*;
pub use model::*;
pub use serde_json::{Value, json};
pub use steps::*;

use std::time::Duration;

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Waits for something that must happen, and fails the test with `what` if it does not.
pub async fn soon<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}
