//! Opening exactly the file that was judged. A real path has no links, so none is followed here:
//! one that a running command slips in after the verdict fails the call.

use super::WorkspacePath;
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

/// A file, or a link with its target as its bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub bytes: Vec<u8>,
    pub mode: u32,
}

impl Entry {
    pub fn is_link(&self) -> bool {
        fs::FileType::from_raw_mode(self.mode as fs::RawMode) == fs::FileType::Symlink
    }
}

impl WorkspacePath {
    /// What is at the path, without following it if it is a link.
    pub fn entry(&self) -> io::Result<Option<Entry>> {
        let folder = match self.folder(false) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let mut entry = match fs::statat(&folder, self.file_name(), AtFlags::SYMLINK_NOFOLLOW) {
            Err(rustix::io::Errno::NOENT) => return Ok(None),
            status => Entry { bytes: Vec::new(), mode: status?.st_mode as _ },
        };
        entry.bytes = if entry.is_link() {
            fs::readlinkat(&folder, self.file_name(), Vec::new())?.into_bytes()
        } else {
            read_whole(self.open_in(&folder)?)?
        };
        Ok(Some(entry))
    }

    pub fn missing_folders(&self) -> usize {
        self.real.ancestors().skip(1).take_while(|folder| !folder.exists()).count()
    }

    /// Up to `count` of those above it.
    pub fn remove_empty_folders(&self, count: usize) {
        for folder in self.real.ancestors().skip(1).take(count) {
            let _ = std::fs::remove_dir(folder);
        }
    }

    /// The inverse of [`Self::entry`].
    pub fn restore(&self, entry: Option<&Entry>) -> io::Result<()> {
        let Some(entry) = entry else {
            return Ok(fs::unlinkat(self.folder(false)?, self.file_name(), AtFlags::empty())?);
        };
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
    format!(".codumentor-{}.tmp", support::random_text(14))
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
