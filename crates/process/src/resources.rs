//! What the server's own process takes from the system: file handles and memory.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::sync::OnceLock;

/// The most that macOS grants. It is also far more than the limits on streams and uploads let users hold.
const WANTED_FILE_HANDLES: u64 = 10_240;

/// The soft limit on open files that the server was started with, if it has raised its own.
static INHERITED_FILE_HANDLES: OnceLock<u64> = OnceLock::new();

/// Lets the server hold more connections than a shell's usual 256 or 1,024 files.
pub fn raise_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(WANTED_FILE_HANDLES);
    if let Some(current) = limit.current.filter(|current| *current < wanted) {
        INHERITED_FILE_HANDLES.get_or_init(|| current);
        set_file_limit(wanted);
    }
}

/// Children get this limit back, since programs that use `select` break under a higher one.
pub(crate) fn inherited_file_limit() -> Option<u64> {
    INHERITED_FILE_HANDLES.get().copied()
}

pub(crate) fn set_file_limit(soft: u64) {
    let limit = Rlimit { current: Some(soft), ..getrlimit(Resource::Nofile) };
    // A limit that cannot be changed is the one to live with.
    let _ = setrlimit(Resource::Nofile, limit);
}

/// Has large buffers go back to the system when they are freed. By default glibc raises this
/// threshold to the largest buffer so far, and each thread then keeps its own password hash's 19 MB.
#[allow(unsafe_code)]
pub fn return_large_buffers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` takes two numbers, and locks the allocator itself.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
    }
}
