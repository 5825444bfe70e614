//! What went wrong with a model, sorted by what can be done about it.

use super::Endpoint;
use protocol::Failure;
use std::time::Duration;
use support::clip;

const MAX_DETAIL_BYTES: usize = 600;

#[derive(Clone, Debug)]
pub struct ModelError {
    pub kind: ErrorKind,
    /// In the provider's words, where it gave any. It may quote a secret.
    pub(super) detail: String,
    pub retry_after: Option<Duration>,
    pub(super) should_retry: Option<bool>,
    /// The part of the request that the provider names.
    pub(super) parameter: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    Unreachable,
    Stalled,
    CutOff,
    RateLimited,
    /// The service says that it is busy, which takes minutes to pass.
    Overloaded,
    Unavailable,
    /// The reply ended for a reason that is no success.
    OddEnding,
    /// With the window, if the error names it.
    Overflow(Option<u64>),
    /// Replayed reasoning was refused.
    StaleReasoning,
    Images,
    WrongKey,
    KeyCommand,
    NoCredit,
    UnknownModel,
    /// By the provider's rules on content.
    Filtered,
    Rejected,
    /// In a test, the model made no call.
    NoCall,
}

impl ModelError {
    pub fn new(kind: ErrorKind, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into(), retry_after: None, should_retry: None, parameter: String::new() }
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
        Self::new(ErrorKind::UnknownModel, format!("the answer is not JSON: {}", String::from_utf8_lossy(data)))
    }

    pub(super) fn of_transport(error: &reqwest::Error) -> Self {
        let cause = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
        let kind = if error.is_builder() { ErrorKind::Rejected } else { ErrorKind::Unreachable };
        Self::new(kind, cause.map(ToString::to_string).unwrap_or_default())
    }

    /// In lower case.
    pub(super) fn words(&self) -> String {
        format!("{} {} .", self.detail, self.parameter).to_lowercase()
    }

    /// llama-server answers 500 to a schema that it cannot turn into a grammar.
    pub(super) fn may_name_an_option(&self) -> bool {
        match self.kind {
            ErrorKind::Rejected => true,
            ErrorKind::Images | ErrorKind::Unavailable => self.words().contains("schema"),
            ErrorKind::WrongKey => self.words().contains("both"),
            ErrorKind::UnknownModel => self.words().contains("not persisted"),
            _ => false,
        }
    }

    pub fn is_transient(&self) -> bool {
        use ErrorKind::*;
        self.kind != NoCredit
            && self.should_retry.unwrap_or(matches!(
                self.kind,
                Unreachable | Stalled | CutOff | RateLimited | Overloaded | Unavailable | OddEnding
            ))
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
            ErrorKind::OddEnding => (
                "model_cut_off",
                "The model's reply ended badly".into(),
                "Try again, put the request another way, or choose another model.",
            ),
            ErrorKind::KeyCommand => (
                "wrong_key",
                "The command that gives the model's key failed".into(),
                "Run api_key_command in a terminal to see why: it may want you to sign in again.",
            ),
            ErrorKind::Filtered => (
                "model_refused",
                "The provider's filter refused the request".into(),
                "Put it another way in a fork, or choose another model.",
            ),
            ErrorKind::NoCall => (
                "no_tool_call",
                "The model answers, but did not make the tool call that it was asked for".into(),
                "Choose a model that can use tools, and check that its server parses calls.",
            ),
            ErrorKind::Overloaded | ErrorKind::Unavailable => {
                ("model_unavailable", "The model server failed".into(), "Try again later, or choose another model.")
            }
            ErrorKind::Overflow(_) => (
                "context_overflow",
                "The request does not fit the model's context window".into(),
                "Send a shorter message, or choose a model with a larger window.",
            ),
            ErrorKind::WrongKey if self.detail.starts_with("HTTP 403") => (
                "wrong_key",
                "The provider refused the API key, or what it was used for".into(),
                "Check that the key is valid, and that its account may use this model.",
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
            ErrorKind::StaleReasoning | ErrorKind::Images | ErrorKind::Rejected => (
                "model_rejected",
                "The model server refused the request".into(),
                "If that does not say what to change, check that the model supports tools, or choose another.",
            ),
        };
        let detail = clip(&endpoint.without_secrets(&self.detail), MAX_DETAIL_BYTES);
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
