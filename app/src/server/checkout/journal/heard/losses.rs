//! For a command that nobody has vouched for: what Undo could not restore is saved first, or the user is asked.

use super::keeper::Keeper;
use crate::server::checkout::Questions;
use sandbox::Layout;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use tokio::runtime::Handle;
use tracer::{IfTaken, Intent, Others};

const SAVED: &str = "refs/codumentor/saved";
const MAX_NAMED: usize = 5;

/// A commit's or a tag's id, and a name that it had.
type Tips = BTreeSet<(String, String)>;

pub struct Losses {
    questions: Questions,
    runtime: Handle,
    /// By repository, as they were before the command first changed one.
    tips: BTreeMap<PathBuf, Tips>,
    is_permitted: bool,
}

impl Losses {
    pub fn new(questions: Questions) -> Self {
        Self { questions, runtime: Handle::current(), tips: BTreeMap::new(), is_permitted: false }
    }

    /// Blocks while the user is asked.
    pub fn permits(&mut self, intent: &Intent, layout: &Layout, keeper: &mut Keeper, others: &Others) -> bool {
        let (changed, moved) = match intent {
            Intent::Open { path, only_if_new: true, .. } => return self.note_tips(path, layout),
            Intent::Open { path, .. } | Intent::Truncate(path) | Intent::Remove(path) => (Some(path), None),
            Intent::Rename { from, to, if_taken } => ((*if_taken == IfTaken::Replace).then_some(to), Some(from)),
            _ => return true,
        };
        let moved_in_git = moved.filter(|path| layout.git_folder_of(path).is_some());
        for path in changed.into_iter().chain(moved_in_git).filter(|path| !layout.covers(path)) {
            self.note_tips(path, layout);
            let Some(metadata) = path.symlink_metadata().ok().filter(|file| keeper.was_there(file)) else { continue };
            let why = match layout.git_folder_of(path) {
                _ if self.is_permitted => None,
                Some(git) => {
                    is_history(path.strip_prefix(git).unwrap_or(path), others).then_some("it is git's history")
                }
                None if metadata.is_file() => keeper.why_unkept(path, &metadata),
                None => None,
            };
            let Some(why) = why else { continue };
            let shown = keeper.workspace.found(path.clone());
            let loss = format!("It is about to change or remove {}, which Undo cannot restore: {why}", shown.shown());
            self.is_permitted = self.runtime.block_on(self.questions.may_lose(loss));
            return self.is_permitted;
        }
        true
    }

    fn note_tips(&mut self, path: &Path, layout: &Layout) -> bool {
        let Some(git) = layout.git_folder_of(path) else { return true };
        let first = path.strip_prefix(git).ok().and_then(|within| within.iter().next()?.to_str()).unwrap_or_default();
        if first.starts_with("packed-refs") || ["refs", "logs", "reftable"].contains(&first) {
            self.tips.entry(git.to_owned()).or_insert_with(|| tips_of(git));
        }
        true
    }

    /// Gives a name to each branch, tag and stash that would otherwise be lost, and a notice of that. Their objects
    /// are still there, as removing one asks. Blocks.
    pub fn save_lost_tips(self) -> Option<String> {
        let mut saved = Vec::new();
        let time = support::system_millis();
        for (folder, before) in &self.tips {
            let after = tips_of(folder);
            let gone: Vec<_> = before.iter().filter(|(id, _)| after.iter().all(|(own, _)| own != id)).collect();
            if gone.is_empty() {
                continue;
            }
            let ids: String = gone.iter().map(|(id, _)| format!("{id}\n")).collect();
            let unreachable = git(folder, &["rev-list", "--stdin", "--not", "--all"], &ids);
            let mut orders = String::new();
            for (id, name) in
                gone.into_iter().filter(|(id, name)| unreachable.contains(id) || name.starts_with("tags/"))
            {
                orders += &format!("update {SAVED}/{time}/{name} {id}\n");
                saved.push(format!("{SAVED}/{time}/{name}"));
            }
            git(folder, &["update-ref", "--stdin"], &orders);
        }
        let more = if saved.len() > MAX_NAMED { " and others" } else { "" };
        saved.truncate(MAX_NAMED);
        (!saved.is_empty()).then(|| format!("[Sandbox: what git let go of is kept as {}{more}.]", saved.join(", ")))
    }
}

/// Git itself changes its other files in ways that lose nothing but tips.
fn is_history(within: &Path, others: &Others) -> bool {
    let is_object = match within.strip_prefix("objects") {
        Ok(rest) => {
            rest.iter().next().is_some_and(|first| first.len() == 2) || within.extension() == Some("pack".as_ref())
        }
        Err(_) => within.starts_with("lfs/objects"),
    };
    is_object || (within.extension() != Some("lock".as_ref()) && !others.caller_is("git"))
}

fn tips_of(folder: &Path) -> Tips {
    let listing = ["for-each-ref", "--format=%(objectname) %(refname:lstrip=1)", "refs/heads", "refs/tags", SAVED];
    let named = git(folder, &listing, "");
    let named =
        named.lines().filter_map(|line| line.split_once(' ')).map(|(id, name)| (id.to_owned(), name.to_owned()));
    let stashes = git(folder, &["rev-list", "--walk-reflogs", "refs/stash", "--"], "");
    named.chain(stashes.lines().enumerate().map(|(number, id)| (id.to_owned(), format!("stash-{number}")))).collect()
}

/// What git prints, which is nothing if it fails.
fn git(folder: &Path, arguments: &[&str], input: &str) -> String {
    let mut command = Command::new("git");
    command.args(["-c", "core.hooksPath=/dev/null", "--git-dir"]).arg(folder).args(arguments);
    let run =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().and_then(|mut child| {
            let written = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
            let output = child.wait_with_output();
            written.transpose().and(output)
        });
    run.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}
