//! The settings and the generator of text that all property tests share.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// The same `cases` cases at every run. scripts/fuzz asks for many more.
pub fn config(cases: u32) -> Config {
    let times: u32 = match std::env::var("CODUMENTOR_FUZZ") {
        Ok(times) => times.parse().expect("CODUMENTOR_FUZZ is a number"),
        Err(_) => 1,
    };
    Config { cases: cases * times, rng_seed: RngSeed::Fixed(2638), failure_persistence: None, ..Config::default() }
}

/// Up to `most` pieces. Most are a syntax's tokens, as characters alone would seldom get past a parser's first branch.
pub fn text(tokens: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    let token = prop::sample::select(tokens).prop_map(String::from);
    let piece = prop_oneof![7 => token, 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..=most).prop_map(|pieces: Vec<String>| pieces.concat())
}
