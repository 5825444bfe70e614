//! Being one of several servers: giving signs of life, and striking off those that give none. Each server times the
//! others' silence by its own clock, and only while it can reach the database itself.

use super::database::{Lock, Pool, query, query_as, query_scalar};
use super::leases::Homes;
use super::notices::Notice;
use super::{DatabaseUrl, Result, Store, StoreError};
use anyhow::ensure;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{broadcast, mpsc, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

const BEAT_EVERY: Duration = Duration::from_millis(500);
const BEAT_WITHIN: Duration = Duration::from_secs(3);
const DEAD_AFTER: Duration = Duration::from_secs(8);
/// For this long after a beat, nobody can have struck this server off. It leaves room for a tool to start.
const SURE_FOR: Duration = Duration::from_secs(4);
const KEPT_NEWS: usize = 1024;

/// What a server joins with.
pub struct Applicant {
    /// Its place in the data folder, which no other process has.
    pub seat: usize,
    /// The same for all that have one data folder and one owner's token.
    pub folder: String,
    /// Where the others reach it, as `host:port`.
    pub address: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Peer {
    pub(super) id: i64,
    pub address: String,
}

pub struct Cluster {
    pub(super) id: i64,
    pub(super) seat: usize,
    pub(super) homes: Homes,
    pub(super) outbox: mpsc::UnboundedSender<Notice>,
    pub(super) news: broadcast::Sender<super::News>,
    /// The addresses of all servers by their ids, this one's too.
    servers: watch::Sender<BTreeMap<i64, String>>,
    /// When the latest beat that was stored began. `None` while the database is away.
    beat_at: watch::Sender<Option<Instant>>,
    /// The others have taken it for dead. It has to stop all its work.
    pub struck_off: CancellationToken,
    pub(super) closed: CancellationToken,
}

/// Whether a server gives signs of life, but for those of one folder. It may take a few seconds to tell.
pub(super) async fn is_any_alive(pool: &Pool, except_folder: &str) -> super::Result<bool> {
    let beats = query_as::<(i64, i64)>("SELECT id, beat FROM servers WHERE folder != ?").bind(except_folder);
    let before = beats.fetch_all(pool).await?;
    if before.is_empty() {
        return Ok(false);
    }
    tokio::time::sleep(BEAT_WITHIN).await;
    Ok(beats.fetch_all(pool).await?.iter().any(|now| !before.contains(now)))
}

impl Cluster {
    pub(super) async fn join(
        pool: &Pool,
        applicant: &Applicant,
        outbox: mpsc::UnboundedSender<Notice>,
    ) -> anyhow::Result<Arc<Self>> {
        ensure!(
            !is_any_alive(pool, &applicant.folder).await?,
            "Another server uses this database with another data folder, workspace or CODUMENTOR_TOKEN. \
             All need the same, at the same paths on a shared file system."
        );
        let began = Instant::now();
        let mut writing = pool.begin(Lock::Schema).await?;
        // Whoever had this seat is certainly gone.
        let former = query("DELETE FROM servers WHERE seat = ? OR folder != ?");
        former.bind(applicant.seat as i64).bind(&applicant.folder).execute(&mut writing).await?;
        let insert = query_scalar("INSERT INTO servers (seat, folder, address) VALUES (?, ?, ?) RETURNING id");
        let insert = insert.bind(applicant.seat as i64).bind(&applicant.folder).bind(&applicant.address);
        let id: i64 = insert.fetch_one(&mut writing).await?;
        query("INSERT INTO batches VALUES (?, 0)").bind(id).execute(&mut writing).await?;
        let servers = query_as("SELECT id, address FROM servers").fetch_all(&mut writing).await?;
        writing.commit().await?;
        Ok(Arc::new(Self {
            id,
            seat: applicant.seat,
            homes: Homes::default(),
            outbox,
            news: broadcast::Sender::new(KEPT_NEWS),
            servers: watch::Sender::new(servers.into_iter().collect()),
            beat_at: watch::Sender::new(Some(began)),
            struck_off: CancellationToken::new(),
            closed: CancellationToken::new(),
        }))
    }

    pub async fn until_away(&self) {
        let _ = self.beat_at.subscribe().wait_for(Option::is_none).await;
    }

    /// The oldest server, unless that is this one. It takes what only one may do.
    pub fn senior(&self) -> Option<Peer> {
        let servers = self.servers.borrow();
        let (id, address) = servers.first_key_value().filter(|(id, _)| **id != self.id)?;
        Some(Peer { id: *id, address: address.clone() })
    }

    pub async fn until_gone(&self, peer: &Peer) {
        let mut servers = self.servers.subscribe();
        // It may have joined since the last beat.
        tokio::time::sleep(BEAT_WITHIN).await;
        let _ = servers.wait_for(|servers| !servers.contains_key(&peer.id)).await;
    }

    /// Tells of each server that comes or goes.
    pub fn watch_servers(&self) -> watch::Receiver<BTreeMap<i64, String>> {
        self.servers.subscribe()
    }

    pub fn count(&self) -> usize {
        self.servers.borrow().len()
    }
}

impl Store {
    /// Returns once it is certain that this server's conversations are still its own. One that has been frozen first
    /// has to hear from the database.
    pub async fn confirm_leases(&self) -> Result<()> {
        let Some(cluster) = &self.cluster else { return Ok(()) };
        let mut beats = cluster.beat_at.subscribe();
        tokio::select! {
            biased;
            () = cluster.struck_off.cancelled() => Err(StoreError::Moved),
            _ = beats.wait_for(|began| began.is_some_and(|began| began.elapsed() < SURE_FOR)) => Ok(()),
        }
    }

    /// Lets the others take over at once. Its own work must have ended.
    pub async fn leave(&self) -> Result<()> {
        let Some(cluster) = &self.cluster else { return Ok(()) };
        let hand_over = "UPDATE leases SET server = NULL, handed_over = TRUE WHERE server = ?
            AND conversation IN (SELECT id FROM conversations WHERE activity != 'idle')";
        query(hand_over).bind(cluster.id).execute(&self.writer).await?;
        query("DELETE FROM servers WHERE id = ?").bind(cluster.id).execute(&self.writer).await?;
        Ok(())
    }

    pub(super) async fn keep_beating(self, cluster: Arc<Cluster>, url: DatabaseUrl) {
        // Of its own, so that no load keeps it waiting.
        let mut pool = Pool::Postgres(url.pool(2));
        let mut silences = Silences::default();
        let mut failures = 0;
        loop {
            tokio::time::sleep(if failures == 0 { BEAT_EVERY } else { BEAT_EVERY / 5 }).await;
            let began = Instant::now();
            match tokio::time::timeout(BEAT_WITHIN, beat(&pool, &cluster, &mut silences)).await {
                Ok(Ok(servers)) => {
                    failures = 0;
                    if cluster.beat_at.send_replace(Some(began)).is_none() {
                        tracing::info!("The database is back");
                    }
                    if *cluster.servers.borrow() != servers {
                        cluster.servers.send_replace(servers);
                        // One that has died may have stored what it had yet to tell of.
                        self.assume_anything_changed();
                    }
                }
                Ok(Err(StoreError::Moved)) => return cluster.struck_off.cancel(),
                _ => {
                    failures += 1;
                    pool = Pool::Postgres(url.pool(2));
                    silences = Silences::default();
                    // A single failure may be that of an old connection.
                    if failures > 1 && cluster.beat_at.send_replace(None).is_some() {
                        tracing::warn!("The database is away. Turns wait for it");
                    }
                }
            }
        }
    }
}

#[derive(Default)]
struct Silences {
    /// Each server's beat, and when that was first seen.
    since: HashMap<i64, (i64, Instant)>,
    looked_at: Option<Instant>,
}

async fn beat(pool: &Pool, cluster: &Cluster, silences: &mut Silences) -> Result<BTreeMap<i64, String>> {
    let mut connection = pool.acquire().await?;
    let own = query("UPDATE servers SET beat = beat + 1 WHERE id = ?").bind(cluster.id);
    if own.execute(&mut connection).await? == 0 {
        return Err(StoreError::Moved);
    }
    let all = query_as::<(i64, String, i64)>("SELECT id, address, beat FROM servers");
    let all = all.fetch_all(&mut connection).await?;
    // What has held this server up may have held up the others too.
    let was_held_up = silences.looked_at.replace(Instant::now()).is_none_or(|last| last.elapsed() > BEAT_WITHIN);
    silences.since.retain(|id, (beat, _)| !was_held_up && all.iter().any(|own| own.0 == *id && own.2 == *beat));
    let mut living = BTreeMap::new();
    for (id, address, beat) in all {
        let (_, since) = *silences.since.entry(id).or_insert((beat, Instant::now()));
        let strike_off = query("DELETE FROM servers WHERE id = ? AND beat = ?").bind(id).bind(beat);
        if since.elapsed() > DEAD_AFTER && strike_off.execute(&mut connection).await? > 0 {
            tracing::warn!("The server at {address} is silent, so the others take over its conversations");
        } else {
            living.insert(id, address);
        }
    }
    Ok(living)
}
