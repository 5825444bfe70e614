//! Forking a conversation, and erasing one.

use super::events::turn_seq;
use super::snapshot::Folded;
use super::{Conversation, Store};
use crate::api::ApiError;
use crate::server::Result;
use protocol::{ConversationSummary, Event};

impl Store {
    /// The event that started a turn, and the `seq` of the last one before the next turn.
    pub async fn turn_span(&self, conversation: i64, turn_id: &str) -> Result<(Event, i64)> {
        let start = turn_seq(&mut *self.readers.acquire().await?, conversation, turn_id)
            .await?
            .ok_or_else(ApiError::turn_not_found)?;
        let query = "SELECT coalesce(
            (SELECT min(seq) - 1 FROM events INDEXED BY events_opening_turns
             WHERE conversation = ?1 AND type IN ('turn.queued', 'turn.started') AND type = 'turn.started' AND seq > ?2),
            (SELECT max(seq) FROM events WHERE conversation = ?1))";
        let end = sqlx::query_scalar(query).bind(conversation).bind(start).fetch_one(&self.readers).await?;
        let first =
            self.event_page(conversation, start - 1).await?.first().ok_or_else(ApiError::turn_not_found)?.parse()?;
        Ok((first, end))
    }

    /// A new conversation with the log up to `last_seq`. Its events keep their numbers, by which cuts refer to them.
    /// Only the files that the log names up to `files_seq` go along.
    pub async fn fork(
        &self,
        from: &Conversation,
        last_seq: i64,
        files_seq: i64,
    ) -> Result<(Conversation, ConversationSummary)> {
        let (fork, summary) = self.create_conversation(from.user).await?;
        let mut writing = self.writer.begin_with("BEGIN IMMEDIATE").await?;
        let copy = "INSERT INTO events SELECT ?1, seq, type, turn_id, at, data FROM events WHERE conversation = ?2 AND seq <= ?3;
            CREATE TEMP TABLE named AS SELECT DISTINCT atom FROM events, json_tree(data)
                WHERE conversation = ?2 AND seq <= ?4 AND events.type != 'assistant.delta' AND json_tree.key IN ('id', 'digest');
            INSERT INTO attachments SELECT ?1, id, name, description, text FROM attachments WHERE conversation = ?2 AND id IN named;
            INSERT INTO blobs SELECT ?1, digest, bytes FROM blobs WHERE conversation = ?2 AND digest IN named;
            INSERT INTO versions (conversation, digest, bytes) SELECT ?1, digest, bytes FROM versions WHERE conversation = ?2 AND digest IN named;
            DROP TABLE named";
        sqlx::query(copy).bind(fork.key).bind(from.key).bind(last_seq).bind(files_seq).execute(&mut *writing).await?;
        let folded = Folded::load(&mut writing, fork.key).await?.ok_or_else(ApiError::conversation_not_found)?;
        folded.save_with(&mut writing, fork.key, &[]).await?;
        writing.commit().await?;
        Ok((fork, summary))
    }

    pub async fn erase_conversation(&self, conversation: i64) -> Result<()> {
        sqlx::query("DELETE FROM conversations WHERE key = ?").bind(conversation).execute(&self.writer).await?;
        self.scrub().await
    }

    /// Deleted rows are overwritten, but an index only marks its entries, and the write-ahead log keeps old pages.
    pub(super) async fn scrub(&self) -> Result<()> {
        self.access_changed.send_replace(());
        let scrub =
            "INSERT INTO said (said) VALUES ('optimize'); INSERT INTO remembered (remembered) VALUES ('rebuild');
            PRAGMA wal_checkpoint(TRUNCATE)";
        sqlx::query(scrub).execute(&self.writer).await?;
        Ok(())
    }
}
