//! Tokens, and what they cost.

use crate::{TurnId, UserId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Usage {
    /// The whole prompt, cached tokens included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub context_window: Option<u64>,
    /// Of the prompt's tokens, those that were written to the cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// In US dollars, or whatever the prices are in. Absent where no price is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// In a sum: the tokens that `cost` leaves out, as their price is not known.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unpriced_tokens: u64,
    /// In a sum: the replies that came without figures, as when they were stopped.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub uncounted_replies: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Usage {
    pub fn uncounted() -> Self {
        Self { uncounted_replies: 1, ..Self::default() }
    }

    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    pub fn add(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        let unpriced = if other.cost.is_some() { other.unpriced_tokens } else { other.tokens() };
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(unpriced);
        self.uncounted_replies = self.uncounted_replies.saturating_add(other.uncounted_replies);
        self.cost = self.cost.into_iter().chain(other.cost).reduce(|own, more| own + more);
    }
}

/// The usage of one request of a sub-agent or a side job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    #[serde(flatten)]
    pub usage: Usage,
    /// The id of the model.
    #[serde(default)]
    pub model: String,
}

/// For a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    /// By default that of other input.
    pub cached_input: Option<f64>,
    /// By default 1.25 times that of other input, and twice for a cache of an hour.
    pub cache_write: Option<f64>,
    pub output: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct UsageByTurn {
    pub turns: Vec<TurnUsage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct TurnUsage {
    pub turn_id: TurnId,
    pub usage: Usage,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct UsageByDay {
    pub days: Vec<DayUsage>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct DayUsage {
    /// In UTC, as in 2027-01-31.
    pub day: String,
    pub user_id: UserId,
    /// Their name. It is empty once they have been removed.
    pub user: String,
    pub model: String,
    /// Empty for a request that belongs to none.
    pub project: crate::ProjectId,
    pub requests: u64,
    pub usage: Usage,
}
