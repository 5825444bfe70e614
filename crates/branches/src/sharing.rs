//! Sharing ignored folders, such as installed packages, by hard links. Unlike an overlay, these let a package manager
//! rename folders, and look the same to the server. A command gets its own copy of a file just before it writes to it.

use crate::Result;
use crate::worktree::is_without_links;
use parking_lot::Mutex;
use rayon::prelude::*;
use rustix::fs::{AtFlags, CWD, Dir, DirEntry, FileType, Mode, OFlags, Stat, linkat, openat, readlinkat, statat};
use rustix::io::Errno;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};
use workspace::Workspace;

const MAX_DEPTH: usize = 100;
const PARALLEL_DEPTH: usize = 2;
const READ: OFlags = OFlags::RDONLY.union(OFlags::NOFOLLOW).union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

/// Where a worktree's ignored folders come from.
pub struct Shared<'a> {
    pub source: &'a Path,
    /// For the project's own folder, whose files others write in place: the copies that are linked in their stead.
    pub copies: Option<&'a Path>,
    /// Held while a folder is linked, so that branches which start together make one copy.
    pub copying: &'a Mutex<()>,
}

impl Shared<'_> {
    /// Does nothing if the worktree has the path already. A command may be changing the source, so that is reached by
    /// descriptors, and never through a link.
    pub(crate) fn link(&self, path: &Path, root: &Path) -> Result<()> {
        let target = root.join(path);
        let existing = target.ancestors().find(|place| place.symlink_metadata().is_ok()).unwrap_or(root);
        let Some((above, name)) = path.parent().zip(path.file_name()) else { return Ok(()) };
        if existing == target || !existing.is_dir() || !is_without_links(existing) {
            return Ok(());
        }
        let mut folder = openat(CWD, self.source, READ | OFlags::DIRECTORY, Mode::empty())?;
        for part in above {
            folder = openat(&folder, part, READ | OFlags::DIRECTORY, Mode::empty())?;
        }
        let _one_at_a_time = self.copying.lock();
        // So that half a folder is never taken for the whole.
        let partial = root.with_file_name("linking");
        support::remove_tree(&partial);
        let _ = fs::remove_file(&partial);
        link_entry(&folder, name, self.copies.map(|copies| copies.join(path)), &partial, 0)?;
        if partial.symlink_metadata().is_ok() {
            fs::create_dir_all(root.join(above))?;
            fs::rename(partial, target)?;
        }
        Ok(())
    }
}

/// What has vanished or may not be read is left out, and so are sockets and devices.
fn link_entry(folder: &OwnedFd, name: &OsStr, copy: Option<PathBuf>, target: &Path, depth: usize) -> io::Result<()> {
    let link = || -> io::Result<()> {
        let status = statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
        match (FileType::from_raw_mode(status.st_mode as _), &copy) {
            (FileType::Symlink, _) => {
                symlink(OsStr::from_bytes(readlinkat(folder, name, Vec::new())?.as_bytes()), target)
            }
            // A single file, such as `.env`, may be saved in place by an editor. One that is a branch's own may be held
            // open by its job. Neither write would be heard.
            (FileType::RegularFile, _) if depth == 0 || (copy.is_none() && status.st_nlink == 1) => {
                copy_file(&openat(folder, name, READ, Mode::empty())?.into(), target)
            }
            (FileType::RegularFile, None) => Ok(linkat(folder, name, CWD, target, AtFlags::empty())?),
            (FileType::RegularFile, Some(copy)) => {
                if !is_copy_of(copy, &status) {
                    copy_file(&openat(folder, name, READ, Mode::empty())?.into(), copy)?;
                }
                fs::hard_link(copy, target)
            }
            (FileType::Directory, _) if depth < MAX_DEPTH => {
                let inner = openat(folder, name, READ | OFlags::DIRECTORY, Mode::empty())?;
                fs::DirBuilder::new().mode(status.st_mode as u32 | 0o700).create(target)?;
                if let Some(copy) = copy.as_ref().filter(|copy| !copy.is_dir()) {
                    let _ = fs::remove_file(copy);
                    fs::create_dir_all(copy)?;
                }
                let entries: Vec<DirEntry> = Dir::read_from(&inner)?.collect::<rustix::io::Result<_>>()?;
                let link_inner = |entry: &DirEntry| {
                    let name = OsStr::from_bytes(entry.file_name().to_bytes());
                    if name == "." || name == ".." {
                        return Ok(());
                    }
                    link_entry(&inner, name, copy.as_ref().map(|copy| copy.join(name)), &target.join(name), depth + 1)
                };
                // Threads that work in one folder would only wait for its lock.
                if depth < PARALLEL_DEPTH {
                    entries.par_iter().try_for_each(link_inner)
                } else {
                    entries.iter().try_for_each(link_inner)
                }
            }
            _ => Ok(()),
        }
    };
    match link() {
        Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::NOENT | Errno::ACCESS)) => Ok(()),
        outcome => outcome,
    }
}

fn is_copy_of(copy: &Path, original: &Stat) -> bool {
    let stamp = |own: &Stat| (own.st_size, own.st_mtime, own.st_mtime_nsec, own.st_mode);
    // Archives give their files a fixed time, so another version may have the same stamp.
    let changed_at = UNIX_EPOCH + Duration::new(original.st_ctime as u64, original.st_ctime_nsec as u32);
    let is_older = || copy.metadata().and_then(|own| own.created()).is_ok_and(|made_at| made_at < changed_at);
    statat(CWD, copy, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|own| stamp(&own) == stamp(original)) && !is_older()
}

/// As a new file, so that branches keep the version that they have. Its time comes last, and marks it as whole.
fn copy_file(mut original: &File, copy: &Path) -> io::Result<()> {
    let metadata = original.metadata()?;
    let mut file = File::create_new(copy).or_else(|_| {
        support::remove_tree(copy);
        let _ = fs::remove_file(copy);
        fs::create_dir_all(copy.parent().unwrap_or(copy)).and_then(|()| File::create_new(copy))
    })?;
    io::copy(&mut original, &mut file)?;
    file.set_permissions(metadata.permissions())?;
    file.set_modified(metadata.modified()?)
}

/// Everything in a folder, and the folder, with no link followed.
pub(crate) fn entries(top: &Path) -> impl Iterator<Item = (PathBuf, fs::Metadata)> {
    let walk = ignore::WalkBuilder::new(top).standard_filters(false).build();
    walk.flatten().filter_map(|entry| Some((entry.path().to_owned(), entry.metadata().ok()?)))
}

/// For where commands' writes cannot be heard in time.
pub fn unshare_all(workspace: &Workspace) -> Result<()> {
    for (path, _) in entries(workspace.root()).filter(|(_, own)| own.is_file() && own.nlink() > 1) {
        match workspace.found(path).unshare() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            outcome => outcome?,
        }
    }
    Ok(())
}

/// The disk that a folder takes. Files that it shares count only `with_shared`.
pub fn own_bytes(top: &Path, with_shared: bool) -> u64 {
    entries(top)
        .filter(|(_, own)| with_shared || own.is_dir() || own.nlink() == 1)
        .map(|(_, own)| own.blocks() * 512)
        .sum()
}
