//! A history that outgrows the model's window is cut down in view, and the transcript keeps all of it.
//! end2end/api/compaction.spec.mjs has the other providers.

use crate::support::*;
use parking_lot::Mutex;
use regex::Regex;
use std::sync::Arc;

const WINDOW: usize = 8000;
const SUMMARY: &str = "What went before, in brief.";
const SUMMARY_JOB: &str = "Summarise";

async fn with_known_window() -> TestApp {
    TestApp::with_config(json!({ "model": { "context_window": WINDOW } })).await
}

fn prose(label: &str, bytes: usize) -> String {
    format!("{label} {}", "word ".repeat(bytes / 5))
}

async fn talk(chat: &Chat, turns: usize, bytes: usize) {
    for number in 1..=turns {
        let end = chat.ask(&prose(&format!("Question {number}:"), bytes)).await.end;
        assert_eq!(end["type"], "turn.completed", "{end}");
    }
}

async fn cuts(chat: &Chat) -> Vec<String> {
    chat.all("context.compacted").await.iter().map(|event| text(&event["data"]["cut"]).to_owned()).collect()
}

async fn summary_cuts(chat: &Chat) -> usize {
    cuts(chat).await.iter().filter(|cut| cut.as_str() == "summary").count()
}

fn is_summary(request: &Request) -> bool {
    request.prompt.starts_with(SUMMARY_JOB)
}

fn summary_requests(app: &TestApp) -> Vec<Request> {
    app.model.side_requests().into_iter().filter(is_summary).collect()
}

/// The messages as they were sent, calls included, without the system prompt.
fn history(request: &Request) -> Vec<Value> {
    list(&request.body["messages"]).iter().filter(|message| message["role"] != "system").cloned().collect()
}

/// Has the model refuse every request over its window, summaries too. Gives the bodies of the refused ones.
fn limit_window(app: &TestApp) -> Arc<Mutex<Vec<String>>> {
    let refused = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::clone(&refused);
    app.model.intercept(move |request| {
        if request.json.len().div_ceil(4) <= WINDOW {
            return is_summary(request).then(|| say(SUMMARY));
        }
        record.lock().push(request.json.clone());
        let error = json!({ "type": "exceed_context_size_error", "message": "Too long", "n_ctx": WINDOW });
        Some(http_error(400, json!({ "error": error })))
    });
    refused
}

#[tokio::test]
async fn with_a_known_window_old_tool_output_goes_before_anything_is_refused_or_summarised() {
    let app = with_known_window().await;
    let mut reads = Vec::new();
    for number in 1..=6 {
        let path = format!("{number}.txt");
        app.write(&path, format!("{}\n", prose(&number.to_string(), 50)).repeat(100));
        reads.push(read(&path));
    }
    let chat = app.chat().await;
    let refused = limit_window(&app);
    let tools = chat.run(reads).await.tools;

    assert_eq!(refused.lock().len(), 0);
    let mut kinds_of_cut = cuts(&chat).await;
    kinds_of_cut.dedup();
    assert_eq!(kinds_of_cut, ["tool_output"]);
    let results = app.model.last().results;
    assert!(results[0].contains("bytes clipped"));
    assert_eq!(results.last().unwrap().as_str(), text(&tools.last().unwrap()["result"]));
    let snapshot = chat.snapshot().await;
    let items = list(&snapshot["items"]);
    let cards: Vec<Value> = items.iter().filter(|item| item["kind"] == "tool").cloned().collect();
    assert_eq!(each(&cards, "output"), each(&tools, "result"));
    assert!(items.iter().any(|item| item["kind"] == "compacted"));
}

#[tokio::test]
async fn earlier_turns_are_summarised_once_and_the_summary_outlasts_a_restart() {
    let app = with_known_window().await;
    let chat = app.chat().await;
    let refused = limit_window(&app);
    talk(&chat, 12, 2000).await;
    assert_eq!(refused.lock().len(), 0);
    assert_eq!(cuts(&chat).await, ["summary"]);
    let summaries = summary_requests(&app);
    assert!(summaries[0].prompt.contains("Question 1:"));
    let before = app.model.last();
    let mut used_in_turns = chat.all("model.used").await;
    used_in_turns.retain(|event| event["turn_id"].is_string());
    used_in_turns.retain(|event| event["data"]["output_tokens"] == SUMMARY.len().div_ceil(4));
    assert_eq!(used_in_turns.len(), summaries.len());
    assert_like(&before.messages[0]["text"], containing(SUMMARY));
    assert!(!before.json.contains("Question 1:"));

    app.restart().await;
    chat.ask("Go on.").await;
    assert!(history(&app.model.last()).starts_with(&history(&before)));
    assert_like(&chat.snapshot().await["items"][0]["text"], containing("Question 1:"));
}

#[tokio::test]
async fn with_an_unknown_window_a_flood_of_output_and_forty_turns_all_complete() {
    let app = TestApp::start().await;
    app.auto_approve().await;
    let chat = app.chat().await;
    let refused = limit_window(&app);
    chat.run_call(shell("seq 1 1000000")).await;
    assert_like(&app.model.last().results[0], matching(r"(?s)^1\n2\n.*bytes clipped.*1000000"));

    app.model.fall_back_to(deciding(|request| {
        if request.messages.last().unwrap()["role"] == "user" {
            return Step { reasoning: "Hm.".to_owned(), ..glob("*") };
        }
        say(&prose("Answer", 500))
    }));
    talk(&chat, 40, 500).await;
    assert!(summary_cuts(&chat).await > 0);
    let refusals = refused.lock().len();
    assert!(refusals < 10, "{refusals} requests were refused");
}

#[tokio::test]
async fn a_history_too_long_for_one_request_is_summarised_in_parts_with_none_left_out() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    talk(&chat, 10, 10_000).await;
    let refused = limit_window(&app);
    assert_eq!(chat.ask("The newest question").await.text, "Done.");

    let mut parts = summary_requests(&app);
    parts.retain(|request| !refused.lock().contains(&request.json));
    assert!(parts.len() > 3, "there were {} parts", parts.len());
    assert!(parts.last().unwrap().prompt.contains(SUMMARY));
    let frame = Regex::new(r"(?s)<part>\n(.*)\n</part>").unwrap();
    let mut seen = String::new();
    for part in &parts {
        seen.push_str(&frame.captures(&part.prompt).unwrap()[1]);
    }
    seen.push_str(&app.model.last().json);
    for number in 1..=10 {
        assert!(seen.contains(&format!("Question {number}:")), "question {number} was left out");
    }
    assert_eq!(app.model.last().prompt, "The newest question");
}

#[tokio::test]
async fn a_cut_inside_one_long_turn_keeps_the_request_word_for_word() {
    let app = with_known_window().await;
    let chat = app.chat().await;
    limit_window(&app);
    app.model.script((1..=20).map(|number| glob(&format!("{number}")).saying(&prose("Step", 3000))));
    assert_eq!(chat.ask("Rename every widget.").await.end["type"], "turn.completed");
    assert!(summary_cuts(&chat).await > 1);
    assert_like(&app.model.last().messages[0]["text"], containing("Rename every widget."));
}

#[tokio::test]
async fn a_message_that_can_never_fit_fails_with_the_remedy_and_the_next_one_works() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    limit_window(&app);
    let end = chat.ask(&prose("Too much", 100_000)).await.end;
    assert_like(&end["data"], json!({ "code": "context_overflow", "message": containing("shorter message") }));
    assert_eq!(chat.ask("Less, then.").await.text, "Done.");
}

#[tokio::test]
async fn summarising_is_shown_and_can_be_stopped_without_loss() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    talk(&chat, 4, 10_000).await;
    let overflow = format!("prompt is too long: 9999 tokens > {WINDOW} maximum");
    app.model.script([http_error(400, json!({ "error": { "message": overflow } }))]);
    app.model.intercept(|request| is_summary(request).then(|| say("").held(&Hold::default())));
    let id = chat.send("Go on.").await;
    let request = app.model.side_request(SUMMARY_JOB).await;
    assert_like(&chat.snapshot().await["waiting"]["message"], containing("Summarising"));

    tokio::join!(chat.cancel(&id), request.closed());
    assert_eq!(chat.finished(&id).await.end["type"], "turn.cancelled");
    assert_eq!(cuts(&chat).await, Vec::<String>::new());
}

#[tokio::test]
async fn a_hand_edit_is_still_protected_after_the_read_of_its_file_was_summarised() {
    let app = with_known_window().await;
    app.write("a.txt", "one\n");
    app.auto_approve().await;
    let chat = app.chat().await;
    limit_window(&app);
    chat.run_call(read("a.txt")).await;
    talk(&chat, 12, 2000).await;
    assert!(summary_cuts(&chat).await > 0);
    app.write("a.txt", "by hand\n");
    assert_eq!(chat.run_call(write("a.txt", "two\n")).await["status"], "error");
    assert_eq!(app.read("a.txt"), "by hand\n");
}
