//! A sub-agent: a child conversation, on the same loop, that only reads and hands back a report.

use super::delegation::Delegation;
use super::ending::Ending;
use super::turn::Start;
use super::{Agent, title};
use crate::server::store::{Draft, Log, Result, TurnLog};
use crate::server::tools::{Context, SubAgent};
use crate::transcript::{Item, ItemBody, Status};
use futures::future::BoxFuture;
use protocol::{EventBody, Mode, ToolCompletion, ToolStatus, TurnId, UserMessage};
use std::sync::Arc;
use support::{clip, counted, new_id};

pub struct Explorer {
    pub agent: Arc<Agent>,
}

impl SubAgent for Explorer {
    fn explore<'a>(&'a self, task: String, context: &'a Context) -> BoxFuture<'a, ToolCompletion> {
        Box::pin(async move {
            match self.see_through(task, context).await {
                Ok(items) => report(&items, context),
                Err(error) => ToolCompletion::new(&context.call_id, ToolStatus::Error, error.to_string()),
            }
        })
    }
}

impl Explorer {
    /// Starts the child's turn or takes it up where it is, and gives the child's items once it has ended.
    async fn see_through(&self, task: String, context: &Context) -> Result<Vec<Item>> {
        let delegation = Delegation { parent: context.bench.turn.clone(), call_id: context.call_id.clone() };
        let child = delegation.parent.log.child(&context.call_id).await?;
        let status = child.status().await?;
        let unfinished = match status.active_turn_id {
            Some(turn_id) => Some((resume(child.of_turn(turn_id)).await?, Start::Resumed)),
            None if status.turns == 0 => Some((self.begin(&child, &delegation, task).await?, Start::Fresh)),
            None => None,
        };
        if let Some((log, start)) = unfinished {
            let turn = self.agent.assemble_child(log.clone(), delegation.clone());
            let ending = Box::pin(turn.until_it_needs_a_branch(start)).await.err().unwrap_or_else(Ending::cancelled);
            self.agent.record_ending(&log, ending).await;
        }
        delegation.close_calls().await?;
        child.all_items().await
    }

    async fn begin(&self, child: &Log, delegation: &Delegation, task: String) -> Result<TurnLog> {
        // A store from before sub-agents had logs of their own may hold calls that no child knows of.
        delegation.close_calls().await?;
        let conversation_id = child.id().clone();
        delegation
            .parent
            .append([EventBody::AgentStarted { call_id: delegation.call_id.clone(), conversation_id }])
            .await?;
        let status = delegation.parent.log.status().await?;
        let model = status.model_in_use(|id| self.agent.parts.models.has(id)).map(str::to_owned);
        let configured =
            EventBody::Configured { mode: Mode::Ask, model, approval: status.approval, effort: status.effort };
        let message = UserMessage { text: task, ..UserMessage::default() };
        let turn_id: TurnId = new_id();
        let titled = title::provisional(&message);
        let started = Draft::of_turn(&turn_id, EventBody::TurnStarted(message));
        child.append(vec![Draft::of_conversation(configured), started, titled]).await?;
        Ok(child.of_turn(turn_id))
    }
}

async fn resume(log: TurnLog) -> Result<TurnLog> {
    let taken_up = |status: &Status| {
        let replaced = status.open_message_id.clone().map(EventBody::broken_off);
        replaced.into_iter().chain([EventBody::TurnResumed { handed_over: false }]).collect()
    };
    log.transact(taken_up).await?;
    Ok(log)
}

fn report(items: &[Item], context: &Context) -> ToolCompletion {
    let last_words = items.iter().rev().find_map(|item| item.answer().and(item.said())).unwrap_or_default();
    let is_telling = |item: &&Item| !matches!(item.body, ItemBody::Notice { .. });
    let (status, note) = match items.iter().rfind(is_telling).map(|item| &item.body) {
        Some(ItemBody::Cancelled) => {
            return ToolCompletion::new(&context.call_id, ToolStatus::Cancelled, "[Stopped by the user.]");
        }
        Some(ItemBody::Failed(failure)) if failure.code == "step_limit" => {
            (ToolStatus::Success, "[The sub-agent ran out of steps, so this report may be incomplete.]".to_owned())
        }
        Some(ItemBody::Failed(failure)) => {
            (ToolStatus::Error, format!("[The sub-agent did not finish its report. {}]", failure.message))
        }
        Some(ItemBody::Assistant(_)) if !last_words.trim().is_empty() => (ToolStatus::Success, String::new()),
        _ => (ToolStatus::Error, "[The sub-agent ended without a report.]".to_owned()),
    };
    let has_run = |item: &&Item| item.tool().is_some_and(|call| call.status != Some(ToolStatus::Cancelled));
    let result = format!("{}\n\n{note}", clip(last_words, context.bench.max_bytes));
    ToolCompletion {
        summary: counted(items.iter().filter(has_run).count(), "call"),
        ..ToolCompletion::new(&context.call_id, status, result.trim())
    }
}
