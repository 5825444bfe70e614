//! Starting a command in a checkout: confined by its sandbox, and recorded by its journal.

use super::journal::{Confinement, Guard, spawn_heard};
use super::questions::Doorman;
use super::running::Running;
use super::spares::{Blueprint, Launched};
use super::{Checkout, LivePolicy, Questions};
use crate::server::store::TurnLog;
use approvals::{Client, ShellAccess};
use protocol::{CallId, ConversationId};
use sandbox::{Layout, Orders, Sentry, Start, environment};
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use support::blocking;
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio_util::task::AbortOnDropHandle;
use tracer::{Listener, Reads};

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
const OWN_HOSTS: &str = "localhost,127.0.0.1,::1,0.0.0.0";

#[derive(Clone)]
pub struct Order {
    pub access: ShellAccess,
    pub turn: TurnLog,
    pub call_id: CallId,
    pub policy: LivePolicy,
    /// Files that the user let it read.
    pub revealed: Vec<PathBuf>,
    /// It may destroy nothing unasked that Undo cannot restore.
    pub guards_losses: bool,
    pub is_unattended: bool,
    pub is_job: bool,
}

fn needs_privileges(script: &str) -> bool {
    let mut words = script.split(|character: char| !character.is_alphanumeric() && !"_-.".contains(character));
    !rustix::process::geteuid().is_root() && words.any(|word| PRIVILEGED_PROGRAMS.contains(&word))
}

/// Programs read these in one case or the other.
pub(super) fn use_proxy(command: &mut Command, port: u16) {
    let proxy = format!("http://127.0.0.1:{port}");
    for (name, value) in
        [("HTTP_PROXY", &*proxy), ("HTTPS_PROXY", &proxy), ("ALL_PROXY", &proxy), ("NO_PROXY", OWN_HOSTS)]
    {
        command.env(name, value).env(name.to_lowercase(), value);
    }
    command.env("NODE_USE_ENV_PROXY", "1").env("YARN_HTTPS_PROXY", &proxy);
}

pub(super) fn connect_output(command: &mut Command) -> io::Result<pipe::Receiver> {
    let (reader, writer) = io::pipe()?;
    command.stdout(writer.try_clone()?).stderr(writer);
    pipe::Receiver::from_owned_fd(reader.into())
}

impl Checkout {
    pub async fn start(self: &Arc<Self>, order: Order) -> io::Result<Running> {
        let Order { access, turn, call_id, policy, .. } = &order;
        let is_confined = !access.unsandboxed && self.has_sandbox().await;
        // In a separate checkout no command gains privileges, and each has to be heard before it writes a shared file.
        let can_be_heard = is_confined || self.workspace.is_separate() || !needs_privileges(&access.command);
        let is_heard = can_be_heard && self.missing_journal().await.is_none();
        let client = Client::Command(access.command.clone());
        let questions = Questions::new(turn.clone(), call_id.clone(), client, order.is_unattended, policy.clone());
        let layout = if is_confined { Some(self.furnished_layout(&order, is_heard).await?) } else { None };
        let localhost = match &layout {
            Some(layout) => self.sandbox.localhost(turn.log.id(), layout).await.ok(),
            None => None,
        };
        let script = super::pipelines::watched(&access.command);
        let takes_orders = is_heard && !order.is_job && layout.as_deref().is_some_and(sandbox::can_take_orders);
        let own_script = (!takes_orders).then_some(&*script);
        let start = Start { script: own_script, localhost: localhost.as_deref(), is_heard, is_job: order.is_job };
        let mut command = self.command(&start, layout.as_deref())?;
        let mut proxy = None;
        if let Some(localhost) = localhost.as_ref().filter(|_| layout.as_ref().is_some_and(|layout| !layout.network)) {
            let listener = localhost.listen().await?;
            use_proxy(&mut command, listener.local_addr()?.port());
            let has_local_network = policy.known().may_have_hosts_network();
            let keeper = Doorman { questions: questions.clone(), has_network: access.network, has_local_network };
            proxy = Some(AbortOnDropHandle::new(tokio::spawn(gateway::serve(listener, Arc::new(keeper)))));
        }
        let confinement = layout.clone().map(|layout| Confinement {
            quarantine: self.sandbox.quarantine(&layout, is_heard),
            sentry: Sentry::new(layout.clone(), self.sandbox.own_sockets(turn.log.id())),
            layout,
        });
        let losses = order.guards_losses.then(|| self.journal.losses(questions.clone()));
        let guard = Guard::new(policy.clone(), confinement, losses);
        let (mut launched, watch) = if is_heard {
            let (launched, listener) = self.launch_heard(turn.log.id(), command, guard.reads(), takes_orders).await?;
            (launched, self.journal.hear(turn, listener, guard)?)
        } else {
            let output = connect_output(command.stdin(Stdio::null()))?;
            let (process, watch) = self.journal.start_compared(command, guard).await?;
            (Launched { process, output, orders: None }, watch)
        };
        if let Some((orders, _)) = &mut launched.orders {
            orders.run(&(self.limits_in_bash() + &script)).await;
        }
        Ok(Running::new(self.clone(), order, questions, launched, watch).confined(layout, localhost, proxy))
    }

    async fn launch_heard(
        &self,
        conversation: &ConversationId,
        mut command: Command,
        reads: Reads,
        takes_orders: bool,
    ) -> io::Result<(Launched, Listener)> {
        let mut orders = None;
        command.stdin(Stdio::null());
        if takes_orders {
            let blueprint = Blueprint::of(&command);
            if let Some(spare) = self.spares.take(conversation, &blueprint).await {
                return Ok(spare);
            }
            let (ours, theirs) = Orders::new()?;
            command.stdin(theirs);
            orders = Some((ours, blueprint));
        }
        let output = connect_output(&mut command)?;
        let (process, listener) = spawn_heard(&self.workspace, reads, command).await?;
        Ok((Launched { process, output, orders }, listener))
    }

    async fn furnished_layout(self: &Arc<Self>, order: &Order, is_heard: bool) -> io::Result<Arc<Layout>> {
        let checkout = self.clone();
        let order = order.clone();
        blocking(move || {
            let mut layout = checkout.sandbox.layout(order.policy.known(), order.turn.log.id(), &order.revealed)?;
            // With the host's network it could reach the database, or a member the server's neighbours. They get a
            // proxy that lets all else pass, where there can be one.
            let is_trusted = order.policy.known().may_have_hosts_network() || !sandbox::CAN_MOUNT;
            layout.network = order.access.network && is_trusted && checkout.settings.seat.is_none();
            layout.is_read_only = order.policy.known().is_planning();
            checkout.sandbox.furnish(&mut layout, is_heard)?;
            Ok(Arc::new(layout))
        })
        .await
    }

    /// Why commands' writes cannot be heard, so that the workspace has to be compared instead. Tried once.
    pub async fn missing_journal(&self) -> Option<String> {
        let probe = async || {
            if !self.settings.journal {
                return Some("sandbox.journal is false".to_owned());
            }
            let trial = async {
                let layout = if self.has_sandbox().await { Some(self.sandbox.trial_layout()?) } else { None };
                self.journal.probe(self.command(&Start::trial(": > /dev/null"), layout.as_ref())?).await
            };
            trial.await.err().map(|error| error.to_string())
        };
        self.missing_journal.get_or_init(probe).await.clone()
    }

    /// Why a conversation's commands cannot share a localhost. Tried once.
    pub async fn missing_localhost(&self) -> Option<String> {
        if !self.has_sandbox().await {
            return Some("there is no sandbox".to_owned());
        }
        self.sandbox.missing_localhost()
    }

    /// Makes [`Self::missing_localhost`] certain before any command has run. The caches get no layers from this, so it
    /// is not for a server.
    pub async fn try_localhost(&self) -> Option<String> {
        let layout = self.sandbox.trial_layout().ok()?;
        self.sandbox.localhost(&ConversationId::from("probe"), &layout).await.err()
    }

    /// For the script's first line, so that its line numbers stay. The host may refuse either.
    fn limits_in_bash(&self) -> String {
        let limits = self.settings.limits;
        let memory = limits.command_memory_mb.map(|megabytes| format!("-d {}", u64::from(megabytes.get()) * 1024));
        let processes = limits.command_processes.map(|count| format!("-u {count}"));
        memory.into_iter().chain(processes).map(|limit| format!("ulimit {limit} 2>/dev/null; ")).collect()
    }

    /// A supervised command that starts in the checkout's root, unconfined if there is no layout.
    pub(super) fn command(&self, start: &Start, layout: Option<&Layout>) -> io::Result<Command> {
        let script = start.script.map(|script| self.limits_in_bash() + script);
        let start = &Start { script: script.as_deref(), ..*start };
        let mut command = match layout {
            Some(layout) => self.sandbox.command(layout, start)?,
            None => {
                let mut command = sandbox::unconfined_bash(&self.helper, &self.workspace);
                command.arg("-c").args(start.script);
                command
            }
        };
        command.env_clear().envs(environment::for_command(std::env::vars_os(), &self.settings.pass_env));
        // These go even where they are named. CDPATH would send a `cd` somewhere else than was judged.
        command.env_remove("CDPATH");
        for name in
            self.settings.models.key_variables().chain(self.settings.withheld.iter().map(|own| (*own).to_owned()))
        {
            command.env_remove(name);
        }
        command.envs(layout.map(Layout::variables).unwrap_or_default());
        command.envs(NOT_INTERACTIVE).current_dir(self.workspace.root());
        Ok(command)
    }
}
