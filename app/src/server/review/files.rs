//! One changed file: its diff, and putting all or a part of it back.

use super::Reviewer;
use crate::server::checkout::Checkout;
use crate::server::diff_lines;
use crate::server::projects::{ProjectError, Result};
use crate::server::store::{Keeping, Log};
use protocol::{FileQuery, FileStatus, FileVersion, RevertParams, Reverted, ReviewDiff, ReviewedFile};
use std::io::ErrorKind;
use std::path::{Component, Path};
use std::sync::Arc;
use support::{blocking, digest};
use workspace::text::TextFile;
use workspace::{Entry, WorkspacePath};

const MAX_FILE_BYTES: u64 = 10_000_000;
const MAX_PLAIN_BYTES: usize = 1_000_000;

/// By its name, and so a link itself and not what it leads to.
pub(super) fn place(checkout: &Checkout, path: &str) -> Result<WorkspacePath> {
    let is_plain = Path::new(path).components().all(|part| matches!(part, Component::Normal(name) if name != ".git"));
    if path.is_empty() || !is_plain {
        return Err(ProjectError::Invalid("The path has to be one of the review's.".to_owned()));
    }
    Ok(checkout.workspace().found(checkout.workspace().root().join(path)))
}

pub(super) async fn present(file: &WorkspacePath) -> std::io::Result<Option<Entry>> {
    let file = file.clone();
    match blocking(move || file.entry_within(MAX_FILE_BYTES)).await {
        Err(error) if error.kind() == ErrorKind::NotADirectory => Ok(None),
        read => Ok(read?.filter(|entry| !entry.is_folder())),
    }
}

pub(super) fn digest_of(entry: Option<&Entry>) -> String {
    entry.map(|entry| digest(&entry.bytes)).unwrap_or_default()
}

/// Empty for a file that is absent, and `None` for one that is binary.
pub(super) fn text_of(entry: Option<&Entry>) -> Option<String> {
    entry.map_or(Some(String::new()), |entry| Some(TextFile::decode(&entry.bytes)?.text()))
}

impl Reviewer {
    /// The conversation's checkout, with its files there.
    pub(super) async fn awake(&self, log: &Log) -> Result<Arc<Checkout>> {
        self.checkouts.wake(log).await?;
        Ok(self.checkouts.of(log))
    }

    pub(super) async fn changed_in_place(&self, log: &Log) -> Result<Vec<ReviewedFile>> {
        let checkout = self.checkouts.of(log);
        let mut files = Vec::new();
        for (path, first) in log.first_versions(None).await? {
            let first = first.filter(|version| !workspace::is_folder_mode(version.mode));
            let Ok(file) = place(&checkout, &path) else { continue };
            let now = present(&file).await;
            let status = match (&first, &now) {
                (None, Ok(None)) => continue,
                (Some(old), Ok(Some(new))) if old.digest == digest(&new.bytes) && old.mode == new.mode => continue,
                (None, _) => FileStatus::Added,
                (_, Ok(None)) => FileStatus::Deleted,
                _ => FileStatus::Modified,
            };
            let sides = kept(log, first).await.ok().zip(now.ok());
            let counts = move || {
                let (old, new) = sides?;
                Some(workspace::diff::counts(&workspace::diff::unified(
                    &text_of(old.as_ref())?,
                    &text_of(new.as_ref())?,
                )))
            };
            let (added, removed) = blocking(counts).await.unwrap_or_default();
            files.push(ReviewedFile { path, old_path: None, status, added, removed });
        }
        Ok(files)
    }

    pub(super) async fn earlier(&self, log: &Log, query: &FileQuery) -> Result<Option<Entry>> {
        let path = query.old_path.clone().unwrap_or_else(|| query.path.clone());
        let unknown = || ProjectError::Invalid("Give a path and the base as the review has them.".to_owned());
        let Some(branch) = self.checkouts.branch_of(log) else {
            return kept(log, log.first_versions(Some(&path)).await?.remove(&path).ok_or_else(unknown)?).await;
        };
        let base =
            query.base.clone().filter(|base| branches::is_object_id(base) && branch.has_begun()).ok_or_else(unknown)?;
        Ok(blocking(move || branch.worktree.mirror.entry(&base, &path, MAX_FILE_BYTES)).await?)
    }

    /// The file before and now, if the user may read it.
    async fn sides(&self, log: &Log, checkout: &Checkout, query: &FileQuery) -> Result<[Option<Entry>; 2]> {
        let policy = self.policy(checkout, log).await?;
        for path in query.old_path.iter().chain([&query.path]) {
            policy
                .may_view(&place(checkout, path)?)
                .map_err(|reason| ProjectError::Denied(format!("Not shown: {reason}.")))?;
        }
        Ok([self.earlier(log, query).await?, present(&place(checkout, &query.path)?).await?])
    }

    pub async fn diff(&self, log: &Log, query: FileQuery) -> Result<ReviewDiff> {
        let note = |text: &str| ReviewDiff { plain: format!("\\ {text}\n"), ..ReviewDiff::default() };
        let [old, new] = match self.sides(log, &*self.awake(log).await?, &query).await {
            Err(ProjectError::Denied(reason)) => return Ok(note(&reason)),
            Err(ProjectError::Branch(branches::Error::Io(error))) if error.kind() == ErrorKind::FileTooLarge => {
                return Ok(note("Too large to show"));
            }
            sides => sides?,
        };
        let compare = move || {
            let digest = digest_of(new.as_ref());
            let Some((old, new)) = text_of(old.as_ref()).zip(text_of(new.as_ref())) else {
                return ReviewDiff { digest, ..note("A binary file") };
            };
            if old == new {
                return ReviewDiff { digest, ..note("Its text is the same. Its name, mode or line ends have changed") };
            }
            let lines = diff_lines::of(&query.path, &old, &new);
            let plain = if lines.is_empty() {
                support::clip(&workspace::diff::unified(&old, &new), MAX_PLAIN_BYTES)
            } else {
                String::new()
            };
            ReviewDiff { lines, plain, digest }
        };
        Ok(blocking(compare).await)
    }

    pub async fn revert(&self, log: &Log, params: RevertParams) -> Result<Reverted> {
        let checkout = self.awake(log).await?;
        let [old, new] = self.sides(log, &checkout, &params.file).await?;
        let wanted = match (params.hunk, &new, &params.file.old_path) {
            (Some(hunk), Some(new), _) if old.is_some() => {
                let file = TextFile::decode(&new.bytes).ok_or(ProjectError::StaleFile)?;
                let text = text_of(old.as_ref()).and_then(|old| diff_lines::without_hunk(&old, &file.text(), hunk));
                let bytes = text.and_then(|text| file.encode(&text).ok()).ok_or(ProjectError::StaleFile)?;
                Some(Entry { bytes, mode: new.mode })
            }
            (_, _, Some(old_path)) if digest_of(new.as_ref()) == params.digest => {
                let back = self.put(log, &checkout, old_path, old, "").await?;
                let removed = self.put(log, &checkout, &params.file.path, None, &params.digest).await?;
                return Ok(Reverted { brought_back: Some((back.path, back.digest)), ..removed });
            }
            _ => {
                self.check_is_agents_alone(log, &params.file.path, old.as_ref(), new.as_ref()).await?;
                old
            }
        };
        self.put(log, &checkout, &params.file.path, wanted, &params.digest).await
    }

    /// In place, the user works in the same files, and a whole file's revert would take their edits too.
    async fn check_is_agents_alone(
        &self,
        log: &Log,
        path: &str,
        old: Option<&Entry>,
        now: Option<&Entry>,
    ) -> Result<()> {
        if self.checkouts.branch_of(log).is_some() {
            return Ok(());
        }
        let changes = log.file_changes(Some(path)).await?;
        let digest_in = |version: &Option<FileVersion>| version.clone().map(|own| own.digest).unwrap_or_default();
        let first = changes.first().map(|change| &change.before);
        let known: Vec<String> = changes.iter().map(|change| &change.after).chain(first).map(digest_in).collect();
        // A file that is gone holds nobody's edits.
        let is_known = |digest: String| digest.is_empty() || known.contains(&digest);
        if changes.iter().all(|change| is_known(digest_in(&change.before))) {
            if is_known(digest_of(now)) {
                return Ok(());
            }
            // What is left after single changes have been reverted is still the agent's.
            let last = kept(log, changes.last().and_then(|change| change.after.clone())).await.ok().flatten();
            if let [Some(old), Some(now), Some(last)] = [old, now, last.as_ref()].map(text_of)
                && blocking(move || workspace::diff::is_part_of(&old, &now, &last)).await
            {
                return Ok(());
            }
        }
        let remedy =
            if old.is_some() { "Revert single changes, or undo a turn" } else { "Delete it yourself, or undo a turn" };
        Err(ProjectError::Conflict(format!("{path} has also been changed outside this conversation. {remedy}.")))
    }

    pub async fn restore(&self, log: &Log, reverted: Reverted) -> Result<Reverted> {
        let checkout = self.awake(log).await?;
        let restored =
            self.put(log, &checkout, &reverted.path, kept(log, reverted.was).await?, &reverted.digest).await?;
        if let Some((old_path, digest)) = reverted.brought_back {
            self.put(log, &checkout, &old_path, None, &digest).await?;
        }
        Ok(restored)
    }

    /// Only if the file's digest is `expected`. What was there is stored first.
    async fn put(
        &self,
        log: &Log,
        checkout: &Checkout,
        path: &str,
        wanted: Option<Entry>,
        expected: &str,
    ) -> Result<Reverted> {
        let file = place(checkout, path)?;
        let policy = self.policy(checkout, log).await?;
        if self.checkouts.lacks_branch(log) || !policy.may_restore(&file) || policy.may_view(&file).is_err() {
            return Err(ProjectError::Denied(format!("The rules do not let you change {path}.")));
        }
        let held = checkout.journal().hold_writes().await;
        let now = present(&file).await?;
        if digest_of(now.as_ref()) != expected {
            return Err(ProjectError::StaleFile);
        }
        if let Some(now) = &now {
            log.keep_versions(&[(expected.to_owned(), now.bytes.clone())], Keeping::ForGood).await?;
        }
        let was = now.as_ref().map(|now| FileVersion { digest: expected.to_owned(), mode: now.mode });
        let reverted = Reverted { path: path.to_owned(), was, digest: digest_of(wanted.as_ref()), brought_back: None };
        let write = move || {
            let _held = held;
            match (wanted, now) {
                (Some(wanted), _) => file.restore(&wanted),
                (None, now) => now.map_or(Ok(()), |now| file.remove(&now)),
            }
        };
        blocking(write).await.map_err(|error| match error.kind() {
            ErrorKind::IsADirectory | ErrorKind::NotADirectory | ErrorKind::DirectoryNotEmpty => {
                ProjectError::Conflict(format!("A new file or folder is in the place of {path}. Revert that first."))
            }
            _ => error.into(),
        })?;
        log.announce_files();
        Ok(reverted)
    }
}

async fn kept(log: &Log, version: Option<FileVersion>) -> Result<Option<Entry>> {
    let Some(version) = version.filter(|own| !workspace::is_folder_mode(own.mode)) else { return Ok(None) };
    let gone = || ProjectError::Denied("Its earlier version is no longer kept.".to_owned());
    // No caller gets to set the bits that give a program another user's rights.
    Ok(Some(Entry { bytes: log.version(&version.digest).await?.ok_or_else(gone)?, mode: version.mode & !0o7000 }))
}
