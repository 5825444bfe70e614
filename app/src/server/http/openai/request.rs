//! A Chat Completions request, and the turn that it becomes.

use crate::api::ApiError;
use crate::server::store::{Conversation, Draft};
use crate::server::{App, Result, agent, attachments};
use base64::{Engine, engine::general_purpose::STANDARD};
use documents::Job;
use protocol::*;
use serde::Deserialize;
use serde_json::Value;
use std::sync::Arc;
use support::digest;
use utoipa::ToSchema;

/// Stands for the default model.
pub const AGENT: &str = "codumentor";
const MAX_MESSAGES: usize = 10_000;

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
        self.content
            .as_str()
            .into_iter()
            .chain(self.parts().iter().filter_map(|part| part["text"].as_str()))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// Names a history, so that a request which goes on from an answer of ours finds its conversation.
pub fn thread(messages: &[ImportedMessage]) -> String {
    digest(
        messages.iter().map(|message| digest(format!("{} {}", message.role, message.text.trim()))).collect::<String>(),
    )
}

impl ChatRequest {
    pub fn model(&self, app: &App) -> Result<Option<String>> {
        let model = self.model.clone().filter(|model| model != AGENT);
        let is_known = model.as_ref().is_none_or(|id| app.models.list().models.iter().any(|known| known.id == *id));
        is_known.then_some(model).ok_or_else(|| {
            ApiError::new(
                404,
                "model_not_found",
                format!("There is no such model. Use {AGENT}, or one from GET /v1/models."),
            )
        })
    }

    /// All the messages, of which the last is the user's.
    pub fn said(&self) -> Result<Vec<ImportedMessage>> {
        if self.messages.last().is_none_or(|last| last.role != "user") || self.messages.len() > MAX_MESSAGES {
            return Err(ApiError::invalid("`messages` must end with one from the user, and have at most 10,000."));
        }
        let is_read = |part: &Value| part["text"].is_string() || part["image_url"]["url"].is_string();
        if !self.messages.last().into_iter().flat_map(ChatMessage::parts).all(is_read) {
            return Err(ApiError::invalid("Only text and image_url parts are read. Put a file's text in the message."));
        }
        Ok(self
            .messages
            .iter()
            .map(|message| ImportedMessage { role: message.role.clone(), text: message.text() })
            .collect())
    }

    /// Open WebUI's titles, tags and the like. Its questions with retrieved context open the same way.
    pub fn looks_like_a_side_job(&self) -> bool {
        let is_task = |text: String| text.starts_with("### Task:") && !text.contains("<context>");
        self.stream != Some(true) && self.messages.last().is_some_and(|last| is_task(last.text()))
    }

    /// The conversation, the turn, and the `seq` that the turn comes after.
    pub async fn start(&self, app: &Arc<App>, user: &User) -> Result<(Conversation, String, i64)> {
        let (model, mut earlier) = (self.model(app)?, self.said()?);
        let text = earlier.pop().map(|last| last.text).unwrap_or_default();
        let image_urls = self
            .messages
            .last()
            .into_iter()
            .flat_map(ChatMessage::parts)
            .filter_map(|part| part["image_url"]["url"].as_str());
        let decode = |url: &str| {
            url.strip_prefix("data:")?.split_once(";base64,").and_then(|(_, data)| STANDARD.decode(data).ok())
        };
        let images: Vec<Vec<u8>> = image_urls
            .map(decode)
            .collect::<Option<_>>()
            .ok_or_else(|| ApiError::invalid("An image must be a data: URL in base64. Nothing is fetched."))?;
        if images.is_empty() || !text.trim().is_empty() {
            agent::check_text(&text)?;
        }
        if images.len() > limits::ATTACHMENTS {
            return Err(ApiError::too_large(format!("A message has at most {} images.", limits::ATTACHMENTS)));
        }
        // First, so that a refusal leaves no conversation behind.
        let mut prepared = Vec::new();
        for image in &images {
            prepared.push(Job::Image.run(&app.helper, image).await.map_err(|reason| {
                ApiError::new(422, "unreadable_file", format!("An image cannot be read: {reason}."))
            })?);
        }
        let conversation = match app.store.take_thread(user.id, &thread(&earlier)).await? {
            Some(conversation) => conversation,
            None => {
                let (conversation, _) = app.store.create_conversation(user.id).await?;
                let imported = (!earlier.is_empty())
                    .then(|| Draft::of_conversation(EventBody::HistoryImported { messages: earlier }));
                app.store.append(conversation.key, imported.into_iter().collect()).await?;
                conversation
            }
        };
        agent::configure(app, &conversation, ConversationParams { model, ..ConversationParams::default() }).await?;
        let mut params = TurnParams { text, unattended: true, ..TurnParams::default() };
        for image in &prepared {
            params.attachments.push(attachments::add(app, &conversation, "image", image).await?.id);
        }
        let (after_seq, _) = app.store.last_event(conversation.key).await?;
        let turn_id = agent::send(app, &conversation, params).await?;
        Ok((conversation, turn_id, after_seq))
    }
}
