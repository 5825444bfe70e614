//! One conversation's events, and appending to them.

use super::conversations::Key;
use super::writer::{Append, Change, Decide};
use super::{Conversation, Result, Store, StoreError};
use crate::transcript::Status;
use parking_lot::Mutex;
use protocol::{ConversationId, Event, EventBody, TurnId, UserId};
use std::sync::Arc;
use tokio::sync::oneshot;

/// An event before it has its `seq`.
#[derive(Clone, Debug, PartialEq)]
pub struct Draft {
    pub turn_id: Option<TurnId>,
    pub body: EventBody,
}

impl Draft {
    pub fn of_turn(turn_id: &TurnId, body: EventBody) -> Self {
        Self { turn_id: Some(turn_id.clone()), body }
    }

    pub fn of_conversation(body: EventBody) -> Self {
        Self { turn_id: None, body }
    }
}

/// One conversation's events and what they refer to. Whoever holds it can reach no other conversation.
#[derive(Clone)]
pub struct Log {
    pub(super) store: Store,
    pub(super) key: Key,
    pub(super) conversation: Conversation,
}

impl Log {
    /// As it was when the log was opened.
    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    pub fn id(&self) -> &ConversationId {
        &self.conversation.id
    }

    pub fn user(&self) -> UserId {
        self.conversation.user
    }

    pub fn of_turn(&self, id: TurnId) -> TurnLog {
        TurnLog { log: self.clone(), id }
    }

    /// Appends what `decide` makes of the conversation's status, with nothing in between.
    pub async fn transact(
        &self,
        decide: impl FnOnce(&Status) -> Vec<Draft> + Clone + Send + 'static,
    ) -> Result<Vec<Event>> {
        self.submit(Change::Decided { unless_turn: None, decide: repeatable(decide) }).await
    }

    /// As [`Self::transact`], but `decide` may refuse. It is not asked if `unless_turn` was ever queued or started.
    pub async fn try_transact<Refusal: From<StoreError> + Send + 'static>(
        &self,
        unless_turn: Option<TurnId>,
        decide: impl FnOnce(&Status) -> Result<Vec<Draft>, Refusal> + Clone + Send + 'static,
    ) -> Result<Vec<Event>, Refusal> {
        let refused = Arc::new(Mutex::new(None));
        let latest = refused.clone();
        let decide = repeatable(move |status: &Status| {
            *latest.lock() = None;
            decide(status).unwrap_or_else(|refusal| {
                *latest.lock() = Some(refusal);
                Vec::new()
            })
        });
        let events = self.submit(Change::Decided { unless_turn, decide }).await?;
        refused.lock().take().map_or(Ok(events), Err)
    }

    pub async fn append(&self, drafts: Vec<Draft>) -> Result<()> {
        use EventBody::{AssistantDelta, AssistantReasoning, ToolOutput};
        if drafts.is_empty() {
            return Ok(());
        }
        let is_delta =
            |draft: &Draft| matches!(draft.body, AssistantDelta { .. } | AssistantReasoning { .. } | ToolOutput { .. });
        if drafts.iter().all(is_delta) {
            self.submit(Change::Stream(drafts)).await?;
        } else {
            self.transact(|_| drafts).await?;
        }
        Ok(())
    }

    pub(super) async fn submit(&self, change: Change) -> Result<Vec<Event>> {
        let (reply, answer) = oneshot::channel();
        let append = Append { conversation: self.key, change, reply };
        self.store.appends.send(append).await.map_err(StoreError::internal)?;
        let events = answer.await.map_err(StoreError::internal)??;
        for event in &events {
            self.store.announce_event(&event.body, self.user());
        }
        Ok(events)
    }
}

fn repeatable(decide: impl FnOnce(&Status) -> Vec<Draft> + Clone + Send + 'static) -> Decide {
    Mutex::new(Box::new(move |status| decide.clone()(status)))
}

/// A log as one turn writes to it.
#[derive(Clone)]
pub struct TurnLog {
    pub log: Log,
    pub id: TurnId,
}

impl TurnLog {
    pub async fn append(&self, bodies: impl IntoIterator<Item = EventBody>) -> Result<()> {
        let drafts = bodies.into_iter().map(|body| Draft::of_turn(&self.id, body)).collect();
        self.log.append(drafts).await
    }

    /// Appends what `decide` makes of the conversation's status, with nothing in between.
    pub async fn transact(
        &self,
        decide: impl FnOnce(&Status) -> Vec<EventBody> + Clone + Send + 'static,
    ) -> Result<()> {
        let id = self.id.clone();
        let drafts = move |status: &Status| decide(status).into_iter().map(|body| Draft::of_turn(&id, body)).collect();
        self.log.transact(drafts).await?;
        Ok(())
    }
}
