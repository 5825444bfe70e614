//! Plugins' hooks, as one turn runs them.

use crate::server::plugins::{Hook, Outcome, Plugins};
use crate::server::store::{Result, TurnLog};
use serde_json::Value;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone)]
pub struct Hooks {
    pub plugins: Arc<Plugins>,
    pub turn: TurnLog,
    /// Of the turn's checkout.
    pub root: PathBuf,
}

impl Hooks {
    /// Runs the hooks, and stores their events. `details` is called only if there is one.
    pub async fn run(&self, hook: Hook, details: impl FnOnce() -> Value) -> Result<Outcome> {
        let input = || {
            let mut input = details();
            input["conversation_id"] = self.turn.log.id().as_str().into();
            input["turn_id"] = self.turn.id.as_str().into();
            input["workspace"] = self.root.to_string_lossy().into();
            input
        };
        let mut outcome = self.plugins.run_hooks(hook, input).await;
        self.turn.append(std::mem::take(&mut outcome.events)).await?;
        Ok(outcome)
    }
}
