//! The Linux sandbox. A command starts as three processes: the starter, which joins the conversation's namespaces and
//! supervises; bubblewrap, which mounts; and the starter again, as the first process inside.

mod kernel;
mod localhost;
mod namespaces;
mod sockets;

pub use localhost::{Localhost, Localhosts};

use super::{Layout, Start};
use process::{Helper, Leftovers};
use sockets::UnixSockets;
use starter::linux::inside::Plan;
use starter::linux::{ENTER, FILTER_DESCRIPTOR, INSIDE, OWN_EXECUTABLE, exit_code};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tokio::process::Command;
use workspace::Workspace;

pub const REMEDY: &str = "Install bubblewrap and allow it user namespaces (on Ubuntu 24.04: sudo apt install \
    apparmor-profiles && sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d \
    && sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict)";
pub const HAS_OWN_TMP: bool = true;
/// Whether a folder can be shown to a command at another path.
pub const CAN_MOUNT: bool = true;

const NAMESPACES: &str = "__namespaces";

pub fn prepare(folder: &Path) -> io::Result<()> {
    which::which("bwrap").map_err(|_| io::Error::other("bwrap is not on PATH"))?;
    if !folder.join("hidden").exists() {
        File::options().write(true).create_new(true).mode(0o000).open(folder.join("hidden"))?;
    }
    sockets::write_filters(folder)
}

/// Does the work of a helper process, if that is what the arguments ask for.
pub fn helper_main(arguments: &[OsString]) -> Option<ExitCode> {
    let (name, rest) = arguments.split_first()?;
    (name == NAMESPACES).then(|| exit_code(namespaces::main(rest)))
}

pub fn command(helper: &Helper, folder: &Path, layout: &Layout, start: &Start) -> io::Result<Command> {
    let unix_sockets = UnixSockets::for_command(layout.network, start.is_heard);
    let joined = start.localhost.map(|localhost| localhost.namespaces(!layout.network)).unwrap_or_default();
    let entry = [ENTER.into(), joined.into(), folder.join(unix_sockets.filter_name()).into()];
    let mut command = helper.supervised_by(&entry, "bwrap", Leftovers::Contained);
    command.args(["--seccomp", FILTER_DESCRIPTOR]);
    command.args("--die-with-parent --as-pid-1 --unshare-pid --unshare-ipc --cap-drop ALL".split(' '));
    command.args((!layout.network && start.localhost.is_none()).then_some("--unshare-net"));
    add_mounts(&mut command, folder, layout, unix_sockets);
    let plan = Plan {
        own_sockets: own_sockets(layout),
        throwaway: layout.surroundings.throwaway.iter().cloned().collect(),
        has_hosts_network: layout.network,
        waits_for_all: start.is_job,
    };
    command.arg("--chdir").arg(&layout.seen_at).args(["--setenv", "TMPDIR", "/tmp", OWN_EXECUTABLE, INSIDE]);
    command.arg(serde_json::to_string(&plan)?).args(start.script);
    Ok(command)
}

/// The right to a socket is to that very file, so it would not hold for one that is made again under the same name.
pub fn can_take_orders(layout: &Layout) -> bool {
    own_sockets(layout).iter().all(|path| path == Path::new("/tmp"))
}

fn own_sockets(layout: &Layout) -> Vec<PathBuf> {
    let in_workspace = layout.own_sockets.iter().map(|path| layout.seen(path).into_owned());
    in_workspace.chain(own_temporary(layout)).collect()
}

/// With all of the account's access. A separate checkout is still at the project's path.
pub fn unconfined_bash(helper: &Helper, workspace: &Workspace) -> Command {
    if !workspace.is_separate() {
        return helper.supervised("bash", Leftovers::Report);
    }
    let mut command = helper.supervised("bwrap", Leftovers::Report);
    command.args(["--dev-bind", "/", "/", "--bind"]).arg(workspace.root()).arg(workspace.seen_at());
    command.arg("--chdir").arg(workspace.seen_at()).arg("bash");
    command
}

/// The conversation's /tmp, unless something of the host's is mounted in it: a right to a folder reaches all below it.
/// Then it is the other folders and sockets that are there.
fn own_temporary(layout: &Layout) -> Vec<PathBuf> {
    let shared: Vec<PathBuf> =
        ground(layout).into_keys().filter(|path| path.parent() == Some("/tmp".as_ref())).collect();
    if shared.is_empty() {
        return vec!["/tmp".into()];
    }
    let entries = layout.temporary.read_dir().into_iter().flatten().flatten();
    let places = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink() && !kind.is_file()));
    places
        .map(|entry| Path::new("/tmp").join(entry.file_name()))
        .filter(|path| !shared.contains(path))
        .take(100)
        .collect()
}

enum Mount<'a> {
    Link(&'a Path),
    /// An empty folder, which is read-only once all that is in it has been mounted.
    Empty,
    Throwaway,
    ReadOnly(&'a Path),
    Writable(&'a Path),
    /// Read-only, even within a folder that is writable.
    Frozen(&'a Path),
}

/// What is there at all, a folder before what is in it.
fn ground(layout: &Layout) -> BTreeMap<PathBuf, Mount<'_>> {
    let around = &layout.surroundings;
    let mut mounts = BTreeMap::new();
    let readable = around.readable.iter().chain(&layout.granted);
    mounts.extend(around.emptied.iter().map(|path| (path.clone(), Mount::Empty)));
    mounts.extend(around.throwaway.iter().map(|path| (path.clone(), Mount::Throwaway)));
    mounts.extend(around.links.iter().map(|(path, target)| (path.clone(), Mount::Link(target))));
    mounts.extend(readable.map(|path| (path.clone(), Mount::ReadOnly(path))));
    mounts.extend(around.copies.iter().map(|(path, copy)| (path.clone(), Mount::ReadOnly(copy))));
    mounts.extend(around.caches.iter().map(|cache| (cache.seen_at.clone(), Mount::Writable(&cache.own))));
    mounts.retain(|path, _| !layout.is_shadowed(path));
    mounts.extend(layout.walls.iter().filter(|path| layout.shows(path)).map(|path| (path.clone(), Mount::Empty)));
    let own = |path| if layout.is_read_only { Mount::Frozen(path) } else { Mount::Writable(path) };
    mounts.extend(layout.writable.iter().map(|path| (layout.seen(path).into_owned(), own(path))));
    // What lies in the host's /tmp must not leave its folders in the conversation's, nor have writable ones above it.
    let is_top = |folder: &&Path| folder.parent() == Some(Path::new("/tmp"));
    let tops: Vec<PathBuf> = mounts.keys().filter_map(|path| Some(path.ancestors().find(is_top)?.to_owned())).collect();
    for top in tops {
        mounts.entry(top).or_insert(Mount::Empty);
    }
    mounts.entry("/tmp".into()).or_insert(Mount::Writable(&layout.temporary));
    mounts
}

fn add_mounts(command: &mut Command, folder: &Path, layout: &Layout, unix_sockets: UnixSockets) {
    let ground = ground(layout);
    let mut emptied = vec![Path::new("/")];
    for (path, mount) in &ground {
        let above = path.ancestors().skip(1).find_map(|above| ground.get_key_value(above));
        let is_there = matches!(above, Some((above, Mount::ReadOnly(from) | Mount::Writable(from))) if above == from);
        match mount {
            Mount::Link(_) if is_there => continue,
            Mount::ReadOnly(from) if is_there && from == path => continue,
            // No folder can be made to mount it on.
            _ if is_there && !path.exists() => continue,
            Mount::Link(target) => command.arg("--symlink").arg(target),
            Mount::ReadOnly(from) => command.arg("--ro-bind-try").arg(from),
            Mount::Writable(from) => command.arg("--bind").arg(from),
            Mount::Frozen(from) => command.arg("--ro-bind").arg(from),
            Mount::Throwaway => command.args(["--size", "200000000", "--tmpfs"]),
            Mount::Empty => {
                emptied.push(path);
                command.arg("--tmpfs")
            }
        };
        command.arg(path);
    }
    command.args(["--dev", "/dev", "--proc", "/proc"]);
    for path in layout.read_only.iter().filter(|path| !layout.is_shadowed(path)) {
        command.arg("--ro-bind-try").arg(layout.stand_ins.get(path).unwrap_or(path)).arg(&*layout.seen(path));
    }
    let foreign_sockets = if unix_sockets == UnixSockets::Masked { layout.foreign_sockets() } else { Vec::new() };
    // Nothing can be mounted inside what is covered, and nothing needs to be.
    let is_covered = |path: &Path| path.ancestors().skip(1).any(|above| layout.hidden.contains_key(above));
    let is_walled =
        |path: &Path| !path.starts_with(&layout.workspace) && layout.walls.iter().any(|wall| path.starts_with(wall));
    for path in layout
        .hidden
        .keys()
        .chain(&foreign_sockets)
        .filter(|path| layout.shows(path) && !is_covered(path) && !is_walled(path))
    {
        let seen = layout.seen(path);
        if path.is_dir() {
            command.args(["--perms", "000", "--tmpfs"]).arg(&*seen).arg("--remount-ro").arg(&*seen);
        } else {
            command.arg("--ro-bind").arg(layout.stand_ins.get(path).unwrap_or(&folder.join("hidden"))).arg(&*seen);
        }
    }
    for path in emptied {
        command.arg("--remount-ro").arg(path);
    }
}
