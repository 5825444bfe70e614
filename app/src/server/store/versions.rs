//! The contents of files before and after a change, which an undo needs. Each is kept once, whoever holds it.

use super::conversations::Key;
use super::database::{Connection, Lock, patiently, query, query_as, query_scalar};
use super::{Log, Result, Store, from_json, to_json};
use protocol::{ConversationId, TurnId};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Past this, the conversation that holds the most gives up its oldest.
const MAX_BYTES: i64 = 500_000_000;
/// Making room reads every row, so it makes enough to last.
const BYTES_AFTER_TRIM: i64 = MAX_BYTES / 10 * 9;
/// Others get their turn at the store between batches.
const BATCH_BYTES: usize = 4_000_000;
const BATCH_VERSIONS: usize = 500;

#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    WhileThereIsRoom,
    /// For what an undo takes off the disk, of which there is no other copy.
    ForGood,
}

impl Log {
    /// Each by its digest.
    pub async fn keep_versions(&self, mut versions: &[(String, Vec<u8>)], keeping: Keeping) -> Result<()> {
        while !versions.is_empty() {
            let count = patiently(|| self.keep_first_versions(versions, keeping)).await?;
            versions = &versions[count..];
        }
        Ok(())
    }

    /// Gives how many.
    async fn keep_first_versions(&self, versions: &[(String, Vec<u8>)], keeping: Keeping) -> Result<usize> {
        let mut writing = self.store.writer.begin(Lock::Contents).await?;
        let mut count = 0;
        let mut bytes = 0;
        while count < versions.len().min(BATCH_VERSIONS) && bytes < BATCH_BYTES {
            hold(&mut writing, self.key, &versions[count], keeping).await?;
            bytes += versions[count].1.len();
            count += 1;
        }
        if counted_bytes(&mut writing).await? > MAX_BYTES {
            make_room(&mut writing).await?;
        }
        writing.commit().await.map(|()| count)
    }

    pub async fn version(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT bytes FROM contents JOIN holdings ON holdings.content = contents.key
            WHERE digest = ? AND conversation = ?";
        query_scalar(sql).bind(digest).bind(self.key.0).fetch_optional(&self.store.readers).await
    }

    /// Stores what an undo is about to do. A conversation has one under way at most.
    pub async fn begin_undo(&self, turn_id: &TurnId, plan: &impl Serialize) -> Result<()> {
        // A try that lost its answer may have stored it.
        let sql = "INSERT INTO undos (conversation, turn_id, plan) SELECT ?1, ?2, ?3
            WHERE NOT EXISTS (SELECT 1 FROM undos WHERE conversation = ?1 AND plan = ?3)";
        query(sql).bind(self.key.0).bind(turn_id.as_str()).bind(to_json(plan)?).execute(&self.store.writer).await?;
        Ok(())
    }

    pub async fn unfinished_undo<Plan: DeserializeOwned>(&self) -> Result<Option<(TurnId, Plan)>> {
        let statement = query_as("SELECT turn_id, plan FROM undos WHERE conversation = ?");
        let row: Option<(String, String)> = statement.bind(self.key.0).fetch_optional(&self.store.readers).await?;
        let Some((turn_id, plan)) = row else { return Ok(None) };
        Ok(Some((turn_id.into(), from_json(&plan)?)))
    }

    pub async fn end_undo(&self) -> Result<()> {
        query("DELETE FROM undos WHERE conversation = ?").bind(self.key.0).execute(&self.store.writer).await?;
        Ok(())
    }
}

impl Store {
    pub async fn with_unfinished_undos(&self) -> Result<Vec<ConversationId>> {
        let sql = "SELECT id FROM undos JOIN conversations ON conversations.key = undos.conversation";
        let ids: Vec<String> = query_scalar(sql).fetch_all(&self.readers).await?;
        Ok(ids.into_iter().map(ConversationId::from).collect())
    }
}

async fn hold(
    writing: &mut Connection,
    conversation: Key,
    (digest, bytes): &(String, Vec<u8>),
    keeping: Keeping,
) -> Result<()> {
    let content = "INSERT INTO contents (digest, size, for_good, bytes) VALUES (?1, length(?2) + 200, ?3, ?2)
        ON CONFLICT (digest) DO UPDATE SET for_good = TRUE WHERE ?3 AND NOT contents.for_good";
    let content = query(content).bind(digest).bind(bytes.as_slice()).bind(keeping == Keeping::ForGood);
    content.execute(&mut *writing).await?;
    // A holding that is renewed gets a new key, and so counts as the newest.
    let holding = "INSERT INTO holdings (key, conversation, content)
        SELECT (SELECT coalesce(max(key), 0) + 1 FROM holdings), ?, key FROM contents WHERE digest = ?
        ON CONFLICT (conversation, content) DO UPDATE SET key = excluded.key";
    query(holding).bind(conversation.0).bind(digest).execute(writing).await.map(drop)
}

async fn counted_bytes(writing: &mut Connection) -> Result<i64> {
    query_scalar("SELECT bytes FROM contents_total").fetch_one(writing).await
}

async fn make_room(writing: &mut Connection) -> Result<()> {
    let drop_oldest_of_largest = "
        WITH held AS MATERIALIZED (
            SELECT holdings.key, conversation, size FROM holdings JOIN contents ON contents.key = content
            WHERE NOT for_good
        ), largest AS (
            SELECT key, size, sum(size) OVER (ORDER BY key) AS total FROM held
            WHERE conversation = (SELECT conversation FROM held GROUP BY conversation ORDER BY sum(size) DESC LIMIT 1)
        )
        DELETE FROM holdings WHERE key IN (SELECT key FROM largest WHERE total - size < ?)";
    loop {
        let excess = counted_bytes(writing).await? - BYTES_AFTER_TRIM;
        if excess <= 0 || query(drop_oldest_of_largest).bind(excess).execute(&mut *writing).await? == 0 {
            return Ok(());
        }
    }
}
