//! Running a command in a checkout: confined by its sandbox, and recorded by its journal.

use super::Checkout;
use super::journal::{Guard, Watch};
use crate::server::data_dir::TOKEN_VARIABLE;
use crate::server::store::TurnLog;
use approvals::{Policy, ShellAccess};
use process::{Leftovers, Supervised};
use protocol::SandboxBlock;
use sandbox::{Layout, Scratch, environment};
use std::io::{self, PipeWriter};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use support::blocking;
use tokio::process::Command;

/// Keeps a command from waiting at a pager, an editor or a prompt.
const NOT_INTERACTIVE: [(&str, &str); 6] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_EDITOR", "true"),
];
/// These gain privileges as they start, which the kernel allows no process whose writes are heard.
const PRIVILEGED_PROGRAMS: [&str; 8] = ["sudo", "doas", "su", "pkexec", "podman", "buildah", "snap", "fusermount"];
const SCRATCH_CHECK_EVERY: Duration = Duration::from_millis(100);

pub struct Order<'a> {
    pub access: &'a ShellAccess,
    pub turn: &'a TurnLog,
    pub policy: Arc<Policy>,
    /// Secret-looking files that the user let it read.
    pub revealed: Vec<PathBuf>,
    /// For both its streams, which keeps them in order.
    pub output: PipeWriter,
}

pub struct Running {
    pub process: Supervised,
    pub scratch: Option<Scratch>,
    watch: Watch,
    policy: Arc<Policy>,
}

/// What there is to say of a command, besides its output.
pub struct Aftermath {
    pub notices: Vec<String>,
    layout: Option<Arc<Layout>>,
}

impl Aftermath {
    /// What the output suggests that the command was kept from, and the notice for the model.
    pub fn explain(&self, output: &str) -> Option<(SandboxBlock, String)> {
        self.layout.as_ref()?.explain(output)
    }

    pub fn privilege_notice(&self, output: &str) -> Option<&'static str> {
        let notice = "[While Undo records a command, it cannot gain privileges. One that names sudo itself can.]";
        (self.layout.is_none() && output.contains("no new privileges")).then_some(notice)
    }
}

/// Returns if the command's /tmp grows too large.
pub async fn until_overfull(scratch: Option<Scratch>) {
    let Some(mut scratch) = scratch else { return std::future::pending().await };
    loop {
        tokio::time::sleep(SCRATCH_CHECK_EVERY).await;
        let Some(within_limit) = blocking(move || (!scratch.is_over_limit()).then_some(scratch)).await else { return };
        scratch = within_limit;
    }
}

fn needs_privileges(script: &str) -> bool {
    let mut words = script.split(|character: char| !character.is_alphanumeric() && !"_-.".contains(character));
    !rustix::process::geteuid().is_root() && words.any(|word| PRIVILEGED_PROGRAMS.contains(&word))
}

impl Checkout {
    pub async fn start(self: &Arc<Self>, order: Order<'_>) -> io::Result<Running> {
        let Order { access, turn, policy, revealed, output } = order;
        let is_confined = !access.unsandboxed && self.has_sandbox().await;
        let is_heard = self.missing_journal().await.is_none() && (is_confined || !needs_privileges(&access.command));
        let mut confined = None;
        if is_confined {
            let checkout = self.clone();
            let policy = policy.clone();
            let conversation = turn.log.id().clone();
            let mut layout = blocking(move || checkout.sandbox.layout(&policy, &conversation, &revealed)).await?;
            layout.network = access.network;
            let quarantine = self.sandbox.quarantine(&layout, is_heard);
            confined = Some((Arc::new(layout), quarantine));
        }
        let layout = confined.as_ref().map(|(layout, _)| &**layout);
        let scratch = layout.map(Layout::scratch);
        let mut command = self.command(&access.command, layout)?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let guard = Guard::new(policy.clone(), confined);
        let (process, watch) = if is_heard {
            self.journal.start_heard(turn, command, guard).await?
        } else {
            self.journal.start_compared(command, guard).await?
        };
        Ok(Running { process, scratch, watch, policy })
    }

    /// For a command whose processes have ended. It stores what they changed.
    pub async fn finish(self: &Arc<Self>, running: Running, turn: &TurnLog) -> Aftermath {
        let Running { scratch, watch, policy, .. } = running;
        // First, as the store may need the room.
        let emptied = blocking(move || scratch?.empty_if_over_limit()).await;
        let (mut notices, confined) = self.journal.finish(watch, turn).await.finish();
        notices.extend(emptied);
        let Some((layout, quarantine)) = confined else { return Aftermath { notices, layout: None } };
        let checkout = self.clone();
        let own_layout = layout.clone();
        notices.extend(blocking(move || checkout.sandbox.enforce(quarantine, &own_layout, &policy)).await);
        Aftermath { notices, layout: Some(layout) }
    }

    /// Why commands' writes cannot be heard, so that the workspace has to be compared instead. Tried once.
    pub async fn missing_journal(&self) -> Option<String> {
        let probe = async || {
            if !self.wants_journal {
                return Some("sandbox.journal is false".to_owned());
            }
            let trial = async {
                let layout = if self.has_sandbox().await { Some(self.sandbox.trial_layout()?) } else { None };
                self.journal.probe(self.command(": > /dev/null", layout.as_ref())?).await
            };
            trial.await.err().map(|error| error.to_string())
        };
        self.missing_journal.get_or_init(probe).await.clone()
    }

    /// A supervised command that runs `script` in the checkout's root, unconfined if there is no layout.
    fn command(&self, script: &str, layout: Option<&Layout>) -> io::Result<Command> {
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
}
