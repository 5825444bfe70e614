//! Calling the server.

use crate::api::{ApiError, ErrorEnvelope};
pub use gloo_net::http::Method;
use gloo_net::http::RequestBuilder;
use leptos::prelude::window;
use protocol::Empty;
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::JsValue;

pub type Result<T> = std::result::Result<T, ApiError>;

/// A socket that died in silence must not hold a request for ever.
const PATIENCE_MILLIS: u32 = 20_000;
/// For what waits on a model, or on a large document.
const LONG_PATIENCE_MILLIS: u32 = 600_000;

pub async fn get<T: DeserializeOwned>(path: &str) -> Result<T> {
    parse(&exchange(Method::GET, path, JsValue::UNDEFINED, PATIENCE_MILLIS).await?)
}

pub async fn send<T: DeserializeOwned>(method: Method, path: &str, body: &impl Serialize) -> Result<T> {
    parse(&exchange(method, path, json(body), PATIENCE_MILLIS).await?)
}

pub async fn post_slow<T: DeserializeOwned>(path: &str, body: &impl Serialize) -> Result<T> {
    parse(&exchange(Method::POST, path, json(body), LONG_PATIENCE_MILLIS).await?)
}

pub async fn put_blob<T: DeserializeOwned>(path: &str, blob: web_sys::Blob) -> Result<T> {
    parse(&exchange(Method::PUT, path, blob.into(), LONG_PATIENCE_MILLIS).await?)
}

/// A request with nothing to say and nothing to learn.
pub async fn command(method: Method, path: &str) -> Result<()> {
    send::<Empty>(method, path, &Empty {}).await.map(drop)
}

fn json(body: &impl Serialize) -> JsValue {
    serde_json::to_string(body).unwrap_or_default().into()
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    super::from_json(text)
        .ok_or_else(|| ApiError::new(0, "unreadable", "The server's answer cannot be read. Reload the page."))
}

async fn exchange(method: Method, path: &str, body: JsValue, patience: u32) -> Result<String> {
    let offline = |_| ApiError::new(0, "offline", "The server cannot be reached. Check the connection, and try again.");
    let signal = web_sys::AbortSignal::timeout_with_u32(patience);
    let request = RequestBuilder::new(&super::base().url(path))
        .method(method)
        .abort_signal(Some(&signal))
        .header("x-requested-with", "codumentor");
    let request = if body.is_undefined() {
        request.build()
    } else if body.is_string() {
        request.header("content-type", "application/json").body(body)
    } else {
        request.body(body)
    };
    let response = request.map_err(offline)?.send().await.map_err(offline)?;
    let (status, text) = (response.status(), response.text().await.map_err(offline)?);
    if response.ok() {
        return Ok(text);
    }
    if status == 401 {
        // Drafts are in storage, so nothing is lost by leaving.
        let _ = window().location().assign(&super::base().login_url(&super::current_path()));
    }
    Err(match super::from_json::<ErrorEnvelope>(&text) {
        Some(envelope) => ApiError { status, ..envelope.error },
        None if status == 413 => ApiError::too_large(
            "A proxy in front of Codumentor refused this as too large. Raise its limit (client_max_body_size in nginx).",
        ),
        None => ApiError::new(
            0,
            "proxy",
            format!("A proxy in front of Codumentor answered {status}. Check that the server is running."),
        ),
    })
}
