//! A model that fails: retries are bounded, visible and cancellable, and each failure has a cause and a remedy.

use crate::support::*;
use axum::Router;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use tokio::net::{TcpListener, TcpSocket};

/// Longer than any wait between retries that the app chooses itself.
const BACKOFF: Duration = Duration::from_secs(5);

fn failure(code: &str, pattern: &str) -> Value {
    json!({ "type": "turn.failed", "data": { "code": code, "message": matching(pattern) } })
}

fn error_with_header(status: u16, name: &'static str, value: &str) -> Step {
    let step = http_error(status, json!({ "error": { "message": "scripted failure" } }));
    Step { headers: vec![(name, value.to_owned())], ..step }
}

/// An error that asks to be retried at once.
fn passing_error(status: u16, message: &str) -> Step {
    let step = http_error(status, json!({ "error": { "message": message } }));
    Step { headers: vec![("retry-after-ms", "1".to_owned())], ..step }
}

async fn retries(chat: &Chat) -> Vec<Value> {
    chat.all("model.waiting").await.iter().map(|event| event["data"]["message"].clone()).collect()
}

/// Sends a message, and moves the clock past this many waits between retries.
async fn ask_without_waits(app: &TestApp, chat: &Chat, count: usize) -> Turn {
    let id = chat.send("Go on.").await;
    for number in 1..=count {
        let announcement = format!("Retry {number} of");
        chat.event("model.waiting", |event| text(&event["data"]["message"]).contains(&announcement)).await;
        app.clock.advance(BACKOFF);
    }
    chat.finished(&id).await
}

/// A time in milliseconds since the Unix epoch, as HTTP writes it.
fn http_date(milliseconds: i64) -> String {
    const WEEKDAYS: [&str; 7] = ["Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"];
    const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let seconds = milliseconds / 1000;
    let time = format!("{:02}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    let mut days = seconds / 86_400;
    let weekday = WEEKDAYS[(days % 7) as usize];
    let mut year: i64 = 1970;
    loop {
        let is_leap_year = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let february = if is_leap_year { 29 } else { 28 };
        for (month, length) in MONTHS.into_iter().zip([31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]) {
            if days < length {
                return format!("{weekday}, {:02} {month} {year} {time} GMT", days + 1);
            }
            days -= length;
        }
        year += 1;
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed_with_the_key() {
    let app = TestApp::start().await;
    let visits = Arc::new(AtomicUsize::new(0));
    let counter = visits.clone();
    let elsewhere: Router = Router::new().fallback(move || {
        counter.fetch_add(1, Ordering::SeqCst);
        std::future::ready("Welcome")
    });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let location = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, elsewhere).into_future());

    app.model.script([error_with_header(307, "location", &location)]);
    assert_like(&app.chat().await.ask("Go on.").await.end, failure("model_rejected", "HTTP 307"));
    assert_eq!(visits.load(Ordering::SeqCst), 0);
}

#[tokio::test]
async fn passing_errors_are_retried_in_view_and_the_answer_comes() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.model.script([429, 529, 502].map(|status| passing_error(status, "scripted failure")));
    app.model.script([say("At last.")]);
    assert_eq!(chat.ask("Go on.").await.text, "At last.");
    let expected = ["429.*Retry 1 of 20.*within 10 min", "529.*Retry 2 of 20", "502.*Retry 3 of 3"].map(matching);
    assert_like(&retries(&chat).await, json!(expected));
    assert_like(&chat.snapshot().await, json!({ "waiting": null }));
}

#[tokio::test]
async fn a_server_that_always_fails_is_tried_four_times() {
    let app = TestApp::start().await;
    app.model.fall_back_to(passing_error(500, "scripted failure"));
    let turn = app.chat().await.ask("Go on.").await;
    assert_like(&turn.end, failure("model_unavailable", "HTTP 500.*Try again later"));
    assert_eq!(app.model.requests().len(), 4);
}

#[tokio::test]
async fn a_fault_of_the_server_is_retried_whatever_words_it_holds() {
    let app = TestApp::start().await;
    app.model.script([passing_error(500, "Still provisioning"), passing_error(500, "Cannot pull the container image")]);
    assert_eq!(app.chat().await.ask("Go on.").await.end["type"], "turn.completed");
}

#[tokio::test]
async fn retry_after_is_obeyed_in_seconds_or_as_a_date_and_stop_ends_the_wait() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    for is_date in [false, true] {
        let sent_at = app.clock.now();
        let after = if is_date { http_date(sent_at + 101_000) } else { "100".to_owned() };
        app.model.script([error_with_header(429, "retry-after", &after)]);
        let id = chat.send("Go on.").await;
        let waiting = chat.event("model.waiting", |event| event["turn_id"] == id).await["data"].take();
        assert!(waiting["retry_at"].as_i64().unwrap() >= sent_at + 99_000, "{after}: {waiting}");
        assert_eq!(chat.snapshot().await["waiting"], waiting);
        chat.cancel(&id).await;
        assert_eq!(chat.finished(&id).await.end["type"], "turn.cancelled");
    }
    assert_eq!(app.model.requests().len(), 2);
}

#[tokio::test]
async fn a_server_that_is_down_is_named() {
    // A port that is bound but not listened on refuses connections, and no other test can take it.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/v1", socket.local_addr().unwrap());
    let app = TestApp::start().await;
    let config = app.read("../config/codumentor.yaml").replace(&app.model.url, &url);
    app.write("../config/codumentor.yaml", config);
    app.restart().await;

    let chat = app.chat().await;
    let turn = ask_without_waits(&app, &chat, 3).await;
    assert_like(&turn.end, failure("model_unreachable", &format!("{}.*Check that it runs", regex::escape(&url))));
    assert_eq!(retries(&chat).await.len(), 3);
}

#[tokio::test]
async fn a_stream_that_goes_silent_is_tried_once_more_and_then_given_up() {
    let app = TestApp::with_config(json!({ "model": { "idle_timeout_s": 1 } })).await;
    let chat = app.chat().await;
    app.model.fall_back_to(say("So f").held(&Hold::default()));
    let turn = ask_without_waits(&app, &chat, 1).await;
    assert_eq!(turn.text, "");
    assert_like(&turn.end, failure("model_stalled", "went silent.*idle_timeout_s"));
    let requests = app.model.requests();
    assert_eq!(requests.len(), 2);
    for request in requests {
        request.closed().await;
    }
}

#[tokio::test]
async fn waits_in_the_body_are_obeyed_until_the_budget_is_spent() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let quota = json!([{ "error": { "message": "Quota exceeded", "details": [{ "retryDelay": "250s" }] } }]);
    app.model.fall_back_to(http_error(429, quota));
    let id = chat.send("Go on.").await;
    for announcement in ["Retry 1 of 20 (gives up within 10 min)", "Retry 2 of 20 (gives up within 6 min)"] {
        let waiting = chat.event("model.waiting", |event| text(&event["data"]["message"]).contains(announcement)).await;
        assert!(waiting["data"]["retry_at"].as_i64().unwrap() >= waiting["at"].as_i64().unwrap() + 249_000);
        app.clock.advance(Duration::from_secs(250));
    }
    assert_like(&chat.finished(&id).await.end, failure("rate_limited", "Quota exceeded.*wait of 5 minutes"));
    assert_eq!(app.model.requests().len(), 3);
}
