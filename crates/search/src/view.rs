//! Which files a checkout has, and which of them have changed since it was last searched.

use crate::store::{FileNumber, Version};
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use std::fs::Metadata;
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use workspace::{Change, Watch};
use workspace::{Ignores, Workspace};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// A larger file is data.
pub const MAX_FILE_BYTES: u64 = 4_000_000;
/// Writes from another machine are not heard, nor is a change to the rules of git outside the checkout.
const SCAN_EVERY: Duration = Duration::from_secs(60);

/// It changes whenever a file may have.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    pub bytes: u64,
    changed_at: i64,
    inode: u64,
}

impl Stamp {
    /// `None` for what is not searched. No copy is made of the words in a secret.
    fn of(workspace: &Workspace, real: &Path) -> Option<Self> {
        let is_searched = |own: &Metadata| own.is_file() && own.len() <= MAX_FILE_BYTES && !workspace.is_secret(real);
        let own = real.symlink_metadata().ok().filter(is_searched)?;
        Some(Self { bytes: own.len(), changed_at: own.ctime() * 1_000_000_000 + own.ctime_nsec(), inode: own.ino() })
    }
}

pub struct KnownFile {
    pub stamp: Stamp,
    /// `None` if it is not text.
    pub number: Option<FileNumber>,
}

#[derive(Default)]
pub struct View {
    /// By their paths in the workspace.
    pub files: HashMap<Box<str>, KnownFile>,
    watch: Option<Watch>,
    scanned_at: Option<Instant>,
}

pub type Changed = Vec<(Box<str>, Stamp)>;

/// A file as it is now. `None` if it is gone, or has become something else.
pub fn read(workspace: &Workspace, path: &str) -> Option<(Version, Vec<u8>)> {
    let entry = workspace.found(workspace.root().join(path)).entry_within(MAX_FILE_BYTES).ok()??;
    let version = xxh3_64_with_seed(&entry.bytes, xxh3_64(path.as_bytes()));
    (!entry.is_link()).then_some((version, entry.bytes))
}

fn path_in<'a>(workspace: &Workspace, real: &'a Path) -> Option<&'a str> {
    real.strip_prefix(workspace.root()).ok()?.to_str()
}

impl View {
    /// Forgets the files that are gone, and gives those that have to be read.
    pub fn changed(&mut self, workspace: &Workspace) -> Changed {
        let heard = self.watch.as_ref().and_then(Watch::changes);
        let mut needs_scan = heard.is_none() || self.scanned_at.is_none_or(|at| at.elapsed() > SCAN_EVERY);
        let mut ignores = None;
        let mut paths: HashSet<Box<str>> = HashSet::default();
        for Change { real, is_folder } in heard.into_iter().flatten() {
            let Some(path) = path_in(workspace, &real).filter(|_| !real.ends_with(".git")) else { continue };
            needs_scan |= real.ends_with(".gitignore");
            // A stamp may be too coarse for two writes in a row, so a file that was written is read in any case.
            if self.files.remove(path).is_some() {
                paths.insert(path.into());
            } else if !paths.contains(path) && !needs_scan {
                let ignores = ignores.get_or_insert_with(|| Ignores::new(workspace));
                let is_within = |own: &&Path| *own != workspace.root();
                let is_ignored = ignores.matches(&real, is_folder)
                    || real.ancestors().skip(1).take_while(is_within).any(|own| ignores.matches(own, true));
                if !is_ignored || workspace.tracked().contains(&real) {
                    needs_scan |= is_folder;
                    paths.insert(path.into());
                }
            }
        }
        if needs_scan {
            return self.scan(workspace);
        }
        let stamped = |path: Box<str>| Stamp::of(workspace, &workspace.root().join(&*path)).map(|own| (path, own));
        paths.into_iter().filter_map(stamped).collect()
    }

    /// For a file that is not as it was, although nothing was heard.
    pub fn doubt(&mut self, path: &str) {
        self.files.remove(path);
        self.scanned_at = None;
    }

    fn scan(&mut self, workspace: &Workspace) -> Changed {
        let watch = self.watch.take().or_else(Watch::new);
        let is_watched = AtomicBool::new(true);
        let found = Mutex::new(Changed::new());
        workspace.search(workspace.root(), || {
            |entry: workspace::Found| {
                if entry.kind.is_dir() {
                    is_watched.fetch_and(watch.as_ref().is_some_and(|own| own.add(&entry.real)), Relaxed);
                } else if let Some((path, stamp)) =
                    path_in(workspace, &entry.real).zip(Stamp::of(workspace, &entry.real))
                {
                    found.lock().push((path.into(), stamp));
                }
                ControlFlow::Continue(())
            }
        });
        self.watch = watch.filter(|_| is_watched.into_inner());
        self.scanned_at = Some(Instant::now());
        let mut before = std::mem::take(&mut self.files);
        let mut changed = Changed::new();
        for (path, stamp) in found.into_inner() {
            match before.remove(&path).filter(|known| known.stamp == stamp) {
                Some(same) => drop(self.files.insert(path, same)),
                None => changed.push((path, stamp)),
            }
        }
        changed
    }
}
