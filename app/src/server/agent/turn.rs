//! The loop of one turn: run the open calls, ask the model, and again.

use super::calls::CallRunner;
use super::compaction::result_limit;
use super::delegation::Delegation;
use super::ending::{Ending, Flow, unless_cancelled};
use super::history::History;
use super::hooks::Hooks;
use super::memory::Memories;
use super::setting::{Briefing, Setting};
use super::step::{ModelStep, Step};
use crate::server::plugins::Hook;
use crate::server::store::{StoreError, TurnLog};
use crate::server::tools::{self, Workbench};
use crate::transcript::{QueuedTurn, Status};
use models::{Exchange, Message};
use protocol::{EventBody, Failure};
use serde_json::json;

use tokio_util::sync::CancellationToken;

const LAST_STEP: &str = "Stop searching, and report what you have.";

pub struct Turn {
    pub log: TurnLog,
    pub cancel: CancellationToken,
    pub briefing: Briefing,
    pub step: ModelStep,
    pub calls: CallRunner,
    /// Each reply's calls get a copy, brought up to date.
    pub bench: Workbench,
    pub hooks: Hooks,
    pub memories: Memories,
    pub max_steps: u32,
    /// Set for a sub-agent, which has no hooks of a turn, no memories and a setting of its own.
    pub delegation: Option<Delegation>,
    /// The conversation is to have a branch, and still reads the project's own folder.
    pub lacks_branch: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Fresh,
    /// After a restart, when the hooks that open a turn may have run already.
    Resumed,
}

impl Turn {
    /// Without a branch to wait for, it gives only the turn's ending.
    pub async fn until_it_needs_a_branch(&self, start: Start) -> Flow<()> {
        let log = &self.log.log;
        let mut history = History::load(log).await?;
        let status = log.status().await?;
        if let Some(focus) = history.compaction_request.clone() {
            return Err(self.step.compact(&status, &history, &focus).await?);
        }
        let mut setting = self.setting(&status, &history).await?;

        if start == Start::Fresh && self.delegation.is_none() {
            self.open(&history).await?;
        }
        let mut steps = 0;
        loop {
            let status = log.status().await?;
            if status.queue.iter().any(QueuedTurn::joins_turn) && status.open_calls.is_empty() {
                self.log.transact(steering).await?;
            }
            history.catch_up(log).await?;
            if self.cancel.is_cancelled() {
                return Err(Ending::cancelled());
            }
            // A sub-agent's last step is for its report.
            let is_past_report = self.delegation.is_some() && steps == self.max_steps;
            if !status.open_calls.is_empty() && !is_past_report {
                if self.lacks_branch && history.calls().iter().any(|call| tools::needs_own_checkout(&call.name)) {
                    return Ok(());
                }
                // Boxed, as a sub-agent's whole turn runs on the same stack within this.
                Box::pin(self.run_next_calls(&status, &history)).await?;
                continue;
            }
            self.check_progress(steps, &history)?;
            steps += 1;
            if self.delegation.is_some() && steps == self.max_steps {
                self.log.append([EventBody::Reminded { text: LAST_STEP.to_owned() }]).await?;
                history.catch_up(log).await?;
            }

            if self.delegation.is_none() && steps > 1 {
                setting.tools = self.briefing.tools_now(&status);
            }
            history.fixed_bytes = setting.bytes();
            if let Step::Last(ending) = self.step.ask(&status, &setting, &mut history).await? {
                return Err(ending);
            }
        }
    }

    async fn setting(&self, status: &Status, history: &History) -> Flow<Setting> {
        if self.delegation.is_some() {
            return Ok(Setting::for_sub_agent());
        }
        let setting = self.briefing.setting(&self.log, status, history, self.step.window(status));
        Ok(unless_cancelled(&self.cancel, setting).await??)
    }

    /// Lets plugins add to the message that starts the turn.
    async fn open(&self, history: &History) -> Flow<()> {
        let text = history.request.as_str();
        unless_cancelled(&self.cancel, self.hooks.run(Hook::TurnStart, || json!({ "text": text }))).await??;
        let knows = |note: &str| {
            history.messages.iter().any(|message| matches!(message, Message::User { text, .. } if text.contains(note)))
        };
        let recalled = self.memories.recall(&self.log.log, text, knows).await?;
        Ok(self.log.append(recalled).await?)
    }

    /// Reads run side by side, and everything else one at a time and in order.
    async fn run_next_calls(&self, status: &Status, history: &History) -> Flow<()> {
        let is_open = |call: &&Exchange| status.open_calls.iter().any(|open| open.call_id == call.id);
        let open: Vec<&Exchange> = history.calls().iter().filter(is_open).collect();
        let reads = open.iter().take_while(|call| tools::only_reads(&call.name)).count();
        let Some(next) = open.get(..reads.max(1)) else {
            return Err(StoreError::internal("an open call is not in the history").into());
        };
        let bench = Workbench {
            seen: history.seen.clone(),
            max_bytes: result_limit(self.step.window(status)),
            ..self.bench.clone()
        };
        if let Some(delegation) = &self.delegation {
            return delegation.run(&self.log, next, &self.calls, bench).await;
        }
        self.calls.run_together(next, bench).await?;
        Ok(self.briefing.follow_calls(&self.log, next, history, self.step.window(status)).await?)
    }

    fn check_progress(&self, steps: u32, history: &History) -> Flow<()> {
        if steps >= self.max_steps {
            let message = format!("The turn was paused after {steps} steps, in case it is going nowhere.");
            return Err(Failure::paused("step_limit", message).into());
        }
        if self.delegation.is_none() && goes_in_circles(history.latest_replies(steps as usize)) {
            let message = "The turn was paused because the model keeps making the same calls.";
            return Err(Failure::paused("repeated_calls", message).into());
        }
        Ok(())
    }
}

/// The queued messages that were told to join the running turn.
fn steering(status: &Status) -> Vec<EventBody> {
    let joining = status.queue.iter().filter(|queued| queued.joins_turn());
    joining
        .map(|queued| EventBody::TurnSteered {
            queued_turn_id: queued.turn_id.clone(),
            message: queued.message.clone(),
        })
        .collect()
}

/// Whether the newest steps are one, two or three that repeat: three times with the same results,
/// or six times whatever the results.
fn goes_in_circles(messages: &[Message]) -> bool {
    let steps = messages
        .iter()
        .rev()
        .map_while(|message| if let Message::Assistant(reply) = message { Some(&reply.calls) } else { None });
    let steps: Vec<&Vec<Exchange>> = steps.take(18).collect();
    let repeats = |period: usize, times: usize, with_results: bool| {
        let is_same = |(a, b): (&Exchange, &Exchange)| {
            // Waiting for a long job is no circle.
            let waits = a.name == "Job"
                && a.arguments["wait_s"].as_f64().is_some_and(|seconds| seconds >= 10.0)
                && a.result.contains("is running");
            !waits && a.name == b.name && a.arguments == b.arguments && (!with_results || a.result == b.result)
        };
        let is_repeat = |at: usize| {
            steps[at].len() == steps[at - period].len() && steps[at].iter().zip(steps[at - period]).all(is_same)
        };
        steps.len() >= period * times && (period..period * times).all(is_repeat)
    };
    (1..=3).any(|period| repeats(period, 3, true) || repeats(period, 6, false))
}

#[cfg(test)]
mod tests {
    use super::*;
    use models::AssistantMessage;

    /// Each word is a step: its first letter is the call, and the rest its result.
    #[track_caller]
    fn check(steps: &str, expected: bool) {
        let step = |word: &str| {
            let call = Exchange {
                result: word[1..].to_owned(),
                ..Exchange::new("id".into(), word[..1].to_owned(), json!({}))
            };
            Message::Assistant(AssistantMessage { calls: vec![call], ..AssistantMessage::default() })
        };
        let messages: Vec<Message> = steps.split(' ').map(step).collect();
        assert_eq!(goes_in_circles(&messages), expected);
    }

    #[test]
    fn steps_that_repeat_are_a_circle() {
        check("a a", false);
        check("a a a", true);
        check("a a a b", false);
        check("a b a b a", false);
        check("a b a b a b", true);
        check("a b c a b c a b c", true);
        check("a b c d a b c d a b c d", false);
        check("a1 a2 a3 a4 a5", false);
        check("a1 a2 a3 a4 a5 a6", true);
    }
}
