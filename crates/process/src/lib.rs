//! Child processes that cannot outlive their purpose. Each runs under a supervisor, a process of
//! ours: it ends the whole tree when the program exits, when told to, or when the
//! server dies, however it dies.

mod embedded;
mod resources;
mod supervisor;

pub use embedded::embed_starter;
pub use resources::{raise_file_limit, return_large_buffers};
pub use supervisor::supervise;

use rustix::process::{self, Pid, Signal};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use tokio::process::{Child, Command};

/// The first argument that makes the executable a supervisor.
pub const SUPERVISE: &str = "__supervise";
pub const JOBS_STOPPED: &str =
    "[Background processes were stopped: nothing outlives its command, unless that has background: true.]";

#[derive(Clone, Copy)]
pub enum Leftovers {
    /// Add [`JOBS_STOPPED`] to the output if there were any.
    Report,
    Ignore,
    /// The program is a sandbox, which ends them itself. It ignores a stop, which is for its first process to pass on.
    Contained,
}

/// The executable that acts as supervisor and as worker. A test's own executable cannot, so it names another.
#[derive(Clone)]
pub struct Helper(PathBuf);

impl Helper {
    /// This executable, even after an upgrade has replaced its file.
    pub fn own_executable() -> io::Result<Self> {
        let path = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        Ok(Self(path))
    }

    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn command(&self) -> Command {
        Command::new(&self.0)
    }

    /// A command that runs `program` supervised. Start it with [`Supervised::spawn`].
    pub fn supervised(&self, program: impl AsRef<OsStr>, leftovers: Leftovers) -> Command {
        self.supervised_by(&[SUPERVISE.into()], program, leftovers)
    }

    /// The same, where the arguments of `entry` lead to a helper that calls [`supervise`] with the rest.
    pub fn supervised_by(&self, entry: &[OsString], program: impl AsRef<OsStr>, leftovers: Leftovers) -> Command {
        let report = match leftovers {
            Leftovers::Contained => "contained",
            Leftovers::Report => "report",
            Leftovers::Ignore => "ignore",
        };
        let mut command = embedded::starter().map_or_else(|| self.command(), Command::new);
        let server = std::process::id().to_string();
        let file_limit = resources::inherited_file_limit().map(|limit| limit.to_string()).unwrap_or_default();
        command.arg0("codumentor").args(entry).args([&server, report, &file_limit]).arg(program);
        command
    }
}

/// Dropping it ends the process tree.
pub struct Supervised(pub Child);

impl Supervised {
    /// Takes the command, so that the pipe ends which it holds are closed here.
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        command.spawn().map(Self)
    }

    pub async fn stop(&mut self) -> io::Result<ExitStatus> {
        self.signal(Signal::TERM);
        self.0.wait().await
    }

    /// Tells the processes to end, and gives them ten seconds for it instead of half of one.
    pub fn stop_gently(&self) {
        self.signal(Signal::INT);
    }

    fn signal(&self, signal: Signal) {
        if let Some(pid) = self.0.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = process::kill_process(pid, signal);
        }
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.signal(Signal::TERM);
    }
}

/// Gives a child its input, and waits for it. More output than `max_bytes` is `FileTooLarge`.
pub async fn exchange(child: &mut Child, input: &[u8], max_bytes: usize) -> io::Result<std::process::Output> {
    use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
    async fn read(pipe: Option<impl AsyncRead + Unpin>, max_bytes: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if let Some(pipe) = pipe {
            pipe.take(max_bytes as u64 + 1).read_to_end(&mut bytes).await?;
        }
        if bytes.len() > max_bytes { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
    }
    let stdin = child.stdin.take();
    let write = async {
        // It need not read its input.
        if let Some(mut stdin) = stdin {
            let _ = stdin.write_all(input).await;
        }
        Ok(())
    };
    let ((), stdout, stderr) =
        tokio::try_join!(write, read(child.stdout.take(), max_bytes), read(child.stderr.take(), max_bytes))?;
    Ok(std::process::Output { status: child.wait().await?, stdout, stderr })
}
