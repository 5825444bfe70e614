//! The folder that holds one workspace's store, and the lock that keeps it to one server.

use anyhow::{Context, anyhow, ensure};
use etcetera::BaseStrategy;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use support::{digest, random_text, write_private};
use workspace::real_path;

pub const TOKEN_VARIABLE: &str = "CODUMENTOR_TOKEN";

/// Written now and then while a turn runs.
pub const ALIVE_FILE: &str = "alive";

const DOOR_FILE: &str = "server.json";

/// How the command line reaches a running server. Whoever can read the data folder is the owner.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Door {
    pub url: String,
    /// It signs in as the owner until the server stops.
    pub key: String,
    pub has_pages: bool,
}

pub struct DataDir {
    path: PathBuf,
    shared: PathBuf,
    lock: Option<File>,
}

impl DataDir {
    /// Where the data of `workspace` is. Touches nothing.
    pub fn locate(workspace: &Path, given: Option<&Path>) -> anyhow::Result<Self> {
        let (path, shared) = if let Some(given) = given {
            let path = real_path(&std::path::absolute(given)?)?;
            (path.clone(), path)
        } else {
            let shared = real_path(&default_root()?)?;
            let name = workspace.file_name().unwrap_or_default().to_string_lossy();
            let unique = &digest(workspace.as_os_str().as_encoded_bytes())[..12];
            (shared.join("workspaces").join(format!("{name}-{unique}")), shared)
        };
        ensure!(
            !path.starts_with(workspace) && !workspace.starts_with(&shared),
            "The data folder {} and the workspace {} overlap; \
             start in a repository, or pass --workspace or --data-dir.",
            path.display(),
            workspace.display()
        );
        Ok(Self { path, shared, lock: None })
    }

    pub fn create(&self) -> anyhow::Result<()> {
        let created = fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.path);
        created.map_err(|error| self.unusable(&error))
    }

    pub fn lock(mut self) -> anyhow::Result<Self> {
        ensure!(
            self.try_lock()?,
            "Another Codumentor is already using {}; use that one, stop it, or pass another --data-dir.",
            self.path.display()
        );
        Ok(self)
    }

    /// False if another process has it.
    pub fn try_lock(&mut self) -> anyhow::Result<bool> {
        self.create()?;
        let lock = File::create(self.path.join("lock")).map_err(|error| self.unusable(&error))?;
        match lock.try_lock() {
            Ok(()) => self.lock = Some(lock),
            Err(TryLockError::WouldBlock) => return Ok(false),
            Err(TryLockError::Error(error)) => return Err(self.unusable(&error)),
        }
        let _ = fs::remove_file(self.path.join(DOOR_FILE));
        Ok(true)
    }

    /// On a full disk the command line finds no server, and says so. It is not flushed, as it dies with the process.
    pub fn post_door(&self, door: &Door) {
        let file = File::options().write(true).create_new(true).mode(0o600).open(self.path.join(DOOR_FILE));
        let _ = file.and_then(|mut file| file.write_all(&serde_json::to_vec(door)?));
    }

    /// Of the server that has the lock. `None` while it is starting, or if the lock's holder is no server.
    pub fn door(&self) -> Option<Door> {
        serde_json::from_slice(&fs::read(self.path.join(DOOR_FILE)).ok()?).ok()
    }

    fn unusable(&self, error: &io::Error) -> anyhow::Error {
        anyhow!("The data folder {} cannot be written ({error}); pass another with --data-dir.", self.path.display())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// For what all workspaces share: saved models and downloads.
    pub fn shared(&self) -> &Path {
        &self.shared
    }

    /// Tells this server's cookie and browser storage from another's on the same host.
    pub fn instance(&self) -> String {
        digest(self.path.as_os_str().as_encoded_bytes())[..10].to_owned()
    }

    pub fn owner_token(&self) -> anyhow::Result<String> {
        let path = self.path.join("token");
        let kept = std::env::var(TOKEN_VARIABLE).into_iter().chain(fs::read_to_string(&path));
        if let Some(token) = kept.map(|token| token.trim().to_owned()).find(|token| !token.is_empty()) {
            return Ok(token);
        }
        let token = random_text(32);
        write_private(&path, token.as_bytes()).map_err(|error| self.unusable(&error))?;
        Ok(token)
    }
}

pub(super) fn default_root() -> anyhow::Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().context("There is no home folder; set HOME or pass --data-dir.")?;
    Ok(folders.data_dir().join("codumentor"))
}
