//! The OpenAI-compatible API: the same agent, with nobody there to approve anything.

mod pieces;
mod request;
mod response;

use super::site::Shared;
use super::site::access::header_text;
use super::site::extract::{Body, Caller};
use crate::error::Result;
use axum::Json;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use request::{AGENT, ChatRequest};
use serde_json::{Value, json};
use support::new_id;

/// List the models, in OpenAI's form
#[utoipa::path(get, path = "/v1/models", responses((status = OK, body = Value)))]
pub async fn models(site: Shared) -> Json<Value> {
    let entry = |id: &str| json!({ "id": id, "object": "model", "created": 0, "owned_by": AGENT });
    let mut data = vec![entry(AGENT)];
    for model in site.app.models.list().models {
        data.push(entry(&model.id));
    }
    Json(json!({ "object": "list", "data": data }))
}

/// Have the agent answer, in OpenAI's form
#[utoipa::path(
    post, path = "/v1/chat/completions",
    request_body = ChatRequest, responses((status = OK, content(("application/json"), ("text/event-stream"))))
)]
pub async fn complete(
    site: Shared,
    Caller(user): Caller,
    headers: HeaderMap,
    Body(request): Body<ChatRequest>,
) -> Result<Response> {
    let app = &site.app;
    let said = request.said()?;
    let is_streamed = request.stream == Some(true);
    let names_a_task = header_text(&headers, "x-openwebui-task").is_some_and(|task| !task.is_empty());
    let pieces = if names_a_task || request.looks_like_a_side_job() {
        pieces::of_side_job(app, user.id, request.model(app)?, said).await?
    } else {
        let (turn, after_seq) = request.start(app, &user).await?;
        pieces::of_turn(app.clone(), turn, after_seq, said, is_streamed)
    };
    let head = json!({
        "id": format!("chatcmpl-{}", new_id::<String>()),
        "created": app.host.clock.now() / 1000,
        "model": request.model.as_deref().unwrap_or(AGENT),
    });
    let response = if is_streamed {
        let includes_usage = request.stream_options.is_some_and(|options| options["include_usage"] == true);
        response::streamed(pieces, head, includes_usage)
    } else {
        response::whole(pieces, head).await.into_response()
    };
    // A retry would run the tools again.
    Ok(([("x-should-retry", "false"), ("x-accel-buffering", "no")], response).into_response())
}
