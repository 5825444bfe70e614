//! Budgets, what has been charged to them, and what requests under way have reserved.

use super::database::{Connection, Lock, patiently, query, query_as};
use super::usage::day_of;
use super::{Audience, Result, Store, from_json, to_json};
use protocol::{AuditKind, Budget, Period, Topic, Unit, Usage, UserId};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount {
    pub tokens: f64,
    pub money: f64,
}

impl Amount {
    pub fn of(self, unit: Unit) -> f64 {
        if unit == Unit::Money { self.money } else { self.tokens }
    }
}

/// Of one budget, in its unit.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub charged: f64,
    pub reserved: f64,
}

impl Store {
    pub async fn budgets(&self) -> Result<Vec<Budget>> {
        Ok(self.setting("budgets").await?.as_deref().map(from_json).transpose()?.unwrap_or_default())
    }

    /// Nothing is charged while there is no budget, so the first one starts from this month's usage.
    pub async fn save_budgets(&self, budgets: &[Budget]) -> Result<()> {
        let mut statements = vec![Self::new_setting("budgets", to_json(&budgets)?)];
        statements.push(self.entry(UserId::OWNER, AuditKind::Settings, &format!("Budgets: {}", to_json(&budgets)?)));
        if self.budgets().await?.is_empty() {
            let mut sums: BTreeMap<(String, i64), Usage> = BTreeMap::new();
            for used in self.usage_by_day(None, &self.first_day(Period::Month)).await? {
                sums.entry((used.day, used.user_id.0)).or_default().add(used.usage);
            }
            // What an earlier budget was charged includes stopped replies, and so may be more.
            let sql = "INSERT INTO charges VALUES (?1, ?2, ?3, ?4) ON CONFLICT (day, user) DO UPDATE
                SET tokens = ?3, money = ?4 WHERE charges.tokens < ?3";
            for ((day, user), sum) in sums {
                statements
                    .push(query(sql).bind(day).bind(user).bind(sum.tokens() as f64).bind(sum.cost.unwrap_or(0.0)));
            }
        }
        self.writer.together(Lock::Budgets, &statements).await?;
        self.announce(Topic::Accounts, Audience::Everyone);
        Ok(())
    }

    fn first_day(&self, period: Period) -> String {
        let today = day_of(self.clock.now());
        if period == Period::Day { today } else { format!("{}01", &today[..today.len() - 2]) }
    }

    /// `user` is the one whose share counts, unless the budget is the server's.
    pub async fn standing(&self, budget: &Budget, user: UserId) -> Result<Standing> {
        patiently(|| async { self.standing_in(&mut self.readers.acquire().await?, budget, user).await }).await
    }

    async fn standing_in(&self, connection: &mut Connection, budget: &Budget, user: UserId) -> Result<Standing> {
        let sql = "SELECT FALSE, sum(tokens), sum(money) FROM charges WHERE day >= ?1 AND (?2 OR user = ?3)
            UNION ALL SELECT TRUE, sum(tokens), sum(money) FROM reservations WHERE day >= ?1 AND (?2 OR user = ?3)";
        let sums = query_as::<(bool, Option<f64>, Option<f64>)>(sql).bind(self.first_day(budget.period));
        let mut standing = Standing { charged: 0.0, reserved: 0.0 };
        for (is_reserved, tokens, money) in sums.bind(budget.is_servers()).bind(user.0).fetch_all(connection).await? {
            let sum = Amount { tokens: tokens.unwrap_or(0.0), money: money.unwrap_or(0.0) }.of(budget.unit);
            *(if is_reserved { &mut standing.reserved } else { &mut standing.charged }) = sum;
        }
        Ok(standing)
    }

    /// Reserves what `decide` makes of the budgets' standings, with nothing in between.
    pub async fn reserve<Verdict: Send>(
        &self,
        id: &str,
        user: UserId,
        budgets: &[Budget],
        decide: impl Fn(&[Standing]) -> (Verdict, Option<Amount>) + Sync,
    ) -> Result<Verdict> {
        let server = self.cluster.as_ref().map_or(0, |cluster| cluster.id);
        patiently(|| async {
            let mut writing = self.writer.begin(Lock::Budgets).await?;
            // An earlier try may have been stored without its answer.
            query("DELETE FROM reservations WHERE id = ?").bind(id).execute(&mut writing).await?;
            let mut standings = Vec::new();
            for budget in budgets {
                standings.push(self.standing_in(&mut writing, budget, user).await?);
            }
            let (verdict, amount) = decide(&standings);
            if let Some(Amount { tokens, money }) = amount {
                let insert = query("INSERT INTO reservations VALUES (?, ?, ?, ?, ?, ?)").bind(id).bind(server);
                let insert = insert.bind(day_of(self.clock.now())).bind(user.0).bind(tokens).bind(money);
                insert.execute(&mut writing).await?;
            }
            writing.commit().await.map(|()| verdict)
        })
        .await
    }

    /// Charges `used` in the reservation's place, once.
    pub async fn settle_reservation(&self, id: &str, used: Amount) -> Result<()> {
        let charge = "INSERT INTO charges SELECT day, user, ?, ? FROM reservations WHERE id = ?
            ON CONFLICT (day, user) DO UPDATE
            SET tokens = charges.tokens + excluded.tokens, money = charges.money + excluded.money";
        let charge = query(charge).bind(used.tokens).bind(used.money).bind(id);
        let release = query("DELETE FROM reservations WHERE id = ?").bind(id);
        self.writer.together(Lock::Budgets, &[charge, release]).await.map(drop)
    }

    /// Those of servers that are gone. Nobody knows what their requests used, so all of each is charged.
    pub async fn settle_abandoned_reservations(&self) -> Result<()> {
        let sql = match self.cluster {
            Some(_) => "SELECT id, tokens, money FROM reservations WHERE server NOT IN (SELECT id FROM servers)",
            None => "SELECT id, tokens, money FROM reservations",
        };
        for (id, tokens, money) in query_as::<(String, f64, f64)>(sql).fetch_all(&self.readers).await? {
            self.settle_reservation(&id, Amount { tokens, money }).await?;
        }
        Ok(())
    }
}
