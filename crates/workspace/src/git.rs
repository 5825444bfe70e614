//! What the workspace's own git repository says. Nothing here changes it.

use super::{Workspace, is_template, looks_secret};
use parking_lot::Mutex;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::SystemTime;

/// What `git add --intent-to-add` records, in SHA-1 and in SHA-256.
const EMPTY_BLOBS: [&str; 2] =
    ["e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813"];

/// As of one state of the index.
#[derive(Default)]
pub(super) struct TrackedCache(Mutex<Option<(IndexStamp, Arc<Tracked>)>>);

/// The files that git tracks.
#[derive(Default)]
pub struct Tracked {
    /// Hashes of their real paths, which take far less memory than the paths.
    all: HashSet<u64>,
    hasher: RandomState,
    /// Relative to the workspace, each with a NUL after it.
    names: Vec<u8>,

    /// Those that look secret, and the templates.
    secret_looking: HashSet<PathBuf>,
}

impl Tracked {
    /// Both are relative to the workspace.
    pub(super) fn under(&self, folder: &Path) -> impl Iterator<Item = &Path> {
        let start = folder.join("").into_os_string();
        let is_under = move |name: &&[u8]| !name.is_empty() && name.starts_with(start.as_bytes());
        let names = self.names.split(|byte| *byte == 0).filter(is_under).filter(|name| !name.starts_with(b"../"));
        names.map(|name| Path::new(OsStr::from_bytes(name)))
    }

    pub fn contains(&self, real: &Path) -> bool {
        !self.all.is_empty() && self.all.contains(&self.hasher.hash_one(real.as_os_str()))
    }
}

type IndexStamp = (SystemTime, u64);

pub struct GitFolders {
    /// Holds `.git`: the workspace or a folder above it.
    pub top: PathBuf,
    /// This worktree's.
    pub own: PathBuf,
    /// The one that all worktrees share.
    pub common: PathBuf,
}

/// The name of what git has stopped in the middle of, in a worktree's own git folder.
pub fn unfinished_operation(git_folder: &Path) -> Option<&'static str> {
    let marks = [
        ("MERGE_HEAD", "merge"),
        ("rebase-merge", "rebase"),
        ("rebase-apply", "rebase"),
        ("CHERRY_PICK_HEAD", "cherry-pick"),
        ("REVERT_HEAD", "revert"),
    ];
    marks.into_iter().find(|(mark, _)| git_folder.join(mark).exists()).map(|(_, name)| name)
}

/// Git in a folder, as the server runs it outside the sandbox: with no hook, monitor, pager or transport, each of which
/// a repository's config can name a program for. A command that reads the work tree needs [`without_filters`] too.
pub fn inert_git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    for setting in ["core.fsmonitor=false", "core.hooksPath=/dev/null", "core.quotePath=false", "color.ui=false"] {
        git.args(["-c", setting]);
    }
    git.args(["--no-optional-locks", "--no-pager"]);
    // A server that a hook of git's has started would inherit another repository.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_EXTERNAL_DIFF"] {
        git.env_remove(name);
    }
    // A partial clone fetches what it lacks.
    git.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "none").env("LC_ALL", "C");
    git.current_dir(folder).stdin(Stdio::null());
    git
}

/// The same with each filter switched off, which no one option does. `top` holds `.git`. Blocks.
pub fn without_filters(top: &Path) -> std::io::Result<Command> {
    let listed = inert_git(top).args(["config", "--name-only", "-z", "--get-regexp", r"^filter\."]).output()?;
    let keys: Vec<&[u8]> = listed.stdout.split(|byte| *byte == 0).filter(|key| !key.is_empty()).collect();
    let mut git = inert_git(top);
    git.env("GIT_WORK_TREE", top).env("GIT_CONFIG_COUNT", keys.len().to_string());
    for (number, key) in keys.into_iter().enumerate() {
        git.env(format!("GIT_CONFIG_KEY_{number}"), OsStr::from_bytes(key));
        git.env(format!("GIT_CONFIG_VALUE_{number}"), "");
    }
    Ok(git)
}

impl Workspace {
    pub fn git_folders(&self) -> Option<GitFolders> {
        let top = self.root.ancestors().find(|folder| folder.join(".git").exists())?.to_owned();
        let dot_git = top.join(".git");
        if dot_git.is_dir() {
            let own = dot_git.canonicalize().ok()?;
            return Some(GitFolders { top, common: own.clone(), own });
        }
        let pointed = |from: &Path, file: &Path, prefix: &str| {
            from.join(std::fs::read_to_string(file).ok()?.strip_prefix(prefix)?.trim()).canonicalize().ok()
        };
        let own = pointed(&top, &dot_git, "gitdir:").filter(|own| own.join("HEAD").is_file())?;
        let common = pointed(&own, &own.join("commondir"), "").filter(|common| own.starts_with(common));
        Some(GitFolders { top, common: common.unwrap_or_else(|| own.clone()), own })
    }

    /// The name of the branch that is checked out, or else the start of the commit's id.
    pub fn branch(&self) -> Option<String> {
        let head = self.git_folders()?.own.join("HEAD");
        let entry = self.found(head).entry_within(1000).ok()??;
        let head = std::str::from_utf8(&entry.bytes).ok()?.trim();
        head.strip_prefix("ref: refs/heads/").or_else(|| head.get(..7)).map(str::to_owned)
    }

    /// Every tracked file of the whole repository, relative to the workspace, and whether git has content for it.
    pub fn tracked_files(&self) -> Vec<(PathBuf, bool)> {
        let mut git = inert_git(&self.root);
        let listing =
            git.args(["ls-files", "--recurse-submodules", "--stage", "-z", ":/"]).output().map(|output| output.stdout);
        let entry = |line: &[u8]| {
            let (stage, path) = line.split_at(line.iter().position(|&byte| byte == b'\t')?);
            let blob = std::str::from_utf8(stage).ok()?.split(' ').nth(1)?;
            Some((PathBuf::from(OsStr::from_bytes(&path[1..])), !EMPTY_BLOBS.contains(&blob)))
        };
        listing.unwrap_or_default().split(|&byte| byte == 0).filter_map(entry).collect()
    }

    /// Whether git tracks a secret-looking file or a template. It knows no other names.
    pub fn tracks(&self, real: &Path) -> bool {
        self.tracked().secret_looking.contains(real)
    }

    /// Runs git if the index has changed since it was last asked.
    pub fn tracked(&self) -> Arc<Tracked> {
        let index = self.git_folders().and_then(|folders| folders.own.join("index").metadata().ok());
        let Some(stamp) = index.and_then(|index| Some((index.modified().ok()?, index.len()))) else {
            return Arc::default();
        };
        let mut cache = self.tracked.0.lock();
        if let Some((_, tracked)) = cache.as_ref().filter(|(cached, _)| *cached == stamp) {
            return tracked.clone();
        }
        let mut tracked = Tracked::default();
        for (path, has_content) in self.tracked_files() {
            tracked.names.extend(path.as_os_str().as_bytes().iter().chain(&[0]));
            let real = super::normalise(&self.root.join(&path));
            tracked.all.insert(tracked.hasher.hash_one(real.as_os_str()));
            // A command can mark a hidden file as tracked without reading it, but only as empty.
            let is_vouched_for = || has_content || real.metadata().is_ok_and(|file| file.len() == 0);
            if (looks_secret(&path) || is_template(&path)) && is_vouched_for() {
                tracked.secret_looking.insert(real);
            }
        }
        cache.insert((stamp, Arc::new(tracked))).1.clone()
    }
}
