//! Each conversation's home: the one server that runs its turns and jobs, and may append to it. A conversation gets a
//! new one only when that server has left or been struck off, so a server's id is the epoch of all its leases.

use super::database::{Query, query, query_as, query_scalar};
use super::{Log, Peer, Result, Store};
use parking_lot::Mutex;
use protocol::ConversationId;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::OnceCell;

/// This server's conversations. Each is set once what its last home left undone has been seen to.
#[derive(Default)]
pub(super) struct Homes(Mutex<HashMap<ConversationId, Arc<OnceCell<()>>>>);

/// What stands for a conversation in the names of its previews.
pub fn preview_label(id: &ConversationId) -> String {
    support::digest(id.as_str())[..20].to_owned()
}

impl Store {
    /// Whether this server is the conversation's home. A server that is alone is everyone's.
    pub fn is_home_of(&self, id: &ConversationId) -> bool {
        self.cluster.as_ref().is_none_or(|own| own.homes.0.lock().get(id).is_some_and(|cell| cell.initialized()))
    }

    /// For the transaction that makes a conversation.
    pub(super) fn first_lease(&self, id: &ConversationId) -> Option<Query<'static, ()>> {
        let cluster = self.cluster.as_ref()?;
        cluster.homes.0.lock().insert(id.clone(), Arc::new(OnceCell::from(())));
        let insert = query("INSERT INTO leases (conversation, server, label) VALUES (?, ?, ?)");
        Some(insert.bind(id.to_string()).bind(cluster.id).bind(preview_label(id)))
    }

    /// `None` if that is this server, or nobody.
    pub async fn home_of_previews(&self, label: &str) -> Result<Option<Peer>> {
        let Some(cluster) = &self.cluster else { return Ok(None) };
        let sql = "SELECT id, address FROM leases JOIN servers ON id = server WHERE label = ? AND id != ?";
        let found = query_as(sql).bind(label).bind(cluster.id).fetch_optional(&self.readers).await?;
        Ok(found.map(|(id, address)| Peer { id, address }))
    }

    /// The conversations that have a turn and no home, and those that this server has yet to finish taking over.
    pub async fn homeless(&self) -> Result<Vec<ConversationId>> {
        let sql = "SELECT id FROM conversations LEFT JOIN leases ON conversation = id
            WHERE activity != 'idle' AND parent IS NULL AND server IS NULL ORDER BY random()";
        let found = query_scalar::<String>(sql).fetch_all(&self.readers).await?;
        let mut ids: Vec<ConversationId> = found.into_iter().map(Into::into).collect();
        if let Some(cluster) = &self.cluster {
            ids.extend(cluster.homes.0.lock().iter().filter(|(_, cell)| !cell.initialized()).map(|(id, _)| id.clone()));
        }
        Ok(ids)
    }
}

impl Log {
    /// The conversation's home, unless that is this server. If it has none this one becomes it, and first runs
    /// `take_over`, which is told whether the last one handed it over.
    pub async fn find_home<Work: Future<Output = Result<()>>>(
        &self,
        take_over: impl FnOnce(bool) -> Work,
    ) -> Result<Option<Peer>> {
        let Some(cluster) = self.store.cluster.as_ref().filter(|_| !self.store.is_home_of(self.id())) else {
            return Ok(None);
        };
        let look = "SELECT id, address, handed_over FROM leases JOIN servers ON id = server WHERE conversation = ?";
        let look = query_as::<(i64, String, bool)>(look).bind(self.id().as_str());
        let claim = "INSERT INTO leases (conversation, server, label) SELECT ?1, id, ?3 FROM servers WHERE id = ?2
            ON CONFLICT (conversation) DO UPDATE SET server = ?2 WHERE leases.server IS NULL";
        let claim = query(claim).bind(self.id().as_str()).bind(cluster.id).bind(preview_label(self.id()));
        let (id, address, was_handed_over) = loop {
            if let Some(found) = look.fetch_optional(&self.store.readers).await? {
                break found;
            }
            self.store.confirm_leases().await?;
            claim.execute(&self.store.writer).await?;
        };
        if id != cluster.id {
            return Ok(Some(Peer { id, address }));
        }
        let cell = cluster.homes.0.lock().entry(self.id().clone()).or_default().clone();
        cell.get_or_try_init(|| take_over(was_handed_over)).await?;
        Ok(None)
    }

    pub async fn confirm_lease(&self) -> Result<()> {
        self.store.confirm_leases().await
    }
}
