//! Usage, budgets and the audit log, as one user may see them.

use super::Site;
use crate::error::{ApiError, Result};
use chrono::{DateTime, Days, NaiveDate, NaiveTime};
use protocol::{AuditFilter, AuditPage, Budget, Budgets, DayUsage, Millis, ProjectId, Role, Spender, User};

const DEFAULT_DAYS: u64 = 30;
const AUDIT_PAGE: usize = 200;
const MAX_BUDGETS: usize = 2000;

fn day(name: &str, given: &Option<String>) -> Result<Option<NaiveDate>> {
    let day = given.as_deref().map(str::trim).filter(|day| !day.is_empty()).map(str::parse).transpose();
    day.map_err(|_| ApiError::invalid(format!("`{name}` is a day, as in 2027-01-31.")))
}

fn start_of(day: NaiveDate) -> Millis {
    day.and_time(NaiveTime::MIN).and_utc().timestamp_millis()
}

impl Site {
    /// Everyone's for the owner, and their own for others.
    pub async fn usage(&self, user: &User, from: Option<String>) -> Result<Vec<DayUsage>> {
        let today = DateTime::from_timestamp_millis(self.app.host.clock.now()).unwrap_or_default().date_naive();
        let first_day = day("from", &from)?.unwrap_or(today - Days::new(DEFAULT_DAYS));
        let whose = (user.role != Role::Owner).then_some(user.id);
        let mut days = self.app.store.usage_by_day(whose, &first_day.to_string()).await?;
        for used in days.iter_mut().filter(|used| !user.may_know(&used.project)) {
            used.project = ProjectId::default();
        }
        Ok(days)
    }

    pub async fn budgets(&self, user: &User) -> Result<Budgets> {
        let all = self.app.store.budgets().await?;
        let budgets = if user.role == Role::Owner { all } else { Budget::binding(&all, user.id) };
        let mut used = Vec::new();
        for budget in &budgets {
            let whose = if let Spender::User(id) = budget.of { id } else { user.id };
            used.push(self.app.store.standing(budget, whose).await?.charged);
        }
        Ok(Budgets { budgets, used })
    }

    /// Of two for the same spender, unit and period, the later stays.
    pub async fn save_budgets(&self, given: Vec<Budget>) -> Result<()> {
        if given.len() > MAX_BUDGETS || given.iter().any(|budget| !(0.0..=1e15).contains(&budget.amount)) {
            return Err(ApiError::invalid(format!("There are at most {MAX_BUDGETS} budgets, each of 0 or more.")));
        }
        let mut budgets: Vec<Budget> = Vec::new();
        let known = self.app.store.budgets().await?;
        for budget in given {
            if let Spender::User(id) = budget.of
                && !known.contains(&budget)
                && self.app.store.user(id).await?.is_none()
            {
                return Err(ApiError::invalid(format!("No user has the id {id}. List the users to see their ids.")));
            }
            budgets.retain(|known| Budget { amount: budget.amount, ..*known } != budget);
            budgets.push(budget);
        }
        Ok(self.app.store.save_budgets(&budgets).await?)
    }

    pub async fn audit_page(&self, filter: &AuditFilter) -> Result<AuditPage> {
        let from = day("from", &filter.from)?.map_or(0, start_of);
        let until = day("to", &filter.to)?.and_then(|last| last.succ_opt()).map_or(Millis::MAX, start_of);
        let mut entries = self.app.store.audit_entries(filter, (from, until), AUDIT_PAGE + 1).await?;
        let has_more = entries.len() > AUDIT_PAGE;
        entries.truncate(AUDIT_PAGE);
        Ok(AuditPage { entries, has_more, keep_days: self.app.store.audit_days().await? })
    }
}
