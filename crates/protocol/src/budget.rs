//! Limits on what models are used for.

use crate::UserId;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// In whatever the prices are in.
    Money,
    Tokens,
}

/// By the calendar, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Day,
    Month,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Spender {
    /// All users together.
    Server,
    /// Each who has no budget of their own.
    EachUser,
    User(UserId),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub of: Spender,
    pub amount: f64,
    pub unit: Unit,
    pub period: Period,
}

impl Budget {
    pub fn is_servers(&self) -> bool {
        self.of == Spender::Server
    }

    /// Those of `all` that bind the user.
    pub fn binding(all: &[Self], user: UserId) -> Vec<Self> {
        let has_own = all.iter().any(|budget| budget.of == Spender::User(user));
        let own = if has_own { Spender::User(user) } else { Spender::EachUser };
        all.iter().filter(|budget| budget.is_servers() || budget.of == own).copied().collect()
    }

    /// As in "$5.00" and "2000 tokens".
    pub fn in_words(&self, amount: f64) -> String {
        let cents = (amount * 100.0).round() as u64;
        match self.unit {
            Unit::Money => format!("${}.{:02}", cents / 100, cents % 100),
            Unit::Tokens => format!("{} tokens", amount as u64),
        }
    }
}

impl std::fmt::Display for Budget {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let period = if self.period == Period::Day { "day" } else { "month" };
        write!(formatter, "{} a {period}", self.in_words(self.amount))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Budgets {
    /// For the owner all, and for others those that bind them.
    pub budgets: Vec<Budget>,
    /// In an answer: how much of each is used. For `each_user` it is the caller's share.
    #[serde(default)]
    pub used: Vec<f64>,
}
