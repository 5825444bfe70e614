//! A row that cannot be read costs only itself, and the folded form is only a cache.

use crate::support::*;
use std::time::Duration;

/// With a file that was read, and two answers.
async fn conversation(app: &TestApp) -> Chat {
    let chat = app.chat().await;
    app.write("a.txt", "one\n");
    app.model.script([read("a.txt"), say("The first answer."), say("The second answer.")]);
    chat.ask("The first question").await;
    chat.ask("The second question").await;
    chat.event("conversation.titled", |event| event["data"]["source"] == "model").await;
    chat
}

async fn items(chat: &Chat) -> Value {
    chat.snapshot().await["items"].take()
}

#[tokio::test]
async fn a_fold_of_another_version_or_a_damaged_one_is_made_again_from_the_log() {
    let changes = [
        "UPDATE items SET item = replace(item, 'answer', 'fold'); UPDATE conversations SET fold_version = 1",
        "DELETE FROM items; UPDATE conversations SET fold_version = 999, status = '{}'",
        "UPDATE items SET item = 'not JSON'",
        "UPDATE conversations SET status = '[1, 2'",
    ];
    for change in changes {
        let app = TestApp::start().await;
        let chat = conversation(&app).await;
        let before = items(&chat).await;
        app.stop().await;
        app.tamper(change).await;
        app.start_again().await;

        assert_eq!(items(&chat).await, before, "{change}");
        assert_like(&chat.snapshot().await, json!({ "turns": 2, "title": TITLE }));
        let hits = app.api.get("/ui/search?q=second+answer").await["hits"].take();
        assert_like(&hits, json!([{ "conversation_id": chat.id }]));
        assert_eq!(chat.ask("Go on.").await.text, "Done.");
    }
}

#[tokio::test]
async fn an_unknown_or_unreadable_event_costs_only_itself() {
    let changes = [
        "type = 'from.a.later.release'".to_owned(),
        "data = '{\"text\": 7}'".to_owned(),
        "data = '{\"text\": '".to_owned(),
        format!("data = '{}{}'", "[".repeat(200), "]".repeat(200)),
    ];
    for change in changes {
        let app = TestApp::start().await;
        let chat = conversation(&app).await;
        let last_seq = chat.events().await.len();
        app.stop().await;
        app.tamper(&format!("UPDATE events SET {change} WHERE data LIKE '%The first answer.%'")).await;
        app.tamper("UPDATE conversations SET fold_version = 0").await;
        app.start_again().await;

        let shown = items(&chat).await.to_string();
        for kept in ["The first question", "a.txt", "The second question", "The second answer."] {
            assert!(shown.contains(kept), "{kept} after {change}");
        }
        assert_eq!(chat.ask("Go on.").await.text, "Done.", "{change}");
        assert!(app.model.last().json.contains("The second answer."));
        let seqs = each(&chat.events().await[..last_seq], "seq");
        assert_eq!(seqs, (1..=last_seq).collect::<Value>());
        assert_eq!(app.api.request("GET", &chat.path("/export"), Value::Null).await.status, 200);
    }
}

#[tokio::test]
async fn a_conversation_that_cannot_be_recovered_holds_up_no_other() {
    let app = TestApp::start().await;
    let broken = app.chat().await;
    let sound = app.chat().await;
    broken.busy(say("A false st")).await;
    let id = sound.busy(say("A false st")).await.id;
    app.stop().await;
    let refusal = format!(
        "CREATE TRIGGER refuse BEFORE INSERT ON events
         WHEN new.conversation = (SELECT key FROM conversations WHERE id = '{}')
         BEGIN SELECT raise(ABORT, 'refused'); END;
         UPDATE conversations SET shared = 0",
        broken.id
    );
    let in_postgres =
        format!("ALTER TABLE conversations ADD CHECK (id != '{}') NOT VALID; UPDATE users SET role = role", broken.id);
    app.tamper(if app.is_on_postgres() { &in_postgres } else { &refusal }).await;
    app.start_again().await;

    assert_eq!(sound.finished(&id).await.text, "Done.");
    assert_eq!(broken.all("turn.resumed").await.len(), 0);
    assert_eq!(items(&broken).await[0]["text"], "First");
}

#[tokio::test]
async fn a_call_carries_its_heading_and_the_lines_that_it_showed() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.write("a.txt", numbered(5));
    let completion = chat.run_call(call("Read", json!({ "path": "a.txt", "offset": 2, "limit": 2 }))).await;

    assert!(text(&completion["result"]).starts_with("2\tline 2\n3\tline 3\n"));
    let lines = json!({ "path": "a.txt", "first_line": 2, "starts": [2, 11] });
    assert_eq!(completion["shown"], json!([{ "lines": lines }]));
    let heading = json!({ "icon": "file", "verb": "Read", "target": "a.txt" });
    assert_eq!(chat.all("tool.started").await[0]["data"]["heading"], heading);
    assert_eq!(items(&chat).await[1]["heading"], heading);
}

#[tokio::test]
async fn events_are_stamped_and_sessions_end_by_the_clock() {
    let app = TestApp::start().await;
    let browser = app.api.with_token(None);
    let signed_in = browser.request("GET", "/login?token=owner-token-for-tests", Value::Null).await;
    let cookie = signed_in.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let status = async || browser.request_with("GET", "/ui/models", &[("cookie", cookie)], Value::Null).await.status;

    app.clock.advance(Duration::from_hours(29 * 24));
    assert_eq!(status().await, 200);
    let now = app.clock.now();
    assert!(app.chat().await.ask("Hello").await.end["at"].as_i64().unwrap() >= now);
    app.clock.advance(Duration::from_hours(2 * 24));
    assert_eq!(status().await, 401);
}
