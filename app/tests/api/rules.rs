//! Keeping rules, and what they make of the agent's calls. end2end/api/rules.spec.mjs has the tests that need git.

use crate::support::*;
use futures::future::join_all;

const RULES: &str = "/ui/permissions";

/// `more` may hold a `conversation_id`.
async fn try_command(app: &TestApp, command: &str, more: Value) -> Value {
    let params = merged(json!({ "tool": "Shell", "arguments": { "command": command } }), more);
    app.api.post(&format!("{RULES}/try"), params).await
}

fn verdict(verdict: &str, words: &str) -> Value {
    json!({ "verdict": verdict, "reasons": [{ "reason": containing(words) }] })
}

#[tokio::test]
async fn each_save_takes_the_next_revision_and_a_stale_one_changes_nothing() {
    let app = TestApp::start().await;
    let empty = app.api.get(RULES).await;
    assert_like(&empty, json!({ "revision": 0, "auto_approve": false, "allow": [], "deny": [] }));
    let rivals = ["Read(a)", "Read(b)"].map(|rule| merged(empty.clone(), json!({ "deny": [rule] })));
    let mut saves = join_all(rivals.map(|rival| app.api.request("PUT", RULES, rival))).await;
    saves.sort_by_key(|answer| answer.status);
    assert_eq!([saves[0].status, saves[1].status], [200, 409]);
    let saved = saves.remove(0).body;
    assert_eq!(saved["revision"], 1);
    app.restart().await;
    assert_eq!(app.api.get(RULES).await, saved);

    app.api.put(RULES, merged(saved.clone(), json!({ "deny": [] }))).await;
    assert_eq!(app.api.request("PUT", RULES, saved).await.status, 409);
    assert_like(&app.api.get(RULES).await, json!({ "revision": 2, "deny": [] }));
}

#[tokio::test]
async fn rules_are_taken_as_people_type_them_and_refused_with_a_reason_if_they_mean_nothing() {
    let app = TestApp::start().await;
    let saved = app.api.set_rules(json!({ "allow": ["  bash(npm run:*)  # scripts", "EDIT(src/**)"] })).await;
    assert_eq!(saved["allow"], json!(["Shell(npm run:*)", "Write(src/**)"]));
    for rule in ["Shel(ls)", "Shell(ls", "Read()"] {
        let changed = merged(saved.clone(), json!({ "deny": ["Read(.env)", rule] }));
        app.api.request("PUT", RULES, changed).await.assert_refused(400, "invalid_rule");
    }
    assert_eq!(app.api.request("PUT", RULES, json!({ "revision": saved["revision"] })).await.status, 400);
    assert_eq!(app.api.get(RULES).await, saved);
}

#[tokio::test]
async fn an_allowed_pipe_runs_unasked_but_a_chain_asks_and_marks_the_part_that_no_rule_allows() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.api.set_rules(json!({ "allow": ["Shell(echo:*)", "Shell(wc:*)"] })).await;
    let piped = chat.run_call(shell("echo a | wc -l")).await;
    assert_eq!(piped["result"], "1\n[Exit code 0]");
    let running = chat.event("tool.running", |event| event["data"]["call_id"] == piped["call_id"]).await;
    assert_like(&running["data"]["why"], containing("Shell(echo:*)"));

    let request = chat.asking(shell("echo a && touch b")).await.request;
    let reason = &request["concerns"][0]["reason"];
    assert_like(reason, containing("touch b"));
    assert_eq!(request["concerns"], json!([{ "reason": reason, "span": [10, 17] }]));
}

#[tokio::test]
async fn a_deny_rule_beats_an_allow_rule_and_auto_approve_however_the_command_is_wrapped() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.write("kept/file", "");
    app.api.set_rules(json!({ "auto_approve": true, "allow": ["Shell"], "deny": ["Shell(rm -rf:*)"] })).await;
    let commands = [
        "rm -rf kept",
        "ls && /bin/rm -f -r kept",
        "env A=1 rm kept -fr",
        "sh -c 'rm -rf kept'",
        "echo $(rm -rf kept)",
        "echo 'rm -rf kept'",
    ];
    let turn = chat.run(commands.map(shell)).await;
    assert_eq!(turn.statuses(), ["denied", "denied", "denied", "denied", "denied", "success"]);
    assert_like(&turn.tools[0]["result"], containing("Shell(rm -rf:*)"));
    assert!(app.exists("kept/file"));
}

#[tokio::test]
async fn the_deny_rules_of_the_config_are_locked() {
    let app = TestApp::with_config(json!({ "permissions": { "deny": ["Write(*.lock)"] } })).await;
    let saved = app.api.set_rules(json!({ "allow": ["Write(*.lock)"], "deny": [], "locked_deny": [] })).await;
    assert_like(&saved, json!({ "deny": [], "locked_deny": ["Write(*.lock)"] }));
    let completion = app.chat().await.run_call(write("Cargo.lock", "new\n")).await;
    assert_like(&completion, json!({ "status": "denied", "result": containing("locked rule") }));
}

#[tokio::test]
async fn trying_a_call_gives_the_verdict_and_the_deciding_rule_and_runs_nothing() {
    let app = TestApp::start().await;
    app.api.set_rules(json!({ "allow": ["Shell(touch:*)"], "deny": ["Shell(git push:*)"] })).await;
    assert_like(&try_command(&app, "touch made", json!({})).await, verdict("allow", "Shell(touch:*)"));
    assert_like(&try_command(&app, "touch made; git push", json!({})).await, verdict("deny", "Shell(git push:*)"));
    assert_like(&try_command(&app, "make", json!({})).await, verdict("ask", "make"));
    let created = app.api.post("/ui/conversations", json!({ "mode": "ask" })).await;
    let in_ask_mode = json!({ "conversation_id": created["id"] });
    assert_like(&try_command(&app, "touch made", in_ask_mode).await, verdict("deny", "Ask mode"));
    assert!(!app.exists("made"));
}
