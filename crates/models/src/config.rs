//! One model as codumentor.yaml, or the form, describes it.

use crate::providers;
use crate::wires::{self, Wire};
use protocol::{Effort, Price, Provider};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use support::with_variables;

/// The one part of a query that is known to be no secret.
const OPEN_PARAMETER: &str = "api-version=";
const MAX_PRICE: f64 = 1e6;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    #[serde(default)]
    pub provider: Provider,
    pub base_url: Option<String>,
    pub name: String,
    pub api_key_env: Option<String>,
    /// A line for `sh`, which prints the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key_command: Option<String>,
    pub context_window: Option<NonZeroU64>,
    pub max_output_tokens: Option<NonZeroU64>,
    pub idle_timeout_s: Option<NonZeroU32>,
    #[serde(default, skip_serializing_if = "Effort::is_default")]
    pub effort: Effort,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub extra_body: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price: Option<Price>,
    /// Whether to mark what is to be cached, where neither the model's name nor its server says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_marks: Option<bool>,
    /// For `provider: local`: more arguments for llama-server.
    #[serde(default)]
    pub server_args: Vec<String>,
}

/// What goes with each request, with its variables filled in.
#[derive(Clone, Default)]
pub struct Additions {
    pub query: String,
    pub headers: HeaderMap,
    pub body: Map<String, Value>,
    /// Whatever in these could be one.
    pub secrets: Vec<String>,
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl ModelConfig {
    pub fn label(&self) -> String {
        let file_name = || self.name.rsplit('/').next().unwrap_or_default().trim_end_matches(".gguf");
        if self.provider.is_local() { file_name().to_owned() } else { self.name.clone() }
    }

    fn address_and_query(&self) -> (&str, &str) {
        let given = self.base_url.as_deref().unwrap_or_default().trim();
        given.split_once('?').unwrap_or((given, ""))
    }

    /// Without its query.
    pub(crate) fn base_url(&self) -> String {
        let given = self.address_and_query().0.trim_end_matches('/');
        let given =
            ["/chat/completions", "/responses", "/messages"].iter().fold(given, |own, end| own.trim_end_matches(end));
        self.wire().map(|wire| wire.base_url(given)).unwrap_or_default()
    }

    /// With dots for the values in its query.
    pub(crate) fn shown_url(&self) -> String {
        let masked = |pair: &str| match pair.split_once('=') {
            _ if pair.starts_with(OPEN_PARAMETER) => pair.to_owned(),
            Some((name, _)) => format!("{name}=..."),
            None => "...".to_owned(),
        };
        match self.address_and_query().1 {
            "" => self.base_url(),
            query => format!("{}?{}", self.base_url(), query.split('&').map(masked).collect::<Vec<_>>().join("&")),
        }
    }

    pub(crate) fn wire(&self) -> Result<&'static dyn Wire, String> {
        wires::find(&self.provider).ok_or_else(|| {
            let known: Vec<String> = providers().iter().map(Provider::to_string).collect();
            format!("provider cannot be “{}”; use one of {}.", self.provider, known.join(", "))
        })
    }

    /// No message quotes a value, as any may be a secret.
    pub fn check(&self) -> Result<(), String> {
        if self.name.trim().is_empty() || self.name.len() > 1000 {
            return Err("name is empty or too long; give the one that its server knows it by.".to_owned());
        }
        if self.api_key_command.is_some() && self.api_key_env.is_some() {
            return Err("api_key_command and api_key_env both give the key; keep one.".to_owned());
        }
        if let Some(key) = ["messages", "input", "stream"].iter().find(|key| self.extra_body.contains_key(**key)) {
            return Err(format!("extra_body cannot set `{key}`, which every request needs as it is."));
        }
        let parts =
            self.price.iter().flat_map(|own| [Some(own.input), own.cached_input, own.cache_write, Some(own.output)]);
        if !parts.flatten().all(|part| (0.0..MAX_PRICE).contains(&part)) {
            return Err("price takes amounts from 0 to 1,000,000, each for a million tokens.".to_owned());
        }
        self.additions(|_| Some(String::new()))?;
        self.check_address()
    }

    pub(crate) fn check_address(&self) -> Result<(), String> {
        self.wire()?;
        let is_plain = |url: reqwest::Url| {
            matches!(url.scheme(), "http" | "https") && url.password().is_none() && url.fragment().is_none()
        };
        if !self.provider.is_local() && !self.base_url().parse().is_ok_and(is_plain) {
            return Err("base_url must look like http://127.0.0.1:8080/v1, and hold no password.".to_owned());
        }
        let is_variable =
            |name: &String| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !self.api_key_env.iter().all(is_variable) {
            return Err("api_key_env takes the name of an environment variable, such as OPENAI_API_KEY, not the key."
                .to_owned());
        }
        Ok(())
    }

    /// The variables that may hold its secrets.
    pub(crate) fn variables(&self) -> Vec<String> {
        let mut names = Vec::from_iter(self.api_key_env.clone());
        let _ = self.additions(|name| {
            names.push(name.to_owned());
            Some(String::new())
        });
        // Commands cannot do without these, and they are no secrets.
        names.retain(|name| !["HOME", "USER", "LOGNAME", "PATH", "LANG"].contains(&name.as_str()));
        names
    }

    pub(crate) fn additions(&self, mut value_of: impl FnMut(&str) -> Option<String>) -> Result<Additions, String> {
        let mut secrets = Vec::new();
        let mut fill = |text: &str| {
            let filled = with_variables(text, |name| value_of(name).inspect(|value| secrets.push(value.clone())));
            let unset = |name| format!("The variable {name} is not set. Set it and restart Codumentor.");
            // A plain word, such as the name of a tier, is no secret, and an error may have to name it.
            let is_word = |text: &str| text.len() < 16 && text.chars().all(|sign| sign.is_ascii_lowercase());
            filled.map_err(unset).inspect(|filled| secrets.extend((!is_word(filled)).then(|| filled.clone())))
        };
        let query = fill(self.address_and_query().1)?;
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(fill(value)?.trim()).ok());
            let (name, value) = header.ok_or("headers takes names such as X-Team, each with one line of text.")?;
            headers.insert(name, value);
        }
        let mut body = self.extra_body.clone();
        let mut unvisited: Vec<&mut Value> = body.values_mut().collect();
        while let Some(value) = unvisited.pop() {
            match value {
                Value::String(text) => *text = fill(text)?,
                Value::Array(items) => unvisited.extend(items),
                Value::Object(fields) => unvisited.extend(fields.values_mut()),
                _ => {}
            }
        }
        secrets.retain(|secret| *secret != query);
        for pair in query.split('&').filter(|pair| !pair.starts_with(OPEN_PARAMETER)) {
            let value = pair.split_once('=').map_or(pair, |(_, value)| value);
            secrets.extend([value.to_owned(), percent_encoding::percent_decode_str(value).decode_utf8_lossy().into()]);
        }
        Ok(Additions { query, headers, body, secrets })
    }
}
