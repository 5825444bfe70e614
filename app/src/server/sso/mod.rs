//! Single sign-on: who the identity provider lets in, and asking it again so that access ends when it says so.

mod provider;

pub use provider::Departure;

use super::config::Oidc;
use super::projects::Checkouts;
use super::store::{Identity, Store, StoreError};
use protocol::{AuditKind, Millis, ProjectAccess, Role, User};
use provider::{CALLBACK, Provider, Testimony};
use std::sync::Arc;
use std::time::Duration;
use support::Clock;
use unicode_normalization::UnicodeNormalization;

/// While the provider does not answer, it is asked about one user this often at most.
const PAUSE_BETWEEN_CHECKS: Millis = 35_000;
const WAIT_FOR_ANOTHERS_CHECK: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_millis(50);
const MAX_NAME_CHARS: usize = 56;

#[derive(Debug, thiserror::Error)]
pub enum SsoError {
    #[error("The identity provider cannot be used ({0}). Try again later. The owner's link works without it.")]
    Unreachable(String),
    #[error("Signing in failed: {0}. Try again, or ask the owner.")]
    Refused(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

type Result<T> = std::result::Result<T, SsoError>;

/// For `codumentor doctor`.
pub async fn examine(config: &Oidc) -> Result<String> {
    Provider::discover(config).await?;
    Ok(format!("{} answers; it has to allow {}{CALLBACK}", config.issuer, config.url.trim_end_matches('/')))
}

pub struct Sso {
    pub config: Oidc,
    pub store: Store,
    pub checkouts: Checkouts,
    pub clock: Clock,
}

impl Sso {
    pub async fn depart(&self) -> Result<(String, Departure)> {
        Ok(Provider::discover(&self.config).await?.depart())
    }

    pub async fn arrive(&self, code: String, departure: Departure) -> Result<User> {
        let testimony = Provider::discover(&self.config).await?.redeem(code, departure).await;
        if let Err(SsoError::Refused(cause)) = &testimony {
            self.store.audit(None, AuditKind::SignIn, &format!("Refuse a sign-in: {cause}")).await?;
        }
        let testimony = testimony?;
        let Testimony { subject, name, refresh_token, .. } = &testimony;
        let issuer = &self.config.issuer;
        let Some((role, projects)) = self.access(&testimony) else {
            let known = self.store.user_of_identity(issuer, subject).await?;
            let detail = format!("Refuse {}, who is in no mapped group", tidy_name(name));
            self.store.audit(known.as_ref().map(|user| user.id), AuditKind::SignIn, &detail).await?;
            if let Some(user) = known {
                self.store.shut_out(&user, "they are in no mapped group").await?;
            }
            return Err(SsoError::Refused("you are in no group that has access here".to_owned()));
        };
        if refresh_token.is_none() {
            tracing::warn!("The identity provider gave no refresh token, so {name:?} will have to sign in again soon");
        }
        let user = self.store.find_or_add_identity(issuer, subject, &tidy_name(name)).await?;
        self.store.note_check(&user, refresh_token.as_deref(), role, &projects).await?;
        Ok(user)
    }

    fn access(&self, testimony: &Testimony) -> Option<(Role, ProjectAccess)> {
        let projects = self.checkouts.projects();
        let names: Vec<_> = projects.iter().map(|own| (own.id.clone(), own.in_place.workspace().name())).collect();
        self.config.access(&testimony.groups, &names)
    }

    /// The user as they are now, if the provider has vouched for them lately. It is asked from half-way on, so that a
    /// short outage of it is not felt.
    pub async fn vouched(self: &Arc<Self>, user: User) -> Result<Option<User>> {
        let Some(identity) = self.current_identity(&user).await? else { return Ok(None) };
        let age = self.clock.now() - identity.checked_at;
        let limit = self.config.recheck_millis();
        if age < limit / 2 || (age < limit && identity.refresh_token.is_none()) {
            return Ok(Some(user));
        }
        let sso = self.clone();
        let checked = user.clone();
        let known = identity.clone();
        // In a task of its own, so that a caller who goes away loses no new refresh token.
        let check = tokio::spawn(async move { sso.check(&checked, known).await });
        if age < limit {
            return Ok(Some(user));
        }
        check.await.map_err(StoreError::internal)??;
        // Another request may be doing the check.
        let deadline = tokio::time::Instant::now() + WAIT_FOR_ANOTHERS_CHECK;
        while tokio::time::Instant::now() < deadline {
            match self.current_identity(&user).await? {
                None => return Ok(None),
                Some(now) if now.checked_at > identity.checked_at => return Ok(self.store.user(user.id).await?),
                Some(_) => tokio::time::sleep(LOOK_EVERY).await,
            }
        }
        Err(SsoError::Unreachable("it has not confirmed your access".to_owned()))
    }

    /// Asks about those whose turns or jobs go on while they send no request. Runs for as long as the server does.
    pub async fn keep_checking(self: Arc<Self>) {
        loop {
            self.clock.sleep(Duration::from_millis(self.config.recheck_millis() as u64 / 4)).await;
            if let Err(error) = self.check_those_at_work().await {
                tracing::warn!("{error}");
            }
        }
    }

    async fn check_those_at_work(self: &Arc<Self>) -> Result<()> {
        let mut logs = self.store.logs_at_work().await?;
        for (id, _) in self.checkouts.with_files().iter().flat_map(|own| own.jobs().left_running()).collect::<Vec<_>>()
        {
            logs.extend(self.store.log(&id).await?);
        }
        for id in logs.iter().map(|log| log.user()).collect::<std::collections::HashSet<_>>() {
            if let Some(user) = self.store.user(id).await?.filter(|user| user.is_external) {
                self.vouched(user).await?;
            }
        }
        Ok(())
    }

    async fn current_identity(&self, user: &User) -> Result<Option<Identity>> {
        Ok(self.store.identity(user.id).await?.filter(|own| own.checked_at > 0 && own.issuer == self.config.issuer))
    }

    async fn check(&self, user: &User, identity: Identity) -> Result<()> {
        let pause = PAUSE_BETWEEN_CHECKS.min(self.config.recheck_millis());
        if !self.store.claim_check(user.id, &identity, pause).await? {
            return Ok(());
        }
        let Some(token) = identity.refresh_token else {
            return Ok(self.store.shut_out(user, "their sign-in has run out").await?);
        };
        let ask = async {
            let provider = Provider::discover(&self.config).await?;
            let refreshed = provider.refresh(token).await?;
            // At once, as the old one may be used up, whatever fails next.
            self.store.keep_refresh_token(user.id, refreshed.refresh_token()).await?;
            provider.testimony_after(refreshed, &identity.subject).await
        };
        let testimony = match ask.await {
            Err(SsoError::Refused(cause)) => return Ok(self.store.shut_out(user, &cause).await?),
            outcome => outcome?,
        };
        let stored = match self.access(&testimony) {
            Some((role, projects)) => {
                self.store.note_check(user, testimony.refresh_token.as_deref(), role, &projects).await
            }
            None => self.store.shut_out(user, "they are in no mapped group").await,
        };
        Ok(stored?)
    }
}

/// With the signs that a local account's name may have, as it goes into commits and addresses.
fn tidy_name(name: &str) -> String {
    let signs = name.trim().nfkd().map(|sign| if sign == ' ' { '.' } else { sign });
    let signs = signs.filter(|sign| sign.is_ascii_alphanumeric() || "._-@".contains(*sign));
    let name: String = signs.skip_while(|sign| !sign.is_ascii_alphanumeric()).take(MAX_NAME_CHARS).collect();
    if name.is_empty() { "user".to_owned() } else { name }
}
