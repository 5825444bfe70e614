//! The small executable. Without arguments it only shows that it can run.

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    if arguments.is_empty() { ExitCode::SUCCESS } else { starter::main(&arguments).unwrap_or(ExitCode::FAILURE) }
}
