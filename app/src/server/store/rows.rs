//! From a row of the log to an event. A row that cannot be read keeps its place, and says nothing.

use super::values::Raw;
use protocol::{Envelope, Event, EventBody, Millis, TurnId, limits};
use serde_json::Value;
use std::sync::Arc;

/// Snapshots and pages wrap an event's data further, and JSON readers stop at 128 levels.
const MAX_NESTING: usize = 100;

/// `seq, type, turn_id, at, data`. The data comes as bytes, so that damaged text fails no query.
pub(super) type Row = (i64, String, Option<String>, Millis, Raw);

/// An event as it is sent, shared by all its readers.
#[derive(Clone)]
pub struct StoredEvent {
    pub seq: i64,
    pub json: Arc<str>,
}

impl StoredEvent {
    pub(super) fn new(seq: i64, event_type: &str, turn_id: Option<&str>, at: Millis, data: &str) -> Self {
        let event_type = Value::from(event_type);
        let turn_id = Value::from(turn_id);
        let json = format!(r#"{{"seq":{seq},"type":{event_type},"turn_id":{turn_id},"at":{at},"data":{data}}}"#);
        Self { seq, json: json.into() }
    }

    /// One of an unknown type goes out as it was stored, since its reader may know it.
    pub(super) fn of_row((seq, event_type, turn_id, at, Raw(data)): Row) -> Self {
        let text = str::from_utf8(&data).ok().filter(|_| readable(&data).is_some());
        Self::new(seq, &event_type, turn_id.as_deref(), at, text.unwrap_or("{}"))
    }

    pub fn parse(&self) -> super::Result<Event> {
        super::from_json(&self.json)
    }
}

pub(super) fn event_of((seq, event_type, turn_id, at, Raw(data)): Row) -> Event {
    let body = match readable(&data) {
        Some(data) => Envelope { r#type: event_type, data }.into_body(),
        None => EventBody::Unknown { event_type },
    };
    Event { seq, turn_id: turn_id.map(TurnId::from), at, body }
}

pub(super) fn readable(data: &[u8]) -> Option<Value> {
    serde_json::from_slice(data).ok().filter(|data| !is_too_deep(data))
}

pub(super) fn is_too_deep(data: &Value) -> bool {
    limits::is_nested_beyond(data, MAX_NESTING)
}
