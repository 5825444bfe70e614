//! Forking a conversation, and erasing one.

use super::conversations::Key;
use super::database::{Connection, Lock, patiently, query, query_as};
use super::rows::readable;
use super::values::Raw;
use super::{Audience, Log, Result, Store, fold, to_json};
use protocol::{AuditKind, ConversationSummary, Topic};
use serde_json::Value;
use std::collections::BTreeSet;

impl Log {
    /// A new conversation with the log up to `last_seq`. Its events keep their numbers, by which cuts refer to them.
    /// Only the files that the log names up to `files_seq` go along.
    pub async fn fork(
        &self,
        id: protocol::ConversationId,
        last_seq: i64,
        files_seq: i64,
    ) -> Result<(Log, ConversationSummary)> {
        let named = to_json(&self.named_files(files_seq).await?)?;
        let (fork, summary) =
            self.store.create_conversation(self.user(), id, self.conversation.project.clone()).await?;
        patiently(|| async {
            let mut writing = self.store.writer.begin(Lock::Contents).await?;
            let events = "INSERT INTO events SELECT ?, seq, type, turn_id, at, data FROM events
                WHERE conversation = ? AND seq <= ? ON CONFLICT DO NOTHING";
            query(events).bind(fork.key.0).bind(self.key.0).bind(last_seq).execute(&mut writing).await?;
            self.copy_files(&mut writing, fork.key, &named).await?;
            fold::refold(&mut writing, fork.key).await?;
            writing.commit().await
        })
        .await?;
        Ok((fork, summary))
    }

    /// Each id and digest in the events up to `last_seq`.
    async fn named_files(&self, last_seq: i64) -> Result<BTreeSet<String>> {
        let sql = "SELECT seq, data FROM events WHERE conversation = ? AND seq > ? AND seq <= ?
            AND type NOT IN ('assistant.delta', 'assistant.reasoning', 'assistant.packed', 'tool.output', 'tool.packed')
            ORDER BY seq LIMIT 200";
        let mut named = BTreeSet::new();
        let mut seq = 0;
        loop {
            let rows = query_as::<(i64, Raw)>(sql).bind(self.key.0).bind(seq).bind(last_seq);
            let rows = rows.fetch_all(&self.store.readers).await?;
            let Some((last, _)) = rows.last() else { return Ok(named) };
            seq = *last;
            rows.iter().filter_map(|(_, data)| readable(&data.0)).for_each(|data| gather_names(&data, &mut named));
        }
    }

    async fn copy_files(&self, writing: &mut Connection, fork: Key, named: &str) -> Result<()> {
        for sql in [
            "INSERT INTO attachments SELECT ?1, id, name, description, text FROM attachments
                WHERE conversation = ?2 AND id IN (SELECT value FROM json_each(?3)) ON CONFLICT DO NOTHING",
            "INSERT INTO blobs SELECT ?1, digest, bytes FROM blobs
                WHERE conversation = ?2 AND digest IN (SELECT value FROM json_each(?3)) ON CONFLICT DO NOTHING",
            "INSERT INTO holdings (key, conversation, content)
                SELECT (SELECT max(key) FROM holdings) + row_number() OVER (ORDER BY holdings.key), ?1, content
                FROM holdings JOIN contents ON contents.key = content
                WHERE conversation = ?2 AND digest IN (SELECT value FROM json_each(?3)) ON CONFLICT DO NOTHING",
        ] {
            query(sql).bind(fork.0).bind(self.key.0).bind(named).execute(&mut *writing).await?;
        }
        Ok(())
    }

    pub async fn erase(&self) -> Result<()> {
        let mut statements = vec![query("UPDATE conversations SET thread = NULL WHERE key = ?").bind(self.key.0)];
        // The page erases an empty one by itself, which is no act of its user's.
        if self.status().await?.turns > 0 {
            statements.push(self.entry(AuditKind::Access, "Delete the conversation for good"));
        }
        statements.push(query("DELETE FROM conversations WHERE key = ?").bind(self.key.0));
        self.store.writer.together(Lock::Contents, &statements).await?;
        self.store.announce(Topic::Conversations, Audience::Only(self.user()));
        self.store.scrub().await
    }
}

fn gather_names(data: &Value, named: &mut BTreeSet<String>) {
    for name in ["id", "digest"] {
        named.extend(data[name].as_str().map(str::to_owned));
    }
    let fields = data.as_object().into_iter().flat_map(|fields| fields.values());
    data.as_array().into_iter().flatten().chain(fields).for_each(|inner| gather_names(inner, named));
}

impl Store {
    /// SQLite overwrites deleted rows, but an index only marks its entries, and the write-ahead log keeps old pages.
    pub(super) async fn scrub(&self) -> Result<()> {
        self.announce_access();
        if self.writer.is_postgres() {
            return Ok(());
        }
        let scrub =
            "INSERT INTO said (said) VALUES ('optimize'); INSERT INTO remembered (remembered) VALUES ('rebuild');
            PRAGMA wal_checkpoint(TRUNCATE)";
        query(scrub).execute(&self.writer).await.map(drop)
    }
}
