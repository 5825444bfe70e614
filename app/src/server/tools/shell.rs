//! Shell: a bash command, with its output streamed.

use super::arguments::target;
use super::mending::{self, Dialects, Fields};
use super::shell_output::Output;
use super::{Call, Context, Effect, Outcome, Places, Tool, job};
use crate::server::checkout::{FAILED_STAGE, Objection, Order, Progress, Running};
use crate::server::pacer::Pacer;
use approvals::{Access, ShellAccess};
use protocol::{Heading, Shown, ToolCompletion, ToolIcon, ToolStatus};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::io;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};

const DEFAULT_SECONDS: u64 = 120;
const MAX_SECONDS: u64 = 3600;
/// A job's first words, or its failure to start, usually come within this.
const JOB_START_SECONDS: f64 = 1.0;
/// Linux takes 128 KB in one argument.
const MAX_COMMAND_BYTES: usize = 100_000;
/// In a list of words, these may be meant for the shell or for the program.
const OPERATORS: [&str; 10] = ["|", "||", "&&", ";", "&", ">", ">>", "<", "2>", "2>&1"];

pub struct Shell {
    access: ShellAccess,
    seconds: u64,
    is_job: bool,
    outlives_its_time: bool,
}

enum Ending {
    Exited(i32),
    TimedOut,
    Cancelled,
    Objected(Objection),
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Run by bash, with no input
    command: String,
    /// By default the repository's root
    cwd: Option<String>,
    /// Stops it then. By default it becomes a job after 120
    #[schemars(with = "Option<u32>")]
    timeout_s: Option<f64>,
    /// At timeout_s it becomes a job instead
    #[serde(default)]
    keep_running: bool,
    /// Start it as a job that outlives the turn, as for a server
    #[serde(default)]
    background: bool,
    /// The host's whole network, only if HTTP_PROXY will not do
    #[serde(default)]
    network: bool,
    /// Set only after the sandbox has blocked it
    #[serde(default)]
    unsandboxed: bool,
}

impl Tool for Shell {
    const NAME: &str = "Shell";
    const DESCRIPTION: &str = "Run a command in a sandbox, with this conversation's own /tmp and localhost. It \
        reaches other hosts through HTTP_PROXY, which asks the user.";
    const EFFECT: Effect = Effect::Changes;
    const DIALECTS: Dialects = Dialects {
        names: "bash sh terminal exec exec_command execute_command run_command run_shell_command run_terminal_cmd \
            run_in_terminal shell_command execute_bash",
        arguments: &[
            ("command", "cmd script"),
            ("cwd", "workdir working_directory directory dir dir_path"),
            ("timeout_s", "timeout_seconds timeout_secs"),
            ("background", "run_in_background is_background"),
        ],
        reshape: from_other_shells,
    };
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        let verb = if arguments["background"] == true { "Start" } else { "Run" };
        let folder = arguments["cwd"].as_str().filter(|folder| !matches!(*folder, "" | "."));
        let before = folder.map(|folder| format!("cd {folder} && ")).unwrap_or_default();
        Heading::new(ToolIcon::Terminal, verb, before + &target(arguments, &["command"]))
    }

    fn call(arguments: Arguments, places: &Places) -> Result<Call, String> {
        let Arguments { command, cwd, timeout_s, keep_running, background, network, unsandboxed } = arguments;
        if command.trim().is_empty() || command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
            return Err(
                "A command has from 1 to 100,000 bytes, and no NUL. Write a long script to a file, and run that."
                    .to_owned(),
            );
        }
        let command = in_folder(command, &cwd.unwrap_or_default(), places)?;
        let limit = timeout_s.filter(|seconds| *seconds > 0.0);
        let shell = Self {
            access: ShellAccess { command, network, unsandboxed },
            seconds: limit.map_or(DEFAULT_SECONDS, |seconds| (seconds.ceil() as u64).min(MAX_SECONDS)),
            is_job: background,
            outlives_its_time: keep_running || limit.is_none(),
        };
        Ok(Call::running(Access::Shell(shell.access.clone()), |context| shell.run(context)))
    }
}

fn from_other_shells(fields: &mut Fields) -> Result<(), String> {
    if let Some(Value::Array(words)) = fields.get("command").filter(|words| words[1].is_string()) {
        let words: Vec<&str> = words.iter().map(Value::as_str).collect::<Option<_>>().unwrap_or_default();
        let command = match words[..] {
            ["bash" | "sh" | "/bin/bash" | "/bin/sh", "-c" | "-lc", script] => script.to_owned(),
            [program, ..] if !program.contains(' ') && !words.iter().any(|word| OPERATORS.contains(word)) => {
                shlex::try_join(words).map_err(|error| error.to_string())?
            }
            _ => return Err("`command` is a list, of words or of commands. Send one string".to_owned()),
        };
        fields.insert("command".to_owned(), command.into());
    }
    let millis = mending::take(fields, "timeout_ms").as_ref().and_then(mending::number);
    let seconds = match mending::take(fields, "timeout").as_ref().and_then(mending::number) {
        Some(seconds @ ..1000.0) => Some(seconds),
        Some(millis) if millis > MAX_SECONDS as f64 => Some(millis / 1000.0),
        Some(_) => return Err("`timeout` could be in seconds or in milliseconds. Give timeout_s".to_owned()),
        None => millis.map(|millis| millis / 1000.0),
    };
    if let Some(seconds) = seconds {
        fields.entry("timeout_s").or_insert(seconds.into());
    }
    Ok(())
}

/// The folder becomes a `cd` in the command, so that the rules, the user and the job list all see where it runs.
fn in_folder(command: String, folder: &str, places: &Places) -> Result<String, String> {
    let path = super::arguments::resolve_file(places, folder)?;
    if path.real() == places.workspace.root() {
        return Ok(command);
    }
    if path.real().starts_with(places.workspace.root()) && !path.real().is_dir() {
        return Err(format!("cwd: {} is no folder. Nothing was run.", path.shown()));
    }
    let name = if path.shown().starts_with('-') { format!("./{}", path.shown()) } else { path.shown().to_owned() };
    let name = shlex::try_quote(&name).map_err(|error| error.to_string())?;
    let is_one_chain =
        !command.contains("||") && !command.replace("&&", "").replace(">&", "").contains(['\n', ';', '&']);
    Ok(if is_one_chain { format!("cd {name} && {command}") } else { format!("cd {name} && {{\n{command}\n}}") })
}

impl Shell {
    async fn run(self, context: Context) -> Outcome {
        let checkout = context.checkout();
        let conversation = context.bench.turn.log.id();
        checkout.jobs().touch(conversation);
        if self.is_job {
            checkout.jobs().check_room(conversation)?;
        }
        let order = Order {
            access: self.access.clone(),
            turn: context.bench.turn.clone(),
            call_id: context.call_id.clone(),
            policy: context.live_policy.clone(),
            revealed: context.revealed.clone(),
            guards_losses: context.guards_losses,
            is_unattended: context.is_unattended,
            is_job: self.is_job,
        };
        let Some(started) = context.cancel().run_until_cancelled(checkout.start(order)).await else {
            return Ok(ToolCompletion::new(&context.call_id, ToolStatus::Cancelled, "[Stopped by the user.]"));
        };
        let mut running = started.map_err(|error| format!("The command could not be run: {error}."))?;
        if self.is_job {
            return hand_over(&context, running, String::new(), JOB_START_SECONDS).await;
        }
        let mut output = Output::new(context.max_bytes());
        let ending = self.attend(&context, &mut running, &mut output).await;
        // Nobody would ever look at a job of an API client's that it did not ask for.
        let may_go_on = self.outlives_its_time && !context.is_unattended;
        if matches!(ending, Ok(Ending::TimedOut)) && may_go_on && checkout.jobs().check_room(conversation).is_ok() {
            let printed =
                format!("{}\n[Not done after {} s, so it goes on.]\n", output.finish().trim_end(), self.seconds);
            return hand_over(&context, running, printed.trim_start().to_owned(), 0.0).await;
        }
        self.conclude(&context, running, output, ending).await
    }

    async fn attend(&self, context: &Context, running: &mut Running, output: &mut Output) -> io::Result<Ending> {
        let mut pacer = Pacer::holding_the_first();
        let limit = Instant::now() + Duration::from_secs(self.seconds);
        let mut deadline = limit;
        loop {
            tokio::select! {
                progress = running.progress() => match progress {
                    Progress::Printed(text) => output.push(&text),
                    Progress::Exited(code) => return Ok(Ending::Exited(code)),
                    Progress::MustStop(objection) => return Ok(Ending::Objected(objection)),
                },
                () = pacer.due(output.live.len()), if !output.live.is_empty() => output.stream(context).await?,
                () = sleep_until(deadline) => {
                    let later = limit + running.questions.waited();
                    if later <= deadline {
                        return Ok(Ending::TimedOut);
                    }
                    deadline = later.max(Instant::now() + Duration::from_millis(100));
                }
                () = context.cancel().cancelled() => return Ok(Ending::Cancelled),
            }
        }
    }

    async fn conclude(
        self,
        context: &Context,
        running: Running,
        mut output: Output,
        ending: io::Result<Ending>,
    ) -> Outcome {
        let aftermath = running.finish().await;
        output.push(&aftermath.output);
        *context.last_output.lock() = std::mem::take(&mut output.live);
        let stopped = |error| format!("The command was stopped: {error}\n{}", aftermath.notices.join("\n"));
        let (status, summary, last_line) = match ending.map_err(|error| stopped(error).trim_end().to_owned())? {
            Ending::Exited(0) => (ToolStatus::Success, String::new(), "[Exit code 0]".to_owned()),
            Ending::Exited(code) => (ToolStatus::Error, format!("exit {code}"), format!("[Exit code {code}]")),
            Ending::TimedOut => {
                let seconds = self.seconds;
                let notice =
                    format!("[Timed out after {seconds} s and was stopped. If it needs longer, raise timeout_s.]");
                (ToolStatus::Error, "timed out".to_owned(), notice)
            }
            Ending::Objected(Objection::Overfull) => {
                (ToolStatus::Error, "/tmp is full".to_owned(), "[Stopped.]".to_owned())
            }
            Ending::Objected(Objection::Forbidden(reason)) => {
                (ToolStatus::Error, "stopped".to_owned(), format!("[Stopped: {reason}.]"))
            }
            Ending::Cancelled => (ToolStatus::Cancelled, String::new(), "[Stopped by the user.]".to_owned()),
        };
        let output = output.finish();
        let has_failed_stage =
            summary.is_empty() && output.lines().last().is_some_and(|own| own.starts_with(FAILED_STAGE));
        let summary = if has_failed_stage { "a stage failed".to_owned() } else { summary };
        // A pipe into `tail` hides a failure's exit code, so those are looked at too.
        let may_have_failed = status == ToolStatus::Error || self.access.command.contains(['|', ';']);
        let mut explained = aftermath.explain(&output, may_have_failed);
        // With a job that serves, a refusal on localhost is a wrong port rather than the host's service.
        let is_refused_locally = explained.as_ref().is_some_and(|found| found.block == protocol::SandboxBlock::Network)
            && ["localhost", "127.0.0.1", "::1"].iter().any(|own| output.contains(own));
        // The kernel takes ten milliseconds to list the ports, so they are not asked for otherwise.
        let ports = is_refused_locally.then(|| job::ports(context)).filter(|ports| !ports.is_empty());
        explained.take_if(|_| ports.is_some());
        let mut lines = vec![output.trim_end_matches('\n').to_owned(), last_line];
        lines.retain(|line| !line.is_empty());
        lines.extend(explained.iter().map(|found| found.notice.clone()));
        lines.extend(
            ports.map(|ports| format!("[On this conversation's localhost, only these ports listen: {ports}.]")),
        );
        lines.extend(aftermath.privilege_notice(&output).map(str::to_owned));
        lines.extend(aftermath.notices);
        let mut completion = context.success(lines.join("\n"), summary);
        completion.status = status;
        completion.blocked = explained.as_ref().map(|found| found.block);
        completion.hidden_path = explained.and_then(|found| Some(found.hidden_path?.to_str()?.to_owned()));
        if status == ToolStatus::Success {
            completion.shown.push(Shown::Output { command: self.access.command });
        }
        Ok(completion)
    }
}

async fn hand_over(context: &Context, running: Running, printed: String, wait_seconds: f64) -> Outcome {
    let job_id = context.checkout().keep_running(running, &printed).await.map_err(|error| error.to_string())?;
    job::wait(context, job_id, wait_seconds).await;
    let (report, summary) = job::report(context, job_id).await?;
    let mut completion = context.success(printed + &report, summary);
    let status = context.bench.turn.log.status().await.map_err(|error| error.to_string())?;
    if status.jobs.iter().any(|job| job.job_id == job_id && job.exit_code.is_some_and(|code| code != 0)) {
        completion.status = ToolStatus::Error;
    }
    Ok(completion)
}
