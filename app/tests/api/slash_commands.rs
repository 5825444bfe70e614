//! Messages that start with a slash: prompt files, skills and built-in commands.

use crate::support::*;

#[tokio::test]
async fn a_prompt_file_or_a_skill_is_sent_as_its_text_with_the_arguments() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let fix =
        "\u{feff}---\r\ndescription: Fix: an issue\r\nargument-hint: [number]\r\n---\r\nFix #$1.\r\n!`touch ran`\r\n";
    app.write(".claude/commands/git/fix.md", fix);
    app.write(".codumentor/prompts/mine.md", "The repository's.");
    app.write(".codumentor/prompts/compact.md", "The repository's.");
    app.write("../config/prompts/mine.md", "My own.");
    app.write("skills/ship/SKILL.md", "---\ndescription: Ships.\n---\nTag it.");
    let listed = app.api.get("/ui/commands").await;
    assert_eq!(
        each(list(&listed["commands"]), "name"),
        json!(["compact", "init", "review", "mine", "git:fix", "ship"])
    );
    assert_like(&listed["commands"][4], json!({ "description": "Fix: an issue", "arguments": "[number]" }));

    for message in ["/git:fix 12", "/Mine now", "/ship v2", "/etc is full", "/mine/x"] {
        chat.ask(message).await;
    }
    let skill = "Follow this skill, from skills/ship/SKILL.md:\n\nTag it.\n\nv2";
    assert_eq!(app.model.prompts(), ["Fix #12.\n!`touch ran`", "My own.\n\nnow", skill, "/etc is full", "/mine/x"]);
    assert_like(&chat.snapshot().await["items"][0], json!({ "text": "/git:fix 12", "expansion": containing("#12") }));
    assert!(!app.exists("ran"));

    let member = app.add_user("ada", "member").await;
    app.chat_as(&member).await.ask("/mine").await;
    assert_eq!(app.model.last().prompt, "The repository's.");
}

#[tokio::test]
async fn compact_summarises_all_so_far_and_can_be_retried() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    chat.ask("Something early.").await;
    app.model.intercept(|request| request.prompt.starts_with("Summarise").then(|| http_error(400, json!({}))));
    assert_eq!(chat.ask("/compact the parser").await.end["type"], "turn.failed");
    app.model.intercept(|request| request.prompt.contains("adds: the parser").then(|| say("In brief.")));
    assert_eq!(chat.resume().await.end["type"], "turn.completed");
    chat.ask("Next.").await;
    assert_like(&app.model.last().said(), json!([matching("In brief.$"), "assistant: (No reply.)", "user: Next."]));
    assert_eq!(app.model.requests().len(), 2);
}

#[tokio::test]
async fn a_summary_that_is_cut_off_or_refused_does_not_take_the_place_of_what_it_was_to_hold() {
    for reason in ["length", "content_filter"] {
        let app = TestApp::start().await;
        let chat = app.chat().await;
        chat.ask("Something early.").await;
        app.model
            .intercept(move |request| request.prompt.starts_with("Summarise").then(|| say("It").stopped_by(reason)));
        chat.ask("/compact").await;
        chat.ask("Next.").await;
        assert_like(&app.model.last().said()[0], matching("(?s)summarised.*Something early"));
    }
}
