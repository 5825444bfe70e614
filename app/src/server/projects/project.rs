//! One project: its own folder, its settings, and the mirror and the copies that its separate checkouts share.

use super::Result;
use crate::server::checkout::{Checkout, Customs, SandboxSettings, set_aside_planted};
use crate::server::config::deny_rules_in;
use crate::server::store::{Store, StoredProject};
use branches::{Author, Mirror, Origin, Shared, Worktree};
use parking_lot::Mutex;
use process::Helper;
use protocol::{ProjectId, ProjectSettings};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use support::{SharedLock, blocking};
use tokio::sync::OnceCell;
use workspace::Workspace;

/// What every checkout is opened with.
pub struct Ground {
    pub store: Store,
    pub data: PathBuf,
    /// The first project's folder, and the deny rules of its own file.
    pub workspace: PathBuf,
    pub workspace_deny: Vec<String>,
    pub private: Vec<PathBuf>,
    pub plugin_dirs: Vec<PathBuf>,
    pub sandbox: SandboxSettings,
    pub helper: Helper,
}

pub struct Project {
    pub id: ProjectId,
    pub in_place: Arc<Checkout>,
    pub(super) ground: Arc<Ground>,
    pub(super) token: Mutex<Option<String>>,
    pub(super) is_first: bool,
    /// In the data folder.
    pub(super) folder: PathBuf,
    mirror: OnceCell<Mirror>,
    copying: Mutex<()>,
    /// Held while the project's own folder is snapshot.
    pub snapshotting: tokio::sync::Mutex<()>,
    /// The queue of landings.
    pub landing: SharedLock,
}

impl Ground {
    pub(super) fn folder_of(&self, id: &ProjectId) -> PathBuf {
        self.data.join("projects").join(id.as_str())
    }

    fn checkout(&self, workspace: Workspace, folder: &Path, customs: Arc<Customs>) -> Checkout {
        Checkout::open(workspace, folder, self.sandbox.clone(), self.helper.clone()).with_customs(customs)
    }
}

impl Project {
    pub(super) fn open(ground: Arc<Ground>, stored: StoredProject) -> Arc<Self> {
        let folder = ground.folder_of(&stored.id);
        let (root, own_deny, state) = match &stored.root {
            Some(root) => {
                set_aside_planted(&ground.sandbox.own_part(&folder), &ground.data);
                (root.clone(), deny_rules_in(root), folder.clone())
            }
            None => (ground.workspace.clone(), ground.workspace_deny.clone(), ground.data.clone()),
        };
        let customs = Arc::new(Customs { project: stored.id.clone(), settings: stored.settings.into(), own_deny });
        let workspace = Workspace::new(root, ground.private.clone()).protecting(&ground.plugin_dirs);
        Arc::new(Self {
            id: stored.id,
            in_place: Arc::new(ground.checkout(workspace, &state, customs)),
            token: stored.token.into(),
            is_first: stored.root.is_none(),
            mirror: OnceCell::new(),
            copying: Mutex::default(),
            snapshotting: tokio::sync::Mutex::default(),
            landing: ground.sandbox.lock_at(folder.join("landing.lock")),
            folder,
            ground,
        })
    }

    pub fn root(&self) -> &Path {
        self.in_place.workspace().root()
    }

    pub fn origin(&self) -> Origin<'_> {
        Origin(self.root())
    }

    pub fn settings(&self) -> ProjectSettings {
        self.in_place.customs.settings.read().clone()
    }

    pub(super) fn token(&self) -> Option<String> {
        self.token.lock().clone()
    }

    /// With its token. Both are read under one lock, as they are changed.
    pub fn forge(&self) -> Option<(protocol::Forge, String)> {
        let token = self.token.lock();
        self.settings().forge.zip(token.clone())
    }

    /// It is made when it is first needed.
    pub async fn mirror(self: &Arc<Self>) -> Result<Mirror> {
        let project = self.clone();
        let prepare = move || {
            let mirror = Mirror::at(project.mirror_path());
            mirror.prepare(project.origin()).map(|()| mirror)
        };
        let prepare_alone = || async {
            let _alone = self.ground.sandbox.lock_at(self.folder.join("mirror.lock")).lock().await;
            blocking(prepare).await
        };
        Ok(self.mirror.get_or_try_init(prepare_alone).await?.clone())
    }

    pub(super) fn mirror_path(&self) -> PathBuf {
        self.folder.join("mirror.git")
    }

    /// This server's part of its folder.
    pub(super) fn own_folder(&self) -> PathBuf {
        self.ground.sandbox.own_part(&self.folder)
    }

    pub(super) fn take_settings(&self, stored: StoredProject) {
        let mut token = self.token.lock();
        *self.in_place.customs.settings.write() = stored.settings;
        *token = stored.token;
    }

    pub(super) fn copies(&self) -> PathBuf {
        self.own_folder().join("shared")
    }

    /// Runs `work` with the ignored folders of `source`, or else with the project's own.
    pub fn sharing<T>(&self, source: Option<&Path>, work: impl FnOnce(&Shared) -> T) -> T {
        let copies = self.copies();
        let copies = source.is_none().then_some(copies.as_path());
        work(&Shared { source: source.unwrap_or(self.root()), copies, copying: &self.copying })
    }

    /// The project's own folder, as the mirror sees it.
    pub async fn own_worktree(self: &Arc<Self>) -> Result<Worktree> {
        let folder = self.own_folder();
        std::fs::create_dir_all(&folder)?;
        Ok(Worktree { mirror: self.mirror().await?, root: self.root().to_owned(), folder })
    }

    /// One whose files and all else are in `folder`.
    pub fn worktree_in(&self, folder: PathBuf) -> Worktree {
        Worktree { mirror: Mirror::at(self.mirror_path()), root: folder.join("files"), folder }
    }

    /// A folder for one run of the checks. Those that a crash has left go at the next start.
    pub fn new_trial(&self) -> Worktree {
        self.worktree_in(self.own_folder().join("trials").join(support::random_text(10)))
    }

    /// Its commands see it at the project's own path.
    pub fn separate_checkout(&self, worktree: &Worktree) -> Arc<Checkout> {
        let own_plugins = self.in_place.workspace().protected().iter();
        let plugins: Vec<PathBuf> =
            own_plugins.map(|path| workspace::moved(path, self.root(), &worktree.root).into_owned()).collect();
        let workspace = Workspace::new(worktree.root.clone(), self.ground.private.clone()).protecting(&plugins);
        let workspace = workspace.standing_in_for(self.root());
        let checkout = self.ground.checkout(workspace, &worktree.folder, self.in_place.customs.clone());
        Arc::new(checkout.with_index(self.in_place.index.clone()))
    }

    pub async fn check_separable(&self) -> Result<()> {
        let cause = if !self.in_place.can_stand_in().await {
            "Branches and checks need the sandbox of Linux, which `codumentor doctor` checks. Work in place."
        } else if self.ground.data.starts_with(self.root()) {
            "Branches and checks need the data folder to be outside the project. Move it, and pass --data-dir."
        } else {
            return Ok(());
        };
        Err(branches::Error::Unsuitable(cause.to_owned()).into())
    }

    /// `user_name` is that of a user other than the owner. Blocks.
    pub fn author(&self, user_name: Option<&str>) -> Author {
        let named = |name: &str| Author { name: name.to_owned(), email: format!("{name}@codumentor.invalid") };
        user_name.map(named).or_else(|| self.origin().author()).unwrap_or_else(|| named("owner"))
    }
}
