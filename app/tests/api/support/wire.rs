//! The scripted model's side of the Chat Completions format.

use super::{Request, Step, Value, json, text};
use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Response};
use std::collections::HashSet;

pub fn text_of(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

/// Why a provider would refuse this history: each call needs an id of its own, and one result right after it.
pub fn pairing_fault(messages: &[Value]) -> Option<String> {
    let mut seen = HashSet::new();
    let mut waiting = HashSet::new();
    for message in messages {
        if message["role"] == "tool" {
            let id = text(&message["tool_call_id"]);
            if !waiting.remove(id) {
                return Some(format!("the result for {id} answers no open call"));
            }
            continue;
        }
        if !waiting.is_empty() {
            break;
        }
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            let id = text(&call["id"]);
            if id.is_empty() || !seen.insert(id) {
                return Some(format!("the call id {id:?} is empty or used twice"));
            }
            waiting.insert(id);
        }
    }
    waiting.iter().next().map(|id| format!("the call {id} has no result"))
}

/// `number` tells this reply's calls from those of others.
pub fn respond(step: Step, request: &Request, number: usize) -> Response {
    let closes = request.closed.clone().drop_guard();
    let headers = AppendHeaders(step.headers.clone());
    if let Some((status, body)) = step.error {
        return (StatusCode::from_u16(status).unwrap(), headers, Json(body)).into_response();
    }
    let mut opening = chunk(json!({ "role": "assistant" }), None);
    if !step.reasoning.is_empty() {
        opening += &chunk(json!({ "reasoning_content": step.reasoning }), None);
    }
    if !step.text.is_empty() {
        opening += &chunk(json!({ "content": step.text }), None);
    }
    let ending = ending(&step, request, number);
    let pieces = async_stream::stream! {
        let _closes = closes;
        yield Ok::<_, std::io::Error>(opening);
        if let Some(hold) = &step.hold {
            hold.0.cancelled().await;
        }
        if !step.is_cut {
            yield Ok(ending);
        }
    };
    (headers, [("content-type", "text/event-stream")], Body::from_stream(pieces)).into_response()
}

fn ending(step: &Step, request: &Request, number: usize) -> String {
    let mut ending = String::new();
    for (index, (name, arguments)) in step.calls.iter().enumerate() {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        let function = json!({ "name": name, "arguments": arguments });
        let call = json!({ "index": index, "id": format!("call_{number}_{index}"), "function": function });
        ending += &chunk(json!({ "tool_calls": [call] }), None);
    }
    let usual_reason = if step.calls.is_empty() { "stop" } else { "tool_calls" };
    ending += &chunk(json!({}), Some(step.stop.unwrap_or(usual_reason)));
    // A token for four bytes.
    let usage = json!({
        "prompt_tokens": request.json.len().div_ceil(4),
        "completion_tokens": step.text.len().div_ceil(4),
    });
    format!("{ending}data: {}\n\ndata: [DONE]\n\n", json!({ "choices": [], "usage": usage }))
}

fn chunk(delta: Value, finish_reason: Option<&str>) -> String {
    format!("data: {}\n\n", json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": finish_reason }] }))
}
