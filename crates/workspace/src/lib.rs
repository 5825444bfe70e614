//! The repository. A path from a model or a page becomes a [`WorkspacePath`] here, is judged as
//! one, and is opened as one.

pub mod diff;
mod disk;
mod git;
mod ignores;
mod index;
mod names;
mod search;
mod secrets;
pub mod text;
mod watch;

pub use disk::{Entry, FOLDER_MODE, is_folder_mode, remove_partial_files};
pub use git::{Tracked, inert_git, unfinished_operation, without_filters};
pub use ignores::Ignores;
pub use names::as_typed;
pub use search::Found;
pub use secrets::{is_template, looks_secret};
pub use watch::{Change, Watch};

use ignore::WalkBuilder;
use protocol::{ATTACHMENTS_ROOT, LOCAL_ROOT};
use std::borrow::Cow;
use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};
use support::expand_home;

/// The config file that a workspace may bring, which decides what runs and so is protected.
pub const CONFIG_FILE_NAME: &str = "codumentor.yaml";

pub struct Workspace {
    root: PathBuf,
    /// For a separate checkout: the project's own path, at which commands see this one.
    seen_at: Option<PathBuf>,
    private: Vec<PathBuf>,
    /// Plugin folders: what is in them runs outside the sandbox.
    protected: Vec<PathBuf>,
    tracked: git::TrackedCache,
    index: index::Index,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Disk,
    /// By name; empty for the list of all.
    Attachment(String),
    /// Within the folder on the user's computer.
    Local(String),
}

/// A path both as it was named and as it resolves.
#[derive(Clone, Debug)]
pub struct WorkspacePath {
    named: PathBuf,
    real: PathBuf,
    shown: String,
    origin: Origin,
    is_scratch: bool,
}

impl WorkspacePath {
    /// Whether it is in the folder that is /tmp to the conversation's commands.
    pub fn is_scratch(&self) -> bool {
        self.is_scratch
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Absolute and normalised, with its links not followed.
    pub fn named(&self) -> &Path {
        &self.named
    }

    /// Absolute, without links.
    pub fn real(&self) -> &Path {
        &self.real
    }

    /// The real path, relative to the workspace where it is inside.
    pub fn shown(&self) -> &str {
        &self.shown
    }
}

impl Workspace {
    /// `private` is the server's own data and config, which no tool may touch.
    pub fn new(root: PathBuf, private: Vec<PathBuf>) -> Self {
        let private = private.iter().filter_map(|path| real_path(path).ok()).collect();
        Self {
            root,
            seen_at: None,
            private,
            protected: Vec::new(),
            tracked: git::TrackedCache::default(),
            index: index::Index::default(),
        }
    }

    pub fn protecting(self, folders: &[PathBuf]) -> Self {
        Self { protected: folders.iter().filter_map(|folder| real_path(folder).ok()).collect(), ..self }
    }

    /// Paths under `project` then mean this workspace's files.
    pub fn standing_in_for(self, project: &Path) -> Self {
        Self { seen_at: Some(project.to_owned()), ..self }
    }

    pub fn is_separate(&self) -> bool {
        self.seen_at.is_some()
    }

    /// Its root, as commands see it.
    pub fn seen_at(&self) -> &Path {
        self.seen_at.as_deref().unwrap_or(&self.root)
    }

    pub fn as_seen<'a>(&self, real: &'a Path) -> Cow<'a, Path> {
        moved(real, &self.root, self.seen_at())
    }

    fn as_real<'a>(&self, seen: &'a Path) -> Cow<'a, Path> {
        moved(seen, self.seen_at(), &self.root)
    }

    pub fn protected(&self) -> &[PathBuf] {
        &self.protected
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn name(&self) -> String {
        self.seen_at().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn private(&self) -> &[PathBuf] {
        &self.private
    }

    /// /proc counts, as it holds the server's environment, and so its keys.
    pub fn is_private(&self, real: &Path) -> bool {
        let is_environment = real.starts_with("/proc") && real.ends_with("environ");
        // A workspace that the server has made lies within its data.
        let is_own =
            |private: &Path| self.root.starts_with(private) && self.root != private && real.starts_with(&self.root);
        is_environment || self.private.iter().any(|private| real.starts_with(private) && !is_own(private))
    }

    pub fn resolve(&self, path: &str) -> io::Result<WorkspacePath> {
        let (root, within) = path.split_once('/').unwrap_or((path, ""));
        if root != LOCAL_ROOT && root != ATTACHMENTS_ROOT {
            return self.resolve_from(&self.root, &expand_home(Path::new(path)));
        }
        let names: Vec<&str> = within.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        if names.contains(&"..") || path.contains(['\\', '\0']) || path.len() > 4096 {
            return Err(io::Error::other(format!(
                "under {root} it must be plain names, with / between them and no “..”"
            )));
        }
        let within = names.join("/");
        let shown = [&[root], &names[..]].concat().join("/");
        // Named as if it were in the workspace, so that deny rules hold for it as they do there.
        let named = self.root.join(&within);
        let real = self.root.join(&shown);
        Ok(WorkspacePath {
            named,
            real,
            shown,
            origin: if root == LOCAL_ROOT { Origin::Local(within) } else { Origin::Attachment(within) },
            is_scratch: false,
        })
    }

    pub fn resolve_from(&self, folder: &Path, path: &Path) -> io::Result<WorkspacePath> {
        let mut joined = self.as_real(&folder.join(path)).into_owned();
        if self.is_separate() && !normalise(&joined).starts_with(&self.root) {
            joined = self.as_real(&normalise(&self.as_seen(&joined))).into_owned();
        }
        if joined.as_os_str().len() > 4096 || joined.as_os_str().as_encoded_bytes().contains(&0) {
            return Err(io::Error::other("it is over 4096 bytes long, or holds a NUL"));
        }
        let mut real = real_path(&joined)?;
        // A link may name the project's own path.
        if let Cow::Owned(own) = self.as_real(&real) {
            real = real_path(&own)?;
        }
        Ok(WorkspacePath {
            named: normalise(&joined),
            shown: self.show(&real),
            real,
            origin: Origin::Disk,
            is_scratch: false,
        })
    }

    /// What a path under /tmp is to commands whose /tmp is the folder `scratch`. `None` where it means the host's
    /// file: if that is there and they have made none by that name, or if a link leads out of their folder.
    pub fn in_scratch(&self, path: &str, scratch: &Path) -> Option<WorkspacePath> {
        let named = normalise(Path::new(path));
        let within = named.strip_prefix("/tmp").ok()?;
        let top = within.iter().next()?;
        // An empty folder may be only a place to mount the host's on.
        let is_theirs = |own: &Path| own.is_file() || own.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        if self.root.starts_with(Path::new("/tmp").join(top))
            || (Path::new("/tmp").join(top).exists() && !is_theirs(&scratch.join(top)))
        {
            return None;
        }
        let real = real_path(&scratch.join(within)).ok()?;
        let shown = Path::new("/tmp").join(real.strip_prefix(scratch).ok()?).to_string_lossy().into_owned();
        Some(WorkspacePath { named, real, shown, origin: Origin::Disk, is_scratch: true })
    }

    /// A path from [`Self::walk`], which follows no links.
    pub fn found(&self, real: PathBuf) -> WorkspacePath {
        WorkspacePath { named: real.clone(), shown: self.show(&real), real, origin: Origin::Disk, is_scratch: false }
    }

    fn show(&self, real: &Path) -> String {
        match real.strip_prefix(&self.root) {
            Ok(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
            relative => relative.unwrap_or(real).to_string_lossy().into_owned(),
        }
    }

    /// What the ignore rules of git leave, dotfiles included. [`Self::search`] adds what is tracked all the same.
    pub fn walk(&self, from: &Path) -> WalkBuilder {
        let mut walk = WalkBuilder::new(from);
        // A folder that is no repository still has its .gitignore honoured. One that is must not
        // take rules from above itself, as git would not.
        let in_repository = from.ancestors().any(|folder| folder.join(".git").exists());
        walk.hidden(false).ignore(false).require_git(in_repository).filter_entry(|entry| entry.file_name() != ".git");
        walk
    }
}

/// The same path under `to`, if it is under `from`.
pub fn moved<'a>(path: &'a Path, from: &Path, to: &Path) -> Cow<'a, Path> {
    match path.strip_prefix(from) {
        Ok(within) if from != to => to.iter().chain(within).collect::<PathBuf>().into(),
        _ => path.into(),
    }
}

fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// Follows every link in an absolute path, dangling ones too, whether or not the file exists.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    if let Ok(real) = path.canonicalize() {
        return Ok(real);
    }
    let parts = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let mut real = PathBuf::new();
    let mut rest = parts(path);
    let mut links = 0;
    while let Some(part) = rest.pop() {
        real = normalise(&real.join(part));
        if let Ok(target) = real.read_link() {
            links += 1;
            if links > 40 {
                return Err(io::Error::other("its links form a loop"));
            }
            real.pop();
            rest.extend(parts(&target));
        }
    }
    Ok(real)
}
