//! What models were used for: by turn, from the log, and by user, model and day, in a table of its own.

use super::conversations::Key;
use super::{Log, Result, Store, from_json, to_json};
use protocol::{DayUsage, Event, EventBody, Millis, Spending, TurnUsage, Usage, UserId};
use sqlx::SqliteConnection;
use std::collections::BTreeMap;

impl Store {
    /// For a request that belongs to no conversation.
    pub async fn count_spending(&self, user: UserId, spending: &Spending) -> Result<()> {
        let mut writing = self.writer.begin_with("BEGIN IMMEDIATE").await?;
        add(&mut writing, user, spending, self.clock.now()).await?;
        Ok(writing.commit().await?)
    }

    /// The newest first, from `first_day` on. `None` stands for every user.
    pub async fn usage_by_day(&self, user: Option<UserId>, first_day: &str) -> Result<Vec<DayUsage>> {
        let query = "SELECT day, user, model, requests, usage FROM usage_by_day
            WHERE day >= ? AND user = coalesce(?, user) ORDER BY day DESC, user, model";
        let rows: Vec<(String, i64, String, u64, String)> =
            sqlx::query_as(query).bind(first_day).bind(user.map(|user| user.0)).fetch_all(&self.readers).await?;
        let mut days = Vec::new();
        for (day, user, model, requests, usage) in rows {
            days.push(DayUsage { day, user_id: UserId(user), model, requests, usage: from_json(&usage)? });
        }
        Ok(days)
    }
}

impl Log {
    /// Of the events from `from_seq` on.
    pub async fn usage_by_turn(&self, from_seq: i64) -> Result<Vec<TurnUsage>> {
        let query = "SELECT turn_id, iif(type = 'model.used', data, data ->> 'usage')
            FROM events INDEXED BY events_spending
            WHERE conversation = ? AND seq >= ? AND type IN ('assistant.completed', 'model.used')
                AND turn_id IS NOT NULL AND json_valid(data)";
        let rows: Vec<(String, Option<String>)> =
            sqlx::query_as(query).bind(self.key.0).bind(from_seq).fetch_all(&self.store.readers).await?;
        let mut sums: BTreeMap<String, Usage> = BTreeMap::new();
        for (turn_id, usage) in rows {
            let usage = usage.and_then(|json| serde_json::from_str(&json).ok());
            sums.entry(turn_id).or_default().add(usage.unwrap_or_else(Usage::uncounted));
        }
        Ok(sums.into_iter().map(|(turn_id, usage)| TurnUsage { turn_id: turn_id.into(), usage }).collect())
    }
}

/// In the transaction that stores the events. A sub-agent's requests count in its parent's log alone.
pub(super) async fn count(connection: &mut SqliteConnection, conversation: Key, events: &[Event]) -> Result<()> {
    for event in events {
        let spending = match &event.body {
            EventBody::ModelUsed(spending) => spending.clone(),
            EventBody::AssistantCompleted { usage: Some(usage), model: Some(model), .. } => {
                Spending { usage: *usage, model: model.clone() }
            }
            _ => continue,
        };
        let query = sqlx::query_scalar("SELECT user FROM conversations WHERE key = ? AND parent IS NULL");
        if let Some(user) = query.bind(conversation.0).fetch_optional(&mut *connection).await? {
            add(connection, UserId(user), &spending, event.at).await?;
        }
    }
    Ok(())
}

async fn add(connection: &mut SqliteConnection, user: UserId, spending: &Spending, at: Millis) -> Result<()> {
    let query = "SELECT usage FROM usage_by_day WHERE day = date(? / 1000, 'unixepoch') AND user = ? AND model = ?";
    let so_far: Option<String> =
        sqlx::query_scalar(query).bind(at).bind(user.0).bind(&spending.model).fetch_optional(&mut *connection).await?;
    let mut sum: Usage = so_far.as_deref().map(from_json).transpose()?.unwrap_or_default();
    sum.add(spending.usage);
    let query = "INSERT INTO usage_by_day VALUES (date(? / 1000, 'unixepoch'), ?, ?, 1, ?)
        ON CONFLICT DO UPDATE SET requests = requests + 1, usage = excluded.usage";
    sqlx::query(query).bind(at).bind(user.0).bind(&spending.model).bind(to_json(&sum)?).execute(connection).await?;
    Ok(())
}
