//! A turn's events as the pieces of one completion.

use super::request::thread;
use crate::error::Result;
use crate::server::App;
use crate::server::budgets::{BudgetError, Purse};
use crate::server::store::TurnLog;
use futures::stream::{self, BoxStream, StreamExt};
use protocol::{EventBody, ImportedMessage, ToolStatus, Usage, UserId};
use std::sync::Arc;

pub enum Piece {
    Text(String),
    /// Never `tool_calls`, which a client would try to run.
    Progress(String),
    End {
        reason: &'static str,
        usage: Usage,
    },
}

pub type Pieces = BoxStream<'static, Result<Piece>>;

pub async fn of_side_job(app: &App, user: UserId, model: Option<String>, said: Vec<ImportedMessage>) -> Result<Pieces> {
    let endpoint = app.models.open_for_side_job(model.as_deref()).await?;
    let texts: Vec<String> = said.into_iter().map(|message| message.text).collect();
    let purse = Purse { store: app.store.clone(), user };
    let models::Completion { text, is_whole, spending } =
        purse.complete(&endpoint, texts.join("\n\n")).await?.map_err(|error| error.failure(&endpoint))?;
    if let Some(spending) = &spending {
        app.store.count_spending(user, spending).await?;
    }
    let reason = if is_whole { "stop" } else { "length" };
    let end = Piece::End { reason, usage: spending.map(|spending| spending.usage).unwrap_or_default() };
    Ok(stream::iter([Ok(Piece::Text(text)), Ok(end)]).boxed())
}

pub fn of_turn(
    app: Arc<App>,
    turn: TurnLog,
    after_seq: i64,
    mut said: Vec<ImportedMessage>,
    is_streamed: bool,
) -> Pieces {
    let running = Running { app, turn };
    Box::pin(async_stream::try_stream! {
        // The whole guard moves into the stream, so that it lives as long.
        let running = running;
        let turn = &running.turn;
        let mut events = turn.log.subscribe(after_seq);
        let mut reply = Reply { is_streamed, ..Reply::default() };
        let reason = loop {
            let event = events.next().await?.parse()?;
            if event.turn_id.as_ref() != Some(&turn.id) {
                continue;
            }
            match event.body {
                EventBody::TurnFailed(failure) if ["budget_spent", "no_price"].contains(&failure.code.as_str()) => {
                    Err(BudgetError::Refused(failure))?
                }
                EventBody::TurnFailed(failure) if !failure.can_continue => Err(failure)?,
                EventBody::TurnFailed(_) => break "length",
                EventBody::TurnCompleted {} | EventBody::TurnCancelled { .. } => break "stop",
                other => if let Some(piece) = reply.take_in(other) {
                    yield piece;
                },
            }
        };
        let notes: String = reply.refusals.iter().map(|refusal| format!("\n\n> {refusal}")).collect();
        reply.text += &notes;
        let unsent = if is_streamed { notes } else { reply.text.clone() };
        said.push(ImportedMessage { role: "assistant".to_owned(), text: reply.text });
        turn.log.set_thread(&thread(&said)).await?;
        if !unsent.is_empty() {
            yield Piece::Text(unsent);
        }
        yield Piece::End { reason, usage: reply.usage };
    })
}

/// A turn that is stopped if its client goes away.
struct Running {
    app: Arc<App>,
    turn: TurnLog,
}

impl Drop for Running {
    fn drop(&mut self) {
        let agent = self.app.agent.clone();
        let turn = self.turn.clone();
        self.app.tasks.spawn(async move { agent.cancel(&turn.log, &turn.id).await });
    }
}

/// All of a turn's answers, joined.
#[derive(Default)]
struct Reply {
    is_streamed: bool,
    text: String,
    /// How much of the text is of answers that came to their end.
    finished_bytes: usize,
    /// What goes before the next text.
    gap: &'static str,
    refusals: Vec<String>,
    usage: Usage,
}

impl Reply {
    /// Gives what there is to pass on at once.
    fn take_in(&mut self, event: EventBody) -> Option<Piece> {
        match event {
            EventBody::AssistantDelta { text, .. } => {
                let text = std::mem::take(&mut self.gap).to_owned() + &text;
                self.text += &text;
                return self.is_streamed.then_some(Piece::Text(text));
            }
            EventBody::AssistantReasoning { text, .. } => return Some(Piece::Progress(text)),
            EventBody::ToolStarted { name, arguments, .. } => {
                let arguments = support::clip(&arguments.to_string(), 200);
                return Some(Piece::Progress(format!("\n{name} {arguments}\n")));
            }
            EventBody::AssistantReplaced { .. } if !self.is_streamed => {
                self.text.truncate(self.finished_bytes);
                self.end_answer();
            }
            // What has been sent cannot be taken back, so it is only set apart.
            EventBody::AssistantReplaced { was_reasoning: true, .. } => self.end_answer(),
            EventBody::AssistantReplaced { .. } if self.text.len() > self.finished_bytes => {
                self.gap = "\n\n[That broke off. Again:]\n\n";
            }
            EventBody::AssistantCompleted { usage, .. } => {
                self.usage.add(usage.unwrap_or_default());
                self.end_answer();
            }
            EventBody::ModelUsed(spending) => self.usage.add(spending.usage),
            EventBody::ToolCompleted(done)
                if done.status == ToolStatus::Denied && !self.refusals.contains(&done.result) =>
            {
                self.refusals.push(done.result);
            }
            _ => {}
        }
        None
    }

    fn end_answer(&mut self) {
        self.gap = if self.text.is_empty() { "" } else { "\n\n" };
        self.finished_bytes = self.text.len();
    }
}
