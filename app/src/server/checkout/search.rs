//! A project's search index, which its checkouts share, and waiting for it.

use super::Checkout;
use approvals::Policy;
use search::{Hit, Index, Progress, Request};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tokio::sync::Mutex;
use workspace::WorkspacePath;

pub const MAX_QUERY_CHARS: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error("The query is over {MAX_QUERY_CHARS} characters. Ask for one thing, in a sentence or by its name")]
    TooLong,
    #[error("The search index is being built{}", progress(*done, *total))]
    Building { done: usize, total: usize },
    #[error("The search index cannot be built: {0}. Check the free space in the data folder")]
    Failed(String),
}

/// Nothing while the files are still being listed.
fn progress(done: usize, total: usize) -> String {
    if total == 0 { String::new() } else { format!(": {done} of {total} files are read") }
}

pub struct SharedIndex {
    index: Arc<Mutex<Index>>,
    progress: Arc<Progress>,
    was_used: AtomicBool,
}

impl SharedIndex {
    pub fn new(folder: &Path) -> Arc<Self> {
        let progress = Arc::<Progress>::default();
        let index = Index::new(folder.join("search-index"), progress.clone());
        Arc::new(Self { index: Arc::new(index.into()), progress, was_used: false.into() })
    }

    /// Gives its memory back if nobody has searched since the last call.
    pub fn close_if_idle(&self) {
        if !self.was_used.swap(false, Relaxed)
            && let Ok(mut index) = self.index.try_lock()
        {
            index.close();
        }
    }
}

pub struct Query {
    pub text: String,
    /// A file or a folder in the workspace.
    pub within: WorkspacePath,
    pub most: usize,
    /// After this long the caller hears how far the index is, which goes on being built.
    pub patience: Duration,
}

impl Checkout {
    pub async fn search(&self, query: Query, policy: Arc<Policy>) -> Result<Vec<Hit>, SearchError> {
        let Query { text, within, most, patience } = query;
        if text.chars().count() > MAX_QUERY_CHARS {
            return Err(SearchError::TooLong);
        }
        self.index.was_used.store(true, Relaxed);
        let workspace = self.workspace.clone();
        let search = move |index: &mut Index| {
            let may_read = |path: &str| policy.may_search(&within, &workspace.found(workspace.root().join(path)));
            let folder = if within.shown() == "." { "" } else { within.shown() };
            index.search(&workspace, &Request { query: &text, within: folder, most, may_read: &may_read })
        };
        let in_turn = async {
            let mut index = self.index.index.clone().lock_owned().await;
            support::blocking(move || search(&mut index)).await
        };
        match tokio::time::timeout(patience, in_turn).await {
            Ok(found) => found.map_err(|error| SearchError::Failed(error.to_string())),
            Err(_) => {
                let (done, total) = self.index.progress.get();
                Err(SearchError::Building { done, total })
            }
        }
    }
}
