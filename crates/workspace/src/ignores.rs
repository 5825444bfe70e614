//! Whether git ignores one path, without walking the workspace.

use super::Workspace;
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// It reads each file of rules once, so it is for a short while.
pub struct Ignores {
    /// No rules come from above this.
    top: PathBuf,
    outer_files: Vec<PathBuf>,
    folders: HashMap<PathBuf, Gitignore>,
}

impl Ignores {
    pub fn new(workspace: &Workspace) -> Self {
        let Some(git) = workspace.git_folders() else {
            return Self { top: workspace.root().to_owned(), outer_files: Vec::new(), folders: HashMap::new() };
        };
        Self { top: git.top, outer_files: vec![git.common.join("info/exclude")], folders: HashMap::new() }
    }

    /// By its own name only: the caller knows whether a folder above it is ignored.
    pub fn matches(&mut self, real: &Path, is_folder: bool) -> bool {
        for folder in real.ancestors().skip(1) {
            if !folder.starts_with(&self.top) {
                break;
            }
            match self.rules_of(folder).matched(real, is_folder) {
                Match::None => {}
                found => return found.is_ignore(),
            }
        }
        false
    }

    fn rules_of(&mut self, folder: &Path) -> &Gitignore {
        self.folders.entry(folder.to_owned()).or_insert_with(|| {
            let mut files = Vec::new();
            if folder == self.top {
                files.extend(gitconfig_excludes_path());
                files.extend(self.outer_files.iter().cloned());
            }
            files.push(folder.join(".gitignore"));
            // A later file wins. A pipe in place of one would never end.
            let mut builder = GitignoreBuilder::new(folder);
            for file in files.iter().filter(|file| file.is_file()) {
                builder.add(file);
            }
            builder.build().unwrap_or_else(|_| Gitignore::empty())
        })
    }
}
