//! The part of a layout that is about repositories: commits may be made, but nothing that git would later run.

use super::{Layout, is_within};
use crate::protected::is_git_folder;
use std::path::{Path, PathBuf};
use workspace::Workspace;

impl Layout {
    /// The repository's folder that a path is in, if that was there before the command.
    pub fn git_folder_of(&self, real: &Path) -> Option<&Path> {
        self.git_folders.iter().rfind(|folder| is_within(real, folder)).map(PathBuf::as_path)
    }

    pub fn holds_repository(&self, real: &Path) -> bool {
        self.git_folders.iter().any(|folder| is_within(folder, real))
    }

    pub(crate) fn add_git(&mut self, workspace: &Workspace) {
        self.protect(self.workspace.join(workspace::CONFIG_FILE_NAME));
        for plugins in workspace.protected().iter().filter(|folder| folder.starts_with(workspace.root())) {
            self.protect(plugins.clone());
            let folders_above = plugins.ancestors().skip(1);
            let in_workspace = folders_above.filter(|above| above.starts_with(workspace.root()) && above.is_dir());
            self.writable.extend(in_workspace.map(Path::to_owned));
        }
        if is_git_folder(&self.workspace) {
            self.known_protected.insert(self.workspace.clone());
        }
        let own_git = self.workspace.join(".git");
        if own_git.symlink_metadata().is_ok() {
            self.known_protected.insert(own_git);
        }
        let Some(git) = workspace.git_folders() else { return };
        if git.top != self.workspace {
            // A repository of dotfiles is no reason to show the home folder.
            if std::env::home_dir()
                .and_then(|home| home.canonicalize().ok())
                .is_some_and(|home| home.starts_with(&git.top))
            {
                return;
            }
            // Git would take the files that it cannot see for deleted.
            self.granted.insert(git.top.clone());
        }
        if !git.top.join(".git").is_dir() {
            self.protect(git.top.join(".git"));
        }
        self.add_git_folder(&git.common);
        // It would also take the other worktrees for gone, and prune them.
        for other in git.common.join("worktrees").read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
            let place = std::fs::read_to_string(other.join("gitdir")).unwrap_or_default();
            if other != git.own && !Path::new(&place).starts_with(&self.workspace) {
                self.read_only.insert(other);
            }
        }
    }

    pub(super) fn add_git_folder(&mut self, folder: &Path) {
        self.writable.insert(folder.to_owned());
        self.known_protected.insert(folder.to_owned());
        if folder.join("objects").is_dir() {
            self.git_folders.insert(folder.to_owned());
        }
        if folder.join("config").symlink_metadata().is_ok_and(|config| config.is_file()) {
            self.git_configs.insert(folder.join("config"));
        }
        // A clone may borrow its objects. A command may not say from where, as that would show it another project.
        let lenders = std::fs::read_to_string(folder.join("objects/info/alternates")).unwrap_or_default();
        let is_lender = |path: &PathBuf| path.ends_with("objects") && path.parent().is_some_and(is_git_folder);
        self.granted.extend(
            lenders.lines().filter_map(|line| folder.join("objects").join(line).canonicalize().ok()).filter(is_lender),
        );
        self.protect(folder.join("objects/info/alternates"));
        for name in ["hooks", "config", "config.worktree", "commondir"] {
            self.protect(folder.join(name));
        }
        let mut inner = vec![folder.join("worktrees"), folder.join("modules")];
        while let Some(parent) = inner.pop() {
            let entries = parent.read_dir().into_iter().flatten().flatten();
            for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
                self.writable.insert(parent.clone());
                if entry.path().join("HEAD").is_file() {
                    self.add_git_folder(&entry.path())
                } else {
                    inner.push(entry.path())
                }
            }
        }
    }
}
