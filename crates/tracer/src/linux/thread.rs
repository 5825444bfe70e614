//! A thread that waits in a call: its memory, and the file system as it sees it.

use super::kernel::read_memory;
use crate::Root;
use std::ffi::OsString;
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// No page is smaller, so a piece that ends on a multiple of this lies in one.
const PIECE_BYTES: u64 = 256;
const MAX_LINKS: usize = 40;

/// What is done with a link at the end of a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Last {
    Followed,
    Kept,
}

pub struct Thread<'a> {
    pub id: u32,
    pub root: &'a Root,
}

impl Thread<'_> {
    pub fn is_hidden(&self) -> bool {
        self.path_of(libc::AT_FDCWD).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
            || self.number_at(0).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
    }

    pub fn number_at(&self, address: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        read_memory(self.id, address, &mut bytes)?;
        Ok(u64::from_ne_bytes(bytes))
    }

    pub fn bytes_at(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        read_memory(self.id, address, &mut bytes).map(|()| bytes)
    }

    pub fn path_at(&self, address: u64) -> io::Result<PathBuf> {
        let mut bytes = Vec::new();
        let mut buffer = [0; PIECE_BYTES as usize];
        while bytes.len() < libc::PATH_MAX as usize {
            let from = address.wrapping_add(bytes.len() as u64);
            let piece = &mut buffer[(from % PIECE_BYTES) as usize..];
            read_memory(self.id, from, piece)?;
            if let Some(end) = piece.iter().position(|&byte| byte == 0) {
                bytes.extend_from_slice(&piece[..end]);
                return Ok(OsString::from_vec(bytes).into());
            }
            bytes.extend_from_slice(piece);
        }
        Err(ErrorKind::InvalidFilename.into())
    }

    /// Of one of its descriptors, or of its working folder.
    pub fn path_of(&self, descriptor: i32) -> io::Result<PathBuf> {
        self.seen_path_of(descriptor).map(|seen| self.on_the_host(seen))
    }

    pub fn reads_shared_file(&self, descriptor: i32) -> bool {
        let link = self.own_folder().join(format!("fd/{descriptor}"));
        // The mode of the link says how the file was opened.
        let only_reads = link.symlink_metadata().is_ok_and(|own| own.mode() & 0o200 == 0);
        let Some(path) = self.path_of(descriptor).ok().filter(|path| path.starts_with(&self.root.real)) else {
            return false;
        };
        // Its name here may have been given to a copy already.
        let own_names = |file: &Metadata| u64::from(path.symlink_metadata().is_ok_and(|own| own.ino() == file.ino()));
        only_reads && link.metadata().is_ok_and(|file| file.is_file() && file.nlink() > own_names(&file))
    }

    fn on_the_host(&self, seen: PathBuf) -> PathBuf {
        match seen.strip_prefix(&self.root.seen_at) {
            Ok(within) if self.root.real.as_os_str() != self.root.seen_at.as_os_str() => {
                self.root.real.iter().chain(within).collect()
            }
            _ => seen,
        }
    }

    fn seen_path_of(&self, descriptor: i32) -> io::Result<PathBuf> {
        match descriptor {
            libc::AT_FDCWD => std::fs::read_link(format!("/proc/{}/cwd", self.id)),
            _ => std::fs::read_link(format!("/proc/{}/fd/{descriptor}", self.id)),
        }
    }

    /// Where `path` leads from the descriptor `folder`. Its last part need not exist.
    pub fn resolve(&self, folder: i32, path: &Path, last: Last) -> io::Result<PathBuf> {
        let parts = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let mut real = if path.is_absolute() { PathBuf::new() } else { self.seen_path_of(folder)? };
        let mut rest = parts(path);
        let mut links = 0;
        while let Some(part) = rest.pop() {
            if part == "." {
                continue;
            }
            if part == ".." {
                real.pop();
                continue;
            }
            real.push(part);
            if (rest.is_empty() && last == Last::Kept) || self.root.seen_at.starts_with(&real) {
                continue;
            }
            if real == Path::new("/proc/self") || real == Path::new("/proc/thread-self") {
                real = self.own_folder();
                continue;
            }
            match self.read_link(&real) {
                Ok(_) if links == MAX_LINKS => return Err(ErrorKind::InvalidFilename.into()),
                Ok(target) => {
                    links += 1;
                    real.pop();
                    rest.extend(parts(&target));
                }
                // It is no link.
                Err(error) if error.kind() == ErrorKind::InvalidInput => {}
                Err(error) if error.kind() == ErrorKind::NotFound && rest.is_empty() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(self.on_the_host(real))
    }

    fn own_folder(&self) -> PathBuf {
        format!("/proc/{}", self.id).into()
    }

    /// Outside the root, a sandbox has a /tmp and a /proc of its own.
    fn read_link(&self, real: &Path) -> io::Result<PathBuf> {
        if real.starts_with(&self.root.seen_at) {
            return self.on_the_host(real.to_owned()).read_link();
        }
        let own = self.own_folder();
        if real.starts_with(&own) {
            return real.read_link();
        }
        own.join("root").join(real.strip_prefix("/").unwrap_or(real)).read_link()
    }
}
