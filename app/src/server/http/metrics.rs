//! Prometheus metrics.

use super::site::Shared;
use super::site::extract::Owner;
use crate::error::Result;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use std::sync::atomic::Ordering::Relaxed;

pub async fn count(site: Shared, response: Response) -> Response {
    let class = usize::from(response.status().as_u16() / 100);
    if let Some(count) = site.responses.get(class) {
        count.fetch_add(1, Relaxed);
    }
    response
}

/// Get metrics in Prometheus's text format
#[utoipa::path(get, path = "/metrics", responses((status = OK, content_type = "text/plain", body = String)))]
pub async fn metrics(site: Shared, _: Owner) -> Result<Response> {
    let counts = site.app.store.counts().await?;
    let gauges = [
        ("users", "Users, the owner included.", counts.users),
        ("conversations", "Conversations, deleted ones included.", counts.conversations),
        ("turns_running", "Turns at work.", counts.running),
        ("turns_waiting", "Turns that wait for an approval.", counts.waiting),
        ("events", "Events in the store.", counts.events),
        ("store_bytes", "The size of the store.", counts.bytes),
    ];
    let gauge = |(name, help, value)| {
        format!("# HELP codumentor_{name} {help}\n# TYPE codumentor_{name} gauge\ncodumentor_{name} {value}\n")
    };
    let mut text = gauges.map(gauge).concat();
    text += "# HELP codumentor_http_responses_total Answers by class of status.\n";
    text += "# TYPE codumentor_http_responses_total counter\n";
    for (class, count) in site.responses.iter().enumerate().skip(2) {
        text += &format!("codumentor_http_responses_total{{class=\"{class}xx\"}} {}\n", count.load(Relaxed));
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}
