//! Counting changes to what pages show, so that each knows when to fetch it again.

use super::Store;
use super::notices::Notice;
use protocol::{Decision, EventBody, Topic, UserId};
use std::collections::HashMap;
use tokio::sync::watch;

/// Whose pages show it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Audience {
    Everyone,
    Only(UserId),
}

/// How often each topic has changed since the server started.
pub struct Counts {
    /// Each count starts from this, so that it is higher after a restart, when anything may have changed.
    floor: i64,
    changes: HashMap<(Topic, Audience), i64>,
}

impl Counts {
    pub(super) fn new() -> Self {
        Self { floor: support::system_millis(), changes: HashMap::new() }
    }

    /// In the order of [`Topic::ALL`].
    pub fn for_user(&self, user: UserId) -> Vec<i64> {
        let count = |topic: Topic, audience: Audience| self.changes.get(&(topic, audience)).copied().unwrap_or(0);
        let revision =
            |topic: Topic| self.floor + count(topic, Audience::Everyone) + count(topic, Audience::Only(user));
        Topic::ALL.map(revision).into()
    }
}

impl Store {
    /// Call it once the change can be read.
    pub fn announce(&self, topic: Topic, audience: Audience) {
        self.announce_here(topic, audience);
        let user = if let Audience::Only(user) = audience { Some(user) } else { None };
        self.tell_others(Notice::Topic(topic as usize, user));
    }

    /// To this server's pages alone.
    pub fn announce_here(&self, topic: Topic, audience: Audience) {
        self.counts.send_modify(|counts| *counts.changes.entry((topic, audience)).or_default() += 1);
    }

    pub fn watch_changes(&self) -> watch::Receiver<Counts> {
        self.counts.subscribe()
    }

    /// For an event of one of `user`'s conversations.
    pub(super) fn announce_event(&self, body: &EventBody, user: UserId) {
        use EventBody::*;
        if matches!(
            body,
            Granted { .. } | GrantRevoked { .. } | PermissionResolved { decision: Decision::AllowConversation, .. }
        ) {
            self.announce_rules();
        }
        match body {
            FilesChanged(_) | TurnUndone { .. } => self.announce(Topic::Files, Audience::Everyone),
            Titled { .. }
            | TurnStarted(_)
            | PermissionRequested(_)
            | PermissionResolved { .. }
            | QuestionAsked(_)
            | QuestionAnswered { .. } => {
                self.announce(Topic::Conversations, Audience::Only(user));
            }
            _ if body.ends_turn() => self.announce(Topic::Conversations, Audience::Only(user)),
            _ => {}
        }
    }
}
