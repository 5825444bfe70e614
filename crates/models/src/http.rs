//! The HTTP clients that all models share.

use crate::ModelError;
use reqwest::{Client, ClientBuilder, RequestBuilder, Response};
use std::sync::LazyLock;
use std::time::Duration;

/// For a server on this machine it has no proxy, and is spared loading the system's certificates.
pub fn client_builder(url: &str) -> ClientBuilder {
    // A redirect would carry the key to wherever it points.
    let builder =
        Client::builder().redirect(reqwest::redirect::Policy::none()).connect_timeout(Duration::from_secs(15));
    let builder =
        builder.user_agent(concat!("codumentor/", env!("CARGO_PKG_VERSION"))).pool_idle_timeout(Duration::from_secs(4));
    if is_loopback(url) { builder.no_proxy().tls_certs_only([]) } else { builder }
}

fn is_loopback(url: &str) -> bool {
    let is_own = |url: reqwest::Url| {
        url.scheme() == "http" && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
    };
    url.parse().is_ok_and(is_own)
}

/// Built at first use, as loading the system's certificates takes time and memory.
pub(super) fn client_for(url: &str) -> Result<&'static Client, ModelError> {
    static LOOPBACK: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| client_builder("http://localhost").build());
    static REMOTE: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| client_builder("").build());
    let client = if is_loopback(url) { &LOOPBACK } else { &REMOTE };
    client.as_ref().map_err(ModelError::of_transport)
}

pub(super) async fn send(request: RequestBuilder, patience: Duration) -> Result<Response, ModelError> {
    let exchange = async {
        let response = request.send().await.map_err(|error| ModelError::of_transport(&error.without_url()))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        Err(ModelError::of_response(status, &headers, &read_at_most(response, 100_000).await))
    };
    tokio::time::timeout(patience, exchange).await.unwrap_or_else(|_| Err(ModelError::stalled(patience)))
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
