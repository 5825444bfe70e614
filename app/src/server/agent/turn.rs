//! The loop of one turn: run the open calls, ask the model, and again.

use super::ending::Ending;
use super::history::History;
use super::reply::Step;
use crate::server::store::{Conversation, Draft};
use crate::server::{App, Result};
use models::{Exchange, Message};
use protocol::{EventBody, Failure};

use crate::transcript::Status;
use std::convert::Infallible;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

#[derive(Clone)]
pub struct Turn {
    pub app: Arc<App>,
    pub conversation: Conversation,
    pub id: String,
    pub cancel: CancellationToken,
}

/// An ending, good or bad, leaves the loop the way an error does.
pub type Flow<T> = Result<T, Ending>;

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Fresh,
    /// After a restart, when the hooks that open a turn may have run already.
    Resumed,
}

impl Turn {
    pub async fn run(self, start: Start) -> Ending {
        let Err(ending) = self.steps(start).await;
        ending
    }

    async fn steps(&self, start: Start) -> Flow<Infallible> {
        let setting = async { self.setting(&self.status().await?).await };
        let ((mut history, setting), mut steps) = (tokio::try_join!(self.history(), setting)?, 0);
        history.fixed_bytes = setting.bytes();
        if start == Start::Fresh {
            self.open(&history).await?;
        }
        loop {
            let status = self.status().await?;
            if status.queue.iter().any(|queued| queued.steer) && status.open_calls.is_empty() {
                self.take_steering().await?;
            }
            self.catch_up(&mut history).await?;
            if self.cancel.is_cancelled() {
                return Err(Ending::cancelled());
            }
            if !status.open_calls.is_empty() {
                self.run_calls(&status, &history).await?;
                continue;
            }
            if steps >= self.app.config.max_steps {
                let message = format!("The turn was paused after {steps} steps, in case it is going nowhere.");
                return Err(Failure::paused("step_limit", message).into());
            }
            if goes_in_circles(history.latest_replies(steps as usize)) {
                return Err(Failure::paused(
                    "repeated_calls",
                    "The turn was paused because the model keeps making the same calls.",
                )
                .into());
            }
            steps += 1;
            if let Step::Last(ending) = self.ask_model(&status, &setting, &mut history).await? {
                return Err(ending);
            }
        }
    }

    async fn history(&self) -> Flow<History> {
        let (store, key) = (&self.app.store, self.conversation.key);
        let mut history = History::starting_after(store.summarised_seq(key).await?);
        if history.last_seq > 0 {
            history.seen = store.seen_files(key, history.last_seq).await?;
        }
        self.catch_up(&mut history).await?;
        Ok(history)
    }

    pub async fn status(&self) -> Result<Status> {
        Ok(self.app.store.status(self.conversation.key).await?.0)
    }

    pub async fn append(&self, bodies: impl IntoIterator<Item = EventBody>) -> Result<()> {
        let drafts: Vec<Draft> = bodies.into_iter().map(|body| Draft::of_turn(&self.id, body)).collect();
        if !drafts.is_empty() {
            self.app.store.append(self.conversation.key, drafts).await?;
        }
        Ok(())
    }

    pub async fn catch_up(&self, history: &mut History) -> Result<()> {
        let events = self.app.store.history_events(self.conversation.key, history.last_seq).await?;
        for event in events {
            let mut texts = Vec::new();
            if let EventBody::TurnStarted(message) | EventBody::TurnSteered { message, .. } = &event.body {
                for attachment in &message.attachments {
                    texts.push(self.app.store.attachment(self.conversation.key, &attachment.id).await?.1);
                }
            }
            history.apply(event, texts);
        }
        history.close_reply();
        Ok(())
    }

    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Flow<T> {
        self.cancel.run_until_cancelled(work).await.ok_or_else(Ending::cancelled)
    }

    async fn take_steering(&self) -> Result<()> {
        let id = self.id.clone();
        let steer = move |status: &Status| {
            let steering = status.queue.iter().filter(|queued| queued.steer);
            let bodies = steering.map(|queued| EventBody::TurnSteered {
                queued_turn_id: queued.turn_id.clone(),
                message: queued.message.clone(),
            });
            Ok(bodies.map(|body| Draft::of_turn(&id, body)).collect())
        };
        self.app.store.transact(self.conversation.key, steer).await.map(drop)
    }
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
            a.name == b.name && a.arguments == b.arguments && (!with_results || a.result == b.result)
        };
        let is_repeat = |at: usize| {
            steps[at].len() == steps[at - period].len() && steps[at].iter().zip(steps[at - period]).all(is_same)
        };
        steps.len() >= period * times && (period..period * times).all(is_repeat)
    };
    (1..=3).any(|period| repeats(period, 3, true) || repeats(period, 6, false))
}
