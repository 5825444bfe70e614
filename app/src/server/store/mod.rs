//! All SQL. Events are appended by one writer, and published only once they are on disk.

mod accounts;
mod attachments;
mod checkpoints;
mod conversations;
mod copies;
mod events;
mod health;
mod memories;
mod schema;
mod search;
mod snapshot;
mod users;
mod writer;

pub use attachments::attachment_not_found;
pub use checkpoints::{Mirror, Mirrored};
pub use conversations::Conversation;
pub use events::{StoredEvent, Subscription};
pub use schema::backup;
pub use snapshot::Window;
pub use writer::Draft;

use super::Result;
use crate::api::ApiError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::SqlitePool;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::sync::{mpsc, watch};

/// Given up when the disk fills, so that running turns can still record why they ended.
const RESERVE_BYTES: usize = 2_000_000;

pub struct Store {
    readers: SqlitePool,
    /// One connection, so that writers queue here and not on SQLite's lock.
    writer: SqlitePool,
    appends: mpsc::Sender<writer::Append>,
    topics: Arc<events::Topics>,
    rules_changed: watch::Sender<()>,
    /// Someone may have lost the right to a stream that they hold open.
    access_changed: watch::Sender<()>,
    reserve: PathBuf,
}

impl Store {
    pub async fn open(folder: &Path) -> anyhow::Result<Self> {
        let (writer, readers) = schema::open(folder).await?;
        let topics = Arc::<events::Topics>::default();
        let appends = writer::spawn(writer.clone(), topics.clone());
        let reserve = folder.join("reserve");
        let (rules_changed, access_changed) = Default::default();
        Ok(Self { readers, writer, appends, topics, rules_changed, access_changed, reserve })
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }

    /// Sets the reserve aside if it is not yet. Fails while the disk has no room for it.
    pub(super) async fn keep_reserve(&self) -> Result<()> {
        if self.reserve.metadata().is_ok_and(|file| file.len() == RESERVE_BYTES as u64) {
            return Ok(());
        }
        let reserve = self.reserve.clone();
        let kept = support::blocking(move || {
            // Random, or a compressing file system would set nothing aside.
            let mut filler = vec![0_u8; RESERVE_BYTES];
            rand::fill(filler.as_mut_slice());
            std::fs::write(&reserve, filler).inspect_err(|_| drop(std::fs::remove_file(&reserve)))
        });
        kept.await.map_err(|_| disk_full())
    }

    pub(super) async fn release_reserve(&self) {
        let _ = tokio::fs::remove_file(&self.reserve).await;
    }
}

fn disk_full() -> ApiError {
    let message =
        "The disk that holds Codumentor's data is full or cannot be written. Free some space, then try again.";
    ApiError::new(507, "disk_full", message)
}

impl From<sqlx::Error> for ApiError {
    fn from(error: sqlx::Error) -> Self {
        const SQLITE_IOERR: u32 = 10;
        const SQLITE_FULL: u32 = 13;
        let code = error.as_database_error().and_then(|error| error.code()?.parse::<u32>().ok());
        if matches!(code.map(|code| code & 0xff), Some(SQLITE_IOERR | SQLITE_FULL)) {
            tracing::error!("{error}");
            return disk_full();
        }
        Self::internal(error)
    }
}

fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(ApiError::internal)
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(ApiError::internal)
}

/// An enum without fields, as the word that the protocol has for it.
fn to_word(value: &impl Serialize) -> Result<String> {
    Ok(to_json(value)?.trim_matches('"').to_owned())
}

fn from_word<T: DeserializeOwned>(word: String) -> Result<T> {
    serde_json::from_value(word.into()).map_err(ApiError::internal)
}
