//! Protected files that did not exist, and so could not be covered, are set aside if a command makes them. What to
//! look at is on disk while the command runs, so the next start does it if the server stops first.

use super::Layout;
use super::protected::{inner_git_folder, is_git_folder, is_own_config, runnable_parts};
use super::scan::Scanner;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// While a command runs, the server gives a sign of life more often than this.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

#[derive(Default, Serialize, Deserialize)]
pub struct Quarantine {
    #[serde(skip)]
    file: PathBuf,
    workspace: PathBuf,
    /// Each is set aside if it exists, unless it is a repository: of that, only what could run a program is.
    suspects: BTreeSet<PathBuf>,
    /// Folders that a command may have made into git folders.
    suspect_folders: BTreeSet<PathBuf>,
    /// The user's own, by path and by inode, as a command can move them and an editor can replace them.
    known_paths: BTreeSet<PathBuf>,
    known_inodes: BTreeSet<u64>,
    /// No journal says what the command makes, so the workspace has to be searched.
    is_unheard: bool,
    /// After a stop, what was made later than this is the user's.
    #[serde(skip)]
    ended_by: Option<SystemTime>,
}

impl Quarantine {
    pub(super) fn new(layout: &Layout, folder: &Path, is_heard: bool) -> Self {
        let known_paths = layout.known_protected.clone();
        let mut quarantine = Self {
            file: folder.join(support::random_text(12)),
            workspace: layout.workspace.clone(),
            known_inodes: known_paths.iter().filter_map(|path| inode(path)).collect(),
            known_paths,
            is_unheard: !is_heard,
            ..Self::default()
        };
        if !is_heard {
            quarantine.suspect_usual(layout);
        }
        quarantine
    }

    /// For just before an unheard command starts. A heard one is saved when there is first something to look at.
    pub fn begin(&self) -> io::Result<()> {
        self.save()
    }

    /// For a command that did not start after all.
    pub fn abandon(&self) {
        let _ = fs::remove_file(&self.file);
    }

    /// Whether this is the first config of a repository that the command is making. `cp -r`, `tar` and libgit2 write
    /// that in place, so it can only be judged afterwards.
    pub fn is_first_config(&self, path: &Path) -> bool {
        let is_new =
            |git: &Path| (self.suspects.contains(git) || self.suspect_folders.contains(git)) && !self.is_known(git);
        path.ends_with("config") && path.parent().is_some_and(is_new) && path.symlink_metadata().is_err()
    }

    pub fn is_known(&self, path: &Path) -> bool {
        self.known_paths.contains(path) || inode(path).is_some_and(|inode| self.known_inodes.contains(&inode))
    }

    /// Takes note of a new file or folder, if it may be the start of a repository.
    pub fn notice(&mut self, path: &Path) -> io::Result<()> {
        let is_news = match path.parent() {
            _ if path.ends_with(".git") => self.suspects.insert(path.to_owned()),
            Some(folder) if path.ends_with("HEAD") => self.suspect_folders.insert(folder.to_owned()),
            _ => false,
        };
        if is_news { self.save() } else { Ok(()) }
    }

    /// Gives a notice for each file that it sets aside. `found` is what a search finds now, if one is needed.
    pub(super) fn enforce_after(mut self, layout: &Layout, found: impl FnOnce() -> Vec<PathBuf>) -> Vec<String> {
        // A program can mislead the journal, so these are looked at whatever it heard.
        self.suspect_usual(layout);
        self.enforce(found)
    }

    /// Does it for each command that was running when the server stopped.
    pub(super) fn enforce_pending(folder: &Path, alive_at: SystemTime) -> Vec<String> {
        let mut notices = Vec::new();
        for file in folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
            let saved: Self =
                fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
            let workspace = saved.workspace.clone();
            let saved_at =
                file.metadata().and_then(|metadata| metadata.modified()).unwrap_or_else(|_| SystemTime::now());
            let ended_by = Some(saved_at.max(alive_at) + LONGEST_SILENCE);
            notices
                .extend(Self { file, ended_by, ..saved }.enforce(|| Scanner::default().restricted(&workspace, None)));
        }
        notices
    }

    fn suspect_usual(&mut self, layout: &Layout) {
        self.suspects.extend(layout.forbidden.iter().cloned());
        self.suspects.insert(layout.workspace.join(".git"));
        self.suspect_folders.insert(layout.workspace.clone());
    }

    fn save(&self) -> io::Result<()> {
        fs::create_dir_all(self.file.parent().unwrap_or(&self.file))?;
        let partial = self.file.with_extension("partial");
        fs::write(&partial, serde_json::to_vec(self)?)?;
        fs::rename(partial, &self.file)
    }

    fn enforce(mut self, found: impl FnOnce() -> Vec<PathBuf>) -> Vec<String> {
        if self.is_unheard {
            self.suspects.extend(found().into_iter().filter(|path| path.ends_with(".git") || is_own_config(path)));
        }
        let mut unlocked = Unlocked::default();
        let mut planted = Vec::new();
        for suspect in &self.suspects {
            unlocked.add_above(suspect, &self.workspace);
            let born = suspect.symlink_metadata().and_then(|metadata| metadata.created()).ok();
            if self.is_known(suspect) || born.zip(self.ended_by).is_some_and(|(born, ended_by)| born > ended_by) {
                continue;
            }
            let is_folder = suspect.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
            let git = if is_folder { Some(suspect.clone()) } else { inner_git_folder(suspect) };
            match git.filter(|_| suspect.ends_with(".git")) {
                Some(git) if self.is_known(&git) => {}
                Some(git) => {
                    unlocked.add(&git);
                    planted.extend(runnable_parts(&git));
                }
                None => planted.push(suspect.clone()),
            }
        }
        for folder in self.suspect_folders.iter().filter(|folder| !self.is_known(folder)) {
            unlocked.add_above(&folder.join("HEAD"), &self.workspace);
            if !is_git_folder(folder) {
                continue;
            }
            if *folder == self.workspace {
                planted.push(folder.join("HEAD"));
            } else {
                planted.extend(runnable_parts(folder));
            }
        }
        let notices = planted.iter().filter_map(|path| set_aside(path, "a command may not create")).collect();
        let _ = fs::remove_file(&self.file);
        notices
    }
}

fn inode(path: &Path) -> Option<u64> {
    Some(path.symlink_metadata().ok()?.ino())
}

/// Folders that their owner has full access to for as long as this lives. A command can make one read-only or
/// unlistable, to keep what it has planted there.
#[derive(Default)]
struct Unlocked(Vec<(PathBuf, Permissions)>);

impl Unlocked {
    fn add(&mut self, folder: &Path) {
        if let Ok(metadata) = folder.symlink_metadata()
            && metadata.is_dir()
            && metadata.mode() & 0o700 != 0o700
            && fs::set_permissions(folder, Permissions::from_mode(metadata.mode() | 0o700)).is_ok()
        {
            self.0.push((folder.to_owned(), metadata.permissions()));
        }
    }

    /// From the top, as a locked folder hides those in it.
    fn add_above(&mut self, path: &Path, workspace: &Path) {
        let folders: Vec<&Path> = path.ancestors().skip(1).filter(|folder| !workspace.starts_with(folder)).collect();
        self.add(workspace);
        for folder in folders.into_iter().rev() {
            self.add(folder);
        }
    }
}

impl Drop for Unlocked {
    fn drop(&mut self) {
        while let Some((folder, permissions)) = self.0.pop() {
            let _ = fs::set_permissions(folder, permissions);
        }
    }
}

/// Renames what is at `path`, if anything is, and gives a notice that starts with `rule`.
pub fn set_aside(path: &Path, rule: &str) -> Option<String> {
    path.symlink_metadata().ok()?;
    let aside = path.with_added_extension(format!("blocked-{}", support::random_text(4)));
    let outcome = match fs::rename(path, &aside) {
        Ok(()) => format!("so it was renamed to {}", aside.display()),
        Err(error) => format!("but it could not be renamed ({error}). Tell the user to remove it"),
    };
    Some(format!("[Sandbox: {rule} {}, {outcome}.]", path.display()))
}
