//! Which system calls change files, and what their arguments mean.
//!
//! Writing, mapping and resizing through a descriptor need no entry, as the file was opened for writing first.

use super::thread::{Last, Thread};
use crate::{Answer, IfTaken, Intent, Reads};
use libc::{c_long, seccomp_data, sock_filter};
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::mem::offset_of;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;
/// It has the same number on every architecture, but the libc crate lacks it on some.
const SYS_FCHMODAT2: c_long = 452;
#[cfg(target_arch = "x86_64")]
const SYS_RENAMEAT: c_long = libc::SYS_renameat;
#[cfg(target_arch = "aarch64")]
const SYS_RENAMEAT: c_long = 38;

const WRITING: u32 = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u32;

const NOT_FOR_CONTENT: u32 = (libc::O_PATH | libc::O_DIRECTORY) as u32;

/// Where a call has a path, by the positions of its arguments.
#[derive(Clone, Copy)]
enum Name {
    Plain(usize),
    /// A folder's descriptor, with the path in the next argument.
    At(usize),
    Descriptor(usize),
}

/// `flags` is the position of that argument.
#[derive(Clone, Copy)]
enum Shape {
    Open {
        name: Name,
        flags: usize,
    },
    /// Its flags are the first field of a struct.
    OpenHow,
    #[cfg(target_arch = "x86_64")]
    Create,
    Truncate,
    Connect,
    Bind,
    SetMode {
        name: Name,
        flags: Option<usize>,
    },
    SetTimes,
    MakeFolder(Name),
    Make(Name),
    Link {
        from: Name,
        to: Name,
        flags: Option<usize>,
    },
    Remove(Name),
    Rename {
        from: Name,
        to: Name,
        flags: Option<usize>,
    },
}

const CALLS: &[(c_long, Shape)] = &[
    (libc::SYS_openat, Shape::Open { name: Name::At(0), flags: 2 }),
    (libc::SYS_openat2, Shape::OpenHow),
    (libc::SYS_truncate, Shape::Truncate),
    (libc::SYS_connect, Shape::Connect),
    (libc::SYS_bind, Shape::Bind),
    (libc::SYS_fchmod, Shape::SetMode { name: Name::Descriptor(0), flags: None }),
    (libc::SYS_fchmodat, Shape::SetMode { name: Name::At(0), flags: None }),
    (SYS_FCHMODAT2, Shape::SetMode { name: Name::At(0), flags: Some(3) }),
    (libc::SYS_utimensat, Shape::SetTimes),
    (libc::SYS_mkdirat, Shape::MakeFolder(Name::At(0))),
    (libc::SYS_mknodat, Shape::Make(Name::At(0))),
    (libc::SYS_symlinkat, Shape::Make(Name::At(1))),
    (libc::SYS_linkat, Shape::Link { from: Name::At(0), to: Name::At(2), flags: Some(4) }),
    (libc::SYS_unlinkat, Shape::Remove(Name::At(0))),
    (SYS_RENAMEAT, Shape::Rename { from: Name::At(0), to: Name::At(2), flags: None }),
    (libc::SYS_renameat2, Shape::Rename { from: Name::At(0), to: Name::At(2), flags: Some(4) }),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, Shape)] = &[
    (libc::SYS_open, Shape::Open { name: Name::Plain(0), flags: 1 }),
    (libc::SYS_creat, Shape::Create),
    (libc::SYS_chmod, Shape::SetMode { name: Name::Plain(0), flags: None }),
    (libc::SYS_mkdir, Shape::MakeFolder(Name::Plain(0))),
    (libc::SYS_mknod, Shape::Make(Name::Plain(0))),
    (libc::SYS_symlink, Shape::Make(Name::Plain(1))),
    (libc::SYS_link, Shape::Link { from: Name::Plain(0), to: Name::Plain(1), flags: None }),
    (libc::SYS_unlink, Shape::Remove(Name::Plain(0))),
    (libc::SYS_rmdir, Shape::Remove(Name::Plain(0))),
    (libc::SYS_rename, Shape::Rename { from: Name::Plain(0), to: Name::Plain(1), flags: None }),
];
#[cfg(target_arch = "aarch64")]
const OLDER_CALLS: &[(c_long, Shape)] = &[];

/// For a call that sets the mode or the times of an open file. One that is open only for reading may still be shared
/// with other checkouts, and it is too late to give the command a copy.
pub fn answer_for_open_file(thread: &Thread, call: &seccomp_data) -> Option<Answer> {
    let sets_times = c_long::from(call.nr) == libc::SYS_utimensat && call.args[1] == 0;
    if !sets_times && c_long::from(call.nr) != libc::SYS_fchmod {
        return None;
    }
    if thread.reads_shared_file(call.args[0] as i32) {
        Some(Answer::Refuse)
    } else {
        sets_times.then_some(Answer::Allow)
    }
}

/// The filter, in classic BPF. The seccompiler crate has no action for a listener.
pub fn filter(hears_reads: bool, shares_files: bool) -> Vec<sock_filter> {
    let step =
        |code: u32, k: u32, if_true: u8, if_false: u8| sock_filter { code: code as u16, jt: if_true, jf: if_false, k };
    let load = |offset: usize| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32, 0, 0);
    let skip_unless = |value: u32, steps: u8| step(libc::BPF_JMP | libc::BPF_JEQ, value, 0, steps);
    let end = |action: u32| step(libc::BPF_RET, action, 0, 0);
    let allow = end(libc::SECCOMP_RET_ALLOW);
    let report = end(libc::SECCOMP_RET_USER_NOTIF);

    let mut program = vec![
        load(offset_of!(seccomp_data, arch)),
        // A 32-bit program numbers its calls otherwise. The sandbox runs none.
        step(libc::BPF_JMP | libc::BPF_JEQ, ARCHITECTURE, 1, 0),
        allow,
        load(offset_of!(seccomp_data, nr)),
        // io_uring would write unheard. Programs that try it do without.
        skip_unless(libc::SYS_io_uring_setup as u32, 1),
        end(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ];
    for (number, shape) in CALLS.iter().chain(OLDER_CALLS) {
        let (position, bits) = match *shape {
            Shape::Open { flags, .. } if hears_reads => {
                let argument = load(offset_of!(seccomp_data, args) + 8 * flags);
                let writes = step(libc::BPF_JMP | libc::BPF_JSET, WRITING, 1, 0);
                let reads_no_file = step(libc::BPF_JMP | libc::BPF_JSET, NOT_FOR_CONTENT, 1, 0);
                program.extend([skip_unless(*number as u32, 5), argument, writes, reads_no_file, report, allow]);
                continue;
            }
            Shape::Open { flags, .. } => (flags, WRITING),
            Shape::Connect | Shape::Bind if !hears_reads => continue,
            // Without a path it is for a file that is open.
            Shape::SetTimes if !shares_files => (1, u32::MAX),
            _ => {
                program.extend([skip_unless(*number as u32, 1), report]);
                continue;
            }
        };
        let argument = load(offset_of!(seccomp_data, args) + 8 * position);
        let has_any_bit = step(libc::BPF_JMP | libc::BPF_JSET, bits, 0, 1);
        program.extend([skip_unless(*number as u32, 4), argument, has_any_bit, report, allow]);
    }
    program.push(allow);
    program
}

/// `None` for a call that will change nothing, such as one whose path leads nowhere.
pub fn intent(thread: &Thread, call: &seccomp_data, reads: &Reads) -> Option<Intent> {
    let (_, shape) = CALLS.iter().chain(OLDER_CALLS).find(|(number, _)| *number == c_long::from(call.nr))?;
    match (Arguments { thread, values: call.args, reads }).read(*shape) {
        Ok(intent) => intent,
        Err(error) if error.kind() == ErrorKind::PermissionDenied && thread.is_hidden() => Some(Intent::Hidden),
        Err(_) => None,
    }
}

struct Arguments<'a> {
    thread: &'a Thread<'a>,
    values: [u64; 6],
    reads: &'a Reads,
}

impl Arguments<'_> {
    fn read(&self, shape: Shape) -> io::Result<Option<Intent>> {
        Ok(Some(match shape {
            Shape::Open { name, flags } => return self.open(name, self.values[flags] as i32),
            Shape::OpenHow => return self.open(Name::At(0), self.thread.number_at(self.values[2])? as i32),
            #[cfg(target_arch = "x86_64")]
            Shape::Create => return self.open(Name::Plain(0), libc::O_WRONLY | libc::O_CREAT),
            Shape::Truncate => Intent::Truncate(self.path(Name::Plain(0), Last::Followed)?),
            Shape::Connect => return Ok(self.socket(Last::Followed).map(Intent::Connect)),
            Shape::Bind => return Ok(self.socket(Last::Kept).map(Intent::Bind)),
            Shape::SetMode { name, flags } => Intent::SetMode(self.path(name, self.followed_unless_told(flags))?),
            Shape::SetTimes => Intent::SetTimes(self.path(Name::At(0), self.followed_unless_told(Some(3)))?),
            Shape::MakeFolder(name) => Intent::MakeFolder(self.path(name, Last::Kept)?),
            Shape::Make(name) => Intent::Make(self.path(name, Last::Kept)?),
            Shape::Remove(name) => Intent::Remove(self.path(name, Last::Kept)?),
            Shape::Link { from, to, flags } => {
                let last = if self.has(flags, libc::AT_SYMLINK_FOLLOW as u32) { Last::Followed } else { Last::Kept };
                // The source may be a file that has no name yet.
                Intent::Link { from: self.path(from, last).unwrap_or_default(), to: self.path(to, Last::Kept)? }
            }
            Shape::Rename { from, to, flags } => {
                let if_taken = if self.has(flags, libc::RENAME_EXCHANGE) {
                    IfTaken::Exchange
                } else if self.has(flags, libc::RENAME_NOREPLACE) {
                    IfTaken::Fail
                } else {
                    IfTaken::Replace
                };
                Intent::Rename { from: self.path(from, Last::Kept)?, to: self.path(to, Last::Kept)?, if_taken }
            }
        }))
    }

    fn open(&self, name: Name, flags: i32) -> io::Result<Option<Intent>> {
        if flags & libc::O_PATH != 0 {
            return Ok(None);
        }
        if flags as u32 & WRITING == 0 {
            return Ok(self.read_file(name).map(Intent::Read));
        }
        let creates = flags & libc::O_CREAT != 0;
        let only_if_new = creates && flags & libc::O_EXCL != 0;
        let last = if only_if_new || flags & libc::O_NOFOLLOW != 0 { Last::Kept } else { Last::Followed };
        let path = self.path(name, last)?;
        Ok(Some(match flags & libc::O_ACCMODE {
            libc::O_RDONLY if creates => Intent::Make(path),
            libc::O_RDONLY => Intent::Truncate(path),
            _ => Intent::Open { path, creates, only_if_new },
        }))
    }

    fn read_file(&self, name: Name) -> Option<PathBuf> {
        let Reads::Except(unheard) = self.reads else { return None };
        let (folder, address) = self.place(name);
        let named = self.thread.path_at(address).ok()?;
        let bytes = named.as_os_str().as_encoded_bytes();
        let is_in = |folder: &PathBuf| {
            bytes.strip_prefix(folder.as_os_str().as_encoded_bytes()).is_some_and(|rest| rest.starts_with(b"/"))
        };
        if unheard.iter().any(is_in) && !named.components().any(|part| part == Component::ParentDir) {
            return None;
        }
        self.thread.resolve(folder, &named, Last::Followed).ok()
    }

    /// `None` for an address of another family, and for an abstract name.
    fn socket(&self, last: Last) -> Option<PathBuf> {
        let address = self.thread.bytes_at(self.values[1], (self.values[2] as u32 as usize).min(110)).ok()?;
        let name = address.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes())?.split(|byte| *byte == 0).next()?;
        let name = Some(Path::new(OsStr::from_bytes(name))).filter(|_| !name.is_empty())?;
        self.thread.resolve(libc::AT_FDCWD, name, last).ok()
    }

    /// The descriptor of a folder, and the address of a path from there, which is 0 if there is only the descriptor.
    fn place(&self, name: Name) -> (i32, u64) {
        match name {
            Name::Plain(position) => (libc::AT_FDCWD, self.values[position]),
            Name::At(position) => (self.values[position] as i32, self.values[position + 1]),
            Name::Descriptor(position) => (self.values[position] as i32, 0),
        }
    }

    fn has(&self, flags: Option<usize>, flag: u32) -> bool {
        flags.is_some_and(|position| self.values[position] as u32 & flag != 0)
    }

    fn followed_unless_told(&self, flags: Option<usize>) -> Last {
        if self.has(flags, libc::AT_SYMLINK_NOFOLLOW as u32) { Last::Kept } else { Last::Followed }
    }

    fn path(&self, name: Name, last: Last) -> io::Result<PathBuf> {
        let (folder, address) = self.place(name);
        if matches!(name, Name::Descriptor(_)) {
            return self.thread.path_of(folder);
        }
        self.thread.resolve(folder, &self.thread.path_at(address)?, last)
    }
}
