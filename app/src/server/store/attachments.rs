//! Attachments, as the text or the image that was made of them.

use super::database::{query, query_as, query_scalar};
use super::{Log, Result, StoreError, from_json, to_json};
use protocol::{Attachment, AttachmentId};

pub(super) const MAX_PER_CONVERSATION: usize = 500;

impl Log {
    /// Numbers the name if it is taken.
    pub async fn add_attachment(&self, mut attachment: Attachment, text: &str) -> Result<Attachment> {
        if self.attachment_names().await?.len() >= MAX_PER_CONVERSATION {
            return Err(StoreError::TooManyAttachments);
        }
        let name = attachment.name.clone();
        let (stem, ending) = name.split_at(name.rfind('.').filter(|&at| at > 0).unwrap_or(name.len()));
        let sql = "INSERT INTO attachments (conversation, id, name, description, text)
            VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING";
        for number in 2.. {
            let insert = query(sql).bind(self.key.0).bind(attachment.id.to_string()).bind(attachment.name.clone());
            let inserted = insert.bind(to_json(&attachment)?).bind(text).execute(&self.store.writer).await?;
            // A try that lost its answer may have stored it.
            if inserted > 0 || self.attachment(&attachment.id).await.is_ok() {
                break;
            }
            attachment.name = format!("{stem}-{number}{ending}");
        }
        Ok(attachment)
    }

    /// With its text.
    pub async fn attachment(&self, id: &AttachmentId) -> Result<(Attachment, String)> {
        let statement = query_as("SELECT description, text FROM attachments WHERE conversation = ? AND id = ?");
        let row: Option<(String, String)> =
            statement.bind(self.key.0).bind(id.as_str()).fetch_optional(&self.store.readers).await?;
        let (description, text) = row.ok_or(StoreError::AttachmentNotFound)?;
        Ok((from_json(&description)?, text))
    }

    async fn attachment_names(&self) -> Result<Vec<String>> {
        let statement = query_scalar("SELECT name FROM attachments WHERE conversation = ? ORDER BY name");
        statement.bind(self.key.0).fetch_all(&self.store.readers).await
    }

    /// Of the messages that were sent and not withdrawn. Nobody but its user may read another.
    pub async fn sent_attachment_names(&self) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT value ->> 'name' AS name
            FROM events INDEXED BY events_opening_turns, json_each(iif(json_valid(data), data, '{}'), '$.attachments')
            WHERE conversation = ?1 AND events.type IN ('turn.queued', 'turn.started')
                AND (events.type = 'turn.started'
                    OR turn_id NOT IN (SELECT turn_id FROM events INDEXED BY events_cancelling
                        WHERE conversation = ?1 AND type = 'turn.cancelled'))
            ORDER BY name";
        query_scalar(sql).bind(self.key.0).fetch_all(&self.store.readers).await
    }

    pub async fn sent_attachment_text(&self, name: &str) -> Result<Option<String>> {
        if !self.sent_attachment_names().await?.iter().any(|sent| sent == name) {
            return Ok(None);
        }
        let statement = query_scalar("SELECT text FROM attachments WHERE conversation = ? AND name = ?");
        statement.bind(self.key.0).bind(name).fetch_optional(&self.store.readers).await
    }

    /// One that has gone with a message stays, as the log refers to it.
    pub async fn remove_attachment(&self, id: &AttachmentId) -> Result<()> {
        self.attachment(id).await?;
        let sql = "DELETE FROM attachments WHERE conversation = ?1 AND id = ?2 AND NOT EXISTS (
            SELECT 1 FROM events INDEXED BY events_opening_turns
            WHERE conversation = ?1 AND type IN ('turn.queued', 'turn.started')
                AND json_valid(data) AND instr(data ->> 'attachments', ?2) > 0)";
        let removed = query(sql).bind(self.key.0).bind(id.as_str()).execute(&self.store.writer).await?;
        if removed == 0 { Err(StoreError::AttachmentSent) } else { Ok(()) }
    }
}
