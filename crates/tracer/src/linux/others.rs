//! Noticing who else writes to a command's files. inotify names no process, but the command's calls are all heard
//! first: an event that none of them accounts for is someone else's.

use crate::{Mark, Writers};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{Mode, OFlags};
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const MARKS: [(ReadFlags, Mark); 5] = [
    (ReadFlags::CREATE, Mark::Created),
    (ReadFlags::MODIFY, Mark::Modified),
    (ReadFlags::DELETE, Mark::Removed),
    (ReadFlags::MOVED_FROM, Mark::MovedAway),
    (ReadFlags::MOVED_TO, Mark::MovedHere),
];

struct File {
    writers: Writers,
    /// How often the command has it open for writing.
    open: u32,
    was_opened: bool,
}

/// By any process. A link or a folder never is.
pub fn is_open_for_writing(path: &Path) -> bool {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::open(path, flags, Mode::empty()).is_ok_and(super::kernel::has_writer)
}

/// Dropping it takes the kernel some milliseconds, once it has followed a file.
#[derive(Default)]
pub struct Others {
    /// Made for the first file, so that a command which writes none pays nothing.
    events: Option<OwnedFd>,
    folders: HashMap<i32, PathBuf>,
    files: HashMap<PathBuf, File>,
    /// The thread whose call is being answered.
    caller: u32,
    /// The marks that calls were about to leave, each with its thread.
    expected: Vec<(u32, PathBuf, Mark)>,
    /// Of the latest rename: the number that pairs its two events, and how often the file was open.
    moving: (u32, u32),
    /// The watches of the folders that the command is about to move.
    own_moves: Vec<i32>,
    has_lost_events: bool,
}

impl Others {
    pub(super) fn events(&self) -> Option<&OwnedFd> {
        self.events.as_ref()
    }

    /// The thread's last call is over, so a mark that it has not left by now is not coming.
    pub(super) fn begin_call(&mut self, thread: u32) {
        self.caller = thread;
        if self.expected.iter().any(|(own, ..)| *own == thread) {
            self.catch_up();
            self.expected.retain(|(own, ..)| *own != thread);
        }
    }

    /// Whether the call that is being answered comes from a program of this name.
    pub fn caller_is(&self, program: &str) -> bool {
        std::fs::read_link(format!("/proc/{}/exe", self.caller)).is_ok_and(|path| path.ends_with(program))
    }

    /// From now on, notices who writes to the file. Call it before the file is copied.
    pub fn follow(&mut self, path: &Path) {
        let Some(folder) = path.parent() else { return };
        let kinds =
            WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MODIFY | WatchFlags::MOVE_SELF;
        let watch = self.watch(folder, kinds | WatchFlags::CLOSE_WRITE | WatchFlags::EXCL_UNLINK);
        let writers = match watch {
            Ok(watch) => {
                if self.folders.insert(watch, folder.to_owned()).is_none() {
                    self.doubt_what_is_in(folder);
                }
                Writers::OnlyTheCommand
            }
            // A folder that is about to be moved here brings its watch along.
            Err(rustix::io::Errno::NOENT | rustix::io::Errno::NOTDIR) => Writers::OnlyTheCommand,
            Err(_) => Writers::Unknown,
        };
        // What happened before now is in the copy.
        self.catch_up();
        self.files.entry(path.to_owned()).or_insert(File { writers, open: 0, was_opened: false });
    }

    pub fn expect(&mut self, path: &Path, mark: Mark) {
        if self.files.contains_key(path) {
            self.expected.push((self.caller, path.to_owned(), mark));
        }
    }

    /// The call opens the file for writing.
    pub fn expect_writer(&mut self, path: &Path) {
        let Some(file) = self.files.get_mut(path) else { return };
        // The writes of a program that holds it open, such as a server with its database, look like the command's.
        if !std::mem::replace(&mut file.was_opened, true)
            && file.open == 0
            && file.writers == Writers::OnlyTheCommand
            && is_open_for_writing(path)
        {
            file.writers = Writers::Unknown;
        }
        file.open += 1;
        if file.open == 2 {
            // The kernel joins equal events that follow each other. A second watch puts one between any two closes.
            let _ = self.watch(path, WatchFlags::CLOSE_WRITE);
        }
    }

    /// What someone else wrote to a file is still in it under its new name.
    pub fn carry_over(&mut self, from: &Path, to: &Path) {
        let Some(writers) = self.files.get(from).map(|file| file.writers) else { return };
        if let Some(file) = self.files.get_mut(to).filter(|file| file.writers == Writers::OnlyTheCommand) {
            file.writers = writers;
        }
    }

    pub fn expect_folder_move(&mut self, from: &Path, to: &Path) {
        for (watch, folder) in &mut self.folders {
            if folder == from {
                self.own_moves.push(*watch);
            }
            if let Ok(within) = folder.strip_prefix(from) {
                *folder = to.join(within);
            }
        }
        let mut open_files = Vec::new();
        for (path, file) in self.files.iter_mut().filter(|(_, file)| file.open > 0) {
            if let Ok(within) = path.strip_prefix(from) {
                open_files.push((to.join(within), std::mem::take(&mut file.open)));
            }
        }
        for (path, open) in open_files {
            self.files.entry(path).and_modify(|file| file.open = open);
        }
    }

    /// For when the command has ended. Someone may have made a folder again that the command had moved or removed.
    pub fn conclude(&mut self) {
        self.catch_up();
        let watched: HashSet<&Path> = self.folders.values().map(PathBuf::as_path).collect();
        let folders: HashSet<&Path> = self.files.keys().filter_map(|path| path.parent()).collect();
        let unwatched: Vec<PathBuf> = folders.difference(&watched).map(|folder| folder.to_path_buf()).collect();
        for folder in unwatched {
            self.doubt_what_is_in(&folder);
        }
    }

    /// Files of the command's that are in a folder which was not watched came there unseen.
    fn doubt_what_is_in(&mut self, folder: &Path) {
        // Through a link, the files would be those of another folder.
        if folder.canonicalize().ok().as_deref() != Some(folder) {
            return;
        }
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if let Some(file) = self.files.get_mut(&entry.path()).filter(|file| file.writers == Writers::OnlyTheCommand)
            {
                file.writers = Writers::Unknown;
            }
        }
    }

    /// As of [`Self::conclude`].
    pub fn writers(&self, path: &Path) -> Writers {
        match self.files.get(path).map(|file| file.writers) {
            Some(Writers::OthersToo) => Writers::OthersToo,
            Some(writers) if !self.has_lost_events => writers,
            _ => Writers::Unknown,
        }
    }

    /// Takes in the events so far.
    pub(super) fn catch_up(&mut self) {
        let Some(events) = self.events.take() else { return };
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut reader = inotify::Reader::new(&events, &mut buffer);
        while let Ok(event) = reader.next() {
            self.has_lost_events |= event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            if event.events().contains(ReadFlags::MOVE_SELF) {
                self.take_in_folder_move(event.wd());
            }
            if event.events().contains(ReadFlags::IGNORED) {
                self.folders.remove(&event.wd());
            }
            if let Some(folder) = self.folders.get(&event.wd())
                && let Some(name) = event.file_name()
                && !event.events().contains(ReadFlags::ISDIR)
            {
                let path = folder.join(OsStr::from_bytes(name.to_bytes()));
                self.take_in(&path, event.events(), event.cookie());
            }
        }
        self.events = Some(events);
    }

    fn take_in_folder_move(&mut self, watch: i32) {
        if let Some(position) = self.own_moves.iter().position(|own| *own == watch) {
            self.own_moves.remove(position);
            return;
        }
        let Some(folder) = self.folders.get(&watch) else { return };
        for (_, file) in self.files.iter_mut().filter(|(path, _)| path.starts_with(folder)) {
            file.writers = Writers::OthersToo;
        }
    }

    fn take_in(&mut self, path: &Path, kinds: ReadFlags, cookie: u32) {
        let Some(file) = self.files.get_mut(path) else { return };
        let mark = MARKS.iter().find(|(kind, _)| kinds.contains(*kind)).map(|(_, mark)| *mark);
        let is_it = |(_, own_path, own_mark): &(u32, PathBuf, Mark)| Some(*own_mark) == mark && own_path == path;
        let mut is_own = self.expected.iter().position(is_it).map(|position| self.expected.remove(position)).is_some();
        match mark {
            // It was closed.
            None => {
                is_own = file.open > 0;
                file.open = file.open.saturating_sub(1);
            }
            Some(Mark::Modified) => is_own |= file.open > 0,
            Some(Mark::Removed) => file.open = 0,
            Some(Mark::MovedAway) => self.moving = (cookie, std::mem::take(&mut file.open)),
            Some(Mark::MovedHere) => file.open = if self.moving.0 == cookie { self.moving.1 } else { 0 },
            Some(Mark::Created) => {}
        }
        if !is_own {
            file.writers = Writers::OthersToo;
        }
    }

    fn watch(&mut self, path: &Path, kinds: WatchFlags) -> rustix::io::Result<i32> {
        let events = match &self.events {
            Some(events) => events,
            None => self.events.insert(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?),
        };
        inotify::add_watch(events, path, kinds)
    }
}
