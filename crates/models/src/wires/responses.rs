//! OpenAI's Responses API, used without state on their side.

use crate::endpoint::Facts;
use crate::quirks::Quirk;
use crate::{
    AssistantMessage, Endpoint, Exchange, Message, ModelError, Parser, Pieces, Prompt, Reply, RequestedCall, Stop, Wire,
};
use crate::{ErrorKind, TOOL_IMAGES, cost, list_of, text_of};
use protocol::{ImageRef, Provider, Usage};
use serde_json::{Value, json};

pub struct Responses;

impl Wire for Responses {
    fn provider(&self) -> Provider {
        Provider::OPENAI
    }

    fn label(&self) -> &'static str {
        "OpenAI Responses"
    }

    fn base_url(&self, given: &str) -> String {
        if given.is_empty() { "https://api.openai.com/v1".to_owned() } else { given.to_owned() }
    }

    fn path(&self, _endpoint: &Endpoint) -> String {
        "/responses".to_owned()
    }

    fn body(&self, endpoint: &Endpoint, prompt: &Prompt<'_>, facts: &Facts) -> Value {
        let mut input = Vec::new();
        for message in prompt.messages {
            match message {
                Message::User { text, images } => add_user(&mut input, user(prompt, text, images)),
                Message::Assistant(reply) => {
                    input.extend(assistant(endpoint, reply, facts));
                    for call in &reply.calls {
                        input.push(json!({
                            "type": "function_call_output",
                            "call_id": call.id,
                            "output": call.replayed_result(),
                        }));
                    }
                    // OpenAI takes an image in an output, but llama-server does not.
                    let images = reply.images();
                    if !images.is_empty() {
                        input.push(user(prompt, TOOL_IMAGES, &images));
                    }
                }
            }
        }
        let mut body = json!({ "model": endpoint.name, "stream": true, "store": false });
        body["input"] = input.into();
        if !prompt.system.is_empty() {
            body["instructions"] = prompt.system.into();
        }
        if !prompt.tools.is_empty() {
            let tool = |tool: &crate::ToolSpec| {
                json!({
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                    "strict": false,
                })
            };
            body["tools"] = prompt.tools.iter().map(tool).collect();
        }
        let lacks = |quirk| !facts.lessons.has(quirk);
        if let Some(key) = prompt.cache_key.filter(|_| lacks(Quirk::NoCacheKey)) {
            body["prompt_cache_key"] = key.into();
        }
        if !prompt.is_side_job() && lacks(Quirk::NoEncryptedReasoning) {
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
        if !prompt.is_side_job() && lacks(Quirk::NoReasoningSummary) {
            body["reasoning"]["summary"] = "auto".into();
        }
        if let Some(effort) = endpoint.effort_word(prompt, facts) {
            body["reasoning"]["effort"] = effort.into();
        }
        if let Some(cap) = endpoint.reply_limit(facts) {
            body["max_output_tokens"] = cap.into();
        }
        body
    }

    fn parser(&self) -> Box<dyn Parser> {
        Box::<ResponsesParser>::default()
    }
}

fn user(prompt: &Prompt<'_>, text: &str, images: &[ImageRef]) -> Value {
    let images = images
        .iter()
        .map(|image| json!({ "type": "input_image", "image_url": prompt.data_url(image), "detail": "auto" }));
    let content: Value = std::iter::once(json!({ "type": "input_text", "text": text })).chain(images).collect();
    json!({ "type": "message", "role": "user", "content": content })
}

/// A gateway may pass the history on to a server that takes no two of the user's messages in a row.
fn add_user(input: &mut Vec<Value>, message: Value) {
    match input.last_mut().filter(|last| last["role"] == "user").and_then(|last| last["content"].as_array_mut()) {
        Some(parts) => parts.extend_from_slice(list_of(&message["content"])),
        None => input.push(message),
    }
}

fn assistant(endpoint: &Endpoint, reply: &AssistantMessage, facts: &Facts) -> Vec<Value> {
    let call = |mut item: Value, call: &Exchange| {
        item["call_id"] = call.id.as_str().into();
        item["name"] = call.replayed_name().into();
        item["arguments"] = call.replayed_arguments().to_string().into();
        item
    };
    let Some(replay) = reply.replay_for(endpoint) else {
        let text =
            (!reply.text.is_empty()).then(|| json!({ "type": "message", "role": "assistant", "content": reply.text }));
        return text
            .into_iter()
            .chain(reply.calls.iter().map(|own| call(json!({ "type": "function_call" }), own)))
            .collect();
    };
    // The calls are the stored ones, whose ids may have been made unique.
    let mut calls = reply.calls.iter();
    let restore = |item: &Value| {
        if item["type"] == "function_call" {
            calls.next().map(|own| call(item.clone(), own))
        } else {
            Some(item.clone())
        }
    };
    let mut items: Vec<Value> = list_of(replay).iter().filter_map(restore).collect();
    // OpenAI would look for reasoning that is not encrypted in its store. Gateways pass it on as it is.
    let is_plain = |item: &Value| item["type"] == "reasoning" && !item["encrypted_content"].is_string();
    let is_openai = endpoint.base_url.contains("api.openai.com") || endpoint.is_azure();
    if (is_openai || facts.lessons.has(Quirk::NoReasoningBack)) && items.iter().any(is_plain) {
        items.retain(|item| !is_plain(item));
        // An item's id ties it to the reasoning that was just dropped.
        for item in items.iter_mut().filter(|item| item["type"] != "reasoning").filter_map(Value::as_object_mut) {
            item.shift_remove("id");
        }
    }
    // Reasoning is refused without the item that it led to.
    while items.pop_if(|item| item["type"] == "reasoning").is_some() {}
    items
}

#[derive(Default)]
struct ResponsesParser {
    items: Vec<Value>,
    end: Option<Value>,
}

impl Parser for ResponsesParser {
    fn event(&mut self, event: &Value, pieces: &mut Pieces) -> Result<bool, ModelError> {
        match text_of(&event["type"]).trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => pieces.text += text_of(&event["delta"]),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => pieces.reasoning += text_of(&event["delta"]),
            "reasoning_summary_part.done" => pieces.reasoning += "\n\n",
            "output_item.done" if event["item"].is_object() => self.items.push(event["item"].clone()),
            "completed" => self.end = Some(event["response"].clone()),
            status @ ("incomplete" | "cancelled") => {
                let details = &event["response"]["incomplete_details"];
                self.end = Some(
                    json!({ "status": status, "incomplete_details": details, "usage": event["response"]["usage"] }),
                );
            }
            "failed" => return Err(ModelError::of_body(None, &event["response"])),
            "" if event["object"] == "response" => {
                self.items = list_of(&event["output"]).iter().filter(|item| item.is_object()).cloned().collect();
                let messages = self.items.iter().filter(|item| item["type"] == "message");
                pieces
                    .text
                    .extend(messages.flat_map(|item| list_of(&item["content"])).map(|part| text_of(&part["text"])));
                self.end = Some(event.clone());
            }
            _ => {}
        }
        Ok(self.end.is_some())
    }

    fn finish(&mut self, _saw_done: bool, _pieces: &mut Pieces) -> Result<Reply, ModelError> {
        let end = self.end.take().ok_or_else(ModelError::cut_off)?;
        let stop = match text_of(&end["incomplete_details"]["reason"]) {
            "" if ["", "completed"].contains(&text_of(&end["status"])) => Stop::Finished,
            "" => return Err(ModelError::new(ErrorKind::OddEnding, text_of(&end["status"]))),
            "content_filter" => Stop::Refused,
            "max_output_tokens" | "max_tokens" => Stop::Length,
            other => return Err(ModelError::new(ErrorKind::OddEnding, other)),
        };
        let mut calls = Vec::new();
        for item in self.items.iter_mut().filter(|item| item["type"] == "function_call") {
            let id = text_of(&item["call_id"].take()).to_owned();
            let name = text_of(&item["name"].take()).to_owned();
            let arguments = text_of(&item["arguments"].take()).to_owned();
            calls.push(RequestedCall { id, name, arguments });
        }
        // LiteLLM has the signature only in the last event.
        let mut whole = list_of(&end["output"]).iter().filter(|item| item["type"] == "reasoning");
        for item in self.items.iter_mut().filter(|item| item["type"] == "reasoning") {
            if let Some(signed) = whole.next().filter(|own| own["encrypted_content"].is_string()) {
                item.clone_from(signed);
            }
        }
        let has_replay = self.items.iter().any(|item| item["type"] == "reasoning" || item["phase"].is_string());
        let count = |value: &Value| value.as_u64().unwrap_or(0);
        let usage = end["usage"]["input_tokens"].as_u64().map(|input_tokens| Usage {
            input_tokens,
            cached_tokens: count(&end["usage"]["input_tokens_details"]["cached_tokens"]),
            output_tokens: count(&end["usage"]["output_tokens"]),
            cache_write_tokens: count(&end["usage"]["input_tokens_details"]["cache_write_tokens"]),
            cost: cost::stated(&end["usage"]),
            ..Usage::default()
        });
        Ok(Reply {
            calls,
            usage,
            replay: has_replay.then(|| std::mem::take(&mut self.items).into()),
            stop,
            refusal: String::new(),
        })
    }
}
