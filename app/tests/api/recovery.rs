//! What becomes of a turn when the server stops under it. end2end/api/recovery.spec.mjs sends real signals.

use crate::support::*;
use std::time::Duration;

#[tokio::test]
async fn an_approval_comes_back_after_any_number_of_restarts_however_old_and_runs_once() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.write("a.txt", "x");
    let asking = chat.asking(edit("a.txt", "x", "xy")).await;
    for days in 1..=4 {
        app.restart_after(Duration::from_hours(days * 24)).await;
        assert_eq!(chat.snapshot().await["pending_permissions"], json!([asking.request]));
    }
    assert_eq!(app.model.requests().len(), 1);
    assert_eq!(asking.answer("allow_once").await["status"], "success");

    app.restart().await;
    let again = app.api.request("POST", &chat.answer_path(&asking.request), json!({ "decision": "allow_once" })).await;
    again.assert_refused(409, "already_answered");
    assert_eq!(app.read("a.txt"), "xy");
}

#[tokio::test]
async fn a_turn_cut_off_nine_minutes_ago_goes_on_by_itself() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let id = chat.busy(say("A false st")).await.id;
    app.restart_after(Duration::from_mins(9)).await;
    assert_eq!(chat.finished(&id).await.text, "Done.");
    assert_eq!(chat.all("turn.resumed").await.len(), 1);
}

#[tokio::test]
async fn so_does_one_that_had_long_been_silent_but_was_known_to_be_running() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let id = chat.busy(say("A false st")).await.id;
    app.stop().await;
    app.clock.advance(Duration::from_mins(45));
    std::fs::write(app.data_path("alive"), (app.clock.now() - 60_000).to_string()).unwrap();
    app.start_again().await;
    assert_eq!(chat.finished(&id).await.text, "Done.");
}

#[tokio::test]
async fn one_cut_off_eleven_minutes_ago_spends_nothing_until_continue() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let id = chat.busy(say("A false st")).await.id;
    chat.send("Second").await;
    app.restart_after(Duration::from_mins(11)).await;

    let end = chat.finished(&id).await.end;
    assert_like(&end, json!({ "type": "turn.failed", "data": { "code": "interrupted", "can_continue": true } }));
    assert_like(&chat.snapshot().await, json!({ "active_turn_id": null, "queue": [{ "text": "Second" }] }));
    assert_eq!(app.model.requests().len(), 1);
    assert_eq!(chat.resume().await.text, "Done.");
    let requests = app.model.requests();
    assert_eq!(requests[1].body["messages"], requests[0].body["messages"]);
}

#[tokio::test]
async fn a_turn_goes_on_by_itself_three_times_at_most() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.model.fall_back_to(say("").held(&Hold::default()));
    let id = chat.send("Go on.").await;
    for index in 0..4 {
        app.model.request(index).await;
        app.restart().await;
    }
    assert_like(&chat.finished(&id).await.end["data"], json!({ "code": "interrupted", "can_continue": true }));
    assert_eq!(chat.all("turn.resumed").await.len(), 3);
    assert_eq!(app.model.requests().len(), 4);
}

#[tokio::test]
async fn a_turn_that_was_stopped_stays_stopped() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    chat.cancel(&chat.busy(say("A false st")).await.id).await;
    app.restart().await;
    let snapshot = chat.snapshot().await;
    assert_like(&snapshot, json!({ "active_turn_id": null }));
    assert_eq!(list(&snapshot["items"]).last().unwrap()["kind"], "cancelled");
}
