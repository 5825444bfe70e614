//! Giving back the disk of branches and the memory of indexes that are not in use, keeping clones up to date, and
//! saying what each branch takes.

use super::{Checkouts, Result};
use protocol::{BranchInfo, BranchList};
use std::time::Duration;
use support::blocking;

const SWEEP_EVERY: Duration = Duration::from_secs(300);

impl Checkouts {
    /// Runs for as long as the server does.
    pub async fn keep_sweeping(self) {
        let clock = self.0.ground.sandbox.clock.clone();
        loop {
            clock.sleep(SWEEP_EVERY).await;
            let _ = self.store().drop_old_audit_entries().await;
            for project in self.projects() {
                project.in_place.index.close_if_idle();
            }
            for branch in self.branches().into_iter().filter(|branch| branch.is_own()) {
                if let Err(error) = branch.shelve_if_idle(clock.now()).await {
                    tracing::warn!("The branch {} could not be shelved. {error}", branch.record().name);
                }
            }
        }
    }

    /// Apart from the sweep, which a remote that does not answer would hold up.
    pub async fn keep_following_remotes(self) {
        let clock = self.0.ground.sandbox.clock.clone();
        loop {
            clock.sleep(SWEEP_EVERY).await;
            for project in self.projects() {
                if let Err(error) = self.follow_remote(&project).await {
                    tracing::warn!("{} is behind its remote. {error}", project.root().display());
                }
            }
        }
    }

    /// For when the server starts, and so no check runs.
    pub async fn remove_leftovers(&self) {
        for project in self.projects().into_iter().filter(|project| project.folder.exists()) {
            let is_shared = self.branches().iter().any(|own| own.project.id == project.id && own.is_on_disk());
            let discarded = project.own_folder().join("discarded");
            let _ = std::fs::create_dir_all(&discarded);
            for folder in [Some(project.own_folder().join("trials")), (!is_shared).then(|| project.copies())]
                .into_iter()
                .flatten()
            {
                let _ = std::fs::rename(folder, discarded.join(support::random_text(10)));
            }
            self.0.ground.sandbox.tasks.spawn(blocking(move || support::remove_tree(&discarded)));
        }
    }

    pub async fn describe_branches(&self) -> Result<BranchList> {
        let mut list = BranchList::default();
        for branch in self.branches().into_iter().filter(|branch| branch.has_begun()) {
            let record = branch.record();
            let folder = branch.worktree.folder.clone();
            list.branches.push(BranchInfo {
                bytes: blocking(move || branches::own_bytes(&folder, false)).await,
                is_shelved: !branch.is_on_disk(),
                is_orphaned: self.store().log(&record.conversation).await?.is_none(),
                fetch_command: branch.fetch_command(),
                conversation_id: record.conversation,
                project: record.project,
                name: record.name,
                unlanded: record.unlanded,
            });
        }
        list.branches.sort_by_key(|branch| std::cmp::Reverse(branch.bytes));
        for project in self.projects() {
            list.shared_bytes += blocking(move || branches::own_bytes(&project.copies(), true)).await;
        }
        Ok(list)
    }
}
