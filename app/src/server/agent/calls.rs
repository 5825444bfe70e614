//! Running the calls of a reply: reads side by side, everything else one at a time and in order.

use super::compaction::result_limit;
use super::history::History;
use super::turn::{Flow, Turn};
use crate::server::plugins::Hook;
use crate::server::tools::{self, Call, Change};
use crate::transcript::Status;
use models::Exchange;
use protocol::{EventBody, ToolCompletion, ToolStatus};
use serde_json::json;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::Semaphore;

const PARALLEL_READS: usize = 8;

/// What the calls of one batch share.
pub struct Batch {
    pub seen: Arc<HashMap<String, String>>,
    pub max_bytes: usize,
    /// They are a sub-agent's.
    pub is_nested: bool,
    slots: Semaphore,
}

impl Batch {
    pub fn nested(&self) -> Self {
        Self { seen: Arc::default(), max_bytes: self.max_bytes, is_nested: true, slots: Semaphore::new(PARALLEL_READS) }
    }
}

impl Turn {
    /// Runs the next batch of open calls.
    pub async fn run_calls(&self, status: &Status, history: &History) -> Flow<()> {
        let is_open = |call: &&Exchange| status.open_calls.iter().any(|open| open.call_id == call.id);
        let open: Vec<&Exchange> = history.calls().iter().filter(is_open).collect();
        let count = open.iter().take_while(|call| tools::only_reads(&call.name)).count().max(1);
        let calls =
            open.get(..count).ok_or_else(|| crate::api::ApiError::internal("an open call is not in the history"))?;

        let batch = Batch {
            seen: Arc::new(history.seen.clone()),
            max_bytes: result_limit(self.app.window(status)),
            is_nested: false,
            slots: Semaphore::new(PARALLEL_READS),
        };
        let outcomes = futures::future::join_all(calls.iter().map(|call| self.run_call(call, &batch))).await;
        outcomes.into_iter().find_map(Result::err).map_or(Ok(()), Err)
    }

    pub async fn run_call(&self, exchange: &Exchange, batch: &Batch) -> Flow<ToolCompletion> {
        let mut has_run = false;
        let mut completion = match self.unless_cancelled(self.clear(exchange, batch)).await?? {
            Err(refusal) => *refusal,
            Ok(cleared) => {
                let _slot = batch.slots.acquire().await;
                let failed = |error| ToolCompletion::new(&exchange.id, ToolStatus::Error, error);
                let is_stale = |change: &Change| {
                    cleared.approved_digest.as_ref().is_some_and(|digest| *digest != change.base_digest)
                };
                match cleared.call.plan(&cleared.context).await {
                    Err(error) => failed(error),
                    Ok(Some(change)) if is_stale(&change) => failed(Change::stale(change.path.shown())),
                    Ok(change) => {
                        // An approved diff is in the request already.
                        let diff = change
                            .as_ref()
                            .filter(|_| cleared.approved_digest.is_none())
                            .map(|change| change.diff.clone());
                        self.append([EventBody::ToolRunning { call_id: exchange.id.clone(), why: cleared.why, diff }])
                            .await?;
                        has_run = true;
                        match cleared.call {
                            Call::Explore(task) => self.explore(&exchange.id, task, batch).await,
                            call => call.run(change, cleared.context).await,
                        }
                    }
                }
            }
        };
        completion.result.extend(tools::unused_arguments(&exchange.name, &exchange.arguments).filter(|_| has_run));
        // What a sub-agent has read, the agent has not.
        completion.seen.take_if(|_| batch.is_nested);
        self.append([EventBody::ToolCompleted(completion.clone().into())]).await?;
        if has_run {
            let details = || json!({ "tool": exchange.describe(), "result": { "status": completion.status, "text": completion.result } });
            self.unless_cancelled(self.hooks(Hook::AfterTool, details)).await??;
        }
        Ok(completion)
    }
}
