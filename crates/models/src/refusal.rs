//! Reading a service's refusal: its kind, its real cause, and how long it asks us to wait.

use crate::{ErrorKind, ModelError, list_of, text_of};
use reqwest::header::HeaderMap;
use serde_json::Value;
use std::time::{Duration, SystemTime};

/// In these lists, `|` stands between signs.
const OVERFLOW: &str = "context_length_exceeded|exceeds the context window|maximum context length|exceed_context_size|\
    than the context length|than the model's context length|context size has been exceeded|available context size|\
    exceeds the maximum number of tokens|prompt is too long|input is too long|input too long|request_too_large|\
    exceed context limit|maximum context limit|input tokens exceed the configured limit|maximum input length is|\
    + `max_new_tokens` must be|while limit is|exceeded model token limit|contextwindowexceeded";
const NO_CREDIT: &str = "insufficient_quota|credit_balance_exhausted|spend_limit|usage_limit_exceeded|billing_error|\
    credit balance is too low|insufficient balance|perday|budget_exceeded";
const FILTERED: &str = "content_policy|content_filter|_policy\"|policy_violation|policyviolation|content management \
    policy|usage polic|was flagged|data_residency_mismatch|data_inspection_failed";
const WRONG_KEY: &str = "api key not valid|valid api key|invalid_api_key|authentication_error|token has expired|\
    token is expired|expiredtoken";
const STALE_REASONING: &str = "bound to a different conversation|`thinking` block|thinking block|\
    invalid_encrypted_content|corrupted thought signature|thought signature is not valid";
const BAD_IMAGE: &str = "image input|load image|decode image|process image|invalid image|invalid_image|_image\"|\
    image_too_|image_parse|image_file|image_media_type|image_content_policy";
const UNKNOWN_MODEL: &str = "model_not_found|not a valid model|model not exist|invalid model name|deploymentnotfound";
const WAIT_MARKS: [&str; 6] =
    ["retrydelay\":\"", "retry_after_seconds\":", "retry_after\":", "try again in ", "retry after ", "retry in "];
const WINDOW_MARKS: [&str; 11] = [
    "maximum context length is",
    "tokens >",
    "tokens allowed",
    "context length of",
    "model's context length",
    "n_ctx:",
    "configured limit of",
    "maximum input length is",
    "limit is",
    "token limit:",
    "must be <=",
];

impl ModelError {
    pub(super) fn of_response(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let plain =
            || Value::from(String::from_utf8_lossy(if body.trim_ascii_start().starts_with(b"<") { b"" } else { body }));
        let mut error = Self::of_body(Some(status), &serde_json::from_slice(body).unwrap_or_else(|_| plain()));
        error.detail = format!("HTTP {status}: {}", error.detail).trim_end_matches([':', ' ']).to_owned();
        // LiteLLM passes on its provider's headers under longer names.
        let header = |name: &str| headers.get(name).or(headers.get(format!("llm_provider-{name}")))?.to_str().ok();
        let span = |name, unit: f64| Duration::try_from_secs_f64(header(name)?.trim().parse::<f64>().ok()? * unit).ok();
        let date = || httpdate::parse_http_date(header("retry-after")?).ok();
        let until = || Some(date()?.duration_since(SystemTime::now()).unwrap_or_default());
        let asked = span("retry-after-ms", 0.001).or_else(|| span("retry-after", 1.0)).or_else(until);
        error.retry_after = asked.or(error.retry_after);
        error.should_retry = header("x-should-retry").and_then(|value| value.parse().ok());
        error
    }

    /// Without a status, the error came inside a stream.
    pub(super) fn of_body(status: Option<u16>, body: &Value) -> Self {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        // A gateway passes on its provider's answer as text.
        let whole = error.to_string().to_lowercase().replace("\\\"", "\"").replace("\": ", "\":");
        let code = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
        let status = status.or_else(|| u16::try_from(code?).ok().filter(|code| (400..600).contains(code)));
        let mut refusal = Self::new(kind(status, &whole, error), cause(error).trim());
        refusal.retry_after = WAIT_MARKS.iter().find_map(|mark| duration(whole.split_once(mark)?.1));
        refusal.parameter = text_of(&error["param"]).to_owned();
        refusal
    }
}

fn kind(status: Option<u16>, whole: &str, error: &Value) -> ErrorKind {
    let says = |signs: &str| signs.split('|').any(|sign| whole.contains(sign));
    match status {
        _ if says(OVERFLOW) || (says("input token count") && says("exceeds")) => {
            ErrorKind::Overflow(window(error, whole))
        }
        Some(413) => ErrorKind::Overflow(None),
        // No wait helps a request that is larger than a minute's allowance.
        Some(429) | None if says("request too large for") => ErrorKind::Overflow(None),
        Some(402) => ErrorKind::NoCredit,
        _ if says(NO_CREDIT) => ErrorKind::NoCredit,
        // OpenRouter says it with a 404, and llama-server with a 500.
        Some(400 | 404 | 500) | None if says(BAD_IMAGE) && !says("schema") => ErrorKind::Images,
        Some(400 | 403) | None if says(FILTERED) => ErrorKind::Filtered,
        Some(401 | 403) => ErrorKind::WrongKey,
        _ if says(WRONG_KEY) => ErrorKind::WrongKey,
        _ if says(STALE_REASONING) => ErrorKind::StaleReasoning,
        Some(404) => ErrorKind::UnknownModel,
        _ if says(UNKNOWN_MODEL) => ErrorKind::UnknownModel,
        Some(400 | 415 | 422) if says("image|vision|multimodal") => ErrorKind::Images,
        Some(429) => ErrorKind::RateLimited,
        None if says("rate_limit|rate limit|too_many_requests|resource_exhausted|throttling") => ErrorKind::RateLimited,
        None if says("invalid_request|invalid_prompt|permission_error|not_found_error") => ErrorKind::Rejected,
        Some(529) => ErrorKind::Overloaded,
        None | Some(500..) if says("overloaded|high demand|capacity") => ErrorKind::Overloaded,
        None | Some(408 | 409 | 500..) => ErrorKind::Unavailable,
        Some(_) => ErrorKind::Rejected,
    }
}

/// The words in an error of any shape.
fn cause(error: &Value) -> String {
    if let Value::String(text) = error {
        return text.clone();
    }
    // A list of faults, each with its place, as servers that are built on pydantic give it.
    if let Value::Array(faults) = error {
        let fault = |own: &Value| {
            let place: Vec<String> =
                list_of(&own["loc"]).iter().map(|step| step.to_string().replace('"', "")).collect();
            format!("{}: {}", place.join("."), cause(own)).trim_start_matches([':', ' ']).to_owned()
        };
        return faults.iter().map(fault).collect::<Vec<_>>().join("; ");
    }
    let inner = ["message", "Message", "msg", "detail", "error"].iter().filter_map(|name| error.get(name));
    let own = inner.map(cause).find(|text| !text.is_empty()).unwrap_or_else(|| text_of(&error["code"]).to_owned());
    match &error["metadata"]["raw"] {
        Value::Null => own,
        Value::String(raw) => {
            format!("{own}: {}", serde_json::from_str(raw).map_or_else(|_| raw.clone(), |inner| cause(&inner)))
        }
        raw => format!("{own}: {}", cause(raw)),
    }
}

/// Reads `34s`, `1m30.5s`, `250ms` or `34 seconds` from the start of a text. A bare number is seconds.
fn duration(text: &str) -> Option<Duration> {
    let mut seconds = None;
    let mut rest = text;
    while rest.starts_with(|sign: char| sign.is_ascii_digit()) {
        let (number, after) =
            rest.split_at(rest.find(|sign: char| !sign.is_ascii_digit() && sign != '.').unwrap_or(rest.len()));
        let after = after.trim_start();
        let (unit, after) = after.split_at(after.find(|sign: char| !sign.is_ascii_alphabetic()).unwrap_or(after.len()));
        let factor = match unit.trim_end_matches('s') {
            _ if unit == "ms" || unit.starts_with("milli") => 0.001,
            "m" | "min" | "minute" => 60.0,
            "h" | "hour" => 3600.0,
            _ => 1.0,
        };
        *seconds.get_or_insert(0.0) += number.trim_end_matches('.').parse::<f64>().ok()? * factor;
        rest = after;
    }
    Duration::try_from_secs_f64(seconds?).ok()
}

fn window(error: &Value, text: &str) -> Option<u64> {
    let after = |marker: &str| {
        let rest = text.split_once(marker)?.1.trim_start_matches([' ', '(']);
        rest.chars().filter(|&c| c != ',').take_while(char::is_ascii_digit).collect::<String>().parse().ok()
    };
    error["n_ctx"].as_u64().or_else(|| WINDOW_MARKS.into_iter().find_map(after)).filter(|&window| window > 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use ErrorKind::*;
    use proptest::prelude::*;
    use serde_json::json;

    #[track_caller]
    fn check(status: Option<u16>, error: Value, kind: ErrorKind, detail: &str) {
        let read = ModelError::of_body(status, &json!({ "error": error }));
        assert_eq!(read.kind, kind);
        assert!(read.detail.contains(detail), "{}", read.detail);
    }

    #[test]
    fn the_real_cause_is_found_in_each_shape() {
        let raw = json!({ "error": { "message": "prompt is too long: 9 tokens > 8 maximum" } }).to_string();
        check(
            Some(400),
            json!({ "message": "Provider returned error", "metadata": { "raw": raw } }),
            Overflow(Some(8)),
            "error: prompt",
        );
        let faults = json!([{ "loc": ["body", "store"], "msg": "Extra inputs", "input": 1 }]);
        check(Some(422), json!({ "message": { "detail": faults } }), Rejected, "body.store: Extra inputs");
        check(None, json!({ "code": "invalid_image", "message": "Bad" }), Images, "Bad");
        check(None, json!({ "code": "bio_policy", "message": "No" }), Filtered, "No");
        check(Some(400), json!({ "code": "content_filter" }), Filtered, "content_filter");
        check(None, json!({ "type": "overloaded_error", "message": "Busy" }), Overloaded, "Busy");
        check(None, json!({ "code": "429", "message": "Slow" }), RateLimited, "Slow");
    }

    #[test]
    fn each_wording_of_an_overflow_gives_its_window() {
        for message in [
            "The input (9000 tokens) is longer than the model's context length (8,192 tokens).",
            "Input tokens exceed the configured limit of 8192 tokens.",
            "The maximum input length is 8192 tokens.",
            "Current length is 9000 while limit is 8192",
        ] {
            check(Some(400), json!({ "message": message }), Overflow(Some(8192)), "");
        }
    }

    #[test]
    fn a_wait_is_read_wherever_it_stands() {
        let millis = |error: Value| ModelError::of_body(Some(429), &error).retry_after.map(|wait| wait.as_millis());
        assert_eq!(millis(json!([{ "error": { "details": [{ "retryDelay": "34s" }] } }])), Some(34_000));
        assert_eq!(millis(json!({ "message": "Please try again in 1m30.5s. Visit us." })), Some(90_500));
        assert_eq!(millis(json!({ "message": "Try again in 250ms." })), Some(250));
        assert_eq!(millis(json!({ "message": "Please retry after 7 seconds." })), Some(7000));
        assert_eq!(millis(json!({ "metadata": { "raw": "{\"retryDelay\": \"2s\"}" } })), Some(2000));
        assert_eq!(millis(json!({ "message": "Try again in a while." })), None);
    }

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn a_wait_and_a_window_are_read_among_any_words(
            words in seeded::text(&["\"", "\\", "1", ".", " ", "İ", "s", "{", ":"], 8),
            minutes in 0..100_u64,
            seconds in 0..60_u64,
            tokens in 1..10_000_000_u64,
        ) {
            let said = format!("Try again in {minutes}m{seconds}s. Maximum context length is {tokens}");
            let message = format!("{words} {said} {words}");
            let read = ModelError::of_body(Some(400), &json!({ "error": { "message": message } }));
            prop_assert_eq!(read.retry_after, Some(Duration::from_secs(minutes * 60 + seconds)));
            prop_assert_eq!(read.kind, Overflow(Some(tokens)));
        }

        #[test]
        fn any_refusal_names_its_status(
            status in 400..600_u16,
            body in seeded::text(
                &["{\"error\":", "{\"message\":", "\"", "}", "[", "]", "retry in ", "9999999999", ".", "h", " ", "<"],
                12,
            ),
        ) {
            let read = ModelError::of_response(status, &HeaderMap::new(), body.as_bytes());
            let start = format!("HTTP {status}");
            prop_assert!(read.detail.starts_with(&start), "{}", read.detail);
        }
    }
}
