//! What mounts cannot see to. A mount over a file is lost when an editor or git replaces that file, and none is there
//! for a file that is made later, or for a later rule. So each call that names a file is judged by that name too.

use super::layout::{Cover, Hidden};
use super::{Layout, git_config};
use approvals::{Exposure, Policy};
use parking_lot::Mutex;
use protocol::SandboxBlock;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tracer::{Answer, Intent, Others, Writers};

/// A socket that appears this soon after a command has asked for its name is the command's.
const BINDING_TAKES: Duration = Duration::from_secs(1);
const MAX_REMEMBERED: usize = 1000;

/// The Unix sockets that a conversation's commands have made in the workspace, and when.
#[derive(Default)]
pub struct OwnSockets(Mutex<HashMap<PathBuf, SystemTime>>);

impl OwnSockets {
    fn add(&self, path: &Path) {
        let mut sockets = self.0.lock();
        if sockets.len() >= MAX_REMEMBERED {
            sockets.retain(|path, _| path.exists());
        }
        sockets.insert(path.to_owned(), SystemTime::now());
    }

    fn has(&self, path: &Path) -> bool {
        let born = path.symlink_metadata().and_then(|socket| socket.created().or_else(|_| socket.modified())).ok();
        self.0.lock().get(path).zip(born).is_some_and(|(bound_at, born)| born < *bound_at + BINDING_TAKES)
    }

    pub(super) fn present(&self) -> Vec<PathBuf> {
        let paths: Vec<PathBuf> = self.0.lock().keys().cloned().collect();
        paths.into_iter().filter(|path| is_socket(path) && self.has(path)).collect()
    }
}

pub(super) fn is_socket(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.file_type().is_socket())
}

/// What a command was refused.
#[derive(Default)]
pub struct Refusals {
    /// Searches meet such files all the time, so these are named only if the command fails on one.
    pub(super) withheld: BTreeMap<PathBuf, Hidden>,
    /// The first of the others, with a sentence for the model.
    pub(super) block: Option<(SandboxBlock, String)>,
}

pub struct Sentry {
    layout: Arc<Layout>,
    sockets: Arc<OwnSockets>,
    /// Files that would be withheld, had the command not made them itself.
    made: HashSet<PathBuf>,
    pub refusals: Refusals,
}

impl Sentry {
    pub fn new(layout: Arc<Layout>, sockets: Arc<OwnSockets>) -> Self {
        Self { layout, sockets, made: HashSet::new(), refusals: Refusals::default() }
    }

    /// `None` leaves the call to the journal.
    pub fn screen(&mut self, intent: &Intent, policy: &Policy, others: &Others) -> Option<Answer> {
        let is_allowed = match intent {
            Intent::Read(path) => {
                return Some(if self.may_read(path, policy, others) { Answer::Allow } else { Answer::Refuse });
            }
            Intent::Connect(path) => self.may_connect(path),
            Intent::Bind(path) => {
                if path.starts_with(&self.layout.workspace) && path.symlink_metadata().is_err() {
                    self.sockets.add(path);
                }
                true
            }
            Intent::Rename { from, to, .. } if self.layout.git_configs.contains(to) => {
                return Some(self.change_config(to, from));
            }
            Intent::Open { path, .. } | Intent::Truncate(path) | Intent::SetMode(path) | Intent::Remove(path) => {
                self.may_change(path, policy, others)
            }
            Intent::Link { from, to } | Intent::Rename { from, to, .. } => {
                self.may_change(from, policy, others) && self.may_change(to, policy, others)
            }
            Intent::Make(path) | Intent::MakeFolder(path) => path.exists() || self.may_change(path, policy, others),
            Intent::SetTimes(_) | Intent::Hidden => true,
        };
        (!is_allowed).then_some(Answer::Refuse)
    }

    fn may_read(&mut self, real: &Path, policy: &Policy, others: &Others) -> bool {
        if self.layout.git_configs.contains(real) {
            return self.layout.cover_of(real) == Cover::Holds || !git_config::has_credentials(real);
        }
        match self.layout.hidden.get(real) {
            Some(_) if self.layout.cover_of(real) == Cover::Lost => !real.exists(),
            Some(_) if self.layout.stand_ins.contains_key(real) => others.caller_is("git"),
            _ => !self.is_withheld(real, policy, others),
        }
    }

    /// A file that is withheld for its place may not ride out of it in a renamed folder.
    pub fn may_carry(&mut self, from: &Path, to: &Path, policy: &Policy, others: &Others) -> bool {
        !self.is_withheld(from, policy, others) || policy.exposure(to, false) == policy.exposure(from, false)
    }

    fn may_change(&mut self, real: &Path, policy: &Policy, others: &Others) -> bool {
        match self.layout.cover_of(real) {
            Cover::Holds => true,
            Cover::Lost => {
                self.note(SandboxBlock::Files, format!("{} is read-only", real.display()));
                false
            }
            Cover::None if real.symlink_metadata().is_ok() => !self.is_withheld(real, policy, others),
            Cover::None => {
                if policy.may_restrict(real) {
                    self.made.insert(real.to_owned());
                }
                true
            }
        }
    }

    fn is_withheld(&mut self, real: &Path, policy: &Policy, others: &Others) -> bool {
        if !policy.may_restrict(real) || !self.layout.is_judged(real) || !real.is_file() {
            return false;
        }
        let is_own = self.made.contains(real) && others.writers(real) != Writers::OthersToo;
        let why = match policy.exposure(real, false) {
            _ if is_own || self.came_with_the_command(real, others) => return false,
            Exposure::Denied => Hidden::Denied,
            Exposure::Secret if !self.layout.revealed.iter().any(|own| own == real) => Hidden::Secret,
            _ => return false,
        };
        if self.refusals.withheld.len() < MAX_REMEMBERED {
            self.refusals.withheld.insert(real.to_owned(), why);
        }
        true
    }

    /// As when it makes a folder under one name, and then gives it another.
    fn came_with_the_command(&self, real: &Path, others: &Others) -> bool {
        let has_its_name = |made: &PathBuf| made.file_name() == real.file_name() && !made.exists();
        real.metadata().and_then(|file| file.created()).is_ok_and(|born| born >= self.layout.made_at)
            && others.writers(real) == Writers::OnlyTheCommand
            && self.made.iter().any(has_its_name)
    }

    fn may_connect(&mut self, real: &Path) -> bool {
        let is_foreign = self.layout.shows(real) && is_socket(real) && !self.sockets.has(real);
        if is_foreign {
            self.note(SandboxBlock::UnixSocket, format!("{} is a Unix socket of the host's", real.display()));
        }
        !is_foreign
    }

    fn change_config(&mut self, config: &Path, lock: &Path) -> Answer {
        let stand_in = self.layout.stand_ins.get(config).filter(|_| self.layout.cover_of(config) == Cover::Holds);
        let scratch = self.layout.own_file().map_err(|error| format!("change {} ({error})", config.display()));
        let shown = stand_in.map_or(config, PathBuf::as_path);
        let applied = match scratch {
            _ if lock != config.with_added_extension("lock") => Err(format!("replace {}", config.display())),
            scratch => scratch.and_then(|scratch| git_config::apply_change(config, shown, lock, &scratch)),
        };
        let Err(what) = applied else { return Answer::Done };
        self.note(SandboxBlock::Files, format!("a command may not {what}"));
        Answer::Refuse
    }

    fn note(&mut self, block: SandboxBlock, text: String) {
        self.refusals.block.get_or_insert((block, text));
    }
}
