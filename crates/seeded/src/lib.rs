//! The settings that all property tests share.

use proptest::test_runner::{Config, RngSeed};

/// The same `cases` cases at every run. scripts/fuzz asks for many more.
pub fn config(cases: u32) -> Config {
    let times: u32 = match std::env::var("CODUMENTOR_FUZZ") {
        Ok(times) => times.parse().expect("CODUMENTOR_FUZZ is a number"),
        Err(_) => 1,
    };
    Config { cases: cases * times, rng_seed: RngSeed::Fixed(2638), failure_persistence: None, ..Config::default() }
}
