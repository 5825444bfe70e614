//! A command that belongs to no turn, such as a check. It is confined as any other, asks nobody, and cannot be undone.

use super::command::{connect_output, use_proxy};
use super::journal::{spawn_heard, unshare};
use super::{Checkout, host_access};
use crate::server::store::Log;
use approvals::{Client, Policy};
use gateway::{Gatekeeper, Reach};
use process::Supervised;
use protocol::{AuditKind, Verdict};
use sandbox::{Sentry, Start};
use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use support::{blocking, clip};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio_util::task::AbortOnDropHandle;
use tracer::{Answer, Others, Reads};

const LONGEST: Duration = Duration::from_secs(3600);
const KEPT_BYTES: usize = 20_000;

pub struct Outcome {
    pub passed: bool,
    /// Its start and its end.
    pub output: String,
}

struct ByTheRules {
    policy: Arc<Policy>,
    script: String,
    log: Log,
}

impl Gatekeeper for ByTheRules {
    async fn admit(&self, host: &str, port: u16, reach: Reach) -> Result<(), String> {
        let access = host_access(Client::Command(self.script.clone()), host, port, reach);
        let judgement = self.policy.judge_host(&access);
        match judgement.verdict() {
            Verdict::Allow if matches!(access.kind, approvals::HostKind::Resolved) => Ok(()),
            Verdict::Allow => {
                let noted = self.log.audit(AuditKind::Host, &access.target(), &judgement.why()).await;
                noted.map_err(|error| error.to_string())
            }
            _ => Err(format!("No rule allows {host}. Add Host({host}) to the project's allow rules.")),
        }
    }
}

impl Checkout {
    /// It gets the /tmp and the localhost of the log's conversation.
    pub async fn run_apart(self: &Arc<Self>, script: &str, policy: Arc<Policy>, log: &Log) -> io::Result<Outcome> {
        if policy.bars_commands() {
            return Err(io::Error::other("the project shares its git repository with one that you are no member of"));
        }
        let conversation = log.id();
        log.audit(AuditKind::Command, script, "The project's settings").await.map_err(io::Error::other)?;
        log.confirm_lease().await.map_err(io::Error::other)?;
        if !self.has_sandbox().await {
            return Err(io::Error::other("there is no sandbox to run it in"));
        }
        let is_heard = self.missing_journal().await.is_none();
        let checkout = self.clone();
        let own_policy = policy.clone();
        let id = conversation.clone();
        let lay_out = move || {
            let mut layout = checkout.sandbox.layout(&own_policy, &id, &[])?;
            checkout.sandbox.furnish(&mut layout, is_heard).map(|()| Arc::new(layout))
        };
        let layout = blocking(lay_out).await?;
        let localhost = self.sandbox.localhost(conversation, &layout).await.ok();
        let start = Start { script: Some(script), localhost: localhost.as_deref(), is_heard, is_job: false };
        let mut command = self.command(&start, Some(&layout))?;
        let mut _proxy = None;
        if let Some(localhost) = &localhost {
            let listener = localhost.listen().await?;
            use_proxy(&mut command, listener.local_addr()?.port());
            let keeper = ByTheRules { policy: policy.clone(), script: script.to_owned(), log: log.clone() };
            _proxy = Some(AbortOnDropHandle::new(tokio::spawn(gateway::serve(listener, Arc::new(keeper)))));
        }
        let output = connect_output(command.env("CI", "1").stdin(Stdio::null()))?;
        if !is_heard {
            return see_through(Supervised::spawn(command)?, output).await;
        }
        let (stop, _stopper) = io::pipe()?;
        let (process, mut listener) =
            spawn_heard(&self.workspace, Reads::Except(layout.system_folders()), command).await?;
        let mut sentry = Sentry::new(layout.clone(), self.sandbox.own_sockets(conversation));
        let workspace = self.workspace.clone();
        std::thread::Builder::new().name("apart".to_owned()).spawn(move || {
            listener.serve(&stop, &mut Others::default(), |intent, others| {
                let own_copy = || if unshare(&workspace, &intent).is_ok() { Answer::Allow } else { Answer::Refuse };
                sentry.screen(&intent, &policy, others).unwrap_or_else(own_copy)
            });
        })?;
        see_through(process, output).await
    }
}

async fn see_through(mut process: Supervised, mut output: pipe::Receiver) -> io::Result<Outcome> {
    let mut printed = Vec::new();
    let run = async {
        while output.read_buf(&mut printed).await? > 0 {
            if printed.len() > 4 * KEPT_BYTES {
                printed.drain(KEPT_BYTES..printed.len() - KEPT_BYTES);
            }
        }
        process.0.wait().await
    };
    let (passed, ending) = match tokio::time::timeout(LONGEST, run).await {
        Ok(status) => {
            status.map(|status| (status.success(), format!("[Exit code {}]", status.code().unwrap_or(-1))))?
        }
        Err(_) => (false, "[Stopped after an hour]".to_owned()),
    };
    let text = anstream::adapter::strip_str(&String::from_utf8_lossy(&printed)).to_string();
    Ok(Outcome { passed, output: format!("{}\n{ending}", clip(text.trim_end(), KEPT_BYTES)).trim_start().to_owned() })
}
