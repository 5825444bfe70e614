//! What went wrong with a model, sorted by what can be done about it.

use super::{Endpoint, text_of};
use protocol::Failure;
use reqwest::header::HeaderMap;
use serde_json::Value;
use std::time::{Duration, SystemTime};
use support::clip;

#[derive(Clone, Debug)]
pub struct ModelError {
    pub kind: ErrorKind,
    /// In the provider's words, where it gave any.
    pub detail: String,
    pub retry_after: Option<Duration>,
    should_retry: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    Unreachable,
    Stalled,
    CutOff,
    RateLimited,
    Unavailable,
    /// With the window, if the error names it.
    Overflow(Option<u64>),
    /// Replayed reasoning was refused.
    StaleReasoning,
    /// The model takes no reasoning options.
    NoReasoning,
    Images,
    WrongKey,
    NoCredit,
    UnknownModel,
    Rejected,
}

const OVERFLOW: [&str; 10] = [
    "context_length_exceeded",
    "exceeds the context window",
    "maximum context length",
    "exceed_context_size",
    "than the context length",
    "context size has been exceeded",
    "exceeds the maximum number of tokens",
    "prompt is too long",
    "request_too_large",
    "exceed context limit",
];
const NO_CREDIT: [&str; 8] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit",
    "usage_limit_exceeded",
    "billing_error",
    "credit balance is too low",
    "insufficient balance",
    "perday",
];
const STALE_REASONING: [&str; 4] =
    ["bound to a different conversation", "`thinking` block", "thinking block", "invalid_encrypted_content"];

impl ModelError {
    pub fn new(kind: ErrorKind, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into(), retry_after: None, should_retry: None }
    }

    pub(super) fn cut_off() -> Self {
        Self::new(ErrorKind::CutOff, "")
    }

    pub(super) fn stalled(patience: Duration) -> Self {
        Self::new(ErrorKind::Stalled, format!("nothing for {} s", patience.as_secs()))
    }

    /// Half an event is a stream that was cut; anything else is not a model's API.
    pub(super) fn unreadable(data: &[u8]) -> Self {
        if data.trim_ascii_start().starts_with(b"{") {
            return Self::cut_off();
        }
        Self::new(
            ErrorKind::UnknownModel,
            format!("the answer is not JSON: {}", clip(&String::from_utf8_lossy(data), 120)),
        )
    }

    pub(super) fn of_transport(error: &reqwest::Error) -> Self {
        let cause = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
        let kind = if error.is_builder() { ErrorKind::Rejected } else { ErrorKind::Unreachable };
        Self::new(kind, cause.map(ToString::to_string).unwrap_or_default())
    }

    pub(super) fn of_response(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let plain =
            || Value::from(String::from_utf8_lossy(if body.trim_ascii_start().starts_with(b"<") { b"" } else { body }));
        let mut error = Self::of_body(Some(status), &serde_json::from_slice(body).unwrap_or_else(|_| plain()));
        error.detail = format!("HTTP {status}: {}", error.detail).trim_end_matches([':', ' ']).to_owned();
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let span = |name, unit: f64| Duration::try_from_secs_f64(header(name)?.trim().parse::<f64>().ok()? * unit).ok();
        let until = || {
            Some(
                httpdate::parse_http_date(header("retry-after")?)
                    .ok()?
                    .duration_since(SystemTime::now())
                    .unwrap_or_default(),
            )
        };
        error.retry_after = span("retry-after-ms", 0.001).or_else(|| span("retry-after", 1.0)).or_else(until);
        error.should_retry = header("x-should-retry").and_then(|value| value.parse().ok());
        error
    }

    /// Without a status, the error came inside a stream.
    pub(super) fn of_body(status: Option<u16>, body: &Value) -> Self {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let message =
            [&error["message"], error, &error["detail"]].into_iter().map(text_of).find(|text| !text.is_empty());
        let whole = error.to_string().to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| whole.contains(sign));
        let status = status.or_else(|| u16::try_from(error["code"].as_u64()?).ok());
        let kind = match status {
            _ if says(&OVERFLOW) || (says(&["input token count"]) && says(&["exceeds"])) => {
                ErrorKind::Overflow(window(error, &whole))
            }
            Some(413) => ErrorKind::Overflow(None),
            Some(402) => ErrorKind::NoCredit,
            _ if says(&NO_CREDIT) => ErrorKind::NoCredit,
            Some(401 | 403) => ErrorKind::WrongKey,
            _ if says(&["api key not valid", "valid api key", "invalid_api_key", "authentication_error"]) => {
                ErrorKind::WrongKey
            }
            _ if says(&STALE_REASONING) => ErrorKind::StaleReasoning,
            Some(400)
                if text_of(&error["param"]).starts_with("reasoning")
                    || says(&["encrypted content is not supported"]) =>
            {
                ErrorKind::NoReasoning
            }
            Some(400 | 415 | 422)
                if says(&["image", "vision", "multimodal"]) && !says(&["model_not_found", "not a valid model"]) =>
            {
                ErrorKind::Images
            }
            // OpenRouter says it with a 404, and llama-server with a 500.
            Some(404 | 500)
                if says(&["image input", "load image", "decode image", "process image", "invalid image"]) =>
            {
                ErrorKind::Images
            }
            Some(404) => ErrorKind::UnknownModel,
            _ if says(&["model_not_found", "not a valid model", "model not exist"]) => ErrorKind::UnknownModel,
            Some(429) => ErrorKind::RateLimited,
            None if says(&["rate_limit"]) => ErrorKind::RateLimited,
            None if says(&["invalid_request", "invalid_prompt"]) => ErrorKind::Rejected,
            None | Some(408 | 409 | 500..) => ErrorKind::Unavailable,
            Some(_) => ErrorKind::Rejected,
        };
        Self::new(kind, clip(message.unwrap_or_default().trim(), 600))
    }

    pub fn is_transient(&self) -> bool {
        use ErrorKind::*;
        self.kind != NoCredit
            && self
                .should_retry
                .unwrap_or(matches!(self.kind, Unreachable | Stalled | CutOff | RateLimited | Unavailable))
    }

    /// The code, cause and remedy.
    fn describe(&self, endpoint: &Endpoint) -> (&'static str, String, &'static str) {
        let name = &endpoint.name;
        let url = &endpoint.base_url;
        let (code, cause, remedy) = match self.kind {
            ErrorKind::Unreachable => (
                "model_unreachable",
                format!("The model server at {url} cannot be reached"),
                "Check that it runs, and its address in Settings.",
            ),
            ErrorKind::Stalled => (
                "model_stalled",
                "The model went silent".into(),
                "Check its server; if it is only slow, raise idle_timeout_s in codumentor.yaml.",
            ),
            ErrorKind::CutOff => (
                "model_cut_off",
                "The model's reply broke off".into(),
                "Its server's log may say why: often it ran out of memory or context.",
            ),
            ErrorKind::RateLimited => (
                "rate_limited",
                "The provider is limiting the rate of requests".into(),
                "Wait a little, or choose another model.",
            ),
            ErrorKind::Unavailable => {
                ("model_unavailable", "The model server failed".into(), "Try again later, or choose another model.")
            }
            ErrorKind::Overflow(_) => (
                "context_overflow",
                "The request does not fit the model's context window".into(),
                "Send a shorter message, or choose a model with a larger window.",
            ),
            ErrorKind::WrongKey => (
                "wrong_key",
                "The provider refused the API key".into(),
                "Enter a valid key in Settings, or check the variable that api_key_env names.",
            ),
            ErrorKind::NoCredit => (
                "no_credit",
                "The account has no credit left, or has reached its spending limit".into(),
                "Add credit with the provider, or choose another model.",
            ),
            ErrorKind::UnknownModel => (
                "unknown_model",
                format!("{url} has no model named {name}"),
                "Choose one from the server's list in Settings, and check the address, which usually ends in /v1.",
            ),
            ErrorKind::StaleReasoning | ErrorKind::NoReasoning | ErrorKind::Images | ErrorKind::Rejected => (
                "model_rejected",
                "The model server refused the request".into(),
                "Check that the model supports tools, or choose another.",
            ),
        };
        let detail = endpoint.without_key(&self.detail);
        (code, if detail.is_empty() { format!("{cause}.") } else { format!("{cause} ({detail}).") }, remedy)
    }

    pub fn cause(&self, endpoint: &Endpoint) -> String {
        self.describe(endpoint).1
    }

    pub fn failure(&self, endpoint: &Endpoint) -> Failure {
        let (code, cause, remedy) = self.describe(endpoint);
        let wait = self
            .retry_after
            .filter(|wait| wait.as_secs() > 60)
            .map(|wait| format!(" It asks for a wait of {} minutes.", wait.as_secs().div_ceil(60)));
        Failure::error(code, format!("{cause}{} {remedy}", wait.unwrap_or_default()))
    }
}

fn window(error: &Value, text: &str) -> Option<u64> {
    let after = |marker: &str| {
        let rest = text.split_once(marker)?.1.trim_start_matches([' ', '(']);
        rest.chars().filter(|&c| c != ',').take_while(char::is_ascii_digit).collect::<String>().parse().ok()
    };
    let markers = ["maximum context length is", "tokens >", "tokens allowed", "context length of", "n_ctx:"];
    error["n_ctx"].as_u64().or_else(|| markers.into_iter().find_map(after)).filter(|&window| window > 0)
}
