//! What the user has typed or saved is not lost, and what is left out is said.

use crate::support::*;

#[tokio::test]
async fn a_queued_message_comes_back_with_its_deleted_conversation() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    chat.busy(say("Working.")).await;
    let queued = chat.send("Typed with care").await;
    app.api.delete(&chat.path(""), json!({})).await;
    app.api.post(&chat.path("/restore"), json!({})).await;
    assert_like(&chat.snapshot().await, json!({ "active_turn_id": null, "queue": [{ "text": "Typed with care" }] }));
    chat.send_now(&queued).await;
    assert_eq!(chat.finished(&queued).await.end["type"], "turn.completed");
}

#[tokio::test]
async fn after_a_pause_messages_run_in_the_order_that_they_were_sent() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let first = chat.busy(say("Working.").stopped_by("length")).await;
    chat.send("A").await;
    first.hold.release();
    assert_eq!(chat.finished(&first.id).await.end["data"]["can_continue"], true);
    chat.ask("B").await;
    assert_eq!(each(&data_of(&chat.events().await, "turn.started"), "text"), json!(["First", "A", "B"]));
}

#[tokio::test]
async fn a_guest_gets_nothing_of_a_message_that_is_queued_or_withdrawn() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.api.put(&chat.path("/sharing"), json!({ "shared": true })).await;
    let guest = app.open_as(&app.add_user("guest", "member").await, &chat.id);
    chat.busy(say("Working.")).await;
    let queued = chat.send("second thoughts").await;
    assert!(!guest.snapshot().await.to_string().contains("second thoughts"));
    chat.cancel(&queued).await;
    assert!(!json!(guest.events().await).to_string().contains("second thoughts"));
    assert!(json!(chat.events().await).to_string().contains("second thoughts"));
}

#[tokio::test]
async fn each_message_of_an_export_stands_alone() {
    let app = TestApp::start().await;
    for (open, closing) in [("```rust\nlet", "````"), ("~~~~\n~~~", "~~~~~"), ("<!-- a", "-->"), ("<pre>", "</pre>")] {
        let chat = app.chat().await;
        app.model.script([say(open)]);
        chat.ask(open).await;
        chat.ask("Next").await;
        let export = app.api.request("GET", &chat.path("/export?format=markdown"), Value::Null).await.body;
        assert_like(&export, containing(&format!("{open}\n{closing}\n\n## Codumentor\n\n{open}\n{closing}\n\n## You")));
    }
}

#[tokio::test]
async fn calls_and_citations_past_their_limits_are_not_dropped_in_silence() {
    let app = TestApp::start().await;
    app.write("a.txt", numbered(301));
    let chat = app.chat().await;
    let cited: Vec<String> = (1..=301).map(|line| format!("a.txt:{line}")).collect();
    app.model.script([together((0..101).map(|number| glob(&format!("{number}*")))), say(&cited.join(" "))]);
    let turn = chat.ask("Go on.").await;
    let notices = each(&data_of(&turn.events, "notice"), "text");
    assert_like(&notices, json!([containing("asked for 101 calls"), containing("has 301 citations")]));
}

#[tokio::test]
async fn a_folder_with_more_entries_than_the_tree_shows_says_so() {
    let app = TestApp::start().await;
    for number in 0..5001 {
        app.write(&format!("many/{number}"), "");
    }
    assert_eq!(app.api.get("/ui/tree?path=many").await["has_more"], true);
    assert_eq!(app.api.get("/ui/tree?path=").await, json!({ "paths": ["many/"] }));
}

#[tokio::test]
async fn no_config_of_a_clone_stops_the_start_and_its_sound_rules_hold() {
    let app = TestApp::start().await;
    let deep = "[".repeat(100_000);
    for config in ["model: {provider: bedrock}", "- a list", "a: [", "\0\u{1}", "api: 3", &deep] {
        app.write("codumentor.yaml", config);
        app.restart().await;
    }
    app.write("codumentor.yaml", "unknown: 1\npermissions:\n  deny: [Nonsense(, Read(vault.txt)]\n");
    app.write("vault.txt", "hidden");
    app.restart().await;
    assert_eq!(app.chat().await.run_call(read("vault.txt")).await["status"], "denied");
}

#[tokio::test]
async fn a_title_is_written_however_often_turns_need_the_model() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let busy = app.chat().await;
    busy.busy(say("Working.")).await;
    chat.ask("First question").await;
    let titled = chat.event("conversation.titled", |event| event["data"]["source"] == "model");
    let time_passes = async {
        loop {
            app.clock.advance(std::time::Duration::from_secs(30));
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        event = titled => assert_eq!(event["data"]["title"], TITLE),
        () = time_passes => {}
    }
}
