//! Managing users and their API tokens.

use super::accounts::user_of;
use super::{Audience, Result, Store, StoreError, to_word};
use protocol::{ApiToken, Millis, Role, TokenId, Topic, User, UserId};
use support::{digest, new_id, random_text};

impl Store {
    pub async fn users(&self) -> Result<Vec<User>> {
        let rows = sqlx::query_as("SELECT id, name, role FROM users ORDER BY id").fetch_all(&self.readers).await?;
        rows.into_iter().map(user_of).collect()
    }

    pub async fn has_passwords(&self) -> Result<bool> {
        Ok(sqlx::query_scalar("SELECT EXISTS (SELECT 1 FROM users WHERE password_hash IS NOT NULL)")
            .fetch_one(&self.readers)
            .await?)
    }

    /// With the hash of their password, if they have one.
    pub async fn user_named(&self, name: &str) -> Result<Option<(User, Option<String>)>> {
        let query = sqlx::query_as("SELECT id, name, role, password_hash FROM users WHERE name = ?");
        let row = query.bind(name.trim()).fetch_optional(&self.readers).await?;
        row.map(|(id, name, role, hash)| Ok((user_of((id, name, role))?, hash))).transpose()
    }

    pub async fn add_user(&self, name: &str, role: Role, password_hash: &str) -> Result<User> {
        let query = sqlx::query_as(
            "INSERT OR IGNORE INTO users (name, role, password_hash) VALUES (?, ?, ?) RETURNING id, name, role",
        );
        let added = query.bind(name).bind(to_word(&role)?).bind(password_hash).fetch_all(&self.writer).await?.pop();
        self.announce(Topic::Accounts, Audience::Everyone);
        user_of(added.ok_or_else(|| StoreError::NameTaken(name.to_owned()))?)
    }

    /// A new password ends the sessions that the old one opened.
    pub async fn change_user(&self, id: UserId, role: Role, password_hash: Option<&str>) -> Result<()> {
        let query = "UPDATE users SET role = ?2, password_hash = coalesce(?3, password_hash) WHERE id = ?1;
            DELETE FROM sessions WHERE user = ?1 AND ?3 IS NOT NULL AND token_digest IS NULL";
        sqlx::query(query).bind(id.0).bind(to_word(&role)?).bind(password_hash).execute(&self.writer).await?;
        self.access_changed.send_replace(());
        self.rules_changed.send_replace(());
        self.announce(Topic::Accounts, Audience::Everyone);
        Ok(())
    }

    /// With all that is theirs.
    pub async fn remove_user(&self, id: UserId) -> Result<()> {
        sqlx::query("DELETE FROM users WHERE id = ?").bind(id.0).execute(&self.writer).await?;
        self.announce(Topic::Accounts, Audience::Everyone);
        self.scrub().await
    }

    pub async fn tokens(&self) -> Result<Vec<ApiToken>> {
        let query =
            "SELECT tokens.id, name, label, created_at FROM tokens JOIN users ON users.id = user ORDER BY created_at";
        let rows: Vec<(String, String, String, Millis)> = sqlx::query_as(query).fetch_all(&self.readers).await?;
        Ok(rows
            .into_iter()
            .map(|(id, user, label, created_at)| ApiToken { id: id.into(), user, label, created_at, secret: None })
            .collect())
    }

    /// Only a digest of the secret is kept.
    pub async fn add_token(&self, user: &User, label: &str) -> Result<ApiToken> {
        let id: TokenId = new_id();
        let secret = format!("cm_{}", random_text(40));
        let created_at = self.clock.now();
        let query = sqlx::query("INSERT INTO tokens (id, digest, user, label, created_at) VALUES (?, ?, ?, ?, ?)");
        query
            .bind(id.as_str())
            .bind(digest(&secret))
            .bind(user.id.0)
            .bind(label)
            .bind(created_at)
            .execute(&self.writer)
            .await?;
        self.announce(Topic::Accounts, Audience::Everyone);
        Ok(ApiToken { id, user: user.name.clone(), label: label.to_owned(), created_at, secret: Some(secret) })
    }

    pub async fn revoke_token(&self, id: &TokenId) -> Result<()> {
        let removed = sqlx::query("DELETE FROM tokens WHERE id = ?")
            .bind(id.as_str())
            .execute(&self.writer)
            .await?
            .rows_affected();
        self.access_changed.send_replace(());
        self.announce(Topic::Accounts, Audience::Everyone);
        if removed == 0 { Err(StoreError::TokenNotFound) } else { Ok(()) }
    }

    pub async fn token_user(&self, secret: &str) -> Result<Option<User>> {
        let query =
            sqlx::query_as("SELECT users.id, name, role FROM tokens JOIN users ON users.id = user WHERE digest = ?");
        query.bind(digest(secret)).fetch_optional(&self.readers).await?.map(user_of).transpose()
    }
}
