//! Which files are worth a copy. What a tool can make again is not, unless git tracks it.

use foldhash::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use workspace::{Ignores, Tracked, Workspace, looks_secret};

/// Folders that hold nothing of anyone's own, wherever they are.
const CACHES: &str = "node_modules __pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .gradle \
    .next .nuxt .svelte-kit .turbo .parcel-cache .vite .angular .nyc_output .dart_tool .zig-cache .stack-work";
/// Names of build output, which count only where they are ignored.
const OUTPUTS: &str = "target build dist obj _build .build coverage htmlcov .cache cmake-build-debug zig-out \
    vendor Pods bower_components";
/// A file of this name says that its folder is a cache.
const CACHE_MARKER: &str = "CACHEDIR.TAG";
const ENVIRONMENT_MARKER: &str = "pyvenv.cfg";
/// What is at the top of a Python environment. One that holds anything else is someone's folder too.
const ENVIRONMENT: &str = "pyvenv.cfg bin lib lib64 include share etc man .gitignore .lock";
/// These too count only where they are ignored, but for the first.
const COMPILED: &str = "pyc o a so d class tsbuildinfo gcda gcno profraw";
const CACHE_FILES: &str = ".coverage .eslintcache .stylelintcache .DS_Store";
const DATABASES: &str = "db sqlite sqlite3 duckdb db-wal sqlite-wal sqlite3-wal";

#[derive(Clone, PartialEq)]
enum Kind {
    Own,
    /// In this ignored folder.
    Ignored(Arc<str>),
    Output,
    Cache,
    Git,
}

pub struct Worth {
    workspace: Arc<Workspace>,
    ignores: Ignores,
    tracked: Option<Arc<Tracked>>,
    folders: HashMap<PathBuf, Kind>,
}

fn is_among(names: &str, name: Option<&OsStr>) -> bool {
    name.is_some_and(|name| names.split_ascii_whitespace().any(|known| known == name))
}

/// Whether programs take turns at writing it, each keeping what the others wrote.
pub fn is_shared_by_programs(real: &Path) -> bool {
    let ending = real.extension().and_then(OsStr::to_str).and_then(|ending| ending.split('-').next()).map(OsStr::new);
    is_among(DATABASES, ending) || is_among("log pid", ending)
}

fn is_environment(folder: &Path) -> bool {
    let is_part = |entry: std::fs::DirEntry| is_among(ENVIRONMENT, Some(&entry.file_name()));
    folder.read_dir().is_ok_and(|entries| entries.flatten().all(is_part))
}

impl Worth {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self { ignores: Ignores::new(&workspace), tracked: None, folders: HashMap::default(), workspace }
    }

    /// A quick test that spares a look at the file itself, which most of a build's writes pass.
    pub fn is_in_cache(&mut self, real: &Path) -> bool {
        match self.kind_of(real.parent().unwrap_or(real)) {
            Kind::Git => true,
            Kind::Cache => !self.is_tracked(real),
            _ => false,
        }
    }

    /// `None` if it is worth no copy. Otherwise the ignored folder whose room it shares, or nothing for the rest.
    pub fn group_of(&mut self, real: &Path, is_folder: bool) -> Option<Arc<str>> {
        if real.ends_with(".git") || self.workspace.is_private(real) {
            return None;
        }
        let kind = self.kind_of(if is_folder { real } else { real.parent()? });
        let is_precious = !is_folder && (looks_secret(real) || is_among(DATABASES, real.extension()));
        let group = match kind {
            Kind::Git => return None,
            Kind::Cache => None,
            _ if is_precious => Some("".into()),
            Kind::Output => None,
            _ if !is_folder && self.is_made_by_a_tool(real, &kind) => None,
            Kind::Ignored(folder) => Some(folder),
            Kind::Own => Some("".into()),
        };
        if group.as_deref() != Some("") && !is_folder && self.is_tracked(real) {
            return Some("".into());
        }
        group
    }

    /// Takes note of a new file, which may say what its folder is.
    pub fn notice(&mut self, real: &Path) {
        let Some(folder) = real.parent() else { return };
        if real.ends_with(CACHE_MARKER) || (real.ends_with(ENVIRONMENT_MARKER) && is_environment(folder)) {
            self.give_up(folder);
        }
    }

    /// From now on, takes the folder for a cache.
    pub fn give_up(&mut self, folder: &Path) {
        if folder != self.workspace.root() {
            self.folders.retain(|known, _| !known.starts_with(folder));
            self.folders.insert(folder.to_owned(), Kind::Cache);
        }
    }

    fn is_made_by_a_tool(&mut self, real: &Path, around: &Kind) -> bool {
        // SQLite makes this index again whenever it is missing.
        let is_shared_memory = real
            .to_str()
            .and_then(|path| path.strip_suffix("-shm"))
            .is_some_and(|database| Path::new(database).exists());
        if is_shared_memory
            || is_among(CACHE_FILES, real.file_name())
            || real.extension().is_some_and(|ending| ending == "pyc")
        {
            return true;
        }
        is_among(COMPILED, real.extension()) && (*around != Kind::Own || self.ignores.matches(real, false))
    }

    fn is_tracked(&mut self, real: &Path) -> bool {
        self.tracked.get_or_insert_with(|| self.workspace.tracked()).contains(real)
    }

    fn kind_of(&mut self, folder: &Path) -> Kind {
        if let Some(kind) = self.folders.get(folder) {
            return kind.clone();
        }
        let Some(parent) = folder.parent().filter(|parent| parent.starts_with(self.workspace.root())) else {
            return Kind::Own;
        };
        let name = folder.file_name();
        let kind = match self.kind_of(parent) {
            around @ (Kind::Git | Kind::Cache) => around,
            _ if folder.ends_with(".git") => Kind::Git,
            _ if is_among(CACHES, name) || folder.extension().is_some_and(|ending| ending == "egg-info") => Kind::Cache,
            _ if folder.join(CACHE_MARKER).exists() => Kind::Cache,
            _ if folder.join(ENVIRONMENT_MARKER).exists() && is_environment(folder) => Kind::Cache,
            Kind::Output => Kind::Output,
            Kind::Own if !self.ignores.matches(folder, true) => Kind::Own,
            _ if is_among(OUTPUTS, name) => Kind::Output,
            Kind::Own => Kind::Ignored(self.workspace.found(folder.to_owned()).shown().into()),
            ignored => ignored,
        };
        self.folders.insert(folder.to_owned(), kind.clone());
        kind
    }
}
