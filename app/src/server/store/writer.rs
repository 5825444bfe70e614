//! The one task that appends events. It commits whatever has queued up in one transaction. If a change in that fails,
//! each is tried alone.

use super::cluster::Cluster;
use super::conversations::Key;
use super::database::{Connection, Pool, patiently, query, query_scalar};
use super::events::turn_seq;
use super::fold::{self, Folded};
use super::notices::{Notice, array};
use super::rows::{self, StoredEvent};
use super::subscription::Topics;
use super::{Draft, Result, StoreError, audit, to_json, usage};
use crate::transcript::Status;
use parking_lot::Mutex;
use protocol::{Envelope, Event, EventBody, Millis, TurnId};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use support::Clock;
use tokio::sync::{mpsc, oneshot};

const BATCH: usize = 256;

/// It may be asked more than once, as when the database was away.
pub(super) type Decide = Mutex<Box<dyn Fn(&Status) -> Vec<Draft> + Send>>;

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

#[derive(Default)]
struct Written {
    events: Vec<Event>,
    stored: Vec<StoredEvent>,
}

pub(super) struct Writer {
    pub pool: Pool,
    pub topics: Arc<Topics>,
    pub clock: Clock,
    pub cluster: Option<Arc<Cluster>>,
    pub batches: i64,
}

impl Writer {
    pub fn spawn(mut self) -> mpsc::Sender<Append> {
        let (sender, mut receiver) = mpsc::channel::<Append>(BATCH);
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while receiver.recv_many(&mut batch, BATCH).await > 0 {
                self.see_through(std::mem::take(&mut batch)).await;
            }
        });
        sender
    }

    async fn see_through(&mut self, batch: Vec<Append>) {
        match self.commit(&batch).await {
            Ok(all) => batch.into_iter().zip(all).for_each(|(append, written)| self.answer(append, Ok(written))),
            Err(error) if batch.len() == 1 || error == StoreError::DiskFull => {
                batch.into_iter().for_each(|append| self.answer(append, Err(error.clone())));
            }
            Err(_) => {
                for append in batch {
                    let outcome = self.commit(std::slice::from_ref(&append)).await;
                    self.answer(append, outcome.map(|mut all| all.remove(0)));
                }
            }
        }
    }

    fn answer(&self, append: Append, outcome: Result<Written>) {
        let publish = |Written { events, stored }| {
            if let Some(cluster) = &self.cluster
                && let Some(first) = stored.first()
                && let Some(last) = stored.last()
            {
                let _ = cluster.outbox.send(Notice::Events(append.conversation.0, first.seq, last.seq));
            }
            self.topics.publish(append.conversation, stored);
            events
        };
        let _ = append.reply.send(outcome.map(publish));
    }

    /// Exactly once, however often the connection is lost.
    async fn commit(&mut self, batch: &[Append]) -> Result<Vec<Written>> {
        self.batches += 1;
        let writer = &*self;
        patiently(|| async move {
            let mut connection = writer.pool.acquire().await?;
            let outcome = writer.attempt(&mut connection, batch).await;
            if matches!(outcome, Err(StoreError::Away)) {
                connection.close_on_drop();
            } else if outcome.is_err() {
                // By hand: after a full disk SQLite may have rolled back already, and sqlx's own
                // transactions would then count this one as open for ever.
                connection.roll_back().await;
            }
            outcome
        })
        .await
    }

    async fn attempt(&self, connection: &mut Connection, batch: &[Append]) -> Result<Vec<Written>> {
        query(if connection.is_postgres() { "BEGIN" } else { "BEGIN IMMEDIATE" }).execute(&mut *connection).await?;
        if let Some(cluster) = &self.cluster {
            self.check_leases(connection, cluster, batch).await?;
        }
        let at = self.clock.now();
        let mut all = Vec::with_capacity(batch.len());
        for append in batch {
            all.push(self.write(connection, append, at).await?);
        }
        match (query("COMMIT").execute(&mut *connection).await, &self.cluster) {
            (Err(StoreError::Away), Some(cluster)) if self.was_committed(cluster).await? => {
                connection.close_on_drop();
                Ok(all)
            }
            (outcome, _) => outcome.map(|_| all),
        }
    }

    /// The locks last until the commit, so nobody takes a conversation over in between.
    async fn check_leases(&self, connection: &mut Connection, cluster: &Cluster, batch: &[Append]) -> Result<()> {
        let mark = query("UPDATE batches SET number = ? WHERE server = ?").bind(self.batches).bind(cluster.id);
        if mark.execute(&mut *connection).await? == 0 {
            cluster.struck_off.cancel();
            return Err(StoreError::Moved);
        }
        let sql = "SELECT key FROM (
                SELECT key, id, parent FROM conversations WHERE key = ANY(CAST(?1 AS BIGINT[]))
                ORDER BY key FOR NO KEY UPDATE
            ) AS own
            WHERE ?2 IS DISTINCT FROM (SELECT server FROM leases
                WHERE conversation = coalesce((SELECT id FROM conversations WHERE key = own.parent), own.id))";
        let keys = array(batch.iter().map(|append| append.conversation.0));
        let foreign: Vec<i64> = query_scalar(sql).bind(keys).bind(cluster.id).fetch_all(connection).await?;
        // The fold is a cache, which any server may make again.
        let is_refused = |own: &Append| !matches!(own.change, Change::Refold) && foreign.contains(&own.conversation.0);
        if batch.iter().any(is_refused) { Err(StoreError::Moved) } else { Ok(()) }
    }

    /// It waits for the transaction in question to end, one way or the other.
    async fn was_committed(&self, cluster: &Cluster) -> Result<bool> {
        let latest = query_scalar::<i64>("SELECT number FROM batches WHERE server = ? FOR UPDATE").bind(cluster.id);
        Ok(latest.fetch_optional(&self.pool).await?.ok_or(StoreError::Moved)? == self.batches)
    }

    async fn write(&self, connection: &mut Connection, append: &Append, at: Millis) -> Result<Written> {
        let conversation = append.conversation;
        match &append.change {
            Change::Stream(drafts) => insert(connection, conversation, drafts.clone(), at).await,
            Change::Decided { unless_turn, decide } => {
                if let Some(turn_id) = unless_turn
                    && turn_seq(connection, conversation, turn_id).await?.is_some()
                {
                    return Ok(Written::default());
                }
                self.write_decided(connection, conversation, decide, at).await
            }
            Change::Refold => {
                fold::refold(connection, conversation).await?;
                Ok(Written::default())
            }
        }
    }

    async fn write_decided(
        &self,
        connection: &mut Connection,
        conversation: Key,
        decide: &Decide,
        at: Millis,
    ) -> Result<Written> {
        let folded = match Folded::load(connection, conversation).await {
            Err(StoreError::StaleFold) => fold::refold(connection, conversation).await?,
            loaded => loaded?,
        };
        // A panic would end this task, and with it every conversation's appends.
        let drafts = catch_unwind(AssertUnwindSafe(|| decide.lock()(&folded.status)));
        let drafts = drafts.map_err(|_| StoreError::Internal)?;
        if drafts.is_empty() {
            return Ok(Written::default());
        }
        let written = insert(connection, conversation, drafts, at).await?;
        let seat = self.cluster.as_ref().map_or(0, |cluster| cluster.seat);
        usage::count(connection, conversation, &written.events, seat).await?;
        audit::note_events(connection, conversation, &written.events, &folded.status).await?;
        match folded.save_with(connection, conversation, &written.events).await {
            Err(StoreError::StaleFold) => drop(fold::refold(connection, conversation).await?),
            saved => saved?,
        }

        if written.events.iter().any(|event| matches!(event.body, EventBody::TurnStarted(_))) {
            let update = query("UPDATE conversations SET updated_at = ? WHERE key = ?");
            update.bind(at).bind(conversation.0).execute(connection).await?;
        }
        Ok(written)
    }
}

async fn insert(connection: &mut Connection, conversation: Key, drafts: Vec<Draft>, at: Millis) -> Result<Written> {
    const INSERT: &str = "INSERT INTO events (conversation, seq, type, turn_id, at, data)
        SELECT key, coalesce((SELECT seq FROM events WHERE conversation = ?1 ORDER BY seq DESC LIMIT 1), 0) + 1,
            ?2, ?3, ?4, ?5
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
        let insert = query_scalar(INSERT).bind(conversation.0).bind(event_type).bind(turn).bind(at).bind(&data);
        let seq = insert.fetch_optional(&mut *connection).await?.ok_or(StoreError::ConversationNotFound)?;
        written.stored.push(StoredEvent::new(seq, event_type, turn, at, &data));
        written.events.push(Event { seq, turn_id, at, body });
    }
    Ok(written)
}
