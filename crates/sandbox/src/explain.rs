//! Telling from a command's output that the sandbox, and not the code, is why it failed.

use super::Layout;
use super::layout::Hidden;
use protocol::SandboxBlock;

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

impl Layout {
    /// The likely cause, and what to tell the model.
    pub fn explain(&self, output: &str) -> Option<(SandboxBlock, String)> {
        let lower_case = output.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| lower_case.contains(sign));
        let is_refusal = |line: &&str| {
            ["permission denied", "eacces", "operation not permitted"]
                .iter()
                .any(|sign| line.to_lowercase().contains(sign))
        };
        let refusals: Vec<&str> = output.lines().filter(is_refusal).collect();
        // A link has another name than the file that it leads to.
        let words = refusals.iter().flat_map(|line| line.split([' ', ':', '\'', '"'])).take(200);
        let named: Vec<_> = words.filter_map(|word| self.workspace.join(word).canonicalize().ok()).collect();
        let hidden = self.hidden.iter().find(|(path, _)| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            refusals.iter().any(|line| line.contains(&*name)) || named.iter().any(|real| real.starts_with(path))
        });
        let outside = "If that is needed, run it again with unsandboxed: true, and the user will be asked";
        let (block, text) = match hidden {
            Some((path, Hidden::Denied)) => (
                SandboxBlock::DeniedFile,
                format!("{} is denied to you. Do without it; with git, name the files that you mean", path.display()),
            ),
            Some((path, Hidden::Secret)) => {
                (SandboxBlock::Files, format!("{} is hidden as a secret. {outside}", path.display()))
            }
            None if says(&["read-only file system", "erofs", "device or resource busy"]) => (
                SandboxBlock::Files,
                format!(
                    "only the workspace and /tmp can be written, less git's hooks and config \
                     and what rules deny. {outside}"
                ),
            ),
            None if says(&["address family not supported", "eafnosupport"]) => {
                (SandboxBlock::UnixSocket, format!("Unix sockets are blocked. {outside}"))
            }
            None if !self.network && says(&NO_NETWORK) => {
                let text =
                    "there is no network, and localhost is private. If it is needed, run it again with network: true";
                (SandboxBlock::Network, text.to_owned())
            }
            None => return None,
        };
        Some((block, format!("[Sandbox: {text}.]")))
    }
}
