//! Without a journal, nothing that a command may not have done is reverted unless the user asks for it.

use crate::support::undoing::*;
use crate::support::*;
use std::fs;

async fn start() -> (TestApp, Chat) {
    let app = TestApp::with_config(json!({ "sandbox": { "journal": false } })).await;
    app.write("a.txt", numbered(20));
    app.write("b.txt", numbered(20));
    app.auto_approve().await;
    let chat = app.chat().await;
    (app, chat)
}

#[tokio::test]
async fn a_commands_changes_are_listed_and_only_the_ticked_ones_are_reverted() {
    let (app, chat) = start().await;
    let paused = pause(&app, &chat, "echo agent >> a.txt", "true").await;
    app.write("b.txt", "mine\n");
    let id = paused.finish().await;
    assert_like(&undo(&app, &chat, &id).await, json!({ "reverted": [], "unknown": ["a.txt", "b.txt"] }));

    let outcome = app.api.post(&turn_path(&chat, &id, "undo"), json!({ "also": ["a.txt"] })).await;
    assert_like(&outcome, json!({ "reverted": ["a.txt"], "unknown": ["b.txt"] }));
    assert_eq!([app.read("a.txt"), app.read("b.txt")], [numbered(20), "mine\n".to_owned()]);
    assert_eq!(redo(&app, &chat, &id).await["reverted"], json!(["a.txt"]));
    assert_eq!(app.read("a.txt"), numbered(20) + "agent\n");
}

#[tokio::test]
async fn what_write_and_edit_did_needs_no_tick() {
    let (app, chat) = start().await;
    let steps = [edit("a.txt", "line 5", "five"), write("new/c.txt", "charlie")];
    assert_eq!(assert_round_trip(&app, &chat, steps).await, ["a.txt", "new/c.txt"]);
}

#[tokio::test]
async fn the_copies_hold_no_secret_and_go_once_there_is_a_journal() {
    let (app, chat) = start().await;
    app.write(".env", "KEY=made-up-secret\n");
    app.write("plain.txt", "made-up-plain-text\n");
    play(&chat, [shell("true")]).await;
    app.stop().await;
    let copies = ["copies.db", "copies.db-wal"].map(|name| fs::read(app.data_path(name)).unwrap_or_default()).concat();
    let copies = String::from_utf8_lossy(&copies);
    assert!(copies.contains("made-up-plain-text") && !copies.contains("made-up-secret"));

    let config = app.read("../config/codumentor.yaml").replace(r#""journal": false"#, r#""journal": true"#);
    app.write("../config/codumentor.yaml", config);
    fs::write(app.data_path("mirror.db"), "of an earlier release").unwrap();
    app.start_again().await;
    play(&chat, [shell("true")]).await;
    assert!(!app.data_path("copies.db").exists() && !app.data_path("mirror.db").exists());
}

#[tokio::test]
async fn a_new_file_that_a_rule_denies_is_set_aside() {
    let (app, chat) = start().await;
    app.api.set_rules(json!({ "deny": ["Write(*.exe)"] })).await;
    app.write("make.sh", "echo x > new.exe");
    assert_like(&chat.run_call(shell("sh make.sh")).await["result"], containing("Write(*.exe)"));
    assert!(!app.exists("new.exe"));
}
