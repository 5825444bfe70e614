//! What a command may not do to the workspace where no mount can stop it, since the file is not there yet.

use super::keeper::Keeper;
use super::losses::Losses;
use crate::server::checkout::LivePolicy;
use approvals::Policy;
use process::Supervised;
use sandbox::{Arrival, Layout, Quarantine, Refusals, Sandbox, Sentry};
use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;
use tokio::process::Command;
use tokio::runtime::Handle;
use tracer::{Answer, Intent, Others, Reads};

const MAX_NOTICES: usize = 10;

pub struct Guard {
    policy: LivePolicy,
    runtime: Handle,
    /// Outside the sandbox only deny rules bind.
    confined: Option<Confinement>,
    losses: Option<Losses>,
    notices: BTreeSet<String>,
}

pub struct Confinement {
    pub layout: Arc<Layout>,
    pub quarantine: Quarantine,
    pub sentry: Sentry,
}

impl Guard {
    pub fn new(policy: LivePolicy, confined: Option<Confinement>, losses: Option<Losses>) -> Self {
        Self { policy, runtime: Handle::current(), confined, losses, notices: BTreeSet::new() }
    }

    /// Does what is left once the command has ended. Gives a sentence for the model on each refusal, and what explains
    /// a failure. Blocks.
    pub fn finish(self, sandbox: &Sandbox, policy: &Policy) -> (Vec<String>, Option<(Arc<Layout>, Refusals)>) {
        let mut notices: Vec<String> = self.notices.into_iter().collect();
        let Some(Confinement { layout, quarantine, sentry }) = self.confined else { return (notices, None) };
        notices.extend(sandbox.enforce(quarantine, &layout, policy));
        notices.extend(self.losses.and_then(|losses| losses.tips.save_lost()));
        (notices, Some((layout, sentry.refusals)))
    }

    pub fn reads(&self) -> Reads {
        self.confined.as_ref().map_or(Reads::None, |own| Reads::Except(own.layout.system_folders()))
    }

    /// The answer to a call that is not the journal's to record.
    pub(super) fn screen(&mut self, intent: &Intent, keeper: &mut Keeper, others: &mut Others) -> Option<Answer> {
        // The call waits, so that none gets by after a rule has been saved.
        if self.policy.is_outdated() {
            self.runtime.block_on(self.policy.current());
        }
        let Confinement { layout, sentry, .. } = self.confined.as_mut()?;
        if let Some(answer) = sentry.screen(intent, self.policy.known(), others) {
            return Some(answer);
        }
        (!self.losses.as_mut()?.permits(intent, layout, keeper, others)).then_some(Answer::Refuse)
    }

    /// What to look at after a crash is on disk for just as long as there is a command.
    pub fn start_unheard(&self, command: Command) -> io::Result<Supervised> {
        let Some(Confinement { quarantine, .. }) = &self.confined else { return Supervised::spawn(command) };
        quarantine.begin()?;
        Supervised::spawn(command).inspect_err(|_| quarantine.abandon())
    }

    /// Whether the sandbox itself keeps the command from the path.
    pub(super) fn is_covered(&self, real: &Path) -> bool {
        self.confined.as_ref().is_some_and(|own| own.layout.covers(real))
    }

    /// Whether it is a repository or a config that was there before the command.
    pub(super) fn is_known(&self, real: &Path) -> bool {
        self.confined.as_ref().is_some_and(|own| own.quarantine.is_known(real))
    }

    pub(super) fn may_change(&mut self, real: &Path) -> bool {
        let Some(rule) = self.policy.known().write_denial(real) else { return true };
        self.note(format!("[Sandbox: writing {} is denied by {rule}.]", real.display()));
        false
    }

    /// For a file in a folder that is being renamed.
    pub(super) fn may_carry(&mut self, from: &Path, to: &Path, others: &Others) -> bool {
        self.confined.as_mut().is_none_or(|own| own.sentry.may_carry(from, to, self.policy.known(), others))
    }

    pub(super) fn may_put(&mut self, real: &Path, arrival: Arrival) -> bool {
        if !matches!(arrival, Arrival::Folder) && !self.may_change(real) {
            return false;
        }
        let Some(Confinement { layout, quarantine, .. }) = &mut self.confined else { return true };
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
        let Some(rule) = self.policy.known().write_denial(real) else { return false };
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
