//! The macOS sandbox. Untried: see docs/approvals.md.

use super::Layout;
use process::{Helper, Leftovers};
use std::io;
use std::path::{Path, PathBuf};
use tokio::process::Command;

pub const REMEDY: &str = "Check that /usr/bin/sandbox-exec works";

pub fn prepare(_folder: &Path) -> io::Result<()> {
    which::which("sandbox-exec").map(drop).map_err(|_| io::Error::other("sandbox-exec is not on PATH"))
}

pub fn command(helper: &Helper, _folder: &Path, layout: &Layout, script: &str) -> io::Result<Command> {
    let mut command = helper.supervised("sandbox-exec", Leftovers::Report);
    // Later rules win.
    let mut profile = r#"(version 1) (allow default) (deny network*) (deny appleevent-send) (deny lsopen)
        (deny file-write*) (allow file-write-data (subpath "/dev"))"#
        .to_owned();
    if layout.network {
        profile += concat!(
            "(allow network* (local ip) (remote ip)) ",
            r#"(allow network-outbound (path "/private/var/run/mDNSResponder"))"#
        );
    }
    let groups: [(&str, Vec<&PathBuf>); 4] = [
        ("allow file-write*", layout.writable.iter().collect()),
        ("deny file-write*", layout.read_only.iter().chain(&layout.forbidden).collect()),
        ("deny file-read-data file-write*", layout.hidden.keys().collect()),
        ("allow file-read-data file-write*", vec![&layout.temporary]),
    ];
    // Paths go in as parameters, so that no name can become part of the profile.
    let rules = groups.iter().flat_map(|(action, paths)| paths.iter().map(move |path| (action, path)));
    for (number, (action, path)) in rules.enumerate() {
        profile += &format!("({action} (subpath (param \"P{number}\")))");
        command.arg("-D").arg(format!("P{number}={}", path.display()));
    }
    command.args(["-p", &profile, "bash", "-c", script]).env("TMPDIR", &layout.temporary);
    Ok(command)
}
