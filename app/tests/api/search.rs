//! Everything that was said can be found, until its conversation is deleted.
//! end2end/api/search.spec.mjs has the answer that streams in pieces.

use crate::support::*;

async fn search(app: &TestApp, query: &str) -> Vec<Value> {
    list(&app.api.get(&format!("/ui/search?q={}", protocol::encode(query))).await["hits"]).to_vec()
}

async fn assert_nothing_found(app: &TestApp, query: &str) {
    assert_eq!(search(app, query).await, Vec::<Value>::new(), "{query:?}");
}

/// One question with its answer.
async fn exchange(app: &TestApp, chat: &Chat, question: &str, answer: &str) -> Turn {
    app.model.script([say(answer)]);
    chat.ask(question).await
}

#[tokio::test]
async fn identifiers_punctuation_chinese_and_japanese_are_found() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    // Each text comes with the queries that must find it alone.
    let cases = [
        ("call parse_http_header() first", vec!["parse_http_header", "http_header", "header()", "PARSE_HTT"]),
        ("use getUserName here", vec!["getUserName", "getusername", "UserName", "getUser"]),
        ("std::fs::read and a->b in C++", vec!["std::fs", "fs::read", "->", "c++"]),
        ("std fs read in C", vec!["\"std fs read\""]),
        ("run --no-verify on src/lib.rs", vec!["--no-verify", "src/lib.rs", "lib.rs verify"]),
        ("数据库连接失败了", vec!["连接", "数据库", "败"]),
        ("設定ファイルを読み込むAPIです", vec!["ファイル", "読み込む", "設定", "api"]),
        ("데이터베이스를 연다", vec!["데이터베이스"]),
        ("Größe des Cafés 🎉", vec!["größe", "cafe", "🎉"]),
        ("Привет, नमस्ते दुनिया", vec!["привет", "दुनिया"]),
    ];
    let mut turns = Vec::new();
    for (message, queries) in cases {
        turns.push((exchange(&app, &chat, message, "Yes.").await.id, queries));
    }
    for (turn_id, queries) in turns {
        for query in queries {
            assert_eq!(each(&search(&app, query).await, "turn_id"), json!([turn_id]), "{query}");
        }
    }
    assert_nothing_found(&app, "接连").await;
    assert_nothing_found(&app, "header getUserName").await;
}

#[tokio::test]
async fn no_query_is_an_operator_or_an_error_but_one_that_is_too_long() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    exchange(&app, &chat, "alpha beta", "gamma").await;
    for query in ["", " ", "\"", "\"\"", "*", "\0", "\u{301}", "%"] {
        assert_nothing_found(&app, query).await;
    }
    for query in ["alpha OR gamma", "NOT alpha", "NEAR(alpha beta)", "words:alpha", "^alpha", "\"alpha be"] {
        assert_nothing_found(&app, query).await;
    }
    assert_eq!(search(&app, "\"alpha beta").await.len(), 1);
    let too_long = format!("/ui/search?q={}", "x".repeat(501));
    app.api.request("GET", &too_long, Value::Null).await.assert_refused_with(413, "too_large", "500");
}

#[tokio::test]
async fn a_snippet_is_the_part_around_the_match_in_any_script() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let question = format!("{}目标{}", "前文".repeat(200), "后文".repeat(200));
    let answer = format!("{}Привет", "Слово ".repeat(100));
    exchange(&app, &chat, &question, &answer).await;
    let snippet = json!([matching("^….{1,50}$"), "目标", matching("^后.{1,130}$")]);
    assert_like(&search(&app, "目标").await[0]["snippet"], snippet);
    assert_eq!(search(&app, "привет").await[0]["snippet"][1], "Привет");
}

#[tokio::test]
async fn a_stopped_answer_is_found_and_one_that_broke_off_is_not() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.model.script([Step { is_cut: true, ..say("broken") }, say("stopped").held(&Hold::default())]);
    let id = chat.send("Go on.").await;
    chat.event("assistant.delta", |event| event["data"]["text"] == "stopped").await;
    chat.cancel(&id).await;
    chat.finished(&id).await;
    assert_like(&search(&app, "stopped").await, json!([{ "turn_id": id }]));
    assert_nothing_found(&app, "broken").await;
}

#[tokio::test]
async fn a_deleted_conversation_is_left_out_until_it_is_restored() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    exchange(&app, &chat, "walrus", "Yes.").await;
    app.api.delete(&chat.path(""), Value::Null).await;
    assert_nothing_found(&app, "walrus").await;
    app.api.post(&chat.path("/restore"), json!({})).await;
    assert_eq!(search(&app, "walrus").await.len(), 1);
}

#[tokio::test]
async fn the_newest_thirty_hits_are_given() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    for number in 1..=16 {
        let words = format!("walrus {number}");
        exchange(&app, &chat, &words, &words).await;
    }
    let hits = search(&app, "walrus").await;
    assert_eq!(hits.len(), 30);
    assert_eq!(hits[0]["snippet"][2], " 16");
    assert_eq!(hits[29]["snippet"][2], " 2");
}

#[tokio::test]
async fn parts_of_names_after_capitals_and_digits_are_found_and_curly_quotes_count_as_straight() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    exchange(&app, &chat, "?", "HTTPServer and sha256Hash: it doesn’t stop").await;
    for query in ["server", "Hash", "httpserver", "HTTPServer", "sha256hash", "doesn't", "“it doesn’t”"] {
        assert_eq!(search(&app, query).await.len(), 1, "{query}");
    }
}
