//! Gathering what the judge needs, which is pure, from the store and the config.

use super::checkout::{Checkout, LivePolicy};
use super::projects::Checkouts;
use super::store::{Log, Result, Store, StoreError};
use crate::transcript::Status;
use approvals::{Policy, PolicyInputs};
use futures::FutureExt;
use protocol::{Mode, Role, RuleSettings, User, UserId};
use std::path::Path;
use std::sync::Arc;
use tokio::sync::watch;

#[derive(Clone)]
pub struct Policies {
    store: Store,
    checkouts: Checkouts,
    /// The deny rules of codumentor.yaml.
    locked: Arc<[String]>,
}

impl Policies {
    pub fn new(store: Store, checkouts: Checkouts, locked: Vec<String>) -> Self {
        Self { store, checkouts, locked: locked.into() }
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
                let status = match log.status().await {
                    // It has gone with its user.
                    Err(StoreError::ConversationNotFound) => Status::default(),
                    status => Status { mode: Mode::Work, ..status? },
                };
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
        let account = account?;
        let role = account.as_ref().and_then(|own| own.role_in(&checkout.customs.project));
        let mut hiding = account.map(|own| self.hiding_rules(checkout, &own)).unwrap_or_default();
        // What they have left running may read and change nothing.
        hiding.extend(role.is_none().then(|| "Read".to_owned()));
        let mut owners = self.owners_rules(user).await?;
        let mut own = own?;
        let of_project = checkout.customs.settings.read().allow.clone();
        own.allow.extend(of_project.iter().cloned());
        owners.allow.extend(of_project);

        Ok(PolicyInputs {
            role: role.unwrap_or(Role::Reader),
            mode: status.mode,
            approval: status.approval,
            containment: checkout.containment().await,
            own,
            grants: status.grants.clone(),
            binding: self.binding(checkout, &owners),
            hiding,
            owners_allow: owners.allow,
            no_sandbox: checkout.missing_sandbox().await,
            guest_attachments: None,
        })
    }

    /// For the projects that the user may not know of or change. They may lie within this one, or among the
    /// system's folders.
    fn hiding_rules(&self, checkout: &Checkout, user: &User) -> Vec<String> {
        let own_root = checkout.workspace().seen_at();
        let mut rules = Vec::new();
        if user.projects.is_all() {
            return rules;
        }
        let repository = |checkout: &Checkout| checkout.workspace().git_folders().map(|git| git.common);
        let own = self.checkouts.project(Some(&checkout.customs.project)).ok();
        let own_repository = own.and_then(|project| repository(&project.in_place));
        for project in self.checkouts.projects() {
            if project.id == checkout.customs.project || user.may_change(&project.id) {
                continue;
            }
            // Git would give a command all of the other's files, and its history to change.
            if own_repository.is_some() && repository(&project.in_place) == own_repository {
                rules.push("Shell".to_owned());
            }
            // The sandbox shows no project at the top of the disk, and a rule on /app would match ./app too.
            if own_root.starts_with(project.root()) || project.root().iter().count() <= 2 {
                continue;
            }
            let within = project.root().strip_prefix(own_root).map(|rest| Path::new(".").join(rest));
            let path = globset::escape(&within.as_deref().unwrap_or(project.root()).to_string_lossy());
            rules.push(format!("Write({path})"));
            rules.extend((!user.may_know(&project.id)).then(|| format!("Read({path})")));
        }
        rules
    }

    /// That of the conversation's user in its project, as it is now.
    pub async fn role_in(&self, log: &Log) -> Result<Option<Role>> {
        if log.user() == UserId::OWNER {
            return Ok(Some(Role::Owner));
        }
        Ok(self.store.user(log.user()).await?.and_then(|user| user.role_in(&log.conversation().project)))
    }

    /// None for the owner, to whom they are their own.
    async fn owners_rules(&self, user: UserId) -> Result<RuleSettings> {
        if user == UserId::OWNER { Ok(RuleSettings::default()) } else { self.store.rules(UserId::OWNER).await }
    }
}
