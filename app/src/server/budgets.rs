//! Keeping requests to models within the budgets. Each first reserves the most that it can use, and its reply is capped
//! at that, so no number of requests at once can overshoot.

use super::store::{Amount, Standing, Store, StoreError};
use models::{Completion, Demand, Endpoint, ModelError};
use protocol::{Budget, Failure, Spending, Unit, Usage, UserId};
use std::time::Duration;

const PAUSE_WHILE_RESERVED: Duration = Duration::from_millis(150);

#[derive(Debug, thiserror::Error)]
pub enum BudgetError {
    #[error("{}", .0.message)]
    Refused(Failure),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Clone)]
pub struct Purse {
    pub store: Store,
    pub user: UserId,
}

/// What a request may use. If it is dropped unsettled, as when its turn is stopped, the prompt counts, and so does as
/// much of the reply as it has been told of.
pub struct Reservation {
    /// With the reply capped.
    pub endpoint: Endpoint,
    /// A budget leaves less for the reply than the model could write.
    pub is_short: bool,
    held: Option<Held>,
}

struct Held {
    store: Store,
    user: UserId,
    id: String,
    /// As far as that is known.
    used: Demand,
    cap: u64,
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Granted {
        cap: u64,
    },
    /// There may be room once others' requests have ended.
    Wait,
    Spent(Budget),
}

fn amount_of(demand: &Demand) -> Amount {
    let (input, output) = demand.prices.unwrap_or_default();
    let money = demand.input_tokens as f64 * input + demand.output_tokens as f64 * output;
    Amount { tokens: (demand.input_tokens + demand.output_tokens) as f64, money }
}

fn judge(budgets: &[Budget], standings: &[Standing], demand: &Demand) -> Verdict {
    let prompt = amount_of(&Demand { output_tokens: 0, ..*demand });
    let one_token = amount_of(&Demand { input_tokens: 0, output_tokens: 1, ..*demand });
    let mut cap = demand.output_tokens;
    let mut has_to_wait = false;
    for (budget, Standing { charged, reserved }) in budgets.iter().zip(standings) {
        let reply_within = |left: f64| match left - prompt.of(budget.unit) {
            rest if rest < 0.0 => 0,
            _ if one_token.of(budget.unit) == 0.0 => demand.output_tokens,
            rest => demand.output_tokens.min((rest / one_token.of(budget.unit)) as u64),
        };
        let alone = reply_within(budget.amount - charged);
        if alone < demand.least_output_tokens.min(demand.output_tokens) {
            return Verdict::Spent(*budget);
        }
        // A reply is not cut short for what others have merely reserved.
        has_to_wait |= reply_within(budget.amount - charged - reserved) < alone;
        cap = cap.min(alone);
    }
    if has_to_wait { Verdict::Wait } else { Verdict::Granted { cap } }
}

fn spent(budget: &Budget) -> Failure {
    let whose = if budget.is_servers() { "The server's" } else { "Your" };
    let when = if budget.period == protocol::Period::Day { "at midnight UTC" } else { "next month" };
    let remedy = format!("Continue when it starts anew, {when}, or once the owner has raised it.");
    Failure::paused(
        "budget_spent",
        format!("{whose} budget of {budget} has too little left for this request. {remedy}"),
    )
}

impl Purse {
    /// `demand` is awaited only if there is a budget, and `say_waiting` only if others' reservations are in the way.
    pub async fn reserve(
        &self,
        endpoint: &Endpoint,
        demand: impl Future<Output = Demand>,
        say_waiting: impl Future<Output = Result<(), StoreError>>,
    ) -> Result<Reservation, BudgetError> {
        let mut all = self.store.budgets().await?;
        if all.is_empty() {
            return Ok(Reservation { endpoint: endpoint.clone(), is_short: false, held: None });
        }
        let demand = demand.await;
        let mut say_waiting = Some(say_waiting);
        loop {
            let budgets = Budget::binding(&all, self.user);
            if demand.prices.is_none() && budgets.iter().any(|budget| budget.unit == Unit::Money) {
                let cause = format!("The model {} has no price, so a budget in money cannot cover it.", endpoint.id);
                let remedy = "Choose another, or have the owner give it one in Settings.";
                return Err(BudgetError::Refused(Failure::paused("no_price", format!("{cause} {remedy}"))));
            }
            let purse = self.clone();
            let endpoint = endpoint.clone();
            // In a task of its own, so that a caller who goes away leaves nothing reserved.
            let trying = tokio::spawn(async move { purse.try_reserve(&endpoint, &budgets, demand).await });
            if let Some(reservation) = trying.await.map_err(StoreError::internal)?? {
                return Ok(reservation);
            }
            if let Some(saying) = say_waiting.take() {
                saying.await?;
            }
            tokio::time::sleep(PAUSE_WHILE_RESERVED.mul_f64(rand::random_range(1.0..3.0))).await;
            all = self.store.budgets().await?;
        }
    }

    async fn try_reserve(
        &self,
        endpoint: &Endpoint,
        budgets: &[Budget],
        demand: Demand,
    ) -> Result<Option<Reservation>, BudgetError> {
        let id: String = support::new_id();
        let decide = |standings: &[Standing]| match judge(budgets, standings, &demand) {
            Verdict::Granted { cap } => {
                (Verdict::Granted { cap }, Some(amount_of(&Demand { output_tokens: cap, ..demand })))
            }
            other => (other, None),
        };
        match self.store.reserve(&id, self.user, budgets, decide).await? {
            Verdict::Granted { cap } => {
                let held = Held {
                    store: self.store.clone(),
                    user: self.user,
                    id,
                    used: Demand { output_tokens: 0, ..demand },
                    cap,
                };
                let endpoint = endpoint.capped((!budgets.is_empty()).then_some(cap));
                Ok(Some(Reservation { endpoint, is_short: cap < demand.output_tokens, held: Some(held) }))
            }
            Verdict::Wait => Ok(None),
            Verdict::Spent(budget) => Err(BudgetError::Refused(spent(&budget))),
        }
    }

    /// [`Endpoint::complete`], within the budgets.
    pub async fn complete(
        &self,
        endpoint: &Endpoint,
        text: String,
    ) -> Result<Result<Completion, ModelError>, BudgetError> {
        let mut reservation =
            Box::pin(self.reserve(endpoint, Box::pin(endpoint.demand_of_text(&text)), async { Ok(()) })).await?;
        let outcome = reservation.endpoint.complete(text).await;
        match &outcome {
            Ok(Completion { text, spending, .. }) => {
                reservation.note_reply(text.len());
                reservation.settle(spending.as_ref().map(|own| own.usage)).await?;
            }
            Err(_) => reservation.settle(Some(Usage::default())).await?,
        }
        Ok(outcome)
    }
}

impl Reservation {
    /// For a reply that may end without figures.
    pub fn note_reply(&mut self, bytes: usize) {
        if let Some(held) = &mut self.held {
            held.used.output_tokens = held.cap.min(bytes.div_ceil(3) as u64).max(held.used.output_tokens);
        }
    }

    /// Without figures, the estimate counts.
    pub async fn settle(mut self, usage: Option<Usage>) -> Result<(), StoreError> {
        let Some(held) = &self.held else { return Ok(()) };
        let counted = |own: Usage| Amount { tokens: own.tokens() as f64, money: own.cost.unwrap_or(0.0) };
        held.store.settle_reservation(&held.id, usage.map_or(amount_of(&held.used), counted)).await?;
        self.held = None;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(Held { store, user, id, used, .. }) = self.held.take() {
            // So that the usage has a request for each charge.
            let spending = Spending { usage: Usage::uncounted(), model: self.endpoint.id.clone() };
            tokio::spawn(async move {
                store.count_spending(user, &spending).await?;
                store.settle_reservation(&id, amount_of(&used)).await
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use protocol::{Period, Spender};

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn what_is_granted_fits_and_only_reservations_make_anyone_wait(
            (charged, reserved) in (0..9000_u32, prop_oneof![Just(0), 0..9000_u32]),
            (input_tokens, output_tokens) in (0..3000_u64, 1..3000_u64),
            unit in prop_oneof![Just(Unit::Money), Just(Unit::Tokens)],
        ) {
            let budget = Budget { of: Spender::Server, amount: 10_000.0, unit, period: Period::Day };
            let demand = Demand { input_tokens, output_tokens, least_output_tokens: 256, prices: Some((0.5, 2.0)) };
            let standing = Standing { charged: charged.into(), reserved: reserved.into() };
            let with = |output_tokens| amount_of(&Demand { output_tokens, ..demand }).of(unit) + standing.charged;
            match judge(&[budget], &[standing], &demand) {
                Verdict::Granted { cap } => prop_assert!(cap > 0 && with(cap) + standing.reserved <= budget.amount),
                Verdict::Wait => prop_assert!(reserved > 0),
                Verdict::Spent(_) => prop_assert!(with(demand.least_output_tokens.min(output_tokens)) > budget.amount),
            }
        }
    }
}
