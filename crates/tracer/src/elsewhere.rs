//! Where the kernel has no way to report a call, [`trace`] fails, and so the rest is never used.

use crate::{Answer, Intent, Mark, Reads, Root, Writers};
use std::io::{self, PipeReader};
use std::path::Path;

pub enum Listener {}

impl Listener {
    pub fn serve(&mut self, _: &PipeReader, _: &mut Others, _: impl FnMut(Intent, &mut Others) -> Answer) {}
}

pub fn trace<T: Send>(_: Root, _: Reads, _: impl FnOnce() -> io::Result<T> + Send) -> io::Result<(T, Listener)> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "this system cannot report a command's writes"))
}

/// There is no cheap way to tell here.
pub fn is_open_for_writing(_: &Path) -> bool {
    false
}

#[derive(Default)]
pub struct Others {}

impl Others {
    pub fn follow(&mut self, _: &Path) {}

    pub fn expect(&mut self, _: &Path, _: Mark) {}

    pub fn expect_writer(&mut self, _: &Path) {}

    pub fn expect_folder_move(&mut self, _: &Path, _: &Path) {}

    pub fn carry_over(&mut self, _: &Path, _: &Path) {}

    pub fn caller_is(&self, _: &str) -> bool {
        false
    }

    pub fn conclude(&mut self) {}

    pub fn writers(&self, _: &Path) -> Writers {
        Writers::Unknown
    }
}
