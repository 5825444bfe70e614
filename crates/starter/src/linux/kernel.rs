//! The system calls that have no safe wrapper. Each is for a process that has one thread.
#![allow(unsafe_code)]

use rustix::process::Signal;

/// All but the three streams. Call it before anything else has been opened.
pub fn close_inherited_files() {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for number in numbers.into_iter().filter(|number| *number > 2) {
        // SAFETY: Nothing in this process owns the descriptor.
        unsafe { libc::close(number) };
    }
}

/// Whether this process namespace has no other process.
pub fn is_alone() -> bool {
    // SAFETY: It takes two numbers, and the signal 0 is not sent.
    let outcome = unsafe { libc::kill(-1, 0) };
    outcome < 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH)
}

/// Those of this process namespace.
pub fn signal_all_others(signal: Signal) {
    // SAFETY: It takes two numbers.
    unsafe { libc::kill(-1, signal.as_raw()) };
}
