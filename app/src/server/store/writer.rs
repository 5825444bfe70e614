//! The one task that appends events. It commits whatever has queued up in one transaction, in which a change that
//! fails is taken back alone.

use super::conversations::Key;
use super::events::turn_seq;
use super::fold::{self, Folded};
use super::rows::{self, StoredEvent};
use super::subscription::Topics;
use super::{Draft, Result, StoreError, to_json, usage};
use crate::transcript::Status;
use protocol::{Envelope, Event, EventBody, Millis, TurnId};
use sqlx::{SqliteConnection, SqlitePool};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use support::Clock;
use tokio::sync::{mpsc, oneshot};

const BATCH: usize = 256;

type Decide = Box<dyn FnOnce(&Status) -> Vec<Draft> + Send>;

pub(super) enum Change {
    /// Deltas, which are folded in with the next event that is not one.
    Stream(Vec<Draft>),
    Decided {
        unless_turn: Option<TurnId>,
        decide: Decide,
    },
    /// No event, but a new fold of all that there are.
    Refold,
}

pub(super) struct Append {
    pub conversation: Key,
    pub change: Change,
    pub reply: oneshot::Sender<Result<Vec<Event>>>,
}

#[derive(Clone, Default)]
struct Written {
    events: Vec<Event>,
    stored: Vec<StoredEvent>,
}

pub(super) fn spawn(pool: SqlitePool, topics: Arc<Topics>, clock: Clock) -> mpsc::Sender<Append> {
    let (sender, mut receiver) = mpsc::channel::<Append>(BATCH);
    tokio::spawn(async move {
        let mut batch = Vec::new();
        while receiver.recv_many(&mut batch, BATCH).await > 0 {
            let mut changes = Vec::new();
            let mut replies = Vec::new();
            for Append { conversation, change, reply } in batch.drain(..) {
                changes.push((conversation, change));
                replies.push((conversation, reply));
            }
            let outcomes = match commit(&pool, changes, clock.now()).await {
                Ok(outcomes) => outcomes,
                Err(error) => vec![Err(error); replies.len()],
            };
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

/// The outer error fails the whole batch, and an inner one a single change.
async fn commit(pool: &SqlitePool, changes: Vec<(Key, Change)>, at: Millis) -> Result<Vec<Result<Written>>> {
    let mut connection = pool.acquire().await?;
    let attempt = async {
        execute(&mut connection, "BEGIN IMMEDIATE").await?;
        let is_alone = changes.len() == 1;
        let mut outcomes = Vec::with_capacity(changes.len());
        for (conversation, change) in changes {
            if is_alone {
                outcomes.push(Ok(write(&mut connection, conversation, change, at).await?));
            } else {
                outcomes.push(write_apart(&mut connection, conversation, change, at).await?);
            }
        }
        execute(&mut connection, "COMMIT").await?;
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

/// Only a full disk is the batch's failure, since SQLite may then have ended the transaction.
async fn write_apart(
    connection: &mut SqliteConnection,
    conversation: Key,
    change: Change,
    at: Millis,
) -> Result<Result<Written>> {
    // Most changes are one delta, which is one statement, and so needs no savepoint to be whole or absent.
    let needs_savepoint = !matches!(&change, Change::Stream(drafts) if drafts.len() == 1);
    if needs_savepoint {
        execute(connection, "SAVEPOINT change").await?;
    }
    let outcome = write(connection, conversation, change, at).await;
    match &outcome {
        Err(StoreError::DiskFull) => return Err(StoreError::DiskFull),
        Err(_) if needs_savepoint => execute(connection, "ROLLBACK TO change; RELEASE change").await?,
        Ok(_) if needs_savepoint => execute(connection, "RELEASE change").await?,
        _ => {}
    }
    Ok(outcome)
}

async fn execute(connection: &mut SqliteConnection, statement: &'static str) -> Result<()> {
    sqlx::query(statement).execute(connection).await?;
    Ok(())
}

async fn write(connection: &mut SqliteConnection, conversation: Key, change: Change, at: Millis) -> Result<Written> {
    match change {
        Change::Stream(drafts) => insert(connection, conversation, drafts, at).await,
        Change::Decided { unless_turn, decide } => {
            if let Some(turn_id) = unless_turn
                && turn_seq(connection, conversation, &turn_id).await?.is_some()
            {
                return Ok(Written::default());
            }
            write_decided(connection, conversation, decide, at).await
        }
        Change::Refold => {
            fold::refold(connection, conversation).await?;
            Ok(Written::default())
        }
    }
}

async fn write_decided(
    connection: &mut SqliteConnection,
    conversation: Key,
    decide: Decide,
    at: Millis,
) -> Result<Written> {
    let folded = match Folded::load(connection, conversation).await {
        Err(StoreError::StaleFold) => fold::refold(connection, conversation).await?,
        loaded => loaded?,
    };
    // A panic would end this task, and with it every conversation's appends.
    let drafts = catch_unwind(AssertUnwindSafe(|| decide(&folded.status))).map_err(|_| StoreError::Internal)?;
    if drafts.is_empty() {
        return Ok(Written::default());
    }
    let written = insert(connection, conversation, drafts, at).await?;
    usage::count(connection, conversation, &written.events).await?;
    match folded.save_with(connection, conversation, &written.events).await {
        Err(StoreError::StaleFold) => drop(fold::refold(connection, conversation).await?),
        saved => saved?,
    }
    if written.events.iter().any(|event| matches!(event.body, EventBody::TurnStarted(_))) {
        let query = sqlx::query("UPDATE conversations SET updated_at = ? WHERE key = ?");
        query.bind(at).bind(conversation.0).execute(connection).await?;
    }
    Ok(written)
}

async fn insert(
    connection: &mut SqliteConnection,
    conversation: Key,
    drafts: Vec<Draft>,
    at: Millis,
) -> Result<Written> {
    const INSERT: &str = "INSERT INTO events (conversation, seq, type, turn_id, at, data)
        SELECT key, (SELECT coalesce(max(seq), 0) + 1 FROM events WHERE conversation = ?1), ?2, ?3, ?4, ?5
        FROM conversations WHERE key = ?1 RETURNING seq";
    let mut written = Written::default();
    for Draft { turn_id, body } in drafts {
        let envelope = Envelope::of(&body).map_err(StoreError::internal)?;
        let event_type = envelope.r#type.as_str();
        if rows::is_too_deep(&envelope.data) {
            return Err(StoreError::internal(format!("An event {event_type} is nested too deep to be read back")));
        }
        let data = to_json(&envelope.data)?;
        let turn = turn_id.as_ref().map(TurnId::as_str);
        let query = sqlx::query_scalar(INSERT).bind(conversation.0).bind(event_type).bind(turn).bind(at).bind(&data);
        let seq = query.fetch_optional(&mut *connection).await?.ok_or(StoreError::ConversationNotFound)?;
        written.stored.push(StoredEvent::new(seq, event_type, turn, at, &data));
        written.events.push(Event { seq, turn_id, at, body });
    }
    Ok(written)
}
