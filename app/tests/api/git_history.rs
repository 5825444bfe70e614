//! History: log, blame, the past of some lines, and a commit's diff.

use crate::support::*;

async fn start() -> (TestApp, Chat) {
    let app = TestApp::start().await;
    app.sh("git init -q; mkdir vault; printf 'a\\nwait(1)\\nc\\n' > old.py; echo KEY=hidden > .env
        printf 'hidden\\nkept\\nsame\\nsame too\\n' > vault/x; git add .; git commit -qm Start
        git mv old.py a.py; git rm -q .env; git commit -qm Rename
        sed -i 's/(1)/(30)/' a.py; echo more >> vault/x; git commit -qam 'Wait longer' -m 'The proxy is slow.'");
    let chat = app.chat().await;
    app.api.patch(&chat.path(""), json!({ "mode": "ask" })).await;
    (app, chat)
}

#[tokio::test]
async fn it_says_why_a_line_is_there_even_in_a_file_with_changes() {
    let (app, chat) = start().await;
    let log = chat.result_of("History", json!({ "path": "a.py" })).await;
    assert_like(&log, matching(r"^\w+ [\d-]+ Ada: Wait longer\n.*Rename\n.*Start\n$"));
    app.write("a.py", "new\nnewer\na\nwait(30)\nc\n");
    let traced = chat.result_of("History", json!({ "path": "a.py", "start_line": 4 })).await;
    let expected = r"(?s)^\w{10} Ada: Wait longer\n4\twait\(30\)\n.*The proxy is slow.*-wait\(1\)\n\+wait\(30\).*Start";
    assert_like(&traced, matching(expected));
    let fresh = chat.result_of("History", json!({ "path": "a.py", "start_line": 1, "end_line": 2 })).await;
    assert_eq!(fresh, "Not committed yet\n1\tnew\n2\tnewer\n");
    chat.play([say("See a.py:4.")]).await;
    assert_like(&app.api.get(&chat.path("/citations")).await["citations"], json!([{ "state": "unchanged" }]));
    let shown = chat.result_of("History", json!({ "commit": "HEAD", "path": "a.py" })).await;
    assert_like(&shown, matching(r"(?s)^commit .*The proxy is slow.*\+wait\(30\)\n c\n$"));
    assert_like(
        &chat.result_of("History", json!({ "commit": "HEAD~1..HEAD" })).await,
        matching("^[^\n]*Wait longer\n$"),
    );
}

#[tokio::test]
async fn it_shows_nothing_that_the_rules_keep_from_read() {
    let (app, chat) = start().await;
    app.sh("git mv vault/x open; sed -i s/hidden/clean/ open; git commit -qam Open");
    app.api.set_rules(json!({ "deny": ["Read(vault/**)"] })).await;
    let blob = app.sh("git rev-parse HEAD~3:.env");
    let attempts = json!([
        { "commit": "HEAD~3" }, { "commit": "HEAD~2" }, { "commit": "HEAD" }, { "commit": "HEAD~3:.env" },
        { "commit": blob }, { "commit": "--output=made" }, { "commit": "HEAD~3", "path": "vault/x" },
        { "path": "open", "start_line": 1, "end_line": 4 },
    ]);
    for arguments in list(&attempts) {
        assert!(!chat.result_of("History", arguments.clone()).await.contains("hidden"), "{arguments}");
    }
    assert_like(
        &chat.result_of("History", json!({ "commit": "HEAD~3" })).await,
        matching(r"(?s)Not shown: 2 files.*\+wait"),
    );
    assert!(!app.exists("made"));
}

#[tokio::test]
async fn neither_it_nor_the_first_look_at_the_work_tree_runs_what_the_config_names() {
    let (app, chat) = start().await;
    app.sh(r#"printf '#!/bin/sh\ntouch %s/ran\ncat\n' "$PWD" > ../program; chmod +x ../program
        who='A <a@b> 1 +0000'
        printf "tree %s\nparent %s\nauthor $who\ncommitter $who\ngpgsig -----BEGIN PGP SIGNATURE-----\n\nSigned\n" \
            $(git rev-parse HEAD^{tree} HEAD) | git hash-object -w -t commit --stdin | xargs git update-ref HEAD
        echo '* filter=own diff=own' | tee .gitattributes > .git/info/attributes; touch a.py
        for key in core.fsmonitor core.pager diff.external diff.own.textconv diff.own.command filter.own.clean \
            filter.own.process gpg.program; do git config $key "$PWD/../program"; done
        git config log.showSignature true; git config filter.own.required true
        git config blame.ignoreRevsFile "$PWD/../program""#);
    let calls = [
        json!({}),
        json!({ "commit": "HEAD" }),
        json!({ "commit": "HEAD~1" }),
        json!({ "path": "a.py", "start_line": 2 }),
    ];
    chat.play(calls.map(|arguments| call("History", arguments))).await;
    assert!(!app.exists("ran"));
}

#[tokio::test]
async fn lines_that_only_moved_keep_their_commit_and_a_wrong_path_is_an_error() {
    let (app, chat) = start().await;
    let block = "a_line_that_is_long_enough_to_be_told = from_any_other\n";
    app.write("b.py", format!("{block}1\n2\n3\n"));
    app.sh("git add .; git commit -qm Write");
    app.write("b.py", format!("1\n2\n3\n{block}"));
    app.sh("git commit -qam Move");
    let traced = chat.result_of("History", json!({ "path": "b.py", "start_line": 4 })).await;
    assert_like(&traced, matching(r"^\w{10} Ada: Write\n"));
    assert_eq!(chat.run_call(call("History", json!({ "path": "c.py" }))).await["status"], "error");
}
