//! Question and Todo.

use crate::support::*;
use std::time::Duration;

fn question() -> Step {
    call("Question", json!({ "question": "Which?", "options": ["This", "That"] }))
}

/// Gives the turn's id, and the address for the answer.
async fn ask(app: &TestApp, chat: &Chat) -> (String, String) {
    app.model.script([question()]);
    let id = chat.send_with(json!({ "text": "Go on.", "questions": true })).await;
    let asked = chat.event("question.asked", |event| event["turn_id"] == id).await;
    (id, chat.path(&format!("/questions/{}", text(&asked["data"]["question_id"]))))
}

#[tokio::test]
async fn a_question_waits_through_restarts_and_takes_one_answer() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let (id, path) = ask(&app, &chat).await;
    for _ in 0..4 {
        app.restart_after(Duration::from_hours(24)).await;
    }
    assert_like(
        &chat.snapshot().await["pending_questions"],
        json!([{ "question": "Which?", "options": ["This", "That"] }]),
    );
    assert_like(&app.api.get("/ui/conversations").await["conversations"], json!([{ "activity": "waiting" }]));
    app.api.request("POST", &path, json!({ "answer": " " })).await.assert_refused(400, "invalid_request");
    app.api.post(&path, json!({ "answer": "Neither" })).await;
    assert_eq!(chat.finished(&id).await.end["type"], "turn.completed");
    assert_like(&app.model.last().results, json!([matching("^The user answers: Neither")]));
    assert_eq!(chat.all("question.asked").await.len(), 1);
    app.api.request("POST", &path, json!({ "answer": "This" })).await.assert_refused(409, "already_answered");
    app.api.request("POST", &(path + "x"), json!({ "answer": "This" })).await.assert_refused(404, "question_not_found");
}

#[tokio::test]
async fn stop_or_a_message_sent_now_ends_the_wait() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let (id, path) = ask(&app, &chat).await;
    chat.cancel(&id).await;
    app.api.request("POST", &path, json!({ "answer": "This" })).await.assert_refused(409, "already_answered");
    let (id, _) = ask(&app, &chat).await;
    chat.send_now(&chat.send("Do both.").await).await;
    assert_eq!(chat.finished(&id).await.end["type"], "turn.completed");
    assert_eq!(app.model.last().prompt, "Do both.");
    assert_eq!(chat.snapshot().await["pending_questions"], json!([]));
}

#[tokio::test]
async fn a_client_that_cannot_answer_is_not_asked() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    for params in [json!({ "text": "Go." }), json!({ "text": "Go.", "questions": true, "unattended": true })] {
        app.model.script([question(), say("Done.")]);
        assert_like(&chat.ask_with(params).await.tools, json!([{ "result": containing("Nobody is here") }]));
        assert!(!app.model.last().tools.contains(&"Question".to_owned()));
    }
}

#[tokio::test]
async fn the_todo_list_outlasts_a_summary_and_goes_once_it_is_done() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let items = |status| json!([{ "text": "Mend the parser", "status": status }]);
    chat.run([call("Todo", json!({ "items": items("active") }))]).await;
    chat.ask("/compact").await;
    chat.run([call("Todo", json!({ "items": items("done") }))]).await;
    assert_like(&app.model.last().messages[0]["text"], containing("- active: Mend the parser"));
    assert_eq!(chat.snapshot().await["todos"], items("done"));
    chat.ask("Next.").await;
    assert_eq!(chat.snapshot().await["todos"], json!([]));
}
