//! The projects that a server holds, and which checkout each conversation works in.

mod adding;
mod branch;
mod error;
mod project;
mod refreshing;
mod settings;
mod standing;
mod sweeping;

pub use branch::{Branch, is_withheld, quoted};
pub use error::{ProjectError, Result};
pub use project::{Ground, Project};
pub use standing::{Ancestry, Standing};

use super::checkout::Checkout;
use super::store::{BranchRecord, Log, Store};
use branches::Origin;
use parking_lot::{Mutex, RwLock};
use protocol::{CheckoutKind, ConversationId, ProjectId, User, UserId};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use support::blocking;

/// A handle, whose clones all lead to the same projects.
#[derive(Clone)]
pub struct Checkouts(Arc<Registry>);

struct Registry {
    ground: Arc<Ground>,
    /// The workspace that the server started in comes first.
    projects: RwLock<Vec<Arc<Project>>>,
    branches: RwLock<HashMap<ConversationId, Arc<Branch>>>,
    /// By the id that each will have: git's latest line.
    cloning: Mutex<BTreeMap<ProjectId, String>>,
    /// Held while a project is added or changed.
    changing: tokio::sync::Mutex<()>,
    /// Held while branches are read again, so that an older record never takes the place of a newer one.
    reading: tokio::sync::Mutex<()>,
}

impl Checkouts {
    pub async fn load(ground: Ground) -> Result<Self> {
        let ground = Arc::new(ground);
        let stored = ground.store.projects().await?;
        let projects: Vec<Arc<Project>> = stored.into_iter().map(|own| Project::open(ground.clone(), own)).collect();
        let mut branches = HashMap::new();
        for record in ground.store.branches().await? {
            if let Some(project) = projects.iter().find(|project| project.id == record.project) {
                branches.insert(record.conversation.clone(), Branch::open(project.clone(), record));
            }
        }
        Ok(Self(Arc::new(Registry {
            ground,
            projects: projects.into(),
            branches: branches.into(),
            cloning: Mutex::default(),
            changing: tokio::sync::Mutex::default(),
            reading: tokio::sync::Mutex::default(),
        })))
    }

    pub fn store(&self) -> &Store {
        &self.0.ground.store
    }

    pub fn projects(&self) -> Vec<Arc<Project>> {
        self.0.projects.read().clone()
    }

    /// `None` stands for the first.
    pub fn project(&self, id: Option<&ProjectId>) -> Result<Arc<Project>> {
        self.projects().into_iter().find(|project| id.is_none_or(|id| project.id == *id)).ok_or(ProjectError::NotFound)
    }

    pub fn known_to(&self, user: &User) -> Vec<Arc<Project>> {
        self.projects().into_iter().filter(|project| user.may_know(&project.id)).collect()
    }

    /// `None` stands for the user's first. One that they may not know of is as absent as one that never was.
    pub async fn project_for(&self, user: &User, id: Option<&ProjectId>) -> Result<Arc<Project>> {
        if let Some(id) = id.filter(|id| user.may_know(id)) {
            self.learn_of(id).await?;
        }
        let found = self.known_to(user).into_iter().find(|project| id.is_none_or(|id| project.id == *id));
        let has_none = || ProjectError::Denied("You are in no project yet. Ask the owner for one.".to_owned());
        found.ok_or_else(|| if id.is_some() { ProjectError::NotFound } else { has_none() })
    }

    /// A project is not removed while a conversation belongs to it.
    pub fn project_of(&self, log: &Log) -> Arc<Project> {
        self.project(Some(&log.conversation().project)).unwrap_or_else(|_| self.projects().remove(0))
    }

    /// A sub-agent works in its parent's.
    pub fn branch_of(&self, log: &Log) -> Option<Arc<Branch>> {
        self.0.branches.read().get(log.conversation().parent.as_ref().unwrap_or(log.id())).cloned()
    }

    pub fn branches(&self) -> Vec<Arc<Branch>> {
        self.0.branches.read().values().cloned().collect()
    }

    /// Until a branch has begun, its conversation reads the project's own folder. Nothing may be changed through this
    /// while [`Self::lacks_branch`].
    pub fn of(&self, log: &Log) -> Arc<Checkout> {
        match self.branch_of(log).filter(|branch| branch.has_begun()) {
            Some(branch) => branch.checkout(),
            None => self.project_of(log).in_place.clone(),
        }
    }

    pub fn lacks_branch(&self, log: &Log) -> bool {
        self.branch_of(log).is_some_and(|branch| !branch.has_begun())
    }

    /// Brings back the files of a branch that has been shelved.
    pub async fn wake(&self, log: &Log) -> Result<()> {
        match self.branch_of(log).filter(|branch| branch.has_begun()) {
            Some(branch) => branch.make_ready().await,
            None if self.project_of(log).root().is_dir() => Ok(()),
            None => {
                let cause = "The project's folder is gone. Put it back where it was.";
                Err(branches::Error::Unsuitable(cause.to_owned()).into())
            }
        }
    }

    /// For a request that names no conversation.
    pub fn default_checkout(&self) -> Arc<Checkout> {
        self.0.projects.read()[0].in_place.clone()
    }

    /// Those in which a command may have been running when the server stopped.
    pub fn with_files(&self) -> Vec<Arc<Checkout>> {
        let of_branches = self.branches().into_iter().filter(|branch| branch.is_on_disk()).map(|own| own.checkout());
        self.projects().iter().map(|project| project.in_place.clone()).chain(of_branches).collect()
    }

    /// For a conversation that is about to be made. Its branch comes first, so that no crash leaves it in place.
    pub async fn choose(
        &self,
        id: &ConversationId,
        user: &User,
        project: &Arc<Project>,
        kind: Option<CheckoutKind>,
    ) -> Result<()> {
        if kind.unwrap_or(project.settings().checkout) == CheckoutKind::InPlace {
            return Ok(());
        }
        self.add_branch(project, self.new_record(id, user, project).await?).await
    }

    async fn new_record(&self, id: &ConversationId, user: &User, project: &Arc<Project>) -> Result<BranchRecord> {
        project.check_separable().await?;
        let root = project.root().to_owned();
        Ok(BranchRecord {
            conversation: id.clone(),
            project: project.id.clone(),
            name: branch_name(id),
            target: blocking(move || Origin(&root).target()).await?,
            user_name: (user.id != UserId::OWNER).then(|| user.name.clone()),
            saved: None,
            taken: None,
            looked: None,
            unlanded: false,
        })
    }

    /// The fork's starts with the original's files as they were last saved.
    pub async fn fork(&self, original: &Log, id: &ConversationId) -> Result<()> {
        let Some(branch) = self.branch_of(original) else { return Ok(()) };
        let record = BranchRecord { conversation: id.clone(), name: branch_name(id), looked: None, ..branch.record() };
        self.add_branch(&branch.project, record.clone()).await?;
        Ok(self.store().save_branch(&record, Some(self.store().bundle(original.id()).await?)).await?)
    }

    async fn add_branch(&self, project: &Arc<Project>, record: BranchRecord) -> Result<()> {
        let _one_at_a_time = self.0.reading.lock().await;
        self.store().add_branch(&record).await?;
        self.0.branches.write().insert(record.conversation.clone(), Branch::open(project.clone(), record));
        Ok(())
    }

    /// Discards a branch with all that is in it, once its conversation is gone.
    pub async fn discard(&self, id: &ConversationId) -> Result<()> {
        let found = self.0.branches.read().get(id).cloned();
        let Some(branch) = found else { return Ok(()) };
        if self.store().log(id).await?.is_some() {
            return Err(ProjectError::Invalid(
                "This branch has a conversation. Delete that for good instead.".to_owned(),
            ));
        }
        let detail = format!("Discard the branch {}", branch.record().name);
        if branch.record().unlanded {
            self.store().audit(None, protocol::AuditKind::Write, &detail).await?;
        }
        branch.discard().await?;
        self.0.branches.write().remove(id);
        Ok(())
    }
}

fn branch_name(id: &ConversationId) -> String {
    format!("codumentor/{}", &support::digest(id.as_str())[..10])
}
