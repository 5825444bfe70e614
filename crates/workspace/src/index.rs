//! The names of all files, for completion and for bare names in citations.

use super::{Found, Workspace};
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use parking_lot::Mutex;
use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

const MAX_PATHS: usize = 1_000_000;
/// A workspace that is listed this quickly is listed afresh every time.
const QUICK: Duration = Duration::from_millis(15);
const KEPT_FOR: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Index {
    listing: Mutex<Option<Listing>>,
    first: std::sync::OnceLock<()>,
}

struct Listing {
    paths: Arc<Vec<String>>,
    took: Duration,
    /// `None` while a newer one is being made.
    at: Option<Instant>,
}

impl Workspace {
    /// Relative, with `/` after folders. In a large workspace they may be some seconds old. Blocks.
    pub fn paths(self: &Arc<Self>) -> Arc<Vec<String>> {
        if let Some(listing) = self.index.listing.lock().as_mut().filter(|listing| listing.took > QUICK) {
            if listing.at.take_if(|at| at.elapsed() > KEPT_FOR.max(listing.took * 20)).is_some() {
                let workspace = self.clone();
                std::thread::spawn(move || workspace.list());
            }
            return listing.paths.clone();
        }
        self.list()
    }

    /// Starts the first listing, so that the first `@` need not wait for it.
    pub fn prepare_paths(self: &Arc<Self>) {
        let workspace = self.clone();
        self.index.first.get_or_init(|| drop(std::thread::spawn(move || workspace.list())));
    }

    fn list(&self) -> Arc<Vec<String>> {
        let start = Instant::now();
        let found = self.list_under(&self.root, None, MAX_PATHS);
        let paths: Arc<Vec<String>> = Arc::new(found.into_iter().map(|own| self.listed(&own)).collect());
        *self.index.listing.lock() =
            Some(Listing { paths: paths.clone(), took: start.elapsed(), at: Some(Instant::now()) });
        paths
    }

    /// As [`Self::paths`] spells it.
    pub fn listed(&self, found: &Found) -> String {
        self.show(&found.real) + if found.kind.is_dir() { "/" } else { "" }
    }

    /// The paths that fit what was typed, the best first. Blocks.
    pub fn fuzzy(self: &Arc<Self>, typed: &str, most: usize) -> Vec<String> {
        let paths = self.paths();
        let pattern = Pattern::new(typed, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
        let mut matcher = Matcher::new(Config::DEFAULT.match_paths());
        let mut buffer = Vec::new();
        let mut score = |path: &str| pattern.score(Utf32Str::new(path, &mut buffer), &mut matcher);
        let mut scored: Vec<(_, usize, &str)> =
            paths.iter().filter_map(|path| Some((Reverse(score(path)?), path.len(), path.as_str()))).collect();
        if scored.len() > most {
            scored.select_nth_unstable(most);
            scored.truncate(most);
        }
        scored.sort_unstable();
        scored.into_iter().map(|(.., path)| path.to_owned()).collect()
    }
}
