//! Reads the rest of a refused request. A connection that is closed while the client is still
//! sending is reset, and the client then sees a broken pipe instead of the reason.

use super::MAX_BODY_BYTES;
use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(2);

pub async fn after_refusal(request: Request, next: Next) -> Response {
    if request.body().is_end_stream() {
        return next.run(request).await;
    }
    let (parts, body) = request.into_parts();
    let body = Arc::new(Mutex::new(body.into_data_stream().fuse()));
    let reader = || {
        let body = body.clone();
        stream::poll_fn(move |context| body.lock().poll_next_unpin(context))
    };
    let response = next.run(Request::from_parts(parts, Body::from_stream(reader()))).await;
    if !response.status().is_success() {
        let mut rest = reader();
        let mut bytes = 0;
        let discard = async {
            while let Some(Ok(piece)) = rest.next().await
                && bytes < MAX_BODY_BYTES
            {
                bytes += piece.len();
            }
        };
        let _ = tokio::time::timeout(PATIENCE, discard).await;
    }
    response
}
