//! agentic_memory: noting what lasts after a turn, and recalling it before another.

use super::side_jobs::SideJobs;
use crate::server::plugins::Plugins;
use crate::server::store::{Log, Result, Store, TurnLog};
use models::Models;
use protocol::{AGENTIC_MEMORY, EventBody, PluginEvent, Spending};
use serde_json::{Value, json};
use std::sync::Arc;
use support::{clip, counted};

pub const MAX_CHARS: usize = 500;
const MAX_PER_TURN: usize = 5;
const COMMON_WORDS: &str = "about and any are but can code could does file for from has have how into its not our \
    please should that the their then there this use was what when where which who why will with would you your";

const INSTRUCTION: &str = "Note what is worth remembering for later conversations from this exchange between a \
    developer and a coding assistant: lasting facts about the repository, and the developer's standing preferences. \
    Leave out passing details, secrets, and what is known already. Answer with at most five lines, each one sentence \
    that stands alone and starts with `fact:` or `preference:`. If there is nothing, answer NONE.";

pub(super) struct Memories {
    pub store: Store,
    pub plugins: Arc<Plugins>,
}

impl Memories {
    /// The events that hand the model what bears on a message, less what it `knows` already.
    pub async fn recall(&self, log: &Log, message: &str, knows: impl Fn(&str) -> bool) -> Result<Vec<EventBody>> {
        if !self.plugins.is_enabled(AGENTIC_MEMORY) {
            return Ok(Vec::new());
        }
        let mut memories = self.store.relevant_memories(log, &keywords(message)).await?;
        memories.retain(|memory| memory.conversation_id != *log.id() && !knows(&memory.text));
        if memories.is_empty() {
            return Ok(Vec::new());
        }
        let summary = counted(memories.len(), "note");
        let card = event("retrieved", json!({ "status": "success", "summary": summary, "retrieved_items": memories }));
        let list: String = memories.iter().map(|memory| format!("\n- {}", memory.text)).collect();
        let text = format!("Notes from earlier conversations, which may be out of date:{list}");
        Ok(vec![card, EventBody::ContextAdded { source: AGENTIC_MEMORY.to_owned(), text }])
    }

    /// Learns from what was said in a turn, and never from what its tools gave.
    pub async fn learn(&self, turn: &TurnLog, models: &Models, side_jobs: &SideJobs) {
        if !self.plugins.is_enabled(AGENTIC_MEMORY) {
            return;
        }
        let ask = || async {
            let said = exchange(turn).await.ok()?;
            let known = self.store.relevant_memories(&turn.log, &keywords(&said)).await.ok()?;
            let known: String = known.iter().map(|memory| format!("- {}\n", memory.text)).collect();
            let request = format!("{INSTRUCTION}\n\n<known>\n{known}</known>\n\n<exchange>\n{said}</exchange>");
            let (answer, usage) = side_jobs.complete(models, &turn.log, request).await?;
            Some((answer, usage, said.len()))
        };
        if let Some((answer, usage, text_length)) = side_jobs.when_idle(ask).await {
            let _ = self.remember(turn, &answer, usage, text_length).await;
        }
    }

    async fn remember(
        &self,
        turn: &TurnLog,
        answer: &str,
        spending: Option<Spending>,
        text_length: usize,
    ) -> Result<()> {
        let mut stored = Vec::new();
        for (text, is_preference) in notes(answer) {
            if self.store.remember(&turn.log, &turn.id, text, is_preference).await? {
                stored.push(json!({ "text": text, "is_preference": is_preference }));
            }
        }
        let tokens = spending.as_ref().map_or(0, |spending| spending.usage.tokens());
        let mut events = Vec::from_iter(spending.map(EventBody::ModelUsed));
        // Both at once: only now is it known that there will be anything to show.
        if !stored.is_empty() {
            let group = format!("store-{}", turn.id);

            let started = json!({ "status": "pending", "event_group_id": group, "text_length": text_length });
            let finished = json!({
                "status": "success",
                "event_group_id": group,
                "summary": counted(stored.len(), "note"),
                "stored_items": stored,
                "tokens": tokens,
            });
            events.extend([event("storage_started", started), event("stored", finished)]);
        }
        turn.append(events).await
    }
}

/// A turn's messages and answers, as one text.
async fn exchange(turn: &TurnLog) -> Result<String> {
    let mut said = String::new();
    for item in turn.log.turn_items(&turn.id).await? {
        let speaker = if item.answer().is_some() { "Assistant" } else { "Developer" };
        if let Some(text) = item.said() {
            said += &format!("{speaker}: {}\n\n", clip(text, 2500));
        }
    }
    Ok(clip(&said, 5000))
}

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

fn notes(answer: &str) -> Vec<(&str, bool)> {
    fn note(line: &str) -> Option<(&str, bool)> {
        let (kind, text) = line.split_once(':')?;
        let kind = kind.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase();
        let text = text.trim_matches([' ', '*', '`', '\r']);
        let is_note = matches!(kind.as_str(), "fact" | "preference") && (6..=MAX_CHARS).contains(&text.chars().count());
        is_note.then_some((text, kind == "preference"))
    }
    answer.lines().filter_map(note).take(MAX_PER_TURN).collect()
}
