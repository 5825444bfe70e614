//! Deltas that have been packed read back as they were sent.

use crate::support::*;

/// Long enough to be packed, and for its item to be compressed.
fn long_answer() -> String {
    (0..30_000).map(|number| format!("wörd{number} ")).collect::<String>() + "the-last-word"
}

/// With the events as they were while its answer was still open.
async fn answered(app: &TestApp) -> (Chat, String, Vec<Value>) {
    let chat = app.chat().await;
    let hold = Hold::default();
    app.model.script([say(&long_answer()).held(&hold)]);
    let turn_id = chat.send("The question").await;
    let said = |events: &[Value]| -> String {
        data_of(events, "assistant.delta").iter().map(|delta| text(&delta["text"])).collect()
    };
    let unpacked = chat.until("the whole answer", |events| said(events).ends_with("the-last-word")).await;
    hold.release();
    chat.finished(&turn_id).await;
    (chat, turn_id, unpacked)
}

#[tokio::test]
async fn each_event_reads_back_the_same_from_wherever_a_reader_starts() {
    let app = TestApp::start().await;
    let (chat, turn_id, unpacked) = answered(&app).await;
    app.restart().await;
    assert!(app.store_holds("first_seq").await && !app.store_holds("wörd29999 ").await);

    assert_eq!(chat.events().await[..unpacked.len()], unpacked);
    for (after_seq, event) in unpacked.iter().enumerate() {
        let page = app.api.get(&chat.path(&format!("/poll?after_seq={after_seq}"))).await;
        assert_eq!(&page["events"][0], event);
    }
    assert!(chat.snapshot().await.to_string().contains(&long_answer()));
    assert_like(&app.api.get("/ui/search?q=the-last-word").await["hits"], json!([{ "conversation_id": chat.id }]));

    let fork = app.api.post(&chat.path(&format!("/turns/{turn_id}/fork")), json!({})).await;
    let fork = app.open_as(&app.api, text(&fork["id"]));
    fork.ask("Go on.").await;
    assert!(app.model.last().said().iter().any(|message| message.ends_with(&long_answer())));
}

#[tokio::test]
async fn a_damaged_pack_costs_only_its_own_events() {
    let app = TestApp::start().await;
    let (chat, _, _) = answered(&app).await;
    app.stop().await;
    app.tamper("UPDATE events SET data = '{\"first_seq\": 1, \"rows\": \"AAAA\"}' WHERE type = 'assistant.packed'")
        .await;
    app.start_again().await;

    assert_eq!(chat.ask("Go on.").await.text, "Done.");
    let events = chat.events().await;
    assert!(events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
}
