//! All SQL. Events are appended by one writer, and published only once they are on disk. What belongs to one
//! conversation is reached through its [`Log`].

mod accounts;
mod attachments;
mod conversations;
mod copies;
mod error;
mod events;
mod fold;
mod health;
mod import;
mod log;
mod memories;
mod migrations;
mod mirror;
mod projects;
mod review;
mod revisions;
mod rows;
mod schema;
mod search;
mod snapshot;
mod subscription;
mod usage;
mod users;
mod versions;
mod writer;

pub use conversations::Conversation;
pub use error::StoreError;
pub use events::CommandChange;
pub use log::{Draft, Log, TurnLog};
pub use mirror::{Mirror, Mirrored};
pub use projects::{BranchRecord, Saved, StoredProject};
pub use review::{CheckResult, StoredComment};
pub use revisions::Audience;
pub use rows::StoredEvent;
pub use schema::{backup, is_outdated};

pub use subscription::Subscription;
pub use versions::Keeping;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::SqlitePool;
use std::path::Path;
use std::sync::Arc;
use support::{Clock, blocking};
use tokio::sync::{mpsc, watch};

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Given up when the disk fills, so that running turns can still record why they ended.
const RESERVE_BYTES: usize = 2_000_000;

/// A handle, whose clones all lead to the same store.
#[derive(Clone)]
pub struct Store {
    readers: SqlitePool,
    /// One connection, so that writers queue here and not on SQLite's lock.
    writer: SqlitePool,
    appends: mpsc::Sender<writer::Append>,
    topics: Arc<subscription::Topics>,
    rules_changed: watch::Sender<()>,
    /// Someone may have lost the right to a stream that they hold open.
    access_changed: watch::Sender<()>,
    counts: watch::Sender<revisions::Counts>,
    reserve: Arc<Path>,
    clock: Clock,
}

impl Store {
    pub async fn open(folder: &Path, clock: Clock) -> anyhow::Result<Self> {
        let (writer, readers) = schema::open(folder).await?;
        let topics = Arc::<subscription::Topics>::default();
        Ok(Self {
            appends: writer::spawn(writer.clone(), topics.clone(), clock.clone()),
            rules_changed: watch::Sender::default(),
            access_changed: watch::Sender::default(),
            counts: watch::Sender::new(revisions::Counts::new()),
            reserve: folder.join("reserve").into(),
            readers,
            writer,
            topics,
            clock,
        })
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }

    /// Sets the reserve aside if it is not yet. Fails while the disk has no room for it.
    pub async fn keep_reserve(&self) -> Result<()> {
        if self.reserve.metadata().is_ok_and(|file| file.len() == RESERVE_BYTES as u64) {
            return Ok(());
        }
        let reserve = self.reserve.clone();
        let kept = blocking(move || {
            // Random, or a compressing file system would set nothing aside.
            let mut filler = vec![0_u8; RESERVE_BYTES];
            rand::fill(filler.as_mut_slice());
            std::fs::write(&reserve, filler).inspect_err(|_| drop(std::fs::remove_file(&reserve)))
        });
        kept.await.map_err(|_| StoreError::DiskFull)
    }

    pub async fn release_reserve(&self) {
        let _ = tokio::fs::remove_file(&self.reserve).await;
    }
}

fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(StoreError::internal)
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(StoreError::internal)
}

/// An enum without fields, as the word that the protocol has for it.
fn to_word(value: &impl Serialize) -> Result<String> {
    Ok(to_json(value)?.trim_matches('"').to_owned())
}

fn from_word<T: DeserializeOwned>(word: String) -> Result<T> {
    serde_json::from_value(word.into()).map_err(StoreError::internal)
}
