//! Supervises commands and reads documents for `TestApp`, as the `codumentor` executable does for itself.

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    if let Some(code) = starter::main(&arguments).or_else(|| sandbox::helper_main(&arguments)) {
        return code;
    }
    match &arguments[..] {
        [first, job] if first == documents::WORK => documents::work(job),
        _ => ExitCode::FAILURE,
    }
}
