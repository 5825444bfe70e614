//! What models were used for: by turn, from the log, and by day, user, model and project, in a table of its own.

use super::conversations::Key;
use super::database::{Connection, Lock, patiently, query, query_as, query_scalar};
use super::{Log, Result, Store, from_json, to_json};
use protocol::{DayUsage, Event, EventBody, Millis, Spending, TurnUsage, Usage, UserId};
use std::collections::BTreeMap;

/// In UTC, as in 2027-01-31.
pub(super) fn day_of(at: Millis) -> String {
    chrono::DateTime::from_timestamp_millis(at).unwrap_or_default().date_naive().to_string()
}

/// Which row a request counts in.
struct Account<'a> {
    at: Millis,
    user: i64,
    project: &'a str,
    seat: usize,
}

impl Store {
    /// For a request that belongs to no conversation.
    pub async fn count_spending(&self, user: UserId, spending: &Spending) -> Result<()> {
        let account = Account { at: self.clock.now(), user: user.0, project: "", seat: 0 };
        patiently(|| async {
            let mut writing = self.writer.begin(Lock::Budgets).await?;
            add(&mut writing, &account, spending).await?;
            writing.commit().await
        })
        .await
    }

    /// The newest first, from `first_day` on. `None` stands for every user.
    pub async fn usage_by_day(&self, user: Option<UserId>, first_day: &str) -> Result<Vec<DayUsage>> {
        let sql = "SELECT day, user, coalesce(name, ''), model, project, requests, usage
            FROM daily_usage LEFT JOIN users ON id = user
            WHERE day >= ? AND user = coalesce(?, user) ORDER BY day DESC, user, model, project";
        let rows = query_as::<(String, i64, String, String, String, i64, String)>(sql).bind(first_day);
        let rows = rows.bind(user.map(|user| user.0)).fetch_all(&self.readers).await?;
        let mut days: Vec<DayUsage> = Vec::new();
        for (day, user_id, user, model, project, requests, usage) in rows {
            let user_id = UserId(user_id);
            let is_same = |own: &DayUsage| {
                own.day == day && own.user_id == user_id && own.model == model && own.project.as_str() == project
            };
            // Each server has a row of its own.
            if !days.last().is_some_and(is_same) {
                let project = project.into();
                days.push(DayUsage { day, user_id, user, model, project, requests: 0, usage: Usage::default() });
            }
            if let Some(sum) = days.last_mut() {
                sum.requests += requests as u64;
                sum.usage.add(from_json(&usage)?);
            }
        }
        Ok(days)
    }
}

impl Log {
    /// Of the events from `from_seq` on.
    pub async fn usage_by_turn(&self, from_seq: i64) -> Result<Vec<TurnUsage>> {
        let sql = "SELECT turn_id, iif(type = 'model.used', data, data ->> 'usage')
            FROM events INDEXED BY events_spending
            WHERE conversation = ? AND seq >= ? AND type IN ('assistant.completed', 'model.used')
                AND turn_id IS NOT NULL AND json_valid(data)";
        let rows: Vec<(String, Option<String>)> =
            query_as(sql).bind(self.key.0).bind(from_seq).fetch_all(&self.store.readers).await?;
        let mut sums: BTreeMap<String, Usage> = BTreeMap::new();
        for (turn_id, usage) in rows {
            let usage = usage.and_then(|json| serde_json::from_str(&json).ok());
            sums.entry(turn_id).or_default().add(usage.unwrap_or_else(Usage::uncounted));
        }
        Ok(sums.into_iter().map(|(turn_id, usage)| TurnUsage { turn_id: turn_id.into(), usage }).collect())
    }
}

/// In the transaction that stores the events. A sub-agent's requests count in its parent's log alone.
pub(super) async fn count(connection: &mut Connection, conversation: Key, events: &[Event], seat: usize) -> Result<()> {
    for event in events {
        let spending = match &event.body {
            EventBody::ModelUsed(spending) => spending.clone(),
            EventBody::AssistantCompleted { usage: Some(usage), model: Some(model), .. } => {
                Spending { usage: *usage, model: model.clone() }
            }
            _ => continue,
        };
        let whose =
            query_as::<(i64, String)>("SELECT user, project FROM conversations WHERE key = ? AND parent IS NULL");
        if let Some((user, project)) = whose.bind(conversation.0).fetch_optional(&mut *connection).await? {
            add(connection, &Account { at: event.at, user, project: &project, seat }, &spending).await?;
        }
    }
    Ok(())
}

async fn add(connection: &mut Connection, account: &Account<'_>, spending: &Spending) -> Result<()> {
    let day = day_of(account.at);
    let sql = "SELECT usage FROM daily_usage WHERE day = ? AND user = ? AND model = ? AND project = ? AND seat = ?";
    let so_far = query_scalar::<String>(sql).bind(&day).bind(account.user).bind(&spending.model);
    let so_far = so_far.bind(account.project).bind(account.seat as i64).fetch_optional(&mut *connection).await?;
    let mut sum: Usage = so_far.as_deref().map(from_json).transpose()?.unwrap_or_default();
    sum.add(spending.usage);
    let sql = "INSERT INTO daily_usage VALUES (?, ?, ?, ?, ?, 1, ?) ON CONFLICT (day, user, model, project, seat)
        DO UPDATE SET requests = daily_usage.requests + 1, usage = excluded.usage";
    let insert = query(sql).bind(&day).bind(account.user).bind(&spending.model).bind(account.project);
    insert.bind(account.seat as i64).bind(to_json(&sum)?).execute(connection).await.map(drop)
}
