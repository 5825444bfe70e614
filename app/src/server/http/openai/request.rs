//! A Chat Completions request, and the turn that it becomes.

use crate::error::{ApiError, Result};
use crate::server::attachments::AttachmentError;
use crate::server::store::{Draft, Log, TurnLog};
use crate::server::{App, agent};
use base64::{Engine, engine::general_purpose::STANDARD};

use protocol::*;
use serde::Deserialize;
use serde_json::Value;

use support::digest;
use utoipa::ToSchema;

/// Stands for the default model.
pub const AGENT: &str = "codumentor";
const MAX_MESSAGES: usize = 10_000;
/// From the openings of LibreChat's and Continue's requests for a title.
const TITLE_REQUESTS: [&str; 3] = [
    "5-word-or-less title for the conversation",
    "concise title in the detected language",
    "please reply with a title for the chat",
];
const TITLE_REQUEST_BYTES: usize = 300;

/// Other fields are ignored.
#[derive(Deserialize, ToSchema)]
pub struct ChatRequest {
    pub model: Option<String>,
    messages: Vec<ChatMessage>,
    pub stream: Option<bool>,
    pub stream_options: Option<Value>,
}

#[derive(Deserialize, ToSchema)]
struct ChatMessage {
    role: String,
    /// Text, or a list of parts.
    #[serde(default)]
    content: Value,
}

impl ChatMessage {
    fn parts(&self) -> &[Value] {
        self.content.as_array().map_or(&[], Vec::as_slice)
    }

    fn text(&self) -> String {
        if let Some(text) = self.content.as_str() {
            return text.to_owned();
        }
        let texts: Vec<&str> = self.parts().iter().filter_map(|part| part["text"].as_str()).collect();
        texts.join("\n")
    }
}

/// Names a history, so that a request which goes on from an answer of ours finds its conversation.
pub fn thread(messages: &[ImportedMessage]) -> String {
    let digests = messages.iter().map(|message| digest(format!("{} {}", message.role, message.text.trim())));
    digest(digests.collect::<String>())
}

impl ChatRequest {
    pub fn model(&self, app: &App) -> Result<Option<String>> {
        let model = self.model.clone().filter(|model| model != AGENT);
        let is_known = model.as_ref().is_none_or(|id| app.models.list().models.iter().any(|known| known.id == *id));
        if !is_known {
            let message = format!("There is no such model. Use {AGENT}, or one from GET /v1/models.");
            return Err(ApiError::new(404, "model_not_found", message));
        }
        Ok(model)
    }

    /// All the messages, of which the last is the user's.
    pub fn said(&self) -> Result<Vec<ImportedMessage>> {
        if self.messages.last().is_none_or(|last| last.role != "user") || self.messages.len() > MAX_MESSAGES {
            return Err(ApiError::invalid("`messages` must end with one from the user, and have at most 10,000."));
        }
        let is_read = |part: &Value| part["text"].is_string() || part["image_url"]["url"].is_string();
        if !self.last_parts().iter().all(is_read) {
            return Err(ApiError::invalid("Only text and image_url parts are read. Put a file's text in the message."));
        }
        let imported = |message: &ChatMessage| ImportedMessage { role: message.role.clone(), text: message.text() };
        Ok(self.messages.iter().map(imported).collect())
    }

    /// A client's titles, tags and the like. Open WebUI's questions with retrieved context open as its tasks do.
    pub fn looks_like_a_side_job(&self) -> bool {
        let text = self.messages.last().map(ChatMessage::text).unwrap_or_default();
        let is_task = self.stream != Some(true) && text.starts_with("### Task:") && !text.contains("<context>");
        let opening = text[..text.floor_char_boundary(TITLE_REQUEST_BYTES)].to_lowercase();
        is_task || (self.messages.len() <= 2 && TITLE_REQUESTS.iter().any(|words| opening.contains(words)))
    }

    /// The turn, and the `seq` that it comes after.
    pub async fn start(&self, app: &App, user: &User) -> Result<(TurnLog, i64)> {
        let model = self.model(app)?;
        let mut earlier = self.said()?;
        let text = earlier.pop().map(|last| last.text).unwrap_or_default();
        let images = self.images()?;
        if images.is_empty() || !text.trim().is_empty() {
            agent::check_text(&text)?;
        }
        if images.len() > limits::ATTACHMENTS {
            return Err(ApiError::too_large(format!("A message has at most {} images.", limits::ATTACHMENTS)));
        }
        // First, so that a refusal leaves no conversation behind.
        let mut prepared = Vec::new();
        for image in &images {
            let unreadable = |reason| AttachmentError::Unreadable { name: "An image".to_owned(), reason };
            prepared.push(app.attachments.prepare_image(image).await.map_err(unreadable)?);
        }
        let log = conversation_after(app, user, earlier).await?;
        app.agent.configure(&log, ConversationParams { model, ..ConversationParams::default() }).await?;
        let mut params = TurnParams { text, unattended: true, ..TurnParams::default() };
        for image in &prepared {
            params.attachments.push(app.attachments.add(&log, "image", image).await?.id);
        }
        let (after_seq, _) = log.last_event().await?;
        let turn_id = app.agent.send(&log, params).await?;
        Ok((log.of_turn(turn_id), after_seq))
    }

    fn last_parts(&self) -> &[Value] {
        self.messages.last().map_or(&[], ChatMessage::parts)
    }

    fn images(&self) -> Result<Vec<Vec<u8>>> {
        let urls = self.last_parts().iter().filter_map(|part| part["image_url"]["url"].as_str());
        let images: Option<Vec<Vec<u8>>> = urls.map(decode_data_url).collect();
        images.ok_or_else(|| ApiError::invalid("An image must be a data: URL in base64. Nothing is fetched."))
    }
}

fn decode_data_url(url: &str) -> Option<Vec<u8>> {
    let (_, data) = url.strip_prefix("data:")?.split_once(";base64,")?;
    STANDARD.decode(data).ok()
}

/// The conversation whose answer these messages end with, or else a new one that starts with them.
async fn conversation_after(app: &App, user: &User, earlier: Vec<ImportedMessage>) -> Result<Log> {
    // The turn has to run on this server, which its client hangs on.
    if let Some(log) = app.store.take_thread(user.id, &thread(&earlier)).await?
        && user.may_know(&log.conversation().project)
        && app.agent.home_of(log.id()).await?.is_none()
    {
        return Ok(log);
    }
    let project = app.checkouts.project_for(user, None).await?;
    let (log, _) = app.store.create_conversation(user.id, support::new_id(), project.id.clone()).await?;
    if !earlier.is_empty() {
        log.append(vec![Draft::of_conversation(EventBody::HistoryImported { messages: earlier })]).await?;
    }
    Ok(log)
}
