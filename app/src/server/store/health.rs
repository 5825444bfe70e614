//! Figures about the store, and a check of it.

use super::{Result, Store};

pub struct Counts {
    pub users: i64,
    pub conversations: i64,
    pub running: i64,
    pub waiting: i64,
    pub events: i64,
    pub bytes: i64,
}

impl Store {
    pub async fn counts(&self) -> Result<Counts> {
        let query = "SELECT (SELECT count(*) FROM users), count(*), count(*) FILTER (WHERE activity = 'running'),
            count(*) FILTER (WHERE activity = 'waiting'), coalesce(sum(folded_seq), 0),
            (SELECT page_count * page_size FROM pragma_page_count, pragma_page_size) FROM conversations
            WHERE parent IS NULL";
        let (users, conversations, running, waiting, events, bytes) =
            sqlx::query_as(query).fetch_one(&self.readers).await?;
        Ok(Counts { users, conversations, running, waiting, events, bytes })
    }

    /// The first thing that SQLite finds wrong with the file.
    pub async fn damage(&self) -> Result<Option<String>> {
        let verdict: String = sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(&self.writer).await?;
        Ok((verdict != "ok").then_some(verdict))
    }
}
