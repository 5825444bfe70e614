//! Having one sandbox run command after command, since making it takes longer than most commands do. The other end is
//! the starter's `inside.rs`.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

/// Dropping it ends a sandbox that is between two commands.
pub struct Orders(UnixStream);

impl Orders {
    /// With the input that the sandbox is to be started with.
    pub fn new() -> io::Result<(Self, Stdio)> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        Ok((Self(UnixStream::from_std(ours)?), OwnedFd::from(theirs).into()))
    }

    /// False if a mount has been lost, or a command has left anything behind. The sandbox then ends.
    pub async fn is_as_new(&mut self) -> bool {
        self.0.write_u8(0).await.is_ok() && self.0.read_u8().await.is_ok()
    }

    /// A sandbox that did not start says why in its output, so that is no error here.
    pub async fn run(&mut self, script: &str) {
        let _ = self.0.write_all(&[script.as_bytes(), &[0]].concat()).await;
    }

    /// Comes once all of the script's processes are gone. `None` if the sandbox ends instead. Safe to cancel.
    pub async fn exit_code(&mut self) -> Option<i32> {
        self.0.read_u8().await.ok().map(i32::from)
    }
}
