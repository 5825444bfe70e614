//! A folder of files, as the mirror sees it: through an index of the server's own.

use crate::git::{self, Git};
use crate::{Author, Error, Mirror, Result, Shared};
use ignore::gitignore::Gitignore;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

const INCLUDE_FILE: &str = ".worktreeinclude";
/// No forge takes a larger one, and it would stay in the mirror.
const MAX_FILE_BYTES: u64 = 100_000_000;

#[derive(Clone)]
pub struct Worktree {
    pub mirror: Mirror,
    pub root: PathBuf,
    /// The server's, for what it keeps about the files.
    pub folder: PathBuf,
}

/// What a new worktree starts as.
pub struct Beginning<'a> {
    pub branch: &'a str,
    pub head: &'a str,
    /// A commit or a tree. What it has beyond `head` is there, and not committed.
    pub files: &'a str,
    /// The target's name and its newest commit, for the agent to compare with.
    pub target: Option<(&'a str, &'a str)>,
    pub author: &'a Author,
}

pub struct Snapshot {
    pub tree: String,
    /// What has changed and is not in it.
    pub left_out: Vec<String>,
}

impl Worktree {
    pub(crate) fn git(&self) -> Git {
        self.git_in(&self.root)
    }

    fn git_in(&self, folder: &Path) -> Git {
        let git = Git::at(folder).env("GIT_DIR", self.mirror.path()).env("GIT_WORK_TREE", folder);
        git.env("GIT_INDEX_FILE", self.folder.join("index")).args(["-c", "core.sparseCheckout=false"])
    }

    /// It appears whole or not at all.
    pub fn make(&self, beginning: &Beginning, shared: &Shared) -> Result<()> {
        let partial = Self { root: self.folder.join("making"), ..self.clone() };
        support::remove_tree(&partial.root);
        fs::create_dir_all(&partial.root)?;
        let _ = fs::remove_file(self.shelf());
        self.drop_stale_lock();
        let made = partial.fill(beginning, shared).and_then(|()| Ok(fs::rename(&partial.root, &self.root)?));
        made.inspect_err(|_| support::remove_tree(&partial.root))
    }

    /// Its callers take turns, so a lock that is there was left by a crash.
    pub(crate) fn drop_stale_lock(&self) {
        let _ = fs::remove_file(self.folder.join("index.lock"));
    }

    fn fill(&self, beginning: &Beginning, shared: &Shared) -> Result<()> {
        let Beginning { branch, head, files, target, author } = *beginning;
        let format = if head.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        Git::at(&self.root).args(["init", "-q", "--template=", format, "-b", branch]).run()?;
        let own = self.root.join(".git");
        for folder in ["hooks", "info"] {
            fs::create_dir_all(own.join(folder))?;
        }
        let base = self.mirror.base();
        fs::write(own.join("objects/info/alternates"), base.path().join("objects").as_os_str().as_encoded_bytes())?;
        for name in ["shallow", "info/exclude"].into_iter().filter(|name| self.mirror.path().join(name).exists()) {
            fs::copy(self.mirror.path().join(name), own.join(name))?;
        }
        for (key, value) in [("user.name", &author.name), ("user.email", &author.email)] {
            Git::at(&self.root).args(["config", key, value]).run()?;
        }
        if !base.has(head)? {
            let fetch = Git::at(&self.root).args(["fetch", "-q", "--no-tags", "--no-write-fetch-head"]);
            fetch.arg(self.mirror.path()).arg(head).run()?;
        }
        for (name, commit) in target.into_iter().chain([(branch, head)]) {
            Git::at(&self.root).args(["update-ref", &format!("refs/heads/{name}"), commit]).run()?;
        }
        let _ = fs::remove_file(self.folder.join("index"));
        self.git().args(["read-tree", "--reset", "-u", files]).run()?;
        self.link_ignored(shared)?;
        if files != head {
            self.git().args(["read-tree", "--reset", head]).run()?;
        }
        Ok(fs::copy(self.folder.join("index"), own.join("index")).map(drop)?)
    }

    /// What git ignores in a folder that has these files: whole folders, and single files.
    pub(crate) fn ignored_in(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let listing =
            self.git_in(folder).args(["ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory"]).bytes()?;
        let mut outermost: Vec<PathBuf> = git::paths(&listing).map(|path| path.components().collect()).collect();
        outermost.sort();
        // Git also lists a folder that merely has no other files than ignored ones, and then those after it.
        let holders: Vec<PathBuf> =
            outermost.windows(2).filter(|pair| pair[1].starts_with(&pair[0])).map(|pair| pair[0].clone()).collect();
        let probe = |holder: &Path| Path::new(".").join(holder).join("any-other-name");
        let probes: Vec<PathBuf> = holders.iter().map(|holder| probe(holder)).collect();
        let check = self.git_in(folder).env("GIT_LITERAL_PATHSPECS", "0").args(["check-ignore", "-z", "--stdin"]);
        let matched = check.input(git::listing(probes.iter().map(PathBuf::as_path))).attempt()?.stdout;
        let matched: HashSet<&Path> = git::paths(&matched).collect();
        outermost.retain(|path| holders.binary_search(path).is_err() || matched.contains(probe(path).as_path()));
        outermost.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(outermost)
    }

    /// Brings the ignored folders that it lacks, and the ignored files that `.worktreeinclude` names.
    pub(crate) fn link_ignored(&self, shared: &Shared) -> Result<()> {
        let (included, _) = Gitignore::new(shared.source.join(INCLUDE_FILE));
        for path in self.ignored_in(shared.source)? {
            let is_folder = shared.source.join(&path).symlink_metadata().is_ok_and(|own| own.is_dir());
            let is_linked_folder = !is_folder && shared.source.join(&path).is_dir();
            if is_folder || is_linked_folder || included.matched_path_or_any_parents(&path, false).is_ignore() {
                shared.link(&path, &self.root)?;
            }
        }
        Ok(())
    }

    /// The commit that its own repository has checked out, which is then in the mirror too.
    pub fn head(&self, branch: &str) -> Result<String> {
        let own = self.root.join(".git");
        let head =
            Git::at(&self.root).env("GIT_DIR", &own).args(["rev-parse", "-q", "--verify", "HEAD^{commit}"]).text();
        let lost = "The branch's repository has no commit checked out. Have the agent switch back to its branch.";
        let head = head.map_err(|_| Error::Unsuitable(lost.to_owned()))?;
        self.mirror.fetch(&own, &head, &format!("refs/fetched/{branch}")).map(|()| head)
    }

    pub fn has_unfinished_merge(&self) -> bool {
        workspace::unfinished_operation(&self.root.join(".git")).is_some()
    }

    /// The files as they are now: what `head` tracks, and what git would offer to add. A snapshot can be
    /// fetched and landed, so what `is_withheld` stays out of it.
    pub fn snapshot(&self, head: Option<&str>, is_withheld: impl Fn(&Path) -> bool) -> Result<Snapshot> {
        fs::create_dir_all(&self.folder)?;
        self.drop_stale_lock();
        if let Some(head) = head {
            self.git().args(["read-tree", "--reset", head]).run()?;
        }
        let listing =
            self.git().args(["ls-files", "-z", "-m", "-d", "-o", "--exclude-standard", "--deduplicate"]).bytes()?;
        let is_left_out = |path: &&Path| {
            let real = self.root.join(path);
            let is_repository = path.as_os_str().as_encoded_bytes().ends_with(b"/");
            let is_too_large = real.symlink_metadata().is_ok_and(|file| file.len() > MAX_FILE_BYTES);
            // A name that is no text could not be reviewed.
            is_repository || is_too_large || path.to_str().is_none() || is_withheld(&real)
        };
        let (left_out, changed): (Vec<&Path>, Vec<&Path>) = git::paths(&listing).partition(is_left_out);
        // Those that are gone come first, as a file may have taken a folder's place.
        let is_there = |path: &&Path| {
            let real = self.root.join(path);
            real.symlink_metadata().is_ok_and(|own| !own.is_dir()) && real.parent().is_some_and(is_without_links)
        };
        let (present, gone): (Vec<&Path>, Vec<&Path>) = changed.into_iter().partition(is_there);
        for (paths, how) in
            [(gone, "--force-remove"), (present, "--remove")].into_iter().filter(|(paths, _)| !paths.is_empty())
        {
            self.git()
                .args(["update-index", "--add", "--replace", how, "-z", "--stdin"])
                .input(git::listing(paths))
                .run()?;
        }
        let left_out = left_out.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        Ok(Snapshot { tree: self.git().arg("write-tree").text()?, left_out })
    }
}

pub(crate) fn is_without_links(folder: &Path) -> bool {
    folder.canonicalize().is_ok_and(|real| real == folder)
}
