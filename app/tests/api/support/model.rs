//! A model server on loopback that plays a script, one step for each request, and records what it is sent.
//!
//! A request that offers no tools is a side job, such as a title or a summary, and takes no step of the script.

use super::{Step, Value, json, list, say, soon, text, wire};
use axum::extract::{DefaultBodyLimit, State};
use axum::response::Response;
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub const TITLE: &str = "Scripted title";

#[derive(Clone)]
pub struct Request {
    pub body: Value,
    /// The body as text.
    pub json: String,
    pub system: String,
    /// The names of the tools that are offered.
    pub tools: Vec<String>,
    /// Each as `{ role, text }`, without the system prompt.
    pub messages: Vec<Value>,
    /// The texts of the tool results.
    pub results: Vec<String>,
    /// The text of the last user message.
    pub prompt: String,
    pub(super) closed: CancellationToken,
}

impl Request {
    fn new(body: Value) -> Self {
        let all = list(&body["messages"]).iter();
        let all = all.map(|message| json!({ "role": message["role"], "text": wire::text_of(&message["content"]) }));
        let mut messages: Vec<Value> = all.collect();
        let texts_of = |role: &str| -> Vec<String> {
            let own = messages.iter().filter(|message| message["role"] == role);
            own.map(|message| text(&message["text"]).to_owned()).collect()
        };
        let system = texts_of("system").concat();
        let results = texts_of("tool");
        let prompt = texts_of("user").pop().unwrap_or_default();
        messages.retain(|message| message["role"] != "system");
        let offered = body["tools"].as_array().into_iter().flatten();
        let tools = offered.map(|tool| text(&tool["function"]["name"]).to_owned()).collect();
        Self { json: body.to_string(), body, system, tools, messages, results, prompt, closed: Default::default() }
    }

    /// Each message as `role: text`.
    pub fn said(&self) -> Vec<String> {
        self.messages.iter().map(|message| format!("{}: {}", text(&message["role"]), text(&message["text"]))).collect()
    }

    /// Waits until the reply has ended, or the app has hung up.
    pub async fn closed(&self) {
        soon("the request to be closed", self.closed.cancelled()).await;
    }
}

type Intercept = Arc<dyn Fn(&Request) -> Option<Step> + Send + Sync>;

#[derive(Default)]
struct Script {
    steps: VecDeque<Step>,
    fallback: Option<Step>,
    intercept: Option<Intercept>,
    faults: Vec<String>,
}

#[derive(Clone)]
pub struct ScriptedModel {
    pub url: String,
    script: Arc<Mutex<Script>>,
    received: watch::Sender<Vec<Request>>,
}

impl ScriptedModel {
    pub(super) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let model = Self { url, script: Arc::default(), received: watch::Sender::default() };
        let router = Router::new().route("/v1/chat/completions", post(reply)).layer(DefaultBodyLimit::disable());
        tokio::spawn(axum::serve(listener, router.with_state(model.clone())).into_future());
        model
    }

    /// Adds steps to the script.
    pub fn script(&self, steps: impl IntoIterator<Item = Step>) {
        self.script.lock().steps.extend(steps);
    }

    /// What is played past the end of the script, in place of "Done.".
    pub fn fall_back_to(&self, step: Step) {
        self.script.lock().fallback = Some(step);
    }

    /// Sees every request first, side jobs too. A step that it gives is played instead.
    pub fn intercept(&self, intercept: impl Fn(&Request) -> Option<Step> + Send + Sync + 'static) {
        self.script.lock().intercept = Some(Arc::new(intercept));
    }

    /// The agent's requests so far.
    pub fn requests(&self) -> Vec<Request> {
        self.received.borrow().iter().filter(|request| !request.tools.is_empty()).cloned().collect()
    }

    pub fn side_requests(&self) -> Vec<Request> {
        self.received.borrow().iter().filter(|request| request.tools.is_empty()).cloned().collect()
    }

    pub fn last(&self) -> Request {
        self.requests().pop().expect("the agent has made a request")
    }

    pub fn prompts(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.prompt).collect()
    }

    /// Whether any request, side jobs included, held this text.
    pub fn was_sent(&self, part: &str) -> bool {
        self.received.borrow().iter().any(|request| request.json.contains(part))
    }

    /// Waits for the agent's request with this index.
    pub async fn request(&self, index: usize) -> Request {
        self.wait(|all| all.iter().filter(|request| !request.tools.is_empty()).nth(index).cloned()).await
    }

    /// Waits for a side job whose prompt starts so.
    pub async fn side_request(&self, start: &str) -> Request {
        let is_it = |request: &&Request| request.tools.is_empty() && request.prompt.starts_with(start);
        self.wait(|all| all.iter().find(is_it).cloned()).await
    }

    async fn wait(&self, find: impl Fn(&[Request]) -> Option<Request>) -> Request {
        let mut received = self.received.subscribe();
        let all = soon("a request to the model", received.wait_for(|all| find(all).is_some())).await.unwrap();
        find(&all).unwrap()
    }

    pub(super) fn faults(&self) -> Vec<String> {
        self.script.lock().faults.clone()
    }

    fn step_for(&self, request: &Request) -> Step {
        let mut script = self.script.lock();
        if let Some(fault) = wire::pairing_fault(list(&request.body["messages"])) {
            script.faults.push(fault.clone());
            return super::http_error(400, json!({ "error": { "message": fault } }));
        }
        if let Some(step) = script.intercept.as_ref().and_then(|intercept| intercept(request)) {
            return step;
        }
        if request.tools.is_empty() {
            return say(if request.prompt.starts_with("Give a title") { TITLE } else { "NONE" });
        }
        script.steps.pop_front().or_else(|| script.fallback.clone()).unwrap_or_else(|| say("Done."))
    }
}

async fn reply(State(model): State<ScriptedModel>, Json(body): Json<Value>) -> Response {
    let request = Request::new(body);
    let mut step = model.step_for(&request);
    if let Some(decide) = step.decide.take() {
        step = decide(&request);
    }
    let mut number = 0;
    model.received.send_modify(|received| {
        received.push(request.clone());
        number = received.len();
    });
    wire::respond(step, &request, number)
}
