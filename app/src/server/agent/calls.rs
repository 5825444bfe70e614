//! Running calls: each through the gate, with its intent on disk before its effect, and then its one result.

use super::ending::{Flow, unless_cancelled};
use super::gate::{Clearance, Cleared, Gate};
use super::hooks::Hooks;
use super::places::{Place, Places};
use crate::server::plugins::Hook;
use crate::server::store::{Log, Result};
use crate::server::tools::{self, Change, Workbench};
use futures::future::join_all;
use models::Exchange;
use protocol::{CallId, EventBody, ToolCompletion, ToolStatus};
use serde_json::json;
use std::convert::Infallible;
use std::sync::Arc;
use tokio::sync::Semaphore;

const PARALLEL_CALLS: usize = 8;

#[derive(Clone)]
pub struct CallRunner {
    pub gate: Gate,
    pub hooks: Hooks,
    pub places: Arc<Places>,
}

enum Attempt {
    Ran { completion: ToolCompletion, last_output: String },
    NotRun(ToolCompletion),
}

pub fn new_call_id() -> CallId {
    format!("call_{}", support::random_text(14)).into()
}

/// The event that opens a call. `parent` is the call whose sub-agent made it.
pub fn started(call: &Exchange, parent: Option<CallId>) -> EventBody {
    EventBody::ToolStarted {
        call_id: call.id.clone(),
        name: call.name.clone(),
        arguments: call.arguments.clone(),
        heading: Some(tools::heading(&call.name, &call.arguments)),
        parent,
    }
}

impl CallRunner {
    /// Runs the calls side by side, and gives their results in order. Each is seen through, whatever ends the others.
    pub async fn run_together(&self, calls: &[&Exchange], bench: Workbench) -> Flow<Vec<ToolCompletion>> {
        let bench = Arc::new(bench);
        let slots = Semaphore::new(PARALLEL_CALLS);
        let outcomes = join_all(calls.iter().map(|call| self.run(call, &bench, &slots))).await;
        outcomes.into_iter().collect()
    }

    async fn run(&self, call: &Exchange, bench: &Arc<Workbench>, slots: &Semaphore) -> Flow<ToolCompletion> {
        let needs_place = !tools::only_reads(&call.name) && !tools::resumes(&call.name);
        // The place is held until the result is stored.
        let (attempt, _place) = loop {
            let cleared = match unless_cancelled(&bench.cancel, self.gate.clear(call, bench)).await?? {
                Clearance::Refused { status, result } => {
                    break (Attempt::NotRun(ToolCompletion::new(&call.id, status, result)), None);
                }
                Clearance::Cleared(cleared) => cleared,
            };
            let _slot = slots.acquire().await;
            let user = bench.turn.log.user();
            let has_to_wait = needs_place && self.places.are_taken(user);
            let mut place = None;
            if needs_place {
                let taking = self.places.take(user, cleared.context.is_unattended);
                place = Some(unless_cancelled(&bench.cancel, taking).await?);
            }
            if !(has_to_wait && cleared.context.live_policy.is_outdated()) {
                let watched = place.as_mut().filter(|_| self.places.are_limited(user));
                let outcome = tokio::select! {
                    outcome = attempt(*cleared) => outcome?,
                    never = give_way_when_asking(watched, &bench.turn.log) => match never {},
                };
                break (outcome, place);
            }
        };
        match attempt {
            Attempt::NotRun(completion) => {
                bench.turn.append([EventBody::ToolCompleted(completion.clone().into())]).await?;
                Ok(completion)
            }
            Attempt::Ran { mut completion, last_output } => {
                completion.result.extend(tools::unused_arguments(&call.name, &call.arguments));
                // What a sub-agent has read, the agent has not.
                if bench.is_sub_agents() {
                    completion.seen = None;
                }
                let mut events = Vec::new();
                if !last_output.is_empty() {
                    events.push(EventBody::ToolOutput { call_id: call.id.clone(), text: last_output });
                }
                events.push(EventBody::ToolCompleted(completion.clone().into()));
                bench.turn.append(events).await?;
                let details = || {
                    let result = json!({ "status": completion.status, "text": completion.result });
                    json!({ "tool": call.describe(), "result": result })
                };
                unless_cancelled(&bench.cancel, self.hooks.run(Hook::AfterTool, details)).await??;
                Ok(completion)
            }
        }
    }
}

/// A running command may ask about a host, and wait for hours.
async fn give_way_when_asking(place: Option<&mut Place>, log: &Log) -> Infallible {
    if let Some(place) = place
        && let Ok((status, seq)) = log.status_with_seq().await
    {
        let mut events = log.subscribe(seq);
        let is_request = |json: &str| json.contains(r#""type":"permission.requested""#);
        while status.pending_permissions.is_empty() && events.next().await.is_ok_and(|own| !is_request(&own.json)) {}
        place.give_way();
    }
    std::future::pending().await
}

async fn attempt(cleared: Cleared) -> Result<Attempt> {
    let Cleared { call, context, why, approved_digest } = cleared;
    let call_id = context.call_id.clone();
    let not_run = |error| Ok(Attempt::NotRun(ToolCompletion::new(&call_id, ToolStatus::Error, error)));
    let prepared = match call.prepare(&context).await {
        Ok(prepared) => prepared,
        Err(error) => return not_run(error),
    };
    let diff = match (prepared.change(), approved_digest) {
        (Some(change), Some(digest)) if digest != change.base_digest => {
            return not_run(Change::stale(change.path.shown()));
        }
        (Some(change), None) => Some(change.diff.clone()),
        // An approved diff is in the request already.
        _ => None,
    };
    context.bench.turn.append([EventBody::ToolRunning { call_id, why, diff }]).await?;
    context.bench.turn.log.confirm_lease().await?;
    let last_output = context.last_output.clone();
    let completion = prepared.run(context).await;
    let last_output = std::mem::take(&mut *last_output.lock());
    Ok(Attempt::Ran { completion, last_output })
}
