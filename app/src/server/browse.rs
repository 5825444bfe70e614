//! Showing a checkout's files to a person, whose own Read rules decide what is shown.

use super::files::Files;
use super::highlight;
use super::tools::Excerpt;
use crate::markdown::escape;
use approvals::Policy;
use protocol::{FilePage, PathList, limits};
use std::sync::Arc;
use support::blocking;
use workspace::Workspace;

const MAX_LINE_BYTES: usize = 5000;
const MAX_TYPED_BYTES: usize = 200;
const SUGGESTIONS: usize = 30;
const MAX_FOLDER_ENTRIES: usize = 5000;

#[derive(Debug, thiserror::Error)]
pub enum BrowseError {
    #[error("The path cannot be used: {0}.")]
    BadPath(String),
    #[error("{0}. Read rules are in Settings.")]
    NotShown(String),
    #[error("{0} does not exist. It may have been moved or deleted.")]
    NotFound(String),
    #[error("{0}.")]
    Unreadable(String),
}

/// `from_line` counts from 1.
pub async fn file_page(files: &Files, policy: &Policy, path: &str, from_line: usize) -> Result<FilePage, BrowseError> {
    let path = files.workspace().resolve(path).map_err(|error| BrowseError::BadPath(error.to_string()))?;
    policy.may_view(&path).map_err(BrowseError::NotShown)?;
    let shown = path.shown().to_owned();
    let Some(bytes) = files.read(&path).await.map_err(BrowseError::Unreadable)? else {
        return Err(BrowseError::NotFound(shown));
    };
    let text = files.text_of(&path, bytes).await.map_err(BrowseError::Unreadable)?.text;
    Ok(blocking(move || highlighted_page(shown, &text, from_line.saturating_sub(1))).await)
}

fn highlighted_page(path: String, text: &str, skipped: usize) -> FilePage {
    let ending = path.rsplit(['.', '/']).next().unwrap_or_default();
    let language = if documents::Kind::by_name(&path).is_some() { "" } else { ending };
    let wanted = skipped..skipped.saturating_add(limits::FILE_PAGE_LINES);
    let mut lines = highlight::part_of_file(language, text, wanted.clone()).unwrap_or_default();
    for (at, line) in text.lines().skip(wanted.start).take(wanted.len()).enumerate() {
        let plain = || escape(&Excerpt::of(line, MAX_LINE_BYTES).to_string());
        match lines.get_mut(at) {
            Some(html) if html.is_empty() => *html = plain(),
            Some(_) => {}
            None => lines.push(plain()),
        }
    }
    FilePage { path, total_lines: text.lines().count(), lines }
}

/// Lists paths.
pub struct Browser {
    workspace: Arc<Workspace>,
    policy: Arc<Policy>,
}

impl Browser {
    pub fn new(workspace: Arc<Workspace>, policy: Arc<Policy>) -> Self {
        Self { workspace, policy }
    }

    /// The files and folders that best fit a few letters of their paths.
    pub async fn find(self, mut typed: String) -> PathList {
        typed.truncate(typed.floor_char_boundary(MAX_TYPED_BYTES));
        // More than are shown, as rules may hide some.
        blocking(move || self.visible(self.workspace.fuzzy(&typed, 10 * SUGGESTIONS), SUGGESTIONS)).await
    }

    /// What one folder holds, its folders first.
    pub async fn list(self, folder: String) -> PathList {
        blocking(move || self.visible(self.entries(&folder), MAX_FOLDER_ENTRIES)).await
    }

    fn entries(&self, folder: &str) -> Vec<String> {
        let Ok(folder) = self.workspace.resolve(&format!("./{folder}")) else {
            return Vec::new();
        };
        if !folder.real().starts_with(self.workspace.root()) {
            return Vec::new();
        }
        let found = self.workspace.list_under(folder.real(), Some(1), usize::MAX);
        let listed =
            |own: &workspace::Found| self.workspace.listed(own) + if own.is_linked_folder() { "/" } else { "" };
        let mut paths: Vec<String> = found.iter().map(listed).collect();
        paths.sort_by_cached_key(|path| (!path.ends_with('/'), path.to_lowercase()));
        paths
    }

    fn visible(&self, paths: Vec<String>, most: usize) -> PathList {
        let may_view = |path: &String| match self.workspace.resolve(&format!("./{path}")) {
            Ok(path) => self.policy.may_view(&path).is_ok(),
            Err(_) => false,
        };
        let mut visible = paths.into_iter().filter(may_view);
        let paths = visible.by_ref().take(most).collect();
        PathList { paths, has_more: visible.next().is_some() }
    }
}
