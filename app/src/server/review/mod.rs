//! Looking over what a conversation has changed, checking it, and landing it.

mod checks;
mod comments;
mod files;
mod forge;
mod landing;
mod stale_guides;

pub use comments::as_message;

use super::checkout::Checkout;
use super::policies::Policies;
use super::projects::{Ancestry, Branch, Checkouts, Result, Standing, quoted};
use super::store::Log;
use super::tasks::Tasks;
use crate::transcript::Status;
use approvals::Policy;
use parking_lot::Mutex;
use protocol::{Clash, ConversationId, Mode, Review, UserId};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use support::blocking;

/// Each takes a merge.
const MAX_COMPARED_BRANCHES: usize = 50;

pub struct Reviewer {
    checkouts: Checkouts,
    policies: Policies,
    tasks: Tasks,
    /// The names of the checks that run or wait.
    running: Mutex<HashMap<ConversationId, Vec<String>>>,
    landing: Mutex<HashSet<ConversationId>>,
}

impl Reviewer {
    pub fn new(checkouts: Checkouts, policies: Policies, tasks: Tasks) -> Arc<Self> {
        Arc::new(Self { checkouts, policies, tasks, running: Mutex::default(), landing: Mutex::default() })
    }

    /// The user's own in a checkout, whatever mode the conversation is in.
    pub async fn policy(&self, checkout: &Checkout, log: &Log) -> Result<Arc<Policy>> {
        let status = Status { mode: Mode::Work, ..log.status().await? };
        Ok(self.policies.load(checkout, log.user(), &status).await?)
    }

    /// Saves the conversation's branch, if it has one that has begun.
    pub async fn save(&self, log: &Log) -> Result<Option<(Arc<Branch>, Standing)>> {
        let Some(branch) = self.checkouts.branch_of(log).filter(|branch| branch.has_begun()) else { return Ok(None) };
        // Loading the policy tries the sandbox, which needs the folder.
        branch.make_ready().await?;
        let standing = branch.save(self.policy(&branch.checkout(), log).await?).await?;
        Ok(Some((branch, standing)))
    }

    /// For a user who is about to be removed. Their branches stay, but with no rules to save them by.
    pub async fn save_all_of(&self, user: UserId) {
        for branch in self.checkouts.branches().into_iter().filter(|branch| branch.is_own() && branch.is_on_disk()) {
            let record = branch.record();
            if let Ok(Some(log)) = self.checkouts.store().log(&record.conversation).await
                && log.user() == user
                && let Err(error) = self.save(&log).await
            {
                tracing::warn!("The branch {} was not saved. {error}", record.name);
            }
        }
    }

    /// With `only_new`, a branch's files are compared with those of the user's last look.
    pub async fn review(&self, log: &Log, only_new: bool, shows_paths: bool) -> Result<Review> {
        let mut review = self.compare(log, only_new, shows_paths).await?;
        review.stale_guides = self.stale_guides(log, &review).await?;
        Ok(review)
    }

    async fn compare(&self, log: &Log, only_new: bool, shows_paths: bool) -> Result<Review> {
        let project = self.checkouts.project_of(log);
        let record = self.checkouts.branch_of(log).map(|branch| branch.record());
        let mut review = Review {
            branch: record.as_ref().map(|own| own.name.clone()),
            target: record.as_ref().map(|own| own.target.clone()),
            is_landing: self.landing.lock().contains(log.id()),
            has_forge: project.settings().forge.is_some(),
            ..Review::default()
        };
        let Some((branch, standing)) = self.save(log).await? else {
            let has_results = !log.check_results().await?.is_empty();
            let tree = if has_results { self.snapshot_in_place(log).await.ok().map(|own| own.files) } else { None };
            review.files = self.changed_in_place(log).await?;
            review.checks = self.check_states(log, tree.as_deref(), None).await?;
            review.comments = self.comments(log).await?;
            return Ok(review);
        };
        let Standing { saved, left_out, tip, ancestry, .. } = standing;
        let Ancestry { base, taken, is_target_rewritten } = ancestry;
        review.checks = self.check_states(log, Some(&saved.tree), Some(&tip)).await?;
        review.comments = self.comments(log).await?;
        review.left_out = left_out;
        review.tree = Some(saved.tree.clone());
        review.behind = (base != tip).then(|| tip.clone());
        review.dropped = is_target_rewritten.then_some(taken);
        if shows_paths {
            review.commands = commands(&branch);
            review.offers_editor = !branch.is_prepared_for_editor();
        }
        let own = branch.record();
        let rivals = self.checkouts.branches().into_iter().map(|other| other.record());
        let rivals = rivals.filter(|other| other.unlanded && other.project == own.project && other.name != own.name);
        let rivals: Vec<_> =
            rivals.filter(|other| own.unlanded && other.target == own.target).take(MAX_COMPARED_BRANCHES).collect();
        let compared = own.looked.filter(|_| only_new).unwrap_or_else(|| base.clone());
        let mirror = project.mirror().await?;
        let compare = move || {
            review.files = mirror.changes(&compared, &saved.tree)?;
            let all_files = if compared == base { review.files.clone() } else { mirror.changes(&base, &saved.tree)? };
            let touched: HashSet<String> = landing::changed_paths(all_files).into_iter().collect();
            review.base = Some(compared);
            if review.behind.is_some() && !is_target_rewritten {
                review.conflicts = mirror.merge(&tip, &saved.commit)?.conflicts;
            }
            for rival in rivals {
                let merged = rival.saved.and_then(|theirs| mirror.merge(&saved.commit, &theirs.commit).ok());
                let mut paths = merged.map(|own| own.conflicts).unwrap_or_default();
                // The others are the rival's conflicts with the target.
                paths.retain(|path| touched.contains(path));
                if !paths.is_empty() {
                    review.clashes.push(Clash { branch: rival.name, paths });
                }
            }
            Ok(review)
        };
        blocking(compare).await
    }
}

fn commands(branch: &Branch) -> Vec<(String, String)> {
    let fetch = branch.fetch_command();
    let switch = format!("{fetch} && git switch --detach {}", branch.record().name);
    let mut commands = vec![("Fetch it".to_owned(), fetch), ("Check it out".to_owned(), switch)];
    if branch.is_prepared_for_editor() {
        commands.push(("Open it in your editor".to_owned(), format!("code {}", quoted(&branch.worktree.root))));
    }
    commands
}
