//! The most that a request can use, for a budget to set aside.

use crate::endpoint::Facts;
use crate::{Endpoint, Prompt, cost};
use protocol::Usage;

const TOKENS_PER_IMAGE: u64 = 3000;
/// Where the config gives no `max_output_tokens`.
const USUAL_REPLY_TOKENS: u64 = 16_000;
const LEAST_REPLY_TOKENS: u64 = 256;
/// A summary that was cut off would take the place of a history all the same.
const LEAST_SUMMARY_TOKENS: u64 = 4000;
const MILLION: u64 = 1_000_000;

#[derive(Clone, Copy, Debug)]
pub struct Demand {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// With room for less, it is not worth asking.
    pub least_output_tokens: u64,
    /// Of one token of input, at its dearest, and of one of output.
    pub prices: Option<(f64, f64)>,
}

/// Words have three to four letters to a token. A digit or any other byte may be a token of its own.
fn most_tokens(text: &str) -> u64 {
    let of_words = text.bytes().filter(|byte| byte.is_ascii_alphabetic() || *byte == b' ').count();
    (text.len() - of_words / 2) as u64
}

impl Endpoint {
    pub async fn demand(&self, prompt: &Prompt<'_>) -> Demand {
        self.learn_price().await;
        let facts = self.facts.lock().clone();
        let of_images: u64 = prompt.images.values().map(|image| most_tokens(image)).sum();
        let of_text = most_tokens(&self.body(prompt, &facts).to_string()).saturating_sub(of_images);
        let input_tokens = of_text + prompt.images.len() as u64 * TOKENS_PER_IMAGE;
        self.demand_of(input_tokens, &facts, prompt.may_wait)
    }

    /// For [`Self::complete`].
    pub async fn demand_of_text(&self, text: &str) -> Demand {
        self.learn_price().await;
        let demand = self.demand_of(most_tokens(text), &self.facts.lock().clone(), false);
        Demand { least_output_tokens: LEAST_SUMMARY_TOKENS, ..demand }
    }

    fn demand_of(&self, input_tokens: u64, facts: &Facts, may_wait: bool) -> Demand {
        let written = if self.wire.marks_cache(self, facts) { MILLION } else { 0 };
        let dearest = Usage { input_tokens: MILLION, cache_write_tokens: written, ..Usage::default() };
        let of_one = |of_million: f64| of_million / MILLION as f64;
        let prices =
            self.price.or(facts.price).map(|own| (of_one(cost::of(&dearest, &own, may_wait)), of_one(own.output)));
        // Some servers refuse a request whose reply could not fit the window.
        let limits = [facts.max_output_tokens, self.window_by(facts).map(|window| window / 5)];
        let usual = limits.into_iter().flatten().fold(USUAL_REPLY_TOKENS, u64::min);
        Demand {
            input_tokens,
            output_tokens: self.max_output_tokens.unwrap_or(usual),
            least_output_tokens: LEAST_REPLY_TOKENS,
            prices,
        }
    }

    /// With replies of at most so many tokens.
    pub fn capped(&self, reply_cap: Option<u64>) -> Self {
        Self { reply_cap, ..self.clone() }
    }

    /// What a request says of its reply's length, if anything.
    pub(super) fn reply_limit(&self, facts: &Facts) -> Option<u64> {
        let cap = self.reply_cap.map(|cap| facts.lessons.max_output_tokens.map_or(cap, |most| most.min(cap)));
        cap.or(self.max_output_tokens)
    }
}
