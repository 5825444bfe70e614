//! OpenAI's Chat Completions, as the many servers that imitate it speak it.

use crate::discover::{gemini_window, loaded_window};
use crate::think::ThinkTags;
use crate::{
    AssistantMessage, Endpoint, Message, ModelError, Parser, Pieces, Prompt, Reply, RequestedCall, Stop, Wire,
};
use crate::{TOOL_IMAGES, append_text, list_of, text_of};
use futures::future::BoxFuture;
use protocol::{ImageRef, Provider, Usage};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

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

    fn may_truncate(&self) -> bool {
        true
    }

    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn body(&self, endpoint: &Endpoint, prompt: &Prompt<'_>) -> Value {
        let mut messages = Vec::new();
        if !prompt.system.is_empty() {
            messages.push(json!({ "role": "system", "content": prompt.system }));
        }
        for message in prompt.messages {
            match message {
                Message::User { text, images } => {
                    // Some chat templates refuse two messages from the user in a row.
                    if messages.last().is_some_and(|last: &Value| last["role"] == "user") {
                        messages.push(json!({ "role": "assistant", "content": "(No reply.)" }));
                    }
                    messages.push(user(prompt, text, images));
                }
                Message::Assistant(reply) => {
                    messages.push(assistant(endpoint, reply));
                    for call in &reply.calls {
                        messages.push(json!({ "role": "tool", "tool_call_id": call.id, "content": call.result }));
                    }
                    let images = reply.images();
                    if !images.is_empty() {
                        messages.push(user(prompt, TOOL_IMAGES, &images));
                    }
                }
            }
        }
        let mut body = json!({ "model": endpoint.name, "stream": true, "stream_options": { "include_usage": true } });
        body["messages"] = messages.into();
        if !prompt.tools.is_empty() {
            let tool = |tool: &crate::ToolSpec| {
                let function =
                    json!({ "name": tool.name, "description": tool.description, "parameters": tool.parameters });
                json!({ "type": "function", "function": function })
            };
            body["tools"] = prompt.tools.iter().map(tool).collect();
        }
        if let Some(cap) = endpoint.max_output_tokens {
            body[if endpoint.base_url.contains("api.openai.com") { "max_completion_tokens" } else { "max_tokens" }] =
                cap.into();
        }
        if endpoint.base_url.contains("openrouter.ai")
            && endpoint.name.starts_with("anthropic/")
            && prompt.cache_key.is_some()
        {
            body["cache_control"] = json!({ "type": "ephemeral" });
        }
        body
    }

    fn parser(&self) -> Box<dyn Parser> {
        Box::<ChatParser>::default()
    }
}

fn user(prompt: &Prompt<'_>, text: &str, images: &[ImageRef]) -> Value {
    if images.is_empty() {
        return json!({ "role": "user", "content": text });
    }
    let mut content = vec![json!({ "type": "text", "text": text })];
    for image in images {
        content.push(json!({ "type": "image_url", "image_url": { "url": prompt.data_url(image) } }));
    }
    json!({ "role": "user", "content": content })
}

fn assistant(endpoint: &Endpoint, reply: &AssistantMessage) -> Value {
    let replay = reply.replay_for(endpoint).unwrap_or(&Value::Null);
    let mut message = json!({ "role": "assistant", "content": reply.text });
    if let Some(field) = replay["field"].as_str() {
        message[field] = reply.reasoning.as_str().into();
    } else if endpoint.base_url.contains("deepseek") {
        message["reasoning_content"] = "".into();
    }
    if !list_of(&replay["details"]).is_empty() {
        message["reasoning_details"] = replay["details"].clone();
    }
    let call = |(position, call): (usize, &crate::Exchange)| {
        let function = json!({ "name": call.replayed_name(), "arguments": call.replayed_arguments().to_string() });
        let mut sent = json!({ "id": call.id, "type": "function", "function": function });
        if !replay["extras"][position].is_null() {
            sent["extra_content"] = replay["extras"][position].clone();
        } else if replay.is_null() && endpoint.base_url.contains("generativelanguage.googleapis.com") {
            sent["extra_content"] = json!({ "google": { "thought_signature": "skip_thought_signature_validator" } });
        }
        sent
    };
    if !reply.calls.is_empty() {
        message["tool_calls"] = reply.calls.iter().enumerate().map(call).collect();
    }
    message
}

#[derive(Default)]
struct ChatParser {
    think: ThinkTags,
    calls: Vec<PartialCall>,
    /// The name that reasoning arrived under, which is the one to send it back under.
    reasoning_field: Option<&'static str>,
    reasoning_details: Vec<Value>,
    usage: Option<Usage>,
    stop: Option<Stop>,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    call: RequestedCall,
    extra: Value,
}

/// Each `()` is a field that must be null or absent.
#[derive(Deserialize)]
struct TextEvent {
    choices: [TextChoice; 1],
    #[serde(default, rename = "usage", alias = "error", alias = "type")]
    _other_news: (),
}

#[derive(Deserialize)]
struct TextChoice {
    delta: TextDelta,
    #[serde(default, rename = "finish_reason", alias = "message")]
    _ending: (),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TextDelta {
    content: String,
    #[serde(default, rename = "role")]
    _role: IgnoredAny,
}

impl Parser for ChatParser {
    fn text_event(&mut self, data: &[u8], pieces: &mut Pieces) -> bool {
        let Ok(event) = serde_json::from_slice::<TextEvent>(data) else { return false };
        self.think.push(&event.choices[0].delta.content, pieces);
        true
    }

    fn event(&mut self, event: &Value, pieces: &mut Pieces) -> Result<bool, ModelError> {
        let choice = &event["choices"][0];
        let delta = choice.get("delta").filter(|delta| !delta.is_null()).unwrap_or(&choice["message"]);
        if let Some(field) =
            ["reasoning_content", "reasoning"].into_iter().find(|field| !text_of(&delta[field]).is_empty())
        {
            pieces.reasoning += text_of(&delta[field]);
            self.reasoning_field = Some(field);
        }
        for detail in list_of(&delta["reasoning_details"]) {
            self.reasoning_detail(detail);
        }
        let parts = list_of(&delta["content"]).iter().map(|part| &part["text"]);
        for content in [&delta["content"], &delta["refusal"]].into_iter().chain(parts) {
            self.think.push(text_of(content), pieces);
        }
        for piece in list_of(&delta["tool_calls"]) {
            self.call_piece(piece);
        }
        self.usage = usage(event).or(self.usage);
        self.stop = match text_of(&choice["finish_reason"]) {
            "" if choice["message"].is_object() => Some(Stop::Finished),
            "" => self.stop,
            "error" => return Err(ModelError::of_body(None, choice)),
            "length" => Some(Stop::Length),
            "content_filter" => Some(Stop::Refused),
            _ => Some(Stop::Finished),
        };
        Ok(false)
    }

    fn finish(&mut self, saw_done: bool, pieces: &mut Pieces) -> Result<Reply, ModelError> {
        self.think.finish(pieces);
        let is_whole =
            |partial: &PartialCall| !partial.call.arguments.is_empty() && !partial.call.parsed_arguments().is_null();
        let stop = match self.stop {
            Some(stop) => stop,
            None if saw_done && self.calls.iter().all(is_whole) => Stop::Finished,
            None => return Err(ModelError::cut_off()),
        };
        let (calls, extras): (Vec<_>, Vec<_>) =
            self.calls.drain(..).map(|partial| (partial.call, partial.extra)).unzip();
        let has_replay = self.reasoning_field.is_some()
            || !self.reasoning_details.is_empty()
            || extras.iter().any(|extra| !extra.is_null());
        let replay = has_replay
            .then(|| json!({ "field": self.reasoning_field, "details": self.reasoning_details, "extras": extras }));
        Ok(Reply { calls, usage: self.usage, replay, stop })
    }
}

impl ChatParser {
    fn call_piece(&mut self, piece: &Value) {
        let index = piece["index"].as_u64();
        let id = text_of(&piece["id"]);
        let name = text_of(&piece["function"]["name"]);
        let open = self.calls.iter().rposition(|partial| index.is_none() || partial.index == index);
        // Some servers number every call 0, or give all the same id or none.
        let continues = |position: &usize| {
            let call = &self.calls[*position].call;
            let has_ended = || !call.arguments.is_empty() && !call.parsed_arguments().is_null();
            let repeats_name = !name.is_empty()
                && !call.name.is_empty()
                && !piece["function"]["arguments"].as_str().is_some_and(str::is_empty);
            (id.is_empty() || call.id.is_empty() || id == call.id) && !(repeats_name && has_ended())
        };
        let position = open.filter(continues).unwrap_or_else(|| {
            self.calls.push(PartialCall { index, ..PartialCall::default() });
            self.calls.len() - 1
        });
        let PartialCall { call, extra, .. } = &mut self.calls[position];
        if call.id.is_empty() {
            call.id = id.to_owned();
        }
        if call.name != name {
            call.name += name;
        }
        match &piece["function"]["arguments"] {
            Value::Null => {}
            Value::String(text) => call.arguments += text,
            whole => call.arguments = whole.to_string(),
        }
        if !piece["extra_content"].is_null() {
            *extra = piece["extra_content"].clone();
        }
    }

    /// OpenRouter streams one piece of reasoning as many, and wants it back as one.
    fn reasoning_detail(&mut self, detail: &Value) {
        let is_text = |detail: &Value| detail["type"] == "reasoning.text";
        match self.reasoning_details.last_mut().filter(|last| is_text(last) && is_text(detail)) {
            Some(last) => {
                append_text(&mut last["text"], text_of(&detail["text"]));
                if !text_of(&detail["signature"]).is_empty() {
                    last["signature"] = detail["signature"].clone();
                }
            }
            None => self.reasoning_details.push(detail.clone()),
        }
    }
}

fn usage(event: &Value) -> Option<Usage> {
    let usage = &event["usage"];
    let input_tokens = usage["prompt_tokens"].as_u64()?;
    let cached = [
        &usage["prompt_tokens_details"]["cached_tokens"],
        &usage["prompt_cache_hit_tokens"],
        &event["timings"]["cache_n"],
    ];
    let cached_tokens = cached.into_iter().find_map(Value::as_u64).unwrap_or(0);
    Some(Usage {
        input_tokens,
        cached_tokens,
        output_tokens: usage["completion_tokens"].as_u64().unwrap_or(0),
        context_window: None,
    })
}
