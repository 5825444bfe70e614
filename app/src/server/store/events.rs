//! Reading the log, and following it.

use super::{Store, from_json};
use crate::server::Result;
use futures::TryStreamExt;
use parking_lot::Mutex;
use protocol::{CheckedCitation, Event, Millis};
use sqlx::SqliteConnection;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use tokio::sync::broadcast;

/// How far a reader may fall behind before it has to read from the store.
const LIVE_BACKLOG: usize = 32;
const PAGE_BYTES: usize = 128_000;

type Row = (i64, String, Option<String>, Millis, String);

/// An event as it is sent, shared by all its readers.
#[derive(Clone)]
pub struct StoredEvent {
    pub seq: i64,
    pub json: Arc<str>,
}

impl StoredEvent {
    pub(super) fn new(seq: i64, kind: &str, turn_id: Option<&str>, at: Millis, data: &str) -> Self {
        let (kind, turn_id) = (serde_json::Value::from(kind), serde_json::Value::from(turn_id));
        Self {
            seq,
            json: format!(r#"{{"seq":{seq},"type":{kind},"turn_id":{turn_id},"at":{at},"data":{data}}}"#).into(),
        }
    }

    fn of_row((seq, kind, turn_id, at, data): Row) -> Self {
        Self::new(seq, &kind, turn_id.as_deref(), at, &data)
    }

    pub fn parse(&self) -> Result<Event> {
        from_json(&self.json)
    }
}

#[derive(Default)]
pub(super) struct Topics(Mutex<HashMap<i64, broadcast::Sender<StoredEvent>>>);

impl Topics {
    pub fn publish(&self, conversation: i64, events: Vec<StoredEvent>) {
        let topic = self.0.lock().get(&conversation).cloned();
        if let Some(topic) = topic {
            events.into_iter().for_each(|event| drop(topic.send(event)));
        }
    }
}

/// Every event after some `seq`, once and in order, however slowly it is read.
pub struct Subscription<'a> {
    store: &'a Store,
    conversation: i64,
    live: broadcast::Receiver<StoredEvent>,
    backlog: VecDeque<StoredEvent>,
    last_seq: i64,
    behind: bool,
}

impl Subscription<'_> {
    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<StoredEvent> {
        loop {
            if let Some(event) = self.backlog.pop_front() {
                self.last_seq = event.seq;
                return Ok(event);
            }
            if self.behind {
                self.backlog = self.store.event_page(self.conversation, self.last_seq).await?.into();
                self.behind = !self.backlog.is_empty();
                continue;
            }
            match self.live.recv().await {
                Ok(event) if event.seq <= self.last_seq => {}
                Ok(event) if event.seq == self.last_seq + 1 => self.backlog.push_back(event),
                _ => self.behind = true,
            }
        }
    }
}

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        let mut topics = self.store.topics.0.lock();
        // Under the lock, so that of two readers leaving together one is seen to be the last.
        self.live = broadcast::channel(1).1;
        if topics.get(&self.conversation).is_some_and(|topic| topic.receiver_count() == 0) {
            topics.remove(&self.conversation);
        }
    }
}

impl Store {
    pub fn subscribe(&self, conversation: i64, after_seq: i64) -> Subscription<'_> {
        let live = self
            .topics
            .0
            .lock()
            .entry(conversation)
            .or_insert_with(|| broadcast::Sender::new(LIVE_BACKLOG))
            .subscribe();
        Subscription { store: self, conversation, live, backlog: VecDeque::new(), last_seq: after_seq, behind: true }
    }

    /// The next events, up to a bounded size.
    pub async fn event_page(&self, conversation: i64, after_seq: i64) -> Result<Vec<StoredEvent>> {
        let query =
            "SELECT seq, type, turn_id, at, data FROM events WHERE conversation = ? AND seq > ? ORDER BY seq LIMIT 500";
        let mut rows = sqlx::query_as(query).bind(conversation).bind(after_seq).fetch(&self.readers);
        let (mut page, mut bytes) = (Vec::new(), 0);
        while bytes < PAGE_BYTES
            && let Some(row) = rows.try_next().await?
        {
            let event = StoredEvent::of_row(row);
            bytes += event.json.len();
            page.push(event);
        }
        Ok(page)
    }

    /// The `seq` and time of the newest event.
    pub async fn last_event(&self, conversation: i64) -> Result<(i64, Millis)> {
        let query = sqlx::query_as("SELECT seq, at FROM events WHERE conversation = ? ORDER BY seq DESC LIMIT 1");
        Ok(query.bind(conversation).fetch_optional(&self.readers).await?.unwrap_or_default())
    }

    /// The events after `after_seq` that shape what the model is sent.
    pub async fn history_events(&self, conversation: i64, after_seq: i64) -> Result<Vec<Event>> {
        let query = "SELECT seq, type, turn_id, at, data FROM events WHERE conversation = ? AND seq > ?
                     AND type NOT IN ('tool.output', 'tool.running', 'permission.requested', 'turn.queued',
                             'citations.checked', 'files.changed', 'turn.changes', 'model.used') ORDER BY seq";
        parse_rows(sqlx::query_as(query).bind(conversation).bind(after_seq).fetch_all(&self.readers).await?)
    }

    /// The `seq` up to which the latest summary stands in for the log.
    pub async fn summarised_seq(&self, conversation: i64) -> Result<i64> {
        let query = "SELECT data ->> 'before_seq' - 1 FROM events INDEXED BY events_compacting
                     WHERE conversation = ? AND type = 'context.compacted' AND data ->> 'cut' = 'summary'
                     ORDER BY seq DESC LIMIT 1";
        Ok(sqlx::query_scalar(query).bind(conversation).fetch_optional(&self.readers).await?.unwrap_or(0))
    }

    /// Each file's digest as the model last saw it, up to `seq`. A sub-agent's reads carry none.
    pub async fn seen_files(&self, conversation: i64, seq: i64) -> Result<HashMap<String, String>> {
        let query = "SELECT data ->> '$.seen.path', data ->> '$.seen.digest' FROM events INDEXED BY events_seeing
            WHERE conversation = ? AND seq <= ? AND type = 'tool.completed' AND data ->> '$.seen.path' IS NOT NULL ORDER BY seq";
        Ok(sqlx::query_as(query).bind(conversation).bind(seq).fetch_all(&self.readers).await?.into_iter().collect())
    }

    pub async fn citations(&self, conversation: i64, after_seq: i64) -> Result<Vec<CheckedCitation>> {
        let query = "SELECT data -> 'citations' FROM events INDEXED BY events_citing
            WHERE conversation = ? AND type = 'citations.checked' AND seq > ? ORDER BY seq";
        let lists: Vec<String> =
            sqlx::query_scalar(query).bind(conversation).bind(after_seq).fetch_all(&self.readers).await?;
        Ok(lists.iter().map(|list| from_json::<Vec<_>>(list)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// What a turn changed, and its undos.
    pub async fn change_events(&self, conversation: i64, turn_id: &str) -> Result<Vec<Event>> {
        let query = "SELECT seq, type, turn_id, at, data FROM events INDEXED BY events_changing
            WHERE conversation = ? AND turn_id = ? AND type IN ('files.changed', 'turn.undone') ORDER BY seq";
        parse_rows(sqlx::query_as(query).bind(conversation).bind(turn_id).fetch_all(&self.readers).await?)
    }

    pub async fn has_turn(&self, conversation: i64, turn_id: &str) -> Result<bool> {
        Ok(turn_seq(&mut *self.readers.acquire().await?, conversation, turn_id).await?.is_some())
    }

    pub async fn has_request(&self, conversation: i64, request_id: &str) -> Result<bool> {
        let query = "SELECT EXISTS (SELECT 1 FROM events
                     WHERE conversation = ? AND type = 'permission.requested' AND data ->> 'request_id' = ?)";
        Ok(sqlx::query_scalar(query).bind(conversation).bind(request_id).fetch_one(&self.readers).await?)
    }

    pub async fn put_blob(&self, conversation: i64, bytes: &[u8]) -> Result<String> {
        let digest = support::digest(bytes);
        let query = sqlx::query("INSERT OR IGNORE INTO blobs (conversation, digest, bytes) VALUES (?, ?, ?)");
        query.bind(conversation).bind(&digest).bind(bytes).execute(&self.writer).await?;
        Ok(digest)
    }

    pub async fn blob(&self, conversation: i64, digest: &str) -> Result<Vec<u8>> {
        let query = sqlx::query_scalar("SELECT bytes FROM blobs WHERE conversation = ? AND digest = ?");
        Ok(query.bind(conversation).bind(digest).fetch_one(&self.readers).await?)
    }
}

pub(super) async fn events_after(connection: &mut SqliteConnection, conversation: i64, seq: i64) -> Result<Vec<Event>> {
    let query = "SELECT seq, type, turn_id, at, data FROM events WHERE conversation = ? AND seq > ? ORDER BY seq";
    parse_rows(sqlx::query_as(query).bind(conversation).bind(seq).fetch_all(connection).await?)
}

/// Where the turn started, or was last queued.
pub(super) async fn turn_seq(
    connection: &mut SqliteConnection,
    conversation: i64,
    turn_id: &str,
) -> Result<Option<i64>> {
    let query = "SELECT max(seq) FROM events INDEXED BY events_opening_turns
                 WHERE conversation = ? AND turn_id = ? AND type IN ('turn.queued', 'turn.started')";
    Ok(sqlx::query_scalar(query).bind(conversation).bind(turn_id).fetch_one(connection).await?)
}

fn parse_rows(rows: Vec<Row>) -> Result<Vec<Event>> {
    rows.into_iter().map(|row| StoredEvent::of_row(row).parse()).collect()
}
