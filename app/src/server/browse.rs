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
use workspace::text::TextFile;

/// Highlighting starts this far above a page, which is enough to know what its first line is in.
const LOOK_BACK_LINES: usize = 150;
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
    blocking(move || match TextFile::decode(&bytes) {
        Some(file) => Ok(highlighted_page(shown, &file.text(), from_line.saturating_sub(1))),
        None => Err(BrowseError::Unreadable(format!("{shown} is a binary file"))),
    })
    .await
}

fn highlighted_page(path: String, text: &str, skipped: usize) -> FilePage {
    let look_back = skipped.min(LOOK_BACK_LINES);
    let mut code = String::new();
    for line in text.lines().skip(skipped - look_back).take(look_back + limits::FILE_PAGE_LINES) {
        code += &format!("{}\n", Excerpt::of(line, MAX_LINE_BYTES));
    }
    let language = path.rsplit(['.', '/']).next().unwrap_or_default();
    let html: Vec<String> = match highlight::lines(language, &code) {
        Some(lines) => lines.collect(),
        None => code.lines().map(escape).collect(),
    };
    let lines = html.iter().skip(look_back).map(|line| line.replace('\n', "")).collect();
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
        let walk = self.workspace.walk(folder.real()).max_depth(Some(1)).build();
        // The walk starts with the folder itself.
        let mut paths: Vec<String> = walk.flatten().skip(1).map(|entry| self.workspace.listed(&entry)).collect();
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
