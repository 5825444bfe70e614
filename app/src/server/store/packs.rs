//! Making what is large in the store small. A run of deltas becomes one row, at the `seq` of its last, and is unpacked
//! into the very same rows. A large item is compressed in place.

use super::conversations::Key;
use super::database::{Connection, query, query_as};
use super::rows::Row;
use super::values::Raw;
use super::{Result, StoreError, to_json};
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use flate2::Compression;
use flate2::read::{ZlibDecoder, ZlibEncoder};
use protocol::{Event, EventBody, Millis};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::io::Read;

/// The types of packs. A command's output has its own, as the model's history does without that.
const OF_ANSWER: &str = "assistant.packed";
const OF_OUTPUT: &str = "tool.packed";
/// A run with fewer events and fewer bytes than these is not worth the work.
const MANY_EVENTS: usize = 16;
const MANY_BYTES: usize = 32_000;
/// Reading one event unpacks all of its pack.
const PACK_BYTES: usize = 128_000;
const FAST_LEVEL: u32 = 2;
const MARK: &str = ":";

#[derive(Serialize, Deserialize)]
struct Pack {
    first_seq: i64,
    rows: String,
}

/// A [`Row`] whose data is known to be text.
type TextRow = (i64, String, Option<String>, Millis, String);

pub(super) fn is_pack(event_type: &str) -> bool {
    [OF_ANSWER, OF_OUTPUT].contains(&event_type)
}

/// `events` are consecutive, and another has been stored after them.
pub(super) async fn pack(connection: &mut Connection, conversation: Key, events: &[Event]) -> Result<()> {
    let pack_type = |event: &Event| delta_of(event).map(|(pack_type, _)| pack_type);
    for run in events.chunk_by(|one, next| pack_type(one) == pack_type(next)) {
        let Some(pack_type) = pack_type(&run[0]) else { continue };
        let bytes: usize = run.iter().filter_map(delta_of).map(|(_, text)| text.len()).sum();
        if run.len() < MANY_EVENTS && bytes < MANY_BYTES {
            continue;
        }
        let last_seq = run[run.len() - 1].seq;
        let mut first_seq = run[0].seq;
        while first_seq <= last_seq {
            first_seq = pack_some(connection, conversation, pack_type, first_seq, last_seq).await? + 1;
        }
    }
    Ok(())
}

/// The type of its pack, and its text.
fn delta_of(event: &Event) -> Option<(&'static str, &str)> {
    match &event.body {
        EventBody::AssistantDelta { text, .. } | EventBody::AssistantReasoning { text, .. } => Some((OF_ANSWER, text)),
        EventBody::ToolOutput { text, .. } => Some((OF_OUTPUT, text)),
        _ => None,
    }
}

/// Makes one pack from the start of the range, and gives the `seq` at which that ends.
async fn pack_some(
    connection: &mut Connection,
    conversation: Key,
    pack_type: &str,
    first_seq: i64,
    last_seq: i64,
) -> Result<i64> {
    let sql = "SELECT seq, type, turn_id, at, data FROM events
        WHERE conversation = ? AND seq BETWEEN ? AND ? ORDER BY seq LIMIT 1000";
    let is_enough = |rows: &[TextRow]| rows.iter().map(|row| row.4.len()).sum::<usize>() >= PACK_BYTES;
    let range = query_as(sql).bind(conversation.0).bind(first_seq).bind(last_seq);
    let rows = range.fetch_until(&mut *connection, is_enough).await?;
    let Some((end_seq, _, turn_id, at, _)) = rows.last() else { return Ok(last_seq) };
    // A fold that was made again from an older state meets what has been packed already.
    if rows.iter().any(|row| is_pack(&row.1)) {
        return Ok(*end_seq);
    }
    let data = to_json(&Pack { first_seq, rows: compressed(&to_json(&rows)?)? })?;
    let removal = query("DELETE FROM events WHERE conversation = ? AND seq BETWEEN ? AND ?");
    removal.bind(conversation.0).bind(first_seq).bind(*end_seq).execute(&mut *connection).await?;
    let insertion = query("INSERT INTO events (conversation, seq, type, turn_id, at, data) VALUES (?, ?, ?, ?, ?, ?)");
    let insertion = insertion.bind(conversation.0).bind(*end_seq).bind(pack_type).bind(turn_id.as_deref());
    insertion.bind(*at).bind(data).execute(connection).await?;
    Ok(*end_seq)
}

/// The rows that were first stored, from those after `after_seq` as they are now.
pub(super) fn unpacked(stored: Vec<Row>, after_seq: i64) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::with_capacity(stored.len());
    for row in stored {
        if !is_pack(&row.1) {
            rows.push(row);
            continue;
        }
        let (last_seq, pack_type, turn_id, at, Raw(data)) = row;
        let first_seq = rows.last().map_or(after_seq, |before| before.0) + 1;
        let Some(within) = rows_in(&data) else {
            // Each of its events keeps its place, as any does that cannot be read.
            rows.extend((first_seq..=last_seq).map(|seq| (seq, pack_type.clone(), turn_id.clone(), at, Raw(vec![]))));
            continue;
        };
        for (seq, event_type, turn_id, at, data) in within.into_iter().filter(|row| row.0 >= first_seq) {
            rows.push((seq, event_type, turn_id, at, Raw(data.into_bytes())));
        }
    }
    rows
}

fn rows_in(data: &[u8]) -> Option<Vec<TextRow>> {
    let pack: Pack = serde_json::from_slice(data).ok()?;
    serde_json::from_slice(&decompressed(pack.rows.as_bytes())?).ok()
}

/// What to store for an item's JSON. A large one becomes its length, a mark, and the rest compressed.
pub(super) fn shrunk(json: String) -> Result<String> {
    if json.len() < MANY_BYTES { Ok(json) } else { Ok(format!("{}{MARK}{}", json.len(), compressed(&json)?)) }
}

/// The JSON that [`shrunk`] was given.
pub(super) fn restored(stored: &[u8]) -> Option<Cow<'_, [u8]>> {
    match parts_of(stored) {
        Some((_, rest)) => decompressed(rest).map(Cow::Owned),
        None => Some(Cow::Borrowed(stored)),
    }
}

/// The length of that JSON.
pub(super) fn restored_length(stored: &[u8]) -> usize {
    parts_of(stored).map_or(stored.len(), |(length, _)| length)
}

fn parts_of(stored: &[u8]) -> Option<(usize, &[u8])> {
    let (digits, rest) = stored.split_at(stored.iter().position(|byte| !byte.is_ascii_digit())?);
    Some((str::from_utf8(digits).ok()?.parse().ok()?, rest.strip_prefix(MARK.as_bytes())?))
}

/// As text, since both databases keep events and items in columns of that type.
fn compressed(text: &str) -> Result<String> {
    let mut bytes = Vec::new();
    let mut encoder = ZlibEncoder::new(text.as_bytes(), Compression::new(FAST_LEVEL));
    encoder.read_to_end(&mut bytes).map_err(StoreError::internal)?;
    Ok(STANDARD_NO_PAD.encode(bytes))
}

fn decompressed(text: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    ZlibDecoder::new(&STANDARD_NO_PAD.decode(text).ok()?[..]).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
