//! Conversations and settings as one user may see them. The API and the first page load both come here.

use super::{Site, privacy};
use crate::error::Result;
use crate::server::browse::Browser;
use crate::server::checkout::Checkout;
use crate::server::citations::{Comparer, Sources};
use crate::server::files::Files;
use crate::server::store::{Log, StoreError};
use crate::transcript::{Snapshot, Status, Window};
use approvals::Policy;
use protocol::{
    Citation, CitationDetail, ConversationId, ConversationList, ModelList, Permissions, Revisions, Role, RuleSettings,
    User,
};
use std::sync::Arc;

impl Site {
    /// One of a project that the user may not know of is as absent as one that never was, be it their own.
    pub(super) async fn log_for(&self, id: &ConversationId, user: &User) -> Result<Log> {
        let log = self.app.store.log(id).await?.filter(|log| user.may_know(&log.conversation().project));
        let log = log.ok_or(StoreError::ConversationNotFound)?;
        self.app.checkouts.learn_of(&log.conversation().project).await?;
        Ok(log)
    }

    /// Someone else's private conversation is as absent as one that never was.
    pub async fn readable(&self, id: &ConversationId, user: &User) -> Result<Log> {
        let log = self.log_for(id, user).await?;
        let conversation = log.conversation();
        if conversation.deleted || (conversation.user != user.id && !conversation.shared) {
            return Err(StoreError::ConversationNotFound.into());
        }
        Ok(log)
    }

    pub async fn snapshot(&self, user: &User, log: &Log, window: Window) -> Result<Snapshot> {
        let mut snapshot = log.snapshot(window).await?;
        privacy::screen_items(user, log, &mut snapshot.items);
        privacy::screen_status(user, log, &mut snapshot.status);

        if !self.app.store.is_home_of(log.id()) && self.app.checkouts.branch_of(log).is_none() {
            self.app.checkouts.read_branch_again(log.id()).await?;
        }
        snapshot.branch = self.app.checkouts.branch_of(log).map(|branch| branch.record().name);
        snapshot.read_only = user.id != log.user() || snapshot.parent.is_some();
        Ok(snapshot)
    }

    pub fn revisions(&self, user: &User) -> Revisions {
        Revisions { topics: self.app.store.watch_changes().borrow().for_user(user.id), role: user.role }
    }

    pub async fn conversations(
        &self,
        user: &User,
        deleted: bool,
        cursor: Option<&str>,
        also: Option<&ConversationId>,
    ) -> Result<ConversationList> {
        let mut list = self.app.store.conversations(user, deleted, cursor).await?;
        if let Some(id) = also {
            list.also = self.app.store.summary(user.id, id).await?.filter(|own| user.may_know(&own.project));
        }
        Ok(list)
    }

    /// Whoever asks for it is about to look at files, so those of a shelved branch are brought back.
    pub async fn viewing_policy(&self, user: &User, log: &Log) -> Result<Arc<Policy>> {
        self.app.checkouts.wake(log).await?;
        let checkout = self.app.checkouts.of(log);
        Ok(self.app.policies.for_viewer(&checkout, user.id, log).await?)
    }

    /// The user's policy outside any conversation.
    pub async fn default_policy(&self, user: &User) -> Result<Arc<Policy>> {
        let checkout = self.checkout(user, None).await?;
        Ok(self.app.policies.load(&checkout, user.id, &Status::default()).await?)
    }

    /// That of a conversation which the user may read, or else that of their first project.
    pub async fn checkout(&self, user: &User, conversation: Option<&ConversationId>) -> Result<Arc<Checkout>> {
        let Some(id) = conversation else {
            return Ok(self.app.checkouts.project_for(user, None).await?.in_place.clone());
        };
        let log = self.readable(id, user).await?;
        self.app.checkouts.wake(&log).await?;
        Ok(self.app.checkouts.of(&log))
    }

    pub async fn browser(&self, user: &User, conversation: Option<&ConversationId>) -> Result<Browser> {
        let checkout = self.checkout(user, conversation).await?;
        let policy = self.app.policies.load(&checkout, user.id, &Status::default()).await?;
        Ok(Browser::new(checkout.workspace().clone(), policy))
    }

    pub fn files(&self, log: &Log) -> Files {
        Files::new(
            self.app.checkouts.of(log),
            log.clone(),
            self.app.folders.clone(),
            self.app.attachments.documents.clone(),
        )
    }

    /// The citations of the answers after `after_seq`, against the files as they are now.
    pub async fn citations(&self, user: &User, log: &Log, after_seq: i64) -> Result<Vec<Citation>> {
        let policy = self.viewing_policy(user, log).await?;
        let files = self.files(log);
        let mut comparer = Comparer::new(Sources::new(&files, &policy, user.id == log.user()));
        let mut citations = Vec::new();
        for checked in log.citations(after_seq).await? {
            citations.push(comparer.citation(&checked).await?);
        }
        Ok(citations)
    }

    /// Those that are wanted, with their lines.
    pub async fn citation_details(
        &self,
        user: &User,
        log: &Log,
        is_wanted: impl Fn(&Citation) -> bool,
    ) -> Result<Vec<CitationDetail>> {
        let policy = self.viewing_policy(user, log).await?;
        let files = self.files(log);
        let mut comparer = Comparer::new(Sources::new(&files, &policy, user.id == log.user()));
        let mut details = Vec::new();
        for checked in log.citations(0).await? {
            if is_wanted(&checked.citation) {
                details.push(comparer.detail(&checked).await?);
            }
        }
        Ok(details)
    }

    pub async fn permissions(&self, user: &User, rules: RuleSettings) -> Result<Permissions> {
        let checkout = self.app.checkouts.default_checkout();
        let locked_deny = match self.app.checkouts.known_to(user).first() {
            Some(project) => self.app.policies.binding_rules(&project.in_place, user.id).await?,
            None => Vec::new(),
        };
        let can_sandbox = checkout.containment().await == approvals::Containment::SandboxAndJournal;
        Ok(Permissions { rules, locked_deny, can_sandbox, no_sandbox: checkout.missing_sandbox().await })
    }

    /// Others than the owner learn only what they need to choose one.
    pub fn models(&self, user: &User) -> ModelList {
        let mut list = self.app.models.list();
        if user.role != Role::Owner {
            list.env_keys.clear();
            for model in &mut list.models {
                model.base_url.clear();
                model.name.clone_from(&model.id);
                model.api_key_env = None;
            }
        }
        list
    }
}
