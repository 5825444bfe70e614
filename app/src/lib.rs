//! Codumentor's two halves, and what they share. ARCHITECTURE.md is the map.
#![recursion_limit = "256"]

pub mod api;
pub mod browser;
pub mod citations;
pub mod error;
pub mod markdown;
#[cfg(feature = "ssr")]
pub mod server;
pub mod transcript;
pub mod ui;
