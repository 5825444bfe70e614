//! Telling which files hold credentials.

use super::Workspace;
use std::path::Path;

const NAMES: [&str; 12] = [
    ".envrc",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".git-credentials",
    ".pypirc",
    "credentials.json",
    ".vault-token",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
];
const STARTS: [&str; 3] = [".env.", ".env-", ".env_"];
const ENDINGS: [&str; 7] = [".env", ".pem", ".key", ".p12", ".pfx", ".ppk", ".jks"];

const INSTALLED: [&str; 3] = ["node_modules", "site-packages", "dist-packages"];

impl Workspace {
    pub fn is_secret(&self, real: &Path) -> bool {
        // Packages bring keys for their own tests, and lists of authorities without which TLS fails.
        let is_installed = |within: &Path| within.iter().any(|name| INSTALLED.iter().any(|own| name == *own));
        looks_secret(real)
            && !is_installed(real.strip_prefix(&self.root).unwrap_or(real))
            && !holds_only_settings(real)
            && !self.tracks(real)
    }
}

/// Whether a file's name says that it may hold credentials.
pub fn looks_secret(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let is = |wanted: &str| name.eq_ignore_ascii_case(wanted.as_bytes());
    let starts = |head: &str| name.get(..head.len()).is_some_and(|own| own.eq_ignore_ascii_case(head.as_bytes()));
    let ends =
        |tail: &str| name.len() >= tail.len() && name[name.len() - tail.len()..].eq_ignore_ascii_case(tail.as_bytes());
    let by_folder =
        (is("config") && path.ends_with(".git/config")) || (is("credentials") && path.ends_with(".aws/credentials"));
    !is("cacert.pem")
        && (by_folder || NAMES.into_iter().any(is) || STARTS.into_iter().any(starts) || ENDINGS.into_iter().any(ends))
}

/// npm's and git's settings are needed every day, and have a token in them only sometimes.
fn holds_only_settings(real: &Path) -> bool {
    let has_login = |url: &str| url.split('/').next().is_some_and(|authority| authority.contains('@'));
    let has_token = |line: &str| {
        ["_auth", "_password", "extraheader"].iter().any(|key| line.contains(key))
            || ["https://", "http://"]
                .iter()
                .any(|scheme| line.split_once(scheme).is_some_and(|(_, url)| has_login(url)))
    };
    (real.ends_with(".npmrc") || real.ends_with(".git/config"))
        && real.metadata().is_ok_and(|file| file.is_file() && file.len() < 1_000_000)
        && std::fs::read_to_string(real).is_ok_and(|text| !text.to_ascii_lowercase().lines().any(has_token))
}

/// Whether a file's name says that it only shows the form of another, as `.env.example` does.
pub fn is_template(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split('.').skip(1).any(|part| ["example", "sample", "template", "dist", "defaults"].contains(&part))
}
