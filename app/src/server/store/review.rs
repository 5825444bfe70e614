//! A conversation's results of checks, its comments on lines, and the files that it has changed.

use super::database::{query, query_as, query_scalar};
use super::{Audience, Log, Result, from_json, to_json};
use protocol::{CommentId, CommentParams, FileChange, FileVersion, Topic};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize)]
pub struct CheckResult {
    pub command: String,
    /// Of the conversation's files.
    pub tree: String,
    /// The target's commit, if it ran on the merge with that.
    pub merged_with: Option<String>,
    pub passed: bool,
    pub output: String,
}

pub struct StoredComment {
    pub id: CommentId,
    pub said: CommentParams,
    /// Of the blob that has the file's text as it was.
    pub digest: String,
}

impl Log {
    /// Has its user's pages fetch the review again.
    pub fn announce_review(&self) {
        self.store.announce(Topic::Files, Audience::Only(self.user()));
    }

    /// For a change to files that is no event of the log.
    pub fn announce_files(&self) {
        self.store.announce(Topic::Files, Audience::Everyone);
    }

    pub async fn check_results(&self) -> Result<BTreeMap<String, CheckResult>> {
        let statement = query_as("SELECT name, result FROM check_results WHERE conversation = ?");
        let rows: Vec<(String, String)> = statement.bind(self.key.0).fetch_all(&self.store.readers).await?;
        rows.into_iter().map(|(name, result)| Ok((name, from_json(&result)?))).collect()
    }

    pub async fn save_check_result(&self, name: &str, result: &CheckResult) -> Result<()> {
        let sql = "INSERT INTO check_results VALUES (?, ?, ?)
            ON CONFLICT (conversation, name) DO UPDATE SET result = excluded.result";
        let statement = query(sql).bind(self.key.0).bind(name);
        statement.bind(to_json(result)?).execute(&self.store.writer).await?;
        Ok(())
    }

    pub async fn comments(&self) -> Result<Vec<StoredComment>> {
        let sql =
            "SELECT id, path, line, text, digest FROM review_comments WHERE conversation = ? ORDER BY path, line, id";
        let rows: Vec<(i64, String, i64, String, String)> =
            query_as(sql).bind(self.key.0).fetch_all(&self.store.readers).await?;
        let mut comments = Vec::new();
        for (id, path, line, text, digest) in rows {
            comments.push(StoredComment {
                id: CommentId(id),
                said: CommentParams { path, line: line as usize, text, digest: None },
                digest,
            });
        }
        Ok(comments)
    }

    /// The same comment is kept once, however often it is sent.
    pub async fn add_comment(&self, said: &CommentParams, digest: &str) -> Result<()> {
        let sql = "INSERT INTO review_comments (conversation, path, line, text, digest) SELECT ?1, ?2, ?3, ?4, ?5
            EXCEPT SELECT conversation, path, line, text, digest FROM review_comments WHERE conversation = ?1";
        let statement = query(sql).bind(self.key.0).bind(&said.path).bind(said.line as i64).bind(&said.text);
        statement.bind(digest).execute(&self.store.writer).await?;
        self.announce_review();
        Ok(())
    }

    pub async fn remove_comments(&self, ids: &[CommentId]) -> Result<()> {
        let sql = "DELETE FROM review_comments WHERE conversation = ?
            AND id IN (SELECT CAST(value AS BIGINT) FROM json_each(?))";
        query(sql).bind(self.key.0).bind(to_json(&ids)?).execute(&self.store.writer).await?;
        self.announce_review();
        Ok(())
    }

    /// Each path that a turn has changed, as it was before the first such change. With `only`, just that path.
    pub async fn first_versions(&self, only: Option<&str>) -> Result<BTreeMap<String, Option<FileVersion>>> {
        let mut first = BTreeMap::new();
        for change in self.file_changes(only).await? {
            first.entry(change.path).or_insert(change.before);
        }
        Ok(first)
    }

    /// What turns did to files, in order. With `only`, just to that path.
    pub async fn file_changes(&self, only: Option<&str>) -> Result<Vec<FileChange>> {
        let sql = "SELECT file.value
            FROM events INDEXED BY events_changing, json_each(iif(json_valid(data), data, '{}'), '$.files') AS file
            WHERE conversation = ?1 AND events.type IN ('files.changed', 'turn.undone')
                AND events.type = 'files.changed' AND (?2 IS NULL OR file.value ->> 'path' = ?2)
            ORDER BY seq, file.key";
        let rows: Vec<String> = query_scalar(sql).bind(self.key.0).bind(only).fetch_all(&self.store.readers).await?;
        Ok(rows.iter().filter_map(|row| serde_json::from_str(row).ok()).collect())
    }
}
