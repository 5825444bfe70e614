//! With `approval: sandboxed`: what Undo could not restore is saved first, or the user is asked.

use super::super::worth::is_shared_by_programs;
use super::keeper::Keeper;
use super::tips::Tips;
use crate::server::checkout::Questions;
use sandbox::Layout;
use std::path::{Path, PathBuf};
use tokio::runtime::Handle;
use tracer::{IfTaken, Intent, Others, Writers};

/// A path, and why Undo could not restore it.
type Loss = (PathBuf, &'static str);

pub struct Losses {
    questions: Questions,
    runtime: Handle,
    pub(super) tips: Tips,
    is_permitted: bool,
}

impl Losses {
    pub fn new(questions: Questions, tips: Tips) -> Self {
        Self { questions, runtime: Handle::current(), tips, is_permitted: false }
    }

    /// Blocks while the user is asked, and so do the command's other calls.
    pub(super) fn permits(
        &mut self,
        intent: &Intent,
        layout: &Layout,
        keeper: &mut Keeper,
        others: &mut Others,
    ) -> bool {
        let Some((path, why)) = self.loss_by(intent, layout, keeper, others).filter(|_| !self.is_permitted) else {
            return true;
        };
        let path = keeper.workspace.found(path);
        let loss = format!("It is about to change or remove {}, which Undo cannot restore: {why}", path.shown());
        self.is_permitted = self.runtime.block_on(self.questions.may_lose(loss));
        self.is_permitted
    }

    fn loss_by(&mut self, intent: &Intent, layout: &Layout, keeper: &mut Keeper, others: &mut Others) -> Option<Loss> {
        let mut by_change = |path: &Path| {
            self.note_tips(path, layout);
            loss_by_change(path, layout, keeper, others)
        };
        match intent {
            Intent::Open { path, only_if_new: true, .. } => {
                self.note_tips(path, layout);
                None
            }
            Intent::Open { path, .. } | Intent::Truncate(path) | Intent::Remove(path) => by_change(path),
            Intent::Rename { from, to, if_taken } => {
                let replaced = if *if_taken == IfTaken::Replace { by_change(to) } else { None };
                if layout.git_folder_of(from).is_some() {
                    return replaced.or_else(|| by_change(from));
                }
                replaced.or_else(|| loss_by_move(from, to, layout, keeper, others))
            }
            _ => None,
        }
    }

    fn note_tips(&mut self, path: &Path, layout: &Layout) {
        let Some(git) = layout.git_folder_of(path) else { return };
        let first = path.strip_prefix(git).ok().and_then(|within| within.iter().next()?.to_str()).unwrap_or_default();
        if first.starts_with("packed-refs") || ["refs", "logs", "reftable"].contains(&first) {
            self.tips.note(git);
        }
    }
}

fn loss_by_change(path: &Path, layout: &Layout, keeper: &mut Keeper, others: &Others) -> Option<Loss> {
    let metadata = path.symlink_metadata().ok().filter(|_| !layout.covers(path))?;
    let why = match layout.git_folder_of(path) {
        Some(git) if keeper.was_there(&metadata) && is_history(path.strip_prefix(git).ok()?, others) => {
            "it is git's history"
        }
        Some(_) => return None,
        None if !metadata.is_file() => return None,
        None if others.writers(path) == Writers::OthersToo && !is_shared_by_programs(path) => {
            "someone else has changed it since the command did"
        }
        None if keeper.may_have_made(path, &metadata) => return None,
        None => keeper.why_unkept(path, &metadata)?,
    };
    Some((path.to_owned(), why))
}

/// Nothing guards a repository under its new name, or a file in a cache.
fn loss_by_move(from: &Path, to: &Path, layout: &Layout, keeper: &mut Keeper, others: &mut Others) -> Option<Loss> {
    if layout.holds_repository(from) {
        return Some((from.to_owned(), "it holds a repository"));
    }
    let is_folder = from.symlink_metadata().ok()?.is_dir();
    if !keeper.is_worth_a_copy(from, is_folder) || keeper.is_worth_a_copy(to, is_folder) {
        return None;
    }
    if !is_folder {
        let loss = loss_by_change(from, layout, keeper, others);
        // Its copy is made now, so that the next file is judged by the room that is left.
        if loss.is_none() && !layout.covers(from) {
            keeper.keep(from, false, others);
        }
        return loss;
    }
    let mut names = from.read_dir().ok()?.flatten().map(|entry| entry.file_name());
    names.find_map(|name| loss_by_move(&from.join(&name), &to.join(&name), layout, keeper, others))
}

/// Git itself changes its other files in ways that lose nothing but tips.
fn is_history(within: &Path, others: &Others) -> bool {
    let is_object = match within.strip_prefix("objects") {
        Ok(rest) => {
            rest.iter().next().is_some_and(|first| first.len() == 2) || within.extension() == Some("pack".as_ref())
        }
        Err(_) => within.starts_with("lfs/objects"),
    };
    // Hooks edit the message of a commit, and git-lfs is another program than git.
    let is_message = within.to_str().is_some_and(|name| name.ends_with("MSG"));
    let is_scratch = is_message || within.starts_with("lfs") || within.extension() == Some("lock".as_ref());
    is_object || (!is_scratch && !others.caller_is("git"))
}
