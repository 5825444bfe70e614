//! Finds the files that a command must be kept from, ignored ones too. A folder is listed again
//! only if it has changed, so a file made a moment ago is found at the cost of one stat a folder.

use approvals::Policy;
use parking_lot::Mutex;
use rules::Rule;
use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// File systems round their times, so a folder that changed this recently may change again unseen.
const SETTLE_SECONDS: i64 = 2;

#[derive(Default)]
pub struct Scanner(Mutex<(Vec<Rule>, HashMap<PathBuf, Listing>)>);

struct Listing {
    /// Inode and change time, which no program can set back. `None` while unsettled.
    stamp: Option<(u64, i64, i64)>,
    folders: Vec<OsString>,
    restricted: Vec<OsString>,
}

impl Scanner {
    /// Every path that the policy may restrict, and every `.git`.
    pub fn restricted(&self, root: &Path, policy: &Policy) -> Vec<PathBuf> {
        let mut cache = self.0.lock();
        let rules = policy.path_denials();
        let mut known = if cache.0 == rules { std::mem::take(&mut cache.1) } else { HashMap::new() };
        let mut listings = HashMap::with_capacity(known.len());
        let mut found = Vec::new();
        let mut folders = vec![root.to_owned()];
        let now = support::system_millis() / 1000;
        while let Some(folder) = folders.pop() {
            let Ok(metadata) = folder.symlink_metadata() else { continue };
            let stamp = (now - metadata.ctime() > SETTLE_SECONDS)
                .then(|| (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()));
            let listing = known.remove(&folder).filter(|listing| stamp.is_some() && listing.stamp == stamp);
            let Some(listing) = listing.or_else(|| list(&folder, stamp, policy)) else {
                // What cannot be listed cannot be vouched for.
                found.push(folder);
                continue;
            };
            folders.extend(listing.folders.iter().map(|name| folder.join(name)));
            found.extend(listing.restricted.iter().map(|name| folder.join(name)));
            listings.insert(folder, listing);
        }
        *cache = (rules, listings);
        found
    }
}

fn list(folder: &Path, stamp: Option<(u64, i64, i64)>, policy: &Policy) -> Option<Listing> {
    use approvals::Exposure;
    let mut listing = Listing { stamp, folders: Vec::new(), restricted: Vec::new() };
    for entry in folder.read_dir().ok()?.flatten() {
        let name = entry.file_name();
        let path = entry.path();
        if name == ".git" {
            listing.restricted.push(name);
        } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            let exposure = policy.exposure(&path, true);
            if exposure != Exposure::Open {
                listing.restricted.push(name.clone());
            }
            if exposure != Exposure::Denied {
                listing.folders.push(name);
            }
        } else if policy.may_restrict(&path) {
            listing.restricted.push(name);
        }
    }
    Some(listing)
}
