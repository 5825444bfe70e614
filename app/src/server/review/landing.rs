//! Landing a branch: merge with the newest target, check the merge, and only then move the target.

use super::Reviewer;
use super::checks::Subject;
use crate::server::projects::{Branch, ProjectError, Result, Standing, is_withheld};
use crate::server::store::{Log, StoreError};
use approvals::Policy;
use protocol::{AuditKind, LandParams, ReviewedFile, limits};
use std::sync::Arc;
use std::time::Duration;
use support::{blocking, clip};

/// The target may move while the checks run.
const TRIES: usize = 3;
const WAIT_FOR_CHECKS: Duration = Duration::from_millis(100);

/// A branch with all of its work in one commit.
pub(super) struct Committed {
    pub branch: Arc<Branch>,
    pub standing: Standing,
    pub commit: String,
    pub message: String,
}

fn listed(paths: &[String]) -> String {
    clip(&paths.join(", "), 1000)
}

/// Blocks.
fn check_history(branch: &Branch, standing: &Standing, tip: &str) -> Result<()> {
    if branch.worktree.mirror.is_ancestor(&standing.ancestry.taken, tip)? {
        return Ok(());
    }
    let target = branch.record().target;
    Err(ProjectError::Conflict(format!(
        "The branch has commits that {target} has dropped, and would bring them back. Have the agent rebase it."
    )))
}

/// A snapshot leaves some things out, but the agent may have committed them. Blocks.
fn check_contents(branch: &Branch, Standing { ancestry, saved, .. }: &Standing, policy: &Policy) -> Result<()> {
    branch.project.origin().check_contents()?;
    let base = &ancestry.base;
    let mirror = &branch.worktree.mirror;
    let checkout = branch.checkout();
    let mut withheld = changed_paths(mirror.changes(base, &saved.tree)?);
    withheld.retain(|path| {
        let real = branch.worktree.root.join(path);
        is_withheld(&checkout, policy, &real) || !policy.may_restore(&checkout.workspace().found(real))
    });
    let cause = if !withheld.is_empty() {
        format!("changes to secret-looking or denied files: {}", listed(&withheld))
    } else if mirror.adds_submodule(base, &saved.tree)? {
        "a repository within it".to_owned()
    } else {
        return Ok(());
    };
    Err(ProjectError::Conflict(format!(
        "The branch has {cause}. Have the agent take that back, or fetch and merge it yourself."
    )))
}

pub(super) fn changed_paths(changes: Vec<ReviewedFile>) -> Vec<String> {
    changes.into_iter().flat_map(|file| file.old_path.into_iter().chain([file.path])).collect()
}

impl Reviewer {
    /// Gives the target's commit. It goes on even if the caller goes away.
    pub async fn land(self: &Arc<Self>, log: &Log, params: LandParams) -> Result<String> {
        let reviewer = self.clone();
        let log = log.clone();
        let work = self.tasks.spawn(async move {
            let project = reviewer.checkouts.project_of(&log);
            reviewer.landing.lock().insert(log.id().clone());
            log.announce_review();
            let _in_turn = project.landing.lock().await;
            let landed = reviewer.land_now(&log, params).await;
            reviewer.landing.lock().remove(log.id());
            log.announce_files();
            landed
        });
        work.await.ok().flatten().unwrap_or(Err(StoreError::Internal.into()))
    }

    pub(super) async fn commit(&self, log: &Log, params: LandParams) -> Result<Committed> {
        let status = log.status().await?;
        if status.active_turn_id.is_some() {
            return Err(ProjectError::TurnRunning);
        }
        let message = params.message.filter(|text| !text.trim().is_empty()).unwrap_or(status.title);
        if message.len() > limits::ANSWER_CHARS || message.contains('\0') {
            return Err(ProjectError::Invalid(
                "The commit's message is too long, or has a NUL. Shorten it.".to_owned(),
            ));
        }
        let nothing = "There is nothing to land: this conversation works in place, or has not changed its branch yet.";
        let (branch, standing) = self.save(log).await?.ok_or_else(|| ProjectError::Invalid(nothing.to_owned()))?;
        if branch.worktree.has_unfinished_merge() {
            let cause = "A merge or a rebase is under way on the branch. Have the agent finish it.";
            return Err(ProjectError::Conflict(cause.to_owned()));
        }
        if params.tree.is_some_and(|seen| seen != standing.saved.tree) {
            let cause = "The branch has changed since it was shown. Look at it again, then land it.";
            return Err(ProjectError::Conflict(cause.to_owned()));
        }
        let policy = self.policy(&branch.checkout(), log).await?;
        blocking(move || {
            check_history(&branch, &standing, &standing.tip)?;
            check_contents(&branch, &standing, &policy)?;
            let saved = &standing.saved;
            let commit = branch.worktree.mirror.commit_on(&saved.head, &saved.tree, &message, &branch.author())?;
            Ok(Committed { branch, standing, commit, message })
        })
        .await
    }

    async fn land_now(self: &Arc<Self>, log: &Log, params: LandParams) -> Result<String> {
        let work = Arc::new(self.commit(log, params).await?);
        let target = work.branch.record().target;
        for _ in 0..TRIES {
            let own = work.clone();
            let (tip, merged) = blocking(move || own.merged()).await?;
            if merged != tip {
                self.check_merge(log, &work, &tip, &merged).await?;
                // The queue and the checks may have taken hours.
                if self.policies.role_in(log).await? <= Some(protocol::Role::Reader) {
                    return Err(ProjectError::Denied("Nothing landed, as you are no longer a member.".to_owned()));
                }
                log.audit(AuditKind::Landing, &format!("Move {target} from {tip} to {merged}"), "").await?;
                log.confirm_lease().await?;
                let own = work.clone();
                let commit = merged.clone();
                if !blocking(move || own.advance(&tip, &commit)).await? {
                    continue;
                }
            }
            if let Err(error) = self.catch_up(log, &work).await {
                tracing::warn!("A branch has landed, but its own repository did not follow. {error}");
            }
            return Ok(merged);
        }
        Err(ProjectError::Conflict(format!("{target} moved each time that the checks ran. Land again.")))
    }

    async fn check_merge(self: &Arc<Self>, log: &Log, work: &Committed, tip: &str, merged: &str) -> Result<()> {
        let run = loop {
            match self.claim(log) {
                Some(run) => break run,
                None => tokio::time::sleep(WAIT_FOR_CHECKS).await,
            }
        };
        let subject = Subject {
            head: Some(merged.to_owned()),
            files: merged.to_owned(),
            own_tree: work.standing.saved.tree.clone(),
            merged_with: (merged != work.commit).then(|| tip.to_owned()),
            // What the agent installed does not land, so it is used only where nothing else would install it.
            source: work.branch.project.settings().setup.is_empty().then(|| work.branch.worktree.root.clone()),
        };
        let failed = run.carry_out(subject).await?;
        if failed.is_empty() {
            return Ok(());
        }
        let target = work.branch.record().target;
        let lacks_setup = merged != work.commit && work.branch.project.settings().setup.is_empty();
        let hint = if lacks_setup { " If it has new dependencies, give the project a set-up command." } else { "" };
        Err(ProjectError::ChecksFailed(format!(
            "Nothing landed, as these checks fail on the merge with {target}: {}.{hint}",
            listed(&failed)
        )))
    }

    /// Has the branch's own repository take the commit. Its commands may have put anything there, so that is done in
    /// the sandbox.
    pub(super) async fn catch_up(&self, log: &Log, work: &Committed) -> Result<()> {
        let head = &work.standing.saved.head;
        if *head != work.commit {
            let checkout = work.branch.checkout();
            let mirror = work.branch.worktree.mirror.clone();
            let commit = work.commit.clone();
            blocking(move || mirror.publish(&commit)).await?;
            // If the agent has committed meanwhile this fails, and its commit is saved as more work to land.
            let script = format!("test \"$(git rev-parse HEAD)\" = {head} && git reset -q {}", work.commit);
            checkout.run_apart(&script, self.policy(&checkout, log).await?, log).await?;
        }
        self.save(log).await.map(drop)
    }
}

impl Committed {
    /// The target's newest commit, and the one that it would become. Blocks.
    fn merged(&self) -> Result<(String, String)> {
        let record = self.branch.record();
        let origin = self.branch.project.origin();
        let mirror = &self.branch.worktree.mirror;
        let target = &record.target;
        let tip = mirror.newest(origin, target)?;
        check_history(&self.branch, &self.standing, &tip)?;
        let merge = mirror.merge(&tip, &self.commit)?;
        if !merge.conflicts.is_empty() {
            let files = listed(&merge.conflicts);
            return Err(ProjectError::Conflict(format!(
                "It conflicts with {target} in {files}. Have the agent update the branch."
            )));
        }
        let changes = mirror.changes(&tip, &merge.tree)?;
        if changes.is_empty() {
            return Ok((tip.clone(), tip));
        }
        let in_the_way = origin.in_the_way(target, &changed_paths(changes))?;
        if !in_the_way.is_empty() {
            let files = listed(&in_the_way);
            return Err(ProjectError::Conflict(format!(
                "Uncommitted work in the project's folder is in the way: {files}. Commit or stash it."
            )));
        }
        if mirror.merge_base(&tip, &self.commit)? == tip {
            return Ok((tip, self.commit.clone()));
        }
        let message = format!("Merge {}\n\n{}", record.name, self.message);
        let merged = mirror.commit(&merge.tree, &[&tip, &self.commit], &message, &self.branch.author())?;
        Ok((tip, merged))
    }

    /// False if the target is no longer at `tip`. Blocks.
    fn advance(&self, tip: &str, merged: &str) -> Result<bool> {
        let target = self.branch.record().target;
        let origin = self.branch.project.origin();
        if origin.tip(&target)? != tip {
            return Ok(false);
        }
        match origin.advance(&target, merged, &self.branch.worktree.mirror) {
            Err(branches::Error::Git(cause)) => {
                Err(ProjectError::Conflict(format!("Nothing landed, as git would not move {target}: {cause}")))
            }
            moved => Ok(moved.map(|()| true)?),
        }
    }
}
