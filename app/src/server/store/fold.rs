//! The folded form of a conversation, kept so that opening one never replays its log. It is a cache: one of another
//! version, or one that cannot be read, is made again from the events.

use super::conversations::Key;
use super::database::{Connection, query, query_as, query_scalar};
use super::events::events_after;
use super::values::Raw;
use super::{Result, StoreError, packs, search, to_json, to_word};
use crate::transcript::{FOLD_VERSION, Item, Items, Status};
use protocol::{Event, ItemId};
use serde::de::DeserializeOwned;
use std::collections::BTreeSet;

/// The status as of the newest event, and the deltas that the stored items do not hold yet.
#[derive(Default)]
pub(super) struct Folded {
    pub status: Status,
    pub last_seq: i64,
    pub unfolded: Vec<Event>,
}

impl Folded {
    pub async fn load(connection: &mut Connection, conversation: Key) -> Result<Self> {
        let sql = "SELECT fold_version, status, folded_seq,
                coalesce((SELECT seq FROM events WHERE conversation = key ORDER BY seq DESC LIMIT 1), 0)
            FROM conversations WHERE key = ?";
        let row: Option<(i64, Raw, i64, i64)> =
            query_as(sql).bind(conversation.0).fetch_optional(&mut *connection).await?;
        let (version, status, folded_seq, newest_seq) = row.ok_or(StoreError::ConversationNotFound)?;
        if version != FOLD_VERSION {
            return Err(StoreError::StaleFold);
        }
        let mut folded = Self { status: from_cache(&status)?, last_seq: folded_seq, unfolded: Vec::new() };
        while folded.last_seq < newest_seq {
            let events = events_after(connection, conversation, folded.last_seq).await?;
            if events.is_empty() {
                break;
            }
            folded.apply(&events);
            folded.unfolded.extend(events);
        }
        Ok(folded)
    }

    pub async fn save_with(mut self, connection: &mut Connection, conversation: Key, added: &[Event]) -> Result<()> {
        packs::pack(connection, conversation, &self.unfolded).await?;
        let events = || self.unfolded.iter().chain(added);
        let mut touched = Vec::new();
        for id in events().filter_map(Item::id_for).collect::<BTreeSet<_>>() {
            touched.extend(item(connection, conversation, &id).await?);
        }
        let indexed: Vec<i64> = touched.iter().filter(|item| item.said().is_some()).map(|item| item.seq).collect();
        let mut items = Items::<Item>::new(touched);
        items.apply_all(events());
        for item in items.cells() {
            let key = save_item(connection, conversation, item).await?;
            if let Some(text) = item.said().filter(|_| !indexed.contains(&item.seq)) {
                search::index(connection, key, text).await?;
            }
        }
        self.apply(added);
        self.save_status(connection, conversation).await
    }

    fn apply(&mut self, events: &[Event]) {
        for event in events {
            self.status.apply(event);
            self.last_seq = event.seq;
        }
    }

    async fn save_status(&self, connection: &mut Connection, conversation: Key) -> Result<()> {
        let sql = "UPDATE conversations SET title = ?, activity = ?, folded_seq = ?, status = ?, fold_version = ?
            WHERE key = ?";
        let saved = query(sql)
            .bind(&self.status.title)
            .bind(to_word(&self.status.activity())?)
            .bind(self.last_seq)
            .bind(to_json(&self.status)?)
            .bind(FOLD_VERSION)
            .bind(conversation.0)
            .execute(connection)
            .await?;
        if saved == 0 { Err(StoreError::ConversationNotFound) } else { Ok(()) }
    }
}

/// Folds the whole log, and stores that in place of what was there.
pub(super) async fn refold(connection: &mut Connection, conversation: Key) -> Result<Folded> {
    let mut folded = Folded::default();
    let mut items = Items::<Item>::new(Vec::new());
    loop {
        let events = events_after(connection, conversation, folded.last_seq).await?;
        if events.is_empty() {
            break;
        }
        folded.apply(&events);
        items.apply_all(&events);
    }
    folded.save_status(connection, conversation).await?;

    // An item that stays keeps its key, by which a search tells the newest.
    let kept: Vec<String> = items.cells().iter().map(|item| format!("{} {}", item.seq, item.id)).collect();
    let prune = "DELETE FROM items WHERE conversation = ? AND seq || ' ' || id NOT IN (SELECT value FROM json_each(?))";
    query(prune).bind(conversation.0).bind(to_json(&kept)?).execute(&mut *connection).await?;
    for item in items.cells() {
        let key = save_item(connection, conversation, item).await?;
        if let Some(text) = item.said() {
            search::index(connection, key, text).await?;
        }
    }
    Ok(folded)
}

/// Gives the item's key.
async fn save_item(connection: &mut Connection, conversation: Key, item: &Item) -> Result<i64> {
    let sql = "INSERT INTO items (conversation, seq, id, item) VALUES (?, ?, ?, ?)
        ON CONFLICT (conversation, seq) DO UPDATE SET item = excluded.item RETURNING key";
    let statement = query_scalar(sql).bind(conversation.0).bind(item.seq).bind(item.id.as_str());
    statement.bind(packs::shrunk(to_json(item)?)?).fetch_one(connection).await
}

pub(super) async fn item(connection: &mut Connection, conversation: Key, id: &ItemId) -> Result<Option<Item>> {
    let statement = query_scalar::<Raw>("SELECT item FROM items WHERE conversation = ? AND id = ?");
    let row = statement.bind(conversation.0).bind(id.as_str()).fetch_optional(connection).await?;
    row.as_ref().map(from_cache).transpose()
}

pub(super) fn from_cache<T: DeserializeOwned>(Raw(stored): &Raw) -> Result<T> {
    let json = packs::restored(stored).ok_or(StoreError::StaleFold)?;
    serde_json::from_slice(&json).map_err(|_| StoreError::StaleFold)
}
