//! The place where a conversation works. Its files, its journal and its sandbox are reached through nothing else.

mod apart;
mod command;
mod git_status;
mod job_log;
mod jobs;
mod journal;
mod live_policy;
mod pipelines;
mod questions;
mod running;
mod screen;
mod search;
mod spares;

pub use apart::Outcome as CommandOutcome;
pub use command::Order;
pub use journal::{Direction, UndoError};
pub use live_policy::LivePolicy;
pub use pipelines::FAILED_STAGE;
pub use questions::{Questions, host_access};
pub use running::{Objection, Progress, Running};

pub use search::{Query, SearchError, SharedIndex};

use super::config::{Config, Limits};
use super::data_dir::{ALIVE_FILE, Seat};
use super::store::{Log, Store};
use super::tasks::Tasks;
use approvals::Containment;
use jobs::Jobs;
use journal::Journal;
use models::Models;
use parking_lot::RwLock;
use process::Helper;
use protocol::{ConversationId, ProjectSettings};
use sandbox::Sandbox;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use support::{Clock, SharedLock};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use workspace::Workspace;

#[derive(Clone)]
pub struct SandboxSettings {
    pub enabled: bool,
    pub journal: bool,
    pub pass_env: Vec<String>,
    pub writable: Vec<PathBuf>,
    /// For jobs.
    pub tasks: Tasks,
    pub clock: Clock,
    /// They say which variables hold keys.
    pub models: Arc<Models>,
    /// The server's own variables.
    pub withheld: Vec<&'static str>,
    pub limits: Limits,
    /// Set where the store is a database on the network, and so other servers may share the data folder.
    pub seat: Option<Seat>,
    /// It says whether the checkout is still this server's to change. A trial has none.
    pub store: Option<Store>,
}

impl SandboxSettings {
    pub fn new(config: &Config, models: Arc<Models>, tasks: Tasks, clock: Clock, seat: Seat) -> Self {
        Self {
            enabled: config.sandbox_enabled,
            journal: config.journal,
            pass_env: config.pass_env.clone(),
            writable: config.writable.clone(),
            withheld: config.own_variables(),
            limits: config.limits,
            seat: config.database.as_ref().map(|_| seat),
            store: None,
            tasks,
            clock,
            models,
        }
    }

    /// This server's own part of a folder.
    pub fn own_part(&self, folder: &Path) -> PathBuf {
        self.seat.unwrap_or_default().within(folder)
    }

    pub fn lock_at(&self, file: PathBuf) -> SharedLock {
        SharedLock::new(self.seat.map(|_| file))
    }
}

/// What the owner has set for a project, which all of its checkouts share.
#[derive(Default)]
pub struct Customs {
    pub project: protocol::ProjectId,
    pub settings: RwLock<ProjectSettings>,
    /// The deny rules of its own codumentor.yaml.
    pub own_deny: Vec<String>,
}

pub struct Checkout {
    pub customs: Arc<Customs>,
    pub index: Arc<SharedIndex>,
    workspace: Arc<Workspace>,
    journal: Journal,
    jobs: Jobs,
    spares: spares::Spares,
    latest_status: git_status::LatestStatus,
    folder: PathBuf,
    missing_journal: OnceCell<Option<String>>,
    sandbox: Sandbox,
    helper: Helper,
    settings: SandboxSettings,
}

impl Checkout {
    /// `folder` is this checkout's own, for the journal's copies and commands' temporary files.
    pub fn open(workspace: Workspace, folder: &Path, settings: SandboxSettings, helper: Helper) -> Self {
        let workspace = Arc::new(workspace);
        let own = settings.own_part(folder);
        Self {
            customs: Arc::default(),
            index: SharedIndex::new(&own),
            journal: Journal::new(workspace.clone(), folder, &settings),
            jobs: Jobs::new(folder, settings.tasks.clone(), settings.clock.clone()),
            spares: spares::Spares::default(),
            latest_status: git_status::LatestStatus::default(),
            missing_journal: OnceCell::new(),
            sandbox: Sandbox::new(settings.enabled, settings.writable.clone(), workspace.clone(), &own, helper.clone()),
            folder: folder.to_owned(),
            settings,
            workspace,
            helper,
        }
    }

    pub fn with_customs(self, customs: Arc<Customs>) -> Self {
        Self { customs, ..self }
    }

    pub fn with_index(self, index: Arc<SharedIndex>) -> Self {
        Self { index, ..self }
    }

    pub fn workspace(&self) -> &Arc<Workspace> {
        &self.workspace
    }

    /// Does for a server that has died what its next start would do. Blocks.
    pub fn tidy_after(&self, seat: Seat, data: &Path) {
        set_aside_planted(&seat.within(&self.folder), data);
        journal::recover_tips_in(&seat.within(&self.folder));
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// Why commands would run unconfined although the config wants a sandbox.
    pub async fn missing_sandbox(&self) -> Option<String> {
        self.sandbox.missing().await
    }

    pub async fn has_sandbox(&self) -> bool {
        self.sandbox.is_active().await
    }

    /// Whether its commands could be shown another folder at its path.
    pub async fn can_stand_in(&self) -> bool {
        sandbox::CAN_MOUNT && self.has_sandbox().await
    }

    pub async fn containment(&self) -> Containment {
        if !self.has_sandbox().await {
            return Containment::None;
        }
        if self.missing_journal().await.is_some() { Containment::Sandbox } else { Containment::SandboxAndJournal }
    }

    pub fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    /// For when a turn ends, so that a conversation which runs nothing has no process.
    pub fn end_spare_sandbox(&self, conversation: &ConversationId) {
        self.spares.end(conversation);
    }

    /// The folder that is /tmp to the conversation's commands.
    pub fn tmp_of(&self, conversation: &ConversationId) -> Option<PathBuf> {
        self.sandbox.tmp_of(conversation)
    }

    /// Those of the conversation's private localhost on which something listens.
    pub fn ports(&self, conversation: &ConversationId) -> Vec<u16> {
        self.sandbox.localhost_in_use(conversation).into_iter().flat_map(|own| own.ports().into_keys()).collect()
    }

    pub async fn connect(&self, conversation: &ConversationId, port: u16) -> io::Result<TcpStream> {
        self.sandbox.localhost_in_use(conversation).ok_or(io::ErrorKind::ConnectionRefused)?.connect(port).await
    }

    /// Removes what is kept here of a conversation that is being erased.
    pub async fn forget(&self, log: &Log) -> super::store::Result<()> {
        self.journal.forget(log.id()).await?;
        self.sandbox.forget(log.id()).await;
        self.jobs.forget(log.id()).await;
        Ok(())
    }
}

/// Sets aside the protected files of the commands that were running when the server last stopped. Says whether there
/// were any, in which case the config has to be read again. `folder` is a checkout's own.
pub fn set_aside_planted(folder: &Path, data: &Path) -> bool {
    let alive_at = data.join(ALIVE_FILE).metadata().and_then(|metadata| metadata.modified());
    let notices = Sandbox::enforce_pending(folder, alive_at.unwrap_or(std::time::UNIX_EPOCH));
    for notice in &notices {
        tracing::warn!("{notice}");
    }
    !notices.is_empty()
}
