//! Reading a log.

use super::conversations::Key;
use super::database::{Connection, Target, patiently, query, query_as, query_scalar};
use super::rows::{Row, event_of};
use super::{Log, Result, StoreError, StoredEvent, from_json, packs, to_json};
use protocol::{CheckedCitation, Event, EventBody, FileChange, Millis, QuestionId, RequestId, TurnId};
use std::collections::{BTreeSet, HashMap};

const PAGE_BYTES: usize = 128_000;
/// About what an event has besides its data.
const ENVELOPE_BYTES: usize = 90;
const PAGE: &str =
    "SELECT seq, type, turn_id, at, data FROM events WHERE conversation = ? AND seq > ? ORDER BY seq LIMIT 500";

pub struct CommandChange {
    pub seq: i64,
    pub change: FileChange,
    pub command: String,
}

impl Log {
    /// The next events, up to a bounded size.
    pub async fn event_page(&self, after_seq: i64) -> Result<Vec<StoredEvent>> {
        let rows = page_after(&self.store.readers, self.key, after_seq).await?;
        Ok(rows.into_iter().map(StoredEvent::of_row).collect())
    }

    /// The `seq` and time of the newest event.
    pub async fn last_event(&self) -> Result<(i64, Millis)> {
        let statement = query_as("SELECT seq, at FROM events WHERE conversation = ? ORDER BY seq DESC LIMIT 1");
        Ok(statement.bind(self.key.0).fetch_optional(&self.store.readers).await?.unwrap_or_default())
    }

    /// The events after `after_seq` that shape what the model is sent.
    pub async fn history_events(&self, after_seq: i64) -> Result<Vec<Event>> {
        let sql = "SELECT seq, type, turn_id, at, data FROM events WHERE conversation = ? AND seq > ?
            AND type NOT IN ('tool.output', 'tool.packed', 'tool.running', 'permission.requested', 'turn.queued',
                'citations.checked', 'files.changed', 'turn.changes', 'model.used')
            ORDER BY seq";
        let rows = query_as(sql).bind(self.key.0).bind(after_seq).fetch_all(&self.store.readers).await?;
        Ok(events_of(packs::unpacked(rows, after_seq)))
    }

    /// The `seq` up to which the latest summary stands in for the log.
    pub async fn summarised_seq(&self) -> Result<i64> {
        let sql = "SELECT CAST(data ->> 'before_seq' AS BIGINT) - 1 FROM events INDEXED BY events_compacting
            WHERE conversation = ? AND type = 'context.compacted' AND json_valid(data) AND data ->> 'cut' = 'summary'
            ORDER BY seq DESC LIMIT 1";
        Ok(query_scalar(sql).bind(self.key.0).fetch_optional(&self.store.readers).await?.unwrap_or(0))
    }

    /// Each file's digest as the model last saw it, up to `seq`. A sub-agent's reads carry none.
    pub async fn seen_files(&self, seq: i64) -> Result<HashMap<String, String>> {
        let sql = "SELECT data ->> '$.seen.path', data ->> '$.seen.digest' FROM events INDEXED BY events_seeing
            WHERE conversation = ? AND seq <= ? AND type = 'tool.completed' AND data ->> '$.seen.path' IS NOT NULL
            ORDER BY seq";
        let files = query_as(sql).bind(self.key.0).bind(seq).fetch_all(&self.store.readers).await?;
        Ok(files.into_iter().collect())
    }

    /// The results and messages in which any of the names occurs, in order.
    pub async fn events_naming(&self, names: &[String]) -> Result<Vec<Event>> {
        let sql = "SELECT seq, events.type, turn_id, at, data FROM events INDEXED BY events_showing
            WHERE conversation = ? AND events.type IN ('tool.completed', 'turn.started', 'turn.steered')
                AND EXISTS (SELECT 1 FROM json_each(?) WHERE instr(data, value) > 0)
            ORDER BY seq";
        let names = to_json(&names.iter().collect::<BTreeSet<_>>())?;
        Ok(events_of(query_as(sql).bind(self.key.0).bind(names).fetch_all(&self.store.readers).await?))
    }

    pub async fn citations(&self, after_seq: i64) -> Result<Vec<CheckedCitation>> {
        let sql = "SELECT seq, type, turn_id, at, data FROM events INDEXED BY events_citing
            WHERE conversation = ? AND type = 'citations.checked' AND seq > ? ORDER BY seq";
        let rows = query_as(sql).bind(self.key.0).bind(after_seq).fetch_all(&self.store.readers).await?;
        let mut all = Vec::new();
        for event in events_of(rows) {
            if let EventBody::CitationsChecked { citations, .. } = event.body {
                all.extend(citations);
            }
        }
        Ok(all)
    }

    /// What commands did to a file, in order. A call that changes files runs alone, so the next result is its own.
    pub async fn command_changes(&self, path: &str) -> Result<Vec<CommandChange>> {
        let sql = "SELECT seq, file.value, (
                SELECT iif(json_valid(data), data, '{}') ->> '$.shown[0].output.command' FROM events AS later
                WHERE conversation = ?1 AND later.type = 'tool.completed' AND later.seq > events.seq
                ORDER BY seq LIMIT 1
            )
            FROM events INDEXED BY events_changing, json_each(iif(json_valid(data), data, '{}'), '$.files') AS file
            WHERE conversation = ?1 AND events.type IN ('files.changed', 'turn.undone')
                AND events.type = 'files.changed' AND file.value ->> 'path' = ?2
            ORDER BY seq";
        let rows: Vec<(i64, String, Option<String>)> =
            query_as(sql).bind(self.key.0).bind(path).fetch_all(&self.store.readers).await?;
        let of_row = |(seq, change, command): (i64, String, Option<String>)| {
            Some(CommandChange { seq, change: from_json(&change).ok()?, command: command? })
        };
        Ok(rows.into_iter().filter_map(of_row).collect())
    }

    /// What a turn changed, and its undos.
    pub async fn change_events(&self, turn_id: &TurnId) -> Result<Vec<Event>> {
        let sql = "SELECT seq, type, turn_id, at, data FROM events INDEXED BY events_changing
            WHERE conversation = ? AND turn_id = ? AND type IN ('files.changed', 'turn.undone') ORDER BY seq";
        let statement = query_as(sql).bind(self.key.0).bind(turn_id.as_str());
        Ok(events_of(statement.fetch_all(&self.store.readers).await?))
    }

    /// Where the turn started, or was last queued. Fails if there is no such turn.
    pub async fn find_turn(&self, turn_id: &TurnId) -> Result<i64> {
        let find = || async { turn_seq(&mut self.store.readers.acquire().await?, self.key, turn_id).await };
        patiently(find).await?.ok_or(StoreError::TurnNotFound)
    }

    /// The event that started a turn, and the `seq` of the last one before the next turn.
    pub async fn turn_span(&self, turn_id: &TurnId) -> Result<(Event, i64)> {
        let start = self.find_turn(turn_id).await?;
        let sql = "SELECT coalesce(
            (SELECT min(seq) - 1 FROM events INDEXED BY events_opening_turns
             WHERE conversation = ?1 AND type IN ('turn.queued', 'turn.started')
                AND type = 'turn.started' AND seq > ?2),
            (SELECT max(seq) FROM events WHERE conversation = ?1))";
        let end = query_scalar(sql).bind(self.key.0).bind(start).fetch_one(&self.store.readers).await?;
        let first = query_as("SELECT seq, type, turn_id, at, data FROM events WHERE conversation = ? AND seq = ?");
        let first = first.bind(self.key.0).bind(start).fetch_one(&self.store.readers).await?;
        Ok((event_of(first), end))
    }

    pub async fn has_request(&self, request_id: &RequestId) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM events WHERE conversation = ? AND type = 'permission.requested'
            AND json_valid(data) AND data ->> 'request_id' = ?)";
        query_scalar(sql).bind(self.key.0).bind(request_id.as_str()).fetch_one(&self.store.readers).await
    }

    pub async fn has_question(&self, question_id: &QuestionId) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM events WHERE conversation = ? AND type = 'question.asked'
            AND json_valid(data) AND data ->> 'question_id' = ?)";
        query_scalar(sql).bind(self.key.0).bind(question_id.as_str()).fetch_one(&self.store.readers).await
    }

    /// Keeps bytes that an event will refer to, and gives their digest.
    pub async fn put_blob(&self, bytes: &[u8]) -> Result<String> {
        let digest = support::digest(bytes);
        let statement = query("INSERT INTO blobs VALUES (?, ?, ?) ON CONFLICT DO NOTHING");
        statement.bind(self.key.0).bind(&digest).bind(bytes).execute(&self.store.writer).await?;
        Ok(digest)
    }

    pub async fn blob(&self, digest: &str) -> Result<Vec<u8>> {
        let statement = query_scalar("SELECT bytes FROM blobs WHERE conversation = ? AND digest = ?");
        statement.bind(self.key.0).bind(digest).fetch_one(&self.store.readers).await
    }
}

/// The next few hundred events, or none at the end of the log.
pub(super) async fn events_after(connection: &mut Connection, conversation: Key, seq: i64) -> Result<Vec<Event>> {
    Ok(events_of(page_after(connection, conversation, seq).await?))
}

async fn page_after(target: impl Into<Target<'_>>, conversation: Key, seq: i64) -> Result<Vec<Row>> {
    let is_enough = |rows: &[Row]| {
        let bytes: usize = rows.iter().map(|row| row.4.0.len() + ENVELOPE_BYTES).sum();
        bytes >= PAGE_BYTES || rows.last().is_some_and(|row| packs::is_pack(&row.1))
    };
    let rows = query_as(PAGE).bind(conversation.0).bind(seq).fetch_until(target, is_enough).await?;
    Ok(packs::unpacked(rows, seq))
}

pub(super) async fn turn_seq(connection: &mut Connection, conversation: Key, turn_id: &TurnId) -> Result<Option<i64>> {
    let sql = "SELECT max(seq) FROM events INDEXED BY events_opening_turns
        WHERE conversation = ? AND turn_id = ? AND type IN ('turn.queued', 'turn.started')";
    query_scalar(sql).bind(conversation.0).bind(turn_id.as_str()).fetch_one(connection).await
}

fn events_of(rows: Vec<Row>) -> Vec<Event> {
    rows.into_iter().map(event_of).collect()
}
