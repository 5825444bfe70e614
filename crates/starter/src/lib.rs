//! The helper processes that last as long as a command does. The server's executable can act as them, but each copy of
//! it costs megabytes and milliseconds to load. So they are built as a small executable too, which the server embeds.

#[cfg(target_os = "linux")]
pub mod linux;

use std::ffi::OsString;
use std::process::ExitCode;

/// Does the work of one of these, if that is what the arguments ask for.
pub fn main(arguments: &[OsString]) -> Option<ExitCode> {
    let (name, rest) = arguments.split_first()?;
    match name.to_str()? {
        process::SUPERVISE => Some(process::supervise(rest)),
        #[cfg(target_os = "linux")]
        linux::ENTER => Some(linux::exit_code(linux::enter(rest))),
        #[cfg(target_os = "linux")]
        linux::INSIDE => Some(linux::exit_code(linux::inside::main(rest))),
        _ => None,
    }
}
