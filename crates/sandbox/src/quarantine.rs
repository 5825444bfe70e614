//! Protected files that did not exist, and so could not be covered, are set aside if a command makes them.

use super::Layout;
use super::layout::is_git_folder;
use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// What `git init`, `git remote add` and setting one's name write. None of them names a program.
const PLAIN_GIT_KEYS: &str = "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode \
    symlinks objectformat name email url fetch remote merge";

impl Layout {
    /// Gives a notice for each.
    pub fn quarantine(&self) -> Vec<String> {
        // A command can make a folder read-only or unlistable, to keep what it has planted there.
        let mut folders: Vec<&Path> = vec![&self.workspace];
        folders.extend(self.forbidden.iter().filter_map(|path| path.parent()));
        folders.extend(self.unmade_git.as_deref());
        let _unlocked: Vec<Unlocked> = folders.into_iter().filter_map(Unlocked::new).collect();
        let mut planted = self.forbidden.clone();
        if let Some(git) = &self.unmade_git {
            planted.extend(runnable_parts(git));
        }
        if !self.was_git_folder && is_git_folder(&self.workspace) {
            planted.push(self.workspace.join("HEAD"));
        }
        planted.into_iter().filter_map(set_aside).collect()
    }
}

/// A folder that its owner has full access to for as long as this lives.
struct Unlocked(PathBuf, Permissions);

impl Unlocked {
    fn new(folder: &Path) -> Option<Self> {
        let metadata = folder.symlink_metadata().ok()?;
        if !metadata.is_dir() || metadata.mode() & 0o700 == 0o700 {
            return None;
        }
        std::fs::set_permissions(folder, Permissions::from_mode(metadata.mode() | 0o700)).ok()?;
        Some(Self(folder.to_owned(), metadata.permissions()))
    }
}

impl Drop for Unlocked {
    fn drop(&mut self) {
        let _ = std::fs::set_permissions(&self.0, self.1.clone());
    }
}

fn set_aside(path: PathBuf) -> Option<String> {
    path.symlink_metadata().ok()?;
    let aside = path.with_added_extension(format!("blocked-{}", support::random_text(4)));
    let outcome = match std::fs::rename(&path, &aside) {
        Ok(()) => format!("so it was renamed to {}", aside.display()),
        Err(error) => format!("but it could not be renamed ({error}). Tell the user to remove it"),
    };
    Some(format!("[Sandbox: a command may not create {}, {outcome}.]", path.display()))
}

/// Whatever could have git run a program in a new repository.
fn runnable_parts(git: &Path) -> Vec<PathBuf> {
    if git.is_symlink() || !git.is_dir() {
        return vec![git.to_owned()];
    }
    let is_plain = |line: &str| {
        let is_section = line.starts_with('[') && line.find(']') == Some(line.len() - 1);
        let key = line.split('=').next().unwrap_or_default().trim();
        line.is_empty() || is_section || PLAIN_GIT_KEYS.split_whitespace().any(|plain| plain == key)
    };
    let config = git.join("config");
    let hooks = git.join("hooks");
    let has_plain_config = config.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() < 100_000)
        && std::fs::read_to_string(&config).is_ok_and(|text| text.lines().map(str::trim).all(is_plain));
    let is_sample = |entry: std::fs::DirEntry| entry.path().extension().is_some_and(|ending| ending == "sample");
    let has_only_samples =
        !hooks.is_symlink() && hooks.read_dir().is_ok_and(|entries| entries.flatten().all(is_sample));
    [(!has_plain_config).then_some(config), (!has_only_samples).then_some(hooks), Some(git.join("commondir"))]
        .into_iter()
        .flatten()
        .collect()
}
