//! What a repository says to agents in its AGENTS.md files. They are only ever text.

use super::skills::{self, MAX_SKILLS};
use approvals::Policy;
use models::Exchange;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use support::clip;
use workspace::text::TextFile;
use workspace::{Origin, Workspace, WorkspacePath};

/// How many words of a command are looked up on disk.
const MAX_WORDS: usize = 30;
const SPELLINGS: [&str; 7] =
    ["AGENTS.md", "agents.md", "Agents.md", "AGENTS.MD", "CLAUDE.md", "claude.md", "Claude.md"];

/// Reads what the rules let the agent read without asking. All of it blocks.
pub struct Reader<'a> {
    pub workspace: &'a Workspace,
    pub policy: &'a Policy,
}

impl Reader<'_> {
    pub fn text(&self, path: &str) -> Option<String> {
        self.workspace.root().join(path).is_file().then_some(())?;
        text_of(&self.workspace.resolve(path).ok().filter(|path| self.policy.may_view(path).is_ok())?)
    }

    /// The name and the text of the instructions in a folder, which is relative to the workspace.
    pub fn instructions_in(&self, folder: &Path) -> Option<(String, String)> {
        let mut paths = SPELLINGS.iter().map(|name| folder.join(name).to_string_lossy().into_owned());
        paths.find_map(|path| self.text(&path).map(|text| (path, text)))
    }

    /// Those between the repository's root and a workspace that is a folder of it, the root's first.
    fn instructions_above(&self) -> Vec<(String, String)> {
        // A repository of dotfiles is not the project's.
        let is_project = |top: &PathBuf| !std::env::home_dir().is_some_and(|home| home.starts_with(top));
        let Some(top) = self.workspace.git_folders().map(|git| git.top).filter(is_project) else { return Vec::new() };
        let read = |named: String| {
            let path = self.workspace.resolve(&named).ok().filter(|path| path.real().is_file())?;
            // A link may lead from one spelling to another, and nowhere else.
            let is_itself =
                path.real().parent() == path.named().parent() && SPELLINGS.iter().any(|own| path.real().ends_with(own));
            (is_itself && !self.policy.denies_reading(&path)).then(|| Some((named, text_of(&path)?)))?
        };
        let levels = self.workspace.root().ancestors().skip(1).take_while(|folder| folder.starts_with(&top)).count();
        let in_level = |level: usize| SPELLINGS.iter().find_map(|name| read("../".repeat(level) + name));
        (1..=levels).rev().filter_map(in_level).collect()
    }

    /// An addition to the system prompt, of about `max_bytes` at most.
    pub fn gather(&self, max_bytes: usize) -> String {
        let mut files = self.instructions_above();
        files.extend(self.instructions_in(Path::new("")));
        let mut text = String::new();
        for (index, (name, content)) in files.iter().enumerate() {
            let share = (max_bytes * 2 / 3).saturating_sub(text.len()) / (files.len() - index);
            let later: usize = files[index + 1..].iter().map(|(_, own)| own.len()).sum();
            let content = clip(content.trim(), share.max((max_bytes * 2 / 3).saturating_sub(text.len() + later)));
            text += &format!("\n\nThe repository's instructions for you, from {name}:\n\n{content}");
        }
        let mut found = skills::find(self).map(|own| format!("\n- {} ({}): {}", own.name, own.path, own.description));
        let mut skills: String = found.by_ref().take(MAX_SKILLS).collect();
        if found.next().is_some() {
            skills += &format!("\nThere are more than these {MAX_SKILLS}. Find them with Glob and **/SKILL.md.");
        }
        if !skills.is_empty() {
            let skills = clip(&skills, max_bytes.saturating_sub(text.len()));
            text += &format!("\n\nSkills. When one fits the task, Read its file first:{skills}");
        }
        text
    }
}

fn text_of(path: &WorkspacePath) -> Option<String> {
    let file = TextFile::decode(path.read().ok()??);
    if file.is_none() {
        tracing::warn!("{} is not text, so the model does not get it", path.shown());
    }
    Some(file?.text()).filter(|text| !text.trim().is_empty())
}

/// The folders below the workspace's root that the calls work in and that have instructions, the outer ones first.
/// What was installed there is not the repository's word.
pub fn instructed_folders(workspace: &Workspace, calls: &[&Exchange]) -> BTreeSet<PathBuf> {
    let mut folders = BTreeSet::new();
    for arguments in calls.iter().map(|call| &call.arguments) {
        let cwd = arguments["cwd"].as_str().unwrap_or(".");
        let in_command = approvals::possible_paths(arguments["command"].as_str().unwrap_or_default(), cwd);
        let given = [arguments["path"].as_str(), Some(cwd)].into_iter().flatten();
        for named in given.chain(in_command.iter().take(MAX_WORDS).map(String::as_str)) {
            let Some(path) = workspace.resolve_typed(named).ok().filter(|path| *path.origin() == Origin::Disk) else {
                continue;
            };
            let within = path.real().strip_prefix(workspace.root()).unwrap_or(Path::new(""));
            let has_instructions = |folder: &&Path| {
                let real = workspace.root().join(folder);
                !folder.as_os_str().is_empty()
                    && SPELLINGS.iter().any(|name| real.join(name).is_file())
                    && !workspace.is_ignored_whole(&real)
            };
            folders.extend(within.ancestors().filter(has_instructions).map(Path::to_owned));
        }
    }
    folders
}
