//! Commands whose words do not say what they do, since their program comes on their input.

use super::unwrap::SHELLS;

/// With no file to run, these run their input.
const INTERPRETERS: &str = "bun deno irb lua node perl php pwsh pypy python ruby Rscript tclsh";
/// These take orders on their input, whatever their arguments.
const CLIENTS: &str = "duckdb ed ex mongosh mysql patch psql redis-cli sftp sqlite ssh";
/// Any later word may be the program that these run.
const LAUNCHERS: &str = "bundle conda docker kubectl npx pipenv podman poetry uv";

/// Stands for the input among a command's words. No rule can spell it, so only one with a wildcard matches it.
pub const INPUT: &str = "\u{3}";

fn is_among(names: &str, word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or(word);
    let without_version = name.trim_end_matches(|character: char| character == '.' || character.is_ascii_digit());
    names.split_ascii_whitespace().any(|known| known == without_version)
}

/// `words` start with the program.
pub fn runs_its_input(words: &[&str]) -> bool {
    let is_launched = words.first().is_some_and(|program| is_among(LAUNCHERS, program));
    let programs = if is_launched { words.len() } else { words.len().min(1) };
    (0..programs).any(|position| takes_orders(words[position], &words[position + 1..]))
}

fn takes_orders(program: &str, arguments: &[&str]) -> bool {
    if is_among(CLIENTS, program) {
        return true;
    }
    let is_shell = SHELLS.iter().any(|shell| is_among(shell, program));
    if !is_shell && !is_among(INTERPRETERS, program) {
        return false;
    }
    // Any other word may be the value of an option, as in `bash -o pipefail`.
    for argument in arguments {
        if matches!(*argument, "-" | "/dev/stdin") || (is_shell && *argument == "-s") {
            return true;
        }
        let is_file = !argument.starts_with('-') && argument.contains(['.', '/']);
        if is_file || gives_program(argument, is_shell) {
            return false;
        }
    }
    true
}

fn gives_program(option: &str, is_shell: bool) -> bool {
    if is_shell {
        return option.starts_with('-') && !option.starts_with("--") && option.contains('c');
    }
    option.starts_with("-m") || ["-c", "-e", "-p", "-ne", "-pe", "--eval", "--print", "--version"].contains(&option)
}
