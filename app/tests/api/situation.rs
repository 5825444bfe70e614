//! What the agent knows from the start, and what that costs.

use crate::support::*;
use std::time::Duration;

#[tokio::test]
async fn it_is_told_once_and_later_changes_leave_the_start_of_the_request_alone() {
    let app = TestApp::start().await;
    app.write(".venv/pyvenv.cfg", "");
    app.write("web/node_modules/a/index.js", "");
    app.write("vault.txt", "");
    app.sh("git init -qb quince; echo .venv > .gitignore");
    app.api.set_rules(json!({ "allow": ["Host(docs.example.org)"], "deny": ["Read(vault.txt)"] })).await;
    let chat = app.chat().await;
    chat.ask("One.").await;
    let first = app.model.last();
    for part in ["The date is 2", "\"quince\"", "\".venv\" (Python", "\"web/node_modules\" (npm)", "docs.example.org"] {
        assert_like(&first.system, containing(part));
    }
    assert!(!first.system.contains("vault"));

    app.sh("git switch -qc medlar; touch new");
    app.restart_after(Duration::from_hours(48)).await;
    chat.ask("Two.").await;
    chat.ask("Three.").await;
    let last = app.model.last();
    assert_eq!((&last.system, &last.messages[0]), (&first.system, &first.messages[0]));
    assert_like(
        &last.messages[2]["text"],
        matching(r#"^Two\.\n\n\[The date is [\d-]+\. Git has "medlar" checked out\.\]$"#),
    );
    assert_eq!(last.prompt, "Three.");
}

#[tokio::test]
async fn the_first_request_leaves_room_for_more_tools_within_11000_bytes() {
    let app = TestApp::start().await;
    app.chat().await.ask_with(json!({ "text": "Hello.", "questions": true })).await;
    let bytes = app.model.last().json.len();
    assert!(bytes < 9500, "{bytes} bytes");
}

#[tokio::test]
async fn a_packages_instructions_come_once_when_the_agent_first_works_there() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.write(".gitignore", "node_modules\n");
    for (folder, word) in [("packages", "APPLE"), ("packages/web", "MEDLAR"), ("node_modules/x", "STRANGER")] {
        app.write(&format!("{folder}/AGENTS.md"), word);
        app.write(&format!("{folder}/a.js"), "1\n");
    }
    chat.play([glob("*"), read("node_modules/x/a.js")]).await;
    assert!(!app.model.was_sent("APPLE") && !app.model.was_sent("STRANGER"));
    chat.play([read("packages/web/a.js")]).await;
    chat.play([read("packages/web/a.js"), read("packages/a.js")]).await;
    let last = app.model.last();
    assert_like(&last.results[2], matching("(?s)APPLE.*MEDLAR"));
    assert_eq!(last.json.matches("MEDLAR").count(), 1);

    chat.ask("/compact").await;
    chat.play([read("packages/web/a.js")]).await;
    assert_like(&app.model.last().results, json!([containing("MEDLAR")]));
}

#[tokio::test]
async fn the_instructions_above_a_workspace_apply_up_to_its_repositorys_root() {
    let app = TestApp::start().await;
    app.write("../AGENTS.md", "QUINCE");
    app.write("AGENTS.md", "MEDLAR");
    app.chat().await.ask("Go on.").await;
    assert!(!app.model.was_sent("QUINCE"));
    app.sh("git init -q ..");
    app.chat().await.ask("Go on.").await;
    assert_like(&app.model.last().system, matching("(?s)QUINCE.*MEDLAR"));
}

#[tokio::test]
async fn a_command_that_works_in_a_package_brings_its_instructions() {
    let app = TestApp::start().await;
    app.api.set_rules(json!({ "auto_approve": true })).await;
    app.write("packages/web/AGENTS.md", "MEDLAR");
    for command in ["cd packages; cd 'web' && ls", "wc -l packages/web/*.md packages/web/a.js"] {
        app.chat().await.run([shell(command)]).await;
        assert_like(&app.model.last().results, json!([containing("MEDLAR")]));
    }
}
