//! Finds the files that a command must be kept from, ignored ones too. A folder is listed again only if it has
//! changed. To know that takes one stat a folder, unless the kernel reports changes, as it does for a large workspace.

use super::protected::is_own_config;
use approvals::{Exposure, Policy};
use parking_lot::Mutex;
use rules::Rule;
use rustix::fs::{AtFlags, statat};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use workspace::Watch;

/// File systems round their times, so a folder that changed this recently may change again unseen.
const SETTLE_SECONDS: i64 = 2;

/// With fewer, looking at each costs less than a watch, of which an account may have only so many.
const MANY_FOLDERS: usize = 200;

#[derive(Default)]
pub struct Scanner(Mutex<Findings>);

#[derive(Default)]
struct Findings {
    /// Those that the listings were made under.
    rules: Vec<Rule>,
    root: Listing,
    root_inode: u64,
    folder_count: usize,
    watch: Weak<Watch>,
}

#[derive(Default)]
struct Listing {
    /// Inode and change time, which no program can set back. `None` while unsettled.
    stamp: Option<(u64, i64, u64)>,
    /// It has been watched since before it was listed, and no change to it has been heard of.
    is_vouched_for: bool,
    folders: BTreeMap<OsString, Listing>,
    restricted: Vec<OsString>,
}

struct Walk<'a> {
    root: &'a Path,
    /// Paths are looked up from here, which spares the kernel the way to the root.
    opened_root: File,
    root_device: u64,
    policy: Option<&'a Policy>,
    watch: Option<&'a Watch>,
    now: i64,
    /// Of the folder that is being looked at, from the root.
    relative: PathBuf,
    folder_count: usize,
    found: Vec<PathBuf>,
}

impl Scanner {
    /// Has the scans listen for changes for as long as the result is held, if that is worth it.
    pub fn watch(&self, root: &Path) -> Option<Arc<Watch>> {
        let mut findings = self.0.lock();
        if let Some(watch) = findings.watch.upgrade() {
            return Some(watch);
        }
        if findings.folder_count < MANY_FOLDERS || !Watch::hears_all_in(root) {
            return None;
        }
        let watch = Arc::new(Watch::new()?);
        findings.watch = Arc::downgrade(&watch);
        findings.root.doubt_all();
        Some(watch)
    }

    /// Every path that the policy may restrict, every `.git`, every config of our own, and every socket.
    pub fn restricted(&self, root: &Path, policy: Option<&Policy>) -> Vec<PathBuf> {
        let mut findings = self.0.lock();
        let rules = policy.map(Policy::path_denials).unwrap_or_default();
        let Ok(opened_root) = File::open(root) else { return vec![root.to_owned()] };
        let Ok(metadata) = opened_root.metadata() else { return vec![root.to_owned()] };
        if findings.rules != rules || findings.root_inode != metadata.ino() {
            findings.rules = rules;
            findings.root_inode = metadata.ino();
            findings.root = Listing::default();
        }
        let watch = findings.watch.upgrade();
        findings.take_in_changes(root, watch.as_deref());
        let mut walk = Walk {
            root,
            opened_root,
            root_device: metadata.dev(),
            policy,
            watch: watch.as_deref(),
            now: support::system_millis() / 1000,
            relative: ".".into(),
            folder_count: 0,
            found: Vec::new(),
        };
        walk.visit(&mut findings.root);
        findings.folder_count = walk.folder_count;
        walk.found
    }
}

impl Findings {
    fn take_in_changes(&mut self, root: &Path, watch: Option<&Watch>) {
        let Some(changes) = watch.and_then(Watch::changes) else { return self.root.doubt_all() };
        for change in changes {
            let Ok(relative) = change.real.strip_prefix(root) else { continue };
            if let Some(listing) = relative.parent().and_then(|parent| self.root.of(parent)) {
                listing.is_vouched_for = false;
            }
            // It is another folder now, which nobody watches yet.
            if let Some(listing) = self.root.of(relative) {
                listing.doubt_all();
            }
        }
    }
}

impl Listing {
    fn of(&mut self, relative: &Path) -> Option<&mut Self> {
        relative.iter().try_fold(self, |listing, name| listing.folders.get_mut(name))
    }

    fn doubt_all(&mut self) {
        self.is_vouched_for = false;
        self.folders.values_mut().for_each(Self::doubt_all);
    }
}

impl Walk<'_> {
    fn visit(&mut self, listing: &mut Listing) {
        self.folder_count += 1;
        if !listing.is_vouched_for && !self.bring_up_to_date(listing) {
            return;
        }
        for name in &listing.restricted {
            self.found.push(self.folder().join(name));
        }
        for (name, within) in &mut listing.folders {
            self.relative.push(name);
            self.visit(within);
            self.relative.pop();
        }
    }

    /// False if the folder is gone, or cannot be listed.
    // The types of the status's fields differ between platforms.
    #[allow(clippy::unnecessary_cast)]
    fn bring_up_to_date(&mut self, listing: &mut Listing) -> bool {
        // First, so that no change falls between the listing and the watch.
        let is_watched = self.watch.is_some_and(|watch| watch.add_sparingly(&self.folder()));
        let Ok(status) = statat(&self.opened_root, &self.relative, AtFlags::SYMLINK_NOFOLLOW) else { return false };
        let stamp = (status.st_ino as u64, status.st_ctime as i64, status.st_ctime_nsec as u64);
        if listing.stamp != Some(stamp) {
            if self.list(listing).is_err() {
                // What cannot be listed may hold anything.
                self.found.push(self.folder());
                return false;
            }
            listing.stamp = (self.now - stamp.1 > SETTLE_SECONDS).then_some(stamp);
        }
        // What is mounted in the workspace may be changed from another machine.
        listing.is_vouched_for = is_watched && status.st_dev as u64 == self.root_device;
        true
    }

    fn folder(&self) -> PathBuf {
        self.root.join(&self.relative).components().collect()
    }

    /// The listings of the folders that are still there are kept.
    fn list(&self, listing: &mut Listing) -> std::io::Result<()> {
        let mut former = std::mem::take(listing);
        for entry in self.folder().read_dir()?.flatten() {
            let name = entry.file_name();
            let path = entry.path();
            if name == ".git" || entry.file_type().is_ok_and(|kind| kind.is_socket()) {
                listing.restricted.push(name);
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let exposure = self.policy.map_or(Exposure::Open, |policy| policy.exposure(&path, true));
                if exposure != Exposure::Open {
                    listing.restricted.push(name.clone());
                }
                if exposure != Exposure::Denied {
                    let within = former.folders.remove(&name).unwrap_or_default();
                    listing.folders.insert(name, within);
                }
            } else if is_own_config(&path) || self.policy.is_some_and(|policy| policy.may_restrict(&path)) {
                listing.restricted.push(name);
            }
        }
        Ok(())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::fs;

    fn place() -> impl Strategy<Value = PathBuf> {
        prop::collection::vec(prop::sample::select(&["a", "b"][..]), 1..4).prop_map(PathBuf::from_iter)
    }

    proptest! {
        #![proptest_config(seeded::config(40))]

        #[test]
        fn a_scan_that_listens_finds_what_a_new_one_does(
            rounds in prop::collection::vec(prop::collection::vec((0..5, place(), place()), 1..5), 1..12),
        ) {
            let folder = tempfile::tempdir().unwrap();
            let root = folder.path();
            let scanner = Scanner::default();
            let watch = Arc::new(Watch::new().unwrap());
            scanner.0.lock().watch = Arc::downgrade(&watch);
            for changes in rounds {
                for (kind, place, other) in changes {
                    let place = root.join(place);
                    // Many of these cannot be done, and so change nothing.
                    let _ = match kind {
                        0 => fs::create_dir_all(place),
                        1 => fs::create_dir_all(&place).and_then(|()| fs::write(place.join(".git"), "")),
                        2 => fs::remove_file(place.join(".git")),
                        3 => fs::remove_dir_all(place),
                        _ => fs::rename(place, root.join(other)),
                    };
                }
                prop_assert_eq!(scanner.restricted(root, None), Scanner::default().restricted(root, None));
                prop_assert!(scanner.0.lock().root.is_vouched_for);
            }
        }
    }
}
