//! The system calls that have no safe wrapper. See seccomp_unotify(2) and process_vm_readv(2).
#![allow(unsafe_code)]

use crate::Answer;
use libc::{c_ulong, seccomp_notif, seccomp_notif_resp, sock_filter};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

/// The caller hands its processor to the listener and back, which halves the cost of a call. From Linux 6.6.
const SYNC_WAKE_UP: c_ulong = 1;

/// Puts the calling thread under `program`, and gives its listener.
pub fn install(program: &[sock_filter]) -> io::Result<OwnedFd> {
    let basic = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // With this, from Linux 5.19, a signal does not interrupt a call that is being answered.
    let steady = basic | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let try_both = || match set_filter(program, steady) {
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => set_filter(program, basic),
        outcome => outcome,
    };
    let listener = match try_both() {
        // All but an administrator must first give up what setuid programs would gain them.
        Err(error) if error.raw_os_error() == Some(libc::EACCES) => {
            rustix::thread::set_no_new_privs(true)?;
            try_both()?
        }
        outcome => outcome?,
    };
    // SAFETY: This request takes its flags by value.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
    Ok(listener)
}

fn set_filter(program: &[sock_filter], flags: c_ulong) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // SAFETY: The kernel only reads the program, which outlives the call.
    let listener = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
    if listener < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: The descriptor is new, and nothing else has it.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

pub fn receive(listener: &OwnedFd) -> io::Result<seccomp_notif> {
    // SAFETY: It holds only integers, and the kernel wants it zeroed.
    let mut notice: seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: This request fills a `seccomp_notif`.
    let outcome = unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) };
    if outcome < 0 { Err(io::Error::last_os_error()) } else { Ok(notice) }
}

/// It fails only if the caller has been killed, which needs no remedy.
pub fn answer(listener: &OwnedFd, id: u64, answer: Answer) {
    let response = match answer {
        Answer::Allow => {
            seccomp_notif_resp { id, val: 0, error: 0, flags: libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 }
        }
        Answer::Done => seccomp_notif_resp { id, val: 0, error: 0, flags: 0 },
        Answer::Refuse => seccomp_notif_resp { id, val: 0, error: -libc::EACCES, flags: 0 },
    };
    // SAFETY: This request reads a `seccomp_notif_resp`.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
}

/// Whether any process has the file open for writing, which is when the kernel refuses a read lease on it.
/// See fcntl(2). Where leases are not to be had, this says no.
pub fn has_writer(file: OwnedFd) -> bool {
    /// The libc crate has this for few targets. It is the same on all that the journal supports.
    const F_SETSIG: libc::c_int = 10;
    // SAFETY: Both requests take a number, and the lease ends with the descriptor.
    unsafe {
        // A writer that comes in the meantime would send SIGIO, which kills. SIGURG is ignored.
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) < 0
            && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock
    }
}

/// Fills `buffer` from another thread's memory.
pub fn read_memory(thread: u32, address: u64, buffer: &mut [u8]) -> io::Result<()> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: std::ptr::without_provenance_mut(address as usize), iov_len: buffer.len() };
    // SAFETY: The kernel writes only within `buffer`, and checks the other address itself.
    let length = unsafe { libc::process_vm_readv(thread as i32, &local, 1, &remote, 1, 0) };
    if length < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
