//! Anthropic's Messages API.

use crate::endpoint::Facts;
use crate::{
    AssistantMessage, Endpoint, Exchange, Message, ModelError, Parser, Pieces, Prompt, Reply, RequestedCall, Stop, Wire,
};
use crate::{append_text, list_of, text_of};
use protocol::{ImageRef, Provider, Usage};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The field is required. This much is taken by every model, for one whose own limit is unknown.
const SAFE_OUTPUT_TOKENS: u64 = 8192;
/// More would leave too little of the window for the prompt.
const MAX_OUTPUT_TOKENS: u64 = 32_000;

pub struct Anthropic;

impl Wire for Anthropic {
    fn provider(&self) -> Provider {
        Provider::ANTHROPIC
    }

    fn label(&self) -> &'static str {
        "Anthropic Messages"
    }

    fn base_url(&self, given: &str) -> String {
        let url = if given.is_empty() { "https://api.anthropic.com" } else { given };
        // Anthropic's own SDKs take the address without its version.
        if url.ends_with("/v1") { url.to_owned() } else { format!("{url}/v1") }
    }

    fn authorise(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        request.header("anthropic-version", "2023-06-01").header("x-api-key", key.unwrap_or_default())
    }

    fn listing_path(&self) -> &'static str {
        "/models?limit=1000"
    }

    fn learn(&self, entry: &Value, facts: &mut Facts) {
        facts.max_output_tokens = entry["max_tokens"].as_u64().filter(|&most| most > 0);
        facts.thinks_adaptively = entry["capabilities"]["thinking"]["types"]["adaptive"]["supported"] == true;
    }

    fn learns_first(&self) -> bool {
        true
    }

    fn path(&self) -> &'static str {
        "/messages"
    }

    fn body(&self, endpoint: &Endpoint, prompt: &Prompt<'_>) -> Value {
        let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
        let mut add = |role, blocks: Vec<Value>| match messages.last_mut() {
            Some((last, own)) if *last == role => own.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => messages.push((role, blocks)),
        };
        for message in prompt.messages {
            match message {
                Message::User { text, images } => add("user", content(prompt, text, images)),
                Message::Assistant(reply) => {
                    add("assistant", assistant(endpoint, reply));
                    let result = |call: &Exchange| {
                        let content = content(prompt, &call.result, call.image.as_slice());
                        json!({
                            "type": "tool_result",
                            "tool_use_id": call.id,
                            "content": content,
                            "is_error": call.is_error,
                        })
                    };
                    add("user", reply.calls.iter().map(result).collect());
                }
            }
        }
        let facts = endpoint.facts.lock();
        let max_tokens = endpoint.max_output_tokens.or(facts.max_output_tokens.map(|most| most.min(MAX_OUTPUT_TOKENS)));
        let mut body =
            json!({ "model": endpoint.name, "max_tokens": max_tokens.unwrap_or(SAFE_OUTPUT_TOKENS), "stream": true });
        body["messages"] =
            messages.into_iter().map(|(role, content)| json!({ "role": role, "content": content })).collect();
        if !prompt.system.is_empty() {
            body["system"] =
                json!([{ "type": "text", "text": prompt.system, "cache_control": { "type": "ephemeral" } }]);
        }
        if !prompt.tools.is_empty() {
            let tool = |tool: &crate::ToolSpec| {
                json!({
                    "name": tool.name,
                    "description": tool.description,
                    "input_schema": tool.parameters,
                })
            };
            body["tools"] = prompt.tools.iter().map(tool).collect();
        }
        if prompt.cache_key.is_some() {
            body["cache_control"] = json!({ "type": "ephemeral" });
            if facts.thinks_adaptively {
                body["thinking"] = json!({ "type": "adaptive", "display": "summarized" });
            }
        }
        body
    }

    fn parser(&self) -> Box<dyn Parser> {
        Box::<AnthropicParser>::default()
    }
}

/// An empty text block is refused.
fn content(prompt: &Prompt<'_>, text: &str, images: &[ImageRef]) -> Vec<Value> {
    let image = |image: &ImageRef| {
        let source = json!({ "type": "base64", "media_type": image.media_type, "data": prompt.base64(image) });
        json!({ "type": "image", "source": source })
    };
    text_block(text).into_iter().chain(images.iter().map(image)).collect()
}

fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({ "type": "text", "text": text }))
}

fn assistant(endpoint: &Endpoint, reply: &AssistantMessage) -> Vec<Value> {
    let call = |call: &Exchange| {
        json!({
            "type": "tool_use",
            "id": call.id,
            "name": call.replayed_name(),
            "input": call.replayed_arguments(),
        })
    };
    let mut calls = reply.calls.iter().map(call);
    let Some(replay) = reply.replay_for(endpoint) else {
        return text_block(&reply.text).into_iter().chain(calls).collect();
    };
    let restore = |block: &Value| match text_of(&block["type"]) {
        "tool_use" => calls.next(),
        "text" => text_block(text_of(&block["text"])),
        _ => Some(block.clone()),
    };
    let mut blocks: Vec<Value> = list_of(replay).iter().filter_map(restore).collect();
    // Thinking that led to nothing is refused.
    while blocks.pop_if(|block| is_thinking(block)).is_some() {}
    blocks
}

fn is_thinking(block: &Value) -> bool {
    matches!(text_of(&block["type"]), "thinking" | "redacted_thinking")
}

#[derive(Default)]
struct AnthropicParser {
    blocks: BTreeMap<u64, Value>,
    usage: serde_json::Map<String, Value>,
    stop: Stop,
    has_ended: bool,
}

impl AnthropicParser {
    fn start_block(&mut self, index: u64, block: &Value, pieces: &mut Pieces) {
        pieces.text += text_of(&block["text"]);
        pieces.reasoning += text_of(&block["thinking"]);
        if block.is_object() {
            self.blocks.insert(index, block.clone());
        }
    }

    /// Counts are cumulative, and a later event may leave one out or give null for it.
    fn note(&mut self, usage: &Value, stop_reason: &Value) {
        let counts = usage.as_object().into_iter().flatten().filter(|(_, count)| count.is_u64());
        self.usage.extend(counts.map(|(name, count)| (name.clone(), count.clone())));
        self.stop = match text_of(stop_reason) {
            "max_tokens" | "model_context_window_exceeded" | "pause_turn" => Stop::Length,
            "refusal" => Stop::Refused,
            _ => self.stop,
        };
    }
}

impl Parser for AnthropicParser {
    fn event(&mut self, event: &Value, pieces: &mut Pieces) -> Result<bool, ModelError> {
        let index = event["index"].as_u64().unwrap_or(0);
        let delta = &event["delta"];
        match text_of(&event["type"]) {
            "message_start" => self.note(&event["message"]["usage"], &Value::Null),
            "content_block_start" => self.start_block(index, &event["content_block"], pieces),
            "content_block_delta" => {
                pieces.text += text_of(&delta["text"]);
                pieces.reasoning += text_of(&delta["thinking"]);
                for field in ["text", "thinking", "signature", "partial_json"] {
                    if let Some(block) = self.blocks.get_mut(&index)
                        && let Some(text) = delta[field].as_str()
                    {
                        append_text(&mut block[field], text);
                    }
                }
            }
            "message_delta" => self.note(&event["usage"], &delta["stop_reason"]),
            "message_stop" => self.has_ended = true,
            "message" => {
                for (index, block) in (0..).zip(list_of(&event["content"])) {
                    self.start_block(index, block, pieces);
                }
                self.note(&event["usage"], &event["stop_reason"]);
                self.has_ended = true;
            }
            _ => {}
        }
        Ok(self.has_ended)
    }

    fn finish(&mut self, _saw_done: bool, _pieces: &mut Pieces) -> Result<Reply, ModelError> {
        if !self.has_ended {
            return Err(ModelError::cut_off());
        }
        let mut blocks: Vec<Value> = std::mem::take(&mut self.blocks).into_values().collect();
        let mut calls = Vec::new();
        for block in blocks.iter_mut().filter(|block| block["type"] == "tool_use") {
            let whole =
                || Some(&block["input"]).filter(|input| input.is_object()).map(Value::to_string).unwrap_or_default();
            let arguments =
                block["partial_json"].as_str().filter(|json| !json.is_empty()).map_or_else(whole, str::to_owned);
            calls.push(RequestedCall {
                id: text_of(&block["id"]).to_owned(),
                name: text_of(&block["name"]).to_owned(),
                arguments,
            });
            *block = json!({ "type": "tool_use" });
        }
        let count = |name: &str| self.usage.get(name).and_then(Value::as_u64).unwrap_or(0);
        let cached_tokens = count("cache_read_input_tokens");
        let input_tokens =
            count("input_tokens").saturating_add(cached_tokens).saturating_add(count("cache_creation_input_tokens"));
        let usage = Usage { input_tokens, cached_tokens, output_tokens: count("output_tokens"), context_window: None };
        let replay = blocks.iter().any(is_thinking).then(|| blocks.into());
        Ok(Reply { calls, usage: (input_tokens > 0).then_some(usage), replay, stop: self.stop })
    }
}
