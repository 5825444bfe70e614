//! The agent: commands in, events out. It knows no HTTP and no SQL, and keeps no state that the log
//! does not have, which is why a turn can go on after a crash.

mod answers;
mod branching;
mod calls;
mod catch_up;
mod commands;
mod compaction;
mod delegation;
mod ending;
mod error;
mod explore;
mod fork;
mod gate;
mod history;
mod hooks;
mod instructions;
mod link;
pub mod memory;
mod notices;
mod places;
mod recovery;
mod runner;
mod setting;
mod settling;
mod side_jobs;
mod situation;
mod skills;
mod slash;
mod step;
mod takeover;
mod title;
mod turn;
mod written_calls;

pub use commands::check_text;
pub use error::CommandError;
pub use setting::Setting;

use super::attachments::{Attachments, LocalFolders};
use super::plugins::Plugins;
use super::policies::Policies;
use super::projects::Checkouts;
use super::review::Reviewer;
use super::store::Store;
use super::tasks::Tasks;
use models::Models;
use places::Places;
use runner::Cancels;
use side_jobs::SideJobs;
use std::path::PathBuf;
use std::sync::Arc;
use support::Clock;

/// What the agent makes each turn's own parts from.
pub struct Parts {
    pub store: Store,
    pub checkouts: Checkouts,
    pub reviewer: Arc<Reviewer>,
    pub policies: Policies,
    pub models: Arc<Models>,
    pub plugins: Arc<Plugins>,
    pub attachments: Arc<Attachments>,
    pub folders: Arc<LocalFolders>,
    pub tasks: Tasks,
    pub clock: Clock,
    pub max_steps: u32,
    pub limits: super::config::Limits,
    /// Holds the time at which a turn was last known to run: a long command can be silent for an hour.
    pub alive_file: PathBuf,
    /// Holds the owner's prompt files.
    pub prompts_folder: PathBuf,
    /// False for a process that does one turn and ends. It leaves the turns that a server would resume to a server.
    pub is_server: bool,
}

/// Takes users' commands, and starts the turns that they lead to.
pub struct Agent {
    parts: Parts,
    cancels: Cancels,
    side_jobs: Arc<SideJobs>,
    places: Arc<Places>,
}

impl Agent {
    pub fn new(parts: Parts) -> Arc<Self> {
        let side_jobs = Arc::new(SideJobs::new(parts.store.clone(), parts.clock.clone()));
        let count = |limit: Option<std::num::NonZeroU32>| limit.map(|own| own.get() as usize);
        let places = Arc::new(Places::new(count(parts.limits.turns_per_user), count(parts.limits.turns)));
        Arc::new(Self { parts, cancels: Cancels::default(), side_jobs, places })
    }
}
