//! Listing, naming, deleting and paging conversations, and the errors of those routes.

use crate::support::*;
use futures::StreamExt;
use std::time::Duration;

const LIST: &str = "/ui/conversations";
const TITLE_JOB: &str = "Give a title";

async fn conversations(app: &TestApp, query: &str) -> Vec<Value> {
    list(&app.api.get(&format!("{LIST}{query}")).await["conversations"]).to_vec()
}

/// Has the model answer each request for a title with `title`, and keep the reply open until it is released.
fn hold_titles(app: &TestApp, title: &str) -> Hold {
    let hold = Hold::default();
    let step = say(title).held(&hold);
    app.model.intercept(move |request| request.prompt.starts_with(TITLE_JOB).then(|| step.clone()));
    hold
}

fn texts(snapshots: [&Value; 2]) -> Vec<&str> {
    snapshots.into_iter().flat_map(|snapshot| list(&snapshot["items"])).map(|item| text(&item["text"])).collect()
}

#[tokio::test]
async fn the_list_is_newest_first_and_a_message_moves_a_conversation_to_its_top() {
    let app = TestApp::start().await;
    let first = app.chat().await;
    let second = app.chat().await;
    assert_eq!(each(&conversations(&app, "").await, "id"), json!([second.id, first.id]));
    // Within one millisecond, the conversation that was made later would stay on top.
    app.clock.advance(Duration::from_secs(1));
    first.ask("Go on.").await;
    assert_eq!(each(&conversations(&app, "").await, "id"), json!([first.id, second.id]));
}

#[tokio::test]
async fn the_pages_of_the_list_hold_each_conversation_once() {
    let app = TestApp::start().await;
    let mut created = Vec::new();
    for _ in 0..130 {
        created.insert(0, app.chat().await.id);
    }
    let mut page = app.api.get(LIST).await;
    assert!(page["next_cursor"].is_string(), "the list has more than one page");
    let mut listed = list(&page["conversations"]).to_vec();
    while let Some(cursor) = page["next_cursor"].as_str() {
        let path = format!("{LIST}?cursor={cursor}");
        page = app.api.get(&path).await;
        listed.extend_from_slice(list(&page["conversations"]));
    }
    assert_eq!(each(&listed, "id"), json!(created));
}

#[tokio::test]
async fn the_title_is_the_message_at_once_and_the_models_later_which_delays_no_answer() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let hold = hold_titles(&app, &format!("\"{TITLE}.\""));
    chat.ask("How does the store work?\nIn detail.").await;
    app.model.side_request(TITLE_JOB).await;
    assert_like(&conversations(&app, "").await, json!([{ "title": "How does the store work?", "activity": "idle" }]));
    assert_eq!(chat.ask("Go on.").await.text, "Done.");
    hold.release();
    chat.event("conversation.titled", |event| event["data"]["source"] == "model").await;
    assert_like(&conversations(&app, "").await, json!([{ "title": TITLE }]));
}

#[tokio::test]
async fn a_name_that_the_user_gave_is_kept_from_the_model() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let hold = hold_titles(&app, TITLE);
    chat.ask("Go on.").await;
    let request = app.model.side_request(TITLE_JOB).await;
    app.api.patch(&chat.path(""), json!({ "title": "  My \n own 名前 " })).await;
    hold.release();
    request.closed().await;
    chat.ask("Go on.").await;
    assert_like(&conversations(&app, "").await, json!([{ "title": "My own 名前" }]));
    for title in [" ".to_owned(), "x".repeat(201)] {
        let answer = app.api.request("PATCH", &chat.path(""), json!({ "title": title })).await;
        answer.assert_refused_with(400, "invalid_request", "200");
    }
}

#[tokio::test]
async fn deleting_stops_the_work_and_hides_the_conversation_and_restoring_brings_all_of_it_back() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    chat.busy(say("So far")).await;
    chat.send("Queued").await;
    let response = app.api.fetch("GET", &chat.path("/events"), &[], Vec::new()).await;
    assert_eq!(response.status(), 200);
    let mut stream = response.into_body().into_data_stream();
    // A stream only starts when it is read, and this one has to be running before the deletion.
    soon("the stream to start", stream.next()).await.unwrap().unwrap();

    app.api.delete(&chat.path(""), Value::Null).await;
    soon("the stream to end", stream.count()).await;
    app.model.last().closed().await;
    assert_eq!(json!(conversations(&app, "").await), json!([]));
    assert_eq!(each(&conversations(&app, "?deleted=true").await, "id"), json!([chat.id]));
    app.api.request("GET", &chat.path("/snapshot"), Value::Null).await.assert_refused(404, "conversation_not_found");
    assert_eq!(app.api.request("POST", &chat.path("/turns"), json!({ "text": "Hello?" })).await.status, 404);

    app.api.post(&chat.path("/restore"), json!({})).await;
    let items = json!([
        { "kind": "user", "text": "First" },
        { "kind": "assistant", "text": "So far" },
        { "kind": "cancelled" },
    ]);
    assert_like(
        &chat.snapshot().await,
        json!({ "active_turn_id": null, "queue": [{ "text": "Queued" }], "items": items }),
    );
    assert_eq!(app.model.requests().len(), 1);
}

#[tokio::test]
async fn a_snapshot_has_the_newest_fifty_items_and_pages_reach_the_rest() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let mut turn_ids = Vec::new();
    let mut said = Vec::new();
    for number in 1..=30 {
        let question = format!("Question {number}");
        turn_ids.push(chat.ask(&question).await.id);
        said.extend([question, "Done.".to_owned()]);
    }
    let newest = chat.snapshot().await;
    let older = app.api.get(&chat.path(&format!("/snapshot?before_seq={}", newest["items"][0]["seq"]))).await;
    assert_eq!(list(&newest["items"]).len(), 50);
    assert_eq!(newest["has_older"], true);
    assert_eq!(older["has_older"], false);
    assert_eq!(texts([&older, &newest]), said);

    let linked = app.api.get(&chat.path(&format!("/snapshot?turn_id={}", turn_ids[1]))).await;
    assert_eq!(linked["items"][0]["text"], "Question 2");
    assert_like(&linked, json!({ "has_older": true, "has_newer": true }));
    let last_seq = &list(&linked["items"]).last().unwrap()["seq"];
    let rest = app.api.get(&chat.path(&format!("/snapshot?after_seq={last_seq}"))).await;
    assert_eq!(texts([&linked, &rest]), &said[2..]);
}

#[tokio::test]
async fn every_refusal_comes_in_the_one_envelope() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let turns = chat.path("/turns");
    let cases = [
        ("GET", "/ui/nothing".to_owned(), Value::Null, 404, "not_found"),
        ("PUT", LIST.to_owned(), json!({}), 405, "method_not_allowed"),
        ("GET", format!("{LIST}?cursor=x"), Value::Null, 400, "invalid_request"),
        ("GET", format!("{LIST}/absent/snapshot"), Value::Null, 404, "conversation_not_found"),
        ("POST", format!("{LIST}/absent/restore"), json!({}), 404, "conversation_not_found"),
        ("POST", LIST.to_owned(), json!({ "model": "absent" }), 400, "invalid_request"),
        ("GET", chat.path("/events?after_seq=-1"), Value::Null, 400, "invalid_request"),
        ("GET", chat.path("/events?after_seq=99"), Value::Null, 409, "ahead_of_log"),
        ("POST", turns.clone(), json!(r#"{"text": "#), 400, "invalid_request"),
        ("POST", turns.clone(), json!(["text"]), 400, "invalid_request"),
        ("POST", turns.clone(), json!({ "text": 7 }), 400, "invalid_request"),
        ("POST", turns.clone(), json!({ "text": " \n" }), 400, "invalid_request"),
        ("POST", turns.clone(), json!({ "text": "x".repeat(4_000_001) }), 413, "too_large"),
        ("POST", turns.clone(), json!({ "resume": true }), 409, "nothing_to_resume"),
        ("POST", format!("{turns}/absent/cancel"), json!({}), 404, "turn_not_found"),
        ("POST", chat.path("/permissions/absent"), json!({ "decision": "deny" }), 404, "request_not_found"),
        ("POST", chat.path("/permissions/absent"), json!({ "decision": "maybe" }), 400, "invalid_request"),
    ];
    for (method, path, body, status, code) in cases {
        let answer = soon("a refusal", app.api.request(method, &path, body)).await;
        assert_eq!(answer.status, status, "{method} {path}");
        answer.assert_refused(status, code);
    }
    assert_like(&chat.snapshot().await, json!({ "last_seq": 0, "items": [] }));
}

#[tokio::test]
async fn a_long_paste_of_any_characters_reaches_the_model_whole() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let lines: Vec<String> = (1..=20_000).map(|line| format!("{line}\t\"é日😀\\\0\r")).collect();
    let paste = lines.join("\n");
    chat.ask(&paste).await;
    assert!(app.model.last().prompt.contains(&paste));
    assert!(chat.snapshot().await["items"][0]["text"] == paste, "the transcript has another text");
}
