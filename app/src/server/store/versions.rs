//! The contents of files before and after a change, which an undo needs. Each is kept once, whoever holds it.

use super::conversations::Key;
use super::{Log, Result, Store, from_json, to_json};
use protocol::{ConversationId, TurnId};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::SqliteConnection;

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
            let mut writing = self.store.writer.begin_with("BEGIN IMMEDIATE").await?;
            let mut count = 0;
            let mut bytes = 0;
            while count < versions.len().min(BATCH_VERSIONS) && bytes < BATCH_BYTES {
                hold(&mut writing, self.key, &versions[count], keeping).await?;
                bytes += versions[count].1.len();
                count += 1;
            }
            versions = &versions[count..];
            if counted_bytes(&mut writing).await? > MAX_BYTES {
                make_room(&mut writing).await?;
            }
            writing.commit().await?;
        }
        Ok(())
    }

    pub async fn version(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        let query = "SELECT bytes FROM contents JOIN holdings ON holdings.content = contents.key
            WHERE digest = ? AND conversation = ?";
        Ok(sqlx::query_scalar(query).bind(digest).bind(self.key.0).fetch_optional(&self.store.readers).await?)
    }

    /// Stores what an undo is about to do. A conversation has one under way at most.
    pub async fn begin_undo(&self, turn_id: &TurnId, plan: &impl Serialize) -> Result<()> {
        let query = sqlx::query("INSERT INTO undos (conversation, turn_id, plan) VALUES (?, ?, ?)");
        query.bind(self.key.0).bind(turn_id.as_str()).bind(to_json(plan)?).execute(&self.store.writer).await?;
        Ok(())
    }

    pub async fn unfinished_undo<Plan: DeserializeOwned>(&self) -> Result<Option<(TurnId, Plan)>> {
        let query = sqlx::query_as("SELECT turn_id, plan FROM undos WHERE conversation = ?");
        let row: Option<(String, String)> = query.bind(self.key.0).fetch_optional(&self.store.readers).await?;
        let Some((turn_id, plan)) = row else { return Ok(None) };
        Ok(Some((turn_id.into(), from_json(&plan)?)))
    }

    pub async fn end_undo(&self) -> Result<()> {
        sqlx::query("DELETE FROM undos WHERE conversation = ?").bind(self.key.0).execute(&self.store.writer).await?;
        Ok(())
    }
}

impl Store {
    pub async fn with_unfinished_undos(&self) -> Result<Vec<ConversationId>> {
        let query = "SELECT id FROM undos JOIN conversations ON conversations.key = undos.conversation";
        let ids: Vec<String> = sqlx::query_scalar(query).fetch_all(&self.readers).await?;
        Ok(ids.into_iter().map(ConversationId::from).collect())
    }
}

async fn hold(
    writing: &mut SqliteConnection,
    conversation: Key,
    (digest, bytes): &(String, Vec<u8>),
    keeping: Keeping,
) -> Result<()> {
    // A holding that is renewed gets a new key, and so counts as the newest.
    let query = "INSERT INTO contents (digest, size, for_good, bytes) VALUES (?1, length(?2) + 200, ?3, ?2)
            ON CONFLICT (digest) DO UPDATE SET for_good = 1 WHERE ?3 AND NOT for_good;
        INSERT INTO holdings (conversation, content) SELECT ?4, key FROM contents WHERE digest = ?1
            ON CONFLICT (conversation, content) DO UPDATE SET key = (SELECT max(key) + 1 FROM holdings)";
    let query = sqlx::query(query).bind(digest).bind(bytes).bind(keeping == Keeping::ForGood).bind(conversation.0);
    query.execute(writing).await?;
    Ok(())
}

async fn counted_bytes(writing: &mut SqliteConnection) -> Result<i64> {
    Ok(sqlx::query_scalar("SELECT bytes FROM contents_total").fetch_one(writing).await?)
}

async fn make_room(writing: &mut SqliteConnection) -> Result<()> {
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
        if excess <= 0
            || sqlx::query(drop_oldest_of_largest).bind(excess).execute(&mut *writing).await?.rows_affected() == 0
        {
            return Ok(());
        }
    }
}
