//! The first process inside the sandbox. When it ends, the kernel kills all the others.

use super::{kernel, wall};
use process::JOBS_STOPPED;
use rustix::io::Errno;
use rustix::process::{DumpableBehavior, Signal, WaitOptions, set_dumpable_behavior, wait};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};

/// A process that is ending with its command is not a leftover.
const STRAGGLER_WAIT: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub own_sockets: Vec<PathBuf>,
    pub has_hosts_network: bool,
    /// A job lasts as long as any of its processes, so that a server may put itself in the background.
    pub waits_for_all: bool,
}

pub fn main(arguments: &[OsString]) -> io::Result<ExitCode> {
    let [plan, script] = arguments else { return Err(io::ErrorKind::InvalidInput.into()) };
    let plan: Plan = serde_json::from_slice(plan.as_encoded_bytes())?;
    // Either could lead the command to the server's executable, on a mount that is not read-only.
    kernel::close_inherited_files();
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    wall::raise(&plan.own_sockets, plan.has_hosts_network).map_err(io::Error::other)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(run(&plan, script))
}

async fn run(plan: &Plan, script: &OsString) -> io::Result<ExitCode> {
    let mut told_to_stop = signal(SignalKind::terminate())?;
    let mut child_ended = signal(SignalKind::child())?;
    // In a group of its own, so that it hears of a stop once, from here.
    let shell = Command::new("bash").arg("-c").arg(script).process_group(0).spawn()?.id();
    let mut code = None;
    let mut is_stopping = false;
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((process, status))) if process.as_raw_pid() as u32 == shell => {
                code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                continue;
            }
            Ok(Some(_)) => continue,
            Err(Errno::CHILD) => break,
            _ => {}
        }
        tokio::select! {
            _ = child_ended.recv() => {}
            _ = told_to_stop.recv() => {
                is_stopping = true;
                kernel::signal_all_others(Signal::TERM);
            }
            () = tokio::time::sleep(STRAGGLER_WAIT), if code.is_some() && !is_stopping && !plan.waits_for_all => {
                let _ = writeln!(io::stdout(), "{JOBS_STOPPED}");
                break;
            }
        }
    }
    Ok(ExitCode::from(code.unwrap_or(1) as u8))
}
