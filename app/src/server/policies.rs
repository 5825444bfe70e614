//! Gathering what the judge needs, which is pure, from the store and the config.

use super::checkout::{Checkout, LivePolicy};
use super::store::{Log, Result, Store, StoreError};
use crate::transcript::Status;
use approvals::{Policy, PolicyInputs};
use futures::FutureExt;
use protocol::{Mode, RuleSettings, UserId};
use std::sync::Arc;
use tokio::sync::watch;

#[derive(Clone)]
pub struct Policies {
    store: Store,
    /// The deny rules of codumentor.yaml.
    locked: Arc<[String]>,
}

impl Policies {
    pub fn new(store: Store, locked: Vec<String>) -> Self {
        Self { store, locked: locked.into() }
    }

    /// With the mode and the grants of `status`.
    pub async fn load(&self, checkout: &Checkout, user: UserId, status: &Status) -> Result<Arc<Policy>> {
        let inputs = self.inputs(checkout, user, status).await?;
        Ok(Arc::new(Policy::new(checkout.workspace().clone(), inputs)))
    }

    /// For a command that `known` let start. It keeps to Work mode, as a switch to Ask is about the next message.
    pub fn live(
        &self,
        checkout: Arc<Checkout>,
        log: Log,
        known: Arc<Policy>,
        changes: watch::Receiver<()>,
    ) -> LivePolicy {
        let policies = self.clone();
        let load = move || {
            let policies = policies.clone();
            let checkout = checkout.clone();
            let log = log.clone();
            async move {
                let status = Status { mode: Mode::Work, ..log.status().await? };
                policies.load(&checkout, log.user(), &status).await
            }
            .boxed()
        };
        LivePolicy::new(known, changes, Arc::new(load))
    }

    /// For looking at a conversation, whose grants and local folder count for its own user alone.
    pub async fn for_viewer(&self, checkout: &Checkout, viewer: UserId, log: &Log) -> Result<Arc<Policy>> {
        if viewer == log.user() {
            return self.load(checkout, viewer, &log.status().await?).await;
        }
        let mut inputs = self.inputs(checkout, viewer, &Status::default()).await?;
        inputs.guest_attachments = Some(log.sent_attachment_names().await?);
        Ok(Arc::new(Policy::new(checkout.workspace().clone(), inputs)))
    }

    /// The deny rules that a user cannot lift: the config's, the project's, and for others the owner's.
    pub async fn binding_rules(&self, checkout: &Checkout, user: UserId) -> Result<Vec<String>> {
        Ok(self.binding(checkout, &self.owners_rules(user).await?))
    }

    fn binding(&self, checkout: &Checkout, owners: &RuleSettings) -> Vec<String> {
        [&self.locked[..], &checkout.customs.own_deny, &checkout.customs.settings.read().deny, &owners.deny].concat()
    }

    /// Tells of each change to anyone's rules, grants or role.
    pub fn watch(&self) -> watch::Receiver<()> {
        self.store.watch_rules()
    }

    async fn inputs(&self, checkout: &Checkout, user: UserId, status: &Status) -> Result<PolicyInputs> {
        let (account, own) = tokio::join!(self.store.user(user), self.store.rules(user));
        // A user's conversations go with them.
        let account = account?.ok_or(StoreError::ConversationNotFound)?;
        let mut owners = self.owners_rules(user).await?;
        let mut own = own?;
        let of_project = checkout.customs.settings.read().allow.clone();
        own.allow.extend(of_project.iter().cloned());
        owners.allow.extend(of_project);
        Ok(PolicyInputs {
            role: account.role,
            mode: status.mode,
            approval: status.approval,
            containment: checkout.containment().await,
            own,
            grants: status.grants.clone(),
            binding: self.binding(checkout, &owners),
            owners_allow: owners.allow,
            no_sandbox: checkout.missing_sandbox().await,
            guest_attachments: None,
        })
    }

    /// None for the owner, to whom they are their own.
    async fn owners_rules(&self, user: UserId) -> Result<RuleSettings> {
        if user == UserId::OWNER { Ok(RuleSettings::default()) } else { self.store.rules(UserId::OWNER).await }
    }
}
