//! The files that are mounted in place of others for one command, so that git works without what is withheld.

use super::layout::Hidden;
use super::{Layout, git_config};
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use workspace::Workspace;

/// Has git take a stand-in for what the index has.
const FILTER: &str = "cat >/dev/null; git cat-file blob :%f";

impl Layout {
    /// `attributes` is the user's own file of git's attributes.
    pub(super) fn make_stand_ins(
        &mut self,
        workspace: &Workspace,
        attributes: &Path,
        is_heard: bool,
    ) -> io::Result<()> {
        for config in self.git_configs.clone().into_iter().filter(|config| git_config::has_credentials(config)) {
            let copy = self.new_stand_in(&config)?;
            git_config::copy_without_credentials(&config, &copy)?;
        }
        // Only the journal's listener can tell git from the programs to which the file must not open.
        if is_heard {
            self.stand_in_for_tracked(workspace, attributes)?;
        }
        Ok(())
    }

    /// Git would fail on a tracked file that it cannot open. It gets one of the same size, full of zeros.
    fn stand_in_for_tracked(&mut self, workspace: &Workspace, attributes: &Path) -> io::Result<()> {
        let is_denied_file = |(path, why): &(&PathBuf, &Hidden)| **why == Hidden::Denied && path.is_file();
        let denied: Vec<PathBuf> = self.hidden.iter().filter(is_denied_file).map(|(path, _)| path.clone()).collect();
        let Some(git) = workspace.git_folders().filter(|git| denied.iter().any(|path| path.starts_with(&git.top)))
        else {
            return Ok(());
        };
        let tracked = workspace.tracked();
        let mut lines = String::new();
        for path in denied.iter().filter(|path| tracked.contains(path)) {
            let metadata = path.metadata()?;
            let stand_in = File::create(self.new_stand_in(path)?)?;
            stand_in.set_len(metadata.len())?;
            stand_in.set_permissions(Permissions::from_mode(0o400 | (metadata.mode() & 0o100)))?;
            // A question mark stands for each byte that would need quoting.
            let plain = |byte: &u8| {
                if byte.is_ascii_alphanumeric() || b"/._-".contains(byte) { char::from(*byte) } else { '?' }
            };
            let within = path.strip_prefix(&git.top).unwrap_or(path).as_os_str().as_encoded_bytes();
            lines += &format!("/{} filter=withheld\n", within.iter().map(plain).collect::<String>());
        }
        if lines.is_empty() {
            return Ok(());
        }
        let file = self.own_file()?;
        std::fs::write(&file, std::fs::read_to_string(attributes).unwrap_or_default() + "\n" + &lines)?;
        let seen_at = PathBuf::from("/run/codumentor/attributes");
        self.git_settings.push(("core.attributesFile", seen_at.to_string_lossy().into_owned()));
        self.git_settings.push(("filter.withheld.clean", FILTER.to_owned()));
        self.surroundings.copies.insert(seen_at, file);
        Ok(())
    }

    fn new_stand_in(&mut self, real: &Path) -> io::Result<PathBuf> {
        let file = self.own_file()?;
        self.stand_ins.insert(real.to_owned(), file.clone());
        Ok(file)
    }

    /// A name for a file that goes when the command has ended.
    pub(super) fn own_file(&self) -> io::Result<PathBuf> {
        std::fs::create_dir_all(&self.own_folder)?;
        Ok(self.own_folder.join(support::random_text(8)))
    }

    /// For the command's environment.
    pub fn variables(&self) -> Vec<(String, String)> {
        let mut variables = Vec::new();
        for (number, (key, value)) in self.git_settings.iter().enumerate() {
            variables.push((format!("GIT_CONFIG_KEY_{number}"), (*key).to_owned()));
            variables.push((format!("GIT_CONFIG_VALUE_{number}"), value.clone()));
        }
        if !variables.is_empty() {
            variables.push(("GIT_CONFIG_COUNT".to_owned(), self.git_settings.len().to_string()));
        }
        variables
    }
}

impl Drop for Layout {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.own_folder);
    }
}
