//! Users, their sessions and their rules.

use super::database::{Lock, patiently, query, query_as, query_scalar};
use super::{Audience, Result, Store, StoreError, from_json, from_word, to_json, to_word};
use protocol::{AuditKind, Millis, RuleSettings, Topic, User, UserId};
use support::{digest, random_text};
use tokio::sync::watch;

/// `id, name, role, projects, is_external`
type UserRow = (i64, String, String, String, bool);

/// The query for each [`UserRow`] that meets a condition.
macro_rules! users_where {
    ($condition:literal) => {
        concat!(
            "SELECT id, name, role, projects, EXISTS (SELECT 1 FROM identities WHERE identities.user = users.id)
            FROM users WHERE ",
            $condition
        )
    };
}
pub(super) use users_where;

pub(super) fn user_of((id, name, role, projects, is_external): UserRow) -> Result<User> {
    Ok(User { id: UserId(id), name, role: from_word(role)?, projects: from_json(&projects)?, is_external })
}

impl Store {
    pub async fn user(&self, id: UserId) -> Result<Option<User>> {
        query_as(users_where!("id = ?")).bind(id.0).fetch_optional(&self.readers).await?.map(user_of).transpose()
    }

    /// The new session's secret, of which only a digest is kept. `means` completes "Sign in by".
    pub async fn open_session(
        &self,
        user: UserId,
        token_digest: Option<&str>,
        lifetime: Millis,
        means: &str,
    ) -> Result<String> {
        let secret = random_text(40);
        let now = self.clock.now();
        let insert = query("INSERT INTO sessions VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING");
        let statements = [
            insert.bind(digest(&secret)).bind(user.0).bind(token_digest).bind(now + lifetime),
            query("DELETE FROM sessions WHERE expires_at < ?").bind(now),
            self.entry(user, AuditKind::SignIn, &format!("Sign in by {means}")),
        ];
        self.writer.together(Lock::Settings, &statements).await?;
        Ok(secret)
    }

    pub async fn session_user(&self, secret: &str, owner_token_digest: &str) -> Result<Option<User>> {
        let sql = users_where!(
            "id = (SELECT user FROM sessions WHERE digest = ?1 AND expires_at > ?2 AND coalesce(token_digest, ?3) = ?3)"
        );
        let found = query_as(sql).bind(digest(secret)).bind(self.clock.now()).bind(owner_token_digest);
        found.fetch_optional(&self.readers).await?.map(user_of).transpose()
    }

    pub async fn close_session(&self, secret: &str) -> Result<()> {
        query("DELETE FROM sessions WHERE digest = ?").bind(digest(secret)).execute(&self.writer).await?;
        self.announce_access();
        Ok(())
    }

    /// Counts a try of a name, unless `wait_after` so many earlier ones has yet to pass. Then it gives what is left of
    /// that. Tries are forgotten after `kept_for`.
    pub async fn count_try(&self, name: &str, kept_for: Millis, wait_after: fn(i64) -> Millis) -> Result<Millis> {
        patiently(|| async {
            let mut writing = self.writer.begin(Lock::Settings).await?;
            let now = self.clock.now();
            query("DELETE FROM sign_in_tries WHERE at < ?").bind(now - kept_for).execute(&mut writing).await?;
            let known = query_as::<(i64, Millis)>("SELECT count, at FROM sign_in_tries WHERE name = ?").bind(name);
            let (count, at) = known.fetch_optional(&mut writing).await?.unwrap_or_default();
            let left = wait_after(count) - (now - at).max(0);
            if left > 0 {
                return Ok(left);
            }
            let sql =
                "INSERT INTO sign_in_tries VALUES (?1, ?2, ?3) ON CONFLICT (name) DO UPDATE SET count = ?2, at = ?3";
            query(sql).bind(name).bind(count + 1).bind(now).execute(&mut writing).await?;
            writing.commit().await.map(|()| 0)
        })
        .await
    }

    pub async fn forget_tries(&self, name: &str) -> Result<()> {
        query("DELETE FROM sign_in_tries WHERE name = ?").bind(name).execute(&self.writer).await.map(drop)
    }

    pub fn watch_access(&self) -> watch::Receiver<()> {
        self.access_changed.subscribe()
    }

    /// A user who has been removed has none.
    pub async fn rules(&self, user: UserId) -> Result<RuleSettings> {
        let rules = query_scalar::<String>("SELECT rules FROM users WHERE id = ?").bind(user.0);
        Ok(rules.fetch_optional(&self.readers).await?.as_deref().map(from_json).transpose()?.unwrap_or_default())
    }

    /// Saves `rules` as the next revision, unless theirs is no longer the current one.
    pub async fn save_rules(&self, user: UserId, rules: RuleSettings) -> Result<RuleSettings> {
        let seen = rules.revision;
        let next = RuleSettings { revision: seen.saturating_add(1), ..rules };
        let update = query("UPDATE users SET rules = ? WHERE id = ? AND CAST(rules ->> 'revision' AS BIGINT) = ?");
        let update = update.bind(to_json(&next)?).bind(user.0).bind(seen);
        let entry = self.entry(user, AuditKind::Rules, &changes(&self.rules(user).await?, &next)?);
        if !self.writer.together(Lock::Settings, &[update, entry]).await? {
            return Err(StoreError::StaleRevision);
        }
        self.announce_rules();
        // The owner's deny rules bind the others too.
        self.announce(Topic::Rules, if user == UserId::OWNER { Audience::Everyone } else { Audience::Only(user) });
        Ok(next)
    }

    pub fn watch_rules(&self) -> watch::Receiver<()> {
        self.rules_changed.subscribe()
    }
}

fn changes(old: &RuleSettings, new: &RuleSettings) -> Result<String> {
    let mut parts = Vec::new();
    for (list, old, new) in [("allow", &old.allow, &new.allow), ("deny", &old.deny, &new.deny)] {
        parts.extend(new.iter().filter(|rule| !old.contains(rule)).map(|rule| format!("Add {list} {rule}")));
        parts.extend(old.iter().filter(|rule| !new.contains(rule)).map(|rule| format!("Remove {list} {rule}")));
    }
    if old.auto_approve != new.auto_approve {
        parts.push(format!("Switch auto-approve {}", if new.auto_approve { "on" } else { "off" }));
    }
    if old.default_approval != new.default_approval {
        parts.push(format!("Set the default approval level to {}", to_word(&new.default_approval)?));
    }
    Ok(if parts.is_empty() { "Save the rules unchanged".to_owned() } else { parts.join("; ") })
}
