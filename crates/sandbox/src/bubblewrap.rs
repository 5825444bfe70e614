//! The Linux sandbox.

use super::Layout;
use process::{Helper, JOBS_STOPPED, Leftovers};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};
use std::ffi::OsStr;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use tokio::process::Command;

pub const REMEDY: &str = "Install bubblewrap and allow it user namespaces";

pub fn prepare(folder: &Path) -> io::Result<()> {
    which::which("bwrap").map_err(|_| io::Error::other("bwrap is not on PATH"))?;
    if !folder.join("hidden").exists() {
        std::fs::File::options().write(true).create_new(true).mode(0o000).open(folder.join("hidden"))?;
    }
    let filter = filter().map_err(io::Error::other)?;
    // Rewritten only when it differs, so that a full disk does not cost the sandbox.
    if std::fs::read(folder.join("seccomp")).ok().as_ref() != Some(&filter) {
        std::fs::write(folder.join("seccomp"), filter)?;
    }
    Ok(())
}

/// A read-only mount leaves a Unix socket usable, and Docker's is as good as root. So there are none
/// to be had, but for connected pairs; nor is there io_uring, which would make one unseen.
fn filter() -> Result<Vec<u8>, seccompiler::BackendError> {
    let argument = |index, operator, value: i32| {
        SeccompRule::new(vec![SeccompCondition::new(index, SeccompCmpArgLen::Dword, operator, value as u64)?])
    };
    let unix = || argument(0, SeccompCmpOp::Eq, libc::AF_UNIX);
    // A datagram pair can be pointed at any other socket. For Unix sockets raw means datagram.
    let datagram = || [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| argument(1, SeccompCmpOp::MaskedEq(0xf), kind));
    let mut rules = std::collections::BTreeMap::new();
    // x86-64 kernels may take the same calls under a second, x32 number.
    for offset in [0, 0x4000_0000] {
        rules.insert(libc::SYS_socket + offset, vec![unix()?]);
        rules.insert(libc::SYS_socketpair + offset, datagram().into_iter().collect::<Result<_, _>>()?);
        rules.insert(libc::SYS_io_uring_setup + offset, Vec::new());
    }
    let refusal = SeccompAction::Errno(libc::EAFNOSUPPORT as u32);
    let program: BpfProgram =
        SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()?;
    Ok(program
        .iter()
        .flat_map(|step| [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat())
        .collect())
}

pub fn command(helper: &Helper, folder: &Path, layout: &Layout, script: &str) -> io::Result<Command> {
    let mut command = helper.supervised("sh", Leftovers::Ignore);
    command.args(["-c", r#"exec "$@" 3<"$0""#]).arg(folder.join("seccomp"));
    command.args("bwrap --seccomp 3 --die-with-parent --unshare-pid --unshare-ipc --cap-drop ALL".split(' '));
    command.args((!layout.network).then_some("--unshare-net"));
    command.args("--ro-bind / / --dev /dev --proc /proc".split(' '));
    let mut bind = |how: &str, from: &Path, to: &Path| {
        command.args([OsStr::new(how), from.as_ref(), to.as_ref()]);
    };
    bind("--bind", &layout.temporary, Path::new("/tmp"));
    // A workspace under /tmp keeps its neighbours, read-only like the rest of the disk.
    let mut visible_in_tmp = Vec::new();
    for path in &layout.writable {
        let top = path.ancestors().find(|folder| folder.parent() == Some(Path::new("/tmp")));
        if let Some(top) = top.filter(|top| !visible_in_tmp.contains(top)) {
            bind("--ro-bind", top, top);
            visible_in_tmp.push(top);
        }
    }
    let is_visible = |path: &Path| !path.starts_with("/tmp") || visible_in_tmp.iter().any(|top| path.starts_with(top));
    for path in &layout.writable {
        bind("--bind", path, path);
    }
    for path in &layout.read_only {
        bind("--ro-bind-try", path, path);
    }
    // Nothing can be mounted inside what is covered, and nothing needs to be.
    let is_covered = |path: &Path| path.ancestors().skip(1).any(|above| layout.hidden.contains_key(above));
    for path in layout.hidden.keys().filter(|path| is_visible(path) && !is_covered(path)) {
        if path.is_dir() {
            command.args(["--perms", "000", "--tmpfs"]).arg(path).arg("--remount-ro").arg(path);
        } else {
            command.arg("--ro-bind").arg(folder.join("hidden")).arg(path);
        }
    }
    // Leaving the process namespace kills what is left in it, so that is noticed just before.
    let runner = r#"bash -c "$0"; status=$?
        kill -0 -1 2>/dev/null && sleep 0.1 && kill -0 -1 2>/dev/null && echo "$1"; exit $status"#;
    command.arg("--chdir").arg(&layout.workspace).args([
        "--setenv",
        "TMPDIR",
        "/tmp",
        "sh",
        "-c",
        runner,
        script,
        JOBS_STOPPED,
    ]);
    Ok(command)
}
