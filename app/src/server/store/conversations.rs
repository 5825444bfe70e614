//! Finding, listing and deleting conversations.

use super::{Store, from_word};
use crate::api::ApiError;
use crate::server::{Result, now};
use protocol::{Activity, ConversationList, ConversationSummary, Millis};
use support::new_id;

const PAGE: usize = 60;

#[derive(Clone, Debug)]
pub struct Conversation {
    /// The store's own handle, which no client sees.
    pub key: i64,
    pub id: String,
    pub user: i64,
    pub deleted: bool,
    pub shared: bool,
}

type Row = (i64, String, i64, bool, bool);

impl From<Row> for Conversation {
    fn from((key, id, user, deleted, shared): Row) -> Self {
        Self { key, id, user, deleted, shared }
    }
}

impl Store {
    pub async fn create_conversation(&self, user: i64) -> Result<(Conversation, ConversationSummary)> {
        let (id, at) = (new_id::<String>(), now());
        let query = "INSERT INTO conversations (id, user, created_at, updated_at) VALUES (?1, ?2, ?3, ?3)";
        let key = sqlx::query(query).bind(&id).bind(user).bind(at).execute(&self.writer).await?.last_insert_rowid();
        let conversation = Conversation { key, id: id.clone(), user, deleted: false, shared: false };
        let summary =
            ConversationSummary { id, title: String::new(), created_at: at, updated_at: at, activity: Activity::Idle };
        Ok((conversation, summary))
    }

    pub async fn conversation(&self, id: &str) -> Result<Option<Conversation>> {
        let query = "SELECT key, id, user, deleted_at IS NOT NULL, shared FROM conversations WHERE id = ?";
        Ok(sqlx::query_as::<_, Row>(query).bind(id).fetch_optional(&self.readers).await?.map(Row::into))
    }

    pub async fn conversations_at_work(&self) -> Result<Vec<Conversation>> {
        let query = "SELECT key, id, user, deleted_at IS NOT NULL, shared FROM conversations WHERE activity != 'idle'";
        Ok(sqlx::query_as::<_, Row>(query).fetch_all(&self.readers).await?.into_iter().map(Row::into).collect())
    }

    /// A page of a user's live or deleted conversations, newest first.
    pub async fn conversations(&self, user: i64, deleted: bool, cursor: Option<&str>) -> Result<ConversationList> {
        let parse = |cursor: &str| cursor.split_once('-').and_then(|(at, key)| at.parse().ok().zip(key.parse().ok()));
        let (before_at, before_key): (Millis, i64) = match cursor {
            Some(cursor) => {
                parse(cursor).ok_or_else(|| ApiError::invalid("The cursor is not one that next_cursor gave."))?
            }
            None => (i64::MAX, i64::MAX),
        };
        let query = "SELECT key, id, title, created_at, updated_at, activity FROM conversations
                     WHERE user = ? AND (deleted_at IS NOT NULL) = ? AND (updated_at, key) < (?, ?)
                     ORDER BY updated_at DESC, key DESC LIMIT ?";
        let query =
            sqlx::query_as(query).bind(user).bind(deleted).bind(before_at).bind(before_key).bind(PAGE as i64 + 1);
        let mut rows: Vec<(i64, String, String, Millis, Millis, String)> = query.fetch_all(&self.readers).await?;
        let next_cursor = (rows.len() > PAGE).then(|| format!("{}-{}", rows[PAGE - 1].4, rows[PAGE - 1].0));
        rows.truncate(PAGE);
        let summaries = rows.into_iter().map(|(_, id, title, created_at, updated_at, activity)| {
            Ok(ConversationSummary { id, title, created_at, updated_at, activity: from_word(activity)? })
        });
        Ok(ConversationList { conversations: summaries.collect::<Result<_>>()?, next_cursor })
    }

    pub async fn set_shared(&self, conversation: i64, shared: bool) -> Result<()> {
        sqlx::query("UPDATE conversations SET shared = ? WHERE key = ?")
            .bind(shared)
            .bind(conversation)
            .execute(&self.writer)
            .await?;
        self.access_changed.send_replace(());
        Ok(())
    }

    pub async fn set_thread(&self, conversation: i64, thread: &str) -> Result<()> {
        sqlx::query("UPDATE conversations SET thread = ? WHERE key = ?")
            .bind(thread)
            .bind(conversation)
            .execute(&self.writer)
            .await?;
        Ok(())
    }

    /// Only one request gets it: a second with the same history is a branch.
    pub async fn take_thread(&self, user: i64, thread: &str) -> Result<Option<Conversation>> {
        let query = "UPDATE conversations SET thread = NULL
            WHERE key = (SELECT key FROM conversations WHERE thread = ? AND user = ? AND deleted_at IS NULL AND activity = 'idle')
            RETURNING key, id, user, FALSE, shared";
        Ok(sqlx::query_as::<_, Row>(query).bind(thread).bind(user).fetch_all(&self.writer).await?.pop().map(Row::into))
    }

    pub async fn set_deleted(&self, conversation: i64, deleted: bool) -> Result<()> {
        let query = sqlx::query("UPDATE conversations SET deleted_at = ? WHERE key = ?");
        query.bind(deleted.then(now)).bind(conversation).execute(&self.writer).await?;
        self.access_changed.send_replace(());
        Ok(())
    }
}
