//! The server half. ARCHITECTURE.md lists its layers, and app/tests/tidy.rs holds them to it.

pub mod accounts;
pub(crate) mod agent;
mod app;
pub(crate) mod attachments;
pub(crate) mod browse;
pub(crate) mod budgets;
pub(crate) mod checkout;
mod citations;
pub mod config;
pub mod data_dir;
mod diff_lines;
pub mod doctor;
mod export;
pub(crate) mod files;
mod guides;
pub(crate) mod highlight;
pub mod http;
mod pacer;
pub(crate) mod plugins;
pub(crate) mod policies;
pub(crate) mod projects;
pub(crate) mod review;
pub(crate) mod sso;
pub mod store;
mod tasks;
pub(crate) mod tools;

pub use app::{App, Host};
pub use checkout::set_aside_planted;
