//! Reading a reply in Chat Completions, as the many servers that imitate it send it.

use crate::think::ThinkTags;
use crate::{ErrorKind, ModelError, Parser, Pieces, Reply, RequestedCall, Stop, append_text, cost, list_of, text_of};
use protocol::Usage;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

/// The reasons for an ending, in lower case. Any other is no success.
const FINISHED: &str = "stop tool_calls function_call tool_call tool_use end_turn stop_sequence eos eos_token complete";
const LENGTH: &str = "length max_tokens model_length model_context_window_exceeded";
const REFUSED: &str = "content_filter refusal safety recitation blocklist prohibited_content spii sensitive \
    guardrail_intervened";
/// A gateway calls these `stop`, and gives them beside that.
const HIDDEN_FAULTS: &str = "malformed_function_call malformed_response unexpected_tool_call too_many_tool_calls \
    missing_thought_signature network_error insufficient_system_resource error";

#[derive(Default)]
pub struct ChatParser {
    think: ThinkTags,
    calls: Vec<PartialCall>,
    /// The name that reasoning arrived under, which is the one to send it back under.
    reasoning_field: Option<&'static str>,
    reasoning_details: Vec<Value>,
    thinking_blocks: Vec<Value>,
    usage: Option<Usage>,
    stop: Option<Stop>,
    finish_reason: String,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    call: RequestedCall,
    extra: Value,
}

/// Each `()` is a field that must be null or absent.
#[derive(Deserialize)]
struct TextEvent {
    choices: [TextChoice; 1],
    #[serde(default, rename = "usage", alias = "error", alias = "type")]
    _other_news: (),
}

#[derive(Deserialize)]
struct TextChoice {
    delta: TextDelta,
    #[serde(default, rename = "finish_reason", alias = "message")]
    _ending: (),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TextDelta {
    content: String,
    #[serde(default, rename = "role")]
    _role: IgnoredAny,
}

impl Parser for ChatParser {
    fn text_event(&mut self, data: &[u8], pieces: &mut Pieces) -> bool {
        let Ok(event) = serde_json::from_slice::<TextEvent>(data) else { return false };
        self.think.push(&event.choices[0].delta.content, pieces);
        true
    }

    fn event(&mut self, event: &Value, pieces: &mut Pieces) -> Result<bool, ModelError> {
        let choice = &event["choices"][0];
        let delta = choice.get("delta").filter(|delta| !delta.is_null()).unwrap_or(&choice["message"]);
        if let Some(field) =
            ["reasoning_content", "reasoning"].into_iter().find(|field| !text_of(&delta[field]).is_empty())
        {
            pieces.reasoning += text_of(&delta[field]);
            self.reasoning_field = Some(field);
            self.think.expect_no_lone_end(pieces);
        } else {
            let details = list_of(&delta["reasoning_details"]).iter().flat_map(|own| [&own["text"], &own["summary"]]);
            pieces.reasoning.extend(details.chain([&delta["thinking"], &delta["reasoning_text"]]).map(text_of));
        }
        // Mistral's comes among the parts of the content.
        for thought in list_of(&delta["content"]).iter().map(|part| &part["thinking"]) {
            pieces.reasoning.extend(list_of(thought).iter().map(|part| &part["text"]).chain([thought]).map(text_of));
        }
        // LiteLLM passes Claude's signed blocks on, and needs them back.
        self.thinking_blocks.extend(list_of(&delta["thinking_blocks"]).iter().cloned());
        for detail in list_of(&delta["reasoning_details"]) {
            self.reasoning_detail(detail);
        }
        let parts = list_of(&delta["content"]).iter().map(|part| &part["text"]);
        for content in [&delta["content"], &delta["refusal"]].into_iter().chain(parts) {
            self.think.push(text_of(content), pieces);
        }
        for piece in list_of(&delta["tool_calls"]) {
            self.call_piece(piece);
        }
        self.usage = usage(event).or(self.usage);
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.stop = Some(stop(reason, choice)?);
            self.finish_reason = reason.to_owned();
        } else if choice["message"].is_object() {
            self.stop = Some(Stop::Finished);
        }
        Ok(false)
    }

    fn finish(&mut self, saw_done: bool, pieces: &mut Pieces) -> Result<Reply, ModelError> {
        self.think.finish(pieces);
        let is_whole =
            |partial: &PartialCall| !partial.call.arguments.is_empty() && !partial.call.parsed_arguments().is_null();
        let stop = match self.stop {
            Some(stop) => stop,
            None if saw_done && self.calls.iter().all(is_whole) => Stop::Finished,
            None => return Err(ModelError::cut_off()),
        };
        if self.finish_reason == "tool_calls" && self.calls.is_empty() {
            return Err(ModelError::new(ErrorKind::OddEnding, "it announced calls, and made none"));
        }
        let (calls, extras): (Vec<_>, Vec<_>) =
            self.calls.drain(..).map(|partial| (partial.call, partial.extra)).unzip();
        let mut replay = json!({ "field": self.reasoning_field, "details": self.reasoning_details, "extras": extras });
        let mut has_replay = self.reasoning_field.is_some()
            || !self.reasoning_details.is_empty()
            || extras.iter().any(|extra| !extra.is_null());
        // Such an id is stored as another, and its model may need it back.
        if calls.iter().any(|call| call.id.contains(['.', ':'])) {
            replay["ids"] = calls.iter().map(|call| call.id.as_str()).collect();
            has_replay = true;
        }
        if let Some(blocks) = signed_blocks(&self.thinking_blocks) {
            replay["thinking_blocks"] = blocks;
            has_replay = true;
        }
        let refusal = std::mem::take(&mut self.finish_reason);
        Ok(Reply { calls, usage: self.usage, replay: has_replay.then_some(replay), stop, refusal })
    }
}

impl ChatParser {
    fn call_piece(&mut self, piece: &Value) {
        let index = piece["index"].as_u64();
        let id = text_of(&piece["id"]);
        let name = text_of(&piece["function"]["name"]);
        let open = self.calls.iter().rposition(|partial| index.is_none() || partial.index == index);
        // Some servers number every call 0, or give all the same id or none.
        let continues = |position: &usize| {
            let call = &self.calls[*position].call;
            let has_ended = || !call.arguments.is_empty() && !call.parsed_arguments().is_null();
            let repeats_name = !name.is_empty()
                && !call.name.is_empty()
                && !piece["function"]["arguments"].as_str().is_some_and(str::is_empty);
            (id.is_empty() || call.id.is_empty() || id == call.id) && !(repeats_name && has_ended())
        };
        let position = open.filter(continues).unwrap_or_else(|| {
            self.calls.push(PartialCall { index, ..PartialCall::default() });
            self.calls.len() - 1
        });
        let PartialCall { call, extra, .. } = &mut self.calls[position];
        if call.id.is_empty() {
            call.id = id.to_owned();
        }
        if call.name != name {
            call.name += name;
        }
        match &piece["function"]["arguments"] {
            Value::Null => {}
            Value::String(text) => call.arguments += text,
            whole => call.arguments = whole.to_string(),
        }
        if !piece["extra_content"].is_null() {
            *extra = piece["extra_content"].clone();
        }
    }

    /// OpenRouter streams one piece of reasoning as many, and wants it back as one.
    fn reasoning_detail(&mut self, detail: &Value) {
        let is_text = |detail: &Value| detail["type"] == "reasoning.text";
        match self.reasoning_details.last_mut().filter(|last| is_text(last) && is_text(detail)) {
            Some(last) => {
                append_text(&mut last["text"], text_of(&detail["text"]));
                if !text_of(&detail["signature"]).is_empty() {
                    last["signature"] = detail["signature"].clone();
                }
            }
            None => self.reasoning_details.push(detail.clone()),
        }
    }
}

fn stop(reason: &str, choice: &Value) -> Result<Stop, ModelError> {
    let is_among = |reasons: &str, reason: &str| reasons.split(' ').any(|known| known.eq_ignore_ascii_case(reason));
    let natives = [&choice["native_finish_reason"], &choice["provider_specific_fields"]["native_finish_reason"]];
    match natives.map(text_of).into_iter().find(|native| is_among(HIDDEN_FAULTS, native)) {
        _ if reason == "error" && !choice["error"].is_null() => Err(ModelError::of_body(None, choice)),
        Some(native) => Err(ModelError::new(ErrorKind::OddEnding, native)),
        None if is_among(FINISHED, reason) => Ok(Stop::Finished),
        None if is_among(LENGTH, reason) => Ok(Stop::Length),
        None if is_among(REFUSED, reason) => Ok(Stop::Refused),
        None => Err(ModelError::new(ErrorKind::OddEnding, reason)),
    }
}

/// Each block is streamed in pieces, of which the last has its signature, and may have all of its text again.
fn signed_blocks(pieces: &[Value]) -> Option<Value> {
    let mut blocks = Vec::new();
    let mut text = String::new();
    for piece in pieces {
        let is_signed = !text_of(&piece["signature"]).is_empty();
        if !is_signed || text != text_of(&piece["thinking"]) {
            text += text_of(&piece["thinking"]);
        }
        if piece["type"] == "redacted_thinking" {
            blocks.push(piece.clone());
        } else if is_signed {
            blocks.push(
                json!({ "type": "thinking", "thinking": std::mem::take(&mut text), "signature": piece["signature"] }),
            );
        }
    }
    (!blocks.is_empty()).then(|| blocks.into())
}

fn usage(event: &Value) -> Option<Usage> {
    let usage = &event["usage"];
    let input_tokens = usage["prompt_tokens"].as_u64()?;
    let cached = [
        &usage["prompt_tokens_details"]["cached_tokens"],
        &usage["prompt_cache_hit_tokens"],
        &event["timings"]["cache_n"],
    ];
    let written = [&usage["prompt_tokens_details"]["cache_write_tokens"], &usage["cache_creation_input_tokens"]];
    // Some services count reasoning in the total alone.
    let beyond_prompt = usage["total_tokens"].as_u64().unwrap_or(0).saturating_sub(input_tokens);
    let cached_tokens = cached.into_iter().find_map(Value::as_u64).unwrap_or(0);
    Some(Usage {
        input_tokens,
        cached_tokens,
        output_tokens: usage["completion_tokens"].as_u64().unwrap_or(0).max(beyond_prompt),
        cache_write_tokens: written.into_iter().find_map(Value::as_u64).unwrap_or(0),
        cost: cost::stated(usage),
        ..Usage::default()
    })
}
