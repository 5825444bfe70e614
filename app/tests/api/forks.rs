//! A fork goes on from an earlier turn, and leaves the original as it is.
//! end2end/api/forks.spec.mjs has the tests that upload attachments.

use crate::support::*;

fn fork_path(chat: &Chat, turn_id: &str) -> String {
    chat.path(&format!("/turns/{turn_id}/fork"))
}

async fn fork(app: &TestApp, chat: &Chat, turn_id: &str, params: Value) -> Chat {
    let created = app.api.post(&fork_path(chat, turn_id), params).await;
    app.open_as(&app.api, text(&created["id"]))
}

async fn said(chat: &Chat) -> Vec<String> {
    let snapshot = chat.snapshot().await;
    list(&snapshot["items"]).iter().filter_map(|item| item["text"].as_str()).map(str::to_owned).collect()
}

/// One question with its answer.
async fn exchange(app: &TestApp, chat: &Chat, question: &str, answer: &str) -> Turn {
    app.model.script([say(answer)]);
    chat.ask(question).await
}

/// Plays the steps, of which the last is the answer, in a turn whose calls must all succeed.
#[tokio::test]
async fn a_fork_has_the_turns_up_to_its_own_and_goes_its_own_way() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let first = exchange(&app, &chat, "One?", "Uno.").await;
    exchange(&app, &chat, "Two?", "Dos.").await;
    chat.event("conversation.titled", |event| event["data"]["title"] == TITLE).await;
    let copy = fork(&app, &chat, &first.id, json!({})).await;
    app.restart().await;
    exchange(&app, &copy, "Three?", "Tres.").await;
    assert!(app.model.last().json.contains("Uno."));
    assert!(!app.model.last().json.contains("Two?"));

    assert_eq!(said(&copy).await, ["One?", "Uno.", "Three?", "Tres."]);
    assert_eq!(said(&chat).await, ["One?", "Uno.", "Two?", "Dos."]);
    let events = copy.events().await;
    assert_eq!(each(&events, "seq"), json!(Vec::from_iter(1..=events.len())));
    let listed = app.api.get("/ui/conversations").await;
    assert_eq!(each(list(&listed["conversations"]), "title"), json!([format!("{TITLE} (fork)"), TITLE]));
    let found = app.api.get("/ui/search?q=uno").await;
    assert_eq!(each(list(&found["hits"]), "conversation_id"), json!([copy.id, chat.id]));
}

#[tokio::test]
async fn a_fork_takes_no_running_turn_and_no_queued_message_along() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let hold = Hold::default();
    app.model.script([say("Uno.").held(&hold), say("Dos.").held(&Hold::default())]);
    let one = chat.send("One?").await;
    let two = chat.send("Two?").await;
    for turn_id in [&one, &two] {
        app.api.request("POST", &fork_path(&chat, turn_id), json!({})).await.assert_refused(409, "turn_running");
    }
    app.api.request("POST", &fork_path(&chat, "nothing"), json!({})).await.assert_refused(404, "turn_not_found");
    hold.release();
    app.model.request(1).await;

    let copy = fork(&app, &chat, &one, json!({})).await;
    assert_like(&copy.snapshot().await, json!({ "active_turn_id": null }));
    exchange(&app, &copy, "Three?", "Tres.").await;
    assert_eq!(said(&copy).await, ["One?", "Uno.", "Three?", "Tres."]);

    let edited = fork(&app, &chat, &two, json!({ "text": "Deux?" })).await;
    let started = edited.event("turn.started", |event| event["data"]["text"] == "Deux?").await;
    edited.finished(text(&started["turn_id"])).await;
    assert_eq!(said(&edited).await, ["One?", "Uno.", "Deux?", "Done."]);
}

#[tokio::test]
async fn an_edit_that_cannot_be_sent_makes_no_fork() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let turn = chat.ask("Go on.").await;
    assert_eq!(app.api.request("POST", &fork_path(&chat, &turn.id), json!({ "text": " " })).await.status, 400);
    assert_eq!(list(&app.api.get("/ui/conversations").await["conversations"]).len(), 1);
}

#[tokio::test]
async fn a_fork_changes_no_file_and_keeps_citations_and_undo_after_the_original_is_erased() {
    let app = TestApp::start().await;
    app.write("a.txt", "alpha\n");
    app.auto_approve().await;
    let chat = app.chat().await;
    let turn = chat.play([read("a.txt"), edit("a.txt", "alpha", "omega"), say("See a.txt:1.")]).await;
    let copy = fork(&app, &chat, &turn.id, json!({})).await;
    app.api.delete(&chat.path(""), Value::Null).await;
    app.api.post(&chat.path("/erase"), json!({})).await;

    assert_like(&app.api.get(&copy.path("/citations")).await["citations"], json!([{ "state": "unchanged" }]));
    assert_eq!(app.read("a.txt"), "omega\n");
    app.api.post(&copy.path(&format!("/turns/{}/undo", turn.id)), json!({})).await;
    assert_eq!(app.read("a.txt"), "alpha\n");
}

#[tokio::test]
async fn a_fork_keeps_what_was_allowed_for_the_conversation() {
    let app = TestApp::start().await;
    app.write("a.txt", "alpha\n");
    let chat = app.chat().await;
    let asking = chat.asking(shell("cat a.txt")).await;
    asking.answer("allow_conversation").await;
    let copy = fork(&app, &chat, &asking.turn_id, json!({})).await;
    let turn = copy.play([shell("cat a.txt"), say("Done.")]).await;
    assert!(turn.events.iter().all(|event| event["type"] != "permission.requested"));
}
