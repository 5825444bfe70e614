//! Copying each file before a command first changes it, as far as it is worth it and there is room.

use super::super::recording::{MAX_FILES, Moves};
use super::super::spool::Spool;
use super::super::worth::Worth;
use super::super::{MAX_FILE_BYTES, TOO_LARGE};
use foldhash::HashMap;
use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tracer::Others;
use workspace::Workspace;

/// The room for one call: in all that is not in an ignored folder, in each of those, and in all of them together.
const OWN_ROOM: Room = Room { files: MAX_FILES, bytes: 200_000_000 };
const IGNORED_FOLDER_ROOM: Room = Room { files: 2000, bytes: 25_000_000 };
const IGNORED_ROOM: Room = Room { files: 10_000, bytes: 100_000_000 };
/// Each ignored folder has this much to itself, so that large ones cannot crowd out a small one.
const SMALL_FOLDER_ROOM: Room = Room { files: 100, bytes: 2_000_000 };
/// File times lag behind the clock by up to this.
const CLOCK_STEP: Duration = Duration::from_millis(12);

#[derive(Clone, Copy)]
struct Room {
    files: usize,
    bytes: u64,
}

impl Room {
    fn take(&mut self, bytes: u64) -> bool {
        if self.files == 0 || self.bytes < bytes {
            return false;
        }
        self.files -= 1;
        self.bytes -= bytes;
        true
    }
}

/// What the spool does not say.
#[derive(Default)]
pub struct Gaps {
    /// Each with the reason.
    pub unsaved: BTreeSet<(String, &'static str)>,
    /// The ignored folders of which files were removed or replaced without a copy.
    pub lost: BTreeSet<Arc<str>>,
    pub is_partial: bool,
    pub moves: Moves,
}

pub struct Keeper {
    pub workspace: Arc<Workspace>,
    pub worth: Worth,
    pub gaps: Gaps,
    spool: Spool,
    started_at: SystemTime,
    rooms: HashMap<Arc<str>, Room>,
    small_rooms: HashMap<Arc<str>, Room>,
    ignored_room: Room,
    /// The ignored folders that had too many changes.
    overflowed: BTreeSet<Arc<str>>,
    /// The `.git` folders that something was removed from.
    repositories: BTreeSet<PathBuf>,
    /// By inode, the names of the files that have several. Found when the first is written to.
    hard_links: Option<HashMap<u64, Vec<PathBuf>>>,
}

impl Keeper {
    pub fn new(workspace: Arc<Workspace>, spool: Spool) -> Self {
        Self {
            worth: Worth::new(workspace.clone()),
            gaps: Gaps::default(),
            started_at: SystemTime::now() - CLOCK_STEP,
            rooms: HashMap::default(),
            small_rooms: HashMap::default(),
            ignored_room: IGNORED_ROOM,
            overflowed: BTreeSet::new(),
            repositories: BTreeSet::new(),
            hard_links: None,
            workspace,
            spool,
        }
    }

    /// Whether the file is older than the command.
    pub fn was_there(&self, metadata: &Metadata) -> bool {
        !metadata.created().or_else(|_| metadata.modified()).is_ok_and(|born| born >= self.started_at)
    }

    /// Once the room is used up, the command's new files are no longer told from anyone else's.
    pub fn may_have_made(&self, real: &Path, metadata: &Metadata) -> bool {
        !self.was_there(metadata) && (self.has(real) || self.gaps.is_partial || !self.overflowed.is_empty())
    }

    pub fn is_worth_a_copy(&mut self, real: &Path, is_folder: bool) -> bool {
        real.starts_with(self.workspace.root()) && self.worth.group_of(real, is_folder).is_some()
    }

    pub fn has(&self, real: &Path) -> bool {
        self.relative(real).is_some_and(|path| self.spool.has(path))
    }

    /// Says whether the path is recorded from now on. `is_folder` is of what is there, or is about to be.
    pub fn keep(&mut self, real: &Path, is_folder: bool, others: &mut Others) -> bool {
        if self.has(real) {
            others.follow(real);
            return true;
        }
        if !real.starts_with(self.workspace.root()) || real == self.workspace.root() {
            return false;
        }
        let Some(group) = self.worth.group_of(real, is_folder) else { return false };
        let Some(path) = self.relative(real) else {
            self.gaps.unsaved.insert(("A file whose name is not UTF-8".to_owned(), "it cannot be listed"));
            return false;
        };
        let metadata = real.symlink_metadata().ok();
        let bytes = metadata.as_ref().map(Metadata::len).filter(|&bytes| bytes <= MAX_FILE_BYTES && !is_folder);
        if !self.take_room(&group, bytes.unwrap_or(0)) {
            self.note_overflow(group, metadata.is_some_and(|metadata| self.was_there(&metadata)));
            return false;
        }
        others.follow(real);
        let kept = match self.workspace.found(real.to_owned()).entry_within(MAX_FILE_BYTES) {
            Ok(entry) => self.spool.keep(path, &group, entry.as_ref()),
            Err(error) if matches!(error.kind(), ErrorKind::NotADirectory | ErrorKind::Unsupported) => {
                self.spool.keep(path, &group, None)
            }
            Err(_) => {
                self.spool.pass_over(path, real, TOO_LARGE);
                Ok(())
            }
        };
        if kept.is_err() {
            self.spool.pass_over(path, real, "the disk had no room for a copy");
        }
        self.spool.set_keeps_mode(path, true);
        true
    }

    /// Why a file that is worth a copy would get none, if it were changed now.
    pub fn why_unkept(&mut self, real: &Path, metadata: &Metadata) -> Option<&'static str> {
        if !real.starts_with(self.workspace.root()) {
            return None;
        }
        let group = self.worth.group_of(real, false)?;
        if metadata.len() > MAX_FILE_BYTES {
            return Some("it is too large");
        }
        let fits = |room: Option<&Room>, whole: Room| room.copied().unwrap_or(whole).take(metadata.len());
        let has_room = if group.is_empty() {
            fits(self.rooms.get(&group), OWN_ROOM)
        } else {
            fits(self.rooms.get(&group), IGNORED_FOLDER_ROOM)
                && (fits(self.small_rooms.get(&group), SMALL_FOLDER_ROOM) || fits(None, self.ignored_room))
        };
        (!has_room && !self.has(real)).then_some("too much has changed at once")
    }

    /// The command sets the file's mode, or puts another file in its place.
    pub fn may_change_mode(&mut self, real: &Path) {
        if let Some(path) = self.relative(real) {
            self.spool.set_keeps_mode(path, false);
        }
    }

    /// What was moved to `to` before stays noted, since an editor saves a file by moving a new one over it.
    pub fn note_move(&mut self, from: &Path, to: &Path) {
        let Some((from, to)) = self.relative(from).zip(self.relative(to)) else { return };
        if self.spool.has(from) && self.spool.has(to) {
            let earlier = self.gaps.moves.remove(from).unwrap_or_default();
            let sources = self.gaps.moves.entry(to.to_owned()).or_default();
            sources.extend(earlier);
            sources.insert(from.to_owned());
            sources.remove(to);
        }
    }

    /// For a new name of what is worth no copy under its old one. Undo would leave it under neither.
    pub fn leave(&mut self, real: &Path, is_folder: bool) {
        if let Some(path) = self.relative(real)
            && self.worth.group_of(real, is_folder).is_some()
        {
            self.spool.pass_over(path, real, "moved from where no copy is kept");
            if is_folder {
                self.worth.give_up(real);
            }
        }
    }

    /// Undo would take the files back and leave their repository behind.
    pub fn leave_repository(&mut self, from: &Path, to: &Path) {
        let [from, to] = [from, to].map(|real| self.workspace.found(real.to_owned()).shown().to_owned());
        self.gaps.unsaved.insert((format!("The move of {from} to {to}"), "Undo never moves a repository"));
    }

    /// Takes note of a removal, in case it is part of removing a repository.
    pub fn note_removal(&mut self, real: &Path) {
        let git = if real.ends_with(".git/HEAD") { real.parent().unwrap_or(real) } else { real };
        if git.ends_with(".git") && git.symlink_metadata().is_ok_and(|metadata| self.was_there(&metadata)) {
            self.repositories.insert(git.to_owned());
        }
    }

    /// The other names of a file, which change with it.
    pub fn other_names(&mut self, metadata: &Metadata) -> Vec<PathBuf> {
        if metadata.nlink() < 2 {
            return Vec::new();
        }
        let links = self.hard_links.get_or_insert_with(|| {
            let mut links = HashMap::<u64, Vec<PathBuf>>::default();
            for entry in self.workspace.walk(self.workspace.root()).build().flatten() {
                if let Some(metadata) = entry.metadata().ok().filter(|file| file.is_file() && file.nlink() > 1) {
                    links.entry(metadata.ino()).or_default().push(entry.into_path());
                }
            }
            links
        });
        links.get(&metadata.ino()).cloned().unwrap_or_default()
    }

    /// The names are found again when they are next needed.
    pub fn forget_names(&mut self) {
        self.hard_links = None;
    }

    pub fn finish(mut self) -> (Spool, Gaps) {
        // The sandbox keeps a repository's hooks and config, so a removal leaves the folder behind.
        for git in self.repositories.iter().filter(|git| !git.is_file() && !git.join("HEAD").exists()) {
            let shown = self.workspace.found(git.clone()).shown().to_owned();
            self.gaps.unsaved.insert((shown, "Undo never writes to a repository"));
        }
        // A folder may have turned out to be a cache only after its first files. Half of a folder is of no use.
        let root = self.workspace.root();
        self.spool.forget_new(|path, group| {
            let real = root.join(path);
            self.overflowed.contains(group) || self.worth.group_of(&real, real.is_dir()).is_none()
        });
        (self.spool, self.gaps)
    }

    fn relative<'a>(&self, real: &'a Path) -> Option<&'a str> {
        real.strip_prefix(self.workspace.root()).ok()?.to_str()
    }

    fn take_room(&mut self, group: &Arc<str>, bytes: u64) -> bool {
        if group.is_empty() {
            return self.rooms.entry(group.clone()).or_insert(OWN_ROOM).take(bytes);
        }
        self.rooms.entry(group.clone()).or_insert(IGNORED_FOLDER_ROOM).take(bytes)
            && (self.small_rooms.entry(group.clone()).or_insert(SMALL_FOLDER_ROOM).take(bytes)
                || self.ignored_room.take(bytes))
    }

    fn note_overflow(&mut self, group: Arc<str>, is_loss: bool) {
        if group.is_empty() {
            self.gaps.is_partial = true;
            return;
        }
        if is_loss {
            self.gaps.lost.insert(group.clone());
        }
        self.overflowed.insert(group);
    }
}
