//! Making namespaces, which only a process with one thread can do. A helper makes them, hands their descriptors to the
//! server and ends, so that they cost no process while they are kept.

use super::kernel;
use crate::surroundings::Cache;
use process::Helper;
use rustix::io::{IoSlice, IoSliceMut};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, SocketType, recvmsg, sendmsg, socket,
};
use rustix::process::{getegid, geteuid};
use rustix::thread::UnshareFlags;
use serde::{Deserialize, Serialize};
use std::ffi::{CString, OsString};
use std::fs::{self, File};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

/// With each network namespace, and at each later request.
const FIRST_SOCKETS: usize = 6;
const MORE_SOCKETS: usize = 32;

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Gives a user namespace, if one is needed, and then a mount namespace in which the caches have their layers.
    Project { caches: Vec<Cache>, work: PathBuf },
    /// Gives a network namespace, its tables of connections, and sockets in it.
    Network,
    /// Gives sockets that are not connected yet.
    Sockets,
}

/// Names descriptors of the server's for a child, which has to open them while the server keeps them.
pub fn listed<'a>(namespaces: impl IntoIterator<Item = &'a OwnedFd>) -> String {
    let path = |namespace: &OwnedFd| format!("/proc/{}/fd/{}", std::process::id(), namespace.as_raw_fd());
    namespaces.into_iter().map(path).collect::<Vec<_>>().join(" ")
}

/// Has a helper join what is `listed`, and carry the request out.
pub async fn ask(helper: &Helper, listed: String, request: &Request) -> io::Result<Vec<OwnedFd>> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = helper.command();
    command.arg(super::NAMESPACES).arg(listed).arg(serde_json::to_string(request)?).env_clear();
    let output = command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).output().await?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
    }
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MORE_SOCKETS))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(&ours, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT)?;
    match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => Ok(descriptors.collect()),
        _ => Err(io::Error::other("the server has too many open files")),
    }
}

pub fn main(arguments: &[OsString]) -> io::Result<ExitCode> {
    let [listed, request] = arguments else { return Err(io::ErrorKind::InvalidInput.into()) };
    starter::linux::join(listed)?;
    let made = match serde_json::from_slice(request.as_encoded_bytes())? {
        Request::Project { caches, work } => project(&caches, &work)?,
        Request::Network => network()?,
        Request::Sockets => sockets(MORE_SOCKETS)?,
    };
    let borrowed: Vec<_> = made.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MORE_SOCKETS))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&borrowed));
    sendmsg(io::stdin(), &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(ExitCode::SUCCESS)
}

fn own(name: &str) -> io::Result<OwnedFd> {
    Ok(File::open(format!("/proc/self/{name}"))?.into())
}

fn project(caches: &[Cache], work: &Path) -> io::Result<Vec<OwnedFd>> {
    let mut made = Vec::new();
    // An administrator needs no user namespace, in which other users' files would have no owner.
    if kernel::unshare(UnshareFlags::NEWNS).is_err() {
        let user = geteuid().as_raw();
        let group = getegid().as_raw();
        kernel::unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
        made.push(own("ns/user")?);
    }
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
    for (number, cache) in caches.iter().enumerate() {
        // Where this fails, as before Linux 5.11, the project's own layer is all that its commands see.
        let _ = lay_over(cache, &work.join(number.to_string()));
    }
    made.push(own("ns/mnt")?);
    Ok(made)
}

/// The layers are mounted on the upper one, so a command is given the same folder whether this worked or not.
fn lay_over(cache: &Cache, work: &Path) -> io::Result<()> {
    fs::create_dir_all(work)?;
    // By their descriptors, as a comma or a colon in a path would be read as syntax.
    let folders = [File::open(&cache.seen_at)?, File::open(&cache.own)?, File::open(work)?];
    let [lower, upper, own_work] = folders.each_ref().map(|folder| format!("/proc/self/fd/{}", folder.as_raw_fd()));
    // Without `volatile`, letting go of it would sync the whole disk.
    let options = CString::new(format!("lowerdir={lower},upperdir={upper},workdir={own_work},userxattr,volatile"))?;
    mount("overlay", &cache.own, "overlay", MountFlags::NOSUID | MountFlags::NODEV, &*options)?;
    // The kernel makes these so that their owner could not remove them.
    for within in ["work", "work/incompat", "work/incompat/volatile"] {
        fs::set_permissions(work.join(within), fs::Permissions::from_mode(0o700))?;
    }
    Ok(())
}

fn network() -> io::Result<Vec<OwnedFd>> {
    kernel::unshare(UnshareFlags::NEWNET)?;
    kernel::switch_loopback_on()?;
    // Nobody else has this port 80.
    let _ = fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    let mut made = vec![own("ns/net")?, own("net/tcp")?, own("net/tcp6").or_else(|_| own("net/tcp"))?];
    made.extend(sockets(FIRST_SOCKETS)?);
    Ok(made)
}

/// One for IPv6 reaches the addresses of both kinds.
fn sockets(count: usize) -> io::Result<Vec<OwnedFd>> {
    let of = |family| socket(family, SocketType::STREAM, None);
    (0..count).map(|_| Ok(of(AddressFamily::INET6).or_else(|_| of(AddressFamily::INET))?)).collect()
}
