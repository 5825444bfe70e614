//! Users who sign in at an identity provider. Each is its issuer and subject, and nothing else leads to its account.

use super::database::{Lock, query, query_as, query_scalar};
use super::users::{access_in_words, begin_audit, new_access};
use super::{Result, Store, StoreError, to_json};
use protocol::{AuditKind, Millis, ProjectAccess, Role, User, UserId};

const MAX_NAMESAKES: usize = 1000;

#[derive(Clone)]
pub struct Identity {
    pub issuer: String,
    pub subject: String,
    pub refresh_token: Option<String>,
    /// When the provider last vouched for them. It is 0 once that has refused.
    pub checked_at: Millis,
}

impl Store {
    pub async fn identity(&self, user: UserId) -> Result<Option<Identity>> {
        let found = query_as("SELECT issuer, subject, refresh_token, checked_at FROM identities WHERE user = ?");
        let found = found.bind(user.0).fetch_optional(&self.readers).await?;
        Ok(found.map(|(issuer, subject, refresh_token, checked_at)| Identity {
            issuer,
            subject,
            refresh_token,
            checked_at,
        }))
    }

    pub async fn user_of_identity(&self, issuer: &str, subject: &str) -> Result<Option<User>> {
        let found = query_scalar("SELECT user FROM identities WHERE issuer = ? AND subject = ?");
        match found.bind(issuer).bind(subject).fetch_optional(&self.readers).await? {
            Some(id) => self.user(UserId(id)).await,
            None => Ok(None),
        }
    }

    /// A new user starts in no project, and under a numbered name if theirs is taken.
    pub async fn find_or_add_identity(&self, issuer: &str, subject: &str, name: &str) -> Result<User> {
        for number in 1..=MAX_NAMESAKES {
            if let Some(user) = self.user_of_identity(issuer, subject).await? {
                return Ok(user);
            }
            let name = if number == 1 { name.to_owned() } else { format!("{name}-{number}") };
            let user = "INSERT INTO users (name, role, projects) SELECT ?1, 'reader', ?2
                WHERE NOT EXISTS (SELECT 1 FROM identities WHERE issuer = ?3 AND subject = ?4) ON CONFLICT DO NOTHING";
            let identity = "INSERT INTO identities SELECT id, ?, ?, NULL, 0, 0 FROM users WHERE name = ?";
            let statements = [
                query(user).bind(&name).bind(to_json(&ProjectAccess::none())?).bind(issuer).bind(subject),
                query(identity).bind(issuer).bind(subject).bind(&name),
                begin_audit(),
            ];
            self.writer.together(Lock::Settings, &statements).await?;
        }
        Err(StoreError::NameTaken(name.to_owned()))
    }

    /// Only one server gets leave within `pause`, since a refresh token may be good for one use.
    pub async fn claim_check(&self, user: UserId, known: &Identity, pause: Millis) -> Result<bool> {
        let sql = "UPDATE identities SET tried_at = ?1 WHERE user = ?2 AND tried_at < ?1 - ?3 AND checked_at = ?4";
        let claim = query(sql).bind(self.clock.now()).bind(user.0).bind(pause).bind(known.checked_at);
        Ok(claim.execute(&self.writer).await? > 0)
    }

    pub async fn keep_refresh_token(&self, user: UserId, token: Option<&str>) -> Result<()> {
        let update = query("UPDATE identities SET refresh_token = coalesce(?, refresh_token) WHERE user = ?");
        update.bind(token).bind(user.0).execute(&self.writer).await.map(drop)
    }

    /// For once the provider has vouched for the user. Without a new refresh token, the old one stays.
    pub async fn note_check(
        &self,
        user: &User,
        refresh_token: Option<&str>,
        role: Role,
        projects: &ProjectAccess,
    ) -> Result<()> {
        let sql = "UPDATE identities SET refresh_token = coalesce(?, refresh_token), checked_at = ?, tried_at = 0
            WHERE user = ?";
        let mut statements = vec![query(sql).bind(refresh_token).bind(self.clock.now()).bind(user.id.0)];
        let has_changed = role != user.role || *projects != user.projects;
        if has_changed {
            statements.push(new_access(user.id, role, projects)?);
            let detail = format!("By their groups, {}", access_in_words(&user.name, role, projects));
            statements.push(self.entry(user.id, AuditKind::Access, &detail));
        }
        self.writer.together(Lock::Settings, &statements).await?;
        if has_changed {
            self.announce_user(user.id);
        }
        Ok(())
    }

    /// Ends their sessions and their commands. Their API tokens work again only once they have signed in.
    pub async fn shut_out(&self, user: &User, cause: &str) -> Result<()> {
        let id = user.id.0;
        let statements = [
            query("UPDATE identities SET refresh_token = NULL, checked_at = 0 WHERE user = ? AND checked_at > 0")
                .bind(id),
            query("UPDATE users SET projects = ? WHERE id = ?").bind(to_json(&ProjectAccess::none())?).bind(id),
            query("DELETE FROM sessions WHERE user = ?").bind(id),
            self.entry(user.id, AuditKind::Access, &format!("End the access of {}: {cause}", user.name)),
        ];
        if self.writer.together(Lock::Settings, &statements).await? {
            self.announce_user(user.id);
        }
        Ok(())
    }
}
