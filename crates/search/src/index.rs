//! A project's index as its users see it: brought up to date by each search, and built again when it is damaged.

use crate::ranking::{self, Question};
use crate::store::{IS_GUIDE, Store};
use crate::view::{self, View};
use crate::{Error, Result, indexing};
use foldhash::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use workspace::{Workspace, text};

/// Each takes one of the few inotify queues that a user may have.
const MAX_VIEWS: usize = 12;
/// So many versions that no checkout has are kept for a switch of branches, or else a quarter as many as are in use.
const SPARE_VERSIONS: usize = 500;

const LARGE_UPDATE_FILES: usize = 100;

/// Of the files that are being read.
#[derive(Default)]
pub struct Progress {
    pub(crate) done: AtomicUsize,
    total: AtomicUsize,
}

impl Progress {
    pub(crate) fn start(&self, total: usize) {
        self.done.store(0, Relaxed);
        self.total.store(total, Relaxed);
    }

    /// How many have been read, and of how many.
    pub fn get(&self) -> (usize, usize) {
        (self.done.load(Relaxed), self.total.load(Relaxed))
    }
}

pub struct Request<'a> {
    pub query: &'a str,
    /// A file or a folder in the workspace, or nothing for all of it.
    pub within: &'a str,
    pub most: usize,
    /// It is asked about each file before that is read.
    pub may_read: &'a dyn Fn(&str) -> bool,
}

#[derive(Clone, Debug)]
pub struct Hit {
    pub path: String,
    /// Counted from 1.
    pub start_line: usize,
    /// As the file has them at the time of the search.
    pub lines: Vec<String>,
    /// The place among `lines` of the one that says most of what was asked.
    pub best_line: usize,
    /// It can be compared with that of another index's hit.
    pub score: f32,
    pub is_guide: bool,
}

impl Hit {
    pub fn end_line(&self) -> usize {
        self.start_line + self.lines.len() - 1
    }
}

pub struct Index {
    folder: PathBuf,
    progress: Arc<Progress>,
    open: Option<Open>,
}

struct Open {
    store: Store,
    /// By the checkouts' roots, the one that was searched last at the end.
    views: Vec<(PathBuf, View)>,
}

impl Index {
    /// Nothing is opened or made before the first search.
    pub fn new(folder: PathBuf, progress: Arc<Progress>) -> Self {
        Self { folder, progress, open: None }
    }

    /// Gives its memory back, until the next search.
    pub fn close(&mut self) {
        if self.open.take().is_some() {
            return_memory();
        }
    }

    /// The best passages, best first. Each file gives its best before any gives a second.
    pub fn search(&mut self, workspace: &Workspace, request: &Request) -> Result<Vec<Hit>> {
        self.attempt(workspace, request).or_else(|error| {
            tracing::warn!("The search index is built again, as {error}");
            support::remove_tree(&self.folder);
            self.attempt(workspace, request)
        })
    }

    /// It stays open only if all goes well. The library may panic over a damaged file.
    fn attempt(&mut self, workspace: &Workspace, request: &Request) -> Result<Vec<Hit>> {
        let attempt = || {
            let mut open = match self.open.take().filter(|_| self.folder.exists()) {
                Some(open) => open,
                None => Open { store: Store::open(&self.folder)?, views: Vec::new() },
            };
            let hits = open.search(workspace, request, &self.progress)?;
            self.open = Some(open);
            Ok(hits)
        };
        catch_unwind(AssertUnwindSafe(attempt)).unwrap_or(Err(Error::Damaged))
    }
}

impl Open {
    fn search(&mut self, workspace: &Workspace, request: &Request, progress: &Progress) -> Result<Vec<Hit>> {
        let known = self.views.iter().position(|(root, _)| root == workspace.root());
        let mut view = known.map(|place| self.views.remove(place).1).unwrap_or_default();
        let question = Question::new(request.query);
        let mut hits = Vec::new();
        // A file that keeps changing is left out of the second round's hits.
        for _ in 0..2 {
            let changed = view.changed(workspace);
            if !changed.is_empty() {
                let is_large = changed.len() > LARGE_UPDATE_FILES;
                indexing::update(&mut self.store, &mut view, workspace, changed, progress)?;
                self.drop_unused(&view)?;
                if is_large {
                    return_memory();
                }
            }
            let stale;
            (hits, stale) = self.hits(&view, workspace, &question, request)?;
            if stale.is_empty() {
                break;
            }
            stale.iter().for_each(|path| view.doubt(path));
        }
        self.views.drain(..self.views.len().saturating_sub(MAX_VIEWS - 1));
        self.views.push((workspace.root().to_owned(), view));
        Ok(hits)
    }

    /// With the paths of the files that have turned out not to be as they were indexed.
    fn hits(
        &self,
        view: &View,
        workspace: &Workspace,
        question: &Question,
        request: &Request,
    ) -> Result<(Vec<Hit>, Vec<String>)> {
        let mut hits = Vec::new();
        let mut stale = Vec::new();
        let mut files: HashMap<&str, Option<Vec<u8>>> = HashMap::default();
        for ranked in ranking::rank(&self.store, view, question, request)? {
            let read =
                || view::read(workspace, ranked.path).filter(|(now, _)| *now == ranked.file.version).map(|own| own.1);
            let Some((source, _)) = files.entry(ranked.path).or_insert_with(read).as_deref().and_then(text::decode)
            else {
                stale.push(ranked.path.to_owned());
                continue;
            };
            let (place, _) = self.store.describe(ranked.passage);
            let lines: Vec<String> = source.lines().skip(place.start).take(place.len()).map(str::to_owned).collect();
            let best_line = question.best_line(&lines);
            hits.push(Hit {
                path: ranked.path.to_owned(),
                start_line: place.start + 1,
                lines,
                best_line,
                score: ranked.score,
                is_guide: ranked.file.flags & IS_GUIDE != 0,
            });
        }
        Ok((hits, stale))
    }

    fn drop_unused(&mut self, current: &View) -> Result<()> {
        let mut is_used = vec![false; self.store.files.len()];
        let views = self.views.iter().map(|(_, view)| view).chain([current]);
        for number in views.flat_map(|view| view.files.values()).filter_map(|file| file.number) {
            is_used[number] = true;
        }
        let unused = || self.store.files.iter().zip(&is_used).filter(|(file, is_used)| file.passages > 0 && !**is_used);
        if unused().count() <= SPARE_VERSIONS.max(current.files.len() / 4) {
            return Ok(());
        }
        let writer = self.store.writer(0)?;
        unused().for_each(|(file, _)| writer.remove(file.version));
        self.store.commit(writer)
    }
}

/// The C library would keep what the writers' threads have freed, which for a large project is 100 MB.
fn return_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code)]
    // SAFETY: It takes no pointer, and may be called from any thread.
    unsafe {
        libc::malloc_trim(0);
    }
}
