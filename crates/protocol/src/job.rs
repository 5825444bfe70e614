//! Commands that go on in the background, and the ports that they serve.

use crate::TurnId;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Job {
    /// Counts from 1 in each conversation.
    pub job_id: u32,
    /// Its start, if it is long.
    pub command: String,
    pub running: bool,
    /// The turn that started it, whose changes its own are.
    pub turn_id: Option<TurnId>,
    /// How it ended, in words that follow "Job 1".
    pub outcome: Option<String>,
    /// Null while it runs, and if it was stopped.
    pub exit_code: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct JobExit {
    pub job_id: u32,
    /// Null if it was stopped.
    pub exit_code: Option<i32>,
    pub outcome: String,
    /// It ended by itself or was ended by the server, so nobody knows of it yet.
    pub unexpected: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Port {
    pub port: u16,
    /// Opens the preview for the caller, for as long as they stay signed in.
    pub url: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct JobList {
    /// Oldest first.
    pub jobs: Vec<Job>,
    pub ports: Vec<Port>,
    /// Why there can be no preview, where there cannot.
    pub no_preview: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct JobOutput {
    pub text: String,
    /// How many bytes before `text` are no longer kept.
    pub skipped: usize,
    /// The `from` that gives what comes next.
    pub next: usize,
}
