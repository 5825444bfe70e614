//! The operations on one conversation.

use crate::browser::http::{Method, Patience, Request};
use crate::error::Result;
use crate::transcript::{Snapshot, Window};
use protocol::*;
use serde_json::json;

#[derive(Clone)]
pub struct Conversation(pub ConversationId);

/// Which attachment sizes a preview goes by.
#[derive(Clone, Copy)]
pub enum Room {
    /// It will be sent as one of this many.
    Among(usize),
    /// It has been sent with this many bytes inline.
    InlineBytes(usize),
}

/// A [`protocol::EventPage`] whose events are still to be read, as the code for that comes later.
#[derive(serde::Deserialize)]
pub struct Polled {
    pub events: Vec<serde_json::Value>,
    pub last_seq: i64,
    pub build: String,
    pub revisions: Option<protocol::Revisions>,
}

impl Conversation {
    /// The address of the conversation's `rest`, for what the browser fetches by itself.
    pub fn path(&self, rest: &str) -> String {
        format!("/ui/conversations/{}{rest}", self.0)
    }

    fn request(&self, method: Method, rest: &str) -> Request {
        Request::new(method, &self.path(rest))
    }

    fn turn_request(&self, method: Method, turn_id: &TurnId, rest: &str) -> Request {
        self.request(method, &format!("/turns/{}{rest}", encode(turn_id.as_str())))
    }

    pub async fn snapshot(&self, window: &Window) -> Result<Snapshot> {
        let query = match window {
            Window::Newest => String::new(),
            Window::Before(seq) => format!("?before_seq={seq}"),
            Window::After(seq) => format!("?after_seq={seq}"),
            Window::Turn(turn_id) => format!("?turn_id={turn_id}"),
        };
        self.request(Method::GET, &format!("/snapshot{query}")).send().await
    }

    pub async fn poll(&self, after_seq: i64) -> Result<Polled> {
        self.request(Method::GET, &format!("/poll?revisions=true&after_seq={after_seq}")).send().await
    }

    pub async fn configure(&self, params: &ConversationParams) -> Result<()> {
        self.request(Method::PATCH, "").json(params).run().await
    }

    pub async fn delete(&self) -> Result<()> {
        self.request(Method::DELETE, "").run().await
    }

    pub async fn restore(&self) -> Result<()> {
        self.request(Method::POST, "/restore").run().await
    }

    pub async fn erase(&self) -> Result<()> {
        self.request(Method::POST, "/erase").run().await
    }

    pub async fn share(&self, shared: bool) -> Result<()> {
        self.request(Method::PUT, "/sharing").json(&ShareParams { shared }).run().await
    }

    pub async fn send(&self, params: &TurnParams) -> Result<TurnResponse> {
        self.request(Method::POST, "/turns").json(params).send().await
    }

    pub async fn change_queued(&self, turn_id: &TurnId, params: &QueuedParams) -> Result<()> {
        self.turn_request(Method::PATCH, turn_id, "").json(params).run().await
    }

    pub async fn cancel(&self, turn_id: &TurnId) -> Result<()> {
        self.turn_request(Method::POST, turn_id, "/cancel").run().await
    }

    pub async fn fork(&self, turn_id: &TurnId, text: Option<String>) -> Result<ConversationSummary> {
        self.turn_request(Method::POST, turn_id, "/fork").json(&ForkParams { text }).send().await
    }

    pub async fn changes(&self, turn_id: &TurnId) -> Result<ChangeSummary> {
        self.turn_request(Method::GET, turn_id, "/changes").send().await
    }

    pub async fn diff(&self, turn_id: &TurnId, path: &str) -> Result<DiffLines> {
        self.turn_request(Method::GET, turn_id, "/diff").query(&json!({ "path": path })).send().await
    }

    pub async fn jobs(&self) -> Result<JobList> {
        self.request(Method::GET, "/jobs").send().await
    }

    pub async fn job_output(&self, id: u32, from: usize) -> Result<JobOutput> {
        self.request(Method::GET, &format!("/jobs/{id}/output?from={from}")).send().await
    }

    pub async fn stop_job(&self, id: u32) -> Result<()> {
        self.request(Method::POST, &format!("/jobs/{id}/stop")).patience(Patience::Long).run().await
    }

    pub async fn undo(&self, turn_id: &TurnId, params: &UndoParams) -> Result<UndoOutcome> {
        self.turn_request(Method::POST, turn_id, "/undo").json(params).send().await
    }

    pub async fn redo(&self, turn_id: &TurnId, params: &UndoParams) -> Result<UndoOutcome> {
        self.turn_request(Method::POST, turn_id, "/redo").json(params).send().await
    }

    pub async fn answer(&self, request_id: &RequestId, params: &AnswerParams) -> Result<()> {
        self.request(Method::POST, &format!("/permissions/{request_id}")).json(params).run().await
    }

    pub async fn reply(&self, question_id: &QuestionId, answer: String) -> Result<()> {
        self.request(Method::POST, &format!("/questions/{question_id}")).json(&ReplyParams { answer }).run().await
    }

    pub async fn permit(&self, call_id: &CallId) -> Result<TurnResponse> {
        self.request(Method::POST, &format!("/calls/{call_id}/permit")).send().await
    }

    pub async fn revoke(&self, rule: String) -> Result<()> {
        self.request(Method::DELETE, "/grants").json(&RevokeParams { rule }).run().await
    }

    pub async fn citations(&self, after_seq: i64) -> Result<CitationList> {
        self.request(Method::GET, &format!("/citations?after_seq={after_seq}")).send().await
    }

    pub async fn usage(&self, from_seq: i64) -> Result<UsageByTurn> {
        self.request(Method::GET, &format!("/usage?from_seq={from_seq}")).send().await
    }

    pub async fn citation(&self, message_id: &MessageId, label: &str) -> Result<CitationDetail> {
        self.request(Method::GET, "/citation").query(&json!({ "message_id": message_id, "label": label })).send().await
    }

    pub async fn file(&self, path: &str, from_line: usize) -> Result<FilePage> {
        self.request(Method::GET, "/file").query(&json!({ "path": path, "from_line": from_line })).send().await
    }

    pub async fn guides(&self) -> Result<GuideList> {
        self.request(Method::GET, "/guides").send().await
    }

    pub async fn guide(&self, path: &str) -> Result<Guide> {
        self.request(Method::GET, "/guide").query(&json!({ "path": path })).send().await
    }

    pub async fn save_guide(&self, params: &SaveGuideParams) -> Result<GuideSummary> {
        self.request(Method::POST, "/guides").patience(Patience::Long).json(params).send().await
    }

    pub async fn upload(&self, key: &str, piece: &Piece, bytes: web_sys::Blob) -> Result<UploadResponse> {
        let request = self.request(Method::PUT, &format!("/uploads/{key}")).query(&json!(piece));
        request.blob(bytes).patience(Patience::Long).send().await
    }

    pub async fn attachment(&self, id: &AttachmentId, room: Room) -> Result<AttachmentView> {
        let query = match room {
            Room::Among(count) => format!("among={count}"),
            Room::InlineBytes(bytes) => format!("inline_bytes={bytes}"),
        };
        self.request(Method::GET, &format!("/attachments/{id}?{query}")).send().await
    }

    pub async fn remove_attachment(&self, id: &AttachmentId) -> Result<()> {
        self.request(Method::DELETE, &format!("/attachments/{id}")).run().await
    }

    pub async fn set_folder(&self, name: Option<String>) -> Result<()> {
        self.request(Method::PUT, "/folder").json(&FolderParams { name }).run().await
    }
}
