//! Write and Edit change what they were asked to, and nothing else.

use crate::support::*;
use std::fs::{self, File, FileTimes, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

async fn start_auto_approved() -> (TestApp, Chat) {
    let app = TestApp::start().await;
    app.auto_approve().await;
    let chat = app.chat().await;
    (app, chat)
}

fn stale() -> Value {
    json!({ "status": "error", "result": matching("has changed.*Read it again") })
}

/// A change that neither the size nor the time gives away.
fn edit_by_hand(app: &TestApp, path: &str, content: &str) {
    let before = fs::metadata(app.path(path)).unwrap();
    let times = FileTimes::new().set_accessed(before.accessed().unwrap()).set_modified(before.modified().unwrap());
    app.write(path, content);
    File::options().write(true).open(app.path(path)).unwrap().set_times(times).unwrap();
}

fn utf8(content: &str) -> Vec<u8> {
    content.as_bytes().to_vec()
}

fn utf16(content: &str) -> Vec<u8> {
    content.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn latin1(content: &str) -> Vec<u8> {
    content.chars().map(|character| u8::try_from(character).unwrap()).collect()
}

#[tokio::test]
async fn write_makes_the_file_and_its_folders_and_leaves_nothing_else() {
    let (app, chat) = start_auto_approved().await;
    let completion = chat.run_call(write("a b/ü/new.txt", "one\ntwo")).await;
    assert_like(&completion, json!({ "status": "success", "summary": "+2 −0" }));
    assert_eq!(app.read("a b/ü/new.txt"), "one\ntwo");
    let names: Vec<_> = fs::read_dir(app.path("a b/ü")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(names, ["new.txt"]);
    assert_like(&chat.all("tool.running").await[0]["data"]["diff"], containing("+one"));
}

#[tokio::test]
async fn edit_keeps_line_ends_byte_order_marks_and_encodings() {
    let (app, chat) = start_auto_approved().await;
    let cases = [
        ("crlf", utf8("a\r\nb\r\nc"), utf8("a\r\nx\r\nb\r\nc")),
        ("mixed", utf8("z\na\r\nb\r\nc\n"), utf8("z\na\r\nx\r\nb\r\nc\n")),
        ("bom", utf8("\u{feff}a\nb\n"), utf8("\u{feff}a\nx\nb\n")),
        ("wide", utf16("\u{feff}é\r\na\r\nb\r\n"), utf16("\u{feff}é\r\na\r\nx\r\nb\r\n")),
        ("latin", latin1("é\u{81}\na\nb"), latin1("é\u{81}\na\nx\nb")),
    ];
    let mut steps = Vec::new();
    for (name, before, _) in &cases {
        app.write(name, before);
        steps.push(edit(name, "a\nb", "a\nx\nb"));
    }
    chat.run(steps).await;
    for (name, _, after) in cases {
        assert_eq!(fs::read(app.path(name)).unwrap(), after, "{name}");
    }
}

#[tokio::test]
async fn write_over_a_crlf_file_keeps_its_line_ends() {
    let (app, chat) = start_auto_approved().await;
    app.write("a.bat", "one\r\ntwo\r\n");
    chat.run([read("a.bat"), write("a.bat", "one\nthree\nfour\n")]).await;
    assert_eq!(app.read("a.bat"), "one\r\nthree\r\nfour\r\n");
}

#[tokio::test]
async fn a_change_keeps_the_mode_goes_through_a_link_and_is_made_in_one_step() {
    let (app, chat) = start_auto_approved().await;
    app.write("run.sh", "echo one\n");
    fs::set_permissions(app.path("run.sh"), Permissions::from_mode(0o750)).unwrap();
    symlink("run.sh", app.path("link")).unwrap();
    let opened_before = File::open(app.path("run.sh")).unwrap();
    chat.run([read("run.sh"), edit("link", "one", "two"), write("run.sh", "echo three\n")]).await;
    assert_eq!(app.read("link"), "echo three\n");
    assert_eq!(fs::read_link(app.path("link")).unwrap(), Path::new("run.sh"));
    assert_eq!(fs::metadata(app.path("run.sh")).unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(std::io::read_to_string(opened_before).unwrap(), "echo one\n");
}

#[tokio::test]
async fn several_edits_of_one_file_in_one_reply_all_land_in_order() {
    let (app, chat) = start_auto_approved().await;
    app.write("a.txt", "one\n");
    let turn = chat.run([together([read("a.txt"), edit("a.txt", "one", "two"), edit("a.txt", "two", "$& 3")])]).await;
    assert_eq!(turn.statuses(), ["success", "success", "success"]);
    assert_eq!(app.read("a.txt"), "$& 3\n");
}

#[tokio::test]
async fn an_edit_that_cannot_be_made_says_why_and_changes_nothing() {
    let (app, chat) = start_auto_approved().await;
    let before = latin1("fn café() {\n\tgo();\n\tgo();\n}\n");
    app.write("a.rs", &before);
    let cases = [
        (edit("a.rs", "go();", "stop();"), "more than once.*lines 2, 3"),
        (edit("a.rs", "{\n    go();", ""), "does not occur"),
        (edit("a.rs", "fn café() {\n    go();", ""), r"only in white space.*\n1\tfn café"),
        (edit("a.rs", "1\tfn café() {", ""), "Leave out the line numbers"),
        (edit("a.rs", "", "x"), "use Write"),
        (edit("a.rs", "café", "日"), "encoding has no “日”"),
        (edit("src/a.rs", "go", "stop"), r"Did you mean a\.rs"),
        (write("a.rs/b", ""), r"a\.rs/b"),
    ];
    let failures = cases.iter().map(|(_, lesson)| json!({ "status": "error", "result": matching(lesson) }));
    let expected: Value = failures.collect();
    assert_like(&chat.run(cases.map(|(step, _)| step)).await.tools, expected);
    assert_eq!(fs::read(app.path("a.rs")).unwrap(), before);
}

#[tokio::test]
async fn a_file_changed_by_hand_since_it_was_read_is_not_written_until_it_is_read_again() {
    let (app, chat) = start_auto_approved().await;
    app.write("a.txt", "one two\n");
    chat.run_call(read("a.txt")).await;
    edit_by_hand(&app, "a.txt", "one TWO\n");
    app.restart().await;
    let turn = chat.run([write("a.txt", "mine\n"), edit("a.txt", "one", "1")]).await;
    assert_like(&turn.tools, json!([stale(), stale()]));
    assert_eq!(app.read("a.txt"), "one TWO\n");
    chat.run([read("a.txt"), edit("a.txt", "one", "1")]).await;
    assert_eq!(app.read("a.txt"), "1 TWO\n");
}

#[tokio::test]
async fn a_file_changed_while_its_approval_waits_is_not_written() {
    let app = TestApp::start().await;
    app.write("a.txt", "one two\n");
    let asking = app.chat().await.asking(edit("a.txt", "one", "1")).await;
    edit_by_hand(&app, "a.txt", "one TWO\n");
    assert_like(&asking.answer("allow_once").await, stale());
    assert_eq!(app.read("a.txt"), "one TWO\n");
}

#[tokio::test]
async fn a_file_that_appears_while_its_creation_waits_is_not_written() {
    let app = TestApp::start().await;
    let asking = app.chat().await.asking(write("new.txt", "the agent's")).await;
    app.write("new.txt", "mine");
    assert_like(
        &asking.answer("allow_once").await,
        json!({ "status": "error", "result": containing("have not read it") }),
    );
    assert_eq!(app.read("new.txt"), "mine");
}

#[tokio::test]
async fn a_denied_edit_never_lands_not_even_while_it_waits() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.write("a.txt", "a b c\n");
    for letter in ["a", "b"] {
        chat.asking(edit("a.txt", letter, &letter.to_uppercase())).await.answer("allow_once").await;
    }
    let asking = chat.asking(edit("a.txt", "c", "C")).await;
    assert_like(&asking.request["diff"], containing("-A B c\n+A B C"));
    assert_eq!(app.read("a.txt"), "A B c\n");
    assert_eq!(asking.answer("deny").await["status"], "denied");
    assert_eq!(app.read("a.txt"), "A B c\n");
}

#[tokio::test]
async fn a_write_that_changes_nothing_or_names_a_folder_says_so() {
    let (app, chat) = start_auto_approved().await;
    app.write("run.sh", "a\r\n");
    let turn = chat.run([write("run.sh", "a\n"), write("new/", "")]).await;
    assert_like(&turn.tools, json!([{ "result": containing("holds this text already") }, { "status": "error" }]));
    assert!(!app.exists("new"));
}

#[tokio::test]
async fn write_replaces_only_a_file_whose_every_line_was_seen() {
    let app = TestApp::start().await;
    app.api.set_rules(json!({ "auto_approve": true })).await;
    let chat = app.chat().await;
    app.write("a.txt", "1\n2\n3\n4\n");
    let gone = || write("a.txt", "gone\n");
    let partly = chat.run([edit("a.txt", "2", "two"), gone(), read_lines("a.txt", 1, 2), gone()]).await;
    assert_eq!(partly.statuses(), ["success", "error", "success", "error"]);
    assert_eq!(partly.tools[0]["result"], "Changed a.txt. New lines: 2.");
    assert_like(&partly.tools[3]["result"], containing("offset 3"));
    let wholly = chat.run([read_lines("a.txt", 3, 2), edit("a.txt", "3", "three"), gone()]).await;
    assert_eq!(wholly.statuses(), ["success"; 3]);
}

#[tokio::test]
async fn an_expected_count_of_replacements_is_checked() {
    let app = TestApp::start().await;
    app.api.set_rules(json!({ "auto_approve": true })).await;
    app.write("a.txt", "a a\n");
    let expecting = |count| {
        call("Edit", json!({ "path": "a.txt", "old_text": "a", "new_text": "b", "expected_replacements": count }))
    };
    assert_eq!(app.chat().await.run([expecting(3), expecting(2)]).await.statuses(), ["error", "success"]);
    assert_eq!(app.sh("cat a.txt"), "b b\n");
}
