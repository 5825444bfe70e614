//! agentic_memory: noting what lasts after a turn, and recalling it before another.

use crate::server::store::{Conversation, Draft};
use crate::server::{App, Result};
use protocol::{AGENTIC_MEMORY, EventBody, PluginEvent, Usage};
use serde_json::{Value, json};
use support::clip;
use support::counted;

pub const MAX_CHARS: usize = 500;
const MAX_PER_TURN: usize = 5;
const COMMON_WORDS: &str = "about and any are but can code could does file for from has have how into its not our please should \
    that the their then there this use was what when where which who why will with would you your";

const INSTRUCTION: &str = "Note what is worth remembering for later conversations from this exchange between a developer and a \
    coding assistant: lasting facts about the repository, and the developer's standing preferences. Leave out passing details, \
    secrets, and what is known already. Answer with at most five lines, each one sentence that stands alone and starts with \
    `fact:` or `preference:`. If there is nothing, answer NONE.";

fn event(name: &str, data: Value) -> EventBody {
    EventBody::Plugin(PluginEvent {
        event_type: format!("plugin.{AGENTIC_MEMORY}.{name}"),
        data: data.as_object().cloned().unwrap_or_default(),
    })
}

fn keywords(text: &str) -> Vec<String> {
    let is_telling = |word: &String| word.len() > 2 && !COMMON_WORDS.split_whitespace().any(|common| common == word);
    text.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase).filter(is_telling).take(60).collect()
}

/// The events that hand the model what bears on a message, less what it `knows` already.
pub async fn recall(
    app: &App,
    conversation: &Conversation,
    message: &str,
    knows: impl Fn(&str) -> bool,
) -> Result<Vec<EventBody>> {
    if !app.plugins.is_enabled(AGENTIC_MEMORY) {
        return Ok(Vec::new());
    }
    let mut memories = app.store.relevant_memories(conversation.user, &keywords(message)).await?;
    memories.retain(|memory| memory.conversation_id != conversation.id && !knows(&memory.text));
    if memories.is_empty() {
        return Ok(Vec::new());
    }
    let list: String = memories.iter().map(|memory| format!("\n- {}", memory.text)).collect();
    Ok(vec![
        event(
            "retrieved",
            json!({ "status": "success", "summary": counted(memories.len(), "note"), "retrieved_items": memories }),
        ),
        EventBody::ContextAdded {
            source: AGENTIC_MEMORY.to_owned(),
            text: format!("Notes from earlier conversations, which may be out of date:{list}"),
        },
    ])
}

fn notes(answer: &str) -> Vec<(&str, bool)> {
    fn note(line: &str) -> Option<(&str, bool)> {
        let (kind, text) = line.split_once(':')?;
        let (kind, text) =
            (kind.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase(), text.trim_matches([' ', '*', '`', '\r']));
        let is_note = matches!(kind.as_str(), "fact" | "preference") && (6..=MAX_CHARS).contains(&text.chars().count());
        is_note.then_some((text, kind == "preference"))
    }
    answer.lines().filter_map(note).take(MAX_PER_TURN).collect()
}

/// Learns from what was said in a turn, and never from what its tools gave.
pub async fn learn(app: &App, conversation: &Conversation, turn_id: &str) -> Option<()> {
    app.plugins.is_enabled(AGENTIC_MEMORY).then_some(())?;
    let ask = || async {
        let items = app.store.turn_items(conversation.key, turn_id).await.ok()?;
        let line = |item: &crate::transcript::Item| {
            Some(format!(
                "{}: {}\n\n",
                if item.answer().is_some() { "Assistant" } else { "Developer" },
                clip(item.said()?, 2500)
            ))
        };
        let said = clip(&items.iter().filter_map(line).collect::<String>(), 5000);
        let known = app.store.relevant_memories(conversation.user, &keywords(&said)).await.ok()?;
        let known: String = known.iter().map(|memory| format!("- {}\n", memory.text)).collect();
        let (status, _) = app.store.status(conversation.key).await.ok()?;
        let request = format!("{INSTRUCTION}\n\n<known>\n{known}</known>\n\n<exchange>\n{said}</exchange>");
        Some((app.models.open(status.model.as_deref()).await.ok()?.complete(request).await.ok()?, said.len()))
    };
    let ((answer, usage), text_length) = app.jobs.when_idle(ask).await??;
    let mut stored = Vec::new();
    for (text, is_preference) in notes(&answer) {
        if app.store.remember(conversation, turn_id, text, is_preference).await.ok()? {
            stored.push(json!({ "text": text, "is_preference": is_preference }));
        }
    }
    let mut events = Vec::from_iter(usage.map(EventBody::ModelUsed));
    // Both at once: only now is it known that there will be anything to show.
    if !stored.is_empty() {
        let (group, Usage { input_tokens, output_tokens, .. }) =
            (format!("store-{turn_id}"), usage.unwrap_or_default());
        events.push(event(
            "storage_started",
            json!({ "status": "pending", "event_group_id": group, "text_length": text_length }),
        ));
        let (summary, tokens) = (counted(stored.len(), "note"), input_tokens.saturating_add(output_tokens));
        events.push(event("stored", json!({ "status": "success", "event_group_id": group, "summary": summary, "stored_items": stored, "tokens": tokens })));
    }
    app.store
        .append(conversation.key, events.into_iter().map(|body| Draft::of_turn(turn_id, body)).collect())
        .await
        .ok()
        .map(drop)
}
