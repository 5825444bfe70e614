//! Which files decide what runs outside the sandbox, where a command has made them.

use std::path::{Path, PathBuf};

/// What making, cloning and committing write to a repository's config. None of them names a program.
const PLAIN_GIT_KEYS: &str = "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode \
    symlinks objectformat refstorage worktree name email url fetch remote merge rebase promisor partialclonefilter \
    tagopt active autocrlf safecrlf eol quotepath defaultbranch gpgsign mirror prune sparse sparsecheckout \
    sparsecheckoutcone worktreeconfig";
const GIT_CONFIGS: [&str; 2] = ["config", "config.worktree"];
const MAX_CONFIG_BYTES: u64 = 100_000;

/// What is about to appear at a path.
#[derive(Clone, Copy)]
pub enum Arrival<'a> {
    Folder,
    /// The file that is now at this other path.
    Moved(&'a Path),
    /// A link, or a file whose content is still to be written.
    Unseen,
}

/// Whether git would take the folder itself for a repository, and obey a `config` in it.
pub(super) fn is_git_folder(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).symlink_metadata().is_ok();
    has("HEAD") && (has("commondir") || (has("objects") && has("refs")))
}

pub(super) fn is_own_config(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(workspace::CONFIG_FILE_NAME))
}

/// Whether it would be in force as soon as it is there.
pub(super) fn takes_effect(path: &Path, arrival: Arrival) -> bool {
    let is_in_repository = |path: &Path| path.parent().is_some_and(|git| git.ends_with(".git") || is_git_folder(git));
    let is_config = GIT_CONFIGS.iter().any(|name| path.ends_with(name)) && is_in_repository(path);
    let is_hooks = |path: &Path| path.ends_with("hooks") && is_in_repository(path);
    match arrival {
        Arrival::Folder => false,
        Arrival::Moved(file) if is_config => !is_plain_config(file),
        _ => {
            let is_hook = path.parent().is_some_and(is_hooks) && !is_sample(path);
            is_own_config(path) || is_config || is_hooks(path) || is_hook
        }
    }
}

fn is_sample(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "sample")
}

fn small_text(file: &Path) -> Option<String> {
    let metadata = file.symlink_metadata().ok()?;
    if !metadata.is_file() || metadata.len() > MAX_CONFIG_BYTES {
        return None;
    }
    std::fs::read_to_string(file).ok()
}

/// For the last part of a key.
pub(super) fn is_plain_key(name: &str) -> bool {
    PLAIN_GIT_KEYS.split_whitespace().any(|plain| plain.eq_ignore_ascii_case(name))
}

fn is_plain_config(file: &Path) -> bool {
    let is_plain = |line: &str| {
        let is_section = line.starts_with('[') && line.find(']') == Some(line.len() - 1);
        let key = line.split('=').next().unwrap_or_default().trim();
        line.is_empty() || is_section || is_plain_key(key)
    };
    small_text(file).is_some_and(|text| text.lines().map(str::trim).all(is_plain))
}

/// The git folder that a `.git` file names, if that is a submodule's or a worktree's.
pub(super) fn inner_git_folder(pointer: &Path) -> Option<PathBuf> {
    let text = small_text(pointer)?;
    let folder = pointer.parent()?.join(text.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    let is_inner = folder.ancestors().any(|above| above.ends_with(".git/modules") || above.ends_with(".git/worktrees"));
    (is_inner && folder.is_dir()).then_some(folder)
}

/// Whatever in a git folder could have git run a program. Some of it may not exist.
pub(super) fn runnable_parts(git: &Path) -> Vec<PathBuf> {
    let mut parts: Vec<PathBuf> = GIT_CONFIGS.iter().map(|name| git.join(name)).collect();
    parts.retain(|config| !is_plain_config(config));
    let hooks = git.join("hooks");
    let has_only_samples = hooks.read_dir().is_ok_and(|entries| entries.flatten().all(|hook| is_sample(&hook.path())));
    if hooks.is_symlink() || !has_only_samples {
        parts.push(hooks);
    }
    // A worktree takes its settings from the repository that holds it.
    let common = git.join("commondir");
    let is_worktree = git.parent().is_some_and(|parent| parent.ends_with(".git/worktrees"));
    if !is_worktree || small_text(&common).is_none_or(|text| text.trim() != "../..") {
        parts.push(common);
    }
    parts
}
