//! Plan mode.

use crate::support::*;

async fn start() -> (TestApp, Chat) {
    let app = TestApp::start().await;
    app.api.set_rules(json!({ "auto_approve": true, "allow": ["Unsandboxed"] })).await;
    app.write("a.txt", "old\n");
    app.sh("git init -q; git add .; git commit -qm Start");
    let chat = app.chat().await;
    app.api.patch(&chat.path(""), json!({ "mode": "plan" })).await;
    (app, chat)
}

#[tokio::test]
async fn commands_run_and_nothing_can_change_the_checkout() {
    let (app, chat) = start().await;
    let outside = call("Shell", json!({ "command": "touch made", "unsandboxed": true }));
    let denied = chat.run([write("made", ""), edit("a.txt", "old", "new"), shell("echo > made"), outside]).await;
    assert_eq!(denied.statuses(), ["denied"; 4]);
    for command in ["touch made", "rm a.txt", "sed -i s/old/new/ a.txt", "git branch made"] {
        assert_like(&chat.run_call(shell(command)).await, json!({ "status": "error", "blocked": "planning" }));
    }
    assert_eq!(
        chat.run_call(shell("cp a.txt /tmp/b && cat /tmp/b && git status -s")).await["result"],
        "old\n[Exit code 0]"
    );
    assert_eq!(app.sh("git status -s; git branch --list made"), "");
    assert_like(&app.model.last().prompt, containing("Plan mode"));
}

#[tokio::test]
async fn only_the_latest_plan_starts_the_work_and_only_once() {
    let (app, chat) = start().await;
    let first = chat.ask("Plan it.").await.id;
    let second = chat.ask("Shorter.").await.id;
    let start =
        async |plan: &str| app.api.request("POST", &chat.path("/turns"), json!({ "text": "Go.", "plan": plan })).await;
    start(&first).await.assert_refused(409, "stale_plan");
    assert_like(&chat.snapshot().await, json!({ "mode": "plan", "plan": second }));

    app.model.script([write("made", "x")]);
    assert_eq!(chat.finished(text(&start(&second).await.body["turn_id"])).await.statuses(), ["success"]);
    assert_like(&chat.snapshot().await, json!({ "mode": "work", "plan": null }));
    start(&second).await.assert_refused(409, "stale_plan");
}

#[tokio::test]
async fn a_mode_that_comes_with_a_queued_message_waits_for_its_turn() {
    let (app, chat) = start().await;
    let planning = chat.busy(Step { calls: write("early", "x").calls, ..say("Looking.") }).await;
    app.model.script([say("The plan."), write("late", "x")]);
    let queued = app.api.post(&chat.path("/turns"), json!({ "text": "Do it.", "mode": "work" })).await;
    let queued = text(&queued["turn_id"]);
    app.api.patch(&chat.path(&format!("/turns/{queued}")), json!({ "send_now": true })).await;
    planning.hold.release();
    assert_eq!(chat.finished(&planning.id).await.statuses(), ["denied"]);
    assert_eq!(chat.finished(queued).await.statuses(), ["success"]);
    assert_eq!(chat.snapshot().await["mode"], "work");
}

#[tokio::test]
async fn a_plan_outlasts_a_stop_an_empty_answer_and_a_summary() {
    let (app, chat) = start().await;
    let plan = chat.play([say("1. Plant a medlar.")]).await.id;
    let comment = chat.busy(say("Bec")).await.id;
    chat.cancel(&comment).await;
    chat.play([say("")]).await;
    chat.ask("/compact").await;
    let started = app.api.post(&chat.path("/turns"), json!({ "plan": plan })).await;
    chat.finished(text(&started["turn_id"])).await;
    assert_eq!(app.model.last().prompt, "Carry out the plan.\n\n<plan>\n1. Plant a medlar.\n</plan>");
}
