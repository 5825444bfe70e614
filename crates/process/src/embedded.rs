//! Running the small executable that the server carries inside its own. It needs no file, as it runs from memory.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

static BYTES: OnceLock<&[u8]> = OnceLock::new();
/// `None` where the system forbids programs in memory. The server's own executable then does the same work.
static LOADED: LazyLock<Option<File>> = LazyLock::new(|| load(BYTES.get()?).ok().filter(can_run));

/// Names the executable that supervises commands from now on. It is loaded when the first one starts.
pub fn embed_starter(bytes: &'static [u8]) {
    BYTES.get_or_init(|| bytes);
}

pub(crate) fn starter() -> Option<PathBuf> {
    LOADED.as_ref().map(path_of)
}

fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn can_run(file: &File) -> bool {
    std::process::Command::new(path_of(file)).status().is_ok_and(|status| status.success())
}

#[cfg(target_os = "linux")]
fn load(bytes: &[u8]) -> io::Result<File> {
    use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
    let mut file = File::from(memfd_create("codumentor", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
    io::Write::write_all(&mut file, bytes)?;
    // It runs outside the sandbox too, so nobody may change it.
    fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL)?;
    Ok(file)
}

#[cfg(not(target_os = "linux"))]
fn load(_: &[u8]) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}
