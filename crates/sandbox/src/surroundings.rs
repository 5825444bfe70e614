//! What a command sees outside its checkout: the system, toolchains, their settings, and caches of the project's own.

use super::environment;
use super::git_config::{self, GlobalConfig};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use support::{digest, expand_home};

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix /gnu /snap /home/linuxbrew \
    /run/current-system /var/lib/dpkg /var/lib/rpm /var/lib/ca-certificates /var/cache/fontconfig /etc/resolv.conf";
/// In the home folder.
const TOOLCHAINS: &str = ".cargo .rustup .pyenv .nvm .volta .fnm .asdf .rbenv .rvm .gem .sdkman .bun .deno .dotnet \
    .ghcup .opam .juliaup .nix-profile .local/bin .local/lib .local/pipx .local/share/fnm .local/share/mise \
    .local/share/pipx .local/share/pnpm .local/share/uv/python .local/share/uv/tools .local/share/fonts .config/mise \
    .config/git/ignore .config/git/attributes .tool-versions .python-version go/bin miniconda3 miniforge3 anaconda3";
/// These name mirrors, and may have logins for them.
const SETTINGS: &str = ".npmrc .yarnrc .yarnrc.yml .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml \
    .config/go/env .cargo/config.toml .m2/settings.xml .gradle/gradle.properties";
/// Chromium and Go will not start unless they can write here.
const THROWAWAY: [&str; 3] = [".config", ".local/state", ".pki"];
/// Each has the host's downloads below what the project adds.
const CACHES: &str = ".cargo/registry .cargo/git .npm/_cacache .cache/pip .cache/uv .cache/yarn .cache/pnpm \
    .cache/node .cache/node-gyp .cache/ms-playwright .cache/puppeteer .cache/Cypress .cache/pypoetry \
    .cache/pre-commit .cache/deno go/pkg .m2/repository .gradle/caches .gradle/wrapper .local/share/pnpm/store \
    .bun/install/cache .yarn/berry .nuget/packages Library/Caches/pip Library/Caches/go-build Library/Caches/Yarn";
/// Those that have to be there before the first download, each with the program that needs it.
const FIRST_CACHES: [(&str, &str); 9] = [
    (".cache", "sh"),
    (".npm", "npm"),
    (".cargo/registry", "cargo"),
    (".cargo/git", "cargo"),
    ("go/pkg", "go"),
    (".m2/repository", "mvn"),
    (".gradle", "java"),
    (".local/share/pnpm/store", "pnpm"),
    (".nuget", "dotnet"),
];
/// Variables that move a cache, each with its place under the variable's folder.
const CACHE_VARIABLES: [(&str, &str); 10] = [
    ("CARGO_HOME", "registry"),
    ("CARGO_HOME", "git"),
    ("CARGO_TARGET_DIR", ""),
    ("GOPATH", "pkg"),
    ("GOMODCACHE", ""),
    ("GOCACHE", ""),
    ("GRADLE_USER_HOME", "caches"),
    ("NPM_CONFIG_CACHE", ""),
    ("PIP_CACHE_DIR", ""),
    ("UV_CACHE_DIR", ""),
];
/// What these name is no toolchain.
const OTHER_VARIABLES: [&str; 8] =
    ["HOME", "PATH", "TMPDIR", "SSH_AUTH_SOCK", "GNUPGHOME", "GIT_CONFIG_GLOBAL", "GOPATH", "GRADLE_USER_HOME"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Cache {
    pub seen_at: PathBuf,
    /// In the data folder. All that commands write to the cache is there.
    pub own: PathBuf,
    pub is_layered: bool,
}

/// Paths are real. `links` lead there from the names that programs know.
#[derive(Default)]
pub struct Surroundings {
    pub readable: BTreeSet<PathBuf>,
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Folders of the system in which the workspace has neighbours.
    pub emptied: BTreeSet<PathBuf>,
    /// What `PYTHONPATH` and its kin name besides toolchains. These may be someone's projects, with their secrets.
    pub projects: BTreeSet<PathBuf>,
    /// Folders whose content ends with the command.
    pub throwaway: BTreeSet<PathBuf>,
    pub caches: Vec<Cache>,
    /// Files of settings, each with its copy that has no credentials.
    pub copies: BTreeMap<PathBuf, PathBuf>,
    /// Those that were found to be no links. Most paths start alike, and each command has over a hundred.
    plain: HashSet<PathBuf>,
    real_home: PathBuf,
}

/// Most that are asked for are absent, which one call finds out. Resolving takes a call for each name on the way.
pub fn real_if_there(path: &Path) -> Option<PathBuf> {
    path.exists().then(|| path.canonicalize().ok()).flatten()
}

pub fn in_home(list: &str) -> impl Iterator<Item = PathBuf> {
    list.split_whitespace().map(|path| expand_home(&Path::new("~").join(path)))
}

impl Surroundings {
    /// Enough to start a shell.
    pub fn system(workspace: &Path) -> Self {
        let home = expand_home(Path::new("~"));
        let mut around = Self { real_home: home.canonicalize().unwrap_or(home), ..Self::default() };
        for path in SYSTEM.split_whitespace() {
            around.add_readable(Path::new(path));
        }
        if let Some(parent) = workspace.parent().filter(|parent| parent.iter().count() > 2 || *parent == "/opt")
            && around.readable.iter().any(|system| parent.starts_with(system))
            && parent != "/usr/local"
        {
            around.readable.remove(parent);
            around.emptied.insert(parent.to_owned());
        }
        for folder in std::env::var_os("PATH").iter().flat_map(std::env::split_paths) {
            around.add_toolchain(&installation_of(&folder), workspace);
            around.add_toolchain(&folder, workspace);
        }
        around
    }

    /// `folder` is the sandbox's own, and `extra_caches` are `sandbox.writable`.
    pub fn whole(workspace: &Path, folder: &Path, extra_caches: &[PathBuf], git: &GlobalConfig) -> Self {
        let mut around = Self::system(workspace);
        let is_toolchains = |name: &str| !OTHER_VARIABLES.contains(&name) && !name.starts_with("XDG_");
        let variables = environment::for_command(std::env::vars_os(), &[]);
        let values = variables.iter().filter(|(name, _)| is_toolchains(&name.to_string_lossy()));
        let (search_paths, homes): (Vec<_>, Vec<_>) =
            values.partition(|(name, _)| name.to_string_lossy().ends_with("PATH"));
        let named = homes.into_iter().flat_map(|(_, value)| std::env::split_paths(value));
        for path in in_home(TOOLCHAINS).chain(named).chain(git.named_files.iter().cloned()) {
            around.add_toolchain(&path, workspace);
        }
        for path in search_paths.into_iter().flat_map(|(_, value)| std::env::split_paths(value)) {
            let unseen = path.canonicalize().ok().filter(|real| !around.shows(real));
            around.add_toolchain(&path, workspace);
            around.projects.extend(unseen.and_then(|real| around.readable.take(&real)));
        }
        for file in in_home(SETTINGS) {
            around.add_settings(&file, folder);
        }
        for path in THROWAWAY.into_iter().flat_map(in_home) {
            let real = around.reach(&path);
            around.throwaway.insert(real);
        }
        around.add_caches(folder, extra_caches);
        let config = around.reach(&git_config::global_file());
        around.copies.insert(config, git.copy.clone());
        // In a workspace that is the home folder, all of these are the workspace's own files.
        let is_outside = |path: &PathBuf| !path.starts_with(workspace);
        around.readable.retain(is_outside);
        around.throwaway.retain(is_outside);
        around.copies.retain(|path, _| is_outside(path));
        around.caches.retain(|cache| is_outside(&cache.seen_at) && !workspace.starts_with(&cache.seen_at));
        around
    }

    /// Whether a command finds the host's file at this real path.
    pub fn shows(&self, real: &Path) -> bool {
        let is_cache = |path: &Path| self.caches.iter().any(|cache| cache.seen_at == path && cache.is_layered);
        let decides = |path: &&Path| self.readable.contains(*path) || self.emptied.contains(*path) || is_cache(path);
        real.ancestors().find(decides).is_some_and(|path| !self.emptied.contains(path))
    }

    /// Gives the real path, and notes the links on the way there.
    pub fn reach(&mut self, named: &Path) -> PathBuf {
        let mut real = PathBuf::new();
        for part in named.components() {
            real.push(part);
            if part == std::path::Component::ParentDir {
                real = real.canonicalize().unwrap_or(real);
            } else if self.plain.contains(&real) {
                continue;
            } else if let Some(target) = real.is_symlink().then(|| real.canonicalize().ok()).flatten() {
                self.links.insert(std::mem::replace(&mut real, target.clone()), target);
            } else {
                self.plain.insert(real.clone());
            }
        }
        real
    }

    fn add_readable(&mut self, path: &Path) {
        if path.is_absolute() && path.exists() {
            let real = self.reach(path);
            self.readable.insert(real);
        }
    }

    /// A folder that holds the home folder or the workspace holds more than a toolchain.
    fn add_toolchain(&mut self, path: &Path, workspace: &Path) {
        let Some(real) = path.is_absolute().then(|| real_if_there(path)).flatten() else { return };
        let holds_more = workspace.starts_with(&real) || self.real_home.starts_with(&real);
        if !holds_more && real != Path::new("/tmp") && !["/dev", "/proc"].iter().any(|own| real.starts_with(own)) {
            self.add_readable(path);
        }
    }

    fn add_settings(&mut self, file: &Path, folder: &Path) {
        let Ok(text) = std::fs::read_to_string(file) else { return };
        let real = self.reach(file);
        let clean = super::build_settings::without_credentials(file, &text);
        let copy = folder.join("settings").join(&digest(real.as_os_str().as_encoded_bytes())[..16]);
        if clean == text {
            self.readable.insert(real);
        } else if git_config::keep_copy(&copy, &clean).is_ok() {
            self.copies.insert(real, copy);
        }
    }

    fn add_caches(&mut self, folder: &Path, extra: &[PathBuf]) {
        let is_installed = |program: &str| which::which(program).is_ok();
        let first = FIRST_CACHES.into_iter().filter(|(_, program)| is_installed(program));
        let variable = |name: &str| std::env::var_os(name).or_else(|| std::env::var_os(name.to_lowercase()));
        let moved =
            CACHE_VARIABLES.into_iter().filter_map(|(name, within)| Some(Path::new(&variable(name)?).join(within)));
        let mut is_layered: BTreeMap<PathBuf, bool> = first
            .flat_map(|(path, _)| in_home(path))
            .chain(variable("XDG_CACHE_HOME").map(PathBuf::from))
            .map(|path| (path, false))
            .collect();
        for path in in_home(CACHES).filter(|path| path.is_dir()).chain(moved).chain(extra.iter().cloned()) {
            is_layered.insert(path.clone(), path.is_dir());
        }
        for (path, is_layered) in is_layered.into_iter().filter(|(path, _)| path.is_absolute()) {
            let seen_at = self.reach(&path);
            let name = seen_at.file_name().unwrap_or_default().to_string_lossy();
            let own =
                folder.join("caches").join(format!("{name}-{}", &digest(seen_at.as_os_str().as_encoded_bytes())[..8]));
            // Inside a toolchain's folder, which is read-only, there has to be a folder to mount it on.
            if self.shows(&seen_at) {
                let _ = std::fs::create_dir(&seen_at);
            }
            self.clear_mount_point(&seen_at);
            if own.is_dir() || std::fs::create_dir_all(&own).is_ok() {
                self.caches.push(Cache { seen_at, own, is_layered });
            }
        }
    }

    /// In a cache that holds another, a command may have put a link where that one is to be mounted.
    fn clear_mount_point(&self, seen_at: &Path) {
        for cache in &self.caches {
            let mut place = cache.own.clone();
            for part in seen_at.strip_prefix(&cache.seen_at).into_iter().flatten() {
                place.push(part);
                if place.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir()) {
                    let _ = std::fs::remove_file(&place);
                }
            }
        }
    }
}

/// The folder that a folder of programs was installed with, unless that looks like someone's project.
fn installation_of(programs: &Path) -> PathBuf {
    let Some(parent) = programs.parent() else { return programs.to_owned() };
    let name = parent.file_name().unwrap_or_default().to_string_lossy();
    let is_for_programs = ["bin", "sbin", "shims", "condabin"].iter().any(|own| programs.ends_with(own));
    let has_libraries = ["lib", "libexec", "conda-meta"].iter().any(|own| parent.join(own).is_dir());
    let is_installation = name.starts_with('.') || (has_libraries && !parent.join(".git").exists());
    if is_for_programs && is_installation && name != ".local" { parent.to_owned() } else { programs.to_owned() }
}
