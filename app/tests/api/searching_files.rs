//! Grep and Glob see what git sees, and a name that exists means itself.

use crate::support::*;

#[tokio::test]
async fn grep_takes_a_glob_context_names_only_and_any_case() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.write("src/a.rs", "1\nPear\n3\n4\n5\npear\n");
    app.write("b.py", "pear\npear\n");
    let grep = async |more| chat.result_of("Grep", merged(json!({ "pattern": "pear" }), more)).await;
    assert_eq!(grep(json!({ "glob": "*.rs" })).await, "src/a.rs:6:pear\n");
    assert_eq!(grep(json!({ "glob": "!src/" })).await, "b.py:1:pear\nb.py:2:pear\n");
    assert_eq!(grep(json!({ "files_only": true })).await, "b.py\nsrc/a.rs\n");
    let expected = "src/a.rs-1-1\nsrc/a.rs:2:Pear\nsrc/a.rs-3-3\n--\nsrc/a.rs-5-5\nsrc/a.rs:6:pear\n";
    assert_eq!(grep(json!({ "path": "src", "ignore_case": true, "context": 1 })).await, expected);
    chat.play([say("See src/a.rs:1-3.")]).await;
    assert_like(&app.api.get(&chat.path("/citations")).await["citations"], json!([{ "state": "unchanged" }]));
}

#[tokio::test]
async fn what_git_tracks_is_searched_and_what_is_skipped_is_named() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.write(".gitignore", "lib/\n*.so\n");
    app.write(".ignore", "*\n");
    app.write("src/lib/tracked.py", "quince\n");
    app.write("src/lib/untracked.py", "quince\n");
    app.write(".venv/.gitignore", "# By the tool.\n*\n");
    app.write(".venv/lib/a.so", "medlar\n");
    app.write("../elsewhere/b.py", "quince\n");
    app.sh("git init -q; git add -f src/lib/tracked.py; ln -s ../elsewhere linked");

    let found = chat.result_of("Grep", json!({ "pattern": "quince" })).await;
    assert_like(&found, matching(r"^src/lib/tracked.py:1:quince\n\[Links to folders are not followed: linked\."));
    assert_like(&chat.result_of("Glob", json!({ "pattern": "src/*" })).await, json!("src/lib/"));
    assert_eq!(app.api.get("/ui/files?q=tracked.py").await["paths"], json!(["src/lib/tracked.py"]));
    let missed = chat.result_of("Grep", json!({ "pattern": "medlar" })).await;
    assert_like(&missed, containing("that git ignores, such as .venv, src/lib."));
    let named = chat.result_of("Grep", json!({ "pattern": "medlar", "path": ".venv" })).await;
    assert_eq!(named, ".venv/lib/a.so:1:medlar\n");
}

#[tokio::test]
async fn a_link_in_the_place_of_a_tracked_folder_leads_no_search_outside() {
    let app = TestApp::start().await;
    app.write("docs/a.txt", "inside\n");
    app.write("../elsewhere/a.txt", "outside\n");
    app.sh("git init -q; git add .; rm -r docs; ln -s ../elsewhere docs");
    assert_like(&app.chat().await.result_of("Grep", json!({ "pattern": "side" })).await, matching("^No matches"));
}

#[tokio::test]
async fn a_name_is_found_as_anyone_would_type_it() {
    let app = TestApp::start().await;
    app.auto_approve().await;
    let chat = app.chat().await;
    let names = [
        ("9.05\u{202f}AM.txt", "9.05 AM.txt"),
        ("cafe\u{301}/Ada’s.txt", "caf\u{e9}/Ada's.txt"),
        ("app/[id]/{a,b}[.txt", "app/[id]/{a,b}[.txt"),
        ("[slug].txt", "[slug].txt"),
        ("~/x.txt", "~/x.txt"),
    ];
    for (real, typed) in names {
        app.write(real, "old\n");
        let by_glob = call("Grep", json!({ "pattern": "old", "glob": typed }));
        let turn = chat.play([glob(typed), by_glob, read(typed), edit(typed, "old", "new")]).await;
        assert_like(&turn.tools[..2], json!([{ "result": real }, { "result": format!("{real}:1:old\n") }]));
        assert_eq!(app.read(real), "new\n");
    }
    app.write("9.05 AM.txt", "plain\n");
    assert_eq!(chat.result_of("Read", json!({ "path": "9.05 AM.txt" })).await, "1\tplain\n");
}

#[tokio::test]
async fn a_folder_at_the_start_of_greps_glob_means_itself() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.write(".gitignore", ".venv\n");
    for path in ["app/[id]/p.ts", "app/i/p.ts", ".venv/lib/a.py"] {
        app.write(path, "pear\n");
    }
    for (glob, found) in
        [("app/[id]/*.ts", "app/[id]/p.ts"), ("!app/[id]/", "app/i/p.ts"), (".venv/**/*.py", ".venv/lib/a.py")]
    {
        let listed = chat.result_of("Grep", json!({ "pattern": "pear", "glob": glob, "files_only": true })).await;
        assert_eq!(listed, format!("{found}\n"));
    }
}

#[tokio::test]
async fn outline_minds_the_class_in_a_name() {
    let app = TestApp::start().await;
    app.write("a.py", "class A:\n    def go(self): pass\nclass B:\n    def go(own): pass\n");
    let found = app.chat().await.result_of("Outline", json!({ "name": "B.go" })).await;
    assert_eq!(found, "a.py\n4-4\t    def go(own): pass\n");
}
