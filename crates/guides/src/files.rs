//! The files that guides are compared with, as far as one reader may see them. Each is read once.

use crate::lines::Lines;
use crate::place::folders;
use crate::{FOLDER, Guide, MAX_GUIDE_BYTES, is_in_folder};
use foldhash::HashMap;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;
use workspace::text::{self, TextFile};
use workspace::{Workspace, WorkspacePath};

const MAX_FILE_BYTES: u64 = 10_000_000;
const MAX_LISTED_FILES: usize = 500_000;
/// Code that has left its file is looked for in this many others, the nearest first, and none that is larger.
const MAX_NEIGHBOURS: usize = 2000;
const MAX_NEIGHBOUR_BYTES: u64 = 1_000_000;
/// Past this many lines in memory, those that were read are dropped.
const MAX_KEPT_LINES: usize = 3_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unavailable {
    Absent,
    /// The reader may not see it, or it is no text.
    Unreadable,
}

pub(crate) type Neighbours = Arc<Vec<(String, Arc<Lines>)>>;

pub struct Files<'a> {
    workspace: &'a Workspace,
    may_read: &'a (dyn Fn(&WorkspacePath) -> bool + Sync),
    read: HashMap<String, Result<Arc<Lines>, Unavailable>>,
    kept_lines: usize,
    paths: Option<Vec<String>>,
    /// Of the file that was asked about last.
    neighbours: Option<(String, Neighbours)>,
}

impl<'a> Files<'a> {
    pub fn new(workspace: &'a Workspace, may_read: &'a (dyn Fn(&WorkspacePath) -> bool + Sync)) -> Self {
        Self { workspace, may_read, read: HashMap::default(), kept_lines: 0, paths: None, neighbours: None }
    }

    /// The paths of the files that may be guides, in order.
    pub fn guide_paths(&self) -> Vec<String> {
        let folder = self.workspace.root().join(FOLDER);
        let mut paths = if folder.is_dir() { self.list(&folder) } else { Vec::new() };
        paths.retain(|path| is_in_folder(path));
        paths.sort();
        paths
    }

    /// `None` for a file that is no guide.
    pub fn guide(&self, path: &str) -> Result<Option<Guide>, Unavailable> {
        if !is_in_folder(path) {
            return Ok(None);
        }
        let file = TextFile::decode(self.bytes(path, MAX_GUIDE_BYTES)?).ok_or(Unavailable::Unreadable)?;
        Ok(Some(Guide::parse(path, &file.text())).filter(Guide::is_checkable))
    }

    /// Those that can be read.
    pub fn guides(&self) -> Vec<Guide> {
        self.guide_paths().iter().filter_map(|path| self.guide(path).ok().flatten()).collect()
    }

    /// `None` if there is no such text that may be read.
    pub fn line_count(&mut self, path: &str) -> Option<usize> {
        self.lines(path).ok().map(|lines| lines.count())
    }

    fn list(&self, folder: &Path) -> Vec<String> {
        let found = self.workspace.list_under(folder, None, MAX_LISTED_FILES);
        found.iter().filter(|own| own.kind.is_file()).map(|own| self.workspace.listed(own)).collect()
    }

    fn bytes(&self, path: &str, max_bytes: u64) -> Result<Vec<u8>, Unavailable> {
        let file = self.workspace.resolve(&format!("./{path}")).map_err(|_| Unavailable::Absent)?;
        if !file.real().starts_with(self.workspace.root()) || !(self.may_read)(&file) {
            return Err(Unavailable::Unreadable);
        }
        match file.entry_within(max_bytes) {
            Ok(Some(entry)) if !entry.is_folder() => Ok(entry.bytes),
            Err(error) if error.kind() != std::io::ErrorKind::NotADirectory => Err(Unavailable::Unreadable),
            _ => Err(Unavailable::Absent),
        }
    }

    fn load(&self, path: &str, max_bytes: u64) -> Result<Arc<Lines>, Unavailable> {
        let bytes = self.bytes(path, max_bytes)?;
        Ok(Arc::new(Lines::of(&text::decode(&bytes).ok_or(Unavailable::Unreadable)?.0)))
    }

    fn keep(&mut self, path: &str, lines: Result<Arc<Lines>, Unavailable>) {
        self.kept_lines += lines.as_ref().map_or(0, |lines| lines.count());
        self.read.insert(path.to_owned(), lines);
    }

    pub(crate) fn lines(&mut self, path: &str) -> Result<Arc<Lines>, Unavailable> {
        if self.kept_lines > MAX_KEPT_LINES {
            self.read.clear();
            self.kept_lines = 0;
        }
        if !self.read.contains_key(path) {
            self.keep(path, self.load(path, MAX_FILE_BYTES));
        }
        self.read[path].clone()
    }

    /// The other files of the same kind or name, the nearest first.
    pub(crate) fn neighbours(&mut self, path: &str) -> Neighbours {
        if let Some((_, known)) = self.neighbours.as_ref().filter(|(own, _)| own == path) {
            return known.clone();
        }
        let paths = self.paths.take().unwrap_or_else(|| self.list(self.workspace.root()));
        let (name, ending) = name_and_ending(path);
        let is_kindred = |other: &&String| {
            let (other_name, other_ending) = name_and_ending(other);
            *other != path && (other_ending == ending || other_name == name)
        };
        let mut nearest: Vec<&String> = paths.iter().filter(is_kindred).collect();
        let shared = |other: &str| folders(path).zip(folders(other)).take_while(|(own, other)| own == other).count();
        nearest.sort_by_cached_key(|other| (Reverse((name_and_ending(other).0 == name, shared(other))), *other));
        nearest.truncate(MAX_NEIGHBOURS);
        let unread: Vec<&String> = nearest.iter().copied().filter(|own| !self.read.contains_key(*own)).collect();
        let loaded: Vec<_> = unread.par_iter().map(|own| self.load(own, MAX_NEIGHBOUR_BYTES)).collect();
        // One that is too large here may still be cited.
        for (own, lines) in unread.into_iter().zip(loaded).filter(|(_, lines)| lines.is_ok()) {
            self.keep(own, lines);
        }
        let with_lines = |own: &String| Some((own.clone(), self.read.get(own)?.clone().ok()?));
        let neighbours: Neighbours = Arc::new(nearest.into_iter().filter_map(with_lines).collect());
        self.paths = Some(paths);
        self.neighbours.insert((path.to_owned(), neighbours)).1.clone()
    }
}

fn name_and_ending(path: &str) -> (&str, &str) {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.rsplit_once('.').unwrap_or((name, ""))
}
