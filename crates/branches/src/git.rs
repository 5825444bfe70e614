//! One run of git.

use crate::{Error, Result};
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};

/// Tidying up would take objects from the repositories that borrow them, and the others change what an index holds.
const SETTINGS: [&str; 8] = [
    "gc.auto=0",
    "maintenance.auto=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "fetch.recurseSubmodules=no",
    "submodule.recurse=false",
    "protocol.version=2",
    "checkout.workers=0",
];
const MAX_COMPLAINT_BYTES: usize = 2000;

pub struct Git {
    command: Command,
    input: Vec<u8>,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        Self::of(workspace::inert_git(folder))
    }

    pub fn of(mut command: Command) -> Self {
        for setting in SETTINGS {
            command.args(["-c", setting]);
        }
        command.env("GIT_ALLOW_PROTOCOL", "file").env("GIT_LITERAL_PATHSPECS", "1").env("GIT_TERMINAL_PROMPT", "0");
        Self { command, input: Vec::new() }
    }

    pub fn args<const COUNT: usize>(mut self, arguments: [&str; COUNT]) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: Vec<u8>) -> Self {
        Self { input, ..self }
    }

    /// Whatever its exit code.
    pub fn attempt(mut self) -> Result<Output> {
        let started = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = started.map_err(|error| Error::Git(format!("it did not start ({error}). Install git.")))?;
        let stdin = child.stdin.take();
        std::thread::scope(|scope| {
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(&self.input)));
            Ok(child.wait_with_output()?)
        })
    }

    pub fn succeeds(self) -> Result<bool> {
        Ok(self.attempt()?.status.success())
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        let output = self.attempt()?;
        if output.status.success() { Ok(output.stdout) } else { Err(complaint(&output)) }
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end().to_owned())
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }
}

pub fn complaint(output: &Output) -> Error {
    Error::Git(support::clip(String::from_utf8_lossy(&output.stderr).trim(), MAX_COMPLAINT_BYTES))
}

/// Of what git prints with `-z`.
pub fn paths(listing: &[u8]) -> impl Iterator<Item = &Path> {
    listing.split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(|name| Path::new(OsStr::from_bytes(name)))
}

/// For what git reads with `-z`.
pub fn listing<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.as_os_str().as_bytes().iter().chain(&[0])).copied().collect()
}
