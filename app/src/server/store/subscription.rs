//! Following a log as it grows.

use super::conversations::Key;
use super::{Log, Result, StoredEvent};
use parking_lot::Mutex;
use std::collections::{HashMap, VecDeque};
use tokio::sync::broadcast;

/// How far a reader may fall behind before it has to read from the store.
const LIVE_BACKLOG: usize = 32;

#[derive(Default)]
pub(super) struct Topics(Mutex<HashMap<Key, broadcast::Sender<StoredEvent>>>);

impl Topics {
    pub fn is_followed(&self, conversation: Key) -> bool {
        self.0.lock().contains_key(&conversation)
    }

    /// An event that follows on from none has each reader look in the store.
    pub fn have_all_look(&self) {
        for topic in self.0.lock().values() {
            let _ = topic.send(StoredEvent { seq: i64::MAX, json: "".into() });
        }
    }

    pub fn publish(&self, conversation: Key, events: Vec<StoredEvent>) {
        let topic = self.0.lock().get(&conversation).cloned();
        if let Some(topic) = topic {
            for event in events {
                let _ = topic.send(event);
            }
        }
    }
}

/// Every event after some `seq`, once and in order, however slowly it is read.
pub struct Subscription<'a> {
    log: &'a Log,
    live: broadcast::Receiver<StoredEvent>,
    backlog: VecDeque<StoredEvent>,
    last_seq: i64,
    behind: bool,
}

impl Subscription<'_> {
    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<StoredEvent> {
        loop {
            if let Some(event) = self.backlog.pop_front() {
                self.last_seq = event.seq;
                return Ok(event);
            }
            if self.behind {
                self.backlog = self.log.event_page(self.last_seq).await?.into();
                self.behind = !self.backlog.is_empty();
                continue;
            }
            match self.live.recv().await {
                Ok(event) if event.seq <= self.last_seq => {}
                Ok(event) if event.seq == self.last_seq + 1 => self.backlog.push_back(event),
                _ => self.behind = true,
            }
        }
    }
}

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        let mut topics = self.log.store.topics.0.lock();
        // Under the lock, so that of two readers leaving together one is seen to be the last.
        self.live = broadcast::channel(1).1;
        if topics.get(&self.log.key).is_some_and(|topic| topic.receiver_count() == 0) {
            topics.remove(&self.log.key);
        }
    }
}

impl Log {
    pub fn subscribe(&self, after_seq: i64) -> Subscription<'_> {
        let mut topics = self.store.topics.0.lock();
        let live = topics.entry(self.key).or_insert_with(|| broadcast::Sender::new(LIVE_BACKLOG)).subscribe();
        Subscription { log: self, live, backlog: VecDeque::new(), last_seq: after_seq, behind: true }
    }
}
