//! The contents of files before and after a change, which an undo needs.

use super::{Log, Result};

/// Past this, the oldest versions go, and their turns can no longer be undone.
const MAX_VERSION_BYTES: i64 = 500_000_000;

impl Log {
    /// Each by its digest.
    pub async fn keep_versions(&self, versions: &[(String, Vec<u8>)]) -> Result<()> {
        if versions.is_empty() {
            return Ok(());
        }
        let mut writing = self.store.writer.begin_with("BEGIN IMMEDIATE").await?;
        for (digest, bytes) in versions {
            let query = sqlx::query("INSERT OR REPLACE INTO versions (conversation, digest, bytes) VALUES (?, ?, ?)");
            query.bind(self.key.0).bind(digest).bind(bytes).execute(&mut *writing).await?;
        }
        let trim = "DELETE FROM versions WHERE key <= (SELECT key FROM
            (SELECT key, sum(length(bytes)) OVER (ORDER BY key DESC) AS total FROM versions) WHERE total > ? LIMIT 1)";
        sqlx::query(trim).bind(MAX_VERSION_BYTES).execute(&mut *writing).await?;
        Ok(writing.commit().await?)
    }

    pub async fn version(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        let query = sqlx::query_scalar("SELECT bytes FROM versions WHERE conversation = ? AND digest = ?");
        Ok(query.bind(self.key.0).bind(digest).fetch_optional(&self.store.readers).await?)
    }
}
