//! What the code pane and `@` are given: pages of a file, a folder's entries, and paths that fit a few letters.

use crate::support::*;
use protocol::encode;
use regex::Regex;
use std::os::unix::fs::symlink;

async fn start() -> (TestApp, Chat) {
    let app = TestApp::start().await;
    app.write(".gitignore", "target/\n");
    app.write("README.md", "<b>&\r\n\r\nlast");
    app.write("src/main.rs", format!("/*\n{}*/\nfn main() {{}}\n", numbered(250)));
    app.write("src/server/event_store.rs", "");
    app.write("target/event_store.o", "built");
    app.write("vault/plans.txt", "hidden\n");
    app.write(".env", "KEY=hidden\n");
    app.api.set_rules(json!({ "deny": ["Read(vault/**)"] })).await;
    let chat = app.chat().await;
    (app, chat)
}

fn page_path(chat: &Chat, path: &str, from_line: u64) -> String {
    chat.path(&format!("/file?path={}&from_line={from_line}", encode(path)))
}

async fn open(app: &TestApp, chat: &Chat, path: &str) -> Answer {
    app.api.request("GET", &page_path(chat, path, 1), Value::Null).await
}

async fn find(app: &TestApp, letters: &str) -> Value {
    app.api.get(&format!("/ui/files?q={}", encode(letters))).await["paths"].take()
}

async fn tree(app: &TestApp, path: &str) -> Value {
    app.api.get(&format!("/ui/tree?path={}", encode(path))).await["paths"].take()
}

/// The lines of a page, without their tags.
fn plain_lines(page: &Value) -> Vec<String> {
    let tag = Regex::new("<[^>]*>").unwrap();
    list(&page["lines"]).iter().map(|line| tag.replace_all(text(line), "").into_owned()).collect()
}

#[tokio::test]
async fn a_file_comes_escaped_a_line_for_each_line() {
    let (app, chat) = start().await;
    let page = app.api.get(&page_path(&chat, "README.md", 1)).await;
    assert_eq!(page["total_lines"], 3);
    assert_eq!(plain_lines(&page), ["&lt;b&gt;&amp;", "", "last"]);
    let empty = app.api.get(&page_path(&chat, "src/server/event_store.rs", 1)).await;
    assert_like(&empty, json!({ "total_lines": 0, "lines": [] }));
}

#[tokio::test]
async fn a_page_that_starts_inside_a_comment_is_highlighted_as_one() {
    let (app, chat) = start().await;
    let later = app.api.get(&page_path(&chat, "src/main.rs", 101)).await;
    let earlier = app.api.get(&page_path(&chat, "src/main.rs", 2)).await;
    let first = text(&earlier["lines"][0]);
    assert_like(first, containing("<span"));
    assert_eq!(later["lines"][0], first.replacen("line 1", "line 100", 1));
    assert_like(list(&later["lines"]).last().unwrap(), matching("<span[^>]*>fn"));
}

#[tokio::test]
async fn any_page_of_fifty_thousand_lines_can_be_had_by_itself() {
    let (app, chat) = start().await;
    app.write("big.py", numbered(50_000));
    let page = app.api.get(&page_path(&chat, "big.py", 49_701)).await;
    let lines = plain_lines(&page);
    assert_eq!(page["total_lines"], 50_000);
    assert_eq!(lines.len(), 200);
    assert_eq!(lines[0], "line 49701");
    assert_eq!(app.api.get(&page_path(&chat, "big.py", 4_000_000_000)).await["lines"], json!([]));
}

#[tokio::test]
async fn what_is_no_text_file_is_refused_with_the_reason() {
    let (app, chat) = start().await;
    app.write("blob", "\0\0\0");
    open(&app, &chat, "blob").await.assert_refused_with(422, "unreadable_file", "binary");
    open(&app, &chat, "src").await.assert_refused(422, "unreadable_file");
    open(&app, &chat, "gone.rs").await.assert_refused(404, "file_not_found");
}

#[tokio::test]
async fn a_file_that_the_rules_would_not_let_the_agent_read_unasked_is_not_shown() {
    let (app, chat) = start().await;
    symlink("vault/plans.txt", app.path("link.txt")).unwrap();
    app.write("../outside.txt", "hidden\n");
    let config_file = app.path("../config/codumentor.yaml");
    let config_file = config_file.to_str().unwrap();
    for path in ["vault/plans.txt", "src/../vault/plans.txt", "link.txt", ".env", "../outside.txt", config_file] {
        let answer = open(&app, &chat, path).await;
        assert_eq!(answer.status, 403, "{path}");
        answer.assert_refused(403, "not_shown");
    }
    app.api.set_rules(json!({ "allow": ["Read(.env)"] })).await;
    assert_eq!(plain_lines(&app.api.get(&page_path(&chat, ".env", 1)).await), ["KEY=hidden"]);
}

#[tokio::test]
async fn a_few_letters_find_files_and_folders_the_best_first() {
    let (app, _chat) = start().await;
    assert_eq!(find(&app, "evstore").await, json!(["src/server/event_store.rs"]));
    assert_eq!(find(&app, "SERVER").await[0], "src/server/");
    assert_eq!(find(&app, "[(*\\").await, json!([]));
    app.write("文档/my notes.md", "");
    // A listing that was slow to make is kept for a while, so a new file may not show at once.
    let is_offered = async {
        while find(&app, "文档 notes").await != json!(["文档/my notes.md"]) {
            tokio::task::yield_now().await;
        }
    };
    soon("the new file to be offered", is_offered).await;
}

#[tokio::test]
async fn a_folder_is_listed_with_its_folders_first() {
    let (app, _chat) = start().await;
    assert_eq!(tree(&app, "src/").await, json!(["src/server/", "src/main.rs"]));
    assert_eq!(tree(&app, "nowhere").await, json!([]));
    assert_eq!(tree(&app, "..").await, json!([]));
}

#[tokio::test]
async fn ignored_denied_and_secret_looking_files_are_neither_offered_nor_listed() {
    let (app, _chat) = start().await;
    symlink("vault/plans.txt", app.path("link.txt")).unwrap();
    let listings = [find(&app, "").await, tree(&app, "").await, tree(&app, "vault").await];
    let all: Vec<&str> = listings.iter().flat_map(list).map(text).collect();
    assert!(all.contains(&".gitignore"), "{all:?}");
    assert!(all.contains(&"src/main.rs"), "{all:?}");
    let hidden = Regex::new(r"target|plans|link|\.env").unwrap();
    for path in all {
        assert!(!hidden.is_match(path), "{path}");
    }
    assert_eq!(find(&app, "plans").await, json!([]));
}

#[tokio::test]
async fn colours_do_not_depend_on_where_a_page_starts() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.write("a.py", format!("\"\"\"\n{}\"\"\"\nimport os\n", "import words\n".repeat(600)));
    let page = app.api.get(&page_path(&chat, "a.py", 601)).await;
    assert_eq!(page["lines"][0], r#"<span class="hc">import words</span>"#);
    assert_like(&page["lines"][2], containing(r#"<span class="hk">import</span>"#));
}
