//! A turn's commands share one sandbox, for as long as nobody could tell it from a new one.

use crate::support::undoing::undo;
use crate::support::*;

/// The shell is the second process of a sandbox that has run nothing before.
const AGE: &str = "if [ $$ = 2 ]; then echo new; else echo used; fi";

fn outputs(turn: &Turn) -> Vec<&str> {
    turn.tools.iter().map(|tool| text(&tool["result"]).trim_end_matches("[Exit code 0]").trim_end()).collect()
}

#[tokio::test]
async fn it_lasts_for_a_turn_and_each_command_has_its_own_output_and_exit_code() {
    let app = TestApp::start().await;
    app.auto_approve().await;
    let chat = app.chat().await;
    let commands = [AGE, "printf partial; export LEFT=1; exit 7", "echo ${LEFT-unset}; cat", AGE];
    let turn = chat.run(commands.map(shell)).await;
    assert_eq!(outputs(&turn), ["new", "partial\n[Exit code 7]", "unset", "used"]);
    assert_eq!(outputs(&chat.play([shell(AGE)]).await), ["new"]);
}

#[tokio::test]
async fn a_command_that_leaves_anything_behind_is_its_sandboxs_last() {
    let app = TestApp::start().await;
    app.auto_approve().await;
    for command in [
        "touch ~/.config/left",
        "touch /dev/shm/left",
        "sleep 100 &",
        "kill 1",
        "renice -n 5 -p 1",
        "perl -MFcntl -e 'fcntl(STDOUT, F_SETFL, O_NONBLOCK)'",
    ] {
        let turn = app.chat().await.run([shell(command), shell(AGE)]).await;
        assert_eq!(outputs(&turn)[1], "new", "{command}");
    }
}

#[tokio::test]
async fn a_secret_that_is_replaced_or_made_between_two_commands_is_hidden_from_the_second() {
    let app = TestApp::start().await;
    app.api.set_rules(json!({ "allow": ["Shell"] })).await;
    app.write(".env", "KEY=first\n");
    app.write("look", "if [ $$ = 2 ]; then echo new; fi; cat .env* 2>/dev/null; true");
    for change in
        ["echo KEY=second > new; mv new .env", "ln .env new; rm .env; mv new .env", "echo KEY=third > .env.local"]
    {
        let root = app.path("");
        let second = deciding(move |_| {
            assert!(
                std::process::Command::new("sh").args(["-c", change]).current_dir(&root).status().unwrap().success()
            );
            shell("sh look")
        });
        let turn = app.chat().await.play([shell("true"), second]).await;
        assert!(outputs(&turn)[1].starts_with("new") && !outputs(&turn)[1].contains("KEY="), "{:?}", outputs(&turn));
    }
}

#[tokio::test]
async fn what_a_later_command_writes_is_undone_too() {
    let app = TestApp::start().await;
    app.auto_approve().await;
    app.write("a.txt", "before\n");
    let chat = app.chat().await;
    let turn = chat.play([shell("true"), shell(&format!("{AGE}; echo after > a.txt"))]).await;
    assert_eq!((outputs(&turn)[1], &*app.read("a.txt")), ("used", "after\n"));
    undo(&app, &chat, &turn.id).await;
    assert_eq!(app.read("a.txt"), "before\n");
}
