//! Sending, queueing, steering and stopping, and the guards against a turn that runs away.

use crate::support::*;
use futures::future::join_all;

#[tokio::test]
async fn each_request_is_the_one_before_with_more_at_its_end() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.model.script([glob("*"), say("One."), say("Two.")]);
    chat.ask("First").await;
    chat.ask("Second").await;

    let requests = app.model.requests();
    assert!(requests[0].system.contains("path:LINE"));
    for tool in ["Read", "Grep", "Glob", "Write", "Edit", "Shell"] {
        assert!(requests[0].tools.contains(&tool.to_owned()), "{tool}");
    }
    let third = &requests[2];
    for earlier in &requests[..2] {
        assert!(list(&third.body["messages"]).starts_with(list(&earlier.body["messages"])));
        assert_eq!(third.body["tools"], earlier.body["tools"]);
    }
    assert_eq!(third.said().last_chunk().unwrap(), &["assistant: One.", "user: Second"]);
}

#[tokio::test]
async fn one_idempotency_key_makes_one_turn_at_once_afterwards_and_after_a_restart() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let message = json!({ "text": "Once", "idempotency_key": "key" });
    let mut ids = join_all((0..5).map(|_| chat.send_with(message.clone()))).await;
    chat.finished(&ids[0]).await;
    ids.push(chat.send_with(message.clone()).await);
    app.restart().await;
    ids.push(chat.send_with(message.clone()).await);

    assert_eq!(ids, vec![ids[0].clone(); 7]);
    assert_like(&chat.snapshot().await, json!({ "turns": 1, "queue": [], "active_turn_id": null }));
    assert_eq!(app.model.requests().len(), 1);
    assert_eq!(app.chat().await.ask_with(message).await.text, "Done.");
}

#[tokio::test]
async fn messages_sent_during_a_turn_wait_in_order_and_can_be_edited_or_withdrawn() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let first = chat.busy(say("Working.")).await;
    let edited = chat.send("Secnod").await;
    let withdrawn = chat.send("Never mind").await;
    let last = chat.send("Third").await;
    let edited_path = chat.path(&format!("/turns/{edited}"));
    app.api.patch(&edited_path, json!({ "text": "Second" })).await;
    chat.cancel(&withdrawn).await;
    let queue = json!([{ "text": "Second" }, { "text": "Third" }]);
    assert_like(&chat.snapshot().await, json!({ "active_turn_id": first.id, "queue": queue }));

    first.hold.release();
    chat.finished(&last).await;
    assert_eq!(app.model.prompts(), ["First", "Second", "Third"]);
    let end = chat.finished(&withdrawn).await.end;
    assert_like(&end, json!({ "type": "turn.cancelled", "data": { "withdrawn": true } }));
    app.api.request("PATCH", &edited_path, json!({ "text": "Late" })).await.assert_refused(409, "not_queued");
}

#[tokio::test]
async fn the_queue_has_a_limit() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    chat.busy(say("Working.")).await;
    for number in 1..=20 {
        chat.send(&format!("Message {number}")).await;
    }
    app.api.request("POST", &chat.path("/turns"), json!({ "text": "More" })).await.assert_refused(429, "queue_full");
}

#[tokio::test]
async fn a_message_sent_now_joins_the_turn_after_the_results_of_its_open_calls() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let first = chat.busy(glob("*").saying("Working.")).await;
    let steering = chat.send("Look in docs instead").await;
    chat.send_now(&steering).await;
    first.hold.release();
    chat.finished(&first.id).await;

    let expected =
        json!([{ "role": "tool" }, { "text": "(Noted.)" }, { "role": "user", "text": "Look in docs instead" }]);
    assert_like(app.model.last().messages.last_chunk::<3>().unwrap(), expected);
    let steered = chat.all("turn.steered").await;
    assert_like(&steered, json!([{ "turn_id": first.id, "data": { "queued_turn_id": steering } }]));
    assert_like(&chat.snapshot().await, json!({ "turns": 1, "queue": [], "active_turn_id": null }));
}

#[tokio::test]
async fn a_message_sent_now_during_the_last_step_goes_next_ahead_of_the_queue() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let first = chat.busy(say("Working.")).await;
    let patient = chat.send("Patient").await;
    let urgent = chat.send("Urgent").await;
    chat.send_now(&urgent).await;
    first.hold.release();
    chat.finished(&patient).await;
    assert_eq!(app.model.prompts(), ["First", "Urgent", "Patient"]);
}

#[tokio::test]
async fn after_a_failure_the_queue_goes_on() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let first = chat.busy(say("Working.").stopped_by("content_filter")).await;
    let queued = chat.send("Second").await;
    first.hold.release();
    let end = chat.finished(&first.id).await.end;
    assert_like(&end, json!({ "type": "turn.failed", "data": { "code": "model_refused" } }));
    assert_eq!(chat.finished(&queued).await.text, "Done.");
}

#[tokio::test]
async fn after_a_pause_the_queue_waits_for_the_user_and_the_model_learns_the_cause() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let first = chat.busy(say("Working.").stopped_by("length")).await;
    let queued = chat.send("Second").await;
    first.hold.release();
    let end = chat.finished(&first.id).await.end;
    assert_like(&end, json!({ "type": "turn.failed", "data": { "code": "output_limit" } }));
    assert_like(&chat.snapshot().await, json!({ "active_turn_id": null, "queue": [{ "turn_id": queued }] }));

    chat.send_now(&queued).await;
    assert_eq!(chat.finished(&queued).await.text, "Done.");
    assert!(app.model.last().prompt.contains("reached the limit on output"));
}

#[tokio::test]
async fn stop_hangs_up_on_the_model_keeps_the_words_so_far_and_can_be_pressed_twice() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let id = chat.busy(say("Working.")).await.id;
    let request = app.model.last();
    tokio::join!(chat.cancel(&id), chat.cancel(&id), request.closed());
    chat.cancel(&id).await;
    chat.ask("Second").await;
    assert_eq!(chat.all("turn.cancelled").await.len(), 1);
    assert_eq!(app.model.last().said(), ["user: First", "assistant: Working.", "user: Second"]);
}

#[tokio::test]
async fn stop_during_the_second_of_three_calls_gives_each_one_result_and_the_next_turn_works() {
    let app = TestApp::start().await;
    app.auto_approve().await;
    let chat = app.chat().await;
    app.model.script([together([shell("echo one"), shell("echo two; sleep 600"), shell("touch three")])]);
    let id = chat.send("Go on.").await;
    chat.printed("two").await;
    chat.cancel(&id).await;

    assert_eq!(chat.finished(&id).await.statuses(), ["success", "cancelled", "cancelled"]);
    assert_eq!(chat.ask("Go on.").await.text, "Done.");
    assert_like(&app.model.last().results, json!([matching("^one"), matching("^two\n.*Stopped"), matching("Not run")]));
    assert!(!app.exists("three"));
}

#[tokio::test]
async fn the_step_limit_pauses_a_turn_and_continue_picks_it_up() {
    let app = TestApp::with_config(json!({ "agent": { "max_steps": 3 } })).await;
    let chat = app.chat().await;
    app.model.script((1..=4).map(|number| glob(&format!("*.{number}"))));
    app.model.script([say("Found it.")]);
    let paused = chat.ask("Go on.").await;
    assert_like(&paused.end, json!({ "type": "turn.failed", "data": { "code": "step_limit", "can_continue": true } }));
    assert_eq!(paused.tools.len(), 3);
    assert_eq!(chat.resume().await.text, "Found it.");
    assert_eq!(app.model.last().results.len(), 4);
}

#[tokio::test]
async fn a_circle_of_identical_calls_is_paused_on_its_third_round() {
    for period in [1, 2] {
        let app = TestApp::start().await;
        let chat = app.chat().await;
        app.model.fall_back_to(deciding(move |request| glob(&format!("*.{}", request.results.len() % period))));
        let paused = chat.ask("Go on.").await;
        let failure = json!({ "code": "repeated_calls", "can_continue": true });
        assert_like(&paused.end, json!({ "type": "turn.failed", "data": failure }));
        assert_eq!(paused.tools.len(), 3 * period);
        app.model.script([say("Another way, then.")]);
        assert_eq!(chat.resume().await.text, "Another way, then.");
    }
}

#[tokio::test]
async fn the_same_call_with_new_results_is_no_circle() {
    let app = TestApp::start().await;
    let poll = |number: u32| {
        let path = app.path("progress.txt");
        deciding(move |_| {
            std::fs::write(&path, format!("{number} of 4\n")).unwrap();
            read("progress.txt")
        })
    };
    assert_eq!(app.chat().await.run((1..=4).map(poll)).await.tools.len(), 4);
}

#[tokio::test]
async fn a_reply_that_hits_the_output_limit_runs_none_of_its_calls_and_continue_asks_for_the_rest() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let broken_off = call("Write", json!(r#"{"path": "a", "content": "x"#));
    app.model.script([broken_off.saying("The first half").stopped_by("length")]);
    let paused = chat.ask("Go on.").await;
    assert!(paused.tools.is_empty());
    assert_like(&paused.end["data"], json!({ "code": "output_limit", "can_continue": true }));
    chat.resume().await;
    let expected = json!([{ "text": "The first half" }, { "role": "user" }]);
    assert_like(app.model.last().messages.last_chunk::<2>().unwrap(), expected);
}

#[tokio::test]
async fn an_empty_reply_is_pointed_out_and_the_roles_in_the_history_still_alternate() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.model.script([say("")]);
    let turn = chat.ask("First").await;
    let notice = &chat.all("notice").await[0];
    assert_like(notice, json!({ "turn_id": turn.id, "data": { "text": containing("without a word") } }));
    chat.ask("Second").await;
    assert_eq!(app.model.last().said(), ["user: First", "assistant: (No reply.)", "user: Second"]);
}

#[tokio::test]
async fn a_null_field_and_an_empty_key_count_as_left_out() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let one = chat.ask_with(json!({ "text": "One", "attachments": null, "idempotency_key": "" })).await;
    let two = chat.ask_with(json!({ "text": "Two", "attachments": null, "idempotency_key": "" })).await;
    assert_ne!(one.id, two.id);
}

#[tokio::test]
async fn stop_resolves_a_waiting_request() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let asking = chat.asking(shell("true")).await;
    chat.cancel(&asking.turn_id).await;
    let resolved = chat.event("permission.resolved", |_| true).await;
    assert_like(&resolved["data"], json!({ "request_id": asking.request["request_id"], "decision": "deny" }));
}

#[tokio::test]
async fn the_live_output_of_a_command_is_all_of_its_output() {
    let app = TestApp::start().await;
    app.auto_approve().await;
    let chat = app.chat().await;
    chat.run_call(shell("echo one; sleep 0.01; echo two")).await;
    let output: String = chat.all("tool.output").await.iter().map(|event| text(&event["data"]["text"])).collect();
    assert_eq!(output, "one\ntwo\n");
}
