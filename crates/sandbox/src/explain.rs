//! Telling from a command's output that the sandbox, and not the code, is why it failed.

use super::layout::Hidden;
use super::{Layout, Refusals};
use protocol::SandboxBlock;
use std::path::{Path, PathBuf};
use support::expand_home;

const NO_NETWORK: [&str; 12] = [
    "could not resolve",
    "couldn't resolve",
    "unable to resolve",
    "failure in name resolution",
    "network is unreachable",
    "name or service not known",
    "failed to lookup address",
    "eai_again",
    "enetunreach",
    "connection refused",
    "econnrefused",
    "failed to connect",
];
const REFUSED: [&str; 3] = ["permission denied", "eacces", "operation not permitted"];
const ABSENT: [&str; 10] = [
    "no such file",
    "enoent",
    "not found",
    "cannot find",
    "can't find",
    "could not find",
    "does not exist",
    "does not appear to be",
    "failed to read",
    "cannot open",
];
const NOT_SIGNED: [&str; 4] =
    ["failed to sign", "couldn't load public key", "couldn't sign", "failed to write commit object"];
#[cfg(not(target_os = "macos"))]
const READ_ONLY: [&str; 3] = ["read-only file system", "erofs", "device or resource busy"];
#[cfg(target_os = "macos")]
const READ_ONLY: [&str; 2] = ["operation not permitted", "eperm"];
const OUTSIDE: &str = "If that is needed, run it again with unsandboxed: true, and the user will be asked";
/// How many words of an output are looked up on disk.
const MAX_WORDS: usize = 200;

pub struct Explanation {
    pub block: SandboxBlock,
    /// For the model.
    pub notice: String,
    /// What the user could let the command read.
    pub hidden_path: Option<PathBuf>,
}

fn explanation(block: SandboxBlock, text: String) -> Option<Explanation> {
    Some(Explanation { block, notice: format!("[Sandbox: {text}.]"), hidden_path: None })
}

fn lines_saying<'a>(output: &'a str, signs: &[&str]) -> Vec<&'a str> {
    let says = |line: &&str| {
        let line = line.to_lowercase();
        signs.iter().any(|sign| line.contains(sign))
    };
    output.lines().filter(says).collect()
}

fn words<'a>(lines: &[&'a str]) -> impl Iterator<Item = &'a str> {
    const QUOTES: [char; 6] = [':', '\'', '"', '`', '‘', '’'];
    // A path may have spaces.
    let phrases = lines.iter().flat_map(|line| line.split(QUOTES)).map(str::trim);
    let words = phrases.flat_map(|phrase| {
        std::iter::once(phrase).chain(phrase.split([' ', '(', ')', ',']).filter(move |word| *word != phrase))
    });
    words.filter(|word| !word.is_empty()).take(MAX_WORDS)
}

/// As a whole part of a path.
fn has_name(line: &str, name: &str) -> bool {
    let is_of_a_name = |character: char| character.is_alphanumeric() || "_-".contains(character);
    line.match_indices(name).any(|(start, _)| {
        !line[..start].ends_with(is_of_a_name) && !line[start + name.len()..].starts_with(is_of_a_name)
    })
}

impl Layout {
    /// The likely cause. Unless the command `may_have_failed`, only what is certain counts.
    pub fn explain(&self, output: &str, refusals: &Refusals, may_have_failed: bool) -> Option<Explanation> {
        if self.is_read_only && !lines_saying(output, &READ_ONLY).is_empty() {
            let text = "in Plan mode the checkout is read-only. Send caches and build output to /tmp, or copy it there";
            return explanation(SandboxBlock::Planning, text.to_owned());
        }
        if let Some((block, text)) = &refusals.block {
            return explanation(*block, format!("{text}. {OUTSIDE}"));
        }
        let lower_case = output.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| lower_case.contains(sign));
        // Git switches to the branch although it cannot note its upstream.
        if !may_have_failed && !says(&["could not write config file"]) {
            return None;
        }
        if says(&NOT_SIGNED) {
            let text = "git cannot sign here, as keys and their agents are hidden. To make a signed commit, run it \
                again with unsandboxed: true, and the user will be asked";
            return explanation(SandboxBlock::Files, text.to_owned());
        }
        if let Some(found) = self.withheld_file(output, refusals).or_else(|| self.unseen_path(output)) {
            return Some(found);
        }
        if says(&READ_ONLY) {
            let text = "only the workspace and /tmp can be written, less git's hooks and what rules deny";
            return explanation(SandboxBlock::Files, format!("{text}. {OUTSIDE}"));
        }
        if says(&["address family not supported", "eafnosupport"]) {
            return explanation(SandboxBlock::UnixSocket, format!("Unix sockets are blocked. {OUTSIDE}"));
        }
        let text = "localhost is this conversation's own, and other hosts are reached only through HTTP_PROXY, if that \
            is set. For anything else, run it again with network: true";
        let is_of_a_unix_socket = |line: &&str| line.contains("socket \"/") || line.contains(".sock");
        let is_cut_off = !self.network && !lines_saying(output, &NO_NETWORK).iter().all(is_of_a_unix_socket);
        explanation(SandboxBlock::Network, text.to_owned()).filter(|_| is_cut_off)
    }

    fn on_the_host(&self, word: &str) -> Option<PathBuf> {
        let seen = self.seen_at.join(expand_home(Path::new(word)));
        workspace::moved(&seen, &self.seen_at, &self.workspace).canonicalize().ok()
    }

    fn withheld_file(&self, output: &str, refusals: &Refusals) -> Option<Explanation> {
        let lines = lines_saying(output, &REFUSED);
        // A link has another name than the file that it leads to.
        let named: Vec<PathBuf> = words(&lines).filter_map(|word| self.on_the_host(word)).collect();
        let (path, why) = self.hidden.iter().chain(&refusals.withheld).find(|(path, _)| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            self.shows(path)
                && (lines.iter().any(|line| has_name(line, &name)) || named.iter().any(|real| real.starts_with(path)))
        })?;
        hidden_as(path, *why)
    }

    /// For what is on the host, and is not there in the sandbox.
    fn unseen_path(&self, output: &str) -> Option<Explanation> {
        let lines = lines_saying(output, &ABSENT);
        let missing_program =
            |line: &&str| line.strip_suffix(": command not found")?.rsplit(' ').next().map(which::which)?.ok();
        let programs = lines.iter().filter_map(missing_program).filter_map(|program| program.canonicalize().ok());
        let mut named = words(&lines).filter_map(|word| self.on_the_host(word)).chain(programs);
        let is_own =
            |path: &Path| ["/proc", "/dev"].iter().any(|own| path.starts_with(own)) || self.seen_at.starts_with(path);
        let path =
            named.find(|path| !self.shows(path) && !is_own(path) && !self.surroundings.copies.contains_key(path))?;
        if let Some((hidden, why)) = self.hidden.iter().find(|(hidden, _)| path.starts_with(hidden)) {
            return hidden_as(hidden, *why);
        }
        if super::sentry::is_socket(&path) {
            return explanation(
                SandboxBlock::UnixSocket,
                format!("{} is a Unix socket of the host's. {OUTSIDE}", path.display()),
            );
        }
        if workspace::looks_secret(&path) {
            return hidden_as(&path, Hidden::Secret);
        }
        // Whoever needs a file of a project needs the others too.
        let home = std::env::home_dir().unwrap_or_default();
        let mut folders = path.ancestors().take_while(|folder| !home.starts_with(folder) && !is_own(folder));
        let project = folders.find(|folder| folder.join(".git").exists()).unwrap_or(&path).to_owned();
        let text = format!(
            "{} is hidden, like all but the workspace, the system and toolchains. The user can let you read it",
            project.display()
        );
        explanation(SandboxBlock::Files, text).map(|found| Explanation { hidden_path: Some(project), ..found })
    }
}

fn hidden_as(path: &Path, why: Hidden) -> Option<Explanation> {
    let path = path.display();
    match why {
        Hidden::Denied => explanation(SandboxBlock::DeniedFile, format!("{path} is denied to you. Do without it")),
        Hidden::Unlisted => {
            explanation(SandboxBlock::Files, format!("{path} is hidden, as it cannot be listed. {OUTSIDE}"))
        }
        Hidden::Secret => explanation(SandboxBlock::Files, format!("{path} is hidden as a secret. {OUTSIDE}")),
    }
}
