//! The server's side of the local folder, with the test in the page's place.

use crate::support::*;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use std::time::Duration;

async fn start() -> (TestApp, Chat) {
    let app = TestApp::start().await;
    let chat = chat_with_folder(&app).await;
    (app, chat)
}

async fn chat_with_folder(app: &TestApp) -> Chat {
    let chat = app.chat().await;
    app.api.put(&chat.path("/folder"), json!({ "name": "notes" })).await;
    chat
}

/// Starts a turn that makes one call, and gives its id.
async fn start_call(app: &TestApp, chat: &Chat, step: Step) -> String {
    app.model.script([step, say("Done.")]);
    chat.send("Go on.").await
}

/// The completion of the one call of a turn that must complete.
async fn completion(chat: &Chat, turn_id: &str) -> Value {
    let mut turn = chat.finished(turn_id).await;
    assert_eq!(turn.end["type"], "turn.completed", "{}", turn.end);
    turn.tools.remove(0)
}

/// Takes the next call on the local folder, as the page that holds it does.
async fn next_job(app: &TestApp, chat: &Chat) -> Value {
    let take = async {
        loop {
            let job = app.api.post(&chat.path("/folder/jobs"), json!({})).await["job"].take();
            if !job.is_null() {
                return job;
            }
        }
    };
    soon("a call on the local folder", take).await
}

fn job_path(chat: &Chat, job: &Value) -> String {
    chat.path(&format!("/folder/jobs/{}", text(&job["id"])))
}

async fn answer_next_job(app: &TestApp, chat: &Chat, result: Value) {
    let job = next_job(app, chat).await;
    app.api.put(&job_path(chat, &job), result).await;
}

async fn wait_is_announced(chat: &Chat) {
    chat.event("model.waiting", |event| text(&event["data"]["message"]).contains("Waiting for a page")).await;
}

fn file_holding(content: &str) -> Value {
    json!({ "base64": STANDARD.encode(content) })
}

fn failure(pattern: &str) -> Value {
    json!({ "status": "error", "result": matching(pattern) })
}

#[tokio::test]
async fn a_call_goes_to_the_page_and_only_its_own_conversation_answers_it_once() {
    let (app, chat) = start().await;
    let id = start_call(&app, &chat, read("@local/./a//b.txt")).await;
    let job = next_job(&app, &chat).await;
    assert_eq!(job["call"], json!({ "op": "read", "path": "a/b.txt" }));
    let own_path = job_path(&chat, &job);
    let foreign_path = job_path(&app.chat().await, &job);
    app.api.request("PUT", &foreign_path, file_holding("other")).await.assert_refused(404, "job_not_found");
    app.api.put(&own_path, file_holding("alpha")).await;
    app.api.request("PUT", &own_path, file_holding("again")).await.assert_refused(404, "job_not_found");
    assert_like(&completion(&chat, &id).await, json!({ "status": "success", "result": containing("1\talpha") }));
    assert_like(&app.model.requests()[0].prompt, matching("“notes”.*@local/"));
}

#[tokio::test]
async fn a_call_waits_visibly_for_a_page_and_goes_on_when_one_comes() {
    let (app, chat) = start().await;
    let id = start_call(&app, &chat, read("@local/a.txt")).await;
    wait_is_announced(&chat).await;
    answer_next_job(&app, &chat, json!({ "error": "the disk is full" })).await;
    assert_like(&completion(&chat, &id).await, failure("the disk is full"));
}

#[tokio::test]
async fn a_request_that_waited_whose_page_may_be_gone_leaves_the_call_for_the_next() {
    let (app, chat) = start().await;
    let jobs_path = chat.path("/folder/jobs");
    let call_later = async {
        // This gives the page's request a head start, so that it is waiting when the call comes.
        chat.snapshot().await;
        start_call(&app, &chat, read("@local/a.txt")).await
    };
    let (abandoned, id) = tokio::join!(app.api.post(&jobs_path, json!({})), call_later);
    assert_eq!(abandoned, json!({ "job": null }));
    answer_next_job(&app, &chat, file_holding("alpha")).await;
    assert_eq!(completion(&chat, &id).await["status"], "success");
}

#[tokio::test]
async fn a_call_that_no_page_takes_fails_with_the_reason_and_is_not_done_later() {
    let app = TestApp::with_config(json!({ "agent": { "folder_wait_s": 1 } })).await;
    let chat = chat_with_folder(&app).await;
    let id = start_call(&app, &chat, read("@local/stale.txt")).await;
    wait_is_announced(&chat).await;
    app.clock.advance(Duration::from_secs(1));
    assert_like(&completion(&chat, &id).await, failure("No page holds the local folder"));

    app.model.script([read("@local/new.txt")]);
    let (job, _) = tokio::join!(next_job(&app, &chat), chat.send("Again."));
    assert_eq!(job["call"]["path"], "new.txt");
}

#[tokio::test]
async fn stop_ends_a_turn_that_waits_for_a_page_or_for_its_answer() {
    let (app, chat) = start().await;
    app.model.script([read("@local/a.txt"), read("@local/b.txt")]);
    let waiting = chat.send("One.").await;
    wait_is_announced(&chat).await;
    chat.cancel(&waiting).await;
    assert_eq!(chat.finished(&waiting).await.end["type"], "turn.cancelled");

    let taken = chat.send("Two.").await;
    assert_eq!(next_job(&app, &chat).await["call"]["path"], "b.txt");
    chat.cancel(&taken).await;
    assert_eq!(chat.finished(&taken).await.end["type"], "turn.cancelled");
}

#[tokio::test]
async fn a_path_that_leaves_the_folder_is_refused_before_any_page_is_asked() {
    let (_app, chat) = start().await;
    let mut steps = Vec::new();
    for path in ["@local/../a.txt", "@local/a/../../a.txt", "@local/..\\a.txt", "@local/a\0"] {
        steps.extend([read(path), write(path, ""), call("Grep", json!({ "pattern": "a", "path": path }))]);
    }
    let expected = vec![failure("plain names"); steps.len()];
    assert_like(&chat.run(steps).await.tools, json!(expected));
}

#[tokio::test]
async fn names_that_a_page_makes_up_never_lead_out_of_the_folder() {
    let (app, chat) = start().await;
    let id = start_call(&app, &chat, glob("@local/**")).await;
    let listing = json!({ "path": "", "files": ["a.txt", "../b.txt", "/c.txt"], "folders": [".."], "gitignore": null });
    answer_next_job(&app, &chat, json!({ "listings": [listing] })).await;
    assert_eq!(text(&completion(&chat, &id).await["result"]).trim(), "@local/a.txt");
}

#[tokio::test]
async fn the_folder_outlives_a_restart_and_once_detached_is_gone_for_the_agent_and_for_pages() {
    let (app, chat) = start().await;
    app.restart().await;
    assert_like(&chat.snapshot().await.to_string(), containing(r#""folder":"notes""#));
    app.api.put(&chat.path("/folder"), json!({ "name": null })).await;
    assert_like(&chat.run_call(read("@local/a.txt")).await, failure("No local folder is attached"));
    assert_like(&app.model.last().prompt, containing("no longer attached"));
    app.api.request("POST", &chat.path("/folder/jobs"), Value::Null).await.assert_refused(409, "no_folder");
}
