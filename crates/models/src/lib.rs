//! Talking to models: one history in, one stream of text and calls out, whatever the wire format.

mod config;
mod cost;
mod demand;
mod discover;
mod endpoint;
mod error;
mod http;
mod key;
mod local;
mod quirks;
mod refusal;
mod registry;
mod sse;
mod stream;
mod surrogates;
#[cfg(test)]
mod tests;
mod think;
mod trial;
mod wires;

pub use config::ModelConfig;
pub use demand::Demand;
pub use endpoint::{Completion, Endpoint};
pub use error::{ErrorKind, ModelError};
pub use http::client_builder;
pub use registry::{Models, SetupError};
pub use stream::ReplyStream;

use protocol::{CallId, ImageRef, Provider, Replay, Usage, limits};
use serde_json::{Value, json};
use std::collections::HashMap;
use wires::{Parser, Wire};

#[derive(Clone)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

#[derive(Clone, Copy)]
pub struct Prompt<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
    /// In base64, by digest.
    pub images: &'a HashMap<String, String>,
    /// Names the conversation to a provider's cache. A side job has none.
    pub cache_key: Option<&'a str>,
    /// The next request may have to wait for a person, so the cache is asked to last.
    pub may_wait: bool,
}

#[derive(Clone, Debug)]
pub enum Message {
    User { text: String, images: Vec<ImageRef> },
    Assistant(AssistantMessage),
}

#[derive(Clone, Debug, Default)]
pub struct AssistantMessage {
    pub text: String,
    pub reasoning: String,
    /// Each holds its own result, so no history can have a call without one.
    pub calls: Vec<Exchange>,
    pub replay: Option<Replay>,
}

#[derive(Clone, Debug)]
pub struct Exchange {
    pub id: CallId,
    pub name: String,
    /// Null where the model's were not valid JSON.
    pub arguments: Value,
    pub result: String,
    pub is_error: bool,
    pub image: Option<ImageRef>,
}

/// Streamed text that has not been stored yet.
#[derive(Debug, Default, PartialEq)]
pub struct Pieces {
    pub text: String,
    pub reasoning: String,
    /// The text of the pieces before these was reasoning, and is now at the start of `reasoning`.
    pub takes_back: bool,
}

/// The rest of a reply, known once it has ended well.
#[derive(Debug, Default)]
pub struct Reply {
    pub calls: Vec<RequestedCall>,
    pub usage: Option<Usage>,
    pub replay: Option<Value>,
    pub stop: Stop,
    /// With [`Stop::Refused`], in the provider's words.
    pub refusal: String,
}

#[derive(Debug, Default)]
pub struct RequestedCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stop {
    #[default]
    Finished,
    /// It ran into the limit on output.
    Length,
    Refused,
}

/// The name of each wire format.
pub fn providers() -> Vec<Provider> {
    wires::WIRES.iter().map(|wire| wire.provider()).collect()
}

impl RequestedCall {
    /// Null unless they are a JSON object that is shallow enough to store. None at all count as an empty one.
    pub fn parsed_arguments(&self) -> Value {
        if self.arguments.trim().is_empty() {
            return json!({});
        }
        let mut arguments: Value = serde_json::from_str(&self.arguments).unwrap_or_default();
        // Some servers encode them twice.
        if let Value::String(inner) = &arguments {
            arguments = serde_json::from_str(inner).unwrap_or_default();
        }
        if arguments.is_object() && !limits::is_nested_beyond(&arguments, limits::NESTING) {
            arguments
        } else {
            Value::Null
        }
    }
}

impl Exchange {
    pub fn new(id: CallId, name: String, arguments: Value) -> Self {
        Self { id, name, arguments, result: String::new(), is_error: false, image: None }
    }

    /// As a hook gets it.
    pub fn describe(&self) -> Value {
        json!({ "call_id": self.id, "name": self.name, "arguments": self.arguments })
    }

    /// Invalid arguments left in a history would fail every later request.
    fn replayed_arguments(&self) -> Value {
        if self.arguments.is_object() { self.arguments.clone() } else { json!({}) }
    }

    /// Some servers refuse an empty one.
    fn replayed_result(&self) -> &str {
        if self.result.trim().is_empty() { "(No output.)" } else { &self.result }
    }

    fn replayed_name(&self) -> String {
        let valid = self.name.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '_' || c == '-').take(64);
        Some(valid.collect::<String>()).filter(|name| !name.is_empty()).unwrap_or_else(|| "unnamed".to_owned())
    }
}

impl AssistantMessage {
    fn replay_for(&self, endpoint: &Endpoint) -> Option<&Value> {
        let is_own = |replay: &&Replay| replay.provider == endpoint.wire.provider() && replay.model == endpoint.name;
        self.replay.as_ref().filter(is_own).map(|replay| &replay.data)
    }

    fn images(&self) -> Vec<ImageRef> {
        self.calls.iter().filter_map(|call| call.image.clone()).collect()
    }
}

impl Message {
    pub fn images(&self) -> Vec<ImageRef> {
        match self {
            Self::User { images, .. } => images.clone(),
            Self::Assistant(assistant) => assistant.images(),
        }
    }
}

impl Prompt<'_> {
    fn is_side_job(&self) -> bool {
        self.cache_key.is_none()
    }

    fn base64(&self, image: &ImageRef) -> &str {
        self.images.get(&image.digest).map_or("", String::as_str)
    }

    fn data_url(&self, image: &ImageRef) -> String {
        format!("data:{};base64,{}", image.media_type, self.base64(image))
    }
}

/// Goes with a tool's image where a format takes only text in results.
const TOOL_IMAGES: &str = "The images that the tools returned:";

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn append_text(target: &mut Value, text: &str) {
    match target {
        Value::String(own) => own.push_str(text),
        other => *other = text.into(),
    }
}
