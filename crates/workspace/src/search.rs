//! The files that a search looks at: those that git tracks or would offer to, or all of an ignored folder that is
//! named.

use super::{Ignores, Workspace};
use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;
use std::collections::{BTreeSet, HashSet, VecDeque};
use std::fs::FileType;
use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

/// Ignored paths are looked for in this many folders, the shallowest first.
const MAX_FOLDERS_FOR_IGNORED: usize = 200;

/// A file, a folder or a link. No link leads to it.
pub struct Found {
    pub real: PathBuf,
    pub kind: FileType,
}

impl Found {
    fn of(entry: DirEntry) -> Option<Self> {
        Some(Self { kind: entry.file_type()?, real: entry.into_path() })
    }

    pub fn is_linked_folder(&self) -> bool {
        self.kind.is_symlink() && self.real.is_dir()
    }
}

/// Hashes, which take far less memory than the paths.
#[derive(Default)]
struct Visited {
    hashes: Mutex<HashSet<u64>>,
    hasher: RandomState,
}

impl Visited {
    /// False if it has been visited before.
    fn insert(&self, real: &Path) -> bool {
        let hash = self.hasher.hash_one(real.as_os_str());
        self.hashes.lock().insert(hash)
    }
}

impl Workspace {
    /// What is in a folder, at most `most` entries. Blocks.
    pub fn list_under(&self, folder: &Path, max_depth: Option<usize>, most: usize) -> Vec<Found> {
        let entries = self.search_walk(folder).max_depth(max_depth).build().flatten().skip(1);
        let mut found: Vec<Found> = entries.filter_map(Found::of).take(most).collect();
        if found.len() < most {
            let visited = Visited::default();
            for own in &found {
                visited.insert(&own.real);
            }
            found.extend(self.tracked_but_ignored(folder, max_depth, &visited));
        }
        found
    }

    /// Hands `from` and all under it to visitors on several threads, until one breaks. Blocks.
    pub fn search<Visitor>(&self, from: &Path, new_visitor: impl Fn() -> Visitor)
    where
        Visitor: FnMut(Found) -> ControlFlow<()> + Send,
    {
        let visited = Visited::default();
        let has_broken = Mutex::new(false);
        self.search_walk(from).build_parallel().run(|| {
            let mut visit = new_visitor();
            let visited = &visited;
            let has_broken = &has_broken;
            Box::new(move |entry| {
                let Some(found) = entry.ok().and_then(Found::of) else { return WalkState::Continue };
                visited.insert(&found.real);
                if visit(found).is_continue() {
                    return WalkState::Continue;
                }
                *has_broken.lock() = true;
                WalkState::Quit
            })
        });
        if !has_broken.into_inner() {
            let _ = self.tracked_but_ignored(from, None, &visited).into_iter().try_for_each(new_visitor());
        }
    }

    /// What a search of the folder passes over because git ignores it, as far as that is near its top. Blocks.
    pub fn ignored_under(&self, folder: &Path) -> Vec<PathBuf> {
        if self.is_ignored_whole(folder) {
            return Vec::new();
        }
        let mut ignores = Ignores::new(self);
        let tracked = self.tracked();
        let mut ignored = Vec::new();
        let mut folders = VecDeque::from([folder.to_owned()]);
        for _ in 0..MAX_FOLDERS_FOR_IGNORED {
            let Some(next) = folders.pop_front() else { break };
            for entry in next.read_dir().into_iter().flatten().flatten().filter(|entry| entry.file_name() != ".git") {
                let Ok(kind) = entry.file_type() else { continue };
                let real = entry.path();
                let is_ignored = ignores.matches(&real, kind.is_dir()) || (kind.is_dir() && ignores_itself(&real));
                if is_ignored && !tracked.contains(&real) {
                    ignored.push(real);
                } else if kind.is_dir() {
                    folders.push_back(real);
                }
            }
        }
        ignored
    }

    fn search_walk(&self, from: &Path) -> WalkBuilder {
        let mut walk = self.walk(from);
        if self.is_ignored_whole(from) {
            walk.standard_filters(false);
        }
        walk
    }

    /// Whether git ignores the folder, or one above it.
    pub fn is_ignored_whole(&self, folder: &Path) -> bool {
        let mut ignores = Ignores::new(self);
        let mut within = folder.ancestors().take_while(|own| own.starts_with(&self.root) && *own != self.root);
        within.any(|own| ignores.matches(own, true) || ignores_itself(own))
    }

    /// The tracked files that a walk has not come to, with the folders that lead to them.
    fn tracked_but_ignored(&self, from: &Path, max_depth: Option<usize>, visited: &Visited) -> Vec<Found> {
        let Ok(within) = from.strip_prefix(&self.root) else { return Vec::new() };
        let mut missed = BTreeSet::new();
        for path in self.tracked().under(within) {
            let real = self.root.join(path);
            let steps = real.ancestors().take_while(|step| step.as_os_str().len() > from.as_os_str().len());
            let too_deep = max_depth.map_or(0, |depth| steps.clone().count().saturating_sub(depth));
            missed.extend(steps.skip(too_deep).take_while(|step| visited.insert(step)).map(Path::to_owned));
        }
        // A link may have taken the place of a tracked folder.
        let is_in_place =
            |real: &PathBuf| real.parent().is_some_and(|own| own.canonicalize().is_ok_and(|it| it == own));
        let found = |real: PathBuf| Some(Found { kind: real.symlink_metadata().ok()?.file_type(), real });
        missed.into_iter().filter_map(found).filter(|own| is_in_place(&own.real)).collect()
    }
}

/// Tools that make environments and caches put such a file in them, so that no other .gitignore needs to name them.
fn ignores_itself(folder: &Path) -> bool {
    let file = folder.join(".gitignore");
    let is_small = file.metadata().is_ok_and(|own| own.is_file() && own.len() < 1000);
    let is_rule = |line: &&str| !line.is_empty() && !line.starts_with('#');
    is_small && std::fs::read_to_string(file).is_ok_and(|text| text.lines().map(str::trim).filter(is_rule).eq(["*"]))
}
