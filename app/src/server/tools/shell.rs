//! Shell: a bash command, with its output streamed.

use super::arguments::target;
use super::shell_output::Output;
use super::{Call, Context, Effect, Outcome, Tool};
use crate::server::checkout::{Order, Running, until_overfull};
use crate::server::pacer::Pacer;
use approvals::{Access, ShellAccess};

use protocol::{Heading, Shown, ToolCompletion, ToolIcon, ToolStatus};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::io;

use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::time::{Instant, sleep_until};
use workspace::Workspace;

const DEFAULT_SECONDS: u64 = 120;
const MAX_SECONDS: u64 = 3600;
/// Linux takes 128 KB in one argument.
const MAX_COMMAND_BYTES: usize = 100_000;

pub struct Shell {
    access: ShellAccess,
    seconds: u64,
}

enum Ending {
    Exited(i32),
    TimedOut,
    Cancelled,
    /// Its /tmp grew too large.
    Overfull,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Run by bash in the repository's root, with no input
    command: String,
    /// 120 by default
    #[schemars(with = "Option<u32>")]
    timeout_s: Option<f64>,
    /// Set if it needs the network
    #[serde(default)]
    network: bool,
    /// Set only after the sandbox has blocked it
    #[serde(default)]
    unsandboxed: bool,
}

impl Tool for Shell {
    const NAME: &str = "Shell";
    const DESCRIPTION: &str =
        "Run a command in a sandbox, whose /tmp other tools do not share. Background jobs end with it.";
    const EFFECT: Effect = Effect::Changes;
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        Heading::new(ToolIcon::Terminal, "Run", target(arguments, &["command"]))
    }

    fn call(arguments: Arguments, _workspace: &Workspace) -> Result<Call, String> {
        let Arguments { command, timeout_s, network, unsandboxed } = arguments;
        if command.trim().is_empty() || command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
            return Err(
                "A command has from 1 to 100,000 bytes, and no NUL. Write a long script to a file, and run that."
                    .to_owned(),
            );
        }
        let seconds = match timeout_s {
            Some(seconds) if seconds > 0.0 => (seconds.ceil() as u64).min(MAX_SECONDS),
            _ => DEFAULT_SECONDS,
        };
        let shell = Self { access: ShellAccess { command, network, unsandboxed }, seconds };
        Ok(Call::running(Access::Shell(shell.access.clone()), |context| shell.run(context)))
    }
}

impl Shell {
    async fn run(self, context: Context) -> Outcome {
        let failed = |error: io::Error| format!("The command could not be run: {error}.");
        let (reader, output) = io::pipe().map_err(failed)?;
        let pipe = pipe::Receiver::from_owned_fd(reader.into()).map_err(failed)?;
        let turn = &context.bench.turn;
        let order = Order {
            access: &self.access,
            turn,
            policy: context.policy.clone(),
            revealed: context.revealed.clone(),
            output,
        };
        let Some(started) = context.cancel().run_until_cancelled(context.checkout().start(order)).await else {
            return Ok(ToolCompletion::new(&context.call_id, ToolStatus::Cancelled, "[Stopped by the user.]"));
        };
        let mut running = started.map_err(failed)?;
        let executed = self.execute(&context, &mut running, pipe).await;
        // Whatever went wrong, nothing may still be writing when its changes are read.
        let _ = running.process.stop().await;
        let aftermath = context.checkout().finish(running, turn).await;
        let stopped = |error| format!("The command was stopped: {error}\n{}", aftermath.notices.join("\n"));
        let (ending, output) = executed.map_err(|error| stopped(error).trim_end().to_owned())?;
        let (status, summary, last_line) = match ending {
            Ending::Exited(0) => (ToolStatus::Success, String::new(), "[Exit code 0]".to_owned()),
            Ending::Exited(code) => (ToolStatus::Error, format!("exit {code}"), format!("[Exit code {code}]")),
            Ending::TimedOut => {
                let notice = format!(
                    "[Timed out after {} s and was stopped. If it needs longer, raise timeout_s.]",
                    self.seconds
                );
                (ToolStatus::Error, "timed out".to_owned(), notice)
            }
            Ending::Overfull => (ToolStatus::Error, "/tmp is full".to_owned(), "[Stopped.]".to_owned()),
            Ending::Cancelled => (ToolStatus::Cancelled, String::new(), "[Stopped by the user.]".to_owned()),
        };
        // A pipe into `tail` hides a failure's exit code, so those are looked at too.
        let may_have_failed = status == ToolStatus::Error || self.access.command.contains(['|', ';']);
        let blocked = aftermath.explain(&output).filter(|_| may_have_failed);
        let mut lines = vec![output.trim_end_matches('\n').to_owned(), last_line];
        lines.retain(|line| !line.is_empty());
        lines.extend(blocked.iter().map(|(_, notice)| notice.clone()));
        lines.extend(aftermath.privilege_notice(&output).map(str::to_owned));
        lines.extend(aftermath.notices);
        let mut completion = context.success(lines.join("\n"), summary);
        completion.status = status;
        completion.blocked = blocked.map(|(block, _)| block);
        if status == ToolStatus::Success {
            completion.shown.push(Shown::Output { command: self.access.command });
        }
        Ok(completion)
    }

    async fn execute(
        &self,
        context: &Context,
        running: &mut Running,
        mut pipe: pipe::Receiver,
    ) -> io::Result<(Ending, String)> {
        let mut overfull = std::pin::pin!(until_overfull(running.scratch.clone()));
        let process = &mut running.process;
        let mut output = Output::new(context.max_bytes());
        let mut pacer = Pacer::default();
        let mut buffer = vec![0; 1 << 16];
        let deadline = Instant::now() + Duration::from_secs(self.seconds);
        let mut is_open = true;
        let ending = loop {
            tokio::select! {
                read = pipe.read(&mut buffer), if is_open => is_open = output.push(&buffer[..read?]),
                () = pacer.due(output.live.len()), if !output.live.is_empty() => output.stream(context).await?,
                status = process.0.wait() => break Ending::Exited(status?.code().unwrap_or(-1)),
                () = sleep_until(deadline) => break Ending::TimedOut,
                () = &mut overfull => break Ending::Overfull,
                () = context.cancel().cancelled() => break Ending::Cancelled,
            }
        };
        process.stop().await?;
        let drain = async {
            while is_open && let Ok(read) = pipe.read(&mut buffer).await {
                is_open = output.push(&buffer[..read]);
            }
        };
        // Bounded, since a process that could not be killed may hold the pipe.
        let _ = tokio::time::timeout(Duration::from_secs(1), drain).await;
        if !output.live.is_empty() {
            output.stream(context).await?;
        }
        Ok((ending, output.finish()))
    }
}
