//! The one task that appends events. It commits whatever has queued up in one transaction.

use super::events::{StoredEvent, Topics};
use super::snapshot::Folded;
use super::{Store, to_json};
use crate::api::ApiError;
use crate::server::{Result, now};
use protocol::{Envelope, Event, EventBody};

use crate::transcript::Status;
use sqlx::{SqliteConnection, SqlitePool};
use std::sync::Arc;
use tokio::sync::{mpsc, oneshot};

const BATCH: usize = 256;

/// An event before it has its `seq`.
pub struct Draft {
    pub turn_id: Option<String>,
    pub body: EventBody,
}

impl Draft {
    pub fn of_turn(turn_id: &str, body: EventBody) -> Self {
        Self { turn_id: Some(turn_id.to_owned()), body }
    }

    pub fn of_conversation(body: EventBody) -> Self {
        Self { turn_id: None, body }
    }
}

type Decide = Box<dyn FnOnce(&Status) -> Result<Vec<Draft>> + Send>;

enum Change {
    /// Deltas, which are folded in with the next event that is not one.
    Stream(Vec<Draft>),
    Decided {
        unless_turn: Option<String>,
        decide: Decide,
    },
}

pub(super) struct Append {
    conversation: i64,
    change: Change,
    reply: oneshot::Sender<Result<Vec<Event>>>,
}

impl Store {
    /// Appends what `decide` makes of the conversation's status, with nothing in between.
    pub async fn transact(
        &self,
        conversation: i64,
        decide: impl FnOnce(&Status) -> Result<Vec<Draft>> + Send + 'static,
    ) -> Result<Vec<Event>> {
        self.submit(conversation, Change::Decided { unless_turn: None, decide: Box::new(decide) }).await
    }

    /// As [`Self::transact`], but does nothing if the turn was ever queued or started.
    pub async fn open_turn(
        &self,
        conversation: i64,
        turn_id: String,
        decide: impl FnOnce(&Status) -> Result<Vec<Draft>> + Send + 'static,
    ) -> Result<Vec<Event>> {
        self.submit(conversation, Change::Decided { unless_turn: Some(turn_id), decide: Box::new(decide) }).await
    }

    pub async fn append(&self, conversation: i64, drafts: Vec<Draft>) -> Result<Vec<Event>> {
        use EventBody::{AssistantDelta, AssistantReasoning, ToolOutput};
        if drafts
            .iter()
            .all(|draft| matches!(draft.body, AssistantDelta { .. } | AssistantReasoning { .. } | ToolOutput { .. }))
        {
            return self.submit(conversation, Change::Stream(drafts)).await;
        }
        self.transact(conversation, |_| Ok(drafts)).await
    }

    async fn submit(&self, conversation: i64, change: Change) -> Result<Vec<Event>> {
        let (reply, answer) = oneshot::channel();
        self.appends.send(Append { conversation, change, reply }).await.map_err(ApiError::internal)?;
        answer.await.map_err(ApiError::internal)?
    }
}

pub(super) fn spawn(pool: SqlitePool, topics: Arc<Topics>) -> mpsc::Sender<Append> {
    let (sender, mut receiver) = mpsc::channel::<Append>(BATCH);
    tokio::spawn(async move {
        let mut batch = Vec::new();
        while receiver.recv_many(&mut batch, BATCH).await > 0 {
            let (changes, replies): (Vec<_>, Vec<_>) = batch
                .drain(..)
                .map(|append| ((append.conversation, append.change), (append.conversation, append.reply)))
                .unzip();
            let outcomes = commit(&pool, changes).await.unwrap_or_else(|error| vec![Err(error); replies.len()]);
            for ((conversation, reply), outcome) in replies.into_iter().zip(outcomes) {
                let _ = reply.send(outcome.map(|written| {
                    topics.publish(conversation, written.stored);
                    written.events
                }));
            }
        }
    });
    sender
}

#[derive(Clone, Default)]
struct Written {
    events: Vec<Event>,
    stored: Vec<StoredEvent>,
}

/// The outer error fails the whole batch; an inner one is a single change's refusal.
async fn commit(pool: &SqlitePool, changes: Vec<(i64, Change)>) -> Result<Vec<Result<Written>>> {
    let mut connection = pool.acquire().await?;
    let attempt = async {
        sqlx::query("BEGIN IMMEDIATE").execute(&mut *connection).await?;
        let mut outcomes = Vec::with_capacity(changes.len());
        for (conversation, change) in changes {
            outcomes.push(write(&mut connection, conversation, change).await?);
        }
        sqlx::query("COMMIT").execute(&mut *connection).await?;
        Ok(outcomes)
    };
    let outcomes = attempt.await;
    if outcomes.is_err() {
        // By hand: after a full disk SQLite may have rolled back already, and sqlx's own
        // transactions would then count this one as open for ever.
        let _ = sqlx::query("ROLLBACK").execute(&mut *connection).await;
    }
    outcomes
}

async fn write(connection: &mut SqliteConnection, conversation: i64, change: Change) -> Result<Result<Written>> {
    let (unless_turn, decide) = match change {
        Change::Stream(drafts) => {
            return Ok(insert(connection, conversation, drafts).await?.ok_or_else(ApiError::conversation_not_found));
        }
        Change::Decided { unless_turn, decide } => (unless_turn, decide),
    };
    if let Some(turn_id) = unless_turn
        && super::events::turn_seq(connection, conversation, &turn_id).await?.is_some()
    {
        return Ok(Ok(Written::default()));
    }
    let Some(folded) = Folded::load(connection, conversation).await? else {
        return Ok(Err(ApiError::conversation_not_found()));
    };
    let drafts = match decide(&folded.status) {
        Ok(drafts) if drafts.is_empty() => return Ok(Ok(Written::default())),
        Ok(drafts) => drafts,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let written = insert(connection, conversation, drafts).await?.unwrap_or_default();
    folded.save_with(connection, conversation, &written.events).await?;
    Ok(Ok(written))
}

/// `None` if the conversation has been erased, which must not fail the others in the batch.
async fn insert(connection: &mut SqliteConnection, conversation: i64, drafts: Vec<Draft>) -> Result<Option<Written>> {
    let (mut written, at) = (Written::default(), now());
    for Draft { turn_id, body } in drafts {
        let envelope = Envelope::of(&body).map_err(ApiError::internal)?;
        let (kind, data) = (envelope.r#type.as_str(), to_json(&envelope.data)?);
        let seq = sqlx::query_scalar(
            "INSERT INTO events (conversation, seq, type, turn_id, at, data)
             SELECT key, (SELECT coalesce(max(seq), 0) + 1 FROM events WHERE conversation = ?1), ?2, ?3, ?4, ?5
             FROM conversations WHERE key = ?1 RETURNING seq",
        );
        let seq = seq
            .bind(conversation)
            .bind(kind)
            .bind(&turn_id)
            .bind(at)
            .bind(&data)
            .fetch_optional(&mut *connection)
            .await?;
        let Some(seq) = seq else { return Ok(None) };
        written.stored.push(StoredEvent::new(seq, kind, turn_id.as_deref(), at, &data));
        written.events.push(Event { seq, turn_id, at, body });
    }
    Ok(Some(written))
}
