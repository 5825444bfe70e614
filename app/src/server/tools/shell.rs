//! Shell: a bash command, with its output streamed.

use super::{Arguments, Context, Outcome};
use crate::server::store::Draft;
use approvals::ShellAccess;
use models::ToolSpec;
use process::{Leftovers, Supervised};
use protocol::{EventBody, ToolCompletion, ToolStatus};
use sandbox::{Layout, environment};

use crate::server::Pacer;
use std::io;
use std::process::Stdio;
use std::time::Duration;
use support::blocking;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::time::{Instant, sleep_until};

const DEFAULT_SECONDS: u64 = 120;
const MAX_SECONDS: u64 = 3600;
/// Linux takes 128 KB in one argument.
const MAX_COMMAND_BYTES: usize = 100_000;
const MAX_LIVE_BYTES: usize = 500_000;

#[derive(Clone)]
pub struct Shell {
    pub access: ShellAccess,
    seconds: u64,
}

pub fn spec() -> ToolSpec {
    let parameters = [
        ("command", "string", "Run by bash in the repository's root, with no input"),
        ("timeout_s", "integer", "120 by default"),
        ("network", "boolean", "Set if it needs the network"),
        ("unsandboxed", "boolean", "Set only after the sandbox has blocked it"),
    ];
    super::spec(
        "Shell",
        "Run a command in a sandbox, whose /tmp other tools do not share. Background jobs end with it.",
        1,
        &parameters,
    )
}

enum Ending {
    Exited(i32),
    TimedOut,
    Cancelled,
}

impl Shell {
    pub(super) fn parse(arguments: &Arguments<'_>) -> Result<Self, String> {
        let command: String = arguments.required("command")?;
        if command.trim().is_empty() || command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
            return Err(
                "A command has from 1 to 100,000 bytes, and no NUL. Write a long script to a file, and run that."
                    .to_owned(),
            );
        }
        let flag = |name| arguments.optional(name).map(Option::unwrap_or_default);
        let access = ShellAccess { command, network: flag("network")?, unsandboxed: flag("unsandboxed")? };
        let seconds = arguments.optional::<f64>("timeout_s")?.filter(|&seconds| seconds > 0.0);
        Ok(Self { access, seconds: seconds.map_or(DEFAULT_SECONDS, |seconds| seconds.ceil() as u64).min(MAX_SECONDS) })
    }

    pub async fn run(self, context: Context) -> Outcome {
        let failed = |error: io::Error| format!("The command could not be run: {error}.");
        let app = &context.app;
        let Some(watch) = context.cancel.run_until_cancelled(app.checkpoints.watch(app)).await else {
            return Ok(ToolCompletion::new(&context.call_id, ToolStatus::Cancelled, "[Stopped by the user.]"));
        };
        let watch =
            watch.map_err(|error| format!("The command was not run, as no checkpoint could be made: {error}"))?;
        let layout = self.layout(&context).await.map_err(failed)?;
        let executed = self.execute(&context, layout.as_ref()).await;
        let set_aside: Vec<String> = layout.iter().flat_map(Layout::quarantine).collect();
        context.record(app.checkpoints.finish(app, watch).await).await;
        let (ending, output) = executed.map_err(failed)?;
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
            Ending::Cancelled => (ToolStatus::Cancelled, String::new(), "[Stopped by the user.]".to_owned()),
        };
        // A pipe into `tail` hides a failure's exit code, so those are looked at too.
        let may_have_failed = status == ToolStatus::Error || self.access.command.contains(['|', ';']);
        let blocked = layout.as_ref().filter(|_| may_have_failed).and_then(|layout| layout.explain(&output));
        let mut lines: Vec<String> =
            [output.trim_end_matches('\n').to_owned(), last_line].into_iter().filter(|line| !line.is_empty()).collect();
        lines.extend(blocked.iter().map(|(_, notice)| notice.clone()).chain(set_aside));
        let mut completion = context.success(lines.join("\n"), summary);
        (completion.status, completion.blocked) = (status, blocked.map(|(block, _)| block));
        Ok(completion)
    }

    async fn layout(&self, context: &Context) -> io::Result<Option<Layout>> {
        if self.access.unsandboxed || !context.app.sandbox.is_active().await {
            return Ok(None);
        }
        let context = context.clone();
        let mut layout =
            blocking(move || context.app.sandbox.layout(&context.policy, &context.conversation.id, &context.revealed))
                .await?;
        layout.network = self.access.network;
        Ok(Some(layout))
    }

    fn start(&self, context: &Context, layout: Option<&Layout>) -> io::Result<(Supervised, pipe::Receiver)> {
        let mut command = match layout {
            Some(layout) => context.app.sandbox.command(layout, &self.access.command)?,
            None => {
                let mut command = context.app.helper.supervised("bash", Leftovers::Report);
                command.args(["-c", &self.access.command]);
                command
            }
        };
        command.env_clear().envs(environment::for_command(std::env::vars_os(), &context.app.config.pass_env));
        // CDPATH would send a `cd` somewhere else than was judged.
        command.env_remove(crate::server::data_dir::TOKEN_VARIABLE).env_remove("CDPATH").envs([
            ("TERM", "dumb"),
            ("NO_COLOR", "1"),
            ("PAGER", "cat"),
            ("GIT_PAGER", "cat"),
        ]);
        command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_EDITOR", "true")]).current_dir(context.app.workspace.root());
        // One pipe for both streams keeps them in order.
        let (reader, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        Ok((Supervised::spawn(command)?, pipe::Receiver::from_owned_fd(reader.into())?))
    }

    async fn execute(&self, context: &Context, layout: Option<&Layout>) -> io::Result<(Ending, String)> {
        let (mut process, mut pipe) = self.start(context, layout)?;
        let (mut output, mut pacer, mut buffer) = (Output::new(context.max_bytes), Pacer::default(), vec![0; 1 << 16]);
        let (deadline, mut is_open) = (Instant::now() + Duration::from_secs(self.seconds), true);
        let ending = loop {
            tokio::select! {
                read = pipe.read(&mut buffer), if is_open => is_open = output.push(&buffer[..read?]),
                () = pacer.due(output.live.len()), if !output.live.is_empty() => output.stream(context).await?,
                status = process.0.wait() => break Ending::Exited(status?.code().unwrap_or(-1)),
                () = sleep_until(deadline) => break Ending::TimedOut,
                () = context.cancel.cancelled() => break Ending::Cancelled,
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

/// The start and the end of an output of any length, and what is still to be streamed.
struct Output {
    decoder: encoding_rs::Decoder,
    half: usize,
    head: String,
    tail: String,
    total: usize,
    live: String,
}

impl Output {
    fn new(max_bytes: usize) -> Self {
        let decoder = encoding_rs::UTF_8.new_decoder();
        Self { decoder, half: max_bytes / 2, head: String::new(), tail: String::new(), total: 0, live: String::new() }
    }

    /// No bytes mean the end, and then it returns false.
    fn push(&mut self, bytes: &[u8]) -> bool {
        let mut text = String::with_capacity(bytes.len() * 3 + 8);
        let _ = self.decoder.decode_to_string(bytes, &mut text, bytes.is_empty());
        if self.total <= MAX_LIVE_BYTES {
            self.live += &text;
            if self.total + text.len() > MAX_LIVE_BYTES {
                self.live += "\n[Too much to show live. The end appears when the command finishes.]\n";
            }
        }
        self.total += text.len();
        let room = if self.tail.is_empty() { text.floor_char_boundary(self.half - self.head.len()) } else { 0 };
        self.head += &text[..room];
        self.tail += &text[room..];
        self.tail.drain(..self.tail.ceil_char_boundary(self.tail.len().saturating_sub(self.half)));
        !bytes.is_empty()
    }

    async fn stream(&mut self, context: &Context) -> io::Result<()> {
        let body = EventBody::ToolOutput { call_id: context.call_id.clone(), text: std::mem::take(&mut self.live) };
        let appended =
            context.app.store.append(context.conversation.key, vec![Draft::of_turn(&context.turn_id, body)]).await;
        appended.map(drop).map_err(io::Error::other)
    }

    fn finish(self) -> String {
        match self.total - self.head.len() - self.tail.len() {
            0 => self.head + &self.tail,
            omitted => support::join_clipped(&self.head, omitted, &self.tail),
        }
    }
}
