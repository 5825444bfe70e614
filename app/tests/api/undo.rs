//! A turn's changes are summed up, and can be taken back exactly.

use crate::support::undoing::*;
use crate::support::*;
use std::fs;
use std::os::unix::fs::symlink;

async fn start() -> (TestApp, Chat) {
    let app = TestApp::start().await;
    app.write("a.txt", numbered(20));
    app.write("src/b.txt", "bravo\n");
    app.write("src/deep/c.txt", "charlie\n");
    app.auto_approve().await;
    let chat = app.chat().await;
    (app, chat)
}

#[tokio::test]
async fn a_turn_ends_with_a_summary_that_opens_to_a_diff_commands_included() {
    let (app, chat) = start().await;
    let command = r"sed -i s/more/most/ a.txt; rm src/b.txt; printf '\0\1' > image; chmod 700 src/deep/c.txt";
    let id = play(&chat, [edit("a.txt", "line 5\n", "five\nmore\n"), shell(command)]).await;
    let files = json!([
        { "path": "a.txt", "added": 2, "removed": 1 },
        { "path": "image" },
        { "path": "src/b.txt", "added": 0, "removed": 1 },
        { "path": "src/deep/c.txt", "added": 0, "removed": 0 },
    ]);
    assert_like(&chat.all("turn.changes").await, json!([{ "turn_id": id, "data": { "unsaved": [], "files": files } }]));
    let diffs = json!([
        containing("-line 5\n+five\n+most\n"),
        containing("binary"),
        containing("-bravo\n"),
        matching(r"Mode \d+ became 700"),
    ]);
    let summary = app.api.get(&turn_path(&chat, &id, "changes")).await;
    assert_like(&each(list(&summary["files"]), "diff"), diffs);
}

#[tokio::test]
async fn a_turn_that_only_reads_makes_no_checkpoint_and_one_that_changes_nothing_has_no_summary() {
    let (app, chat) = start().await;
    play(&chat, [read("a.txt"), call("Grep", json!({ "pattern": "bravo" }))]).await;
    assert!(!app.data_path("journal").exists());

    let id = play(&chat, [shell("touch a.txt; echo x > scratch"), shell("rm scratch")]).await;
    assert_like(&chat.all("turn.changes").await, json!([]));
    assert_eq!(undo(&app, &chat, &id).await, json!({ "reverted": [], "conflicts": [], "unsaved": [] }));
    assert_eq!(fs::read_dir(app.data_path("journal")).unwrap().count(), 0);
}

#[tokio::test]
async fn write_and_edit_are_undone_in_a_plain_folder() {
    let (app, chat) = start().await;
    let steps = [edit("a.txt", "line 7", "seven"), edit("a.txt", "seven", "sieben"), write("new/ü 名/d.txt", "delta")];
    assert_eq!(assert_round_trip(&app, &chat, steps).await, ["a.txt", "new/ü 名/d.txt"]);
}

#[tokio::test]
async fn a_folder_that_several_writes_filled_goes_with_them_and_one_that_was_there_stays() {
    let (app, chat) = start().await;
    fs::create_dir(app.path("empty")).unwrap();
    let paths = ["empty/a", "new/a", "new/b", "new/more/c"];
    assert_eq!(assert_round_trip(&app, &chat, paths.map(|path| write(path, path))).await, paths);
}

#[tokio::test]
async fn bytes_and_modes_come_back_exactly() {
    let (app, chat) = start().await;
    let wide: Vec<u8> = "\u{feff}é\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    app.write("crlf.txt", "one\r\ntwo\nthree");
    app.write("wide.txt", wide);
    write_with_mode(&app, "blob", &[0, 255, 13, 10, 128], 0o600);
    write_with_mode(&app, "run.sh", b"exit\n", 0o751);
    write_with_mode(&app, "frozen", b"ice\n", 0o444);
    app.write("nothing", "");
    let command = "echo x | tee wide.txt >> blob; chmod 644 run.sh; rm -f frozen nothing";
    assert_eq!(assert_round_trip(&app, &chat, [edit("crlf.txt", "two", "2"), shell(command)]).await.len(), 6);
}

#[tokio::test]
async fn links_come_back_as_links_and_their_targets_are_left_alone() {
    let (app, chat) = start().await;
    for (name, target) in [("turned", "a.txt"), ("gone", "nowhere"), ("filled", "a.txt"), ("folder", "src")] {
        symlink(target, app.path(name)).unwrap();
    }
    let command = "ln -sf src/b.txt turned; rm gone filled folder; echo x > filled; ln -sf ../../a.txt src/deep/c.txt";
    let reverted = assert_round_trip(&app, &chat, [shell(command), edit("turned", "bravo", "through")]).await;
    assert_eq!(reverted, ["filled", "folder", "gone", "src/b.txt", "src/deep/c.txt", "turned"]);
}

#[tokio::test]
async fn renames_of_files_and_folders_are_undone() {
    let (app, chat) = start().await;
    let steps = [shell("mv a.txt z.txt; mv src lib"), edit("z.txt", "line 9", "nine")];
    assert_eq!(assert_round_trip(&app, &chat, steps).await.len(), 6);
}

#[tokio::test]
async fn a_file_and_a_folder_that_swapped_places_are_undone() {
    let (app, chat) = start().await;
    let command = "rm -r a.txt src; mkdir a.txt; echo x > a.txt/inner; echo y > src";
    assert_eq!(assert_round_trip(&app, &chat, [shell(command)]).await.len(), 5);
}

#[tokio::test]
async fn a_change_that_keeps_the_size_and_time_of_a_file_is_seen() {
    let (app, chat) = start().await;
    let command = "touch -r src/b.txt time; echo BRAVO > src/b.txt; touch -r time src/b.txt; rm time";
    assert_eq!(assert_round_trip(&app, &chat, [shell(command)]).await, ["src/b.txt"]);
}

#[tokio::test]
async fn an_undo_and_a_redo_outlast_restarts_and_the_model_is_told_of_each() {
    let (app, chat) = start().await;
    let id = play(&chat, [shell("echo changed > a.txt")]).await;
    app.restart().await;
    undo(&app, &chat, &id).await;
    assert_eq!(app.read("a.txt"), numbered(20));
    chat.ask("Go on.").await;
    assert_like(&app.model.last().prompt, matching(r"undid .*a\.txt"));

    app.restart().await;
    redo(&app, &chat, &id).await;
    assert_eq!(app.read("a.txt"), "changed\n");
    chat.ask("Go on.").await;
    assert_like(&app.model.last().prompt, matching(r"brought back .*a\.txt"));
}

#[tokio::test]
async fn an_undo_is_refused_while_a_turn_runs_a_second_time_and_for_an_unknown_turn() {
    let (app, chat) = start().await;
    let id = play(&chat, [write("new.txt", "new\n")]).await;
    let undo_path = turn_path(&chat, &id, "undo");
    let hold = Hold::default();
    app.model.script([say("Wait").held(&hold)]);
    let running = chat.send("More.").await;
    app.api.request("POST", &undo_path, json!({})).await.assert_refused(409, "turn_running");
    hold.release();
    chat.finished(&running).await;

    app.api.request("POST", &turn_path(&chat, &id, "redo"), json!({})).await.assert_refused(409, "not_undone");
    let one = app.api.request("POST", &undo_path, json!({}));
    let other = app.api.request("POST", &undo_path, json!({}));
    let answers = tokio::join!(one, other);
    let mut statuses = [answers.0.status, answers.1.status];
    statuses.sort();
    assert_eq!(statuses, [200, 409]);
    let unknown_path = turn_path(&chat, "nothing", "undo");
    app.api.request("POST", &unknown_path, json!({})).await.assert_refused(404, "turn_not_found");
}

#[tokio::test]
async fn what_a_command_changed_before_it_was_stopped_can_be_undone() {
    let (app, chat) = start().await;
    app.model.script([shell("echo half > a.txt; echo waiting; sleep 600")]);
    let id = chat.send("Go on.").await;
    chat.printed("waiting").await;
    chat.cancel(&id).await;
    let turn = chat.finished(&id).await;
    assert_eq!(turn.events.iter().filter(|event| event["type"] == "turn.changes").count(), 1);
    assert_eq!(chat.all("turn.changes").await.len(), 1);
    assert_eq!(undo(&app, &chat, &id).await["reverted"], json!(["a.txt"]));
    assert_eq!(app.read("a.txt"), numbered(20));
}

#[tokio::test]
async fn a_diff_shows_nothing_of_a_file_that_may_not_be_read() {
    let (app, chat) = start().await;
    app.write("vault.txt", "old-hidden-value\n");
    app.write("rotate.sh", "echo new-hidden-value > vault.txt; echo open > a.txt\n");
    app.api.set_rules(json!({ "deny": ["Read(vault.txt)"], "allow": ["Unsandboxed(sh rotate.sh)"] })).await;
    let id = play(&chat, [call("Shell", json!({ "command": "sh rotate.sh", "unsandboxed": true }))]).await;
    let summary = app.api.get(&turn_path(&chat, &id, "changes")).await;
    assert_like(&summary["files"], json!([{ "diff": containing("+open") }, { "diff": containing("Not shown") }]));
    let views = [
        summary,
        app.api.get(&chat.path("/export?format=markdown")).await,
        app.api.get(&chat.path("/export?format=json")).await,
        preview_undo(&app, &chat, &id).await,
        chat.snapshot().await,
        Value::Array(chat.events().await),
    ];
    for view in views {
        assert!(!view.to_string().contains("hidden-value"), "{view}");
    }
}
