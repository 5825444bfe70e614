//! All SQL. Events are appended by one writer, and published only once they are on disk. What belongs to one
//! conversation is reached through its [`Log`].

mod accounts;
mod attachments;
mod audit;
mod budgets;
mod cluster;
mod conversations;
mod copies;
mod database;
mod error;
mod events;
mod fold;
mod health;
mod identities;
mod import;
mod leases;
mod log;
mod memories;
mod migrations;
mod mirror;
mod notices;
mod packs;
mod postgres;
mod projects;
mod review;
mod revisions;
mod rows;
mod schema;
mod search;
mod snapshot;
mod subscription;
mod transfer;
mod usage;
mod users;
mod values;
mod versions;
mod writer;

pub use budgets::{Amount, Standing};
pub use cluster::{Applicant, Cluster, Peer};
pub use conversations::Conversation;
pub use error::StoreError;
pub use events::CommandChange;
pub use identities::Identity;
pub use leases::preview_label;
pub use log::{Draft, Log, TurnLog};
pub use mirror::{Mirror, Mirrored};
pub use notices::News;
pub use postgres::DatabaseUrl;
pub use projects::{BranchRecord, Saved, StoredProject};
pub use review::{CheckResult, StoredComment};
pub use revisions::Audience;
pub use rows::StoredEvent;
pub use schema::{FILE_NAME, backup, branches_missing_from, is_outdated};
pub use transfer::copy_into;

pub use subscription::Subscription;
pub use versions::Keeping;

use database::Pool;
use futures::FutureExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::Path;
use std::sync::Arc;
use support::{Clock, blocking};
use tokio::sync::{mpsc, watch};

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Given up when the disk fills, so that running turns can still record why they ended.
const RESERVE_BYTES: usize = 2_000_000;
const WRITING_CONNECTIONS: u32 = 6;
const READING_CONNECTIONS: u32 = 8;

/// A handle, whose clones all lead to the same store.
#[derive(Clone)]
pub struct Store {
    readers: Pool,
    /// For SQLite one connection, so that writers queue here and not on its lock.
    writer: Pool,
    /// For a server whose store is in PostgreSQL.
    pub cluster: Option<Arc<Cluster>>,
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
    /// In `folder`, unless there is a `url`. A server that is to share a database uses [`Self::join`].
    pub async fn open(folder: &Path, url: Option<&DatabaseUrl>, clock: Clock) -> anyhow::Result<Self> {
        let Some(url) = url else {
            let (writer, readers) = schema::open(folder).await?;
            return Ok(Self::assemble(folder, Pool::Sqlite(writer), Pool::Sqlite(readers), None, clock));
        };
        url.prepare().await?;
        let pool = Pool::Postgres(url.pool(WRITING_CONNECTIONS));
        Ok(Self::assemble(folder, pool.clone(), pool, None, clock))
    }

    pub async fn join(folder: &Path, url: &DatabaseUrl, applicant: &Applicant, clock: Clock) -> anyhow::Result<Self> {
        url.prepare().await?;
        let url = url.for_server();
        let writer = Pool::Postgres(url.pool(WRITING_CONNECTIONS));
        let readers = Pool::Postgres(url.pool(READING_CONNECTIONS));
        let (outbox, notices) = mpsc::unbounded_channel();
        let cluster = Cluster::join(&writer, applicant, outbox).await?;
        let store = Self::assemble(folder, writer, readers, Some(cluster.clone()), clock);
        for work in [
            store.clone().keep_beating(cluster.clone(), url.clone()).boxed(),
            store.clone().keep_listening(cluster.clone(), url).boxed(),
            store.clone().keep_telling(cluster.clone(), notices).boxed(),
        ] {
            tokio::spawn(cluster.closed.clone().run_until_cancelled_owned(work));
        }
        Ok(store)
    }

    fn assemble(folder: &Path, writer: Pool, readers: Pool, cluster: Option<Arc<Cluster>>, clock: Clock) -> Self {
        let topics = Arc::<subscription::Topics>::default();
        let appender = writer::Writer {
            pool: writer.clone(),
            topics: topics.clone(),
            clock: clock.clone(),
            cluster: cluster.clone(),
            batches: 0,
        };
        Self {
            appends: appender.spawn(),
            rules_changed: watch::Sender::default(),
            access_changed: watch::Sender::default(),
            counts: watch::Sender::new(revisions::Counts::new()),
            reserve: folder.join("reserve").into(),
            readers,
            writer,
            cluster,
            topics,
            clock,
        }
    }

    pub async fn close(&self) {
        if let Some(cluster) = &self.cluster {
            cluster.closed.cancel();
        }
        self.readers.close().await;
        self.writer.close().await;
    }

    /// Sets the reserve aside if it is not yet. Fails while the disk has no room for it.
    pub async fn keep_reserve(&self) -> Result<()> {
        if self.writer.is_postgres() || self.reserve.metadata().is_ok_and(|file| file.len() == RESERVE_BYTES as u64) {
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
