//! One model that is ready to be called.

use super::{ErrorKind, Message, ModelError, Pieces, Prompt, Reply, ReplyStream, Wire};
use parking_lot::Mutex;
use protocol::{Replay, Usage};
use reqwest::{Client, Method, RequestBuilder, Response};
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

#[derive(Clone)]
pub struct Endpoint {
    pub(super) wire: &'static dyn Wire,
    /// What a conversation chooses it by.
    pub id: String,
    pub name: String,
    pub(super) base_url: String,
    pub(super) key: Option<String>,
    pub(super) context_window: Option<u64>,
    pub(super) max_output_tokens: Option<u64>,
    /// How long it may stay silent. A local model reads a long prompt for minutes without a word.
    pub(super) patience: Duration,
    pub(super) facts: Arc<Mutex<Facts>>,
}

/// What has been learnt about a model since the server started.
#[derive(Default)]
pub struct Facts {
    pub window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub thinks_adaptively: bool,
    pub refuses_reasoning_options: bool,
    pub refuses_encrypted_reasoning: bool,
    pub probes: u8,
}

/// Built at first use, as loading the system's certificates takes time and memory.
pub fn client_for(url: &str) -> Result<&'static Client, ModelError> {
    fn builder() -> reqwest::ClientBuilder {
        // A redirect would carry the key to wherever it points.
        let builder =
            Client::builder().redirect(reqwest::redirect::Policy::none()).connect_timeout(Duration::from_secs(15));
        builder.user_agent(concat!("codumentor/", env!("CARGO_PKG_VERSION"))).pool_idle_timeout(Duration::from_secs(4))
    }
    static LOOPBACK: LazyLock<reqwest::Result<Client>> =
        LazyLock::new(|| builder().no_proxy().tls_certs_only([]).build());
    static REMOTE: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| builder().build());
    let is_loopback = |url: reqwest::Url| {
        url.scheme() == "http" && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
    };
    let client = if url.parse().is_ok_and(is_loopback) { &LOOPBACK } else { &REMOTE };
    client.as_ref().map_err(ModelError::of_transport)
}

impl Endpoint {
    /// The config's figure, unless the model has turned out to take less.
    pub fn window(&self) -> Option<u64> {
        self.context_window.into_iter().chain(self.facts.lock().window).min()
    }

    /// Whether its server may drop the oldest messages without a word.
    pub fn may_truncate(&self) -> bool {
        self.wire.may_truncate()
    }

    pub fn learn_window(&self, tokens: u64) {
        self.facts.lock().window = Some(tokens);
    }

    pub async fn stream(&self, prompt: &Prompt<'_>) -> Result<ReplyStream, ModelError> {
        let wire = self.wire;
        loop {
            let request = self
                .request(Method::POST, &format!("{}{}", self.base_url, wire.path()))?
                .json(&wire.body(self, prompt));
            match self.send(request, self.patience).await {
                Err(error) if error.kind == ErrorKind::NoReasoning && self.drop_refused_option(&error) => {}
                sent => return sent.map(|response| ReplyStream::new(response, wire.parser(), self.patience)),
            }
        }
    }

    /// Nothing says beforehand whether an OpenAI model reasons. False if the option was off already.
    fn drop_refused_option(&self, error: &ModelError) -> bool {
        let mut facts = self.facts.lock();
        let is_include = error.detail.to_lowercase().contains("encrypted");
        !std::mem::replace(
            if is_include { &mut facts.refuses_encrypted_reasoning } else { &mut facts.refuses_reasoning_options },
            true,
        )
    }

    /// A side job: one message in, text out, and no tools.
    pub async fn complete(&self, text: String) -> Result<(String, Option<Usage>), ModelError> {
        let messages = [Message::User { text, images: Vec::new() }];
        let prompt = Prompt { system: "", messages: &messages, tools: &[], images: &HashMap::new(), cache_key: None };
        self.whole_reply(&prompt).await.map(|(pieces, reply)| (pieces.text.trim().to_owned(), reply.usage))
    }

    /// How many milliseconds the model takes over one short message.
    pub async fn test(&self) -> Result<u64, ModelError> {
        let start = std::time::Instant::now();
        self.complete("Answer with the one word OK.".to_owned()).await.map(|_| start.elapsed().as_millis() as u64)
    }

    pub async fn whole_reply(&self, prompt: &Prompt<'_>) -> Result<(Pieces, Reply), ModelError> {
        let mut stream = self.stream(prompt).await?;
        let mut pieces = Pieces::default();
        loop {
            if let Some(reply) = stream.read(&mut pieces).await? {
                return Ok((pieces, reply));
            }
        }
    }

    pub fn replay(&self, data: serde_json::Value) -> Replay {
        Replay { provider: self.wire.provider(), model: self.name.clone(), data }
    }

    pub(super) fn request(&self, method: Method, url: &str) -> Result<RequestBuilder, ModelError> {
        let request = client_for(url)?.request(method, url);
        Ok(self.wire.authorise(request, self.key.as_deref()))
    }

    pub(super) async fn send(&self, request: RequestBuilder, patience: Duration) -> Result<Response, ModelError> {
        let exchange = async {
            let response = request.send().await.map_err(|error| ModelError::of_transport(&error))?;
            if response.status().is_success() {
                return Ok(response);
            }
            let status = response.status().as_u16();
            let headers = response.headers().clone();
            Err(ModelError::of_response(status, &headers, &read_at_most(response, 100_000).await))
        };
        tokio::time::timeout(patience, exchange).await.unwrap_or_else(|_| Err(ModelError::stalled(patience)))
    }

    /// Some providers quote a wrong key back, and errors are shown and stored.
    pub(super) fn without_key(&self, text: &str) -> String {
        self.key.as_ref().filter(|key| key.len() > 5).map_or_else(|| text.to_owned(), |key| text.replace(key, "[key]"))
    }
}

pub(super) async fn read_at_most(mut response: Response, max_bytes: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < max_bytes
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    body
}
