//! What stays with its user, and what sharing a conversation opens.
//! end2end/api/roles-sharing.spec.mjs has the test that uploads an attachment.

use crate::support::*;
use axum::body::BodyDataStream;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::StreamExt;

const MEMORY: &str = "The deploy script needs a heron.";
const RECALLING_QUESTION: &str = "What does the deploy script need?";

#[tokio::test]
async fn a_shared_conversation_streams_to_a_reader_until_sharing_stops() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let reader = app.add_user("rex", "reader").await;
    share(&app, &chat, true).await;
    let mut stream = OpenStream::new(&reader, &chat).await;
    let turn = chat.ask("In the open").await;
    stream.read_a_turn().await;
    let deltas = stream.events.iter().filter(|event| event["type"] == "assistant.delta" && event["turn_id"] == turn.id);
    let answer: String = deltas.map(|event| text(&event["data"]["text"])).collect();
    assert_eq!(answer, "Done.");
    assert_eq!(app.open_as(&reader, &chat.id).snapshot().await["read_only"], true);
    assert_eq!(chat.snapshot().await["read_only"], false);

    let go_private = async {
        share(&app, &chat, false).await;
        chat.ask("In private").await;
    };
    tokio::join!(stream.read_to_the_end(), go_private);
    assert!(!json!(stream.events).to_string().contains("In private"));
    reader.request("GET", &chat.path("/snapshot"), Value::Null).await.assert_refused(404, "conversation_not_found");
}

#[tokio::test]
async fn deleting_a_shared_conversation_hides_it_and_ends_the_streams_of_its_readers() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    share(&app, &chat, true).await;
    let reader = app.add_user("rex", "reader").await;
    let mut stream = OpenStream::new(&reader, &chat).await;
    app.api.delete(&chat.path(""), Value::Null).await;
    stream.read_to_the_end().await;
    assert_eq!(reader.request("GET", &chat.path("/snapshot"), Value::Null).await.status, 404);
    assert_eq!(reader.request("POST", &chat.path("/restore"), Value::Null).await.status, 404);
}

#[tokio::test]
async fn readers_of_a_shared_conversation_get_no_memory_that_it_stored_or_recalled() {
    let app = TestApp::start().await;
    let storing = app.chat().await;
    let reader = app.add_user("rex", "reader").await;
    memorise(&app, &storing).await;
    let recalling = app.chat().await;
    recalling.ask(RECALLING_QUESTION).await;
    for chat in [&storing, &recalling] {
        share(&app, chat, true).await;
        let for_its_user = places_of("heron", &app, &app.api, chat).await;
        assert!(for_its_user.contains(&"events"), "{for_its_user:?}");
        assert!(for_its_user.contains(&"snapshot"), "{for_its_user:?}");
        assert_eq!(places_of("heron", &app, &reader, chat).await, Vec::<&str>::new());
    }
}

#[tokio::test]
async fn readers_get_no_memory_by_way_of_a_summary_of_earlier_turns() {
    let app = TestApp::with_config(json!({ "model": { "context_window": 8000 } })).await;
    let reader = app.add_user("rex", "reader").await;
    memorise(&app, &app.chat().await).await;
    let chat = app.chat().await;
    answer_side_jobs(&app, "heron", "They were told of a heron.");
    chat.ask(RECALLING_QUESTION).await;
    let talk = async {
        while chat.all("context.compacted").await.iter().all(|event| event["data"]["cut"] != "summary") {
            chat.ask(&"Some more words. ".repeat(300)).await;
        }
    };
    soon("a summary", talk).await;
    share(&app, &chat, true).await;
    assert_eq!(places_of("heron", &app, &reader, &chat).await, Vec::<&str>::new());
}

#[tokio::test]
async fn sharing_lends_nobody_the_grants_of_the_conversation() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let member = app.add_user("ada", "member").await;
    app.write(".env", "KEY=dummy-heron\n");
    chat.asking(read(".env")).await.answer("allow_conversation").await;
    share(&app, &chat, true).await;
    let path = chat.path("/file?path=.env");
    assert_eq!(app.api.request("GET", &path, Value::Null).await.status, 200);
    member.request("GET", &path, Value::Null).await.assert_refused(403, "not_shown");
}

#[tokio::test]
async fn sharing_lends_nobody_the_local_folder_of_its_user() {
    let app = TestApp::start().await;
    let chat = app.chat().await;
    let reader = app.add_user("rex", "reader").await;
    app.api.put(&chat.path("/folder"), json!({ "name": "notes" })).await;
    share(&app, &chat, true).await;
    // The test stands in for the page that holds the folder.
    let serve = async {
        let mut job = Value::Null;
        while job.is_null() {
            job = app.api.post(&chat.path("/folder/jobs"), json!({})).await["job"].take();
        }
        let path = chat.path(&format!("/folder/jobs/{}", text(&job["id"])));
        app.api.put(&path, json!({ "base64": STANDARD.encode("a heron") })).await;
    };
    let view = async {
        let path = chat.path("/file?path=@local/diary.txt");
        reader.request("GET", &path, Value::Null).await.assert_refused(403, "not_shown");
        assert_eq!(app.api.get(&path).await["lines"], json!(["a heron"]));
    };
    tokio::join!(soon("a call on the folder", serve), view);
}

async fn share(app: &TestApp, chat: &Chat, shared: bool) {
    app.api.put(&chat.path("/sharing"), json!({ "shared": shared })).await;
}

/// Has the model give `answer` to each side job whose prompt holds `cue`, except those for a title.
fn answer_side_jobs(app: &TestApp, cue: &'static str, answer: &str) {
    let step = say(answer);
    app.model.intercept(move |request| {
        let is_side_job = request.tools.is_empty() && !request.prompt.starts_with("Give a title");
        (is_side_job && request.prompt.contains(cue)).then(|| step.clone())
    });
}

/// Has the agent remember `MEMORY` from a turn whose message does not hold it.
async fn memorise(app: &TestApp, chat: &Chat) {
    answer_side_jobs(app, "Developer: Keep that in mind.", &format!("fact: {MEMORY}"));
    let turn = chat.ask("Keep that in mind.").await;
    assert_eq!(turn.end["type"], "turn.completed");
    chat.event("plugin.agentic_memory.stored", |event| event["turn_id"] == turn.id).await;
}

/// Fetches all that `client` can of the owner's conversation, and names the places that hold `word`.
async fn places_of(word: &str, app: &TestApp, client: &Client, chat: &Chat) -> Vec<&'static str> {
    let last_seq = chat.events().await.len();
    let watched = app.open_as(client, &chat.id);
    let events = watched.until("the last event", |events| events.last().unwrap()["seq"] == last_seq).await;
    assert_eq!(each(&events, "seq"), json!(Vec::from_iter(1..=last_seq)));
    let mut seen = vec![("events", json!(events)), ("page", client.get(&format!("/c/{}", chat.id)).await)];
    for route in ["snapshot", "poll", "export?format=json", "export?format=markdown"] {
        seen.push((route, client.get(&chat.path(&format!("/{route}"))).await));
    }
    seen.retain(|(_, content)| content.to_string().contains(word));
    seen.into_iter().map(|(place, _)| place).collect()
}

/// One stream that stays open while the test acts, unlike those of `Chat`, which opens a new one for each wait.
struct OpenStream {
    messages: BodyDataStream,
    events: Vec<Value>,
}

impl OpenStream {
    async fn new(client: &Client, chat: &Chat) -> Self {
        let response = client.fetch("GET", &chat.path("/events"), &[], Vec::new()).await;
        assert_eq!(response.status(), 200);
        let mut stream = Self { messages: response.into_body().into_data_stream(), events: Vec::new() };
        // A stream only starts when it is read.
        assert!(soon("the stream to start", stream.read_message()).await);
        stream
    }

    /// Gives false at the end of the stream.
    async fn read_message(&mut self) -> bool {
        let Some(message) = self.messages.next().await else {
            return false;
        };
        let message = String::from_utf8(message.unwrap().to_vec()).unwrap();
        if !message.starts_with("event: heartbeat") {
            let data = message.lines().find_map(|line| line.strip_prefix("data: ")).unwrap();
            self.events.push(serde_json::from_str(data).unwrap());
        }
        true
    }

    async fn read_a_turn(&mut self) {
        let reading = async {
            while !self.events.last().is_some_and(ends_turn) {
                assert!(self.read_message().await, "the stream ended before the turn");
            }
        };
        soon("the turn to end", reading).await;
    }

    async fn read_to_the_end(&mut self) {
        soon("the stream to end", async { while self.read_message().await {} }).await;
    }
}
