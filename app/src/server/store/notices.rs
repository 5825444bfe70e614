//! Telling the other servers what has changed, by NOTIFY. A notice names a thing and holds none of it. One can be lost,
//! so a server that may have missed any assumes that anything has changed.

use super::cluster::Cluster;
use super::conversations::Key;
use super::database::{query, query_as};
use super::values::Raw;
use super::{Audience, DatabaseUrl, Result, Store, StoreError, StoredEvent, to_json};
use protocol::{ConversationId, Topic, UserId};
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgListener;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{broadcast, mpsc};

const CHANNEL: &str = "codumentor";
/// So many fit the 8,000 bytes of one notification.
const NOTICES_AT_ONCE: usize = 100;
const PAUSE_BEFORE_LISTENING: Duration = Duration::from_millis(200);
/// A connection that has died without a word looks like a quiet one.
const RENEW_AFTER_SILENCE: Duration = Duration::from_secs(60);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Notice {
    /// A conversation's key, and the first and the last new `seq`.
    Events(i64, i64, i64),
    /// By its place in [`Topic::ALL`], and for one user or all.
    Topic(usize, Option<UserId>),
    Rules,
    Access,
    News(News),
}

/// What a server keeps in memory, and has to read again.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum News {
    Projects,
    Plugins,
    /// An MCP server's tokens, by its name.
    SignIn(String),

    Branch(ConversationId),
    Anything,
}

impl Cluster {
    pub fn news(&self) -> broadcast::Receiver<News> {
        self.news.subscribe()
    }
}

impl Store {
    pub(super) fn tell_others(&self, notice: Notice) {
        if let Some(cluster) = &self.cluster {
            let _ = cluster.outbox.send(notice);
        }
    }

    pub fn announce_sign_in(&self, server: &str) {
        self.tell_others(Notice::News(News::SignIn(server.to_owned())));
    }

    pub(super) fn announce_rules(&self) {
        self.rules_changed.send_replace(());
        self.tell_others(Notice::Rules);
    }

    pub(super) fn announce_access(&self) {
        self.access_changed.send_replace(());
        self.tell_others(Notice::Access);
    }

    pub(super) fn assume_anything_changed(&self) {
        self.topics.have_all_look();
        self.rules_changed.send_replace(());
        self.access_changed.send_replace(());
        if let Some(cluster) = &self.cluster {
            let _ = cluster.news.send(News::Anything);
        }
        Topic::ALL.into_iter().for_each(|topic| self.announce_here(topic, Audience::Everyone));
    }

    pub(super) async fn keep_telling(self, cluster: Arc<Cluster>, mut outbox: mpsc::UnboundedReceiver<Notice>) {
        let mut notices = Vec::new();
        while outbox.recv_many(&mut notices, NOTICES_AT_ONCE).await > 0 {
            notices.dedup();
            if let Ok(message) = to_json(&(cluster.id, std::mem::take(&mut notices))) {
                let _ = query("SELECT pg_notify(?, ?)").bind(CHANNEL).bind(message).execute(&self.writer).await;
            }
        }
    }

    pub(super) async fn keep_listening(self, cluster: Arc<Cluster>, url: DatabaseUrl) {
        loop {
            let _ = self.listen(&cluster, &url).await;
            tokio::time::sleep(PAUSE_BEFORE_LISTENING).await;
        }
    }

    /// Until the connection is lost.
    async fn listen(&self, cluster: &Cluster, url: &DatabaseUrl) -> Result<()> {
        let mut listener = PgListener::connect_with(&url.pool(1)).await?;
        listener.eager_reconnect(false);
        listener.listen(CHANNEL).await?;
        self.assume_anything_changed();
        loop {
            let Ok(first) = tokio::time::timeout(RENEW_AFTER_SILENCE, listener.try_recv()).await else {
                let probe = tokio::time::timeout(RENEW_AFTER_SILENCE, listener.listen(CHANNEL)).await;
                probe.map_err(|_| StoreError::Away)??;
                continue;
            };
            let first = first?.ok_or(StoreError::Away)?;
            let mut wanted = Vec::new();
            for message in std::iter::successors(Some(first), |_| listener.next_buffered()) {
                let (sender, notices): (i64, Vec<Notice>) = serde_json::from_str(message.payload()).unwrap_or_default();
                for notice in notices.into_iter().filter(|_| sender != cluster.id) {
                    self.take_notice(cluster, notice, &mut wanted);
                }
            }
            self.publish_stored(&wanted).await?;
        }
    }

    fn take_notice(&self, cluster: &Cluster, notice: Notice, wanted: &mut Vec<(i64, i64)>) {
        match notice {
            Notice::Events(key, first, last) if self.topics.is_followed(Key(key)) => {
                wanted.extend((first..=last).map(|seq| (key, seq)));
            }
            Notice::Events(..) => {}
            Notice::Topic(index, user) => {
                let audience = user.map_or(Audience::Everyone, Audience::Only);
                Topic::ALL.get(index).into_iter().for_each(|topic| self.announce_here(*topic, audience));
            }
            Notice::Rules => self.rules_changed.send_replace(()),
            Notice::Access => self.access_changed.send_replace(()),
            Notice::News(news) => drop(cluster.news.send(news)),
        }
    }

    /// With one query, however many readers there are. What has been packed meanwhile leaves a gap before the next
    /// event, which each reader fills from the store.
    async fn publish_stored(&self, wanted: &[(i64, i64)]) -> Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        let sql = "SELECT conversation, seq, type, turn_id, at, data
            FROM unnest(CAST(? AS BIGINT[]), CAST(? AS BIGINT[])) AS wanted (key, number),
                LATERAL (SELECT * FROM events WHERE conversation = key AND seq = number LIMIT 1) AS found
            WHERE type NOT IN ('assistant.packed', 'tool.packed')";
        let rows = query_as::<(i64, i64, String, Option<String>, i64, Raw)>(sql);
        let rows = rows.bind(array(wanted.iter().map(|own| own.0))).bind(array(wanted.iter().map(|own| own.1)));
        for (key, seq, event_type, turn_id, at, data) in rows.fetch_all(&self.readers).await? {
            self.topics.publish(Key(key), vec![StoredEvent::of_row((seq, event_type, turn_id, at, data))]);
        }
        Ok(())
    }
}

/// As PostgreSQL writes one.
pub(super) fn array(numbers: impl Iterator<Item = i64>) -> String {
    format!("{{{}}}", numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(","))
}
