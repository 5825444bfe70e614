//! The server's own bare repository of a project. It is never tidied, so it keeps what the project has pruned.
//! It has every user's work, so no command may read it. What the project itself has is in a second one beside it, the
//! base, from which the mirror and all branches borrow.

use crate::git::{self, Git};
use crate::{Origin, Result};
use protocol::{FileStatus, ReviewedFile};
use std::fs;
use std::path::{Path, PathBuf};
use workspace::Entry;

/// It comes before any attributes that a snapshot brings, so none of them can name a program to run.
const ATTRIBUTES: &str = "* -filter\n";
const BASE: &str = "base.git";

#[derive(Clone)]
pub struct Mirror(PathBuf);

#[derive(Clone)]
pub struct Author {
    pub name: String,
    pub email: String,
}

pub struct Merged {
    pub tree: String,
    pub conflicts: Vec<String>,
}

impl Mirror {
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn git(&self) -> Git {
        Git::at(&self.0).env("GIT_DIR", &self.0)
    }

    pub(crate) fn base(&self) -> Self {
        Self(self.0.with_file_name(BASE))
    }

    /// Makes it if it is not there, and gives it the project's own list of what to ignore.
    pub fn prepare(&self, origin: Origin) -> Result<()> {
        let base = self.base();
        base.make_with(|git| match origin.is_repository() {
            true => git.args(["clone", "--dissociate", "--no-tags", "--single-branch"]).arg(origin.0),
            false => git.arg("init"),
        })?;
        self.make_with(|git| git.args(["clone", "--shared"]).arg(base.path()))?;
        // Relative, so that the data folder can be moved.
        let lender = format!("../../{BASE}/objects\n");
        support::write_private(&self.0.join("objects/info/alternates"), lender.as_bytes())?;
        Ok(support::write_private(&self.0.join("info/exclude"), &origin.excludes())?)
    }

    fn make_with(&self, command: impl FnOnce(Git) -> Git) -> Result<()> {
        if self.0.exists() {
            return Ok(());
        }
        let partial = self.0.with_extension("partial");
        let parent = self.0.parent().unwrap_or(&self.0);
        support::remove_tree(&partial);
        fs::create_dir_all(parent)?;
        command(Git::at(parent)).args(["-q", "--bare", "--template="]).arg(&partial).run()?;
        fs::create_dir_all(partial.join("info"))?;
        fs::write(partial.join("info/attributes"), ATTRIBUTES)?;
        Ok(fs::rename(partial, &self.0)?)
    }

    /// Lets every branch read a commit, once that has landed or been pushed.
    pub fn publish(&self, commit: &str) -> Result<()> {
        self.base().fetch(&self.0, commit, "refs/published")
    }

    /// With all that it needs, which a fetch that was cut off may not have brought.
    pub fn has(&self, commit: &str) -> Result<bool> {
        self.git().args(["rev-list", "--quiet", "--objects", commit, "--not", "--all", "--alternate-refs"]).succeeds()
    }

    /// Gets a commit from another repository. `name` is the ref that tells later fetches what is here.
    pub fn fetch(&self, from: &Path, commit: &str, name: &str) -> Result<()> {
        if self.has(commit)? {
            return Ok(());
        }
        let fetch = self.git().args(["fetch", "-q", "--no-tags", "--no-write-fetch-head", "--update-shallow"]);
        fetch.arg(from).arg(commit).run()?;
        self.git().args(["update-ref", name, commit]).succeeds().map(drop)
    }

    /// The newest commit of one of the project's branches.
    pub fn newest(&self, origin: Origin, branch: &str) -> Result<String> {
        let tip = origin.tip(branch)?;
        let base = self.base();
        base.fetch(origin.0, &tip, "refs/project")?;
        // Where a shallow history ends is not borrowed with its commits.
        let shallow = base.0.join("shallow");
        if shallow.exists() {
            support::write_private(&self.0.join("shallow"), &fs::read(shallow)?)?;
        }
        Ok(tip)
    }

    pub fn set_branch(&self, name: &str, commit: &str) -> Result<()> {
        self.git().args(["update-ref", &format!("refs/heads/{name}"), commit]).run()
    }

    pub fn remove_branch(&self, name: &str) -> Result<()> {
        self.git().args(["update-ref", "-d", &format!("refs/heads/{name}")]).run()
    }

    pub fn tree_of(&self, commit: &str) -> Result<String> {
        self.git().args(["rev-parse", &format!("{commit}^{{tree}}")]).text()
    }

    pub fn merge_base(&self, own: &str, other: &str) -> Result<String> {
        let unrelated = |_| {
            crate::Error::Unsuitable(
                "The branch and its target no longer have a commit in common. Fetch the branch, and merge it by hand."
                    .to_owned(),
            )
        };
        self.git().args(["merge-base", own, other]).text().map_err(unrelated)
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        self.git().args(["merge-base", "--is-ancestor", older, newer]).succeeds()
    }

    pub fn parents(&self, commit: &str) -> Result<Vec<String>> {
        Ok(self.git().args(["rev-parse", &format!("{commit}^@")]).text()?.lines().map(str::to_owned).collect())
    }

    pub fn first_commit(&self, head: &str) -> Result<String> {
        self.git().args(["rev-list", "--max-parents=0", "-1", head]).text()
    }

    pub fn adds_submodule(&self, old: &str, new: &str) -> Result<bool> {
        let listing = self.git().args(["diff-tree", "-r", "--raw", old, new]).bytes()?;
        Ok(listing.split(|byte| *byte == b'\n').any(|line| line.get(8..14) == Some(b"160000")))
    }

    pub fn commit(&self, tree: &str, parents: &[&str], message: &str, author: &Author) -> Result<String> {
        let mut git = self.git().args(["commit-tree", "--no-gpg-sign", tree]);
        for parent in parents {
            git = git.args(["-p", parent]);
        }
        for role in ["AUTHOR", "COMMITTER"] {
            git = git.env(&format!("GIT_{role}_NAME"), &author.name).env(&format!("GIT_{role}_EMAIL"), &author.email);
        }
        git.input(format!("{}\n", message.trim()).into()).text()
    }

    /// `head` itself if it has that tree already.
    pub fn commit_on(&self, head: &str, tree: &str, message: &str, author: &Author) -> Result<String> {
        if self.tree_of(head)? == tree { Ok(head.to_owned()) } else { self.commit(tree, &[head], message, author) }
    }

    pub fn merge(&self, own: &str, other: &str) -> Result<Merged> {
        let output = self
            .git()
            .args(["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"])
            .args(["--allow-unrelated-histories", own, other])
            .attempt()?;
        let mut parts = git::paths(&output.stdout).map(|part| part.to_string_lossy().into_owned());
        let tree = parts.next().ok_or_else(|| git::complaint(&output))?;
        let mut conflicts: Vec<String> = parts.collect();
        // Some conflicts, such as a folder that was split, are of no one file.
        if !output.status.success() && conflicts.is_empty() {
            conflicts.push(".".to_owned());
        }
        Ok(Merged { tree, conflicts })
    }

    /// Between two commits or trees.
    pub fn changes(&self, old: &str, new: &str) -> Result<Vec<ReviewedFile>> {
        let listing = self.git().args(["diff-tree", "-r", "-M", "-z", "--raw", "--numstat", old, new]).bytes()?;
        Ok(changes_in(&String::from_utf8_lossy(&listing)))
    }

    /// A file as a commit or a tree has it. `None` if it has none by that path.
    pub fn entry(&self, version: &str, path: &str, max_bytes: u64) -> Result<Option<Entry>> {
        let listed = self.git().args(["ls-tree", "-l", version, "--", path]).text()?;
        let [mode, "blob", id, size] = listed.split_whitespace().take(4).collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        if size.parse().is_ok_and(|size: u64| size > max_bytes) {
            return Err(std::io::Error::from(std::io::ErrorKind::FileTooLarge).into());
        }
        let bytes = self.git().args(["cat-file", "blob", id]).bytes()?;
        Ok(Some(Entry { bytes, mode: u32::from_str_radix(mode, 8).unwrap_or(0o100_644) }))
    }

    /// What a branch has and `tip` has not, for a backup.
    pub fn bundle(&self, name: &str, tip: &str) -> Result<Vec<u8>> {
        self.git().args(["bundle", "create", "-q", "-", &format!("refs/heads/{name}"), &format!("^{tip}")]).bytes()
    }

    pub fn unbundle(&self, bundle: Vec<u8>) -> Result<()> {
        self.git().args(["bundle", "unbundle", "-"]).input(bundle).run()
    }

    /// `authorization` is a header's value. It goes to `url` alone, and is in no file and no list of arguments.
    pub fn push(&self, url: &str, authorization: &str, commit: &str, name: &str) -> Result<()> {
        // A setting of the account's could rewrite the address.
        let git = self.git().env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        let git = git.env("GIT_ALLOW_PROTOCOL", "http:https").env("GIT_CONFIG_COUNT", "1");
        let git = git
            .env("GIT_CONFIG_KEY_0", "http.extraHeader")
            .env("GIT_CONFIG_VALUE_0", format!("Authorization: {authorization}"));
        let git =
            git.args(["-c", "http.followRedirects=false", "-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"]);
        git.args(["push", "-q", "--", url, &format!("{commit}:refs/heads/{name}")]).run()
    }
}

/// From what `diff-tree -z --raw --numstat` prints.
fn changes_in(listing: &str) -> Vec<ReviewedFile> {
    let mut fields = listing.split('\0').peekable();
    let mut files = Vec::new();
    while let Some(record) = fields.next_if(|field| field.starts_with(':')) {
        let status = match record.rsplit(' ').next().and_then(|word| word.chars().next()) {
            Some('A') => FileStatus::Added,
            Some('D') => FileStatus::Deleted,
            Some('R') => FileStatus::Renamed,
            _ => FileStatus::Modified,
        };
        let old_path = if status == FileStatus::Renamed { fields.next().map(str::to_owned) } else { None };
        let path = fields.next().unwrap_or_default().to_owned();
        files.push(ReviewedFile { path, old_path, status, added: 0, removed: 0 });
    }
    for file in &mut files {
        let mut counts = fields.next().unwrap_or_default().split('\t').map(|count| count.parse().unwrap_or(0));
        file.added = counts.next().unwrap_or(0);
        file.removed = counts.next().unwrap_or(0);
        // The two names of a renamed file follow its counts.
        if file.old_path.is_some() {
            fields.nth(1);
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn name() -> impl Strategy<Value = String> {
        seeded::text(&[":", "\t", "\n", " ", "1", "R", "a/"], 5).prop_map(|name| name.replace('\0', "") + "a")
    }

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn changes_come_back_whatever_the_files_are_called(
            changes in prop::collection::vec(("A|D|M|T|R087", name(), name(), 0..999_u16), 0..5),
        ) {
            let mut raw = String::new();
            let mut counts = String::new();
            let mut expected = Vec::new();
            for (status, old, new, added) in changes {
                let is_renamed = status.starts_with('R');
                let names = if is_renamed { format!("{old}\0{new}") } else { new.clone() };
                let gap = if is_renamed { "\0" } else { "" };
                raw += &format!(":100644 100644 abc def {status}\0{names}\0");
                counts += &format!("{added}\t7\t{gap}{names}\0");
                expected.push((is_renamed.then_some(old), new, format!("+{added} -7")));
            }
            let row = |file: ReviewedFile| (file.old_path, file.path, format!("+{} -{}", file.added, file.removed));
            prop_assert_eq!(changes_in(&(raw + &counts)).into_iter().map(row).collect::<Vec<_>>(), expected);
        }
    }
}
