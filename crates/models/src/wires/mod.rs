//! The wire formats. Each is one file that implements [`Wire`], and one line of [`WIRES`].

mod anthropic;
mod chat;
mod chat_reply;
mod local;
mod responses;
mod vertex;

use crate::endpoint::Facts;
use crate::key::Key;
use crate::quirks::Quirk;
use crate::{Endpoint, ModelError, Pieces, Prompt, Reply};
use futures::future::BoxFuture;
use protocol::Provider;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

/// The config, the set-up form and the OpenAPI description all follow from this list.
pub static WIRES: &[&dyn Wire] = &[
    &chat::Chat,
    &responses::Responses,
    &anthropic::Anthropic,
    &vertex::Vertex,
    // It comes last, as the form has a place of its own for it.
    &local::Local,
];

pub fn find(provider: &Provider) -> Option<&'static dyn Wire> {
    WIRES.iter().copied().find(|wire| wire.provider() == *provider)
}

/// All that differs between providers: address, credentials, discovery, request and reply.
pub trait Wire: Sync {
    /// What `provider` is set to in the config. Stored replies name it too, so it never changes.
    fn provider(&self) -> Provider;

    /// What the set-up form calls it.
    fn label(&self) -> &'static str;

    /// The address to use, given the config's without its final slash. That is empty if the config has none.
    fn base_url(&self, given: &str) -> String {
        given.to_owned()
    }

    /// Adds the credentials, to a request of any kind.
    fn authorise(
        &self,
        request: RequestBuilder,
        endpoint: &Endpoint,
        key: Option<&str>,
        _facts: &Facts,
    ) -> RequestBuilder {
        match key {
            // Azure takes a key in a header of its own, and a token from Entra as a bearer's.
            Some(key) if endpoint.is_azure() && matches!(endpoint.key, Key::Fixed(_)) => {
                request.header("api-key", key).bearer_auth(key)
            }
            Some(key) => request.bearer_auth(key),
            None => request,
        }
    }

    /// Where a prompt is posted, after the base URL.
    fn path(&self, endpoint: &Endpoint) -> String;

    fn body(&self, endpoint: &Endpoint, prompt: &Prompt<'_>, facts: &Facts) -> Value;

    /// The words that it has for efforts.
    fn efforts(&self) -> &'static [&'static str] {
        &["none", "minimal", "low", "medium", "high", "xhigh", "max"]
    }

    /// Whether its requests mark what is to be cached. Other services cache by themselves.
    fn marks_cache(&self, _endpoint: &Endpoint, _facts: &Facts) -> bool {
        false
    }

    /// A fresh reader for one reply, which arrives as server-sent events or as one piece of JSON.
    fn parser(&self) -> Box<dyn Parser>;

    /// Where the models are listed, after the base URL.
    fn listing_path(&self) -> Option<&'static str> {
        Some("/models")
    }

    /// The entries of that listing, each with its `id`.
    fn listed<'a>(&self, listing: &'a Value) -> &'a [Value] {
        crate::list_of(&listing["data"])
    }

    /// Takes note of what a model's entry in the listing says, besides its window.
    fn learn(&self, _entry: &Value, _facts: &mut Facts) {}

    /// Whether a request that is made before [`Self::learn`] has run would be a worse one.
    fn learns_first(&self, _endpoint: &Endpoint) -> bool {
        false
    }

    /// The model's window, where the listing does not give it and the server has another way to tell.
    fn unlisted_window<'a>(&self, _endpoint: &'a Endpoint) -> BoxFuture<'a, Option<u64>> {
        Box::pin(async { None })
    }

    /// Whether some of its servers drop the oldest messages without a word.
    fn may_truncate(&self) -> bool {
        false
    }
}

/// Marks the system prompt, and the end of each of the last two requests: the service looks back only some twenty
/// blocks from a mark. `system` and each message's `content` are lists of blocks.
fn mark_cache(system: Option<&mut Value>, messages: &mut [Value], prompt: &Prompt<'_>, facts: &Facts) {
    let mut mark = json!({ "type": "ephemeral" });
    if prompt.may_wait && !facts.lessons.has(Quirk::NoLastingCache) {
        mark["ttl"] = "1h".into();
    }
    let ends = messages.split_mut(|message| message["role"] == "assistant").filter_map(|run| run.last_mut());
    for blocks in ends.rev().take(2).map(|message| &mut message["content"]).chain(system) {
        if let Some(last) = blocks.as_array_mut().and_then(|blocks| blocks.last_mut()) {
            last["cache_control"] = mark.clone();
        }
    }
}

pub trait Parser: Send {
    /// Takes an event that brings text and nothing else, as nearly all do, at less cost than [`Self::event`].
    /// False if it is another.
    fn text_event(&mut self, _data: &[u8], _pieces: &mut Pieces) -> bool {
        false
    }

    /// Takes one streamed event, or a whole answer that came as plain JSON. True means the end.
    fn event(&mut self, event: &Value, pieces: &mut Pieces) -> Result<bool, ModelError>;

    /// `saw_done` says that the stream ended with `[DONE]`.
    fn finish(&mut self, saw_done: bool, pieces: &mut Pieces) -> Result<Reply, ModelError>;
}
