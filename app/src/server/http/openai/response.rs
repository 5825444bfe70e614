//! A completion in OpenAI's form: whole, or as a stream of chunks.

use super::pieces::{Piece, Pieces};
use crate::error::{ApiError, ErrorEnvelope, Result};
use axum::Json;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::stream::{self, StreamExt};
use protocol::{Usage, limits};
use serde_json::{Value, json};
use std::convert::Infallible;
use std::time::Duration;

const CHUNK: &str = "chat.completion.chunk";

pub async fn whole(mut pieces: Pieces, head: Value) -> Result<Json<Value>> {
    let mut content = String::new();
    while let Some(piece) = pieces.next().await {
        match piece? {
            Piece::Text(text) => content += &text,
            Piece::Progress(_) => {}
            Piece::End { reason, usage } => {
                let message = json!({ "role": "assistant", "content": content });
                let choices = json!([{ "index": 0, "message": message, "finish_reason": reason }]);
                return Ok(Json(completion(&head, "chat.completion", choices, Some(usage))));
            }
        }
    }
    Err(ApiError::internal("a turn's events ended before it did"))
}

pub fn streamed(pieces: Pieces, head: Value, includes_usage: bool) -> Response {
    let first = chunk(&head, json!({ "role": "assistant", "content": "" }), None);
    let rest = pieces.flat_map(move |piece| stream::iter(chunks_of(piece, &head, includes_usage)));
    let events = stream::iter([first]).chain(rest).map(|data| Ok::<_, Infallible>(Event::default().data(data)));
    let keep_alive = KeepAlive::new().interval(Duration::from_secs(limits::HEARTBEAT_SECONDS.into()));
    Sse::new(events).keep_alive(keep_alive).into_response()
}

fn chunks_of(piece: Result<Piece>, head: &Value, includes_usage: bool) -> Vec<String> {
    match piece {
        Ok(Piece::Text(text)) => vec![chunk(head, json!({ "content": text }), None)],
        Ok(Piece::Progress(text)) => vec![chunk(head, json!({ "reasoning_content": text }), None)],
        Ok(Piece::End { reason, usage }) => {
            let mut chunks = vec![chunk(head, json!({}), Some(reason))];
            if includes_usage {
                chunks.push(completion(head, CHUNK, json!([]), Some(usage)).to_string());
            }
            chunks.push("[DONE]".to_owned());
            chunks
        }
        Err(error) => vec![json!(ErrorEnvelope { error }).to_string()],
    }
}

fn chunk(head: &Value, delta: Value, reason: Option<&str>) -> String {
    let choices = json!([{ "index": 0, "delta": delta, "finish_reason": reason }]);
    completion(head, CHUNK, choices, None).to_string()
}

fn completion(head: &Value, object: &str, choices: Value, usage: Option<Usage>) -> Value {
    let mut value = head.clone();
    value["object"] = object.into();
    value["choices"] = choices;
    if let Some(usage) = usage {
        value["usage"] = json!({
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
            "total_tokens": usage.input_tokens.saturating_add(usage.output_tokens),
            "prompt_tokens_details": { "cached_tokens": usage.cached_tokens },
        });
    }
    value
}
