//! A mirror of a checkout, without which a file that a command has overwritten would be gone.

use super::Result;
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use std::path::Path;

const MIRROR_FILE: &str = "copies.db";
/// Format 1 had this, with secret-looking files in it.
const FORMER_FILE: &str = "mirror.db";

/// A cache in a file of its own, so that backups leave it out and filling it holds up no turn.
#[derive(Clone)]
pub struct Mirror(SqlitePool);

pub struct Mirrored {
    pub path: String,
    /// Changes whenever the file does.
    pub stamp: i64,
    pub mode: u32,
    /// `None` for a file that is too large to keep, or looks secret.
    pub bytes: Option<Vec<u8>>,
}

impl Mirror {
    pub async fn open(folder: &Path) -> Result<Self> {
        let options =
            super::schema::options(&folder.join(MIRROR_FILE)).create_if_missing(true).pragma("secure_delete", "ON");
        let options = options
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Normal)
            .pragma("journal_size_limit", "4000000");
        let pool = SqlitePoolOptions::new().max_connections(1).test_before_acquire(false).connect_with(options).await?;
        let create = "CREATE TABLE IF NOT EXISTS files
            (path TEXT PRIMARY KEY, stamp INTEGER NOT NULL, mode INTEGER NOT NULL, bytes BLOB) STRICT";
        sqlx::query(create).execute(&pool).await?;
        Ok(Self(pool))
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join(MIRROR_FILE).exists()
    }

    pub fn remove(folder: &Path) {
        remove_database(folder, MIRROR_FILE);
    }

    pub fn remove_former(folder: &Path) {
        remove_database(folder, FORMER_FILE);
    }

    pub async fn scrub(&self) -> Result<()> {
        Ok(sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(&self.0).await.map(drop)?)
    }

    /// Each path with its stamp and the bytes kept of it.
    pub async fn stamps(&self) -> Result<Vec<(String, i64, i64)>> {
        Ok(sqlx::query_as("SELECT path, stamp, coalesce(length(bytes), 0) FROM files").fetch_all(&self.0).await?)
    }

    pub async fn get(&self, path: &str) -> Result<Option<Mirrored>> {
        let row = sqlx::query_as("SELECT path, stamp, mode, bytes FROM files WHERE path = ?")
            .bind(path)
            .fetch_optional(&self.0)
            .await?;
        Ok(row.map(|(path, stamp, mode, bytes)| Mirrored { path, stamp, mode, bytes }))
    }

    pub async fn update(&self, files: &[Mirrored], removed: &[String]) -> Result<()> {
        let mut writing = self.0.begin().await?;
        for file in files {
            let query = sqlx::query("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)").bind(&file.path);
            query.bind(file.stamp).bind(file.mode).bind(&file.bytes).execute(&mut *writing).await?;
        }
        for path in removed {
            sqlx::query("DELETE FROM files WHERE path = ?").bind(path).execute(&mut *writing).await?;
        }
        Ok(writing.commit().await?)
    }
}

fn remove_database(folder: &Path, name: &str) {
    for ending in ["", "-wal", "-shm"] {
        let _ = std::fs::remove_file(folder.join(format!("{name}{ending}")));
    }
}
