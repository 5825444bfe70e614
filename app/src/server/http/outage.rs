//! While the database is away, the store waits for it. A request does not, and gets a 503.

use super::site::Shared;
use crate::error::{ApiError, Result};
use crate::server::store::StoreError;
use axum::Json;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use serde_json::{Value, json};

pub async fn cut_short(site: Shared, request: Request, next: Next) -> Result<Response> {
    let needs_store = !request.uri().path().starts_with("/pkg/");
    let Some(cluster) = site.app.store.cluster.as_ref().filter(|_| needs_store) else {
        return Ok(next.run(request).await);
    };
    tokio::select! {
        biased;
        () = cluster.until_away() => Err(StoreError::Away.into()),
        () = cluster.struck_off.cancelled() => Err(StoreError::Moved.into()),
        response = next.run(request) => Ok(response),
    }
}

/// So that a balancer stops sending to a server that is handing over.
pub async fn health(site: Shared) -> Result<Json<Value>> {
    if site.app.agent.is_draining() {
        return Err(ApiError::new(503, "shutting_down", "The server is stopping. Use another."));
    }
    Ok(Json(json!({ "status": "ok" })))
}
