//! The macOS sandbox. Untried: see docs/sandbox.md.

use super::surroundings::Cache;
use super::{Layout, Start};
use process::{Helper, Leftovers};
use protocol::ConversationId;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;

pub const REMEDY: &str = "Check that /usr/bin/sandbox-exec works";

pub const HAS_OWN_TMP: bool = false;
pub const CAN_MOUNT: bool = false;

/// macOS has no namespaces, so there never is one.
pub enum Localhost {}

impl Localhost {
    pub fn ports(&self) -> BTreeMap<u16, IpAddr> {
        match *self {}
    }

    pub async fn connect(&self, _: u16) -> io::Result<TcpStream> {
        match *self {}
    }

    pub async fn listen(&self) -> io::Result<TcpListener> {
        match *self {}
    }
}

#[derive(Default)]
pub struct Localhosts;

impl Localhosts {
    pub fn get(&self, _: &ConversationId) -> Option<Arc<Localhost>> {
        None
    }

    pub async fn open(&self, _: &Helper, _: &ConversationId, _: &[Cache], _: &Path) -> io::Result<Arc<Localhost>> {
        Err(io::Error::other("this system has no namespaces"))
    }
}

pub fn helper_main(_: &[OsString]) -> Option<ExitCode> {
    None
}

pub fn prepare(_folder: &Path) -> io::Result<()> {
    which::which("sandbox-exec").map(drop).map_err(|_| io::Error::other("sandbox-exec is not on PATH"))
}

pub fn can_take_orders(_: &Layout) -> bool {
    false
}

pub fn unconfined_bash(helper: &Helper, _: &workspace::Workspace) -> Command {
    helper.supervised("bash", Leftovers::Report)
}

pub fn command(helper: &Helper, _folder: &Path, layout: &Layout, start: &Start) -> io::Result<Command> {
    let mut command = helper.supervised("sandbox-exec", Leftovers::Report);
    // Later rules win.
    let mut profile = r#"(version 1) (allow default) (deny network*) (deny appleevent-send) (deny lsopen)
        (deny file-write*) (allow file-write-data (subpath "/dev"))"#
        .to_owned();
    // macOS's mktemp ignores TMPDIR.
    profile += r#"(allow file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/tmp\."))"#;
    if layout.network {
        profile += concat!(
            "(allow network* (local ip) (remote ip)) ",
            r#"(allow network-outbound (path "/private/var/run/mDNSResponder"))"#
        );
    }
    let homes = PathBuf::from("/Users");
    let around = &layout.surroundings;
    // Nothing can be mounted here, so the caches are the host's own, and so are the files of settings.
    let caches = around.caches.iter().filter(|cache| cache.is_layered).map(|cache| &cache.seen_at);
    let frozen = layout.writable.iter().filter(|_| layout.is_read_only);
    let groups: [(&str, Vec<&PathBuf>); 7] = [
        ("deny file-read-data", vec![&homes]),
        ("allow file-read-data", around.readable.iter().chain(&layout.granted).chain(around.copies.keys()).collect()),
        ("deny file-read-data", layout.walls.iter().collect()),
        ("allow file-read-data file-write*", layout.writable.iter().chain(caches).collect()),
        ("deny file-write*", layout.read_only.iter().chain(&layout.forbidden).chain(frozen).collect()),
        ("deny file-read-data file-write*", layout.hidden.keys().collect()),
        ("allow file-read-data file-write*", vec![&layout.temporary]),
    ];
    // Paths go in as parameters, so that no name can become part of the profile.
    let rules = groups.iter().flat_map(|(action, paths)| paths.iter().map(move |path| (action, path)));
    for (number, (action, path)) in rules.enumerate() {
        profile += &format!("({action} (subpath (param \"P{number}\")))");
        command.arg("-D").arg(format!("P{number}={}", path.display()));
    }
    command.args(["-p", &profile, "bash", "-c"]).args(start.script).env("TMPDIR", &layout.temporary);
    Ok(command)
}
