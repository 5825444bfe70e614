//! One request to the server, and what the page makes of its failure.

use super::network;
use crate::error::{ApiError, ErrorEnvelope, Result};
pub use gloo_net::http::Method;
use gloo_net::http::RequestBuilder;
use leptos::prelude::window;
use protocol::encode;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wasm_bindgen::JsValue;

/// A socket that died in silence must not hold a request for ever.
#[derive(Clone, Copy)]
pub enum Patience {
    Short,
    /// For what waits on a model, or on a large document.
    Long,
}

enum Body {
    None,
    Json(String),
    Blob(web_sys::Blob),
}

pub struct Request {
    method: Method,
    /// Without the base path.
    path: String,
    body: Body,
    patience: Patience,
}

impl Request {
    pub fn new(method: Method, path: &str) -> Self {
        Self { method, path: path.to_owned(), body: Body::None, patience: Patience::Short }
    }

    pub fn query(self, fields: &Value) -> Self {
        Self { path: with_query(&self.path, fields), ..self }
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        Self { body: Body::Json(serde_json::to_string(body).unwrap_or_default()), ..self }
    }

    pub fn blob(self, blob: web_sys::Blob) -> Self {
        Self { body: Body::Blob(blob), ..self }
    }

    pub fn patience(self, patience: Patience) -> Self {
        Self { patience, ..self }
    }

    pub async fn send<Answer: DeserializeOwned>(self) -> Result<Answer> {
        let is_a_change = self.method != Method::GET;
        let outcome = self.exchange().await;
        if is_a_change && outcome.is_err() {
            network::note_failed_change();
        }
        let text = outcome?;
        super::from_json(&text)
            .ok_or_else(|| ApiError::new(0, "unreadable", "The server's answer cannot be read. Reload the page."))
    }

    /// For an operation whose answer says nothing.
    pub async fn run(self) -> Result<()> {
        self.send::<protocol::Empty>().await.map(drop)
    }

    async fn exchange(self) -> Result<String> {
        let signal = web_sys::AbortSignal::timeout_with_u32(match self.patience {
            Patience::Short => 20_000,
            Patience::Long => 600_000,
        });
        let request = RequestBuilder::new(&super::base().url(&self.path))
            .method(self.method)
            .abort_signal(Some(&signal))
            .header("x-requested-with", "codumentor");
        let request = match self.body {
            Body::None => request.build(),
            Body::Json(text) => request.header("content-type", "application/json").body(JsValue::from(text)),
            Body::Blob(blob) => request.body(JsValue::from(blob)),
        };
        let response = request.map_err(offline)?.send().await.map_err(offline)?;
        let text = response.text().await.map_err(offline)?;
        if response.ok() {
            return Ok(text);
        }
        if response.status() == 401 {
            // Drafts are in storage, so nothing is lost by leaving.
            let _ = window().location().assign(&super::base().login_url(&super::current_path()));
        }
        Err(refusal(response.status(), &text))
    }
}

fn offline(_: gloo_net::Error) -> ApiError {
    ApiError::new(0, "offline", network::UNREACHABLE)
}

fn refusal(status: u16, text: &str) -> ApiError {
    if let Some(envelope) = super::from_json::<ErrorEnvelope>(text) {
        return ApiError { status, ..envelope.error };
    }
    if status == 413 {
        return ApiError::too_large(
            "A proxy in front of Codumentor refused this as too large. \
             Raise its limit (client_max_body_size in nginx).",
        );
    }
    let message = format!("A proxy in front of Codumentor answered {status}. Check that the server is running.");
    ApiError::new(0, "proxy", message)
}

/// Adds the fields of an object to the query, but for those that are null or false, which is what absence means.
pub fn with_query(path: &str, fields: &Value) -> String {
    let mut path = path.to_owned();
    for (name, value) in fields.as_object().into_iter().flatten() {
        let text = match value {
            Value::Null | Value::Bool(false) => continue,
            Value::String(text) => encode(text),
            other => other.to_string(),
        };
        let separator = if path.contains('?') { '&' } else { '?' };
        path += &format!("{separator}{name}={text}");
    }
    path
}
