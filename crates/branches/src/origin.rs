//! The project's own repository: what it has checked out, and moving one of its branches forward.

use crate::git::{self, Git};
use crate::{Author, Error, Mirror, Result};
use std::collections::HashSet;
use std::path::Path;

const SUBMODULE_MODE: &[u8] = b"160000";

#[derive(Clone, Copy)]
pub struct Origin<'a>(pub &'a Path);

fn unsuitable<T>(cause: &str, remedy: &str) -> Result<T> {
    Err(Error::Unsuitable(format!("{cause}. {remedy}.")))
}

impl Origin<'_> {
    fn git(self) -> Git {
        Git::at(self.0)
    }

    pub fn is_repository(self) -> bool {
        self.0.join(".git").exists()
    }

    /// The branch that is checked out, if a conversation can branch off it.
    pub fn target(self) -> Result<String> {
        if !self.is_repository() {
            return match self.0.ancestors().find(|folder| folder.join(".git").exists()) {
                Some(_) => unsuitable(
                    "The project is only a folder of a repository",
                    "Add the whole repository as a project, or work in place",
                ),
                None => {
                    unsuitable("The project is no git repository", "Run git init there and commit, or work in place")
                }
            };
        }
        let Some(branch) = self.checked_out() else {
            return unsuitable("The project has a detached HEAD, so there is no branch to land on", "Switch to one");
        };
        if self.commit("HEAD").is_none() {
            return unsuitable("The project has no commit yet", "Make one, or work in place");
        }
        self.check_contents()?;
        Ok(branch)
    }

    /// Fails for a repository whose files are not all in its own commits.
    pub fn check_contents(self) -> Result<()> {
        let tracked = self.git().args(["ls-files", "--stage", "-z"]).bytes()?;
        for entry in tracked.split(|byte| *byte == 0) {
            if entry.starts_with(SUBMODULE_MODE) {
                return unsuitable("The project has submodules, which a separate checkout would lack", "Work in place");
            }
            if !entry.ends_with(b".gitattributes") {
                continue;
            }
            let id = String::from_utf8_lossy(entry).split(' ').nth(1).unwrap_or_default().to_owned();
            let attributes = self.git().args(["cat-file", "blob", &id]).text().unwrap_or_default();
            if attributes.lines().any(|line| !line.trim_start().starts_with('#') && line.contains("filter=")) {
                let cause = "The project uses Git LFS or another filter, which a separate checkout does not run";
                return unsuitable(cause, "Work in place");
            }
        }
        Ok(())
    }

    fn checked_out(self) -> Option<String> {
        let name = self.git().args(["symbolic-ref", "-q", "HEAD"]).text().ok()?;
        name.strip_prefix("refs/heads/").map(str::to_owned)
    }

    pub fn commit(self, name: &str) -> Option<String> {
        self.git().args(["rev-parse", "-q", "--verify", &format!("{name}^{{commit}}")]).text().ok()
    }

    pub fn tip(self, branch: &str) -> Result<String> {
        match self.commit(&format!("refs/heads/{branch}")) {
            Some(commit) => Ok(commit),
            None => unsuitable(&format!("The project no longer has the branch {branch}"), "Make it again"),
        }
    }

    /// Whom git takes the account's owner for in this repository.
    pub fn author(self) -> Option<Author> {
        let setting = |key: &str| self.git().args(["config", key]).text().ok().filter(|value| !value.is_empty());
        Some(Author { name: setting("user.name")?, email: setting("user.email")? })
    }

    pub(crate) fn excludes(self) -> Vec<u8> {
        let file = self.git().args(["rev-parse", "--git-path", "info/exclude"]).text();
        file.ok().and_then(|file| std::fs::read(self.0.join(file)).ok()).unwrap_or_default()
    }

    /// Those of the paths in which the user has work that is not committed, if the branch is checked out.
    pub fn in_the_way(self, branch: &str, changed: &[String]) -> Result<Vec<String>> {
        if self.checked_out().as_deref() != Some(branch) {
            return Ok(Vec::new());
        }
        let status = Git::of(workspace::without_filters(self.0)?);
        let status = status.args(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"]).bytes()?;
        let dirty: HashSet<String> =
            git::paths(&status).filter_map(|line| Some(line.to_str()?.get(3..)?.to_owned())).collect();
        Ok(changed.iter().filter(|path| dirty.contains(*path)).cloned().collect())
    }

    /// Moves the branch forward to `commit`, and the files with it if it is checked out. Git refuses, and changes
    /// nothing, if the branch has gone another way or any of the user's files would be overwritten.
    pub fn advance(self, branch: &str, commit: &str, mirror: &Mirror) -> Result<()> {
        let fetch = self.git().args(["fetch", "-q", "--no-tags", "--no-write-fetch-head"]).arg(mirror.path());
        if self.checked_out().as_deref() != Some(branch) {
            return fetch.arg(format!("{commit}:refs/heads/{branch}")).run();
        }
        fetch.arg(commit).run()?;
        self.fast_forward(commit)
    }

    /// The same for the branch that is checked out, to what was last fetched of its upstream.
    pub fn follow_upstream(self) -> Result<()> {
        self.commit("@{upstream}").map_or(Ok(()), |commit| self.fast_forward(&commit))
    }

    fn fast_forward(self, commit: &str) -> Result<()> {
        // Each of these could otherwise be switched on by the repository's config.
        let merge =
            Git::of(workspace::without_filters(self.0)?).args(["merge", "-q", "--ff-only", "--no-overwrite-ignore"]);
        merge.args(["--no-autostash", "--no-squash", "--no-verify-signatures", "--no-stat", commit]).run()
    }
}
