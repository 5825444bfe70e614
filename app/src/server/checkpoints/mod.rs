//! Recording what each call changes on disk, so that its turn can be undone. A Write knows what it
//! replaces. For a command, the workspace is compared with a mirror just before and just after,
//! so that an edit by hand between two calls belongs to neither.

mod merge;
mod scan;
mod stamps;
mod undo;

pub use undo::{Direction, conclude, summary, undo};

use super::store::{Conversation, Draft, Mirror, Mirrored};
use super::{App, Result};
use foldhash::{HashMap, HashSet};
use protocol::{Changes, EventBody, FileChange, FileVersion};
use scan::Scan;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::{Arc, Weak};
use support::{blocking, digest};
use tokio::sync::Mutex;
use workspace::{Entry, Origin, WorkspacePath};

const MAX_FILE_BYTES: u64 = 10_000_000;
const MAX_MIRROR_BYTES: u64 = 2_000_000_000;
/// For one call.
const MAX_RECORDED_FILES: usize = 10_000;
const MAX_RECORDED_BYTES: usize = 100_000_000;
const MAX_UNSAVED: usize = 50;
const ARCHIVES: [&str; 8] = [".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".zip", ".7z"];

/// What a call has changed so far, with the contents.
#[derive(Default)]
pub struct Recording {
    changes: Changes,
    versions: Vec<(String, Vec<u8>)>,
    bytes: usize,
    /// What it removed that cannot be restored.
    lost: Vec<String>,
}

impl Recording {
    fn add(&mut self, path: &str, before: Option<Entry>, after: Option<Entry>, new_folders: usize) {
        if before == after {
            return;
        }
        self.bytes += before.iter().chain(&after).map(|entry| entry.bytes.len()).sum::<usize>();
        if self.has_overflowed() {
            return;
        }
        let [before, after] = [before, after].map(|entry| {
            let Entry { bytes, mode } = entry?;
            let digest = digest(&bytes);
            self.versions.push((digest.clone(), bytes));
            Some(FileVersion { digest, mode })
        });
        self.changes.files.push(FileChange { path: path.to_owned(), before, after, new_folders });
    }

    fn has_overflowed(&self) -> bool {
        self.changes.files.len() >= MAX_RECORDED_FILES || self.bytes > MAX_RECORDED_BYTES
    }

    fn unsaved(&mut self, path: &str, why: &str) {
        let unsaved = &mut self.changes.unsaved;
        match unsaved.len() {
            MAX_UNSAVED => unsaved.push("and more".to_owned()),
            0..MAX_UNSAVED => unsaved.push(format!("{path} ({why})")),
            _ => {}
        }
    }

    /// As after `gzip big.csv`, where removing the new file would leave neither.
    fn spare_only_copies(&mut self) {
        let stem = |path: &str| Path::new(path).file_prefix().map(OsStr::to_owned);
        let lost: HashSet<_> = self.lost.iter().map(|path| stem(path)).collect();
        let is_archive = |path: &str| ARCHIVES.iter().any(|ending| path.ends_with(ending));
        let is_only_copy = |change: &mut FileChange| {
            change.before.is_none()
                && !lost.is_empty()
                && (is_archive(&change.path) || lost.contains(&stem(&change.path)))
        };
        for change in self.changes.files.extract_if(.., is_only_copy).collect::<Vec<_>>() {
            self.unsaved(&change.path, "may be the only copy of a removed file");
        }
    }

    async fn keep(self, app: &App, conversation: &Conversation) -> Result<Changes> {
        app.store.keep_versions(conversation.key, &self.versions).await.map(|()| self.changes)
    }

    pub async fn store(mut self, app: &App, conversation: &Conversation, turn_id: &str) -> Result<()> {
        // Half of a move, undone, would delete files and bring none back.
        if self.has_overflowed() {
            (self.changes.files, self.versions) = Default::default();
            self.changes.unsaved.insert(0, "All that one call changed (too much changed at once)".to_owned());
        }
        self.spare_only_copies();
        let changes = self.keep(app, conversation).await?;
        if changes != Changes::default() {
            app.store.append(conversation.key, vec![Draft::of_turn(turn_id, EventBody::FilesChanged(changes))]).await?;
        }
        Ok(())
    }
}

type Shared = parking_lot::Mutex<Recording>;

#[derive(Default)]
pub struct Checkpoints(Mutex<State>);

#[derive(Default)]
struct State {
    /// Opened by the first command, so that a server which only reads pays nothing.
    mirror: Option<Mirror>,
    /// Per mirrored path, its stamp and the bytes kept.
    known: HashMap<String, (i64, u64)>,
    last_scan: Scan,
    commands: Vec<Weak<Shared>>,
}

/// A command whose changes are being recorded.
pub struct Watch(Arc<Shared>);

impl Checkpoints {
    pub async fn watch(&self, app: &Arc<App>) -> Result<Watch> {
        let (mut state, recording) = (self.0.lock().await, Arc::default());
        state.catch_up(app).await?;
        state.commands.push(Arc::downgrade(&recording));
        Ok(Watch(recording))
    }

    pub async fn finish(&self, app: &Arc<App>, watch: Watch) -> Recording {
        let mut state = self.0.lock().await;
        if state.catch_up(app).await.is_err() {
            watch.0.lock().unsaved("What a command changed", "no checkpoint could be made");
        }
        state.commands.retain(|command| !command.ptr_eq(&Arc::downgrade(&watch.0)));
        std::mem::take(&mut watch.0.lock())
    }

    /// Drops from the mirror what is no longer in the workspace.
    pub async fn scrub(&self, app: &Arc<App>) -> Result<()> {
        let mut state = self.0.lock().await;
        if Mirror::exists(app.data.path()) {
            state.catch_up(app).await?;
        }
        match &state.mirror {
            Some(mirror) => mirror.scrub().await,
            None => Ok(()),
        }
    }

    /// Makes changes of our own, one at a time, and keeps them from counting as a running command's.
    pub async fn apart<T>(&self, app: &Arc<App>, change: impl Future<Output = T>) -> T {
        let mut state = self.0.lock().await;
        state.commands.retain(|command| command.strong_count() > 0);
        if state.commands.is_empty() {
            return change.await;
        }
        let _ = state.catch_up(app).await;
        let (commands, outcome) = (std::mem::take(&mut state.commands), change.await);
        let _ = state.catch_up(app).await;
        state.commands = commands;
        outcome
    }
}

/// Records what `write` does to one file.
pub async fn record_write(
    app: &App,
    path: &WorkspacePath,
    write: impl Future<Output = Result<(), String>>,
) -> Result<Recording, String> {
    let mut recording = Recording::default();
    if *path.origin() != Origin::Disk || !path.real().starts_with(app.workspace.root()) {
        recording.unsaved(path.shown(), "outside the workspace");
        return write.await.map(|()| recording);
    }
    let new_folders = path.missing_folders();
    let entry = async || {
        let path = path.clone();
        blocking(move || path.entry()).await
    };
    let before = entry().await;
    write.await?;
    match (before, entry().await) {
        (Ok(before), Ok(after)) => recording.add(path.shown(), before, after, new_folders),
        _ => recording.unsaved(path.shown(), "it could not be read"),
    }
    Ok(recording)
}

impl State {
    /// Brings the mirror up to date, and puts what differed down to the running command.
    async fn catch_up(&mut self, app: &Arc<App>) -> Result<()> {
        let mirror = match &mut self.mirror {
            Some(mirror) => &*mirror,
            unopened => {
                let mirror = Mirror::open(app.data.path()).await?;
                self.known = mirror
                    .stamps()
                    .await?
                    .into_iter()
                    .map(|(path, stamp, bytes)| (path, (stamp, bytes as u64)))
                    .collect();
                unopened.insert(mirror)
            }
        };
        let commands: Vec<Arc<Shared>> = self.commands.iter().filter_map(Weak::upgrade).collect();
        let (workspace, before, is_watched) =
            (app.workspace.clone(), std::mem::take(&mut self.last_scan), !commands.is_empty());
        let (scan, before) = blocking(move || (Scan::of(&workspace, &before, is_watched), before)).await;
        let unsaved = |path: &str, why: &str| {
            let is_gone = app.workspace.root().join(path).symlink_metadata().is_err();
            for mut command in commands.iter().map(|command| command.lock()) {
                command.unsaved(path, why);
                command.lost.extend(is_gone.then(|| path.to_owned()));
            }
        };
        scan.changed_ignored.iter().for_each(|path| unsaved(path, "ignored"));

        let differs =
            |path: &&String| self.known.get(*path).map(|(stamp, _)| *stamp) != scan.file(path).map(|file| file.stamp);
        // Before the first scan, the mirror may hold anything.
        let mirrored = (before.started_at == 0).then(|| self.known.keys()).into_iter().flatten();
        let touched = scan.files_apart_from(&before).chain(before.files_apart_from(&scan)).map(|(path, _)| path);
        let mut changed: Vec<String> = touched.chain(mirrored).filter(differs).cloned().collect();
        changed.sort();
        changed.dedup();
        let mut room = MAX_MIRROR_BYTES.saturating_sub(self.known.values().map(|(_, bytes)| bytes).sum());
        let moved_in = if is_watched && !changed.is_empty() { scan.moved_in(&before) } else { Default::default() };
        let mut rest = &changed[..];
        while !rest.is_empty() {
            let (batch, after) = rest.split_at(scan.batch_length(rest));
            rest = after;
            let files = scan.read(&app.workspace, batch, &mut room).await;
            let gone: Vec<String> = batch.iter().filter(|path| scan.file(path).is_none()).cloned().collect();
            for path in batch.iter().filter(|_| is_watched) {
                let (old, new) = (mirror.get(path).await?, files.iter().find(|file| file.path == *path));
                let entry = |file: Option<&Mirrored>| {
                    file.map(|file| Some(Entry { bytes: file.bytes.clone()?, mode: file.mode }))
                        .map_or(Some(None), |entry| entry.map(Some))
                };
                // A change to .gitignore neither makes files nor deletes them.
                if before.ignores(path) || (new.is_none() && scan.ignores(path)) {
                    continue;
                }
                match (entry(old.as_ref()).zip(entry(new)), &commands[..]) {
                    _ if moved_in.contains(path.as_str()) => unsaved(path, "moved from where no copy is kept"),
                    (None, _) if scan.file(path).is_some_and(|file| file.changed_at < before.started_at) => {}
                    (None, _) => unsaved(path, "too large, or unreadable"),
                    (Some((old, new)), [only]) => only.lock().add(path, old, new, before.missing_folders(path)),
                    (Some((old, new)), _) if old != new => unsaved(path, "changed while two commands ran"),
                    _ => {}
                }
            }
            mirror.update(&files, &gone).await?;
            gone.iter().for_each(|path| {
                self.known.remove(path);
            });
            self.known.extend(
                files
                    .into_iter()
                    .map(|file| (file.path, (file.stamp, file.bytes.map_or(0, |bytes| bytes.len() as u64)))),
            );
        }
        self.last_scan = scan;
        Ok(())
    }
}
