//! One conversation, driven and watched through the API. Events are JSON: `{ seq, type, turn_id, at, data }`.

use super::{Client, Hold, ScriptedModel, Step, Value, json, list, merged, say, soon, text};
use futures::StreamExt;

#[derive(Clone)]
pub struct Chat {
    pub id: String,
    api: Client,
    model: ScriptedModel,
}

/// A turn that has ended.
pub struct Turn {
    pub id: String,
    /// The event that ended it.
    pub end: Value,
    pub events: Vec<Value>,
    /// The data of its `tool.completed` events.
    pub tools: Vec<Value>,
    /// What the model said, without the replies that were replaced.
    pub text: String,
}

impl Turn {
    pub fn statuses(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| text(&tool["status"])).collect()
    }
}

/// A turn whose reply stays open until `hold` is released.
pub struct Busy {
    pub id: String,
    pub hold: Hold,
}

/// A turn whose one call waits for approval.
pub struct Asking {
    pub turn_id: String,
    pub request: Value,
    chat: Chat,
}

impl Asking {
    /// Gives the call's completion.
    pub async fn answer(&self, decision: &str) -> Value {
        self.answer_with(json!({ "decision": decision })).await
    }

    pub async fn answer_with(&self, params: Value) -> Value {
        self.chat.api.post(&self.chat.answer_path(&self.request), params).await;
        self.completion().await
    }

    pub async fn completion(&self) -> Value {
        self.chat.finished(&self.turn_id).await.tools.remove(0)
    }
}

pub fn ends_turn(event: &Value) -> bool {
    ["turn.completed", "turn.cancelled", "turn.failed"].contains(&text(&event["type"]))
}

pub fn data_of(events: &[Value], event_type: &str) -> Vec<Value> {
    events.iter().filter(|event| event["type"] == event_type).map(|event| event["data"].clone()).collect()
}

impl Chat {
    pub(super) fn new(api: Client, model: ScriptedModel, id: &str) -> Self {
        Self { id: id.to_owned(), api, model }
    }

    /// The conversation's address, followed by `rest`.
    pub fn path(&self, rest: &str) -> String {
        format!("/ui/conversations/{}{rest}", self.id)
    }

    pub fn answer_path(&self, request: &Value) -> String {
        self.path(&format!("/permissions/{}", text(&request["request_id"])))
    }

    pub async fn snapshot(&self) -> Value {
        self.api.get(&self.path("/snapshot")).await
    }

    /// Gives the turn's id.
    pub async fn send(&self, message: &str) -> String {
        self.send_with(json!({ "text": message })).await
    }

    pub async fn send_with(&self, params: Value) -> String {
        text(&self.api.post(&self.path("/turns"), params).await["turn_id"]).to_owned()
    }

    /// Sends a message, and waits for its turn to end.
    pub async fn ask(&self, message: &str) -> Turn {
        self.ask_with(json!({ "text": message })).await
    }

    pub async fn ask_with(&self, params: Value) -> Turn {
        self.finished(&self.send_with(params).await).await
    }

    /// Presses Continue, and waits for that turn to end.
    pub async fn resume(&self) -> Turn {
        self.ask_with(json!({ "resume": true })).await
    }

    pub async fn cancel(&self, turn_id: &str) {
        self.api.post(&self.path(&format!("/turns/{turn_id}/cancel")), json!({})).await;
    }

    pub async fn send_now(&self, turn_id: &str) {
        self.api.patch(&self.path(&format!("/turns/{turn_id}")), json!({ "send_now": true })).await;
    }

    /// All events so far.
    pub async fn events(&self) -> Vec<Value> {
        let mut events: Vec<Value> = Vec::new();
        loop {
            let page = self.api.get(&self.path(&format!("/poll?after_seq={}", events.len()))).await;
            events.extend_from_slice(list(&page["events"]));
            if events.len() as u64 >= page["last_seq"].as_u64().unwrap() {
                return events;
            }
        }
    }

    /// The events so far of one type.
    pub async fn all(&self, event_type: &str) -> Vec<Value> {
        self.events().await.into_iter().filter(|event| event["type"] == event_type).collect()
    }

    /// Reads the stream from its start until `is_enough` holds for the events so far, and gives those.
    pub async fn until(&self, what: &str, is_enough: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        let response = self.api.fetch("GET", &self.path("/events"), &[], Vec::new()).await;
        assert_eq!(response.status(), 200);
        let mut messages = response.into_body().into_data_stream();
        let mut events = Vec::new();
        let read = async {
            // In one process, each piece of the body is one whole message.
            while let Some(message) = messages.next().await {
                let message = String::from_utf8(message.unwrap().into()).unwrap();
                if message.starts_with("event: heartbeat") {
                    continue;
                }
                let data = message.lines().find_map(|line| line.strip_prefix("data: ")).unwrap();
                events.push(serde_json::from_str(data).unwrap());
                if is_enough(&events) {
                    return;
                }
            }
            panic!("the stream ended before {what}");
        };
        soon(what, read).await;
        events
    }

    /// The first event of a type that `matches`, whether it has come already or is still to come.
    pub async fn event(&self, event_type: &str, matches: impl Fn(&Value) -> bool) -> Value {
        let is_it = |event: &Value| event["type"] == event_type && matches(event);
        self.until(event_type, |events| events.last().is_some_and(is_it)).await.pop().unwrap()
    }

    /// Waits for the conversation's request for approval with this index, and gives its data.
    pub async fn permission(&self, index: usize) -> Value {
        let has_it = |events: &[Value]| data_of(events, "permission.requested").len() > index;
        self.until("a request for approval", has_it).await.pop().unwrap()["data"].take()
    }

    /// Waits until the conversation's commands have printed `wanted`.
    pub async fn printed(&self, wanted: &str) {
        let output = |events: &[Value]| -> String {
            data_of(events, "tool.output").iter().map(|data| text(&data["text"])).collect()
        };
        self.until("a command's output", |events| output(events).contains(wanted)).await;
    }

    pub async fn finished(&self, turn_id: &str) -> Turn {
        let is_ending = |event: &Value| event["turn_id"] == turn_id && ends_turn(event);
        let mut events = self.until("the turn to end", |events| events.last().is_some_and(is_ending)).await;
        events.retain(|event| event["turn_id"] == turn_id);
        let replaced = data_of(&events, "assistant.replaced");
        let mut said = String::new();
        for delta in data_of(&events, "assistant.delta") {
            if replaced.iter().all(|reply| reply["message_id"] != delta["message_id"]) {
                said += text(&delta["text"]);
            }
        }
        let end = events.last().unwrap().clone();
        Turn { id: turn_id.to_owned(), end, tools: data_of(&events, "tool.completed"), text: said, events }
    }

    /// Plays the steps in one turn, in which every call must succeed.
    pub async fn play(&self, steps: impl IntoIterator<Item = Step>) -> Turn {
        self.model.script(steps);
        let turn = self.ask("Go on.").await;
        assert_eq!(turn.end["type"], "turn.completed", "{}", turn.end);
        assert_eq!(turn.statuses(), vec!["success"; turn.tools.len()]);
        turn
    }

    /// Plays the steps and then an answer, in one turn that must complete.
    pub async fn run(&self, steps: impl IntoIterator<Item = Step>) -> Turn {
        self.model.script(steps.into_iter().chain([say("Done.")]));
        let turn = self.ask("Go on.").await;
        assert_eq!(turn.end["type"], "turn.completed", "{}", turn.end);
        turn
    }

    /// Gives the completion of the step's one call.
    pub async fn run_call(&self, step: Step) -> Value {
        self.run([step]).await.tools.remove(0)
    }

    /// Gives what the model is told of one call.
    pub async fn result_of(&self, tool: &str, arguments: Value) -> String {
        text(&self.run_call(super::call(tool, arguments)).await["result"]).to_owned()
    }

    /// Sends "First", and waits for the first words of `step`, which must have some.
    pub async fn busy(&self, step: Step) -> Busy {
        let hold = Hold::default();
        self.model.script([step.held(&hold)]);
        let id = self.send("First").await;
        self.event("assistant.delta", |event| event["turn_id"] == id).await;
        Busy { id, hold }
    }

    pub async fn asking(&self, step: Step) -> Asking {
        self.model.script([step, say("Done.")]);
        let turn_id = self.send("Go on.").await;
        let request = self.event("permission.requested", |event| event["turn_id"] == turn_id).await["data"].take();
        Asking { turn_id, request, chat: self.clone() }
    }

    /// `more` may hold a `note` or a `rule`.
    pub async fn answer(&self, request: &Value, decision: &str, more: Value) {
        self.api.post(&self.answer_path(request), merged(json!({ "decision": decision }), more)).await;
    }
}
