//! What a request cost: by the service's own answer, or else by a price from the config or from its list.

use protocol::{Price, Usage};
use serde_json::Value;

const MILLION: f64 = 1e6;
/// What writing to the cache costs, as a multiple of the price of input.
const WRITING: f64 = 1.25;
const WRITING_FOR_AN_HOUR: f64 = 2.0;

pub fn of(usage: &Usage, price: &Price, is_cached_for_an_hour: bool) -> f64 {
    let writing = if is_cached_for_an_hour { WRITING_FOR_AN_HOUR } else { WRITING };
    let fresh = usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(usage.cache_write_tokens);
    let parts = [
        (fresh, price.input),
        (usage.cached_tokens, price.cached_input.unwrap_or(price.input)),
        (usage.cache_write_tokens, price.cache_write.unwrap_or(price.input * writing)),
        (usage.output_tokens, price.output),
    ];
    parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / MILLION
}

fn amount(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|amount| (0.0..MILLION).contains(amount))
}

/// From an answer's usage. Gateways give 0 for a model whose price they do not know.
pub fn stated(usage: &Value) -> Option<f64> {
    let own_key = amount(&usage["cost_details"]["upstream_inference_cost"]).filter(|_| usage["is_byok"] == true);
    Some(amount(&usage["cost"])? + own_key.unwrap_or(0.0)).filter(|cost| *cost > 0.0)
}

/// From an entry of OpenRouter's list, or of LiteLLM's. Both give the price of one token.
pub fn listed(entry: &Value) -> Option<Price> {
    let price = |prices: &Value, [input, cached, output]: [&str; 3]| {
        let part = |name: &str| amount(&prices[name]).map(|one| one * MILLION);
        Some(Price { input: part(input)?, cached_input: part(cached), cache_write: None, output: part(output)? })
    };
    let at_litellm =
        price(&entry["model_info"], ["input_cost_per_token", "cache_read_input_token_cost", "output_cost_per_token"]);
    price(&entry["pricing"], ["prompt", "input_cache_read", "completion"]).or(at_litellm.filter(|own| own.output > 0.0))
}
