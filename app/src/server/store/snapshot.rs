//! The folded form of a conversation, kept so that opening one never replays its log.

use super::events::{events_after, turn_seq};
use super::{Store, from_json, to_json, to_word};
use crate::api::ApiError;
use crate::server::Result;
use crate::transcript::{Item, Items, Snapshot, Status};
use futures::TryStreamExt;
use protocol::{Event, EventBody};
use sqlx::SqliteConnection;
use std::collections::BTreeSet;

const PAGE_ITEMS: usize = 50;
/// A page ends early once it is this large, so that a few huge answers do not slow every load.
const PAGE_BYTES: usize = 400_000;

/// Which items a snapshot holds.
pub enum Window {
    Newest,
    Before(i64),
    After(i64),
    /// From the start of this turn on; the newest if there is no such turn.
    Turn(String),
}

/// The status as of the newest event, and the deltas that the stored items do not hold yet.
pub(super) struct Folded {
    pub status: Status,
    last_seq: i64,
    unfolded: Vec<Event>,
}

impl Folded {
    pub async fn load(connection: &mut SqliteConnection, conversation: i64) -> Result<Option<Self>> {
        let query = "SELECT status, folded_seq, (SELECT coalesce(max(seq), 0) FROM events WHERE conversation = key)
                     FROM conversations WHERE key = ?";
        let row: Option<(String, i64, i64)> =
            sqlx::query_as(query).bind(conversation).fetch_optional(&mut *connection).await?;
        let Some((status, folded_seq, last_seq)) = row else { return Ok(None) };
        let mut folded = Self { status: from_json(&status)?, last_seq: folded_seq, unfolded: Vec::new() };
        if last_seq > folded_seq {
            folded.unfolded = events_after(connection, conversation, folded_seq).await?;
        }
        for event in &folded.unfolded {
            folded.status.apply(event);
            folded.last_seq = event.seq;
        }
        Ok(Some(folded))
    }

    pub async fn save_with(
        mut self,
        connection: &mut SqliteConnection,
        conversation: i64,
        added: &[Event],
    ) -> Result<()> {
        let events = || self.unfolded.iter().chain(added);
        let mut touched = Vec::new();
        for id in events().filter_map(Item::id_for).collect::<BTreeSet<_>>() {
            touched.extend(item(connection, conversation, &id).await?);
        }
        let indexed: Vec<i64> = touched.iter().filter(|item| item.said().is_some()).map(|item| item.seq).collect();
        let mut items = Items::<Item>::new(touched);
        items.apply_all(events());
        for item in items.cells() {
            let query = "INSERT INTO items (conversation, seq, id, item) VALUES (?, ?, ?, ?)
                         ON CONFLICT (conversation, seq) DO UPDATE SET item = excluded.item RETURNING key";
            let query = sqlx::query_scalar(query).bind(conversation).bind(item.seq).bind(&item.id).bind(to_json(item)?);
            let key = query.fetch_one(&mut *connection).await?;
            if let Some(text) = item.said().filter(|_| !indexed.contains(&item.seq)) {
                super::search::index(connection, key, text).await?;
            }
        }
        for event in added {
            self.status.apply(event);
            self.last_seq = event.seq;
        }
        let asked_at = added.iter().find(|event| matches!(event.body, EventBody::TurnStarted(_))).map(|event| event.at);
        let query = "UPDATE conversations SET updated_at = coalesce(?, updated_at), title = ?, activity = ?,
                     folded_seq = ?, status = ? WHERE key = ?";
        let query = sqlx::query(query).bind(asked_at).bind(&self.status.title).bind(to_word(&self.status.activity())?);
        query.bind(self.last_seq).bind(to_json(&self.status)?).bind(conversation).execute(connection).await?;
        Ok(())
    }
}

impl Store {
    /// The status, and the `seq` that it is of.
    pub async fn status(&self, conversation: i64) -> Result<(Status, i64)> {
        let folded = Folded::load(&mut *self.readers.acquire().await?, conversation).await?;
        folded.map(|folded| (folded.status, folded.last_seq)).ok_or_else(ApiError::conversation_not_found)
    }

    pub async fn item(&self, conversation: i64, id: &str) -> Result<Option<Item>> {
        item(&mut *self.readers.acquire().await?, conversation, id).await
    }

    pub async fn all_items(&self, conversation: i64) -> Result<Vec<Item>> {
        let query = sqlx::query_scalar::<_, String>("SELECT item FROM items WHERE conversation = ? ORDER BY seq");
        query.bind(conversation).fetch_all(&self.readers).await?.iter().map(|item| from_json(item)).collect()
    }

    /// A turn's messages and answers.
    pub async fn turn_items(&self, conversation: i64, turn_id: &str) -> Result<Vec<Item>> {
        let (start, end) = self.turn_span(conversation, turn_id).await?;
        let query = "SELECT item FROM items WHERE conversation = ? AND seq BETWEEN ? AND ? AND item ->> 'kind' IN ('user', 'assistant') ORDER BY seq";
        let query = sqlx::query_scalar::<_, String>(query).bind(conversation).bind(start.seq).bind(end);
        query.fetch_all(&self.readers).await?.iter().map(|item| from_json(item)).collect()
    }

    /// The calls and messages in which any of the names occurs, in order.
    pub async fn items_naming(&self, conversation: i64, names: &[String]) -> Result<Vec<Item>> {
        let query = "SELECT item FROM items WHERE conversation = ? AND id NOT LIKE 'message-%'
            AND EXISTS (SELECT 1 FROM json_each(?) WHERE instr(item, value)) ORDER BY seq";
        let names = to_json(&names.iter().collect::<BTreeSet<_>>())?;
        sqlx::query_scalar::<_, String>(query)
            .bind(conversation)
            .bind(names)
            .fetch_all(&self.readers)
            .await?
            .iter()
            .map(|item| from_json(item))
            .collect()
    }

    pub async fn snapshot(&self, conversation: &super::Conversation, window: Window) -> Result<Snapshot> {
        let (key, mut reading) = (conversation.key, self.readers.begin().await?);
        let folded = Folded::load(&mut reading, key).await?.ok_or_else(ApiError::conversation_not_found)?;
        let (mut before, mut after) = (None, None);
        match window {
            Window::Newest => {}
            Window::Before(seq) => before = Some(seq),
            Window::After(seq) => after = Some(seq),
            Window::Turn(turn_id) => after = turn_seq(&mut reading, key, &turn_id).await?.map(|seq| seq - 1),
        }
        let (items, has_older, has_newer) = if let Some(seq) = after {
            let query = "SELECT item FROM items WHERE conversation = ? AND seq > ? ORDER BY seq LIMIT 51";
            let (items, more) = page(&mut reading, query, key, seq).await?;
            let older = sqlx::query_scalar("SELECT EXISTS (SELECT 1 FROM items WHERE conversation = ? AND seq <= ?)");
            (items, older.bind(key).bind(seq).fetch_one(&mut *reading).await?, more)
        } else {
            let query = "SELECT item FROM items WHERE conversation = ? AND seq < ? ORDER BY seq DESC LIMIT 51";
            let (items, more) = page(&mut reading, query, key, before.unwrap_or(i64::MAX)).await?;
            (items.into_iter().rev().collect(), more, before.is_some())
        };
        let mut items = Items::<Item>::new(items);
        items.set_has_newer(has_newer);
        items.apply_all(&folded.unfolded);
        let mut items = items.into_cells();
        let surplus = if after.is_none() { items.len().saturating_sub(PAGE_ITEMS) } else { 0 };
        items.drain(..surplus);
        let (id, has_older) = (conversation.id.clone(), has_older || surplus > 0);
        Ok(Snapshot {
            id,
            last_seq: folded.last_seq,
            items,
            has_older,
            has_newer,
            shared: conversation.shared,
            read_only: false,
            status: folded.status,
        })
    }
}

/// The first page of a query's items, and whether there are more.
async fn page(connection: &mut SqliteConnection, query: &'static str, key: i64, seq: i64) -> Result<(Vec<Item>, bool)> {
    let mut rows = sqlx::query_scalar::<_, String>(query).bind(key).bind(seq).fetch(connection);
    let (mut items, mut bytes) = (Vec::new(), 0);
    while let Some(row) = rows.try_next().await? {
        // Two at least: an answer, and what it answers.
        if items.len() == PAGE_ITEMS || (bytes > PAGE_BYTES && items.len() > 1) {
            return Ok((items, true));
        }
        bytes += row.len();
        items.push(from_json(&row)?);
    }
    Ok((items, false))
}

async fn item(connection: &mut SqliteConnection, conversation: i64, id: &str) -> Result<Option<Item>> {
    let query = sqlx::query_scalar::<_, String>("SELECT item FROM items WHERE conversation = ? AND id = ?");
    query.bind(conversation).bind(id).fetch_optional(connection).await?.as_deref().map(from_json).transpose()
}
