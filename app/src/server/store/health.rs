//! Figures about the store, and a check of it.

use super::database::{query_as, query_scalar};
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
        let sql = "SELECT (SELECT count(*) FROM users), count(*), count(*) FILTER (WHERE activity = 'running'),
            count(*) FILTER (WHERE activity = 'waiting'), CAST(coalesce(sum(folded_seq), 0) AS BIGINT)
            FROM conversations WHERE parent IS NULL";
        let (users, conversations, running, waiting, events) = query_as(sql).fetch_one(&self.readers).await?;
        let size = match self.readers.is_postgres() {
            true => "SELECT pg_database_size(current_database())",
            false => "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
        };
        let bytes = query_scalar(size).fetch_one(&self.readers).await?;
        Ok(Counts { users, conversations, running, waiting, events, bytes })
    }

    /// The first thing that is found wrong.
    pub async fn damage(&self) -> Result<Option<String>> {
        if self.readers.is_postgres() {
            let sql = "SELECT 'the conversation ' || id || ' lacks events' FROM conversations
                JOIN (
                    SELECT conversation FROM events GROUP BY 1 HAVING max(seq) != sum(
                        CASE WHEN type IN ('assistant.packed', 'tool.packed')
                        THEN seq - CAST(data ->> 'first_seq' AS BIGINT) + 1 ELSE 1 END)
                ) AS gapped ON conversation = key
                LIMIT 1";
            return query_scalar(sql).fetch_optional(&self.readers).await;
        }
        let verdict: String = query_scalar("PRAGMA quick_check(1)").fetch_one(&self.writer).await?;
        Ok((verdict != "ok").then_some(verdict))
    }
}
