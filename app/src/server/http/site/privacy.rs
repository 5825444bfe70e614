//! What those who read a shared conversation do not get: its user's memories, summaries, which may repeat them,
//! and queued messages, which may still be changed or withdrawn.

use crate::error::{ApiError, Result};
use crate::server::store::{Log, StoredEvent};
use crate::transcript::{Item, ItemBody, Status};
use protocol::{AGENTIC_MEMORY, Compaction, EventBody, User, UserMessage};

pub fn screen_items(user: &User, log: &Log, items: &mut Vec<Item>) {
    if user.id != log.user() {
        items.retain(|item| !matches!(&item.body, ItemBody::Plugin(event) if event.plugin_id() == AGENTIC_MEMORY));
        for item in items {
            if let ItemBody::Compacted(Compaction::Summary { summary, .. }) = &mut item.body {
                summary.clear();
            }
        }
    }
}

pub fn screen_status(user: &User, log: &Log, status: &mut Status) {
    if user.id != log.user() {
        for queued in &mut status.queue {
            queued.message = UserMessage::default();
        }
    }
}

/// Such an event keeps its `seq`, and says nothing.
pub fn screen_event(user: &User, log: &Log, stored: StoredEvent) -> Result<StoredEvent> {
    let may_be_private =
        || [AGENTIC_MEMORY, "context.compacted", "turn.queued"].iter().any(|word| stored.json.contains(word));
    if user.id == log.user() || !may_be_private() {
        return Ok(stored);
    }
    let mut event = stored.parse()?;
    match &mut event.body {
        EventBody::TurnQueued { message, .. } => *message = UserMessage::default(),
        EventBody::ContextCompacted(Compaction::Summary { summary, .. }) => summary.clear(),
        EventBody::ContextAdded { source, text } if source == AGENTIC_MEMORY => text.clear(),
        EventBody::Plugin(own) if own.plugin_id() == AGENTIC_MEMORY => {
            event.body = EventBody::ContextAdded { source: AGENTIC_MEMORY.to_owned(), text: String::new() }
        }
        // What cannot be read cannot be screened, so none of it is shown.
        EventBody::Unknown { .. } => {}
        _ => return Ok(stored),
    }
    let json = serde_json::to_string(&event).map_err(ApiError::internal)?;
    Ok(StoredEvent { seq: stored.seq, json: json.into() })
}
