//! Asking the user: what asks, the answers, grants, and Ask mode.

use crate::support::*;
use futures::future::join_all;
use std::fs;
use std::os::unix::fs::symlink;

async fn start() -> TestApp {
    let app = TestApp::start().await;
    app.write("a.txt", "old\n");
    app.write(".env", "KEY=dummy\n");
    app.write("../outside.txt", "outside\n");
    app
}

/// Why a call ran, as its card says.
async fn why_it_ran(chat: &Chat, completion: &Value) -> String {
    let running = chat.event("tool.running", |event| event["data"]["call_id"] == completion["call_id"]).await;
    text(&running["data"]["why"]).to_owned()
}

#[tokio::test]
async fn with_no_rules_all_but_reading_the_workspace_asks_and_shows_what_it_would_do() {
    let app = start().await;
    let chat = app.chat().await;
    chat.play([read("a.txt")]).await;
    let with_network = call("Shell", json!({ "command": "ls", "network": true }));
    let diff = containing("-old\n+new");
    let cases = [
        (shell("touch made"), json!({ "permission_type": "shell_command", "target": "touch made", "network": false })),
        (with_network, json!({ "permission_type": "shell_command", "network": true })),
        (write("a.txt", "new\n"), json!({ "permission_type": "file_write", "target": "a.txt", "diff": diff })),
        (read(".env"), json!({ "permission_type": "file_read", "target": ".env" })),
        (read("../outside.txt"), json!({ "permission_type": "file_read", "target": app.path("../outside.txt") })),
    ];
    for (step, expected) in cases {
        let asking = chat.asking(step).await;
        assert_like(&asking.request, expected);
        assert_eq!(chat.snapshot().await["pending_permissions"], json!([asking.request]));
        assert_eq!(app.api.get("/ui/conversations").await["conversations"][0]["activity"], "waiting");
        assert_eq!(asking.answer("deny").await["status"], "denied");
    }
    assert!(!app.exists("made"));
    assert_eq!(app.read("a.txt"), "old\n");
    assert_eq!(chat.run_call(read("a.txt")).await["status"], "success");
}

#[tokio::test]
async fn allow_once_runs_the_call_once_and_says_who_allowed_it_and_the_same_call_asks_again() {
    let app = start().await;
    let chat = app.chat().await;
    let step = shell("echo x >> count.txt");
    let completion = chat.asking(step.clone()).await.answer("allow_once").await;
    assert_eq!(why_it_ran(&chat, &completion).await, "Allowed once by owner");
    chat.asking(step).await.answer("deny").await;
    assert_eq!(app.read("count.txt"), "x\n");
}

#[tokio::test]
async fn allow_all_on_a_write_covers_the_files_of_the_workspace_but_not_protected_ones_or_those_outside() {
    let app = start().await;
    let chat = app.chat().await;
    let asking = chat.asking(write("b.txt", "new\n")).await;
    assert_eq!(asking.request["similar"], json!(["Write(**)"]));
    asking.answer("allow_conversation").await;
    assert_eq!(chat.run_call(write("sub/c.txt", "new\n")).await["status"], "success");
    for path in ["codumentor.yaml", "../new.txt"] {
        assert_eq!(chat.asking(write(path, "new\n")).await.answer("deny").await["status"], "denied", "{path}");
    }
}

#[tokio::test]
async fn a_request_and_the_output_of_a_command_name_their_call() {
    let app = start().await;
    let chat = app.chat().await;
    let asking = chat.asking(shell("echo said")).await;
    let completion = asking.answer("allow_once").await;
    let call_id = text(&completion["call_id"]);
    assert_eq!(asking.request["call_id"], call_id);
    assert_eq!(chat.all("tool.output").await[0]["data"], json!({ "call_id": call_id, "text": "said\n" }));
}

#[tokio::test]
async fn the_note_of_a_denial_reaches_the_model() {
    let app = start().await;
    let chat = app.chat().await;
    chat.asking(shell("npm install")).await.answer_with(json!({ "decision": "deny", "note": "We use pnpm." })).await;
    assert_like(&app.model.last().results, json!([matching(r"Denied.*We use pnpm\.")]));
}

#[tokio::test]
async fn of_answers_given_at_once_one_counts_and_every_client_hears_of_it() {
    let app = start().await;
    let chat = app.chat().await;
    let second_tab = app.open_as(&app.api, &chat.id);
    let asking = chat.asking(shell("echo x >> count.txt")).await;
    let path = chat.answer_path(&asking.request);
    let listen = async {
        let resolved = second_tab.event("permission.resolved", |_| true).await;
        assert_like(&resolved["data"], json!({ "request_id": asking.request["request_id"], "decision": "allow_once" }));
    };
    let answer = async {
        let requests = (0..3).map(|_| app.api.request("POST", &path, json!({ "decision": "allow_once" })));
        let mut statuses: Vec<u16> = join_all(requests).await.iter().map(|answer| answer.status).collect();
        statuses.sort();
        assert_eq!(statuses, [200, 409, 409]);
    };
    tokio::join!(listen, answer);
    asking.completion().await;
    assert_eq!(app.read("count.txt"), "x\n");
}

#[tokio::test]
async fn stop_withdraws_a_waiting_request_and_an_answer_after_that_is_too_late() {
    let app = start().await;
    let chat = app.chat().await;
    let asking = chat.asking(write("b.txt", "new\n")).await;
    let allow = json!({ "decision": "allow_once" });
    let elsewhere = app.chat().await.answer_path(&asking.request);
    app.api.request("POST", &elsewhere, allow.clone()).await.assert_refused(404, "request_not_found");
    chat.cancel(&asking.turn_id).await;
    assert_eq!(asking.completion().await["status"], "cancelled");
    assert_eq!(chat.snapshot().await["pending_permissions"], json!([]));
    app.api.request("POST", &chat.answer_path(&asking.request), allow).await.assert_refused(409, "already_answered");
    assert!(!app.exists("b.txt"));
}

#[tokio::test]
async fn an_approval_is_for_the_file_that_was_shown_not_for_where_its_link_leads_later() {
    let app = start().await;
    let chat = app.chat().await;
    symlink("../outside.txt", app.path("link")).unwrap();
    let asking = chat.asking(read("link")).await;
    fs::remove_file(app.path("link")).unwrap();
    app.write("../other.txt", "not approved");
    symlink(app.path("../other.txt"), app.path("link")).unwrap();
    assert_eq!(asking.answer("allow_once").await["status"], "error");
    assert!(!app.model.was_sent("not approved"));
}

#[tokio::test]
async fn allow_all_covers_similar_commands_in_this_conversation_until_it_is_revoked() {
    let app = start().await;
    let chat = app.chat().await;
    let asking = chat.asking(shell("ls -l")).await;
    assert_eq!(asking.request["similar"], json!(["Shell(ls:*)"]));
    asking.answer("allow_conversation").await;
    app.restart().await;
    assert_eq!(chat.snapshot().await["grants"], json!(["Shell(ls:*)"]));
    let completion = chat.run_call(shell("ls -a")).await;
    assert_like(&why_it_ran(&chat, &completion).await, containing("grant Shell(ls:*)"));

    chat.asking(shell("ls; touch made")).await.answer("deny").await;
    app.chat().await.asking(shell("ls -a")).await.answer("deny").await;
    app.api.delete(&chat.path("/grants"), json!({ "rule": "Shell(ls:*)" })).await;
    assert_eq!(chat.asking(shell("ls -a")).await.answer("deny").await["status"], "denied");
}

#[tokio::test]
async fn allow_all_never_grants_the_whole_shell() {
    let app = start().await;
    let chat = app.chat().await;
    let cases =
        [("bash -c 'echo a'", "bash -c 'touch made'"), ("env echo a", "env touch made"), ("node -e 1", "node -e 2")];
    for (granted, other) in cases {
        chat.asking(shell(granted)).await.answer("allow_conversation").await;
        assert_eq!(chat.asking(shell(other)).await.answer("deny").await["status"], "denied", "{other}");
    }
}

#[tokio::test]
async fn create_rule_saves_the_rule_and_settles_the_other_requests_that_it_covers() {
    let app = start().await;
    let chat = app.chat().await;
    let other = app.chat().await;
    let run_the_message = deciding(|sent| if sent.results.is_empty() { shell(&sent.prompt) } else { say("Done.") });
    app.model.fall_back_to(run_the_message);
    let first = chat.send("touch one").await;
    let second = other.send("touch two").await;
    let request = chat.permission(0).await;
    other.permission(0).await;
    assert_eq!(request["suggestions"], json!(["Shell(touch one)", "Shell(touch:*)"]));
    let invalid = json!({ "decision": "allow_once", "rule": "Shell(" });
    app.api.request("POST", &chat.answer_path(&request), invalid).await.assert_refused(400, "invalid_rule");

    chat.answer(&request, "allow_once", json!({ "rule": "Shell(touch:*)" })).await;
    chat.finished(&first).await;
    other.finished(&second).await;
    assert!(app.exists("one"));
    assert!(app.exists("two"));
    assert_like(&app.api.get("/ui/permissions").await, json!({ "allow": ["Shell(touch:*)"], "deny": [] }));
}

#[tokio::test]
async fn a_rule_created_with_a_denial_denies_from_then_on() {
    let app = start().await;
    let chat = app.chat().await;
    chat.asking(shell("git push")).await.answer_with(json!({ "decision": "deny", "rule": "Shell(git push:*)" })).await;
    assert_like(&app.api.get("/ui/permissions").await, json!({ "allow": [], "deny": ["Shell(git push:*)"] }));
    assert_eq!(chat.run_call(shell("git push --force")).await["status"], "denied");
}

#[tokio::test]
async fn a_deny_rule_saved_while_a_request_waits_answers_it() {
    let app = start().await;
    let chat = app.chat().await;
    let asking = chat.asking(write("b.txt", "new\n")).await;
    app.api.set_rules(json!({ "deny": ["Write(*.txt)"] })).await;
    assert_like(&asking.completion().await, json!({ "status": "denied", "result": containing("Write(*.txt)") }));
}

#[tokio::test]
async fn in_ask_mode_the_agent_can_only_read_whatever_the_rules_allow() {
    let app = start().await;
    let chat = app.chat().await;
    app.api.set_rules(json!({ "auto_approve": true, "allow": ["Shell", "Write"] })).await;
    app.api.patch(&chat.path(""), json!({ "mode": "ask" })).await;
    app.restart().await;
    let change = edit("a.txt", "old", "new");
    let turn = chat.run([read("a.txt"), write("a.txt", "new\n"), change.clone(), shell("touch made")]).await;
    assert_eq!(turn.statuses(), ["success", "denied", "denied", "denied"]);
    assert!(app.model.last().prompt.contains("Ask mode"));
    assert!(!app.exists("made"));
    assert_eq!(app.read("a.txt"), "old\n");

    assert_eq!(app.chat().await.run_call(write("b.txt", "new\n")).await["status"], "success");
    app.api.patch(&chat.path(""), json!({ "mode": "work" })).await;
    assert_eq!(chat.run_call(change).await["status"], "success");
}

#[tokio::test]
async fn switching_to_ask_refuses_a_write_that_waits() {
    let app = start().await;
    let chat = app.chat().await;
    let asking = chat.asking(write("b.txt", "new\n")).await;
    app.api.patch(&chat.path(""), json!({ "mode": "ask" })).await;
    assert_like(&asking.completion().await, json!({ "status": "denied", "result": containing("Ask mode") }));
}
