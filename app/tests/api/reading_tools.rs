//! Read, Grep and Glob, and what the model is told when it misuses a tool.

use crate::support::*;
use std::process::Command;

async fn start() -> (TestApp, Chat) {
    let app = TestApp::start().await;
    app.write(".gitignore", "target/\n");
    app.write(".github/ci.yml", "run: needle\n");
    app.write("src/main.rs", "fn main() {\n    needle();\n}\n");
    app.write("src/store/log.rs", "// Needle\r\nfn needle() {}\r\n");
    app.write("target/built.rs", "needle\n");
    app.write("logo.bin", "needle\0\x01\x02");
    let chat = app.chat().await;
    (app, chat)
}

async fn results(chat: &Chat, steps: impl IntoIterator<Item = Step>) -> Vec<String> {
    let turn = chat.run(steps).await;
    turn.tools.iter().map(|tool| text(&tool["result"]).trim_end().to_owned()).collect()
}

fn grep(pattern: &str) -> Step {
    call("Grep", json!({ "pattern": pattern }))
}

fn failure(pattern: &str) -> Value {
    json!({ "status": "error", "result": matching(pattern) })
}

#[tokio::test]
async fn read_numbers_the_lines_and_says_how_to_read_on() {
    let (app, chat) = start().await;
    app.write("empty", "");
    let second_line = call("Read", json!({ "path": app.path("src/main.rs"), "offset": "2", "limit": 1 }));
    let expected =
        ["1\tfn main() {\n2\t    needle();\n3\t}", "2\t    needle();\n[The file has 3 lines.]", "[The file is empty.]"];
    assert_eq!(results(&chat, [read("src/main.rs"), second_line, read("empty")]).await, expected);
}

#[tokio::test]
async fn read_shows_text_in_any_usual_encoding_as_text() {
    let (app, chat) = start().await;
    let wide: Vec<u8> = "\u{feff}café\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    app.write("bom", "\u{feff}café\r\n");
    app.write("wide", wide);
    app.write("latin", b"caf\xe9\n");
    let shown = results(&chat, ["bom", "wide", "latin"].map(read)).await;
    assert_like(&shown, json!(["1\tcafé", "1\tcafé", matching(r"^1\tcafé\n.*not UTF-8")]));
}

#[tokio::test]
async fn a_long_file_and_a_long_line_are_clipped_with_a_notice_between_characters() {
    let (app, chat) = start().await;
    app.write("long.txt", format!("{}\n", "日本語".repeat(30)).repeat(5000));
    app.write("minified.js", format!("x{}", "😀".repeat(100_000)));
    let shown = results(&chat, [read("long.txt"), read("minified.js")]).await;
    assert_like(&shown[0], matching(r"語\n\[Clipped after line \d+ of 5000\. Read on with offset \d+\.\]$"));
    assert!(shown[0].len() < 41_000, "{} bytes", shown[0].len());
    assert_like(&shown[1], matching(r"^1\tx😀+\[… \d+ more bytes in this line\]$"));
}

#[tokio::test]
async fn what_read_cannot_show_gets_an_error_that_teaches() {
    let (app, chat) = start().await;
    assert!(Command::new("mkfifo").arg(app.path("pipe")).status().unwrap().success());
    let past_the_end = call("Read", json!({ "path": "src/main.rs", "offset": 9 }));
    let turn = chat.run([read("store/logs.rs"), read("src"), read("logo.bin"), read("pipe"), past_the_end]).await;
    let lessons = [r"Did you mean src/store/log\.rs", "folder.*Glob", "binary", "pipe.*not a file", "only 3 lines"];
    assert_like(&turn.tools, json!(lessons.map(failure)));
}

#[tokio::test]
async fn grep_finds_lines_in_dotfiles_too_but_not_in_ignored_or_binary_files() {
    let (_app, chat) = start().await;
    let in_folder = call("Grep", json!({ "pattern": "(?i)needle$", "path": "src/store" }));
    let found = results(&chat, [grep("needle"), in_folder, grep("haystack"), grep("needle(")]).await;
    let expected = json!([
        ".github/ci.yml:1:run: needle\nsrc/main.rs:2:    needle();\nsrc/store/log.rs:2:fn needle() {}",
        "src/store/log.rs:1:// Needle",
        containing("No matches"),
        containing("regular expression"),
    ]);
    assert_like(&found, expected);
}

#[tokio::test]
async fn glob_lists_what_git_would_not_ignore() {
    let (_app, chat) = start().await;
    let found = results(&chat, ["**/*.rs", "*.{yml,bin}", "src/*", "*.py"].map(glob)).await;
    let expected = json!([
        "src/main.rs\nsrc/store/log.rs",
        ".github/ci.yml\nlogo.bin",
        "src/main.rs\nsrc/store/",
        containing("No files match"),
    ]);
    assert_like(&found, expected);
}

#[tokio::test]
async fn too_many_matches_or_paths_are_clipped_with_a_notice() {
    let (app, chat) = start().await;
    for number in 1..=600 {
        app.write(&format!("many/{number}.txt"), "straw\n");
    }
    let found = results(&chat, [grep("straw"), glob("many/*")]).await;
    let after_matches: Vec<&str> = found[0].split('\n').skip(300).collect();
    assert_like(&after_matches, json!([containing("Clipped")]));
    let after_paths: Vec<&str> = found[1].split('\n').skip(500).collect();
    assert_like(&after_paths, json!([containing("500 of 600")]));
}

#[tokio::test]
async fn reads_run_side_by_side_and_their_results_keep_the_order_of_the_calls() {
    let (app, chat) = start().await;
    app.write("../outside.txt", "outside\n");
    app.model.script([together([read("../outside.txt"), read("src/main.rs")])]);
    let id = chat.send("Go on.").await;
    let request = chat.permission(0).await;
    let completed = chat.event("tool.completed", |_| true).await;
    assert_like(&completed["data"]["result"], containing("fn main"));
    chat.answer(&request, "allow_once", json!({})).await;
    chat.finished(&id).await;
    assert_like(&app.model.last().results, json!([containing("outside"), containing("fn main")]));
}

#[tokio::test]
async fn a_misused_tool_runs_nothing_and_says_what_it_takes() {
    let (_app, chat) = start().await;
    let steps = [
        call("Peek", json!({})),
        call("Read", json!({ "name": "a" })),
        call("Read", json!({ "path": "a", "limit": "all" })),
        read("a\0b"),
        call("Shell", json!("")),
    ];
    let lessons =
        ["no tool named Peek.*Read", "`path` is missing.*takes:", "`limit` is wrong", "NUL", "`command` is missing"];
    assert_like(&chat.run(steps).await.tools, json!(lessons.map(failure)));
}

#[tokio::test]
async fn arguments_that_are_not_json_go_back_to_the_model_as_an_empty_object() {
    let (app, chat) = start().await;
    let completion = chat.run_call(call("Read", json!(r#"{"path": "src/main.rs"#))).await;
    assert_like(&completion, failure("not a valid JSON"));
    let request = app.model.last();
    let [reply, _result] = list(&request.body["messages"]).last_chunk::<2>().unwrap();
    assert_eq!(reply["tool_calls"][0]["function"]["arguments"], "{}");
}

#[tokio::test]
async fn the_far_end_of_a_long_line_can_be_found_and_read() {
    let (app, chat) = start().await;
    app.write("long.json", format!("{}NEEDLE\n", "x".repeat(90_000)));
    let far_end = call("Read", json!({ "path": "long.json", "from_byte": 89_999 }));
    let found = format!("long.json:1:[…] {}NEEDLE", "x".repeat(100));
    assert_eq!(results(&chat, [grep("NEEDLE"), far_end]).await, [found.as_str(), "1\t[…] xNEEDLE"]);
}

#[tokio::test]
async fn a_folder_with_brackets_is_listed_and_an_argument_that_is_not_taken_is_named() {
    let (app, chat) = start().await;
    app.write("app/[id]/page.tsx", "");
    let found = results(&chat, [call("Glob", json!({ "pattern": "app/[id]/*", "type": "f" }))]).await;
    assert_eq!(found, ["app/[id]/page.tsx\n[Ignored, as Glob has no such argument: type.]"]);
}
