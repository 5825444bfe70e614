//! OpenAI's Chat Completions, with a history that the strictest of its many imitators take.

use super::chat_reply::ChatParser;
use super::mark_cache;
use crate::discover::{gemini_window, loaded_window};
use crate::endpoint::Facts;
use crate::quirks::Quirk;
use crate::{AssistantMessage, Endpoint, Exchange, Message, Parser, Prompt, TOOL_IMAGES, ToolSpec, Wire, list_of};
use futures::future::BoxFuture;
use protocol::{ImageRef, Provider};
use serde_json::{Value, json};
use std::collections::HashSet;

const MISTRAL: [&str; 6] = ["mistral", "mixtral", "ministral", "codestral", "devstral", "magistral"];
const KIMI: [&str; 2] = ["moonshot", "kimi"];

pub struct Chat;

impl Wire for Chat {
    fn provider(&self) -> Provider {
        Provider::OPENAI_COMPATIBLE
    }

    fn label(&self) -> &'static str {
        "OpenAI-compatible (Chat Completions)"
    }

    fn unlisted_window<'a>(&self, endpoint: &'a Endpoint) -> BoxFuture<'a, Option<u64>> {
        if endpoint.base_url.contains("generativelanguage.googleapis.com") {
            Box::pin(gemini_window(endpoint))
        } else {
            Box::pin(loaded_window(endpoint))
        }
    }

    /// A server nearby answers at once, and may be Ollama.
    fn learns_first(&self, endpoint: &Endpoint) -> bool {
        endpoint.base_url.starts_with("http://") || endpoint.is_any_of(&[":11434", "ollama"])
    }

    fn may_truncate(&self) -> bool {
        true
    }

    fn marks_cache(&self, endpoint: &Endpoint, facts: &Facts) -> bool {
        let is_claude =
            facts.takes_cache_marks || endpoint.is_any_of(&["claude", "anthropic", "sonnet", "opus-", "haiku"]);
        endpoint.cache_marks.unwrap_or(is_claude && !facts.is_ollama) && !facts.lessons.has(Quirk::NoCacheMarks)
    }

    fn path(&self, _endpoint: &Endpoint) -> String {
        "/chat/completions".to_owned()
    }

    fn body(&self, endpoint: &Endpoint, prompt: &Prompt<'_>, facts: &Facts) -> Value {
        let has = |quirk| facts.lessons.has(quirk);
        let has_marks = !prompt.is_side_job() && self.marks_cache(endpoint, facts);
        let mut body = json!({ "model": endpoint.name, "stream": true });
        body["messages"] =
            Writer { endpoint, prompt, facts, has_marks, messages: Vec::new(), ids: HashSet::new() }.write();
        if !has(Quirk::NoStreamOptions) {
            body["stream_options"] = json!({ "include_usage": true });
        }
        if !prompt.tools.is_empty() {
            let tool = |tool: &ToolSpec| {
                let function =
                    json!({ "name": tool.name, "description": tool.description, "parameters": tool.parameters });
                json!({ "type": "function", "function": function })
            };
            body["tools"] = prompt.tools.iter().map(tool).collect();
        }
        let is_openai = endpoint.base_url.contains("api.openai.com");
        if let Some(cap) = endpoint.reply_limit(facts) {
            body[if is_openai || has(Quirk::MaxCompletionTokens) { "max_completion_tokens" } else { "max_tokens" }] =
                cap.into();
        }
        if let Some(effort) = endpoint.effort_word(prompt, facts) {
            body["reasoning_effort"] = effort.into();
        }
        if let Some(key) = prompt.cache_key.filter(|_| (is_openai || endpoint.is_azure()) && !has(Quirk::NoCacheKey)) {
            body["prompt_cache_key"] = key.into();
        }
        body
    }

    fn parser(&self) -> Box<dyn Parser> {
        Box::<ChatParser>::default()
    }
}

/// Writes out a history.
struct Writer<'a> {
    endpoint: &'a Endpoint,
    prompt: &'a Prompt<'a>,
    facts: &'a Facts,
    has_marks: bool,
    messages: Vec<Value>,
    /// Of the calls so far.
    ids: HashSet<String>,
}

impl Writer<'_> {
    fn write(mut self) -> Value {
        for message in self.prompt.messages {
            match message {
                Message::User { text, images } => self.user(text, images),
                Message::Assistant(reply) => self.reply(reply),
            }
        }
        let system = Some(self.prompt.system).filter(|text| !text.is_empty());
        let mut system = system.map(|text| json!({ "role": "system", "content": self.content(text, &[]) }));
        if self.has_marks {
            mark_cache(system.as_mut().map(|own| &mut own["content"]), &mut self.messages, self.prompt, self.facts);
        }
        system.into_iter().chain(self.messages).collect()
    }

    fn has(&self, quirk: Quirk) -> bool {
        self.facts.lessons.has(quirk)
    }

    fn last_role(&self) -> Option<&str> {
        self.messages.last()?["role"].as_str()
    }

    /// More servers take a string than a list, but only a part of a list can be marked.
    fn content(&self, text: &str, images: &[ImageRef]) -> Value {
        if images.is_empty() && !self.has_marks {
            return text.into();
        }
        let image = |image| json!({ "type": "image_url", "image_url": { "url": self.prompt.data_url(image) } });
        std::iter::once(json!({ "type": "text", "text": text })).chain(images.iter().map(image)).collect()
    }

    /// Strict chat templates take the user's words only at the start, or after the model's.
    fn user(&mut self, text: &str, images: &[ImageRef]) {
        let filler = match self.last_role() {
            Some("user") => Some("(No reply.)"),
            Some("tool") => Some("(Noted.)"),
            _ => None,
        };
        if let Some(filler) = filler {
            self.reply(&AssistantMessage { text: filler.to_owned(), ..AssistantMessage::default() });
        }
        self.messages.push(json!({ "role": "user", "content": self.content(text, images) }));
    }

    fn reply(&mut self, reply: &AssistantMessage) {
        if matches!(self.last_role(), None | Some("assistant")) {
            self.user("(Go on.)", &[]);
        }
        let replay = reply.replay_for(self.endpoint).unwrap_or(&Value::Null);
        let is_silent = !reply.calls.is_empty() && self.has(Quirk::NoTextBesideCalls);
        let mut message = json!({ "role": "assistant", "content": if is_silent { "" } else { &reply.text } });
        self.add_reasoning(&mut message, reply, replay);
        let needs_signature = list_of(&replay["extras"]).iter().all(Value::is_null)
            && (self.has(Quirk::NeedsSignatures) || self.endpoint.base_url.contains(".googleapis.com"));
        let mut calls = Vec::new();
        let mut results = Vec::new();
        for (position, call) in reply.calls.iter().enumerate() {
            let id = self.id_of(call, replay["ids"][position].as_str());
            let function = json!({ "name": call.replayed_name(), "arguments": call.replayed_arguments().to_string() });
            let mut sent = json!({ "id": id, "type": "function", "function": function });
            if !replay["extras"][position].is_null() {
                sent["extra_content"] = replay["extras"][position].clone();
            } else if needs_signature {
                sent["extra_content"] =
                    json!({ "google": { "thought_signature": "skip_thought_signature_validator" } });
            }
            calls.push(sent);
            results.push(
                json!({ "role": "tool", "tool_call_id": id, "content": self.content(call.replayed_result(), &[]) }),
            );
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        self.messages.push(message);
        self.messages.append(&mut results);
        let images = reply.images();
        if !images.is_empty() {
            self.user(TOOL_IMAGES, &images);
        }
    }

    fn add_reasoning(&self, message: &mut Value, reply: &AssistantMessage, replay: &Value) {
        if self.has(Quirk::NoReasoningBack) {
            return;
        }
        if let Some(field) = replay["field"].as_str() {
            message[field] = reply.reasoning.as_str().into();
        }
        // Moonshot takes an empty one for none.
        let is_insisted_on = self.endpoint.base_url.contains("moonshot") || self.has(Quirk::NeedsReasoningBack);
        if message["reasoning_content"].is_null() && (is_insisted_on || self.endpoint.base_url.contains("deepseek")) {
            message["reasoning_content"] = if is_insisted_on { " " } else { "" }.into();
        }
        for (own, name) in [("details", "reasoning_details"), ("thinking_blocks", "thinking_blocks")] {
            if !list_of(&replay[own]).is_empty() {
                message[name] = replay[own].clone();
            }
        }
    }

    /// `own` is the id that this very model gave the call, where it was stored under another.
    fn id_of(&mut self, call: &Exchange, own: Option<&str>) -> String {
        let stored = call.id.as_str();
        let is_nine = stored.len() == 9 && stored.chars().all(|sign| sign.is_ascii_alphanumeric());
        let id = match own.filter(|own| !own.is_empty() && !self.ids.contains(*own)) {
            Some(own) => own.to_owned(),
            None if !is_nine && (self.has(Quirk::NineLetterIds) || self.endpoint.is_any_of(&MISTRAL)) => {
                support::digest(stored)[..9].to_owned()
            }
            None if self.endpoint.is_any_of(&KIMI) => {
                let mut numbered =
                    (self.ids.len()..).map(|number| format!("functions.{}:{number}", call.replayed_name()));
                numbered.find(|id| !self.ids.contains(id)).unwrap_or_default()
            }
            None => stored.to_owned(),
        };
        self.ids.insert(id.clone());
        id
    }
}
