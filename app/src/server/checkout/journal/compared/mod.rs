//! Recording a command whose writes cannot be heard. The workspace is compared with a mirror of it just before and
//! just after, which says what changed meanwhile and not who changed it.

mod scan;
mod stamps;

use super::TOO_LARGE;
use super::recording::Recording;
use super::worth::Worth;
use crate::server::store::{Mirror, Mirrored, Result};
use foldhash::HashMap;
use protocol::Author;
use scan::Scan;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use support::blocking;
use workspace::{Entry, Workspace, looks_secret};

const MAX_MIRROR_BYTES: u64 = 2_000_000_000;

/// What one call changes is held in memory until it ends.
const MAX_RECORDED_BYTES: usize = 100_000_000;

type Shared = parking_lot::Mutex<Recording>;

/// A command that runs.
pub struct Comparison(Arc<Shared>);

pub struct Mirroring {
    workspace: Arc<Workspace>,
    folder: PathBuf,
    /// Opened by the first command, so that a server which only reads pays nothing.
    mirror: Option<Mirror>,
    /// Per mirrored path, its stamp and the bytes kept.
    known: HashMap<String, (i64, u64)>,
    last_scan: Scan,
    commands: Vec<Weak<Shared>>,
}

impl Mirroring {
    pub fn new(workspace: Arc<Workspace>, folder: PathBuf) -> Self {
        Self {
            workspace,
            folder,
            mirror: None,
            known: HashMap::default(),
            last_scan: Scan::default(),
            commands: Vec::new(),
        }
    }

    pub fn folder(&self) -> &std::path::Path {
        &self.folder
    }

    pub async fn begin(&mut self) -> Result<Comparison> {
        self.catch_up().await?;
        let recording = Arc::new(Shared::new(Recording::new(MAX_RECORDED_BYTES)));
        self.commands.retain(|command| command.strong_count() > 0);
        self.commands.push(Arc::downgrade(&recording));
        Ok(Comparison(recording))
    }

    pub async fn end(&mut self, comparison: Comparison) -> Recording {
        if self.catch_up().await.is_err() {
            comparison.0.lock().unsaved("What a command changed", "the workspace could not be compared");
        }
        std::mem::replace(&mut comparison.0.lock(), Recording::new(0))
    }

    /// Drops from the mirror what is no longer in the workspace.
    pub async fn scrub(&mut self) -> Result<()> {
        if !Mirror::exists(&self.folder) {
            return Ok(());
        }
        self.catch_up().await?;
        self.mirror().await?.scrub().await
    }

    async fn catch_up(&mut self) -> Result<()> {
        let mirror = self.mirror().await?;
        let commands: Vec<Arc<Shared>> = self.commands.iter().filter_map(Weak::upgrade).collect();
        let is_watched = !commands.is_empty();
        let workspace = self.workspace.clone();
        let before = std::mem::take(&mut self.last_scan);
        let (scan, before) = blocking(move || (Scan::of(&workspace, &before, is_watched), before)).await;
        let root = self.workspace.root().to_owned();
        let mut worth = Worth::new(self.workspace.clone());
        let mut is_worth_a_word = |path: &String| {
            let real = root.join(path);
            // Of one that is gone, the scan before has to say what it was.
            let may_be_folder =
                real.symlink_metadata().map_or(before.file(path).is_none(), |metadata| metadata.is_dir());
            path.ends_with("/.git") || worth.group_of(&real, may_be_folder).is_some()
        };
        for path in scan.changed_ignored.iter().filter(|path| is_worth_a_word(path)) {
            self.note_unsaved(&commands, path, "ignored");
        }

        let changed = self.changed_paths(&scan, &before);
        let mut room = MAX_MIRROR_BYTES.saturating_sub(self.known.values().map(|(_, bytes)| bytes).sum());
        let moved_in = if is_watched && !changed.is_empty() { scan.moved_in(&before) } else { Default::default() };
        let mut rest = &changed[..];
        while !rest.is_empty() {
            let (batch, after) = rest.split_at(scan.batch_length(rest));
            rest = after;
            let files = scan.read(&self.workspace, batch, &mut room).await;
            for path in batch.iter().filter(|_| is_watched) {
                let old = mirror.get(path).await?;
                let new = files.iter().find(|file| file.path == *path);
                // A change to .gitignore neither makes files nor deletes them.
                if before.ignores(path) || (new.is_none() && scan.ignores(path)) {
                    continue;
                }
                let unsaved = |why| self.note_unsaved(&commands, path, why);
                match kept_entry(old.as_ref()).zip(kept_entry(new)) {
                    _ if !is_worth_a_word(path) => {}
                    _ if moved_in.contains(path.as_str()) => unsaved("moved from where no copy is kept"),
                    None if scan.file(path).is_some_and(|file| file.changed_at < before.started_at) => {}
                    None if looks_secret(path.as_ref()) => unsaved("no copy is kept of what looks secret"),
                    None => unsaved(TOO_LARGE),
                    Some((old, new)) => {
                        for command in &commands {
                            command.lock().add(
                                path,
                                old.clone(),
                                new.clone(),
                                before.missing_folders(path),
                                Author::Unknown,
                            );
                        }
                    }
                }
            }
            let gone: Vec<String> = batch.iter().filter(|path| scan.file(path).is_none()).cloned().collect();
            mirror.update(&files, &gone).await?;
            for path in &gone {
                self.known.remove(path);
            }
            for file in files {
                let bytes = file.bytes.map_or(0, |bytes| bytes.len() as u64);
                self.known.insert(file.path, (file.stamp, bytes));
            }
        }
        self.last_scan = scan;
        Ok(())
    }

    async fn mirror(&mut self) -> Result<Mirror> {
        if let Some(mirror) = &self.mirror {
            return Ok(mirror.clone());
        }
        let mirror = Mirror::open(&self.folder).await?;
        for (path, stamp, bytes) in mirror.stamps().await? {
            self.known.insert(path, (stamp, bytes as u64));
        }
        Ok(self.mirror.insert(mirror).clone())
    }

    /// The paths at which the mirror differs from `scan`, in order.
    fn changed_paths(&self, scan: &Scan, before: &Scan) -> Vec<String> {
        let touched = scan.files_apart_from(before).chain(before.files_apart_from(scan));
        let mut suspects: Vec<&String> = touched.map(|(path, _)| path).collect();
        // Before the first scan, the mirror may hold anything.
        if before.started_at == 0 {
            suspects.extend(self.known.keys());
        }
        let differs = |path: &&String| {
            let mirrored = self.known.get(*path).map(|(stamp, _)| *stamp);
            mirrored != scan.file(path).map(|file| file.stamp)
        };
        let mut changed: Vec<String> = suspects.into_iter().filter(differs).cloned().collect();
        changed.sort();
        changed.dedup();
        changed
    }

    fn note_unsaved(&self, commands: &[Arc<Shared>], path: &str, why: &str) {
        let is_gone = self.workspace.root().join(path).symlink_metadata().is_err();
        for command in commands {
            if is_gone {
                command.lock().lost(path, why);
            } else {
                command.lock().unsaved(path, why);
            }
        }
    }
}

/// `Some(None)` where there is no file, and `None` where there is one of which no copy is kept.
fn kept_entry(file: Option<&Mirrored>) -> Option<Option<Entry>> {
    let Some(file) = file else { return Some(None) };
    Some(Some(Entry { bytes: file.bytes.clone()?, mode: file.mode }))
}
