//! What the user is told about a reply that came, but under limits.

use super::history::History;
use models::Endpoint;
use protocol::{EventBody, Usage};

pub const MAX_CALLS: usize = 100;
/// In less than this, the prompt and one file leave little room for a conversation.
const SMALL_WINDOW: u64 = 16_000;

pub fn calls_left_out(requested: usize) -> Option<EventBody> {
    let text = format!("The model asked for {requested} calls at once. Only the first {MAX_CALLS} are made.");
    (requested > MAX_CALLS).then_some(EventBody::Notice { text })
}

/// Ollama drops the oldest messages without a word. It shows as a count that falls while the history grows.
pub fn truncation(endpoint: &Endpoint, history: &History, usage: Option<Usage>) -> Option<EventBody> {
    let (bytes_before, tokens_before) = history.counted?;
    let tokens = usage?.input_tokens;
    // Templates drop old reasoning, which lowers the count too.
    let has_reasoning = history.replies().any(|reply| !reply.reasoning.is_empty());
    let least_expected = if has_reasoning { tokens_before / 2 } else { tokens_before };
    if !endpoint.may_truncate() || history.bytes() <= bytes_before || tokens >= least_expected {
        return None;
    }
    let text = format!(
        "The conversation grew, but the model's server counted fewer tokens ({tokens} after {tokens_before}), so it is \
         silently dropping old messages. For Ollama, start it with OLLAMA_CONTEXT_LENGTH=64000; otherwise set the \
         model's real context window in Settings."
    );
    Some(EventBody::Notice { text })
}

pub fn small_window(endpoint: &Endpoint, history: &History) -> Option<EventBody> {
    let is_first_reply = history.replies().next().is_none();
    let tokens = endpoint.window().filter(|tokens| *tokens < SMALL_WINDOW && endpoint.is_ollama() && is_first_reply)?;
    let text = format!(
        "Ollama gives this model a window of {tokens} tokens, so the conversation will be summarised early and often. \
         For more, start it with OLLAMA_CONTEXT_LENGTH=64000."
    );
    Some(EventBody::Notice { text })
}

pub fn tools_left_out(names: &[String]) -> Option<EventBody> {
    let listed = support::clip(&names.join(", "), 500);
    let text = format!("The model's server does not take these tools, so it goes without: {listed}. See Extensions.");
    (!names.is_empty()).then_some(EventBody::Notice { text })
}
