//! The place where a conversation works. Its files, its journal and its sandbox are reached through nothing else.

mod journal;

pub use journal::{Direction, Recording, UndoError};
pub use sandbox::Layout;

use super::data_dir::TOKEN_VARIABLE;
use super::store::Log;
use approvals::Policy;
use journal::Journal;
use models::Models;
use process::{Helper, Leftovers};
use protocol::ConversationId;
use sandbox::{Sandbox, environment};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use support::blocking;
use tokio::process::Command;
use workspace::Workspace;

/// Keeps a command from waiting at a pager, an editor or a prompt.
const NOT_INTERACTIVE: [(&str, &str); 6] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_EDITOR", "true"),
];

pub struct SandboxSettings {
    pub enabled: bool,
    pub pass_env: Vec<String>,
    /// They say which variables hold keys.
    pub models: Arc<Models>,
}

pub struct Checkout {
    workspace: Arc<Workspace>,
    journal: Journal,
    sandbox: Sandbox,
    helper: Helper,
    pass_env: Vec<String>,
    models: Arc<Models>,
}

impl Checkout {
    /// `folder` is this checkout's own, for the journal's mirror and commands' temporary files.
    pub fn open(workspace: Workspace, folder: &Path, settings: SandboxSettings, helper: Helper) -> io::Result<Self> {
        let workspace = Arc::new(workspace);
        Ok(Self {
            journal: Journal::new(workspace.clone(), folder.to_owned()),
            sandbox: Sandbox::new(settings.enabled, workspace.clone(), folder, helper.clone())?,
            pass_env: settings.pass_env,
            models: settings.models,
            workspace,
            helper,
        })
    }

    pub fn workspace(&self) -> &Arc<Workspace> {
        &self.workspace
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

    /// What a command of this conversation may see, as of now. `None` if there is no sandbox.
    pub async fn confinement(
        self: &Arc<Self>,
        policy: Arc<Policy>,
        conversation: ConversationId,
        revealed: Vec<PathBuf>,
    ) -> io::Result<Option<Layout>> {
        if !self.has_sandbox().await {
            return Ok(None);
        }
        let checkout = self.clone();
        blocking(move || checkout.sandbox.layout(&policy, &conversation, &revealed)).await.map(Some)
    }

    /// A supervised command that runs `script` in the checkout's root, unconfined if there is no layout.
    pub fn command(&self, script: &str, layout: Option<&Layout>) -> io::Result<Command> {
        let mut command = match layout {
            Some(layout) => self.sandbox.command(layout, script)?,
            None => {
                let mut command = self.helper.supervised("bash", Leftovers::Report);
                command.args(["-c", script]);
                command
            }
        };
        command.env_clear().envs(environment::for_command(std::env::vars_os(), &self.pass_env));
        // These go even where they are named. CDPATH would send a `cd` somewhere else than was judged.
        command.env_remove(TOKEN_VARIABLE).env_remove("CDPATH");
        for name in self.models.key_variables() {
            command.env_remove(name);
        }
        command.envs(NOT_INTERACTIVE).current_dir(self.workspace.root());
        Ok(command)
    }

    /// Removes what is kept here of a conversation that is being erased.
    pub async fn forget(&self, log: &Log) -> super::store::Result<()> {
        self.journal.scrub().await?;
        self.sandbox.forget(log.id()).await;
        Ok(())
    }
}

/// Says which checkout a conversation works in. This is the one place that knows that they all share one.
#[derive(Clone)]
pub struct Checkouts {
    in_place: Arc<Checkout>,
}

impl Checkouts {
    pub fn new(in_place: Checkout) -> Self {
        Self { in_place: Arc::new(in_place) }
    }

    pub fn of(&self, _log: &Log) -> Arc<Checkout> {
        self.in_place.clone()
    }

    /// For a request that names no conversation.
    pub fn default_checkout(&self) -> Arc<Checkout> {
        self.in_place.clone()
    }
}
