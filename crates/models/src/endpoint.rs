//! One model that is ready to be called.

use crate::config::Additions;
use crate::http::{client_for, send};
use crate::key::Key;
use crate::quirks::{Lessons, Quirk, Sent};
use crate::{ErrorKind, Message, ModelError, Pieces, Prompt, Reply, ReplyStream, Stop, ToolSpec, Wire, cost};
use parking_lot::Mutex;
use protocol::{Effort, Price, Replay, Spending, Usage};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Map, Value};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Some services double their prices from 200,000 tokens, and a history is compacted at four fifths of this.
const CEILING_TOKENS: u64 = 230_000;
/// A reply does not wait longer than this for the list that has its price.
const PRICE_WITHIN: Duration = Duration::from_secs(3);
const MAX_LESSONS: usize = 30;

#[derive(Clone)]
pub struct Endpoint {
    pub(super) wire: &'static dyn Wire,
    /// What a conversation chooses it by.
    pub id: String,
    pub name: String,
    /// Without its query, and so fit to be shown.
    pub(super) base_url: String,
    pub(super) key: Key,
    pub(super) additions: Additions,
    pub(super) effort: Effort,
    pub(super) price: Option<Price>,
    pub(super) cache_marks: Option<bool>,
    pub(super) context_window: Option<u64>,
    pub(super) max_output_tokens: Option<u64>,
    /// What a budget leaves for a reply.
    pub(super) reply_cap: Option<u64>,
    /// How long it may stay silent. A local model reads a long prompt for minutes without a word.
    pub(super) patience: Duration,
    pub(super) facts: Arc<Mutex<Facts>>,
}

/// The answer to a side job.
pub struct Completion {
    pub text: String,
    /// It was neither cut off nor refused.
    pub is_whole: bool,
    pub spending: Option<Spending>,
}

/// What has been learnt about a model since the server started.
#[derive(Clone, Default)]
pub struct Facts {
    pub window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    /// `None` where its list does not say.
    pub thinks_adaptively: Option<bool>,
    pub takes_cache_marks: bool,
    pub price: Option<Price>,
    pub is_ollama: bool,
    pub probes: u8,
    pub probed_at: Option<Instant>,
    /// Held while it is probed.
    pub probing: Arc<tokio::sync::Mutex<()>>,
    pub lessons: Lessons,
    /// The names of the tools that its latest turn had to go without.
    pub left_out: Vec<String>,
}

impl Endpoint {
    /// A conversation's effort goes before its model's.
    pub fn with_effort(self, effort: Effort) -> Self {
        if effort.is_default() { self } else { Self { effort, ..self } }
    }

    /// The config's figure, unless the model has turned out to take less.
    pub fn window(&self) -> Option<u64> {
        self.window_by(&self.facts.lock())
    }

    pub(super) fn window_by(&self, facts: &Facts) -> Option<u64> {
        self.context_window.into_iter().chain(facts.window).min()
    }

    /// As much of the window as is used. Only the config can raise it past the ceiling.
    pub fn working_window(&self) -> u64 {
        self.window().unwrap_or(u64::MAX).min(self.context_window.unwrap_or(CEILING_TOKENS))
    }

    /// Whether its server may drop the oldest messages without a word.
    pub fn may_truncate(&self) -> bool {
        self.wire.may_truncate()
    }

    pub fn is_ollama(&self) -> bool {
        self.facts.lock().is_ollama
    }

    pub fn learn_window(&self, tokens: u64) {
        self.facts.lock().window = Some(tokens);
    }

    /// Whether its address or its name has one of these words.
    pub(super) fn is_any_of(&self, words: &[&str]) -> bool {
        let own = format!("{} {}", self.base_url, self.name).to_lowercase();
        words.iter().any(|word| own.contains(word))
    }

    pub(super) fn is_azure(&self) -> bool {
        self.base_url.contains(".azure.com") || self.additions.query.contains("api-version=")
    }

    /// The word for the effort that this request is to have, among those that its format knows.
    pub(super) fn effort_word(&self, prompt: &Prompt<'_>, facts: &Facts) -> Option<&'static str> {
        let is_refused = prompt.is_side_job() && facts.lessons.has(Quirk::NoLeastEffort);
        facts.lessons.effort(self.effort, self.wire.efforts()).filter(|_| !is_refused)
    }

    /// The history comes last, so that each request of a turn starts with the bytes of the one before.
    pub(super) fn body(&self, prompt: &Prompt<'_>, facts: &Facts) -> Value {
        let tools = facts.lessons.tools(prompt.tools);
        let mut body = self.wire.body(self, &Prompt { tools: &tools, ..*prompt }, facts);
        if let Some(fields) = body.as_object_mut() {
            merge(fields, &self.additions.body);
            for name in ["messages", "input"] {
                let history = fields.shift_remove(name);
                fields.extend(history.map(|history| (name.to_owned(), history)));
            }
        }
        body
    }

    pub async fn stream(&self, prompt: &Prompt<'_>) -> Result<ReplyStream, ModelError> {
        let url = format!("{}{}", self.base_url, self.wire.path(self));
        let mut facts = self.facts.lock().clone();
        let mut lessons = 0;
        loop {
            let body = serde_json::to_vec(&self.body(prompt, &facts)).unwrap_or_default();
            let sent = self.call(Method::POST, &url, Some(body), &facts, self.patience).await;
            if let Err(error) = &sent
                && lessons < MAX_LESSONS
                && let Some(wiser) = self.learn(error, prompt, &facts)
            {
                facts = wiser;
                lessons += 1;
                continue;
            }
            // A guess that did not help is no lesson.
            if lessons > 0 && !sent.as_ref().is_err_and(|error| error.kind == ErrorKind::Rejected) {
                self.facts.lock().lessons = facts.lessons;
            }
            return sent.map(|response| ReplyStream::new(response, self.wire.parser(), self.patience));
        }
    }

    /// `None` unless that would make it another request.
    fn learn(&self, error: &ModelError, prompt: &Prompt<'_>, facts: &Facts) -> Option<Facts> {
        let outline = |facts: &Facts| (self.body(prompt, facts), facts.lessons.has(Quirk::BearerAlone));
        let candidates = match error.kind {
            // The room that is asked for the reply may be what does not fit.
            ErrorKind::Overflow(window @ Some(_)) => vec![Facts { window, ..facts.clone() }],
            _ if error.may_name_an_option() => {
                let max_tokens = self.body(prompt, facts)["max_tokens"].as_u64();
                let effort = self.effort_word(prompt, facts);
                let sent = Sent { effort, max_tokens, tools: prompt.tools, is_side_job: prompt.is_side_job() };
                let lessons = facts.lessons.candidates(error, &sent).into_iter();
                lessons.map(|lessons| Facts { lessons, ..facts.clone() }).collect()
            }
            _ => return None,
        };
        let refused = outline(facts);
        let wiser = candidates.into_iter().find(|candidate| outline(candidate) != refused)?;
        if let ErrorKind::Overflow(Some(window)) = error.kind {
            self.learn_window(window);
        }
        Some(wiser)
    }

    /// Those of the tools that the model's server does not take, unless they are the same as when it was last asked.
    pub fn newly_left_out(&self, tools: &[ToolSpec]) -> Vec<String> {
        let mut facts = self.facts.lock();
        let taken = facts.lessons.tools(tools);
        let missing =
            tools.iter().filter(|tool| taken.len() < tools.len() && taken.iter().all(|own| own.name != tool.name));
        let left_out: Vec<String> = missing.map(|tool| tool.name.clone()).collect();
        if std::mem::replace(&mut facts.left_out, left_out.clone()) == left_out { Vec::new() } else { left_out }
    }

    /// A side job: one message in, text out, no tools, and the least effort.
    pub async fn complete(&self, text: String) -> Result<Completion, ModelError> {
        let messages = [Message::User { text, images: Vec::new() }];
        let images = HashMap::new();
        let prompt =
            Prompt { system: "", messages: &messages, tools: &[], images: &images, cache_key: None, may_wait: false };
        let (pieces, reply) = self.clone().with_effort(Effort::None).whole_reply(&prompt).await?;
        let usage = self.priced(reply.usage, false).await;
        Ok(Completion {
            text: pieces.text.trim().to_owned(),
            is_whole: reply.stop == Stop::Finished,
            spending: usage.map(|usage| Spending { usage, model: self.id.clone() }),
        })
    }

    pub(super) async fn whole_reply(&self, prompt: &Prompt<'_>) -> Result<(Pieces, Reply), ModelError> {
        let mut stream = self.stream(prompt).await?;
        let mut pieces = Pieces::default();
        loop {
            if let Some(reply) = stream.read(&mut pieces).await? {
                return Ok((pieces, reply));
            }
        }
    }

    /// With its cost, if that can be known. `may_wait` is the prompt's.
    pub async fn priced(&self, usage: Option<Usage>, may_wait: bool) -> Option<Usage> {
        let usage = usage?;
        if usage.cost.is_some() {
            return Some(usage);
        }
        self.learn_price().await;

        let facts = self.facts.lock();
        let is_for_an_hour =
            may_wait && self.wire.marks_cache(self, &facts) && !facts.lessons.has(Quirk::NoLastingCache);
        Some(Usage { cost: self.price.or(facts.price).map(|price| cost::of(&usage, &price, is_for_an_hour)), ..usage })
    }

    pub(super) async fn learn_price(&self) {
        if self.price.is_none() && self.facts.lock().probes == 0 {
            let _ = tokio::time::timeout(PRICE_WITHIN, self.probe()).await;
        }
    }

    pub fn replay(&self, data: Value) -> Replay {
        Replay { provider: self.wire.provider(), model: self.name.clone(), data }
    }

    /// Sends a request with the credentials, and once more if they have expired.
    pub(super) async fn call(
        &self,
        method: Method,
        url: &str,
        json: Option<Vec<u8>>,
        facts: &Facts,
        patience: Duration,
    ) -> Result<Response, ModelError> {
        let separator = if url.contains('?') { "&" } else { "?" };
        let query = &self.additions.query;
        let url = if query.is_empty() { url.to_owned() } else { format!("{url}{separator}{query}") };
        let mut request = client_for(&url)?.request(method, url);
        if let Some(json) = json {
            request = request.header(reqwest::header::CONTENT_TYPE, "application/json").body(json);
        }
        let attempt = async |request: RequestBuilder, key: Option<&str>| {
            let authorised = self.wire.authorise(request, self, key, facts);
            send(authorised.headers(self.additions.headers.clone()), patience).await
        };
        let key = self.key.get().await?;
        key.iter().chain(&self.additions.secrets).for_each(|secret| support::note_secret(secret));
        let again = request.try_clone();
        match (attempt(request, key.as_deref()).await, again) {
            (Err(error), Some(again))
                if error.kind == ErrorKind::WrongKey && self.key.renew(key.as_deref()).await? =>
            {
                attempt(again, self.key.get().await?.as_deref()).await
            }
            (outcome, _) => outcome,
        }
    }

    pub(super) fn without_secrets(&self, text: &str) -> String {
        support::without_secrets(text, self.key.secrets().iter().chain(&self.additions.secrets))
    }
}

/// A null takes a field out.
fn merge(fields: &mut Map<String, Value>, more: &Map<String, Value>) {
    for (name, value) in more {
        match (fields.get_mut(name), value) {
            (_, Value::Null) => drop(fields.shift_remove(name)),
            (Some(Value::Object(own)), Value::Object(inner)) => merge(own, inner),
            _ => drop(fields.insert(name.clone(), value.clone())),
        }
    }
}
