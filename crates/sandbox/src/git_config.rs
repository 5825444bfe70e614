//! Git's settings as a command gets them: without credentials, and open only to changes that name no program.

use super::protected::is_plain_key;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};
use support::expand_home;

/// A file that the user's config includes is read again after this.
const REMEMBERED_FOR: Duration = Duration::from_secs(60);
const SECRET_WORDS: [&str; 9] =
    ["_auth", "authident", "token", "password", "passwd", "smtppass", "secret", "extraheader", "apikey"];
/// The values of these are files that git needs.
const FILE_KEYS: [&str; 6] = [
    "core.excludesfile",
    "core.attributesfile",
    "core.hookspath",
    "commit.template",
    "http.sslcainfo",
    "init.templatedir",
];

/// A key, as `section.subsection.name`, and its value.
type Entry = (String, String);

/// The user's own settings, with their includes resolved for this repository.
pub struct GlobalConfig {
    pub copy: PathBuf,
    pub named_files: Vec<PathBuf>,
    pub attributes_file: PathBuf,
    read_at: Instant,
    stamps: [Option<SystemTime>; 2],
}

pub fn global_file() -> PathBuf {
    let named = std::env::var_os("GIT_CONFIG_GLOBAL").map(PathBuf::from).filter(|path| path != "/dev/null");
    named.unwrap_or_else(|| expand_home(Path::new("~/.gitconfig")))
}

fn stamps() -> [Option<SystemTime>; 2] {
    [global_file(), expand_home(Path::new("~/.config/git/config"))].map(|file| file.metadata().ok()?.modified().ok())
}

impl GlobalConfig {
    pub fn read(workspace: &Path, folder: &Path) -> Self {
        let stamps = stamps();
        let listing = git(Command::new("git").current_dir(workspace).args(["config", "--show-scope", "--list", "-z"]));
        let parts: Vec<&str> = listing.as_deref().unwrap_or_default().split('\0').collect();
        let mut entries: Vec<Entry> =
            parts.chunks_exact(2).filter(|pair| pair[0] == "global").map(|pair| entry(pair[1])).collect();
        entries.retain(|(key, _)| !key.starts_with("include"));
        let file_of =
            |wanted: &str| entries.iter().rfind(|(key, _)| key == wanted).map(|(_, path)| expand_home(path.as_ref()));
        let copy = folder.join("settings/gitconfig");
        // Tidying up would remove objects, which Undo cannot restore.
        let text = written_without_credentials(&entries) + "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";
        // On a full disk the former copy stays, or git has none.
        let _ = keep_copy(&copy, &text);
        Self {
            named_files: FILE_KEYS.into_iter().filter_map(file_of).collect(),
            attributes_file: file_of("core.attributesfile").unwrap_or(expand_home("~/.config/git/attributes".as_ref())),
            read_at: Instant::now(),
            copy,
            stamps,
        }
    }

    pub fn is_current(&self) -> bool {
        self.read_at.elapsed() < REMEMBERED_FOR && self.stamps == stamps()
    }
}

pub fn keep_copy(copy: &Path, text: &str) -> io::Result<()> {
    if std::fs::read(copy).is_ok_and(|known| known == text.as_bytes()) {
        return Ok(());
    }
    std::fs::create_dir_all(copy.parent().unwrap_or(copy))?;
    overwrite(copy, text.as_bytes())
}

/// In place, since a sandbox that has the file mounted would lose that mount to a rename.
fn overwrite(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut opened = std::fs::File::options().write(true).create(true).truncate(false).open(file)?;
    opened.write_all(bytes)?;
    opened.set_len(bytes.len() as u64)
}

fn git(command: &mut Command) -> io::Result<String> {
    let output = command.stdin(Stdio::null()).output()?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned()))
    }
}

fn on_file(file: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir("/").args(["config", "--no-includes", "--file"]).arg(file);
    command
}

fn entry(listed: &str) -> Entry {
    let (key, value) = listed.split_once('\n').unwrap_or((listed, "true"));
    (key.to_owned(), value.to_owned())
}

fn entries_of(file: &Path) -> io::Result<Vec<Entry>> {
    Ok(git(on_file(file).args(["--list", "-z"]))?.split_terminator('\0').map(entry).collect())
}

/// A name before the `@` of an SSH address is no secret.
fn without_login(text: &str) -> String {
    let mut kept = String::new();
    let mut rest = text;
    while let Some((scheme, after)) = rest.split_once("://") {
        kept.extend([scheme, "://"]);
        let authority = after.split(['/', ' ']).next().unwrap_or_default();
        let login_end = authority.rfind('@').filter(|_| !scheme.ends_with("ssh"));
        rest = &after[login_end.map_or(0, |at| at + 1)..];
    }
    kept + rest
}

pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// For any file of settings that has one to a line.
pub fn lines_without_credentials(text: &str) -> String {
    text.split_inclusive('\n').filter(|line| !names_a_secret(key_of(line))).map(without_login).collect()
}

fn key_of(line: &str) -> &str {
    line.trim_start().split(['=', '>', ' ']).next().unwrap_or_default()
}

/// A quick test, which most configs fail.
pub fn has_credentials(file: &Path) -> bool {
    std::fs::read_to_string(file)
        .is_ok_and(|text| text.contains("[credential") || lines_without_credentials(&text) != text)
}

fn is_secret((key, _): &&Entry) -> bool {
    key.starts_with("credential.") || names_a_secret(key.rsplit('.').next().unwrap_or_default())
}

fn written_without_credentials(entries: &[Entry]) -> String {
    let quoted = |text: &str| without_login(text).replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let mut text = String::new();
    for (key, value) in entries.iter().filter(|entry| !is_secret(entry)) {
        let Some((group, name)) = key.rsplit_once('.') else { continue };
        match group.split_once('.') {
            Some((section, subsection)) => text += &format!("[{section} \"{}\"]\n", quoted(subsection)),
            None => text += &format!("[{group}]\n"),
        }
        text += &format!("\t{name} = \"{}\"\n", quoted(value));
    }
    text
}

/// Makes `copy` what a command sees of a repository's config.
pub fn copy_without_credentials(config: &Path, copy: &Path) -> io::Result<()> {
    keep_copy(copy, &written_without_credentials(&entries_of(config)?))
}

/// Takes over what git has written to the lock of a config that the command sees as `shown`. The error completes
/// "a command may not".
pub fn apply_change(config: &Path, shown: &Path, lock: &Path, scratch: &Path) -> Result<(), String> {
    let failed = |error: io::Error| format!("change {} ({error})", config.display());
    if !lock.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
        return Err(failed(io::ErrorKind::InvalidInput.into()));
    }
    let old = entries_of(shown).map_err(failed)?;
    let new = entries_of(lock).map_err(failed)?;
    let removed: Vec<&Entry> = old.iter().filter(|entry| !new.contains(entry)).collect();
    let added: Vec<&Entry> = new.iter().filter(|entry| !old.contains(entry)).collect();
    if let Some((key, _)) = removed.iter().chain(&added).find(|entry| !may_change(entry, &old)) {
        return Err(format!("change git's setting {key}, as it decides what runs, or where a push goes"));
    }
    // Each entry is set by itself, so that nothing else in the lock, and no later change to it, gets through.
    let apply = || {
        std::fs::write(scratch, std::fs::read(config)?)?;
        for (key, value) in removed {
            git(on_file(scratch).args(["--fixed-value", "--unset-all", "--", key, value]))?;
        }
        for (key, value) in added {
            git(on_file(scratch).args(["--add", "--", key, value]))?;
        }
        overwrite(config, &std::fs::read(scratch)?)?;
        if shown != config {
            copy_without_credentials(config, shown)?;
        }
        std::fs::remove_file(lock)
    };
    let applied = apply();
    let _ = std::fs::remove_file(scratch);
    applied.map_err(failed)
}

fn may_change((key, value): &Entry, old: &[Entry]) -> bool {
    let Some((group, name)) = key.rsplit_once('.') else { return false };
    // `ext::` and its kin have git run a helper.
    let is_plain_value = !value.contains("::") && !value.starts_with('-');
    let is_new_remote = || old.iter().all(|(own, _)| *own != format!("{group}.url"));
    match (group.split('.').next(), name) {
        (Some("branch"), "description" | "pushremote") => is_plain_value,
        (Some("remote"), "url") => is_plain_value && is_new_remote(),
        (Some("core"), "worktree" | "bare") | (Some("extensions"), _) => false,
        _ => is_plain_value && is_plain_key(name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn settings_keep_their_mirrors_and_lose_their_logins() {
        let text =
            "registry=https://me:secret@mirror/npm/\n//mirror/:_authToken=abc\n  <password>a</password>\nfund=false\n";
        assert_eq!(lines_without_credentials(text), "registry=https://mirror/npm/\nfund=false\n");
        assert_eq!(without_login("ssh://git@host/a@b"), "ssh://git@host/a@b");
        assert_eq!(without_login("https://a:b@one/x https://c@two/@y"), "https://one/x https://two/@y");
    }

    fn setting() -> impl Strategy<Value = String> {
        seeded::text(&["\"", "\\", "\n", "\t", " ", "[core]", "]", "#", ";", "=", ".", "a"], 8)
    }

    proptest! {
        #![proptest_config(seeded::config(40))]

        #[test]
        fn each_address_on_a_line_loses_its_login(
            addresses in prop::collection::vec(("https?|ssh", "[a-c:@é]{1,6}", "[a-c.]{1,4}(/[a@]{0,3})?"), 0..5),
        ) {
            let mut text = String::new();
            let mut expected = String::new();
            for (scheme, login, rest) in addresses {
                let whole = format!("{scheme}://{login}@{rest} ");
                text += &whole;
                expected += &if scheme.ends_with("ssh") { whole } else { format!("{scheme}://{rest} ") };
            }
            prop_assert_eq!(without_login(&text), expected);
        }

        #[test]
        fn git_reads_back_the_entries_that_were_written(
            pairs in prop::collection::vec((setting(), setting()), 0..5),
        ) {
            let mut entries: Vec<Entry> = Vec::new();
            for (name, value) in pairs {
                entries.push((format!("remote.{}.url", name.replace(['\0', '\n'], "")), value.replace('\0', "")));
            }
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(file.path(), written_without_credentials(&entries)).unwrap();
            prop_assert_eq!(entries_of(file.path()).unwrap(), entries);
        }
    }
}
