//! Explore hands a search to a sub-agent that only reads, in a child conversation.
//! end2end/api/explore.spec.mjs kills the server under one.

use crate::support::*;

const TASK: &str = "Find beta.";

async fn start() -> TestApp {
    let app = TestApp::start().await;
    app.write("a.txt", "alpha\nbeta\n");
    app.write(".env", "KEY=hidden\n");
    app.write("vault.txt", "hidden\n");
    app.api.set_rules(json!({ "deny": ["Read(vault.txt)"] })).await;
    app
}

fn explore(task: &str) -> Step {
    call("Explore", json!({ "task": task }))
}

/// Plays the steps, of which the last is the answer, in a turn whose calls must all succeed.
#[tokio::test]
async fn the_sub_agent_gets_only_its_task_and_the_agent_only_the_report() {
    let app = start().await;
    let chat = app.chat().await;
    chat.ask("Something earlier.").await;
    let turn = chat.play([explore(TASK), read("a.txt"), say("It is at a.txt:2."), say("See a.txt:2.")]).await;
    let mut nested = app.model.requests();
    nested.retain(|request| !request.json.contains(r#""name":"Explore""#));
    let prompts: Vec<&str> = nested.iter().map(|request| request.prompt.as_str()).collect();
    assert_eq!(prompts, [TASK, TASK]);
    assert_eq!(nested[0].tools, ["Read", "Search", "Grep", "Glob", "Outline", "History"]);
    assert!(!nested[0].json.contains("Something earlier"));
    assert!(nested[1].results[0].contains("alpha"));
    assert_eq!(app.model.last().results, ["It is at a.txt:2."]);
    assert_eq!(turn.text, "See a.txt:2.");

    let started = chat.all("tool.started").await;
    let outer_id = text(&started[0]["data"]["call_id"]);
    assert_like(&started[1]["data"], json!({ "name": "Read", "parent": outer_id }));
    assert_eq!(turn.tools.last().unwrap()["summary"], "1 call");
    assert_eq!(turn.events.iter().filter(|event| event["type"] == "model.used").count(), 2);
    assert_like(&app.api.get(&chat.path("/citations")).await["citations"], json!([{ "state": "unchanged" }]));
}

#[tokio::test]
async fn it_cannot_write_run_delegate_or_read_what_is_denied_even_with_auto_approve() {
    let app = start().await;
    let chat = app.chat().await;
    app.auto_approve().await;
    let attempts = together([write("made", "x"), shell("touch made"), explore(TASK), read("vault.txt")]);
    let turn = chat.run([explore(TASK), attempts, say("Nothing.")]).await;
    assert_eq!(turn.statuses(), ["denied", "denied", "denied", "denied", "success"]);
    assert!(!app.exists("made"));
    assert!(!app.model.was_sent("hidden"));
}

#[tokio::test]
async fn its_reading_does_not_let_the_agent_overwrite_a_file_unseen() {
    let app = start().await;
    let chat = app.chat().await;
    app.auto_approve().await;
    chat.play([read("a.txt"), say("Done.")]).await;
    app.write("a.txt", "mine\n");
    let turn = chat.run([explore(TASK), read("a.txt"), say("Read it."), write("a.txt", "x")]).await;
    assert_eq!(turn.tools.last().unwrap()["status"], "error");
    assert_eq!(app.read("a.txt"), "mine\n");
}

#[tokio::test]
async fn its_approvals_are_asked_in_the_conversation() {
    let app = start().await;
    let chat = app.chat().await;
    app.model.script([explore(TASK), read(".env"), deciding(|request| say(&request.results[0]))]);
    let id = chat.send("Go on.").await;
    let request = chat.permission(0).await;
    let pending = json!([{ "permission_type": "file_read", "target": ".env" }]);
    assert_like(&chat.snapshot().await["pending_permissions"], pending);
    chat.answer(&request, "allow_once", json!({})).await;
    let turn = chat.finished(&id).await;
    assert_like(&turn.tools.last().unwrap()["result"], containing("KEY=hidden"));
}

#[tokio::test]
async fn several_run_side_by_side_and_all_stop_with_their_turn() {
    let app = start().await;
    let chat = app.chat().await;
    let both = together([explore("One."), explore("Two.")]);
    app.model.script([both, say("Thinking").held(&Hold::default()), read(".env")]);
    let id = chat.send("Go on.").await;
    chat.permission(0).await;
    chat.cancel(&id).await;

    let turn = chat.finished(&id).await;
    assert_eq!(turn.end["type"], "turn.cancelled");
    assert_eq!(turn.statuses(), ["cancelled"; 3]);
    app.model.request(1).await.closed().await;
    assert_eq!(chat.snapshot().await["pending_permissions"], json!([]));
    assert_eq!(chat.ask("Go on.").await.end["type"], "turn.completed");
}

#[tokio::test]
async fn a_failure_of_its_model_is_the_result_of_the_call_and_not_the_end_of_the_turn() {
    let app = start().await;
    let chat = app.chat().await;
    let turn = chat.run([explore(TASK), http_error(400, json!({ "error": { "message": "No good." } }))]).await;
    assert_like(&turn.tools, json!([{ "status": "error", "result": containing("No good") }]));
}

#[tokio::test]
async fn one_that_never_stops_is_told_to_report() {
    let app = start().await;
    let chat = app.chat().await;
    let mut steps = vec![explore(TASK)];
    steps.extend(vec![read("a.txt"); 19]);
    steps.extend([read("a.txt").saying("So far."), say("Done.")]);
    let turn = chat.play(steps).await;
    let requests = app.model.requests();
    assert!(requests[requests.len() - 2].prompt.contains("Stop searching"));
    assert_like(
        turn.tools.last().unwrap(),
        json!({ "result": matching("(?s)^So far.*ran out of steps"), "summary": "19 calls" }),
    );
}

#[tokio::test]
async fn a_report_that_was_cut_or_refused_says_so() {
    let app = start().await;
    let chat = app.chat().await;
    for reason in ["length", "content_filter"] {
        let turn = chat.run([explore(TASK), say("The bug is in").stopped_by(reason)]).await;
        assert_like(
            &turn.tools,
            json!([{ "status": "error", "result": matching("(?s)^The bug is in.*did not finish") }]),
        );
    }
}

async fn child_of(app: &TestApp, chat: &Chat) -> Chat {
    app.open_as(&app.api, text(&chat.event("agent.started", |_| true).await["data"]["conversation_id"]))
}

#[tokio::test]
async fn its_conversation_can_be_read_by_whoever_reads_the_parent_and_is_in_no_list() {
    let app = start().await;
    let chat = app.chat().await;
    chat.play([explore(TASK), read("a.txt"), say("Found the quince."), say("Done.")]).await;
    let child = child_of(&app, &chat).await;
    let items = json!([{ "text": TASK }, { "name": "Read", "status": "success" }, { "text": "Found the quince." }]);
    assert_like(&child.snapshot().await, json!({ "parent": chat.id, "read_only": true, "items": items }));
    app.api.request("POST", &child.path("/turns"), json!({ "text": "Hi" })).await.assert_refused(403, "read_only");
    assert_like(&app.api.get("/ui/conversations").await["conversations"], json!([{ "id": chat.id }]));
    assert_like(&app.api.get("/ui/search?q=beta").await, json!({ "hits": [], "titled": [] }));

    let ada = app.add_user("ada", "member").await;
    let status = async |client: &Client| client.request("GET", &child.path("/snapshot"), Value::Null).await.status;
    assert_eq!(status(&ada).await, 404);
    app.api.put(&chat.path("/sharing"), json!({ "shared": true })).await;
    assert_eq!(status(&ada).await, 200);
    app.api.delete(&chat.path(""), json!({})).await;
    assert_eq!(status(&app.api).await, 404);
    app.api.post(&chat.path("/erase"), json!({})).await;
    assert!(!app.store_holds("Found the quince").await);
}

#[tokio::test]
async fn it_goes_on_after_a_restart_from_what_it_had_found() {
    let app = start().await;
    let chat = app.chat().await;
    app.model.script([explore(TASK), read("a.txt"), say("A false st").held(&Hold::default()), say("It is line 2.")]);
    let id = chat.send("Go on.").await;
    child_of(&app, &chat).await.event("assistant.delta", |_| true).await;
    app.restart().await;
    let turn = chat.finished(&id).await;
    assert_like(&turn.tools, json!([{ "status": "success" }, { "status": "success", "result": "It is line 2." }]));
    assert_like(&app.model.requests()[3].results, json!([containing("beta")]));
}

#[tokio::test]
async fn it_ends_with_a_parent_that_does_not_go_on() {
    let app = start().await;
    let chat = app.chat().await;
    app.model.script([explore(TASK), say("A false st").held(&Hold::default())]);
    chat.send("Go on.").await;
    let child = child_of(&app, &chat).await;
    child.event("assistant.delta", |_| true).await;
    app.restart_after(std::time::Duration::from_hours(1)).await;
    assert_eq!(child.snapshot().await["active_turn_id"], Value::Null);
    assert_eq!(app.model.requests().len(), 2);
}

#[tokio::test]
async fn it_compacts_like_any_other() {
    let app = TestApp::with_config(json!({ "model": { "context_window": 8000 } })).await;
    app.write("long.txt", numbered(900));
    let chat = app.chat().await;
    chat.play([vec![explore(TASK)], vec![read("long.txt"); 6], vec![say("Found.")]].concat()).await;
    assert!(!child_of(&app, &chat).await.all("context.compacted").await.is_empty());
    assert!(chat.all("context.compacted").await.is_empty());
}
