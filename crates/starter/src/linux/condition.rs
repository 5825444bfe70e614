//! Whether a sandbox is still as bubblewrap made it, and so may run another command.

use rustix::fs::{fcntl_getfl, stat, statvfs};
use rustix::process::{Resource, getpriority_process, getrlimit};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;

/// The first lists each mount with the file that it shows. The kernel drops or renames one whose file is replaced.
const TABLES: [&str; 4] = ["/proc/self/mountinfo", "/proc/sysvipc/shm", "/proc/sysvipc/sem", "/proc/sysvipc/msg"];
/// A command can lower these for this process, and so for the next command.
const LIMITS: [Resource; 7] =
    [Resource::As, Resource::Cpu, Resource::Data, Resource::Fsize, Resource::Nofile, Resource::Nproc, Resource::Stack];

pub struct Condition {
    tables: Vec<File>,
    in_memory: Vec<PathBuf>,
    when_new: Vec<u8>,
}

impl Condition {
    pub fn note(throwaway: &[PathBuf]) -> io::Result<Self> {
        let mut tables = vec![File::open(TABLES[0])?];
        // A kernel may be built without the others.
        tables.extend(TABLES[1..].iter().filter_map(|table| File::open(table).ok()));
        let in_memory = throwaway.iter().cloned().chain(["/dev".into(), "/dev/shm".into()]).collect();
        let mut condition = Self { tables, in_memory, when_new: Vec::new() };
        condition.when_new = condition.describe()?;
        Ok(condition)
    }

    pub fn is_unchanged(&mut self) -> bool {
        self.describe().is_ok_and(|now| now == self.when_new)
    }

    fn describe(&mut self) -> io::Result<Vec<u8>> {
        use io::Write;
        let mut description = Vec::new();
        for table in &mut self.tables {
            table.rewind()?;
            table.read_to_end(&mut description)?;
        }
        for folder in &self.in_memory {
            let used = statvfs(folder).map(|disk| (disk.f_files - disk.f_ffree, disk.f_blocks - disk.f_bfree));
            let changed_at = stat(folder).map(|status| (status.st_ctime, status.st_ctime_nsec));
            write!(description, "{used:?} {changed_at:?}")?;
        }
        // All commands write to the same pipe, which Node, for one, may leave non-blocking.
        write!(description, "{:?}", fcntl_getfl(io::stdout()))?;
        write!(description, "{:?} {:?}", LIMITS.map(getrlimit), getpriority_process(None))?;
        Ok(description)
    }
}
