//! Users, their sessions and their rules.

use super::{Audience, Result, Store, StoreError, from_json, from_word, to_json};
use protocol::{Millis, RuleSettings, Topic, User, UserId};
use support::{digest, random_text};
use tokio::sync::watch;

type UserRow = (i64, String, String);

pub(super) fn user_of((id, name, role): UserRow) -> Result<User> {
    Ok(User { id: UserId(id), name, role: from_word(role)? })
}

impl Store {
    pub async fn user(&self, id: UserId) -> Result<Option<User>> {
        let query = sqlx::query_as("SELECT id, name, role FROM users WHERE id = ?");
        query.bind(id.0).fetch_optional(&self.readers).await?.map(user_of).transpose()
    }

    /// The new session's secret, of which only a digest is kept.
    pub async fn open_session(&self, user: UserId, token_digest: Option<&str>, lifetime: Millis) -> Result<String> {
        let secret = random_text(40);
        let query = "DELETE FROM sessions WHERE expires_at < ?1;
                     INSERT INTO sessions (digest, user, token_digest, expires_at) VALUES (?2, ?3, ?4, ?1 + ?5)";
        sqlx::query(query)
            .bind(self.clock.now())
            .bind(digest(&secret))
            .bind(user.0)
            .bind(token_digest)
            .bind(lifetime)
            .execute(&self.writer)
            .await?;
        Ok(secret)
    }

    pub async fn session_user(&self, secret: &str, owner_token_digest: &str) -> Result<Option<User>> {
        let query = "SELECT id, name, role FROM sessions JOIN users ON id = user
                     WHERE digest = ?1 AND expires_at > ?2 AND coalesce(token_digest, ?3) = ?3";
        let query = sqlx::query_as(query).bind(digest(secret)).bind(self.clock.now()).bind(owner_token_digest);
        query.fetch_optional(&self.readers).await?.map(user_of).transpose()
    }

    pub async fn close_session(&self, secret: &str) -> Result<()> {
        sqlx::query("DELETE FROM sessions WHERE digest = ?").bind(digest(secret)).execute(&self.writer).await?;
        self.access_changed.send_replace(());
        Ok(())
    }

    pub fn watch_access(&self) -> watch::Receiver<()> {
        self.access_changed.subscribe()
    }

    pub async fn rules(&self, user: UserId) -> Result<RuleSettings> {
        let query = sqlx::query_scalar::<_, String>("SELECT rules FROM users WHERE id = ?");
        from_json(&query.bind(user.0).fetch_one(&self.readers).await?)
    }

    /// Saves `rules` as the next revision, unless theirs is no longer the current one.
    pub async fn save_rules(&self, user: UserId, rules: RuleSettings) -> Result<RuleSettings> {
        let seen = rules.revision;
        let next = RuleSettings { revision: seen.saturating_add(1), ..rules };
        let query = sqlx::query("UPDATE users SET rules = ? WHERE id = ? AND rules ->> 'revision' = ?");
        if query.bind(to_json(&next)?).bind(user.0).bind(seen).execute(&self.writer).await?.rows_affected() == 0 {
            return Err(StoreError::StaleRevision);
        }
        self.rules_changed.send_replace(());
        // The owner's deny rules bind the others too.
        self.announce(Topic::Rules, if user == UserId::OWNER { Audience::Everyone } else { Audience::Only(user) });
        Ok(next)
    }

    pub fn watch_rules(&self) -> watch::Receiver<()> {
        self.rules_changed.subscribe()
    }
}
