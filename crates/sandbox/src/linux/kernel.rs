//! The system calls that have no safe wrapper. Each is for a helper process that has one thread.
#![allow(unsafe_code)]

use rustix::net::{AddressFamily, SocketType, socket};
use rustix::thread::UnshareFlags;
use std::io;
use std::os::fd::AsRawFd;

pub fn unshare(namespaces: UnshareFlags) -> io::Result<()> {
    // SAFETY: Only `FILES` is unsafe, for other threads, and the callers name namespaces alone.
    Ok(unsafe { rustix::thread::unshare_unsafe(namespaces) }?)
}

/// A new network namespace has its loopback switched off. See netdevice(7).
pub fn switch_loopback_on() -> io::Result<()> {
    let any_socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: It holds only integers and null pointers.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: This request reads an `ifreq`.
    let outcome = unsafe { libc::ioctl(any_socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) };
    if outcome < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
