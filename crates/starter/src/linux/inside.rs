//! The first process inside the sandbox. When it ends, the kernel kills all the others.
//!
//! It runs the script among its arguments. Without one it takes orders on its input, each ended by a NUL, and answers
//! each with a byte: a script with its exit code, and an empty order with 0 if the sandbox is as good as new. In place
//! of any other answer it ends.

use super::condition::Condition;
use super::{kernel, wall};
use process::JOBS_STOPPED;
use rustix::io::Errno;
use rustix::process::{DumpableBehavior, Signal, WaitOptions, set_dumpable_behavior, wait};
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufRead, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;
use tokio::signal::unix::{self, SignalKind};

/// A process that is ending with its command is not a leftover.
const STRAGGLER_WAIT: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub own_sockets: Vec<PathBuf>,
    /// The folders in memory, whose content has to end with the command.
    pub throwaway: Vec<PathBuf>,
    pub has_hosts_network: bool,
    /// A job lasts as long as any of its processes, so that a server may put itself in the background.
    pub waits_for_all: bool,
}

struct Runner {
    waits_for_all: bool,
    no_input: File,
    told_to_stop: unix::Signal,
    child_ended: unix::Signal,
}

struct Ending {
    code: u8,
    /// Nobody stopped it, and all of its processes are gone.
    is_clean: bool,
}

pub fn main(arguments: &[OsString]) -> io::Result<ExitCode> {
    let (plan, scripts) = arguments.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let plan: Plan = serde_json::from_slice(plan.as_encoded_bytes())?;
    // These files, or this process's memory, could lead a command to the server's executable, on a writable mount.
    kernel::close_inherited_files();
    // Everything is opened first, as the journal refuses the calls of a process whose memory it cannot read.
    let no_input = File::open("/dev/null")?;
    let condition = scripts.is_empty().then(|| Condition::note(&plan.throwaway)).transpose()?;
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    wall::raise(&plan.own_sockets, plan.has_hosts_network).map_err(io::Error::other)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let mut runner = Runner {
            waits_for_all: plan.waits_for_all,
            no_input,
            told_to_stop: unix::signal(SignalKind::terminate())?,
            child_ended: unix::signal(SignalKind::child())?,
        };
        match condition {
            Some(condition) => runner.take_orders(condition).await,
            None => Ok(ExitCode::from(runner.run(&scripts[0]).await?.code)),
        }
    })
}

impl Runner {
    async fn take_orders(&mut self, mut condition: Condition) -> io::Result<ExitCode> {
        let mut orders = io::stdin().lock();
        loop {
            let mut order = Vec::new();
            orders.read_until(0, &mut order)?;
            let answer = match order.strip_suffix(&[0]) {
                None => return Ok(ExitCode::FAILURE),
                Some([]) if condition.is_unchanged() && !self.was_told_to_stop().await => 0,
                Some([]) => return Ok(ExitCode::FAILURE),
                Some(script) => match self.run(OsStr::from_bytes(script)).await? {
                    Ending { code, is_clean: true } => code,
                    Ending { code, is_clean: false } => return Ok(ExitCode::from(code)),
                },
            };
            rustix::io::write(&orders, &[answer])?;
        }
    }

    /// A command may have sent the signal as it ended. That must not stop the next.
    async fn was_told_to_stop(&mut self) -> bool {
        tokio::select! {
            biased;
            _ = self.told_to_stop.recv() => true,
            () = tokio::task::yield_now() => false,
        }
    }

    async fn run(&mut self, script: &OsStr) -> io::Result<Ending> {
        let mut shell = Command::new("bash");
        // In a group of its own, so that it hears of a stop once, from here.
        let shell = shell.arg("-c").arg(script).stdin(self.no_input.try_clone()?).process_group(0).spawn()?.id();
        let mut code = None;
        let mut is_clean = true;
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((process, status))) if process.as_raw_pid() as u32 == shell && code.is_none() => {
                    code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                    continue;
                }
                Ok(Some(_)) => continue,
                Err(Errno::CHILD) => break,
                _ => {}
            }
            tokio::select! {
                _ = self.child_ended.recv() => {}
                _ = self.told_to_stop.recv() => {
                    is_clean = false;
                    kernel::signal_all_others(Signal::TERM);
                }
                () = tokio::time::sleep(STRAGGLER_WAIT), if code.is_some() && is_clean && !self.waits_for_all => {
                    let _ = writeln!(io::stdout(), "{JOBS_STOPPED}");
                    is_clean = false;
                    break;
                }
            }
        }
        // Waiting misses a process that was started so as to signal nobody when it ends.
        Ok(Ending { code: code.unwrap_or(1) as u8, is_clean: is_clean && kernel::is_alone() })
    }
}
