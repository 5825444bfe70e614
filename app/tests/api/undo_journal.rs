//! Undo takes back what the turn's own processes did, however they did it, and nothing else.

use crate::support::undoing::*;
use crate::support::*;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

async fn start() -> (TestApp, Chat) {
    let app = TestApp::start().await;
    app.write(".gitignore", ".env\n*.db\n/data/\n/dist/\nnode_modules/\n");
    app.write("a.txt", numbered(20));
    app.write("b.txt", numbered(20));
    app.write("src/deep/c.txt", "charlie\n");
    app.auto_approve().await;
    let chat = app.chat().await;
    (app, chat)
}

/// A command that names `.git` or a place outside the workspace would ask first, and one in a file does not.
fn as_script(app: &TestApp, script: &str) -> String {
    app.write("node_modules/script.sh", script);
    "bash node_modules/script.sh".to_owned()
}

#[tokio::test]
async fn writes_are_undone_whatever_call_made_them() {
    let (app, chat) = start().await;
    let python = |code: &str| format!("python3 -c 'import mmap, os; {code}'");
    let commands = [
        python(r#"file = open("a.txt", "r+b"); mmap.mmap(file.fileno(), 0)[:4] = b"LINE""#),
        python(r#"os.truncate("a.txt", 3)"#),
        python(r#"os.fchmod(os.open("a.txt", os.O_RDONLY), 0o700)"#),
        python(r#"os.unlink("c.txt", dir_fd=os.open("src/deep", os.O_RDONLY))"#),
        "exec 3< a.txt; echo reopened >> /proc/self/fd/3".to_owned(),
        "cd src/deep; (echo late > ../../b.txt &); sleep 0.2".to_owned(),
        "ln -s $PWD/src /tmp/way; echo around > /tmp/way/deep/c.txt".to_owned(),
        "tar -cf /tmp/all.tar src; rm -r src; mkdir to; tar -xf /tmp/all.tar -C to".to_owned(),
        "cp a.txt /tmp/copy; echo more >> /tmp/copy; mv /tmp/copy b.txt".to_owned(),
        "mkdir -p empty/within".to_owned(),
    ];
    for command in commands {
        assert_round_trip(&app, &chat, [shell(&as_script(&app, &command))]).await;
    }
}

#[tokio::test]
async fn a_write_through_a_link_is_undone_under_each_name() {
    let (app, chat) = start().await;
    fs::hard_link(app.path("a.txt"), app.path("twin.txt")).unwrap();
    symlink("b.txt", app.path("pointer")).unwrap();
    let reverted = assert_round_trip(&app, &chat, [shell("echo more | tee -a twin.txt pointer")]).await;
    assert_eq!(reverted, ["a.txt", "b.txt", "twin.txt"]);
}

#[tokio::test]
async fn a_folders_mode_comes_back() {
    let (app, chat) = start().await;
    let mode = || fs::metadata(app.path("src/deep")).unwrap().permissions().mode();
    let before = mode();
    let id = play(&chat, [shell("chmod 500 src/deep")]).await;
    assert_eq!(undo(&app, &chat, &id).await["reverted"], json!(["src/deep/"]));
    assert_eq!(mode(), before);
}

#[tokio::test]
async fn what_the_user_saves_while_a_command_runs_stays() {
    let (app, chat) = start().await;
    let paused = pause(&app, &chat, "echo agent >> a.txt", "echo agent > made.txt").await;
    app.write("b.txt", "mine\n");
    app.write("notes.txt", "mine\n");
    fs::remove_file(app.path("src/deep/c.txt")).unwrap();
    let id = paused.finish().await;
    assert_eq!(
        undo(&app, &chat, &id).await,
        json!({ "reverted": ["a.txt", "made.txt"], "conflicts": [], "unsaved": [] })
    );
    assert_eq!([app.read("b.txt"), app.read("notes.txt")], ["mine\n", "mine\n"]);
    assert!(!app.exists("src/deep/c.txt"));
}

#[tokio::test]
async fn a_file_that_the_user_wrote_after_the_command_did_is_a_conflict_however_it_was_saved() {
    let (app, chat) = start().await;
    let paused = pause(&app, &chat, "echo agent | tee -a a.txt b.txt made.txt", "true").await;
    app.write("a.txt", format!("mine\n{}", app.read("a.txt")));
    app.write("b.txt~", format!("mine\n{}", app.read("b.txt")));
    fs::rename(app.path("b.txt~"), app.path("b.txt")).unwrap();
    app.write("made.txt", "mine\n");
    let id = paused.finish().await;
    let before = contents(&app.path(""));
    assert_like(&undo(&app, &chat, &id).await, json!({ "reverted": [], "conflicts": ["a.txt", "b.txt", "made.txt"] }));
    assert_eq!(contents(&app.path("")), before);
}

#[tokio::test]
async fn what_the_user_wrote_before_the_command_did_stays_in_the_file() {
    let (app, chat) = start().await;
    let paused = pause(&app, &chat, "true", "echo agent >> a.txt").await;
    app.write("a.txt", "mine\n");
    let id = paused.finish().await;
    assert_eq!(undo(&app, &chat, &id).await["reverted"], json!(["a.txt"]));
    assert_eq!(app.read("a.txt"), "mine\n");
}

#[tokio::test]
async fn small_ignored_files_come_back_and_build_output_is_not_mentioned() {
    let (app, chat) = start().await;
    app.write(".env", "KEY=made-up\n");
    app.write("dev.db", "rows");
    app.write("data/upload.csv", "1,2\n");
    app.write("dist/bundle.js", "built");
    for number in 0..3000 {
        app.write(&format!("node_modules/package/{number}.js"), "");
    }
    app.api.set_rules(json!({ "allow": ["Unsandboxed(sh clean.sh)"] })).await;
    app.write("clean.sh", "rm -r node_modules dist data dev.db .env");
    let id = play(&chat, [call("Shell", json!({ "command": "sh clean.sh", "unsandboxed": true }))]).await;
    let expected = json!({ "reverted": [".env", "data/upload.csv", "dev.db"], "conflicts": [], "unsaved": [] });
    assert_eq!(undo(&app, &chat, &id).await, expected);
    assert_eq!(app.read(".env"), "KEY=made-up\n");
}

#[tokio::test]
async fn a_deny_rule_binds_what_a_command_creates() {
    let (app, chat) = start().await;
    app.api.set_rules(json!({ "deny": ["Write(*.exe)"] })).await;
    app.write("make.sh", "echo x > new.exe; mv a.txt src/a.exe; ln -s b.txt link.exe; echo x > fine.txt");
    let completion = chat.run_call(shell("sh make.sh")).await;
    assert_like(&completion["result"], containing("denied by the rule Write(*.exe)"));
    assert_eq!(
        ["new.exe", "src/a.exe", "link.exe", "a.txt", "fine.txt"].map(|path| app.exists(path)),
        [false, false, false, true, true]
    );
}

#[tokio::test]
async fn a_nested_repositorys_hook_is_not_in_force_even_if_the_server_stops_first() {
    let (app, chat) = start().await;
    let plant = "git init -q src/deep/inner; echo 'echo planted' > src/deep/inner/.git/hooks/pre-commit; \
        git -C src/deep/inner config core.fsmonitor planted; echo 'api: {}' > src/codumentor.yaml";
    pause(&app, &chat, &as_script(&app, plant), "true").await;
    assert!(!app.exists("src/deep/inner/.git/hooks/pre-commit"));
    app.stop().await;
    app::server::set_aside_planted(&app.data_path(""), &app.data_path(""));
    let config = fs::read_to_string(app.path("src/deep/inner/.git/config")).unwrap_or_default();
    assert!(!config.contains("planted"), "{config}");
    assert!(!app.exists("src/codumentor.yaml"));
}

#[tokio::test]
async fn a_file_that_conflicted_in_a_redo_can_be_redone_later() {
    let (app, chat) = start().await;
    let id = play(&chat, [shell("sed -i 's/line 5/agent/' a.txt b.txt")]).await;
    let after = contents(&app.path(""));
    undo(&app, &chat, &id).await;
    app.write("a.txt", numbered(20).replace("line 5", "mine"));
    assert_like(&redo(&app, &chat, &id).await, json!({ "reverted": ["b.txt"], "conflicts": ["a.txt"] }));
    let snapshot = chat.snapshot().await;
    assert_like(&list(&snapshot["items"]).last().unwrap()["undone"], json!({ "reverted": ["a.txt"] }));

    app.write("a.txt", numbered(20));
    assert_eq!(undo(&app, &chat, &id).await["reverted"], json!(["b.txt"]));
    assert_eq!(redo(&app, &chat, &id).await["reverted"], json!(["a.txt", "b.txt"]));
    assert_eq!(contents(&app.path("")), after);
}

#[tokio::test]
async fn a_file_that_another_program_holds_open_is_not_reverted_unasked() {
    let (app, chat) = start().await;
    let mut database = fs::File::create(app.path("dev.db")).unwrap();
    let paused = pause(&app, &chat, "exec 3>> dev.db", "true").await;
    std::io::Write::write_all(&mut database, b"the user's row").unwrap();
    let id = paused.finish().await;
    assert_like(&undo(&app, &chat, &id).await, json!({ "reverted": [], "unknown": ["dev.db"] }));
    assert_eq!(app.read("dev.db"), "the user's row");
}

#[tokio::test]
async fn a_small_file_that_a_wrong_redirect_made_large_comes_back() {
    let (app, chat) = start().await;
    let id = play(&chat, [shell("truncate -s 11M a.txt")]).await;
    assert_eq!(undo(&app, &chat, &id).await["reverted"], json!(["a.txt"]));
    assert_eq!(app.read("a.txt"), numbered(20));
}

#[tokio::test]
async fn the_archive_of_a_folder_that_was_too_large_to_keep_stays() {
    let (app, chat) = start().await;
    for number in 0..2001 {
        app.write(&format!("data/{number}"), "");
    }
    let id = play(&chat, [shell("tar -cf kept.tar data && rm -r data")]).await;
    assert_like(&undo(&app, &chat, &id).await["unsaved"], json!([containing("data (part"), containing("only copy")]));
    assert!(app.exists("kept.tar"));
}

#[tokio::test]
async fn a_python_environment_is_passed_over_unless_it_is_someones_folder_too() {
    let (app, chat) = start().await;
    let command = "mkdir env; touch {env,src}/pyvenv.cfg; mkdir env/lib; touch env/lib/x.py; echo x > src/deep/c.txt";
    let id = play(&chat, [shell(command)]).await;
    assert_eq!(undo(&app, &chat, &id).await["reverted"], json!(["src/deep/c.txt", "src/pyvenv.cfg"]));
}

#[tokio::test]
async fn a_repository_can_be_copied_but_a_config_that_names_a_program_is_set_aside() {
    let (app, chat) = start().await;
    let command = "git init -q one && cp -r one two && rm one/.git/config \
        && printf '[core]\\nfsmonitor = planted\\n' > one/.git/config";
    play(&chat, [shell(&as_script(&app, command))]).await;
    assert!(app.exists("two/.git/config") && !app.exists("one/.git/config"));
}

#[tokio::test]
async fn a_folder_that_holds_a_repository_is_not_moved_back_without_it() {
    let (app, chat) = start().await;
    app.write("src/deep/.git/HEAD", "ref: refs/heads/main\n");
    app.api.set_rules(json!({ "allow": ["Unsandboxed(mv src lib)"] })).await;
    // It counts as older than the command once the clock of file times has moved on.
    tokio::time::sleep(std::time::Duration::from_millis(30)).await;
    let id = play(&chat, [call("Shell", json!({ "command": "mv src lib", "unsandboxed": true }))]).await;
    assert_like(&undo(&app, &chat, &id).await, json!({ "reverted": [], "unsaved": [containing("src to lib")] }));
    assert!(app.exists("lib/deep/c.txt"));
}

#[tokio::test]
async fn a_file_that_was_redone_by_hand_is_undone_again_with_the_rest() {
    let (app, chat) = start().await;
    let id = play(&chat, [shell("echo agent | tee a.txt b.txt")]).await;
    undo(&app, &chat, &id).await;
    app.write("a.txt", "agent\n");
    redo(&app, &chat, &id).await;
    assert_eq!(undo(&app, &chat, &id).await["reverted"], json!(["a.txt", "b.txt"]));
    assert_eq!(app.read("a.txt"), numbered(20));
}

#[tokio::test]
async fn undo_leaves_what_was_written_into_git() {
    let (app, chat) = start().await;
    let asking = chat.asking(write(".git/info/note", "x")).await;
    asking.answer("allow_once").await;
    chat.finished(&asking.turn_id).await;
    assert_like(&undo(&app, &chat, &asking.turn_id).await, json!({ "reverted": [], "conflicts": [".git/info/note"] }));
}

#[tokio::test]
async fn a_database_is_left_whole_while_it_is_in_use_or_one_of_its_files_conflicts() {
    let (app, chat) = start().await;
    app.write("dev.db", "\0rows");
    app.write("dev.db-wal", "\0log");
    let id = play(&chat, [shell("echo x >> dev.db; rm dev.db-wal; touch dev.db-shm")]).await;
    let left_whole = json!({ "reverted": [], "conflicts": ["dev.db", "dev.db-wal"], "unsaved": [] });
    let in_use = fs::File::options().append(true).open(app.path("dev.db")).unwrap();
    assert_eq!(undo(&app, &chat, &id).await, left_whole);
    drop(in_use);
    app.write("dev.db", "\0the user's rows");
    assert_eq!(undo(&app, &chat, &id).await, left_whole);
}

#[tokio::test]
async fn a_repository_that_the_sandbox_let_be_half_removed_is_listed() {
    let (app, chat) = start().await;
    for part in ["HEAD", "config", "objects/commit", "refs/main"] {
        app.write(&format!("src/deep/.git/{part}"), "");
    }
    tokio::time::sleep(std::time::Duration::from_millis(30)).await;
    let id = play(&chat, [shell("rm -rf src/deep; true")]).await;
    assert_like(&undo(&app, &chat, &id).await["unsaved"], json!([containing("src/deep/.git")]));
}

#[tokio::test]
async fn a_cache_that_was_marked_under_another_name_is_passed_over() {
    let (app, chat) = start().await;
    let id = play(&chat, [shell("mkdir draft; touch draft/CACHEDIR.TAG; mv draft out; touch out/built made")]).await;
    assert_eq!(undo(&app, &chat, &id).await, json!({ "reverted": ["made"], "conflicts": [], "unsaved": [] }));
}

#[tokio::test]
async fn what_the_user_wrote_stays_when_the_command_moves_it_on() {
    let (app, chat) = start().await;
    let paused = pause(&app, &chat, "mv src lib", "mv lib last").await;
    app.write("lib/deep/c.txt", "mine\n");
    let id = paused.finish().await;
    assert_eq!(undo(&app, &chat, &id).await["conflicts"], json!(["last/deep/c.txt"]));
    assert_eq!(app.read("last/deep/c.txt"), "mine\n");
}

#[tokio::test]
async fn what_the_user_writes_where_the_command_has_moved_a_folder_away_stays() {
    let (app, chat) = start().await;
    let paused = pause(&app, &chat, "mv src lib", "true").await;
    app.write("src/deep/c.txt", "mine\n");
    let id = paused.finish().await;
    assert_eq!(undo(&app, &chat, &id).await["unknown"], json!(["src/deep/c.txt"]));
    assert_eq!(app.read("src/deep/c.txt"), "mine\n");
}

#[tokio::test]
async fn a_file_moved_over_another_and_edited_stays_while_it_cannot_go_back() {
    let in_one_call = vec![shell("mv old mid && mv mid new && sed -i s/draft/final/ new")];
    let in_three_calls = vec![shell("mv old mid"), shell("mv mid new"), shell("sed -i s/draft/final/ new")];
    for steps in [in_one_call, in_three_calls] {
        let (app, chat) = start().await;
        app.write("old", "my draft\n");
        app.write("new", "replaced\n");
        let id = play(&chat, steps).await;
        app.write("old", "taken\n");
        assert_like(&undo(&app, &chat, &id).await, json!({ "reverted": [], "conflicts": ["new", "old"] }));
        assert_eq!(app.read("new"), "my final\n");

        std::fs::remove_file(app.path("old")).unwrap();
        assert_like(&undo(&app, &chat, &id).await, json!({ "reverted": ["new", "old"], "conflicts": [] }));
        app.write("new", "taken\n");
        assert_like(&redo(&app, &chat, &id).await, json!({ "reverted": [], "conflicts": ["new", "old"] }));
        assert_eq!(app.read("old"), "my draft\n");
    }
}

#[tokio::test]
async fn a_file_too_large_to_keep_is_not_replaced_by_what_it_was_moved_over() {
    let (app, chat) = start().await;
    app.write("dump", vec![b'x'; 11_000_000]);
    app.write("current", "small\n");
    let id = play(&chat, [shell("mv dump current")]).await;
    assert_like(&undo(&app, &chat, &id).await["unsaved"], json!([containing("dump"), containing("only copy")]));
    assert_eq!(app.read("current").len(), 11_000_000);
}
