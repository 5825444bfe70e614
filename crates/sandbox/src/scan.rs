//! Finds the files that a command must be kept from, ignored ones too. A folder is listed again
//! only if it has changed, so a file made a moment ago is found at the cost of one stat a folder.

use super::protected::is_own_config;
use approvals::{Exposure, Policy};
use parking_lot::Mutex;
use rules::Rule;
use rustix::fs::{AtFlags, statat};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

/// File systems round their times, so a folder that changed this recently may change again unseen.
const SETTLE_SECONDS: i64 = 2;

/// The root's listing, and the rules that it was made under.
#[derive(Default)]
pub struct Scanner(Mutex<(Vec<Rule>, Listing)>);

#[derive(Default)]
struct Listing {
    /// Inode and change time, which no program can set back. `None` while unsettled.
    stamp: Option<(u64, i64, u64)>,
    folders: BTreeMap<OsString, Listing>,
    restricted: Vec<OsString>,
}

struct Walk<'a> {
    root: &'a Path,
    /// Paths are looked up from here, which spares the kernel the way to the root.
    opened_root: File,
    policy: Option<&'a Policy>,
    now: i64,
    /// Of the folder that is being looked at, from the root.
    relative: PathBuf,
    found: Vec<PathBuf>,
}

impl Scanner {
    /// Every path that the policy may restrict, every `.git`, every config of our own, and every socket.
    pub fn restricted(&self, root: &Path, policy: Option<&Policy>) -> Vec<PathBuf> {
        let mut cache = self.0.lock();
        let rules = policy.map(Policy::path_denials).unwrap_or_default();
        if cache.0 != rules {
            *cache = (rules, Listing::default());
        }
        let Ok(opened_root) = File::open(root) else { return vec![root.to_owned()] };
        let now = support::system_millis() / 1000;
        let mut walk = Walk { root, opened_root, policy, now, relative: ".".into(), found: Vec::new() };
        walk.visit(&mut cache.1);
        walk.found
    }
}

impl Walk<'_> {
    fn visit(&mut self, listing: &mut Listing) {
        let Ok(status) = statat(&self.opened_root, &self.relative, AtFlags::SYMLINK_NOFOLLOW) else { return };
        // The types of these fields differ between platforms.
        #[allow(clippy::unnecessary_cast)]
        let stamp = (status.st_ino as u64, status.st_ctime as i64, status.st_ctime_nsec as u64);
        if listing.stamp != Some(stamp) {
            if self.list(listing).is_err() {
                // What cannot be listed cannot be vouched for.
                self.found.push(self.folder());
                return;
            }
            listing.stamp = (self.now - stamp.1 > SETTLE_SECONDS).then_some(stamp);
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
