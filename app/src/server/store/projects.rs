//! Projects, and what is known of each conversation's own branch.

use super::database::{Lock, query, query_as, query_scalar};
use super::notices::{News, Notice};
use super::{Audience, Result, Store, from_json, to_json};
use protocol::{AuditKind, ConversationId, ProjectId, ProjectSettings, Topic, UserId};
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
            query_as("SELECT id, root, settings, token FROM projects ORDER BY rowid").fetch_all(&self.readers).await?;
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
        let sql = "INSERT INTO projects (id, root, settings, token) VALUES (?, ?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET settings = excluded.settings, token = excluded.token";
        let root = project.root.as_ref().map(|root| root.to_string_lossy().into_owned());
        let statement = query(sql).bind(project.id.as_str()).bind(root).bind(to_json(&project.settings)?);
        // Instructions are long, and no setting.
        let shown = ProjectSettings { instructions: String::new(), ..project.settings.clone() };
        let place = project.root.as_ref().map(|root| format!(" at {}", root.display())).unwrap_or_default();
        let detail = format!("Save the project {}{place}: {}", project.id, to_json(&shown)?);
        let entry = self.entry(UserId::OWNER, AuditKind::Settings, &detail);
        self.writer.together(Lock::Settings, &[statement.bind(project.token.as_deref()), entry]).await?;
        Ok(())
    }

    /// For once the projects in memory are as stored.
    pub fn announce_projects(&self) {
        self.announce_projects_here();
        self.tell_others(Notice::News(News::Projects));
    }

    /// The same, where another server has changed them.
    pub fn announce_projects_here(&self) {
        self.rules_changed.send_replace(());
        self.announce_here(Topic::Projects, Audience::Everyone);
    }

    /// False if a conversation or a branch still belongs to it.
    pub async fn remove_project(&self, id: &ProjectId) -> Result<bool> {
        let sql = "DELETE FROM projects WHERE id = ?1 AND root IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM conversations WHERE project = ?1)
            AND NOT EXISTS (SELECT 1 FROM branches WHERE record ->> 'project' = ?1)";
        let entry = self.entry(UserId::OWNER, AuditKind::Settings, &format!("Remove the project {id}"));
        self.writer.together(Lock::Settings, &[query(sql).bind(id.as_str()), entry]).await
    }

    pub async fn branches(&self) -> Result<Vec<BranchRecord>> {
        let records: Vec<String> = query_scalar("SELECT record FROM branches").fetch_all(&self.readers).await?;
        records.iter().map(|record| from_json(record)).collect()
    }

    pub async fn branch(&self, conversation: &ConversationId) -> Result<Option<BranchRecord>> {
        let record = query_scalar::<String>("SELECT record FROM branches WHERE conversation = ?");
        record.bind(conversation.as_str()).fetch_optional(&self.readers).await?.as_deref().map(from_json).transpose()
    }

    pub async fn add_branch(&self, record: &BranchRecord) -> Result<()> {
        let statement = query("INSERT INTO branches VALUES (?, ?, ?, NULL) ON CONFLICT DO NOTHING")
            .bind(record.conversation.as_str());
        statement.bind(record.unlanded).bind(to_json(record)?).execute(&self.writer).await?;
        self.tell_others(Notice::News(News::Branch(record.conversation.clone())));
        Ok(())
    }

    /// Without a bundle, the one that it has stays.
    pub async fn save_branch(&self, record: &BranchRecord, bundle: Option<Vec<u8>>) -> Result<()> {
        let sql = "UPDATE branches SET unlanded = ?, record = ?, bundle = coalesce(?, bundle) WHERE conversation = ?";
        let statement = query(sql).bind(record.unlanded).bind(to_json(record)?).bind(bundle);
        statement.bind(record.conversation.as_str()).execute(&self.writer).await?;
        self.tell_others(Notice::News(News::Branch(record.conversation.clone())));
        Ok(())
    }

    /// Empty if the branch has nothing that its target lacks.
    pub async fn bundle(&self, conversation: &ConversationId) -> Result<Vec<u8>> {
        let statement = query_scalar("SELECT bundle FROM branches WHERE conversation = ? AND bundle IS NOT NULL");
        Ok(statement.bind(conversation.as_str()).fetch_optional(&self.readers).await?.unwrap_or_default())
    }

    pub async fn remove_branch(&self, conversation: &ConversationId) -> Result<()> {
        query("DELETE FROM branches WHERE conversation = ?").bind(conversation.as_str()).execute(&self.writer).await?;
        self.tell_others(Notice::News(News::Branch(conversation.clone())));
        Ok(())
    }
}
