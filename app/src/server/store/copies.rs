//! Forking a conversation, and erasing one.

use super::{Audience, Log, Result, Store, fold};
use protocol::{ConversationSummary, Topic};

impl Log {
    /// A new conversation with the log up to `last_seq`. Its events keep their numbers, by which cuts refer to them.
    /// Only the files that the log names up to `files_seq` go along.
    pub async fn fork(
        &self,
        id: protocol::ConversationId,
        last_seq: i64,
        files_seq: i64,
    ) -> Result<(Log, ConversationSummary)> {
        let (fork, summary) =
            self.store.create_conversation(self.user(), id, self.conversation.project.clone()).await?;
        let mut writing = self.store.writer.begin_with("BEGIN IMMEDIATE").await?;
        let copy = "
            INSERT INTO events SELECT ?1, seq, type, turn_id, at, data FROM events
                WHERE conversation = ?2 AND seq <= ?3;
            CREATE TEMP TABLE named AS SELECT DISTINCT atom FROM events, json_tree(iif(json_valid(data), data, '{}'))
                WHERE conversation = ?2 AND seq <= ?4 AND events.type != 'assistant.delta'
                    AND json_tree.key IN ('id', 'digest');
            INSERT INTO attachments SELECT ?1, id, name, description, text FROM attachments
                WHERE conversation = ?2 AND id IN named;
            INSERT INTO blobs SELECT ?1, digest, bytes FROM blobs WHERE conversation = ?2 AND digest IN named;
            INSERT INTO holdings (conversation, content) SELECT ?1, content
                FROM holdings JOIN contents ON contents.key = content
                WHERE conversation = ?2 AND digest IN named ORDER BY holdings.key;
            DROP TABLE named";
        sqlx::query(copy)
            .bind(fork.key.0)
            .bind(self.key.0)
            .bind(last_seq)
            .bind(files_seq)
            .execute(&mut *writing)
            .await?;
        fold::refold(&mut writing, fork.key).await?;
        writing.commit().await?;
        Ok((fork, summary))
    }

    pub async fn erase(&self) -> Result<()> {
        sqlx::query("DELETE FROM conversations WHERE key = ?").bind(self.key.0).execute(&self.store.writer).await?;
        self.store.announce(Topic::Conversations, Audience::Only(self.user()));
        self.store.scrub().await
    }
}

impl Store {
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
