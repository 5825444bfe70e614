//! The wire formats. Each is one file that implements [`Wire`], and one line of [`WIRES`].

mod anthropic;
mod chat;
mod local;
mod responses;

use crate::endpoint::Facts;
use crate::{Endpoint, ModelError, Pieces, Prompt, Reply};
use futures::future::BoxFuture;
use protocol::Provider;
use reqwest::RequestBuilder;
use serde_json::Value;

/// The config, the set-up form and the OpenAPI description all follow from this list.
pub static WIRES: &[&dyn Wire] = &[
    &chat::Chat,
    &responses::Responses,
    &anthropic::Anthropic,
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
    fn authorise(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        match key {
            Some(key) => request.bearer_auth(key),
            None => request,
        }
    }

    /// Where a prompt is posted, after the base URL.
    fn path(&self) -> &'static str;

    fn body(&self, endpoint: &Endpoint, prompt: &Prompt<'_>) -> Value;

    /// A fresh reader for one reply, which arrives as server-sent events or as one piece of JSON.
    fn parser(&self) -> Box<dyn Parser>;

    /// Where the models are listed, after the base URL.
    fn listing_path(&self) -> &'static str {
        "/models"
    }

    /// The entries of that listing, each with its `id`.
    fn listed<'a>(&self, listing: &'a Value) -> &'a [Value] {
        crate::list_of(&listing["data"])
    }

    /// Takes note of what a model's entry in the listing says, besides its window.
    fn learn(&self, _entry: &Value, _facts: &mut Facts) {}

    /// Whether a request that is made before [`Self::learn`] has run would be a worse one.
    fn learns_first(&self) -> bool {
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
