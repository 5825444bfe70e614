//! Attachments, as the text or the image that was made of them.

use super::{Store, from_json, to_json};
use crate::api::ApiError;
use crate::server::Result;
use protocol::Attachment;

const MAX_PER_CONVERSATION: usize = 500;

pub fn attachment_not_found() -> ApiError {
    ApiError::new(404, "attachment_not_found", "This conversation has no such attachment. Attach the file again.")
}

impl Store {
    /// Numbers the name if it is taken.
    pub async fn add_attachment(
        &self,
        conversation: i64,
        mut attachment: Attachment,
        text: &str,
    ) -> Result<Attachment> {
        if self.attachment_names(conversation).await?.len() >= MAX_PER_CONVERSATION {
            return Err(ApiError::too_large(format!(
                "A conversation holds at most {MAX_PER_CONVERSATION} attachments. Start a new one."
            )));
        }
        let name = attachment.name.clone();
        let (stem, ending) = name.split_at(name.rfind('.').filter(|&at| at > 0).unwrap_or(name.len()));
        for number in 2.. {
            let query = sqlx::query(
                "INSERT OR IGNORE INTO attachments (conversation, id, name, description, text) VALUES (?, ?, ?, ?, ?)",
            );
            let query =
                query.bind(conversation).bind(&attachment.id).bind(&attachment.name).bind(to_json(&attachment)?);
            if query.bind(text).execute(&self.writer).await?.rows_affected() > 0 {
                break;
            }
            attachment.name = format!("{stem}-{number}{ending}");
        }
        Ok(attachment)
    }

    /// With its text.
    pub async fn attachment(&self, conversation: i64, id: &str) -> Result<(Attachment, String)> {
        let query = sqlx::query_as("SELECT description, text FROM attachments WHERE conversation = ? AND id = ?");
        let row: Option<(String, String)> = query.bind(conversation).bind(id).fetch_optional(&self.readers).await?;
        let (description, text) = row.ok_or_else(attachment_not_found)?;
        Ok((from_json(&description)?, text))
    }

    pub async fn attachment_names(&self, conversation: i64) -> Result<Vec<String>> {
        let query = sqlx::query_scalar("SELECT name FROM attachments WHERE conversation = ? ORDER BY name");
        Ok(query.bind(conversation).fetch_all(&self.readers).await?)
    }

    pub async fn sent_attachment_names(&self, conversation: i64) -> Result<Vec<String>> {
        let query =
            "SELECT value ->> 'name' FROM events INDEXED BY events_opening_turns, json_each(data, '$.attachments')
            WHERE conversation = ? AND events.type IN ('turn.queued', 'turn.started')";
        Ok(sqlx::query_scalar(query).bind(conversation).fetch_all(&self.readers).await?)
    }

    pub async fn attachment_text(&self, conversation: i64, name: &str) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT text FROM attachments WHERE conversation = ? AND name = ?");
        Ok(query.bind(conversation).bind(name).fetch_optional(&self.readers).await?)
    }

    /// One that has gone with a message stays, as the log refers to it.
    pub async fn remove_attachment(&self, conversation: i64, id: &str) -> Result<()> {
        self.attachment(conversation, id).await?;
        let query = "DELETE FROM attachments WHERE conversation = ?1 AND id = ?2 AND NOT EXISTS (
            SELECT 1 FROM events INDEXED BY events_opening_turns
            WHERE conversation = ?1 AND type IN ('turn.queued', 'turn.started') AND instr(data -> 'attachments', ?2))";
        let is_removed =
            sqlx::query(query).bind(conversation).bind(id).execute(&self.writer).await?.rows_affected() > 0;
        let sent = || {
            ApiError::new(
                409,
                "attachment_sent",
                "That attachment has been sent. To remove it, delete the conversation for good.",
            )
        };
        is_removed.then_some(()).ok_or_else(sent)
    }
}
