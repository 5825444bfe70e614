//! Anthropic's Messages API.

use super::mark_cache;
use crate::endpoint::Facts;
use crate::key::Key;
use crate::quirks::Quirk;
use crate::{
    AssistantMessage, Endpoint, Exchange, Message, ModelError, Parser, Pieces, Prompt, Reply, RequestedCall, Stop, Wire,
};
use crate::{ErrorKind, append_text, cost, list_of, text_of};
use protocol::{Effort, ImageRef, Provider, Usage};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The field is required, and thinking shares it. A model that takes less says so.
const DEFAULT_OUTPUT_TOKENS: u64 = 64_000;
const MAX_OUTPUT_TOKENS: u64 = 128_000;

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

    /// Gateways want the key in one header or the other, so an unknown one gets both.
    fn authorise(
        &self,
        request: RequestBuilder,
        endpoint: &Endpoint,
        key: Option<&str>,
        facts: &Facts,
    ) -> RequestBuilder {
        let request = request.header("anthropic-version", "2023-06-01");
        let Some(key) = key else { return request };
        let is_token = matches!(endpoint.key, Key::Printed(_));
        if endpoint.base_url.contains(".api.aws")
            || (endpoint.is_azure() && is_token)
            || facts.lessons.has(Quirk::BearerAlone)
        {
            return request.bearer_auth(key);
        }
        let request = request.header("x-api-key", key);
        if endpoint.base_url.contains("//api.anthropic.com/") || endpoint.is_azure() {
            request
        } else {
            request.bearer_auth(key)
        }
    }

    fn efforts(&self) -> &'static [&'static str] {
        &["low", "medium", "high", "max"]
    }

    fn marks_cache(&self, endpoint: &Endpoint, facts: &Facts) -> bool {
        endpoint.cache_marks != Some(false) && !facts.lessons.has(Quirk::NoCacheMarks)
    }

    fn listing_path(&self) -> Option<&'static str> {
        Some("/models?limit=1000")
    }

    fn learn(&self, entry: &Value, facts: &mut Facts) {
        facts.max_output_tokens = entry["max_tokens"].as_u64().filter(|&most| most > 0);
        facts.thinks_adaptively = entry["capabilities"]["thinking"]["types"]["adaptive"]["supported"].as_bool();
    }

    fn learns_first(&self, _endpoint: &Endpoint) -> bool {
        true
    }

    fn path(&self, _endpoint: &Endpoint) -> String {
        "/messages".to_owned()
    }

    fn body(&self, endpoint: &Endpoint, prompt: &Prompt<'_>, facts: &Facts) -> Value {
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
                        let content = content(prompt, call.replayed_result(), call.image.as_slice());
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
        let mut messages: Vec<Value> =
            messages.into_iter().map(|(role, content)| json!({ "role": role, "content": content })).collect();
        let mut system = text_block(prompt.system).map(|block| json!([block]));
        if !prompt.is_side_job() && self.marks_cache(endpoint, facts) {
            mark_cache(system.as_mut(), &mut messages, prompt, facts);
        }
        let mut body = json!({ "model": endpoint.name, "max_tokens": max_tokens(endpoint, facts), "stream": true });
        body["messages"] = messages.into();
        if let Some(system) = system {
            body["system"] = system;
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
        if let Some(thinking) = thinking(endpoint, prompt, facts) {
            body["thinking"] = thinking;
        }
        if let Some(effort) = endpoint.effort_word(prompt, facts) {
            body["output_config"] = json!({ "effort": effort });
        }
        body
    }

    fn parser(&self) -> Box<dyn Parser> {
        Box::<AnthropicParser>::default()
    }
}

fn max_tokens(endpoint: &Endpoint, facts: &Facts) -> u64 {
    let own = facts.max_output_tokens.unwrap_or(DEFAULT_OUTPUT_TOKENS).min(MAX_OUTPUT_TOKENS);
    let limits = [facts.lessons.max_output_tokens, endpoint.window_by(facts).map(|window| window.div_ceil(2))];
    endpoint.reply_limit(facts).unwrap_or_else(|| limits.into_iter().flatten().fold(own, u64::min))
}

fn thinking(endpoint: &Endpoint, prompt: &Prompt<'_>, facts: &Facts) -> Option<Value> {
    let has = |quirk| facts.lessons.has(quirk);
    if endpoint.effort == Effort::None {
        let is_refused = has(Quirk::AlwaysThinks) || (prompt.is_side_job() && has(Quirk::NoLeastEffort));
        return (!is_refused).then(|| json!({ "type": "disabled" }));
    }
    let is_taken = facts.thinks_adaptively != Some(false) && !has(Quirk::NoAdaptiveThinking);
    is_taken.then(|| json!({ "type": "adaptive", "display": "summarized" }))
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
    stop_reason: String,
    refusal: String,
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
    fn note(&mut self, usage: &Value, ending: &Value) {
        let counts = usage.as_object().into_iter().flatten().filter(|(_, count)| count.is_number());
        self.usage.extend(counts.map(|(name, count)| (name.clone(), count.clone())));
        if let Some(reason) = ending["stop_reason"].as_str() {
            self.stop_reason = reason.to_owned();
            let details = &ending["stop_details"];
            self.refusal = details["explanation"].as_str().unwrap_or(text_of(&details["category"])).to_owned();
        }
    }

    fn stop(&self, has_calls: bool) -> Result<Stop, ModelError> {
        match self.stop_reason.as_str() {
            "tool_use" if has_calls => Ok(Stop::Finished),
            "" | "end_turn" | "stop_sequence" => Ok(Stop::Finished),
            "max_tokens" | "model_context_window_exceeded" | "pause_turn" => Ok(Stop::Length),
            "refusal" => Ok(Stop::Refused),
            other => Err(ModelError::new(ErrorKind::OddEnding, other)),
        }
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
            "message_delta" => self.note(&event["usage"], delta),
            "message_stop" => self.has_ended = true,
            "message" => {
                for (index, block) in (0..).zip(list_of(&event["content"])) {
                    self.start_block(index, block, pieces);
                }
                self.note(&event["usage"], event);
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
        let usage = Usage {
            input_tokens,
            cached_tokens,
            cache_write_tokens: count("cache_creation_input_tokens"),
            output_tokens: count("output_tokens"),
            cost: cost::stated(&self.usage.clone().into()),
            ..Usage::default()
        };
        let stop = self.stop(!calls.is_empty())?;
        let replay = blocks.iter().any(is_thinking).then(|| blocks.into());
        Ok(Reply {
            calls,
            usage: (input_tokens > 0).then_some(usage),
            replay,
            stop,
            refusal: std::mem::take(&mut self.refusal),
        })
    }
}
