//! Managing users and their API tokens.

use super::accounts::{user_of, users_where};
use super::database::{Lock, Query, query, query_as, query_scalar};
use super::{Audience, Result, Store, StoreError, to_json};
use protocol::{ApiToken, AuditKind, Millis, ProjectAccess, Role, TokenId, Topic, User, UserId};
use support::{digest, new_id, random_text};

pub(super) const MAX_TOKENS: i64 = 200;

/// With the second user, the audit log begins.
pub(super) fn begin_audit() -> Query<'static, ()> {
    query("INSERT INTO settings VALUES ('audit', '365') ON CONFLICT DO NOTHING")
}

pub(super) fn new_access(user: UserId, role: Role, projects: &ProjectAccess) -> Result<Query<'static, ()>> {
    let update = query("UPDATE users SET role = ?, projects = ? WHERE id = ?");
    Ok(update.bind(role.word()).bind(to_json(projects)?).bind(user.0))
}

pub(super) fn access_in_words(name: &str, role: Role, projects: &ProjectAccess) -> String {
    let ProjectAccess::Only(roles) = projects else { return format!("{name} is {} of all projects", role.word()) };
    let each: Vec<String> = roles.iter().map(|(project, role)| format!("{} of {project}", role.word())).collect();
    format!("{name} is {}", if each.is_empty() { "in no project".to_owned() } else { each.join(", ") })
}

impl Store {
    pub async fn users(&self) -> Result<Vec<User>> {
        query_as(users_where!("TRUE ORDER BY id")).fetch_all(&self.readers).await?.into_iter().map(user_of).collect()
    }

    pub async fn has_passwords(&self) -> Result<bool> {
        query_scalar("SELECT EXISTS (SELECT 1 FROM users WHERE password_hash IS NOT NULL)")
            .fetch_one(&self.readers)
            .await
    }

    pub async fn user_named(&self, name: &str) -> Result<Option<User>> {
        let found = query_as(users_where!("lower(name) = lower(?)")).bind(name.trim());
        found.fetch_optional(&self.readers).await?.map(user_of).transpose()
    }

    pub async fn password_hash(&self, id: UserId) -> Result<Option<String>> {
        let hash = query_scalar::<Option<String>>("SELECT password_hash FROM users WHERE id = ?").bind(id.0);
        Ok(hash.fetch_optional(&self.readers).await?.flatten())
    }

    pub async fn add_user(
        &self,
        name: &str,
        role: Role,
        projects: &ProjectAccess,
        password_hash: &str,
    ) -> Result<User> {
        let sql = "INSERT INTO users (name, role, projects, password_hash) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING";
        let insert = query(sql).bind(name).bind(role.word()).bind(to_json(projects)?).bind(password_hash);
        let detail = format!("Add a user: {}", access_in_words(name, role, projects));
        let statements = [insert, begin_audit(), self.entry(UserId::OWNER, AuditKind::Access, &detail)];
        let is_added = self.writer.together(Lock::Settings, &statements).await?;
        self.announce(Topic::Accounts, Audience::Everyone);
        self.user_named(name).await?.filter(|_| is_added).ok_or_else(|| StoreError::NameTaken(name.to_owned()))
    }

    pub async fn set_access(&self, user: &User, role: Role, projects: &ProjectAccess) -> Result<()> {
        let update = new_access(user.id, role, projects)?;
        let entry = self.entry(UserId::OWNER, AuditKind::Access, &access_in_words(&user.name, role, projects));
        self.writer.together(Lock::Settings, &[update, entry]).await?;
        self.announce_user(user.id);
        Ok(())
    }

    /// For once what the user may see has changed.
    pub(super) fn announce_user(&self, id: UserId) {
        self.announce_access();
        self.announce_rules();
        self.announce(Topic::Accounts, Audience::Everyone);
        for topic in [Topic::Projects, Topic::Conversations, Topic::Memories] {
            self.announce(topic, Audience::Only(id));
        }
    }

    /// A new password ends the sessions that the old one opened.
    pub async fn set_password(&self, user: &User, password_hash: &str, by: UserId) -> Result<()> {
        let statements = [
            query("UPDATE users SET password_hash = ? WHERE id = ?").bind(password_hash).bind(user.id.0),
            query("DELETE FROM sessions WHERE user = ? AND token_digest IS NULL").bind(user.id.0),
            self.entry(by, AuditKind::Access, &format!("Set the password of {}", user.name)),
        ];
        self.writer.together(Lock::Settings, &statements).await?;
        self.announce_user(user.id);
        Ok(())
    }

    /// With all that is theirs.
    pub async fn remove_user(&self, user: &User) -> Result<()> {
        let entry = self.entry(UserId::OWNER, AuditKind::Access, &format!("Remove the user {}", user.name));
        self.writer.together(Lock::Contents, &[query("DELETE FROM users WHERE id = ?").bind(user.id.0), entry]).await?;
        self.announce_user(user.id);
        self.scrub().await
    }

    /// `None` stands for every user.
    pub async fn tokens(&self, user: Option<UserId>) -> Result<Vec<ApiToken>> {
        let sql = "SELECT tokens.id, name, label, created_at FROM tokens JOIN users ON users.id = user
            WHERE user = coalesce(?, user) ORDER BY created_at";
        let rows = query_as::<(String, String, String, Millis)>(sql).bind(user.map(|user| user.0));
        let token = |(id, user, label, created_at): (String, _, _, _)| ApiToken {
            id: id.into(),
            user,
            label,
            created_at,
            secret: None,
        };
        Ok(rows.fetch_all(&self.readers).await?.into_iter().map(token).collect())
    }

    /// Only a digest of the secret is kept.
    pub async fn add_token(&self, user: &User, label: &str, by: UserId) -> Result<ApiToken> {
        let id: TokenId = new_id();
        let secret = format!("cm_{}", random_text(40));
        let created_at = self.clock.now();
        let sql = "INSERT INTO tokens (id, digest, user, label, created_at) SELECT ?1, ?2, ?3, ?4, ?5
            WHERE (SELECT count(*) FROM tokens WHERE user = ?3) < ?6";
        let insert = query(sql).bind(id.to_string()).bind(digest(&secret)).bind(user.id.0).bind(label);
        let entry = self.entry(by, AuditKind::Access, &format!("Make the API token {id} for {}", user.name));
        if !self.writer.together(Lock::Settings, &[insert.bind(created_at).bind(MAX_TOKENS), entry]).await? {
            return Err(StoreError::TooManyTokens);
        }
        self.announce(Topic::Accounts, Audience::Everyone);
        Ok(ApiToken { id, user: user.name.clone(), label: label.to_owned(), created_at, secret: Some(secret) })
    }

    /// The owner may revoke anyone's.
    pub async fn revoke_token(&self, id: &TokenId, by: UserId) -> Result<()> {
        let delete = query("DELETE FROM tokens WHERE id = ?1 AND ?2 IN (user, 1)").bind(id.as_str()).bind(by.0);
        let entry = self.entry(by, AuditKind::Access, &format!("Revoke the API token {id}"));
        if !self.writer.together(Lock::Settings, &[delete, entry]).await? {
            return Err(StoreError::TokenNotFound);
        }
        self.announce_access();
        self.announce(Topic::Accounts, Audience::Everyone);
        Ok(())
    }

    pub async fn token_user(&self, secret: &str) -> Result<Option<User>> {
        let found = query_as(users_where!("id = (SELECT user FROM tokens WHERE digest = ?)")).bind(digest(secret));
        found.fetch_optional(&self.readers).await?.map(user_of).transpose()
    }
}
