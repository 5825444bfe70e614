//! Giving back the disk of a worktree that is not in use. Only what can be made again is removed: files that the mirror
//! has as they are, shared folders that are unchanged, and caches. All else stays where it is, its repository included.

use crate::git;
use crate::sharing::entries;
use crate::worktree::is_without_links;
use crate::{Result, Shared, Worktree};
use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

impl Worktree {
    /// Names the files that were removed. It is on disk before the first goes, and until the last is back.
    pub(crate) fn shelf(&self) -> PathBuf {
        self.folder.join("shelved")
    }

    pub fn is_shelved(&self) -> bool {
        self.shelf().exists()
    }

    /// When anything in it was last written, by anyone, in milliseconds since 1970.
    pub fn changed_at(&self) -> i64 {
        entries(&self.root).map(|(_, own)| own.mtime() * 1000).max().unwrap_or(0)
    }

    pub fn shelve(&self, shared: &Shared) -> Result<()> {
        self.drop_stale_lock();
        let ignored = self.ignored_in(&self.root)?;
        let modified = self.git().args(["ls-files", "-z", "-m"]).bytes()?;
        let modified: HashSet<&Path> = git::paths(&modified).collect();
        let tracked = self.git().args(["ls-files", "-z"]).bytes()?;
        let clean: Vec<&Path> = git::paths(&tracked).filter(|path| !modified.contains(path)).collect();
        support::write_private(&self.shelf(), &git::listing(clean.iter().copied()))?;
        for path in clean {
            let real = self.root.join(path);
            if real.parent().is_some_and(is_without_links) {
                fs::remove_file(&real)?;
                let mut above = real.ancestors().skip(1).take_while(|folder| *folder != self.root);
                above.all(|folder| fs::remove_dir(folder).is_ok());
            }
        }
        let discarded = self.folder.join("discarded");
        for path in ignored.iter().filter(|path| self.is_rebuildable(path, shared)) {
            support::remove_tree(&discarded);
            fs::rename(self.root.join(path), &discarded)?;
        }
        support::remove_tree(&discarded);
        Ok(())
    }

    fn is_rebuildable(&self, path: &Path, shared: &Shared) -> bool {
        let real = self.root.join(path);
        if !real.is_dir() || !is_without_links(&real) {
            return false;
        }
        // A Python environment may be marked as a cache, but would come back without what was installed in it.
        if path.ends_with("__pycache__") || (real.join("CACHEDIR.TAG").is_file() && !real.join("pyvenv.cfg").exists()) {
            return true;
        }
        let Some(copies) = shared.copies else { return false };
        entries(&real).all(|(own, metadata)| {
            let within = own.strip_prefix(&self.root).unwrap_or(&own);
            let is_copy = || copies.join(within).symlink_metadata().is_ok_and(|copy| copy.ino() == metadata.ino());
            let original = shared.source.join(within);
            if metadata.is_file() {
                let stamp = |file: &fs::Metadata| (file.len(), file.mtime(), file.mtime_nsec());
                is_copy() && original.symlink_metadata().is_ok_and(|theirs| stamp(&theirs) == stamp(&metadata))
            } else {
                original.symlink_metadata().is_ok() && original.read_link().ok() == own.read_link().ok()
            }
        })
    }

    pub fn unshelve(&self, shared: &Shared) -> Result<()> {
        self.drop_stale_lock();
        let removed = fs::read(self.shelf())?;
        let missing = git::paths(&removed).filter(|path| self.root.join(path).symlink_metadata().is_err());
        self.git().args(["checkout-index", "-u", "-z", "--stdin"]).input(git::listing(missing)).run()?;
        self.link_ignored(shared)?;
        Ok(fs::remove_file(self.shelf())?)
    }
}
