//! Among several servers: following what the others do to projects and branches, and tidying up after one that died.

use super::{Branch, Checkouts, Project};

use crate::server::store::{BranchRecord, Log, Result};
use protocol::{ConversationId, ProjectId};
use support::blocking;

impl Checkouts {
    pub async fn read_projects_again(&self) -> Result<()> {
        let _one_at_a_time = self.0.changing.lock().await;
        let known = self.projects();
        let mut projects = Vec::new();
        for stored in self.store().projects().await? {
            match known.iter().find(|own| own.id == stored.id) {
                Some(project) => {
                    project.take_settings(stored);
                    projects.push(project.clone());
                }
                None => projects.push(Project::open(self.0.ground.clone(), stored)),
            }
        }
        *self.0.projects.write() = projects;
        self.store().announce_projects_here();
        Ok(())
    }

    /// A request may be quicker than the news of its project.
    pub async fn learn_of(&self, project: &ProjectId) -> Result<()> {
        if self.store().cluster.is_some() && self.project(Some(project)).is_err() {
            self.read_projects_again().await?;
        }
        Ok(())
    }

    /// For a conversation that this server is taking over.
    pub async fn read_again_for(&self, log: &Log) -> Result<()> {
        self.learn_of(&log.conversation().project).await?;
        self.read_branch_again(log.id()).await
    }

    /// Of its own conversations' branches, this server knows best.
    pub async fn read_branch_again(&self, id: &ConversationId) -> Result<()> {
        let _one_at_a_time = self.0.reading.lock().await;
        match self.store().branch(id).await? {
            Some(record) => self.take_record(record).await?,

            None => drop(self.0.branches.write().remove(id)),
        }
        Ok(())
    }

    pub async fn read_branches_again(&self) -> Result<()> {
        let _one_at_a_time = self.0.reading.lock().await;
        let records = self.store().branches().await?;
        let stored: std::collections::HashSet<_> = records.iter().map(|own| own.conversation.clone()).collect();
        self.0.branches.write().retain(|id, branch| stored.contains(id) || branch.is_own());
        for record in records {
            self.take_record(record).await?;
        }
        Ok(())
    }

    async fn take_record(&self, record: BranchRecord) -> Result<()> {
        self.learn_of(&record.project).await?;
        let mut branches = self.0.branches.write();
        let is_current = |known: &std::sync::Arc<Branch>| known.is_own() || known.record() == record;
        if !branches.get(&record.conversation).is_some_and(is_current)
            && let Ok(project) = self.project(Some(&record.project))
        {
            branches.insert(record.conversation.clone(), Branch::open(project, record));
        }
        Ok(())
    }

    /// Does for servers that have died what their next start would do.
    pub async fn tidy_vacant_seats(&self) {
        let ground = self.0.ground.clone();
        let checkouts = self.with_files();

        blocking(move || {
            for (seat, _held) in crate::server::data_dir::vacant_seats(&ground.data) {
                for checkout in &checkouts {
                    checkout.tidy_after(seat, &ground.data);
                }
            }
        })
        .await;
    }
}
