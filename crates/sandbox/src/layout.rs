//! Which paths a command may write, only read, or not open at all, whatever enforces it.

use super::Scratch;
use super::protected::{Arrival, is_git_folder, is_own_config, takes_effect};
use approvals::{Exposure, Policy};
use rules::{Rule, RuleKind};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use support::expand_home;
use workspace::Workspace;

/// Downloads only: never a toolchain's programs or settings.
const CACHES: &str = ".cargo/registry .cargo/git .npm/_cacache .npm/_logs .cache/pip .cache/uv .cache/yarn .cache/pnpm \
    .cache/go-build go/pkg/mod .m2/repository .gradle/caches .local/share/pnpm/store .bun/install/cache \
    Library/Caches/pip Library/Caches/go-build Library/Caches/Yarn";
const CREDENTIALS: &str = ".ssh .gnupg .aws .azure .kube .docker .password-store .netrc .git-credentials .pgpass \
    .pypirc .cargo/credentials .cargo/credentials.toml .config/gh .config/gcloud .config/git/credentials \
    .cache/huggingface/token .local/share/keyrings .mozilla .config/google-chrome .config/chromium .bash_history \
    .zsh_history Library/Keychains .codex/auth.json .claude/.credentials.json .local/share/opencode/auth.json \
    .terraform.d/credentials.tfrc.json";
/// Each restricted file takes a mount, and each mount slows the next. Past the first, whole folders stand in for them.
const MANY_MOUNTS: usize = 200;
const MAX_MOUNTS: usize = 1500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hidden {
    /// Secret-looking, or a credential: approval can uncover it.
    Secret,
    Denied,
}

pub struct Layout {
    pub(super) workspace: PathBuf,
    pub(super) temporary: PathBuf,
    pub network: bool,
    /// These are sorted, so a folder comes before what is in it. A writable folder also cannot be renamed.
    pub(super) writable: BTreeSet<PathBuf>,
    pub(super) read_only: BTreeSet<PathBuf>,
    pub(super) hidden: BTreeMap<PathBuf, Hidden>,
    /// Protected files that do not exist, so that nothing can be mounted over them.
    pub(super) forbidden: Vec<PathBuf>,
    /// The repositories and configs that were there before the command.
    pub(super) known_protected: BTreeSet<PathBuf>,
    /// What is hidden or read-only in the workspace.
    covered: Vec<PathBuf>,
}

/// `starts_with` for paths that are normalised, at a fraction of its cost. It runs for each write of a command.
fn is_within(path: &Path, top: &Path) -> bool {
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(top.as_os_str().as_encoded_bytes());
    rest.is_some_and(|rest| matches!(rest.first(), None | Some(b'/')))
}

fn in_home(list: &str) -> impl Iterator<Item = PathBuf> {
    list.split_whitespace().map(|path| expand_home(&Path::new("~").join(path)))
}

impl Layout {
    pub(super) fn bare(workspace: &Workspace, temporary: PathBuf) -> Self {
        let private = workspace.private().iter().map(|path| (path.clone(), Hidden::Denied));
        let hidden = in_home(CREDENTIALS).map(|path| (path, Hidden::Secret)).chain(private);
        let hidden = hidden.filter_map(|(path, why)| Some((path.canonicalize().ok()?, why)));
        Self {
            hidden: hidden.filter(|(path, _)| !workspace.root().starts_with(path)).collect(),
            writable: BTreeSet::from([workspace.root().to_owned()]),
            workspace: workspace.root().to_owned(),
            read_only: BTreeSet::new(),
            forbidden: Vec::new(),
            known_protected: BTreeSet::new(),
            covered: Vec::new(),
            network: false,
            temporary,
        }
    }

    /// Whether a mount keeps the command from changing this path in the workspace.
    pub fn covers(&self, real: &Path) -> bool {
        self.covered.iter().any(|covered| is_within(real, covered))
    }

    /// Whether the command must not put this there, as it would decide what runs outside the sandbox.
    pub fn forbids(&self, real: &Path, arrival: Arrival) -> bool {
        self.forbidden.iter().any(|forbidden| is_within(real, forbidden)) || takes_effect(real, arrival)
    }

    pub fn scratch(&self) -> Scratch {
        Scratch::new(self.temporary.clone())
    }

    pub(super) fn add_caches(&mut self) {
        let cargo = std::env::var_os("CARGO_HOME").map(PathBuf::from);
        for cache in in_home(CACHES).chain(cargo.iter().flat_map(|home| [home.join("registry"), home.join("git")])) {
            // A toolchain that has downloaded nothing yet could not make its cache from inside.
            if cache
                .parent()
                .is_some_and(|parent| (parent.ends_with(".cargo") || parent.ends_with(".npm")) && parent.exists())
            {
                let _ = std::fs::create_dir(&cache);
            }
            self.writable.extend(cache.canonicalize());
        }
    }

    /// For anyone but the owner. Dotted names stay, since toolchains live there.
    pub(super) fn hide_home(&mut self) {
        let programs: Vec<PathBuf> = std::env::var_os("PATH").iter().flat_map(std::env::split_paths).collect();
        let entries = std::env::home_dir().and_then(|home| home.read_dir().ok()).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
            let Ok(path) = entry.path().canonicalize() else { continue };
            let is_needed = path.starts_with(&self.workspace)
                || self.writable.iter().chain(&programs).any(|needed| needed.starts_with(&path));
            if !is_needed {
                self.hidden.insert(path, Hidden::Denied);
            }
        }
    }

    pub(super) fn add_git(&mut self, workspace: &Workspace) {
        self.protect(self.workspace.join(workspace::CONFIG_FILE_NAME));
        for plugins in workspace.protected().iter().filter(|folder| folder.starts_with(workspace.root())) {
            self.protect(plugins.clone());
            let folders_above = plugins.ancestors().skip(1);
            let in_workspace = folders_above.filter(|above| above.starts_with(workspace.root()) && above.is_dir());
            self.writable.extend(in_workspace.map(Path::to_owned));
        }
        if is_git_folder(&self.workspace) {
            self.known_protected.insert(self.workspace.clone());
        }
        let own_git = self.workspace.join(".git");
        if own_git.symlink_metadata().is_ok() {
            self.known_protected.insert(own_git);
        }
        let Some(git) = workspace.git_folders() else { return };
        if !git.top.join(".git").is_dir() {
            self.protect(git.top.join(".git"));
        }
        self.add_git_folder(&git.common);
    }

    /// Commits may be made, but nothing that git would later run.
    fn add_git_folder(&mut self, folder: &Path) {
        self.writable.insert(folder.to_owned());
        self.known_protected.insert(folder.to_owned());
        for name in ["hooks", "config", "config.worktree", "commondir"] {
            self.protect(folder.join(name));
        }
        let mut inner = vec![folder.join("worktrees"), folder.join("modules")];
        while let Some(parent) = inner.pop() {
            let entries = parent.read_dir().into_iter().flatten().flatten();
            for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
                self.writable.insert(parent.clone());
                if entry.path().join("HEAD").is_file() {
                    self.add_git_folder(&entry.path())
                } else {
                    inner.push(entry.path())
                }
            }
        }
    }

    fn protect(&mut self, path: PathBuf) {
        match path.canonicalize() {
            Ok(real) => drop(self.read_only.insert(real)),
            Err(_) if path.is_symlink() => {}
            Err(_) => self.forbidden.push(path),
        }
    }

    pub(super) fn add_restrictions(&mut self, policy: &Policy, found: Vec<PathBuf>, revealed: &[PathBuf]) {
        for path in found {
            if path.ends_with(".git") || is_own_config(&path) {
                self.known_protected.insert(path.clone());
            }
            // A link's name counts, and its target is what must be covered.
            let Ok(real) = path.canonicalize() else { continue };
            if path.ends_with(".git") && path.parent() != Some(&self.workspace) && real == path {
                if real.is_dir() { self.add_git_folder(&real) } else { self.protect(real.clone()) }
            }
            if is_own_config(&path) && real.is_file() {
                self.read_only.insert(real.clone());
            }
            let is_unlisted = real == path && real.is_dir() && real.read_dir().is_err();
            match if is_unlisted { Exposure::Secret } else { policy.exposure(&path, real.is_dir()) } {
                Exposure::Open => continue,
                _ if self.workspace.starts_with(&real) => continue,
                Exposure::Secret if revealed.contains(&real) => continue,
                Exposure::ReadOnly => drop(self.read_only.insert(real.clone())),
                Exposure::Secret => drop(self.hidden.entry(real.clone()).or_insert(Hidden::Secret)),
                Exposure::Denied => drop(self.hidden.insert(real.clone(), Hidden::Denied)),
            }
            if policy.is_denied_by_place(&path) || real != path {
                let above = [&path, &real].into_iter().flat_map(|path| path.ancestors().skip(1));
                self.writable.extend(above.filter(|folder| folder.starts_with(&self.workspace)).map(Path::to_owned));
            }
        }
        self.hidden.extend(denied_outside(&policy.path_denials(), &self.workspace).map(|path| (path, Hidden::Denied)));
    }

    /// The whole disk cannot be searched, but a monorepo's or the home folder's own secrets lie just above.
    pub(super) fn add_secrets_above(&mut self, policy: &Policy, revealed: &[PathBuf]) {
        let folders = self.workspace.ancestors().skip(1).map(Path::to_owned).chain(std::env::home_dir());
        let entries =
            folders.flat_map(|folder| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
        let is_withheld = |path: &PathBuf| {
            policy.may_restrict(path)
                && path.is_file()
                && matches!(policy.exposure(path, false), Exposure::Secret | Exposure::Denied)
        };
        self.add_restrictions(policy, entries.filter(is_withheld).collect(), revealed);
    }

    pub(super) fn limit_mounts(&mut self) -> std::io::Result<()> {
        if self.hidden.len() + self.read_only.len() > MANY_MOUNTS {
            let restricted = self.hidden.keys().chain(&self.read_only).filter_map(|path| path.parent());
            let folders: BTreeSet<PathBuf> = restricted
                .filter(|folder| folder.starts_with(&self.workspace) && *folder != self.workspace)
                .map(Path::to_owned)
                .collect();
            for folder in folders.into_iter().rev() {
                let within: Vec<PathBuf> = folder.read_dir()?.flatten().map(|entry| entry.path()).collect();
                if within.iter().all(|path| self.hidden.get(path) == Some(&Hidden::Denied)) {
                    for path in &within {
                        self.hidden.remove(path);
                    }
                    self.hidden.insert(folder, Hidden::Denied);
                } else if within.iter().all(|path| self.read_only.contains(path)) {
                    for path in &within {
                        self.read_only.remove(path);
                    }
                    self.read_only.insert(folder);
                }
            }
        }
        let covered = self.hidden.keys().chain(&self.read_only).filter(|path| path.starts_with(&self.workspace));
        self.covered = covered.cloned().collect();
        match self.hidden.len() + self.read_only.len() + self.writable.len() {
            ..=MAX_MOUNTS => Ok(()),
            count => Err(std::io::Error::other(format!(
                "{count} separate files are denied or secret-looking, and the sandbox covers at most {MAX_MOUNTS}. \
                 The user has to deny their folder instead, as in Read(logs/**)"
            ))),
        }
    }
}

/// What Read rules with an absolute pattern deny: for one with wildcards, the folder before them.
fn denied_outside(rules: &[Rule], workspace: &Path) -> impl Iterator<Item = PathBuf> {
    let patterns = rules.iter().filter(|rule| rule.kind() == RuleKind::Read).filter_map(Rule::specifier);
    let fixed_part = |pattern: &str| -> PathBuf {
        let names = pattern.split('/').take_while(|name| !name.contains(['*', '?', '[', '{']));
        expand_home(Path::new(&names.collect::<Vec<_>>().join("/")))
    };
    let paths =
        patterns.filter(|pattern| pattern.starts_with(['/', '~'])).map(fixed_part).filter(|path| path.is_absolute());
    let outside = |path: &PathBuf| !path.starts_with(workspace) && !workspace.starts_with(path);
    paths.filter_map(|path| path.canonicalize().ok()).filter(outside).collect::<Vec<_>>().into_iter()
}
