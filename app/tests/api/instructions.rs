//! AGENTS.md and skills.

use crate::support::*;
use std::os::unix::fs::symlink;

fn skill(name: &str, description: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\n{body}")
}

async fn system_prompt(app: &TestApp, chat: &Chat) -> String {
    assert_eq!(chat.ask("Go on.").await.end["type"], "turn.completed");
    app.model.last().system
}

#[tokio::test]
async fn agents_md_or_else_claude_md_reaches_the_model_as_it_is_at_each_turn() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.write("CLAUDE.md", "Indent with tabs.");
    assert_like(&system_prompt(&app, &chat).await, containing("Indent with tabs."));
    let wide: Vec<u8> = "\u{feff}Grüße first.\r\nThen spaces.".encode_utf16().flat_map(u16::to_le_bytes).collect();
    app.write("AGENTS.md", wide);
    let system = system_prompt(&app, &chat).await;
    assert_like(&system, matching(r"Grüße first\.\s+Then spaces\."));
    assert!(!system.contains("Indent with tabs."), "{system}");
}

#[tokio::test]
async fn the_name_and_description_of_a_skill_come_first_and_its_body_when_it_is_read() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let path = ".claude/skills/release/SKILL.md";
    app.write(path, skill("release", "Use when: a version ships", "Tag it.\n!`touch ran`"));
    app.write("skills/review/SKILL.md", skill("review", ">\n  Checks a\n  change.", "").replace('\n', "\r\n"));
    app.write(".agents/skills/binary/SKILL.md", b"\x00\x01\x02\xff");
    let system = system_prompt(&app, &chat).await;
    assert_like(&system, containing(&format!("release ({path}): Use when: a version ships")));
    assert_like(&system, containing("review (skills/review/SKILL.md): Checks a change."));
    assert!(!app.model.was_sent("Tag it."));

    assert_like(&chat.run_call(read(path)).await["result"], containing("Tag it."));
    assert!(!app.exists("ran"));
}

#[tokio::test]
async fn instructions_bring_nothing_that_the_agent_could_not_read() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.write("../outside.md", "from outside");
    symlink(app.path("../outside.md"), app.path("AGENTS.md")).unwrap();
    app.write("CLAUDE.md", "from inside");
    app.write("skills/hidden/SKILL.md", skill("hidden", "from a denied folder", ""));
    app.api.set_rules(json!({ "deny": ["Read(skills/**)"] })).await;
    let system = system_prompt(&app, &chat).await;
    assert_like(&system, containing("from inside"));
    assert!(!system.contains("from outside"), "{system}");
    assert!(!system.contains("from a denied folder"), "{system}");
}

#[tokio::test]
async fn a_huge_agents_md_is_clipped_and_leaves_room_for_the_skills() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    app.write("AGENTS.md", format!("The first rule.\n{}", "One more rule.\n".repeat(50_000)));
    app.write("skills/release/SKILL.md", skill("release", "Ships a version.", ""));
    let system = system_prompt(&app, &chat).await;
    assert_like(&system, matching("(?s)The first rule.*Ships a version"));
    assert!(system.len() < 50_000, "{} bytes", system.len());
}
