//! Opening exactly the file that was judged. A real path has no links, so none is followed here:
//! one that a running command slips in after the verdict fails the call.

use super::WorkspacePath;
use parking_lot::Mutex;
use rustix::fs::{self, AtFlags, Mode, OFlags};
use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

const MAX_FILE_BYTES: u64 = 50_000_000;

#[cfg(target_os = "linux")]
const PASS_THROUGH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const PASS_THROUGH: OFlags = OFlags::RDONLY;
const NO_LINKS: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

/// Of a folder whose own mode is not known.
pub const FOLDER_MODE: u32 = 0o040_755;
const PARTIAL_START: &str = ".codumentor-";
const PARTIAL_END: &str = ".tmp";

/// By the number of the file's inode.
static UNSHARING: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];

/// A file, a link with its target as its bytes, or a folder with none.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub bytes: Vec<u8>,
    pub mode: u32,
}

fn kind_of(mode: u32) -> fs::FileType {
    fs::FileType::from_raw_mode(mode as fs::RawMode)
}

pub fn is_folder_mode(mode: u32) -> bool {
    kind_of(mode) == fs::FileType::Directory
}

impl Entry {
    pub fn is_link(&self) -> bool {
        kind_of(self.mode) == fs::FileType::Symlink
    }

    pub fn is_folder(&self) -> bool {
        is_folder_mode(self.mode)
    }

    pub fn is_same_kind(&self, other: &Self) -> bool {
        kind_of(self.mode) == kind_of(other.mode)
    }
}

impl WorkspacePath {
    /// What is at the path, without following it if it is a link.
    pub fn entry(&self) -> io::Result<Option<Entry>> {
        self.entry_within(MAX_FILE_BYTES)
    }

    /// The error is `NotADirectory` under a file or a link, and `Unsupported` for a device, a pipe or a socket.
    pub fn entry_within(&self, max_bytes: u64) -> io::Result<Option<Entry>> {
        let folder = match self.folder(false) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let status = match fs::statat(&folder, self.file_name(), AtFlags::SYMLINK_NOFOLLOW) {
            Err(rustix::io::Errno::NOENT) => return Ok(None),
            status => status?,
        };
        let mode = status.st_mode as _;
        let bytes = match kind_of(mode) {
            fs::FileType::Directory => Vec::new(),
            fs::FileType::Symlink => fs::readlinkat(&folder, self.file_name(), Vec::new())?.into_bytes(),
            fs::FileType::RegularFile if status.st_size as u64 > max_bytes => {
                return Err(ErrorKind::FileTooLarge.into());
            }
            fs::FileType::RegularFile => read_whole(self.open_in(&folder)?)?,
            _ => return Err(ErrorKind::Unsupported.into()),
        };
        Ok(Some(Entry { bytes, mode }))
    }

    pub fn missing_folders(&self) -> usize {
        self.real.ancestors().skip(1).take_while(|folder| !folder.exists()).count()
    }

    /// Removes `entry`, which is what is at the path. A folder must be empty.
    pub fn remove(&self, entry: &Entry) -> io::Result<()> {
        let flags = if entry.is_folder() { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        Ok(fs::unlinkat(self.folder(false)?, self.file_name(), flags)?)
    }

    pub fn set_folder_mode(&self, mode: u32) -> io::Result<()> {
        if !self.entry_within(0)?.is_some_and(|entry| entry.is_folder()) {
            return Err(ErrorKind::NotADirectory.into());
        }
        Ok(fs::chmodat(self.folder(false)?, self.file_name(), Mode::from_raw_mode(mode as _), AtFlags::empty())?)
    }

    /// The inverse of [`Self::entry`].
    pub fn restore(&self, entry: &Entry) -> io::Result<()> {
        if entry.is_folder() {
            return Ok(fs::mkdirat(self.folder(true)?, self.file_name(), Mode::from_raw_mode(entry.mode as _))?);
        }
        if !entry.is_link() {
            return self.replace(&entry.bytes, Some(Permissions::from_mode(entry.mode)));
        }
        let folder = self.folder(true)?;
        let partial = partial_name();
        fs::symlinkat(&entry.bytes[..], &folder, &partial)?;
        Ok(fs::renameat(&folder, &partial, &folder, self.file_name())?)
    }

    /// The file's bytes, or `None` if there is no such file.
    pub fn read(&self) -> io::Result<Option<Vec<u8>>> {
        match self.folder(false).and_then(|folder| self.open_in(&folder)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => read_whole(opened?).map(Some),
        }
    }

    /// Replaces the file in one step, keeping its mode and owner, and makes its folders.
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.replace(bytes, None)
    }

    fn replace(&self, bytes: &[u8], permissions: Option<Permissions>) -> io::Result<()> {
        let folder = self.folder(true)?;
        let old = self.open_in(&folder).and_then(|file| file.metadata()).ok();
        let partial = partial_name();
        let permissions = permissions.or(old.as_ref().map(|old| old.permissions()));
        let mode = Mode::from_raw_mode(if permissions.is_some() { 0o600 } else { 0o666 });
        let mut file =
            File::from(fs::openat(&folder, &partial, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | NO_LINKS, mode)?);
        let mut finish = || {
            file.write_all(bytes)?;
            if let Some(old) = &old {
                // Only root may give a file away; for anyone else the owner is theirs already.
                let _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
            }
            if let Some(permissions) = &permissions {
                file.set_permissions(permissions.clone())?;
            }
            file.sync_all()?;
            Ok(fs::renameat(&folder, &partial, &folder, self.file_name())?)
        };
        finish().inspect_err(|_| {
            let _ = fs::unlinkat(&folder, &partial, AtFlags::empty());
        })
    }

    /// Gives a file that has other names too a copy of its own, so that writing to it changes no other.
    pub fn unshare(&self) -> io::Result<()> {
        if !self.real.symlink_metadata().is_ok_and(|file| file.is_file() && file.nlink() > 1) {
            return Ok(());
        }
        let folder = self.folder(false)?;
        let mut shared = self.open_in(&folder)?;
        let metadata = shared.metadata()?;
        // Of two writers, the second must not put another copy over the one that the first has written to.
        let _alone = UNSHARING[metadata.ino() as usize % UNSHARING.len()].lock();
        let is_still_there = || {
            let now = fs::statat(&folder, self.file_name(), AtFlags::SYMLINK_NOFOLLOW);
            now.is_ok_and(|now| now.st_ino == metadata.ino())
        };
        if !is_still_there() {
            return Ok(());
        }
        let partial = partial_name();
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | NO_LINKS;
        let mut own = File::from(fs::openat(&folder, &partial, flags, Mode::from_raw_mode(0o600))?);
        let mut finish = || {
            io::copy(&mut shared, &mut own)?;
            own.set_permissions(metadata.permissions())?;
            own.set_modified(metadata.modified()?)?;
            // A command may have removed or replaced it meanwhile.
            if !is_still_there() {
                return Ok(fs::unlinkat(&folder, &partial, AtFlags::empty())?);
            }
            Ok(fs::renameat(&folder, &partial, &folder, self.file_name())?)
        };
        finish().inspect_err(|_| {
            let _ = fs::unlinkat(&folder, &partial, AtFlags::empty());
        })
    }

    fn file_name(&self) -> &OsStr {
        self.real.file_name().unwrap_or(OsStr::new("."))
    }

    fn open_in(&self, folder: &OwnedFd) -> io::Result<File> {
        Ok(fs::openat(folder, self.file_name(), OFlags::RDONLY | OFlags::NONBLOCK | NO_LINKS, Mode::empty())?.into())
    }

    fn folder(&self, create: bool) -> io::Result<OwnedFd> {
        let flags = PASS_THROUGH | OFlags::DIRECTORY | NO_LINKS;
        let mut folder = fs::open("/", flags, Mode::empty())?;
        for name in self.real.parent().into_iter().flatten().skip(1) {
            let open = || fs::openat(&folder, name, flags, Mode::empty());
            folder = match open() {
                Err(rustix::io::Errno::NOENT) if create => {
                    fs::mkdirat(&folder, name, Mode::from_raw_mode(0o777))?;
                    open()?
                }
                opened => opened?,
            };
        }
        Ok(folder)
    }
}

fn partial_name() -> String {
    format!("{PARTIAL_START}{}{PARTIAL_END}", support::random_text(14))
}

/// Removes the files that were being written in a folder when the server stopped.
pub fn remove_partial_files(folder: &std::path::Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(|name| name.starts_with(PARTIAL_START) && name.ends_with(PARTIAL_END))
        {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

fn read_whole(file: File) -> io::Result<Vec<u8>> {
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(ErrorKind::IsADirectory.into());
    }
    if !metadata.is_file() {
        return Err(io::Error::other("it is a device, pipe or socket, not a file"));
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(io::Error::other("it is over the limit of 50 MB; use Grep or Shell on it"));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).map(|_| bytes)
}
