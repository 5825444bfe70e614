//! Projects, and what is known of each conversation's own branch.

use super::{Audience, Result, Store, from_json, to_json};
use protocol::{ConversationId, ProjectId, ProjectSettings, Topic};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone)]
pub struct StoredProject {
    pub id: ProjectId,
    /// `None` for the workspace that the server is started in.
    pub root: Option<PathBuf>,
    pub settings: ProjectSettings,
    /// The forge's.
    pub token: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct BranchRecord {
    pub conversation: ConversationId,
    pub project: ProjectId,
    pub name: String,
    pub target: String,
    /// The name of its user, unless that is the owner, who has one in git.
    pub user_name: Option<String>,
    pub saved: Option<Saved>,
    /// The newest commit that it has taken from its target.
    pub taken: Option<String>,
    /// The tree as of the user's last look.
    pub looked: Option<String>,
    pub unlanded: bool,
}

/// A state of a branch, all of which is in the project's mirror.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub head: String,
    pub tree: String,
    /// `head`, or a commit on it with what was not committed.
    pub commit: String,
}

impl Store {
    pub async fn projects(&self) -> Result<Vec<StoredProject>> {
        let rows: Vec<(String, Option<String>, String, Option<String>)> =
            sqlx::query_as("SELECT id, root, settings, token FROM projects ORDER BY rowid")
                .fetch_all(&self.readers)
                .await?;
        let mut projects = Vec::new();
        for (id, root, settings, token) in rows {
            projects.push(StoredProject {
                id: id.into(),
                root: root.map(PathBuf::from),
                settings: from_json(&settings)?,
                token,
            });
        }
        Ok(projects)
    }

    pub async fn save_project(&self, project: &StoredProject) -> Result<()> {
        let query = "INSERT INTO projects VALUES (?, ?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET settings = excluded.settings, token = excluded.token";
        let root = project.root.as_ref().map(|root| root.to_string_lossy().into_owned());
        let query = sqlx::query(query).bind(project.id.as_str()).bind(root).bind(to_json(&project.settings)?);
        query.bind(&project.token).execute(&self.writer).await?;
        Ok(())
    }

    /// For once the projects in memory are as stored.
    pub fn announce_projects(&self) {
        self.rules_changed.send_replace(());
        self.announce(Topic::Projects, Audience::Everyone);
    }

    /// False if a conversation or a branch still belongs to it.
    pub async fn remove_project(&self, id: &ProjectId) -> Result<bool> {
        let query = "DELETE FROM projects WHERE id = ?1 AND root IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM conversations WHERE project = ?1)
            AND NOT EXISTS (SELECT 1 FROM branches WHERE record ->> 'project' = ?1)";
        Ok(sqlx::query(query).bind(id.as_str()).execute(&self.writer).await?.rows_affected() > 0)
    }

    pub async fn branches(&self) -> Result<Vec<BranchRecord>> {
        let records: Vec<String> = sqlx::query_scalar("SELECT record FROM branches").fetch_all(&self.readers).await?;
        records.iter().map(|record| from_json(record)).collect()
    }

    pub async fn add_branch(&self, record: &BranchRecord) -> Result<()> {
        let query = sqlx::query("INSERT INTO branches VALUES (?, ?, ?, NULL)").bind(record.conversation.as_str());
        query.bind(record.unlanded).bind(to_json(record)?).execute(&self.writer).await?;
        Ok(())
    }

    /// Without a bundle, the one that it has stays.
    pub async fn save_branch(&self, record: &BranchRecord, bundle: Option<Vec<u8>>) -> Result<()> {
        let query = "UPDATE branches SET unlanded = ?, record = ?, bundle = coalesce(?, bundle) WHERE conversation = ?";
        let query = sqlx::query(query).bind(record.unlanded).bind(to_json(record)?).bind(bundle);
        query.bind(record.conversation.as_str()).execute(&self.writer).await?;
        Ok(())
    }

    /// Empty if the branch has nothing that its target lacks.
    pub async fn bundle(&self, conversation: &ConversationId) -> Result<Vec<u8>> {
        let query = sqlx::query_scalar("SELECT coalesce(bundle, x'') FROM branches WHERE conversation = ?");
        Ok(query.bind(conversation.as_str()).fetch_optional(&self.readers).await?.unwrap_or_default())
    }

    pub async fn remove_branch(&self, conversation: &ConversationId) -> Result<()> {
        sqlx::query("DELETE FROM branches WHERE conversation = ?")
            .bind(conversation.as_str())
            .execute(&self.writer)
            .await?;
        Ok(())
    }
}
