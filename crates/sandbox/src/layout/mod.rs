//! Which paths a command may write, only read, or not open at all, whatever enforces it.

mod git;

use super::Scratch;
use super::protected::{Arrival, is_own_config, takes_effect};
use super::sentry::is_socket;
use super::surroundings::{Surroundings, in_home, real_if_there};
use approvals::{Exposure, Policy};
use rules::{Rule, RuleKind};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use support::expand_home;
use workspace::{Watch, Workspace};

/// In the home folder. They stay hidden where the folder around them can be read.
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
    /// A folder that could not be searched for secrets.
    Unlisted,
    Denied,
}

/// Whether a mount keeps a command from changing a path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cover {
    None,
    Holds,
    /// There was one, but its file has been replaced from outside.
    Lost,
}

/// An inode's number may be used again at once.
type Identity = Option<(u64, Option<SystemTime>)>;

fn identity(path: &Path) -> Identity {
    path.symlink_metadata().ok().map(|metadata| (metadata.ino(), metadata.created().ok()))
}

pub struct Layout {
    pub(super) workspace: PathBuf,
    /// Where the command sees it: at the project's own path, which installed packages and build caches have in them.
    pub(super) seen_at: PathBuf,
    /// The server's folders that the workspace lies in. They look empty, but for what it needs of them.
    pub(super) walls: Vec<PathBuf>,
    pub(super) temporary: PathBuf,
    /// It knows how full the disk was before the command.
    scratch: Scratch,
    pub network: bool,
    /// What would be writable in the checkout and its repository is then not.
    pub is_read_only: bool,
    /// These are sorted, so a folder comes before what is in it. A writable folder also cannot be renamed.
    pub(super) writable: BTreeSet<PathBuf>,
    pub(super) read_only: BTreeSet<PathBuf>,
    pub(super) hidden: BTreeMap<PathBuf, Hidden>,
    /// Protected files that do not exist, so that nothing can be mounted over them.
    pub(super) forbidden: Vec<PathBuf>,
    /// The repositories and configs that were there before the command.
    pub(super) known_protected: BTreeSet<PathBuf>,
    pub(super) surroundings: Surroundings,
    /// What is readable besides: the rest of the workspace's repository, and what rules allow.
    pub(super) granted: BTreeSet<PathBuf>,
    /// Secret-looking files that the user let this command read.
    pub(super) revealed: Vec<PathBuf>,
    pub(super) git_folders: BTreeSet<PathBuf>,
    pub(super) git_configs: BTreeSet<PathBuf>,
    pub(super) git_settings: Vec<(&'static str, String)>,
    /// For some of what is hidden or read-only, the file that the command sees in its place.
    pub(super) stand_ins: BTreeMap<PathBuf, PathBuf>,
    /// For those files. It is made when the first is needed.
    pub(super) own_folder: PathBuf,
    /// The Unix sockets in the workspace, and those of them that the conversation has made.
    sockets: Vec<PathBuf>,
    pub(super) own_sockets: Vec<PathBuf>,
    pub(super) made_at: SystemTime,
    /// The server's own data and config.
    private: Vec<PathBuf>,
    /// For as long as someone holds this, the next layout is made without a look at each folder.
    pub watch: Option<Arc<Watch>>,
    /// What is hidden or read-only in a writable folder.
    covered: Vec<(PathBuf, Identity)>,
}

/// `starts_with` for paths that are normalised, at a fraction of its cost. It runs for each write of a command.
fn is_within(path: &Path, top: &Path) -> bool {
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(top.as_os_str().as_encoded_bytes());
    rest.is_some_and(|rest| matches!(rest.first(), None | Some(b'/')))
}

impl Layout {
    pub(super) fn bare(workspace: &Workspace, surroundings: Surroundings, temporary: PathBuf) -> Self {
        let cargo_homes = surroundings.readable.iter().filter(|path| path.ends_with(".cargo")).cloned();
        let cargo_homes = cargo_homes.chain(std::env::var_os("CARGO_HOME").map(PathBuf::from));
        let cargo_logins = cargo_homes.flat_map(|home| [home.join("credentials"), home.join("credentials.toml")]);
        let (walls, private): (Vec<PathBuf>, Vec<PathBuf>) =
            workspace.private().iter().cloned().partition(|path| workspace.root().starts_with(path));
        let denied = private.iter().map(|path| (path.clone(), Hidden::Denied));
        let hidden = in_home(CREDENTIALS).chain(cargo_logins).map(|path| (path, Hidden::Secret)).chain(denied);
        let hidden = hidden.filter_map(|(path, why)| Some((real_if_there(&path)?, why)));
        Self {
            hidden: hidden.filter(|(path, _)| !workspace.root().starts_with(path)).collect(),
            writable: BTreeSet::from([workspace.root().to_owned()]),
            workspace: workspace.root().to_owned(),
            seen_at: workspace.seen_at().to_owned(),
            walls,
            read_only: BTreeSet::new(),
            forbidden: Vec::new(),
            known_protected: BTreeSet::new(),
            granted: surroundings.projects.clone(),
            revealed: Vec::new(),
            git_folders: BTreeSet::new(),
            git_configs: BTreeSet::new(),
            git_settings: Vec::new(),
            stand_ins: BTreeMap::new(),
            own_folder: temporary.with_file_name(format!("command-{}", support::random_text(16))),
            sockets: Vec::new(),
            own_sockets: Vec::new(),
            made_at: SystemTime::now(),
            private,
            watch: None,
            covered: Vec::new(),
            network: false,
            is_read_only: false,
            scratch: Scratch::new(temporary.clone()),
            surroundings,
            temporary,
        }
    }

    /// Where the command finds one of the host's paths.
    pub(super) fn seen<'a>(&self, real: &'a Path) -> Cow<'a, Path> {
        workspace::moved(real, &self.workspace, &self.seen_at)
    }

    /// Whether it is a file of the project's own folder, which a separate checkout is mounted over.
    pub(super) fn is_shadowed(&self, real: &Path) -> bool {
        self.seen_at != self.workspace && real.starts_with(&self.seen_at)
    }

    /// Whether a mount keeps the command from changing this path in the workspace.
    pub fn covers(&self, real: &Path) -> bool {
        self.cover_of(real) == Cover::Holds
    }

    pub(super) fn cover_of(&self, real: &Path) -> Cover {
        let mut covers = self.covered.iter().filter(|(covered, _)| is_within(real, covered)).peekable();
        if covers.peek().is_none() {
            return Cover::None;
        }
        if covers.any(|(covered, then)| identity(covered) == *then) { Cover::Holds } else { Cover::Lost }
    }

    /// Whether it is someone's own file, and not the system's or a toolchain's.
    pub(super) fn is_judged(&self, real: &Path) -> bool {
        let is_in = |top: &PathBuf| is_within(real, top);
        self.writable.iter().chain(&self.granted).any(is_in) && !self.private.iter().any(is_in)
    }

    /// Whether the host's file is at this path in the sandbox, even if it is then covered.
    pub(super) fn shows(&self, real: &Path) -> bool {
        let is_shown = self.writable.iter().chain(&self.granted).any(|top| real.starts_with(top));
        (is_shown || self.surroundings.shows(real)) && !self.is_shadowed(real)
    }

    /// The folders in which no read needs judging.
    pub fn system_folders(&self) -> Vec<PathBuf> {
        let holds_judged = |folder: &Path| {
            self.writable.iter().chain(&self.granted).chain([&self.seen_at]).any(|own| own.starts_with(folder))
        };
        let around = &self.surroundings;
        let named = around.links.iter().filter(|(_, real)| around.readable.contains(*real)).map(|(link, _)| link);
        let caches = around.caches.iter().map(|cache| &cache.seen_at);
        around.readable.iter().chain(named).chain(caches).filter(|folder| !holds_judged(folder)).cloned().collect()
    }

    /// The host's sockets that a command could reach.
    pub(super) fn foreign_sockets(&self) -> Vec<PathBuf> {
        let table = std::fs::read_to_string("/proc/net/unix").unwrap_or_default();
        let listed = table.lines().filter_map(|line| Path::new(&line[line.find(" /")? + 1..]).canonicalize().ok());
        let all: BTreeSet<PathBuf> = listed.chain(self.sockets.iter().cloned()).collect();
        all.into_iter().filter(|path| is_socket(path) && !self.own_sockets.contains(path)).collect()
    }

    /// What a command that started with this layout can reach, and one with `fresh` could not.
    pub fn excess_over(&self, fresh: &Self, is_heard: bool) -> Option<PathBuf> {
        let revoked = self.granted.iter().filter(|path| !fresh.shows(path));
        let is_open = |path: &&PathBuf| match self.cover_of(path) {
            _ if is_heard && self.is_judged(path) => false,
            Cover::None => self.shows(path) && !self.hidden.contains_key(*path) && !self.read_only.contains(*path),
            cover => cover == Cover::Lost,
        };
        revoked.chain(fresh.hidden.keys().chain(&fresh.read_only).filter(is_open)).next().cloned()
    }

    /// A file whose mount has been lost.
    pub fn uncovered(&self) -> Option<PathBuf> {
        self.covered
            .iter()
            .find(|(path, then)| identity(path).is_some_and(|now| Some(now) != *then))
            .map(|(path, _)| path.clone())
    }

    /// Whether the command must not put this there, as it would decide what runs outside the sandbox.
    pub fn forbids(&self, real: &Path, arrival: Arrival) -> bool {
        self.forbidden.iter().any(|forbidden| is_within(real, forbidden)) || takes_effect(real, arrival)
    }

    pub fn scratch(&self) -> Scratch {
        self.scratch.clone()
    }

    /// What the owner's Read rules allow outside the workspace. A mount cannot follow a wildcard.
    pub(super) fn add_allowed(&mut self, policy: &Policy) {
        for path in policy.readable_paths().iter().chain(&self.revealed.clone()).filter(|path| path.exists()) {
            let real = self.surroundings.reach(path);
            let tops = if real == Path::new("/") {
                real.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
            } else {
                vec![real]
            };
            for top in
                tops.iter().filter(|top| !["/tmp", "/proc", "/dev", "/run"].iter().any(|own| *top == Path::new(own)))
            {
                let real = self.surroundings.reach(top);
                self.surroundings.copies.remove(&real);
                self.granted.insert(real);
            }
        }
        self.granted.retain(|path| !self.walls.iter().chain([&self.workspace]).any(|top| path.starts_with(top)));
        let is_granted = |path: &PathBuf| self.granted.iter().any(|top| path.starts_with(top));
        self.surroundings.emptied.retain(|path| !is_granted(path));
        self.surroundings.throwaway.retain(|path| !is_granted(path));
    }

    fn protect(&mut self, path: PathBuf) {
        match real_if_there(&path) {
            Some(real) => drop(self.read_only.insert(real)),
            None if path.is_symlink() => {}
            None => self.forbidden.push(path),
        }
    }

    pub(super) fn add_restrictions(&mut self, policy: &Policy, found: Vec<PathBuf>) {
        for path in found {
            if is_socket(&path) {
                self.sockets.push(path);
                continue;
            }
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
                Exposure::Secret if self.revealed.contains(&real) => continue,
                Exposure::ReadOnly => drop(self.read_only.insert(real.clone())),
                Exposure::Secret if is_unlisted => drop(self.hidden.entry(real.clone()).or_insert(Hidden::Unlisted)),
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

    /// What is granted is too large to search, and is left to the journal's listener. But a monorepo's own secrets lie
    /// just above the workspace, and a project's at its top.
    pub(super) fn add_secrets_above(&mut self, policy: &Policy) {
        let above = self.workspace.ancestors().skip(1).map(Path::to_owned).chain(std::env::home_dir());
        let folders = above.filter(|folder| self.shows(folder)).chain(self.granted.clone());
        let entries =
            folders.flat_map(|folder| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
        let is_withheld = |path: &PathBuf| {
            policy.may_restrict(path)
                && path.is_file()
                && matches!(policy.exposure(path, false), Exposure::Secret | Exposure::Denied)
        };
        let withheld = entries.filter(is_withheld).collect();
        self.add_restrictions(policy, withheld);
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
        let is_in_writable = |path: &&PathBuf| path.ancestors().any(|above| self.writable.contains(above));
        let covered = self.hidden.keys().chain(&self.read_only).filter(is_in_writable);
        self.covered = covered.map(|path| (path.clone(), identity(path))).collect();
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
