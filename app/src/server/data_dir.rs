//! The folder that holds one workspace's store, and the locks that say which servers use it.

use anyhow::{Context, anyhow, ensure};
use etcetera::BaseStrategy;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use support::{digest, random_text, write_private};
use workspace::real_path;

pub const TOKEN_VARIABLE: &str = "CODUMENTOR_TOKEN";

/// Written now and then while a turn runs.
pub const ALIVE_FILE: &str = "alive";

/// It is there once the store is in PostgreSQL.
const SHARED_MARK: &str = "in-postgresql";

const DOOR_FILE: &str = "server.json";

/// How the command line reaches a running server. Whoever can read the data folder is the owner.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Door {
    pub url: String,
    /// It signs in as the owner until the server stops.
    pub key: String,
    pub has_pages: bool,
}

const MAX_SEATS: usize = 64;

/// Servers that share a data folder each have a number, for what none can share. One that is alone has 0.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Seat(pub usize);

impl Seat {
    /// Its own part of a folder.
    pub fn within(self, folder: &Path) -> PathBuf {
        if self.0 == 0 { folder.to_owned() } else { folder.join("seats").join(self.0.to_string()) }
    }

    /// `None` if another process has it.
    fn try_take(self, data: &Path) -> io::Result<Option<File>> {
        fs::create_dir_all(self.within(data))?;
        let lock = File::create(self.within(data).join("lock"))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(lock)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

fn known_seats(data: &Path) -> impl Iterator<Item = Seat> {
    (0..MAX_SEATS).map(Seat).take_while(|seat| seat.within(data).exists())
}

/// Those whose server has stopped, each with what keeps a new one from it meanwhile. Blocks.
pub(super) fn vacant_seats(data: &Path) -> impl Iterator<Item = (Seat, File)> {
    known_seats(data).filter_map(|seat| Some((seat, seat.try_take(data).ok()??)))
}

#[derive(Clone)]
pub struct DataDir {
    path: PathBuf,
    shared: PathBuf,
    pub seat: Seat,
    lock: Option<Arc<File>>,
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
        Ok(Self { path, shared, seat: Seat::default(), lock: None })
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
        let Some(lock) = self.seat.try_take(&self.path).map_err(|error| self.unusable(&error))? else {
            return Ok(false);
        };
        self.lock = Some(Arc::new(lock));
        let _ = fs::remove_file(self.own_path().join(DOOR_FILE));
        Ok(true)
    }

    /// Takes the first seat that is free.
    pub fn share(mut self) -> anyhow::Result<Self> {
        while !self.try_lock()? {
            self.seat.0 += 1;
            ensure!(self.seat.0 < MAX_SEATS, "At most {MAX_SEATS} servers can share {}.", self.path.display());
        }
        Ok(self)
    }

    /// Of any of the servers that share it.
    pub fn any_door(&self) -> Option<Door> {
        let mut taken = known_seats(&self.path).filter(|seat| matches!(seat.try_take(&self.path), Ok(None)));
        taken.find_map(|seat| Self { seat, ..self.clone() }.door())
    }

    /// The part that is this server's alone.
    pub fn own_path(&self) -> PathBuf {
        self.seat.within(&self.path)
    }

    pub(super) fn note_shared(&self) -> anyhow::Result<()> {
        fs::write(self.path.join(SHARED_MARK), "").map_err(|error| self.unusable(&error))
    }

    /// A forgotten variable would else bring an outdated SQLite store back into use.
    pub(super) fn check_unshared(&self) -> anyhow::Result<()> {
        let mark = self.path.join(SHARED_MARK);
        ensure!(
            !mark.exists(),
            "This data folder's store is in PostgreSQL; set store.url, or to go back to SQLite delete {}.",
            mark.display()
        );
        Ok(())
    }

    /// A secret that is the same for all who have this folder.
    pub(super) fn shared_key(&self) -> anyhow::Result<String> {
        self.secret("shared-key")
    }

    /// Of two servers that start together, the first one's stays.
    fn secret(&self, name: &str) -> anyhow::Result<String> {
        let path = self.path.join(name);
        let read = || fs::read_to_string(&path).ok().map(|own| own.trim().to_owned()).filter(|own| !own.is_empty());
        if let Some(kept) = read() {
            return Ok(kept);
        }
        let make = || {
            let lock = File::create(self.path.join("secrets.lock"))?;
            lock.lock()?;
            let secret = read().unwrap_or_else(|| random_text(32));
            write_private(&path, secret.as_bytes()).map(|()| secret)
        };
        make().map_err(|error| self.unusable(&error))
    }

    /// On a full disk the command line finds no server, and says so. It is not flushed, as it dies with the process.
    pub fn post_door(&self, door: &Door) {
        let file = File::options().write(true).create_new(true).mode(0o600).open(self.own_path().join(DOOR_FILE));
        let _ = file.and_then(|mut file| file.write_all(&serde_json::to_vec(door)?));
    }

    /// Of the server that has the lock. `None` while it is starting, or if the lock's holder is no server.
    pub fn door(&self) -> Option<Door> {
        serde_json::from_slice(&fs::read(self.own_path().join(DOOR_FILE)).ok()?).ok()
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
        let given = std::env::var(TOKEN_VARIABLE).unwrap_or_default();
        if given.trim().is_empty() { self.secret("token") } else { Ok(given.trim().to_owned()) }
    }
}

pub(super) fn default_root() -> anyhow::Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().context("There is no home folder; set HOME or pass --data-dir.")?;
    Ok(folders.data_dir().join("codumentor"))
}
