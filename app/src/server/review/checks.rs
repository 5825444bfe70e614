//! A project's checks. They run in a checkout of their own, made from one tree, so a result is of exactly that tree.

use super::Reviewer;
use crate::server::checkout::{Checkout, CommandOutcome};
use crate::server::projects::{ProjectError, Result, is_withheld};
use crate::server::store::{CheckResult, Log};
use branches::{Beginning, Worktree};
use protocol::{Check, CheckState};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use support::blocking;

/// What the checks are run on.
pub(super) struct Subject {
    /// `None` in a folder that is no repository.
    pub head: Option<String>,
    pub files: String,
    /// The tree of the conversation's own files, which the results are about.
    pub own_tree: String,
    pub merged_with: Option<String>,
    /// Whose ignored folders it gets, if not the project's.
    pub source: Option<PathBuf>,
}

/// Marks a conversation's checks as running, for as long as it lives.
pub(super) struct Run {
    reviewer: Arc<Reviewer>,
    log: Log,
    checks: BTreeMap<String, String>,
}

impl Drop for Run {
    fn drop(&mut self) {
        self.reviewer.running.lock().remove(self.log.id());
        self.log.announce_review();
    }
}

impl Reviewer {
    /// `tree` is that of the files now, and `tip` the target's newest commit.
    pub(super) async fn check_states(&self, log: &Log, tree: Option<&str>, tip: Option<&str>) -> Result<Vec<Check>> {
        let running = self.running.lock().get(log.id()).cloned().unwrap_or_default();
        let mut results = log.check_results().await?;
        let mut checks = Vec::new();
        for (name, command) in self.checkouts.project_of(log).settings().checks {
            let result = results.remove(&name).filter(|_| !running.contains(&name));
            let state = match &result {
                None if running.contains(&name) => CheckState::Running,
                None => CheckState::NotRun,
                Some(own) if Some(own.tree.as_str()) != tree || own.command != command => CheckState::Stale,

                Some(own) if own.merged_with.is_some() && own.merged_with.as_deref() != tip => CheckState::Stale,
                Some(own) if own.passed => CheckState::Passed,
                Some(_) => CheckState::Failed,
            };
            let (output, merged_with) = result.map(|own| (own.output, own.merged_with)).unwrap_or_default();
            checks.push(Check { name, command, state, output, merged_with });
        }
        Ok(checks)
    }

    pub(super) async fn snapshot_in_place(&self, log: &Log) -> Result<Subject> {
        let project = self.checkouts.project_of(log);
        let policy = self.policy(&project.in_place, log).await?;
        let worktree = project.own_worktree().await?;
        let snapshot = move || {
            let _one_at_a_time = project.snapshotting.blocking_lock();
            let origin = project.origin();
            let head = origin.is_repository().then(|| origin.commit("HEAD")).flatten();
            if let Some(head) = &head {
                origin.check_contents()?;
                worktree.mirror.fetch(project.root(), head, "refs/project")?;
            }
            let files = worktree.snapshot(head.as_deref(), |real| is_withheld(&project.in_place, &policy, real))?.tree;
            Ok(Subject { head, own_tree: files.clone(), files, merged_with: None, source: None })
        };
        blocking(snapshot).await
    }

    /// `None` while the conversation's checks run already.
    pub(super) fn claim(self: &Arc<Self>, log: &Log) -> Option<Run> {
        let checks = self.checkouts.project_of(log).settings().checks;
        let mut running = self.running.lock();
        if running.contains_key(log.id()) {
            return None;
        }
        running.insert(log.id().clone(), checks.keys().cloned().collect());
        log.announce_review();
        Some(Run { reviewer: self.clone(), log: log.clone(), checks })
    }

    /// On the files as they are now. It returns once they have started, and does nothing while they run.
    pub async fn start_checks(self: &Arc<Self>, log: &Log) -> Result<()> {
        let project = self.checkouts.project_of(log);
        if project.settings().checks.is_empty() {
            return Err(ProjectError::Invalid(
                "This project has no checks. The owner adds them in Settings.".to_owned(),
            ));
        }
        project.check_separable().await?;
        let Some(run) = self.claim(log) else { return Ok(()) };
        let subject = match self.save(log).await? {
            Some((branch, standing)) => Subject {
                head: Some(standing.saved.head),
                files: standing.saved.commit,
                own_tree: standing.saved.tree,
                merged_with: None,
                source: Some(branch.worktree.root.clone()),
            },
            None => self.snapshot_in_place(log).await?,
        };
        self.tasks.spawn(async move {
            if let Err(error) = run.carry_out(subject).await {
                tracing::warn!("The results of checks were not stored. {error}");
            }
        });
        Ok(())
    }

    /// The project's set-up command, in a checkout that is new. `None` if there is none, or it has passed.
    pub async fn set_up(&self, checkout: &Arc<Checkout>, log: &Log) -> Result<Option<String>> {
        let script = checkout.customs.settings.read().setup.clone();
        if script.is_empty() {
            return Ok(None);
        }
        let outcome = checkout.run_apart(&script, self.policy(checkout, log).await?, log).await?;
        Ok((!outcome.passed).then(|| format!("The project's set-up command failed: {script}\n{}", outcome.output)))
    }
}

impl Run {
    /// Gives the names of those that failed.
    pub(super) async fn carry_out(self, subject: Subject) -> Result<Vec<String>> {
        if self.checks.is_empty() {
            return Ok(Vec::new());
        }
        let trial = self.reviewer.checkouts.project_of(&self.log).new_trial();
        let failed = self.run_each(&trial, &subject).await;
        self.reviewer.tasks.spawn(blocking(move || support::remove_tree(&trial.folder)));
        failed
    }

    async fn run_each(&self, trial: &Worktree, subject: &Subject) -> Result<Vec<String>> {
        let ready = self.furnish(trial, subject).await.map_err(|error| error.to_string());
        let mut failed = Vec::new();
        for (name, command) in &self.checks {
            let run = async {
                let checkout = ready.as_ref().map_err(String::clone)?;
                let policy = self.reviewer.policy(checkout, &self.log).await.map_err(|error| error.to_string())?;
                checkout
                    .run_apart(command, policy, &self.log)
                    .await
                    .map_err(|error| format!("It did not start: {error}."))
            };
            let CommandOutcome { passed, output } =
                run.await.unwrap_or_else(|output| CommandOutcome { passed: false, output });
            let result = CheckResult {
                command: command.clone(),
                tree: subject.own_tree.clone(),
                merged_with: subject.merged_with.clone(),
                passed,
                output,
            };
            self.log.save_check_result(name, &result).await?;
            self.reviewer.running.lock().entry(self.log.id().clone()).or_default().retain(|other| other != name);
            self.log.announce_review();
            failed.extend((!passed).then(|| name.clone()));
        }
        Ok(failed)
    }

    async fn furnish(&self, trial: &Worktree, subject: &Subject) -> Result<Arc<Checkout>> {
        let project = self.reviewer.checkouts.project_of(&self.log);
        project.check_separable().await?;
        let can_share = project.in_place.missing_journal().await.is_none();
        let trial = trial.clone();
        let head = subject.head.clone();
        let files = subject.files.clone();
        let source = subject.source.clone();
        let make = move || -> Result<Arc<Checkout>> {
            let author = project.author(None);
            let head = head.map_or_else(|| trial.mirror.commit(&files, &[], "The files to check", &author), Ok)?;
            let beginning = Beginning { branch: "checks", head: &head, files: &files, target: None, author: &author };
            project.sharing(source.as_deref(), |shared| trial.make(&beginning, shared))?;
            let checkout = project.separate_checkout(&trial);
            if !can_share {
                branches::unshare_all(checkout.workspace())?;
            }
            Ok(checkout)
        };
        let checkout = blocking(make).await?;
        match self.reviewer.set_up(&checkout, &self.log).await? {
            Some(failure) => Err(ProjectError::ChecksFailed(failure)),
            None => Ok(checkout),
        }
    }
}
