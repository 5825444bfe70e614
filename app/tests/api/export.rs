//! A conversation can be downloaded whole.

use crate::support::*;

async fn start() -> TestApp {
    let app = TestApp::start().await;
    app.write("a.md", "alpha\n```\ngamma\n");
    app.auto_approve().await;
    app
}

/// Plays the steps, of which the last is the answer, in a turn whose calls must all succeed.
#[tokio::test]
async fn markdown_has_what_was_said_and_done_and_each_citation_with_its_state_and_lines() {
    let app = start().await;
    let chat = app.chat().await;
    chat.play([read("a.md"), edit("a.md", "alpha", "omega"), say("See a.md:2-3 and b.md:1.")]).await;
    app.api.patch(&chat.path(""), json!({ "title": "Why \"this\"? 为什么" })).await;
    app.write("a.md", format!("new\n{}", app.read("a.md")));

    let answer = app.api.request("GET", &chat.path("/export?format=markdown"), Value::Null).await;
    assert_eq!(answer.headers["content-disposition"], "attachment; filename=\"why-this.md\"");
    assert_like(&answer.body, matching(r#"^# Why "this"\? 为什么\n\n## You\n\nGo on\.\n"#));
    assert_like(&answer.body, containing("Read a.md (success)"));
    assert_like(&answer.body, containing("-alpha\n+omega\n"));
    assert_like(&answer.body, containing("## Codumentor\n\nSee a.md:2-3 and b.md:1."));
    assert_like(&answer.body, matching(r"`a\.md:2-3`: .*moved.*`a\.md:3-4`\.\n\n````\n```\ngamma\n````\n"));
    assert_like(&answer.body, containing("`b.md:1`: There is no such file or line."));
}

#[tokio::test]
async fn json_has_every_item_past_the_newest_page_and_the_citations() {
    let app = start().await;
    let chat = app.chat().await;
    chat.play([read("a.md"), say("See a.md:1.")]).await;
    for number in 1..=26 {
        app.model.script([say(&format!("Answer {number}"))]);
        chat.ask(&format!("Question {number}")).await;
    }

    let exported = app.api.get(&chat.path("/export?format=json")).await;
    let citations = json!([{ "citation": { "state": "unchanged" }, "then": "alpha" }]);
    assert_like(&exported, json!({ "id": chat.id, "citations": citations }));
    let items = list(&exported["items"]);
    assert_eq!(items.len(), 55);
    assert_eq!(each(&items[..3], "kind"), json!(["user", "tool", "assistant"]));
    assert_eq!(app.api.request("GET", &chat.path("/export?format=pdf"), Value::Null).await.status, 400);
}
