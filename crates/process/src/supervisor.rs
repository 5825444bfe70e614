//! The supervisor's own process, which watches one program and ends all that it leaves behind.

use crate::JOBS_STOPPED;
use rustix::process::{self, Pid, Signal, WaitOptions};
use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};
use std::time::Duration;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

const GRACE: Duration = Duration::from_millis(500);
const LONG_GRACE: Duration = Duration::from_secs(10);

/// The supervisor's `main`, given the arguments after [`crate::SUPERVISE`].
pub fn supervise(arguments: &[OsString]) -> ExitCode {
    let [server, report, file_limit, program, arguments @ ..] = arguments else { return ExitCode::FAILURE };
    let server = server.to_str().and_then(|id| id.parse().ok()).and_then(Pid::from_raw);
    if let Some(limit) = file_limit.to_str().and_then(|limit| limit.parse().ok()) {
        crate::resources::set_file_limit(limit);
    }
    // Without a terminal, nothing can wait at a password prompt.
    let _ = process::setsid();
    #[cfg(target_os = "linux")]
    let _ = process::set_child_subreaper(Some(process::getpid()));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let mut command = Command::new(program);
    command.args(arguments).process_group(0);
    if report == "contained" {
        ignore_stops(&mut command);
    }
    match runtime.and_then(|runtime| runtime.block_on(watch(command, server, report == "report"))) {
        Ok(status) => ExitCode::from(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8),
        Err(error) => {
            eprintln!("{} cannot be started: {error}", program.to_string_lossy());
            ExitCode::from(127)
        }
    }
}

#[allow(unsafe_code)]
fn ignore_stops(command: &mut Command) {
    // SAFETY: `signal` may be called between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGTERM, libc::SIG_IGN);
            Ok(())
        });
    }
}

async fn watch(mut command: Command, server: Option<Pid>, report: bool) -> io::Result<ExitStatus> {
    let mut told_to_stop = signal(SignalKind::terminate())?;
    let mut told_gently = signal(SignalKind::interrupt())?;
    if process::getppid() != server {
        return Err(io::Error::other("the server is gone"));
    }
    let mut child = command.spawn()?;
    let group = child.id().and_then(|id| Pid::from_raw(id as i32));
    let signal_group = |signal| group.is_some_and(|group| process::kill_process_group(group, signal).is_ok());
    let server_died = async || {
        while process::getppid() == server {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let mut is_gentle = false;
    let ended_by_itself = tokio::select! {
        _ = child.wait() => true,
        _ = told_to_stop.recv() => false,
        _ = told_gently.recv() => { is_gentle = true; false }
        () = server_died() => false,
    };
    let mut had_leftovers = signal_group(Signal::TERM);
    if is_gentle {
        let all_ended = async {
            let _ = child.wait().await;
            // A shell dies at once, while the program that it started is still tidying up.
            while process::wait(WaitOptions::NOHANG).is_ok() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::select! {
            _ = tokio::time::timeout(LONG_GRACE, all_ended) => {}
            _ = told_to_stop.recv() => {}
            () = server_died() => {}
        }
    }
    if tokio::time::timeout(GRACE, child.wait()).await.is_err() {
        child.kill().await?;
    }
    let status = child.wait().await;
    signal_group(Signal::KILL);
    had_leftovers |= kill_adopted();
    if had_leftovers && ended_by_itself && report {
        use io::Write;
        let _ = writeln!(io::stdout(), "{JOBS_STOPPED}");
    }
    status
}

/// Kills what left the process group. On Linux such processes become ours as their parents die.
fn kill_adopted() -> bool {
    let mut killed = false;
    // Bounded, as a process that has become root's cannot be killed.
    for _ in 0..400 {
        while matches!(process::wait(WaitOptions::NOHANG), Ok(Some(_))) {}
        if process::wait(WaitOptions::NOHANG).is_err() {
            break;
        }
        for child in children() {
            killed |= process::kill_process(child, Signal::KILL).is_ok();
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    killed
}

fn children() -> impl Iterator<Item = Pid> {
    let own = std::process::id().to_string();
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        (String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)? == own).then_some(pid)
    })
}
