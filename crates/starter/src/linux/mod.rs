//! The two ends of a sandbox on Linux: the supervisor outside it, and its first process.

mod condition;
pub mod inside;
mod kernel;
pub mod wall;

use rustix::thread::move_into_link_name_space;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::process::ExitCode;

pub const ENTER: &str = "__enter";
pub const INSIDE: &str = "__inside";
/// Among bubblewrap's arguments, these stand for descriptors that only the supervisor can know.
pub const FILTER_DESCRIPTOR: &str = "{filter}";
pub const OWN_EXECUTABLE: &str = "{executable}";

pub fn exit_code(outcome: io::Result<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        eprintln!("The sandbox cannot start: {error}");
        ExitCode::from(127)
    })
}

/// All are opened first, since the server's descriptors are out of reach from inside a user namespace.
pub fn join(listed: &OsStr) -> io::Result<()> {
    let namespaces: Vec<File> =
        listed.to_string_lossy().split_whitespace().map(File::open).collect::<Result<_, _>>()?;
    for namespace in namespaces {
        move_into_link_name_space(namespace.as_fd(), None)?;
    }
    Ok(())
}

pub(crate) fn enter(arguments: &[OsString]) -> io::Result<ExitCode> {
    let [joined, filter, supervised @ ..] = arguments else { return Err(io::ErrorKind::InvalidInput.into()) };
    let filter = File::open(filter)?;
    let executable = File::open("/proc/self/exe")?;
    join(joined)?;
    let mut supervised = supervised.to_vec();
    for (stand_in, file, prefix) in [(FILTER_DESCRIPTOR, &filter, ""), (OWN_EXECUTABLE, &executable, "/proc/self/fd/")]
    {
        rustix::io::fcntl_setfd(file, rustix::io::FdFlags::empty())?;
        if let Some(argument) = supervised.iter_mut().find(|argument| *argument == stand_in) {
            *argument = format!("{prefix}{}", file.as_raw_fd()).into();
        }
    }
    Ok(process::supervise(&supervised))
}
