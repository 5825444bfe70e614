//! Answering each call of a command: refuse it, or keep what it is about to replace and let it go on.
//!
//! A call that is sure to fail is passed over, or a later write by someone else would be taken for its doing.

use super::guard::Guard;
use super::keeper::Keeper;
use rustix::fs::{Access, access};
use sandbox::Arrival;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use tracer::{Answer, IfTaken, Intent, Mark, Others};

pub struct Recorder {
    pub keeper: Keeper,
    pub guard: Guard,
}

struct Refused;

type Heard = Result<(), Refused>;

fn refused_unless(is_allowed: bool) -> Heard {
    if is_allowed { Ok(()) } else { Err(Refused) }
}

fn look(real: &Path) -> Option<Metadata> {
    real.symlink_metadata().ok()
}

/// Nothing can be renamed over one.
fn is_filled_folder(real: &Path) -> bool {
    look(real).is_some_and(|metadata| metadata.is_dir())
        && real.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

fn is_writable(real: &Path) -> bool {
    access(real, Access::WRITE_OK).is_ok()
}

impl Recorder {
    pub fn new(keeper: Keeper, guard: Guard) -> Self {
        Self { keeper, guard }
    }

    pub fn hear(&mut self, intent: Intent, others: &mut Others) -> Answer {
        if let Some(answer) = self.guard.screen(&intent, &mut self.keeper, others) {
            return answer;
        }
        if super::unshare(&self.keeper.workspace, &intent).is_err() {
            return Answer::Refuse;
        }
        let heard = match intent {
            Intent::Read(_) | Intent::Connect(_) | Intent::Bind(_) => Ok(()),
            Intent::Open { path, creates, only_if_new } => self.open(&path, creates, only_if_new, others),
            Intent::Truncate(path) => self.truncate(&path, others),
            Intent::SetMode(path) => self.set_mode(&path, others),
            Intent::SetTimes(path) => {
                others.expect(&path, Mark::Modified);
                Ok(())
            }
            Intent::MakeFolder(path) => self.make(&path, Arrival::Folder, others),
            Intent::Make(path) => self.make(&path, Arrival::Unseen, others),
            Intent::Link { from, to } => self.link(&from, &to, others),
            Intent::Remove(path) => self.remove(&path, others),
            Intent::Rename { from, to, if_taken } => self.rename(&from, &to, if_taken, others),
            Intent::Hidden => {
                self.keeper.gaps.unsaved.insert(("What one process changed".to_owned(), "it hides its memory"));
                Ok(())
            }
        };
        if heard.is_ok() { Answer::Allow } else { Answer::Refuse }
    }

    /// Whether it is in the workspace, and the sandbox will let the command at it.
    fn is_reached(&self, real: &Path) -> bool {
        real.starts_with(self.keeper.workspace.root()) && !self.guard.is_covered(real)
    }

    fn is_of_interest(&mut self, real: &Path) -> bool {
        self.keeper.has(real) || !self.keeper.worth.is_in_cache(real)
    }

    fn open(&mut self, real: &Path, creates: bool, only_if_new: bool, others: &mut Others) -> Heard {
        if !self.is_reached(real) {
            return Ok(());
        }
        refused_unless(self.guard.may_put(real, Arrival::Unseen))?;
        if !self.is_of_interest(real) {
            return Ok(());
        }
        match look(real) {
            None if creates && real.parent().is_some_and(is_writable) => self.keep_new(real, false, others),
            Some(file) if file.is_file() && !only_if_new && is_writable(real) => self.keep_old(real, &file, others),
            _ => return Ok(()),
        }
        others.expect_writer(real);
        Ok(())
    }

    fn truncate(&mut self, real: &Path, others: &mut Others) -> Heard {
        if let Some(file) = look(real).filter(|file| file.is_file() && self.is_reached(real)) {
            refused_unless(self.guard.may_change(real))?;
            self.keep_old(real, &file, others);
            others.expect(real, Mark::Modified);
        }
        Ok(())
    }

    fn set_mode(&mut self, real: &Path, others: &mut Others) -> Heard {
        if !self.is_reached(real) || !self.is_of_interest(real) {
            return Ok(());
        }
        let Some(metadata) = look(real) else { return Ok(()) };
        refused_unless(metadata.is_dir() || self.guard.may_change(real))?;
        let mut names = if metadata.is_dir() { Vec::new() } else { self.keeper.other_names(&metadata) };
        names.push(real.to_owned());
        for name in names {
            self.keeper.keep(&name, metadata.is_dir(), others);
            self.keeper.may_change_mode(&name);
        }
        Ok(())
    }

    fn make(&mut self, real: &Path, arrival: Arrival, others: &mut Others) -> Heard {
        if !self.is_reached(real) || look(real).is_some() {
            return Ok(());
        }
        refused_unless(self.guard.may_put(real, arrival))?;
        if self.is_of_interest(real) {
            self.keep_new(real, matches!(arrival, Arrival::Folder), others);
        }
        Ok(())
    }

    fn link(&mut self, from: &Path, to: &Path, others: &mut Others) -> Heard {
        self.make(to, Arrival::Unseen, others)?;
        // A write under the new name changes the file under the old one too.
        if self.is_reached(from) && self.is_of_interest(from) && look(from).is_some_and(|file| file.is_file()) {
            refused_unless(self.guard.may_change(from))?;
            self.keeper.keep(from, false, others);
            self.keeper.forget_names();
        }
        Ok(())
    }

    fn remove(&mut self, real: &Path, others: &mut Others) -> Heard {
        if !self.is_reached(real) {
            return Ok(());
        }
        self.keeper.note_removal(real);
        let Some(metadata) = look(real) else { return Ok(()) };
        refused_unless(metadata.is_dir() || self.guard.may_change(real))?;
        if self.is_of_interest(real) {
            self.keep_leaving(real, metadata.is_dir(), others);
            if !metadata.is_dir() {
                others.expect(real, Mark::Removed);
            }
        }
        Ok(())
    }

    fn rename(&mut self, from: &Path, to: &Path, if_taken: IfTaken, others: &mut Others) -> Heard {
        let is_blocked = self.guard.is_covered(from) || self.guard.is_covered(to);
        let is_elsewhere = !self.is_reached(from) && !self.is_reached(to);
        if is_blocked || is_elsewhere || from == to || (if_taken == IfTaken::Fail && look(to).is_some()) {
            return Ok(());
        }
        if if_taken == IfTaken::Replace && is_filled_folder(to) {
            return Ok(());
        }
        let mut moves = vec![(from, to)];
        if if_taken == IfTaken::Exchange {
            moves.push((to, from));
        }
        let mut carried = Vec::new();
        for (from, to) in &moves {
            carried.extend(self.carried(from, to));
        }
        // All is judged first, as a refused call changes nothing.
        for (from, to, metadata) in &carried {
            let arrival = if metadata.is_dir() { Arrival::Folder } else { Arrival::Moved(from) };
            if from.ends_with(".git") && self.guard.is_known(from) {
                continue;
            }
            refused_unless(metadata.is_dir() || !self.is_reached(from) || self.guard.may_change(from))?;
            refused_unless(self.guard.may_carry(from, to, others))?;
            refused_unless(!self.is_reached(to) || self.guard.may_put(to, arrival))?;
        }
        let is_repository = |(path, _, metadata): &(PathBuf, PathBuf, Metadata)| {
            path.ends_with(".git") && self.keeper.was_there(metadata)
        };
        if carried.iter().skip(1).any(is_repository) && self.is_of_interest(from) {
            self.keeper.leave_repository(from, to);
        } else {
            for (from, to, metadata) in &carried {
                self.keep_both(from, to, metadata, others);
                others.carry_over(from, to);
                self.keeper.note_move(from, to);
            }
        }
        for (from, to) in moves {
            if look(from).is_some_and(|metadata| metadata.is_dir()) {
                others.expect_folder_move(from, to);
            } else {
                others.expect(from, Mark::MovedAway);
                others.expect(to, Mark::MovedHere);
            }
        }
        Ok(())
    }

    /// All that a rename moves, each with its new path, a folder before what is in it.
    fn carried(&mut self, from: &Path, to: &Path) -> Vec<(PathBuf, PathBuf, Metadata)> {
        let mut carried = Vec::from_iter(look(from).map(|metadata| (from.to_owned(), to.to_owned(), metadata)));
        let mut next = 0;
        while let Some((from, to, metadata)) = carried.get(next).cloned() {
            next += 1;
            // Package managers move large folders about in their caches.
            let stays_in_cache = |keeper: &mut Keeper| {
                !to.iter().any(|name| name == ".git")
                    && keeper.worth.is_in_cache(&from)
                    && keeper.worth.is_in_cache(&to)
            };
            let is_own_repository = || from.ends_with(".git") && self.guard.is_known(&from);
            if !metadata.is_dir() || is_own_repository() || stays_in_cache(&mut self.keeper) {
                continue;
            }
            for entry in from.read_dir().into_iter().flatten().flatten() {
                if let Some(metadata) = entry.metadata().ok().filter(|_| !self.guard.is_covered(&entry.path())) {
                    carried.push((entry.path(), to.join(entry.file_name()), metadata));
                }
            }
        }
        carried
    }

    fn keep_both(&mut self, from: &Path, to: &Path, metadata: &Metadata, others: &mut Others) {
        // Cargo marks its folder as a cache under another name, and then moves it.
        if self.is_reached(to) {
            self.keeper.worth.notice(to);
        }
        self.keeper.note_removal(from);
        let is_kept =
            self.is_reached(from) && self.is_of_interest(from) && self.keep_leaving(from, metadata.is_dir(), others);
        if !self.is_reached(to) || !self.is_of_interest(to) {
            return;
        }
        if !is_kept && self.keeper.was_there(metadata) && look(to).is_none() && !self.keeper.has(to) {
            self.keeper.leave(to, metadata.is_dir());
        } else {
            self.keep_leaving(to, metadata.is_dir(), others);
        }
        if metadata.is_file() && std::os::unix::fs::MetadataExt::nlink(metadata) > 1 {
            self.keeper.forget_names();
        }
    }

    fn keep_new(&mut self, real: &Path, is_folder: bool, others: &mut Others) {
        self.keeper.worth.notice(real);
        self.keep_leaving(real, is_folder, others);
        if !is_folder {
            others.expect(real, Mark::Created);
        }
    }

    /// For a file that is written in place.
    fn keep_old(&mut self, real: &Path, file: &Metadata, others: &mut Others) {
        if self.keeper.keep(real, false, others) {
            for name in self.keeper.other_names(file) {
                self.keeper.keep(&name, false, others);
            }
        }
    }

    /// For a path at which there will be another file, or none.
    fn keep_leaving(&mut self, real: &Path, is_folder: bool, others: &mut Others) -> bool {
        let is_kept = self.keeper.keep(real, is_folder, others);
        self.keeper.may_change_mode(real);
        is_kept
    }
}
