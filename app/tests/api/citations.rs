//! A citation is checked against what the agent saw, and later against the file.

use crate::support::*;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use protocol::encode;
use std::fs;
use std::os::unix::fs::symlink;

fn statements() -> String {
    numbered(30).replace("line", "statement number")
}

async fn start() -> (TestApp, Chat) {
    let app = TestApp::start().await;
    for path in ["src/a.rs", "src/one/mod.rs", "src/two/mod.rs", "Makefile"] {
        app.write(path, statements());
    }
    app.auto_approve().await;
    let chat = app.chat().await;
    (app, chat)
}

async fn listed(app: &TestApp, chat: &Chat) -> Vec<Value> {
    list(&app.api.get(&chat.path("/citations")).await["citations"]).to_vec()
}

/// Each citation as `path:start-end state`.
async fn states(app: &TestApp, chat: &Chat) -> Vec<String> {
    let mut states = Vec::new();
    for citation in listed(app, chat).await {
        let path = text(&citation["path"]);
        let state = text(&citation["state"]);
        states.push(format!("{path}:{}-{} {state}", citation["start_line"], citation["end_line"]));
    }
    states
}

async fn detail(app: &TestApp, chat: &Chat, index: usize) -> Value {
    let citation = listed(app, chat).await.remove(index);
    let message_id = encode(text(&citation["message_id"]));
    let label = encode(text(&citation["label"]));
    app.api.get(&chat.path(&format!("/citation?message_id={message_id}&label={label}"))).await
}

/// Does `work` while a page answers every call on the local folder with a file that holds `content`.
async fn with_page<T>(app: &TestApp, chat: &Chat, content: &str, work: impl Future<Output = T>) -> T {
    tokio::select! {
        () = act_as_page(app, chat, content) => unreachable!("the page never stops"),
        outcome = work => outcome,
    }
}

async fn act_as_page(app: &TestApp, chat: &Chat, content: &str) {
    loop {
        let work = app.api.post(&chat.path("/folder/jobs"), json!({})).await;
        if let Some(id) = work["job"]["id"].as_str() {
            app.api.put(&chat.path(&format!("/folder/jobs/{id}")), json!({ "base64": STANDARD.encode(content) })).await;
        }
    }
}

#[tokio::test]
async fn only_lines_that_the_agent_saw_all_of_them_and_in_this_conversation_are_unchanged() {
    let (app, chat) = start().await;
    app.chat().await.play([read("src/a.rs"), say("Done.")]).await;
    let answer = say("src/a.rs:5, `src/a.rs:6-10`, src/a.rs:9-11, src/a.rs:20, src/a.rs:31, src/a.rs:0 and no.rs:1.");
    chat.play([read_lines("src/a.rs", 5, 6), answer]).await;
    let expected = [
        "src/a.rs:5-5 unchanged",
        "src/a.rs:6-10 unchanged",
        "src/a.rs:9-11 unread",
        "src/a.rs:20-20 unread",
        "src/a.rs:31-31 missing",
        "src/a.rs:0-0 missing",
        "no.rs:1-1 missing",
    ];
    assert_eq!(states(&app, &chat).await, expected);
    assert_like(&detail(&app, &chat, 4).await["citation"]["note"], containing("30 lines"));
}

#[tokio::test]
async fn reading_after_the_answer_does_not_make_its_citation_seen() {
    let (app, chat) = start().await;
    chat.play([say("See src/a.rs:3.")]).await;
    chat.play([read("src/a.rs"), say("Done.")]).await;
    chat.play([say("See src/a.rs:3.")]).await;
    assert_eq!(states(&app, &chat).await, ["src/a.rs:3-3 unread", "src/a.rs:3-3 unchanged"]);
}

#[tokio::test]
async fn an_answer_that_is_stopped_has_its_citations_checked() {
    let (app, chat) = start().await;
    chat.play([read_lines("src/a.rs", 5, 6), say("Done.")]).await;
    let id = chat.busy(say("See src/a.rs:5 and src/a.rs:20, which")).await.id;
    chat.cancel(&id).await;
    assert_eq!(chat.finished(&id).await.end["type"], "turn.cancelled");
    assert_eq!(states(&app, &chat).await, ["src/a.rs:5-5 unchanged", "src/a.rs:20-20 unread"]);
}

#[tokio::test]
async fn times_addresses_ports_and_code_blocks_are_not_citations() {
    let (app, chat) = start().await;
    let paragraphs = [
        "At 12:30 on localhost:3000, `db.internal:5432`, 127.0.0.1:80 and https://example.org/src/a.rs:3, 16:9.",
        "```\nsrc/a.rs:4\n```",
        "But Makefile:2, **src/a.rs:5:9** and 见src/a.rs:6–7。",
    ];
    chat.play([say(&paragraphs.join("\n\n"))]).await;
    assert_eq!(each(&listed(&app, &chat).await, "label"), json!(["Makefile:2", "src/a.rs:5", "src/a.rs:6–7"]));
}

#[tokio::test]
async fn a_bare_name_resolves_if_one_file_has_it_or_if_the_agent_read_only_one_of_them() {
    let (app, chat) = start().await;
    chat.play([say("a.rs:1, mod.rs:1 and two/mod.rs:1")]).await;
    let answer = format!("mod.rs:2, ./src/one/mod.rs:3 and {}:4", app.path("src/one/mod.rs").display());
    chat.play([read("./src/one/mod.rs"), say(&answer)]).await;
    let expected = [
        "src/a.rs:1-1 unread",
        "mod.rs:1-1 missing",
        "src/two/mod.rs:1-1 unread",
        "src/one/mod.rs:2-2 unchanged",
        "src/one/mod.rs:3-3 unchanged",
        "src/one/mod.rs:4-4 unchanged",
    ];
    assert_eq!(states(&app, &chat).await, expected);
    assert_eq!(listed(&app, &chat).await[1]["note"], "2 files have that name");
}

#[tokio::test]
async fn odd_paths_links_line_ends_and_encodings_are_cited_like_any_other() {
    let (app, chat) = start().await;
    let wide: Vec<u8> = "\u{feff}é\r\ntwo\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    app.write("app/[id]/my page.tsx", "one\ntwo");
    app.write("文档/说明.md", "一\n二\n");
    app.write("crlf.c", "\u{feff}one\r\ntwo\r\n");
    app.write("wide.txt", wide);
    app.write("long.js", format!("{}\n\ttwo\t2\n", "x".repeat(5000)));
    symlink("src/a.rs", app.path("link.rs")).unwrap();
    let paths = ["app/[id]/my page.tsx", "文档/说明.md", "crlf.c", "wide.txt", "long.js", "link.rs"];
    let answer = paths.map(|path| format!("`{path}:1-2`")).join(" ");
    chat.play(paths.map(read).into_iter().chain([say(&answer)])).await;
    let resolved = ["app/[id]/my page.tsx", "文档/说明.md", "crlf.c", "wide.txt", "long.js", "src/a.rs"];
    assert_eq!(states(&app, &chat).await, resolved.map(|path| format!("{path}:1-2 unchanged")));
    app.write("long.js", format!("{}y\n\ttwo\t2\n", "x".repeat(4999)));
    assert_eq!(states(&app, &chat).await[4], "long.js:1-2 changed");
}

#[tokio::test]
async fn a_citation_follows_its_code_shows_then_and_now_and_outlasts_a_restart() {
    let (app, chat) = start().await;
    let then = "statement number 10\nstatement number 11";
    chat.play([read("src/a.rs"), say("See src/a.rs:10-11.")]).await;
    app.restart().await;
    app.write("src/a.rs", format!("new\nnew\n{}", statements()));
    assert_eq!(states(&app, &chat).await, ["src/a.rs:12-13 moved"]);
    let cited = format!("{then}\n");
    app.write("src/a.rs", format!("{}{cited}", statements().replace(&cited, "")));
    assert_eq!(states(&app, &chat).await, ["src/a.rs:29-30 moved"]);

    app.write("src/a.rs", format!("new\n{}", statements().replace("number 11", "number  11")));
    let now = "statement number 10\nstatement number  11";
    let changed = json!({ "state": "changed", "start_line": 11, "end_line": 12 });
    assert_like(&detail(&app, &chat, 0).await, json!({ "citation": changed, "then": then, "now": now }));
    app.write("src/a.rs", "");
    assert_like(&detail(&app, &chat, 0).await, json!({ "citation": { "state": "changed" }, "then": then }));
    fs::remove_file(app.path("src/a.rs")).unwrap();
    let missing = json!({ "citation": { "state": "missing" }, "then": then, "now": null });
    assert_like(&detail(&app, &chat, 0).await, missing);
    app.write("src/a.rs", statements());
    assert_eq!(states(&app, &chat).await, ["src/a.rs:10-11 unchanged"]);
}

#[tokio::test]
async fn an_edited_line_is_changed_though_its_old_text_stands_elsewhere_too() {
    let (app, chat) = start().await;
    let code = "fn a() -> bool {\n    check();\n    true\n}\n\nfn b() -> bool {\n    true\n}\n";
    app.write("b.rs", code);
    chat.play([read("b.rs"), say("See b.rs:3.")]).await;
    app.write("b.rs", code.replacen("true", "false", 1));
    assert_eq!(states(&app, &chat).await, ["b.rs:3-3 changed"]);
}

#[tokio::test]
async fn a_change_between_the_reading_and_the_answer_is_caught() {
    let (app, chat) = start().await;
    let source = app.path("src/a.rs");
    let makefile = app.path("Makefile");
    let answer = deciding(move |_| {
        fs::write(&source, statements().replace("number 3\n", "other\n")).unwrap();
        fs::write(&makefile, statements().replace("number 25\n", "number 2\n")).unwrap();
        say("src/a.rs:3 and Makefile:24-25")
    });
    chat.play([read("src/a.rs"), shell("cat Makefile"), answer]).await;
    assert_eq!(states(&app, &chat).await, ["src/a.rs:3-3 changed", "Makefile:24-25 unread"]);
}

#[tokio::test]
async fn grep_and_outline_show_only_the_lines_that_they_print() {
    let (app, chat) = start().await;
    app.write("b.py", "def first():\n    return 1\n");
    let steps = [
        call("Grep", json!({ "pattern": "number 17$" })),
        call("Outline", json!({ "path": "b.py" })),
        say("src/a.rs:17, src/a.rs:18, b.py:1 and b.py:1-2"),
    ];
    chat.play(steps).await;
    assert_eq!(each(&listed(&app, &chat).await, "state"), json!(["unchanged", "unread", "unchanged", "unread"]));
}

#[tokio::test]
async fn the_agent_has_seen_what_it_wrote_and_knows_where_its_edit_moved_the_rest() {
    let (app, chat) = start().await;
    let steps = [
        read_lines("src/a.rs", 20, 2),
        edit("src/a.rs", "number 5\n", "five\nsix\n"),
        read("Makefile"),
        write("Makefile", "all:\n"),
        say("src/a.rs:5-6, src/a.rs:21-22, src/a.rs:20, Makefile:1 and Makefile:2"),
    ];
    chat.play(steps).await;
    let expected = json!(["unchanged", "unchanged", "unread", "unchanged", "missing"]);
    assert_eq!(each(&listed(&app, &chat).await, "state"), expected);
}

#[tokio::test]
async fn a_command_shows_the_lines_that_it_prints() {
    let (app, chat) = start().await;
    let steps = [
        shell("sed -n 3,5p src/a.rs"),
        shell("cat -n src/a.rs | sed -n 10,12p"),
        shell("grep -Hn 'number 20' src/a.rs"),
        say("src/a.rs:3-5, src/a.rs:10-12, src/a.rs:20 and src/a.rs:5-6"),
    ];
    chat.play(steps).await;
    assert_eq!(each(&listed(&app, &chat).await, "state"), json!(["unchanged", "unchanged", "unchanged", "unread"]));
}

#[tokio::test]
async fn a_message_of_a_compiler_about_a_line_is_not_taken_for_the_line() {
    let (app, chat) = start().await;
    let compile = shell(r"printf 'src/a.rs:%s:5: warning: unused\n' 2 9");
    chat.play([read_lines("src/a.rs", 1, 5), compile, say("src/a.rs:2 and src/a.rs:9")]).await;
    assert_eq!(states(&app, &chat).await, ["src/a.rs:2-2 unchanged", "src/a.rs:9-9 unread"]);
}

#[tokio::test]
async fn a_file_in_the_local_folder_can_be_cited() {
    let (app, chat) = start().await;
    app.api.put(&chat.path("/folder"), json!({ "name": "project" })).await;
    let cite = async {
        chat.play([read("@local/lib/own.py"), say("See `@local/lib/own.py:2` and own.py:3.")]).await;
        states(&app, &chat).await
    };
    let at_first = with_page(&app, &chat, &statements(), cite).await;
    assert_eq!(at_first, ["@local/lib/own.py:2-2 unchanged", "@local/lib/own.py:3-3 unchanged"]);
    let later = with_page(&app, &chat, &format!("new\n{}", statements()), states(&app, &chat)).await;
    assert_eq!(later, ["@local/lib/own.py:3-3 moved", "@local/lib/own.py:4-4 moved"]);
    app.api.put(&chat.path("/folder"), json!({ "name": null })).await;
    assert_eq!(states(&app, &chat).await, ["@local/lib/own.py:2-2 unchecked", "@local/lib/own.py:3-3 unchecked"]);
}

#[tokio::test]
async fn a_citation_shows_nothing_of_a_file_that_may_not_be_read() {
    let (app, chat) = start().await;
    app.write(".env", "statement number 1\n");
    app.write("../outside.txt", "statement number 1\n");
    symlink("src/a.rs", app.path("link.rs")).unwrap();
    chat.play([read("src/a.rs"), say("See src/a.rs:2.")]).await;
    app.api.set_rules(json!({ "auto_approve": false, "deny": ["Read(src/a.rs)"] })).await;
    chat.play([say("See link.rs:1, ./.env:1, ../outside.txt:1 and a.rs:3.")]).await;

    let citations = listed(&app, &chat).await;
    assert_like(&citations[0]["note"], containing("Read(src/a.rs)"));
    for (index, citation) in citations.iter().enumerate() {
        assert_eq!(citation["state"], "missing", "{citation}");
        let shown = detail(&app, &chat, index).await.to_string();
        assert!(!shown.contains("statement number"), "{shown}");
    }
    let export = app.api.get(&chat.path("/export")).await.to_string();
    assert!(!export.contains("statement number"), "{export}");
}

#[tokio::test]
async fn a_citation_that_no_answer_has_is_not_found() {
    let (app, chat) = start().await;
    let path = chat.path("/citation?message_id=none&label=a.rs:1");
    app.api.request("GET", &path, Value::Null).await.assert_refused(404, "citation_not_found");
}

#[tokio::test]
async fn odd_paths_are_cited_in_prose_and_a_bare_name_means_the_file_that_was_read() {
    let (app, chat) = start().await;
    let paths = ["pkg/__init__.py", "app/[id]/page.tsx", "routes/$id.tsx", "My Notes.md", "docs/Makefile"];
    for path in paths {
        app.write(path, statements());
    }
    let answer = say("See pkg/__init__.py:1, app/[id]/page.tsx:1, routes/$id.tsx:1, My Notes.md:1 and Makefile:1.");
    chat.play(paths.map(read).into_iter().chain([answer])).await;
    assert_eq!(states(&app, &chat).await, paths.map(|path| format!("{path}:1-1 unchanged")));
}

#[tokio::test]
async fn what_a_command_printed_of_one_file_does_not_vouch_for_its_twin() {
    let (app, chat) = start().await;
    chat.play([shell("cat src/one/mod.rs"), say("src/one/mod.rs:1-2 and src/two/mod.rs:1-2")]).await;
    assert_eq!(states(&app, &chat).await, ["src/one/mod.rs:1-2 unchanged", "src/two/mod.rs:1-2 unread"]);
}

#[tokio::test]
async fn the_newest_sighting_of_a_line_number_counts() {
    for search in [shell("grep -n 'number 16$' src/a.rs"), call("Grep", json!({ "pattern": "number 16$" }))] {
        let (app, chat) = start().await;
        chat.play([read("src/a.rs"), say("Done.")]).await;
        app.write("src/a.rs", format!("{}{}", "new\n".repeat(4), statements()));
        chat.play([search, say("src/a.rs:20, src/a.rs:20-23 and src/a.rs:3")]).await;
        assert_eq!(
            states(&app, &chat).await,
            ["src/a.rs:20-20 unchanged", "src/a.rs:20-23 unchanged", "src/a.rs:7-7 moved"]
        );
    }
}

#[tokio::test]
async fn what_the_agents_own_commands_rewrote_is_not_changed() {
    let (app, chat) = start().await;
    let rename = shell("sed -i 's/number 5$/figure 5/; 7s/.*/quite another/' src/a.rs");
    chat.play([read("src/a.rs"), rename, say("src/a.rs:4-5, src/a.rs:7")]).await;
    assert_eq!(states(&app, &chat).await, ["src/a.rs:4-5 unchanged", "src/a.rs:7-7 unchanged"]);
    assert_eq!(detail(&app, &chat, 0).await["then"], "statement number 4\nstatement figure 5");

    let formatter = shell(r"sed -i 's/ /\n    /' Makefile");
    chat.play([read("Makefile"), formatter, say("Makefile:3")]).await;
    assert_eq!(states(&app, &chat).await[2], "Makefile:5-6 moved");
}

#[tokio::test]
async fn what_a_command_removed_or_replaced_with_other_code_is_changed() {
    let (app, chat) = start().await;
    app.write("other", "wholly unlike\n".repeat(30));
    let steps = [read("src/a.rs"), read("Makefile"), shell("sed -i 5d src/a.rs; cp other Makefile")];
    chat.play(steps.into_iter().chain([say("src/a.rs:5 and Makefile:5")])).await;
    assert_eq!(each(&listed(&app, &chat).await, "state"), json!(["changed", "changed"]));
}

#[tokio::test]
async fn a_changed_citation_has_a_diff_with_the_files_numbers_however_long_it_is() {
    let (app, chat) = start().await;
    chat.play([read("src/a.rs"), say("src/a.rs:3-24")]).await;
    app.write("src/a.rs", format!("new\n{}", statements().replace("number 23\n", "other\nmore\n")));
    let found = detail(&app, &chat, 0).await;
    assert_like(&found["citation"], json!({ "state": "changed", "start_line": 4, "end_line": 26 }));
    let diff = "@@ -20,5 +21,6 @@\n statement number 20\n statement number 21\n statement number 22\n\
        -statement number 23\n+statement other\n+more\n statement number 24\n";
    assert_eq!(found["diff"], diff);
}

#[tokio::test]
async fn a_citation_follows_a_rename_but_never_to_a_twin_that_was_there_all_along() {
    let (app, chat) = start().await;
    let turn_id =
        chat.play([read("src/a.rs"), read("src/one/mod.rs"), say("src/a.rs:5 and src/one/mod.rs:5")]).await.id;
    fs::remove_file(app.path("src/a.rs")).unwrap();
    assert_eq!(states(&app, &chat).await[0], "src/a.rs:5-5 missing");

    app.write("lib/b.rs", format!("new\n{}", statements()));
    fs::rename(app.path("src"), app.path("source")).unwrap();
    let fork = app.api.post(&chat.path(&format!("/turns/{turn_id}/fork")), json!({})).await;
    for chat in [&chat, &app.open_as(&app.api, text(&fork["id"]))] {
        assert_eq!(states(&app, chat).await[1], "source/one/mod.rs:5-5 moved");
        assert_eq!(listed(&app, chat).await[1]["renamed_from"], "src/one/mod.rs");
    }
    fs::remove_dir_all(app.path("source")).unwrap();
    assert_eq!(states(&app, &chat).await[0], "lib/b.rs:6-6 moved");
    app.api.set_rules(json!({ "deny": ["Read(lib/**)"] })).await;
    assert_eq!(states(&app, &chat).await[0], "src/a.rs:5-5 missing");
}

#[tokio::test]
async fn each_range_and_each_link_to_a_file_is_a_citation() {
    let (app, chat) = start().await;
    let answer =
        say("src/a.rs:2-4, 8-9; src/a.rs#L10-L12; [the rules](Makefile), [the start](src/a.rs#L1), [a site](a.org)");
    chat.play([read("src/a.rs"), read("Makefile"), answer]).await;
    let places = ["src/a.rs:2-4", "src/a.rs:8-9", "src/a.rs:10-12", "Makefile:1-30", "src/a.rs:1-1"];
    assert_eq!(states(&app, &chat).await, places.map(|place| format!("{place} unchanged")));
}

#[tokio::test]
async fn a_secret_that_was_allowed_once_is_compared_and_not_shown() {
    let (app, chat) = start().await;
    app.api.set_rules(json!({ "auto_approve": false })).await;
    app.write(".env", "PORT=1\nKEY=hidden\n");
    chat.asking(read_lines(".env", 1, 1)).await.answer("allow_once").await;
    chat.play([say("See ./.env:1.")]).await;
    assert_eq!(states(&app, &chat).await, [".env:1-1 unchanged"]);
    app.write(".env", "PORT=2\nKEY=hidden\n");
    assert_like(
        &detail(&app, &chat, 0).await,
        json!({ "citation": { "state": "changed" }, "then": null, "now": null }),
    );
    assert!(!json!(chat.events().await).to_string().contains("hidden"));
}

const PERMISSIONS: &str = "def can_read(user):\n    if user.is_guest:\n        return False\n    return True\n\n\
    def can_delete(user):\n    if user.is_guest:\n        return False\n    return user.is_admin\n";

#[tokio::test]
async fn a_line_that_was_seen_only_elsewhere_in_the_file_was_not_seen_here() {
    let (app, chat) = start().await;
    app.write("a.py", PERMISSIONS);
    chat.play([read("a.py")]).await;
    app.write("a.py", PERMISSIONS.replace("user.is_admin", "True"));
    chat.play([call("Grep", json!({ "pattern": "def can_delete" })), say("See a.py:6-9.")]).await;
    assert_eq!(states(&app, &chat).await, ["a.py:6-9 changed"]);
}

#[tokio::test]
async fn a_twin_that_has_taken_the_number_of_a_hit_is_not_the_hit() {
    let (app, chat) = start().await;
    app.write("a.py", PERMISSIONS);
    chat.play([call("Grep", json!({ "pattern": "is_guest" }))]).await;
    app.write("a.py", numbered(5) + PERMISSIONS);
    chat.play([say("See a.py:7.")]).await;
    assert_eq!(states(&app, &chat).await, ["a.py:12-12 moved"]);
}

#[tokio::test]
async fn no_event_holds_a_neighbour_that_was_not_shown() {
    let (_app, chat) = start().await;
    chat.play([read_lines("src/a.rs", 1, 1), say("See src/a.rs:1.")]).await;
    assert!(!json!(chat.events().await).to_string().contains("statement number 2"));
}
