//! What those who read a shared conversation do not get: its user's memories, and summaries, which may repeat them.

use crate::server::Result;
use crate::server::store::{Conversation, StoredEvent};
use crate::transcript::{Item, ItemBody};
use protocol::{AGENTIC_MEMORY, Compaction, EventBody, User};

pub fn screen_items(user: &User, conversation: &Conversation, items: &mut Vec<Item>) {
    if user.id != conversation.user {
        items.retain(|item| !matches!(&item.body, ItemBody::Plugin(event) if event.plugin_id() == AGENTIC_MEMORY));
        for item in items {
            if let ItemBody::Compacted(Compaction::Summary { summary, .. }) = &mut item.body {
                summary.clear();
            }
        }
    }
}

/// Such an event keeps its `seq`, and says nothing.
pub fn screen_event(user: &User, conversation: &Conversation, stored: StoredEvent) -> Result<StoredEvent> {
    if user.id == conversation.user
        || !(stored.json.contains(AGENTIC_MEMORY) || stored.json.contains("context.compacted"))
    {
        return Ok(stored);
    }
    let mut event = stored.parse()?;
    match &mut event.body {
        EventBody::ContextCompacted(Compaction::Summary { summary, .. }) => summary.clear(),
        EventBody::ContextAdded { source, text } if source == AGENTIC_MEMORY => text.clear(),
        EventBody::Plugin(own) if own.plugin_id() == AGENTIC_MEMORY => {
            event.body = EventBody::ContextAdded { source: AGENTIC_MEMORY.to_owned(), text: String::new() }
        }
        _ => return Ok(stored),
    }
    Ok(StoredEvent {
        seq: stored.seq,
        json: serde_json::to_string(&event).map_err(crate::api::ApiError::internal)?.into(),
    })
}
