//! Calls as models really make them: with other agents' names, loose types, several edits, or written as text.

use crate::support::*;

async fn start() -> (TestApp, Chat) {
    let app = TestApp::start().await;
    app.auto_approve().await;
    app.write("a.txt", "one\ntwo\none\n");
    let chat = app.chat().await;
    (app, chat)
}

#[tokio::test]
async fn a_call_in_another_dialect_is_stored_and_run_as_ours() {
    let (_app, chat) = start().await;
    let cases = json!([
        ["functions.read_file", { "filePath": "a.txt", "start_line": "2", "end_line": 3.0 },
            "Read", { "path": "a.txt", "offset": 2, "limit": 2 }],
        ["READ", { "arguments": "{\"path\": [\"a.txt\"]}" }, "Read", { "path": "a.txt" }],
        ["grep", { "query": 1, "-i": "True", "-A": 1, "type": "rust", "output_mode": "content" },
            "Grep", { "pattern": "1", "ignore_case": true, "context": 1, "glob": "{*.rs}", "files_only": false }],
        ["ls", { "path": "." }, "Glob", { "pattern": "./*" }],
        ["Bash", { "cmd": ["bash", "-lc", "true"], "timeout": 30000 }, "Shell", { "command": "true", "timeout_s": 30 }],
        ["shell", { "command": ["echo", "a b"], "workdir": "." }, "Shell", { "command": "echo 'a b'", "cwd": "." }],
        ["write_file", { "file_path": "p.json", "content": { "a": 1 } },
            "Write", { "path": "p.json", "content": "{\n  \"a\": 1\n}\n" }],
        ["MultiEdit", { "file_path": "a.txt", "edits": "[{\"old_string\": \"two\", \"new_string\": 2}]" },
            "Edit", { "path": "a.txt", "edits": [{ "old_text": "two", "new_text": "2" }] }],
        ["TodoWrite", { "todos": [{ "content": "Look", "status": "in_progress" }, "Fix"] },
            "Todo", { "items": [{ "text": "Look", "status": "active" }, { "text": "Fix", "status": "pending" }] }],
    ]);
    for case in list(&cases) {
        let turn = chat.run([call(text(&case[0]), case[1].clone())]).await;
        let started = data_of(&turn.events, "tool.started").remove(0);
        assert_eq!((&started["name"], &started["arguments"]), (&case[2], &case[3]));
        assert_eq!(turn.statuses(), ["success"], "{}", turn.tools[0]);
    }
}

#[tokio::test]
async fn what_could_mean_two_things_is_refused_with_the_reason() {
    let (app, chat) = start().await;
    let cases = json!([
        ["Read", { "path": "a.txt", "file_path": "b.txt" }, "given twice"],
        ["Read", { "path": "a.txt", "limit": 1, "end_line": 3 }, "does not fit"],
        ["Shell", { "command": "touch made", "timeout": 2000 }, "seconds or in milliseconds"],
        ["Shell", { "command": ["touch made", "ls"] }, "of words or of commands"],
        ["Write", { "path": "made", "content": ["a", "b"] }, "Send its text"],
        ["Edit", { "path": "a.txt", "old_text": "two", "edits": [{ "old_text": "a", "new_text": "b" }] },
            "order is unclear"],
        ["Edit", { "path": "a.txt", "old_text": "two" }, "`new_text` is missing"],
    ]);
    for case in list(&cases) {
        let done = chat.run_call(call(text(&case[0]), case[1].clone())).await;
        assert_like(&done, json!({ "status": "error", "result": containing(text(&case[2])) }));
    }
    assert!(!app.exists("made"));
    assert_eq!(app.read("a.txt"), "one\ntwo\none\n");
}

#[tokio::test]
async fn another_name_does_not_get_past_a_rule() {
    let (app, chat) = start().await;
    app.api.set_rules(json!({ "deny": ["Shell(touch *)", "Read(sub/x)"] })).await;
    app.write("sub/x", "hidden");
    let in_folder = call("Shell", json!({ "command": "true; cat x", "cwd": "sub" }));
    let turn = chat.run([call("bash", json!({ "cmd": "touch made" })), in_folder]).await;
    assert_eq!(turn.statuses(), ["denied", "denied"]);
}

#[tokio::test]
async fn edits_apply_whole_or_not_at_all() {
    let (app, chat) = start().await;
    let all = json!({ "old_text": "one", "new_text": "1", "replace_all": true });
    let miss = json!({ "path": "a.txt", "edits": [all, { "old_text": "two ", "new_text": "2" }] });
    assert_like(&chat.result_of("Edit", miss).await, matching("(?s)^No edit was made. In edit 2 of 2.*2\ttwo"));
    assert_eq!(app.read("a.txt"), "one\ntwo\none\n");
    chat.result_of("Edit", json!({ "path": "a.txt", "edits": [all, { "old_text": "1\ntwo", "new_text": "2" }] })).await;
    assert_eq!(app.read("a.txt"), "2\n1\n");
}

#[tokio::test]
async fn a_file_is_not_written_over_until_it_has_been_read() {
    let (app, chat) = start().await;
    assert_like(&chat.run_call(write("a.txt", "new")).await["result"], containing("you have not read it"));
    assert_eq!(app.read("a.txt"), "one\ntwo\none\n");
    chat.play([read("a.txt"), write("a.txt", "new"), write("b.txt", "1"), write("b.txt", "2")]).await;
    assert_eq!([app.read("a.txt"), app.read("b.txt")], ["new", "2"]);
}

#[tokio::test]
async fn a_command_runs_in_its_folder_and_owns_up_to_a_stage_that_failed() {
    let (app, chat) = start().await;
    app.write("my sub/b.txt", "");
    let run = async |command: &str| chat.result_of("Shell", json!({ "command": command, "cwd": "my sub" })).await;
    assert_eq!(run("ls & wait; ls # both").await, "b.txt\nb.txt\n[Exit code 0]");
    let notice = "[A stage before a pipe failed: the exit codes were 3 0.]";
    assert_eq!(run("(exit 3) | tail -1; echo $?").await, format!("0\n\n{notice}\n[Exit code 0]"));
    assert_eq!(run("yes | head -1").await, "y\n[Exit code 0]");
    assert_like(
        &chat.result_of("Shell", json!({ "command": "ls", "cwd": "absent" })).await,
        containing("is no folder"),
    );
}

#[tokio::test]
async fn a_call_written_as_text_is_asked_for_again_and_then_explained() {
    let (app, chat) = start().await;
    let written = say(r#"{"name": "Read", "arguments": {"path": "a.txt"}}"#);
    let turn = chat.run([written.clone(), read("a.txt")]).await;
    assert_eq!(turn.statuses(), ["success"]);
    assert_like(&app.model.requests()[1].prompt, containing("written as text"));

    app.model.fall_back_to(written);
    let end = chat.ask("Again.").await.end;
    assert_like(&end["data"], json!({ "code": "calls_as_text", "message": containing("--jinja") }));
    assert_eq!(app.model.requests().len(), 6);
}
