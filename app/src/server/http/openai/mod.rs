//! The OpenAI-compatible API: the same agent, with nobody there to approve anything.

mod request;

use super::Shared;
use super::access::header_text;
use super::extract::{Body, Caller};
use crate::api::{ApiError, ErrorEnvelope};
use crate::server::store::Conversation;
use crate::server::{App, Result, agent, now};
use axum::Json;
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::stream::{self, BoxStream, StreamExt};
use protocol::*;
use request::{AGENT, ChatRequest, thread};
use serde_json::{Value, json};
use std::convert::Infallible;
use std::sync::Arc;
use support::new_id;

enum Piece {
    Text(String),
    /// Never `tool_calls`, which a client would try to run.
    Progress(String),
    End {
        reason: &'static str,
        usage: Usage,
    },
}

type Pieces = BoxStream<'static, Result<Piece>>;

/// List the models, in OpenAI's form
#[utoipa::path(get, path = "/v1/models", responses((status = OK, body = Value)))]
pub async fn models(site: Shared) -> Json<Value> {
    let ids = std::iter::once(AGENT.to_owned()).chain(site.app.models.list().models.into_iter().map(|model| model.id));
    Json(
        json!({ "object": "list", "data": ids.map(|id| json!({ "id": id, "object": "model", "created": 0, "owned_by": AGENT })).collect::<Value>() }),
    )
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
    let (app, said) = (site.app.clone(), request.said()?);
    let pieces = if request.looks_like_a_side_job()
        || header_text(&headers, "x-openwebui-task").is_some_and(|task| !task.is_empty())
    {
        side_job(&app, request.model(&app)?, said).await?
    } else {
        let (conversation, turn_id, after_seq) = request.start(&app, &user).await?;
        follow(Running { app, conversation, turn_id }, after_seq, said, request.stream == Some(true))
    };
    let head = json!({ "id": format!("chatcmpl-{}", new_id::<String>()), "created": now() / 1000, "model": request.model.as_deref().unwrap_or(AGENT) });
    let response = if request.stream == Some(true) {
        streamed(pieces, head, request.stream_options.is_some_and(|options| options["include_usage"] == true))
    } else {
        whole(pieces, head).await.into_response()
    };
    // A retry would run the tools again.
    Ok(([("x-should-retry", "false"), ("x-accel-buffering", "no")], response).into_response())
}

fn failed(failure: Failure) -> ApiError {
    ApiError::new(424, &failure.code, failure.message)
}

async fn side_job(app: &App, model: Option<String>, said: Vec<ImportedMessage>) -> Result<Pieces> {
    let endpoint = app.models.open(model.as_deref()).await.map_err(failed)?;
    let request = said.into_iter().map(|message| message.text).collect::<Vec<_>>().join("\n\n");
    let (text, usage) = endpoint.complete(request).await.map_err(|error| failed(error.failure(&endpoint)))?;
    Ok(stream::iter([Ok(Piece::Text(text)), Ok(Piece::End { reason: "stop", usage: usage.unwrap_or_default() })])
        .boxed())
}

/// A turn that is stopped if its client goes away.
struct Running {
    app: Arc<App>,
    conversation: Conversation,
    turn_id: String,
}

impl Drop for Running {
    fn drop(&mut self) {
        let (app, conversation, turn_id) = (self.app.clone(), self.conversation.clone(), self.turn_id.clone());
        self.app.spawn(async move { agent::cancel(&app, &conversation, &turn_id).await });
    }
}

fn follow(turn: Running, after_seq: i64, mut said: Vec<ImportedMessage>, is_streamed: bool) -> Pieces {
    Box::pin(async_stream::try_stream! {
        let (mut events, mut usage) = (turn.app.store.subscribe(turn.conversation.key, after_seq), Usage::default());
        let (mut answer, mut gap, mut refusals, mut finished_bytes) = (String::new(), "", Vec::new(), 0);
        let reason = loop {
            let event = events.next().await?.parse()?;
            match event.body {
                _ if event.turn_id.as_ref() != Some(&turn.turn_id) => {}
                EventBody::AssistantDelta { text, .. } => {
                    let text = std::mem::take(&mut gap).to_owned() + &text;
                    answer += &text;
                    if is_streamed {
                        yield Piece::Text(text);
                    }
                }
                EventBody::AssistantReasoning { text, .. } => yield Piece::Progress(text),
                EventBody::AssistantReplaced { .. } if !is_streamed => {
                    answer.truncate(finished_bytes);
                    gap = if answer.is_empty() { "" } else { "\n\n" };
                }
                EventBody::AssistantReplaced { .. } if answer.len() > finished_bytes => gap = "\n\n[That broke off. Again:]\n\n",
                EventBody::AssistantCompleted { usage: used, .. } => {
                    usage.add(used.unwrap_or_default());
                    (gap, finished_bytes) = (if answer.is_empty() { "" } else { "\n\n" }, answer.len());
                }
                EventBody::ModelUsed(used) => usage.add(used),
                EventBody::ToolStarted { name, arguments, .. } => yield Piece::Progress(format!("\n{name} {}\n", support::clip(&arguments.to_string(), 200))),
                EventBody::ToolCompleted(done) if done.status == ToolStatus::Denied && !refusals.contains(&done.result) => refusals.push(done.result),
                EventBody::TurnFailed(failure) if !failure.can_continue => Err(failed(failure))?,
                EventBody::TurnFailed(_) => break "length",
                EventBody::TurnCompleted {} | EventBody::TurnCancelled { .. } => break "stop",
                _ => {}
            }
        };
        let notes: String = refusals.iter().map(|refusal| format!("\n\n> {refusal}")).collect();
        answer += &notes;
        let unsent = if is_streamed { notes } else { answer.clone() };
        said.push(ImportedMessage { role: "assistant".to_owned(), text: answer });
        turn.app.store.set_thread(turn.conversation.key, &thread(&said)).await?;
        if !unsent.is_empty() {
            yield Piece::Text(unsent);
        }
        yield Piece::End { reason, usage };
    })
}

fn with(head: &Value, object: &str, choices: Value, usage: Option<Usage>) -> Value {
    let mut value = head.clone();
    (value["object"], value["choices"]) = (object.into(), choices);
    if let Some(Usage { input_tokens, output_tokens, cached_tokens, .. }) = usage {
        let total = input_tokens.saturating_add(output_tokens);
        value["usage"] = json!({ "prompt_tokens": input_tokens, "completion_tokens": output_tokens, "total_tokens": total, "prompt_tokens_details": { "cached_tokens": cached_tokens } });
    }
    value
}

async fn whole(mut pieces: Pieces, head: Value) -> Result<Json<Value>> {
    let mut content = String::new();
    while let Some(piece) = pieces.next().await {
        match piece? {
            Piece::Text(text) => content += &text,
            Piece::Progress(_) => {}
            Piece::End { reason, usage } => {
                let choice = json!([{ "index": 0, "message": { "role": "assistant", "content": content }, "finish_reason": reason }]);
                return Ok(Json(with(&head, "chat.completion", choice, Some(usage))));
            }
        }
    }
    Err(ApiError::internal("a turn's events ended before it did"))
}

fn streamed(pieces: Pieces, head: Value, includes_usage: bool) -> Response {
    const OBJECT: &str = "chat.completion.chunk";
    let chunk = |head: &Value, delta: Value, reason: Option<&str>| {
        with(head, OBJECT, json!([{ "index": 0, "delta": delta, "finish_reason": reason }]), None).to_string()
    };
    let first = chunk(&head, json!({ "role": "assistant", "content": "" }), None);
    let rest = pieces.flat_map(move |piece| {
        stream::iter(match piece {
            Ok(Piece::Text(text)) => vec![chunk(&head, json!({ "content": text }), None)],
            Ok(Piece::Progress(text)) => vec![chunk(&head, json!({ "reasoning_content": text }), None)],
            Ok(Piece::End { reason, usage }) => {
                let usage = includes_usage.then(|| with(&head, OBJECT, json!([]), Some(usage)).to_string());
                [Some(chunk(&head, json!({}), Some(reason))), usage, Some("[DONE]".to_owned())]
                    .into_iter()
                    .flatten()
                    .collect()
            }
            Err(error) => vec![json!(ErrorEnvelope { error }).to_string()],
        })
    });
    let events = stream::once(async { first }).chain(rest).map(|data| Ok::<_, Infallible>(Event::default().data(data)));
    Sse::new(events)
        .keep_alive(KeepAlive::new().interval(std::time::Duration::from_secs(limits::HEARTBEAT_SECONDS.into())))
        .into_response()
}
