//! What a command may not do to the workspace where no mount can stop it, since the file is not there yet.

use approvals::Policy;
use process::Supervised;
use sandbox::{Arrival, Layout, Quarantine};
use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;
use tokio::process::Command;

const MAX_NOTICES: usize = 10;

pub struct Guard {
    policy: Arc<Policy>,
    /// Outside the sandbox only deny rules bind.
    confined: Option<(Arc<Layout>, Quarantine)>,
    notices: BTreeSet<String>,
}

impl Guard {
    pub fn new(policy: Arc<Policy>, confined: Option<(Arc<Layout>, Quarantine)>) -> Self {
        Self { policy, confined, notices: BTreeSet::new() }
    }

    /// A sentence for the model on each refusal, and what is still to be looked at.
    pub fn finish(self) -> (Vec<String>, Option<(Arc<Layout>, Quarantine)>) {
        (self.notices.into_iter().collect(), self.confined)
    }

    /// What to look at after a crash is on disk for just as long as there is a command.
    pub fn start_unheard(&self, command: Command) -> io::Result<Supervised> {
        let Some((_, quarantine)) = &self.confined else { return Supervised::spawn(command) };
        quarantine.begin()?;
        Supervised::spawn(command).inspect_err(|_| quarantine.abandon())
    }

    /// Whether the sandbox itself keeps the command from the path.
    pub(super) fn is_covered(&self, real: &Path) -> bool {
        self.confined.as_ref().is_some_and(|(layout, _)| layout.covers(real))
    }

    /// Whether it is a repository or a config that was there before the command.
    pub(super) fn is_known(&self, real: &Path) -> bool {
        self.confined.as_ref().is_some_and(|(_, quarantine)| quarantine.is_known(real))
    }

    pub(super) fn may_change(&mut self, real: &Path) -> bool {
        let Some(rule) = self.policy.write_denial(real) else { return true };
        self.note(format!("[Sandbox: writing {} is denied by {rule}.]", real.display()));
        false
    }

    pub(super) fn may_put(&mut self, real: &Path, arrival: Arrival) -> bool {
        if !matches!(arrival, Arrival::Folder) && !self.may_change(real) {
            return false;
        }
        let Some((layout, quarantine)) = &mut self.confined else { return true };
        let may_start_repository = (real.ends_with(".git") || real.ends_with("HEAD")) && !real.exists();
        let is_judged_later = matches!(arrival, Arrival::Unseen) && quarantine.is_first_config(real);
        if (layout.forbids(real, arrival) && !is_judged_later)
            || (may_start_repository && quarantine.notice(real).is_err())
        {
            let path = real.display();
            self.note(format!(
                "[Sandbox: a command may not create {path}, as it decides what runs outside the sandbox.]"
            ));
            return false;
        }
        true
    }

    /// For a new file that was not heard of in time. Says whether a rule denies it.
    pub fn set_aside_if_denied(&mut self, real: &Path) -> bool {
        let Some(rule) = self.policy.write_denial(real) else { return false };
        if let Some(notice) = sandbox::set_aside(real, &format!("{rule} denies")) {
            self.note(notice);
        }
        true
    }

    fn note(&mut self, notice: String) {
        let is_full = self.notices.len() >= MAX_NOTICES;
        self.notices.insert(if is_full { "[Sandbox: so were further writes.]".to_owned() } else { notice });
    }
}
