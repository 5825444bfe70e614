//! Adding a project, by its path or by cloning it.

use super::{Checkouts, Project, ProjectError, Result, settings};
use crate::server::data_dir::DataDir;
use crate::server::store::{Audience, Log, StoredProject};
use process::{Leftovers, Supervised};
use protocol::{NewProject, ProjectId, ProjectParams, Topic, UserId};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use support::{blocking, expand_home};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

const MAX_PROJECTS: usize = 200;
/// For how long a clone may say nothing, as when it waits for a password.
const PATIENCE: Duration = Duration::from_secs(300);
const KEPT_BYTES: usize = 1000;

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(ProjectError::Invalid(message.into()))
}

impl Checkouts {
    pub async fn add(&self, new: NewProject) -> Result<Arc<Project>> {
        let settings = settings::checked(new.settings)?;
        if self.projects().len() >= MAX_PROJECTS {
            return invalid(format!("A server holds at most {MAX_PROJECTS} projects. Remove one."));
        }
        let id: ProjectId = support::new_id();
        let root = match (new.path.as_deref().map(str::trim), new.url.as_deref().map(str::trim)) {
            (Some(path), None) => self.own_folder(path)?,
            (None, Some(url)) => self.cloned(&id, url).await?,
            _ => return invalid("Give either the path of a folder or the address of a repository."),
        };
        let earlier = DataDir::locate(&root, None).ok().map(|data| data.path().to_owned()).filter(|_| new.import);
        if new.import && !earlier.as_ref().is_some_and(|folder| folder.is_dir()) {
            return invalid("Codumentor has no data from when that folder was its workspace. Add it without.");
        }
        let project = self.register(StoredProject { id, root: Some(root), settings, token: None }, new.import).await?;
        if let Some(folder) = earlier {
            self.import(&project, &folder).await?;
        }
        Ok(project)
    }

    /// With `may_exist`, a folder that is a project already gives that project.
    async fn register(&self, stored: StoredProject, may_exist: bool) -> Result<Arc<Project>> {
        let _one_at_a_time = self.0.changing.lock().await;
        match self.projects().into_iter().find(|own| Some(own.root()) == stored.root.as_deref()) {
            Some(known) if may_exist => return Ok(known),
            Some(_) => return invalid("That folder is a project already."),
            None => {}
        }
        self.store().save_project(&stored).await?;
        let project = Project::open(self.0.ground.clone(), stored);
        self.0.projects.write().push(project.clone());
        self.store().announce_projects();
        Ok(project)
    }

    async fn import(&self, project: &Project, folder: &Path) -> Result<()> {
        let imported = self.store().import(folder, &project.id).await;
        let rules =
            imported.map_err(|error| ProjectError::Invalid(format!("It was added without its data. {error}")))?;
        let known = project.settings();
        let allow = Some([known.allow, rules.allow].concat());
        let deny = Some([known.deny, rules.deny].concat());
        self.configure(&project.id, ProjectParams { allow, deny, ..ProjectParams::default() }).await
    }

    fn own_folder(&self, path: &str) -> Result<PathBuf> {
        let named = expand_home(path.as_ref());
        let Some(root) = named.canonicalize().ok().filter(|root| named.is_absolute() && root.is_dir()) else {
            return invalid("That is no folder on the server's machine. Check it, and give the whole path.");
        };
        if !self.is_clone(&root) && self.default_checkout().workspace().is_private(&root) {
            return invalid("That folder is Codumentor's own. Choose another.");
        }
        if root.to_str().is_none() { invalid("The folder's path is not UTF-8. Rename it.") } else { Ok(root) }
    }

    async fn cloned(&self, id: &ProjectId, url: &str) -> Result<PathBuf> {
        let has_login = |url: reqwest::Url| {
            url.password().is_some() || (url.scheme().starts_with("http") && !url.username().is_empty())
        };
        if url.is_empty() || url.parse().is_ok_and(has_login) {
            return invalid("Give the address without a login, which git would keep. Use SSH or a credential helper.");
        }
        let last = url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next().unwrap_or_default();
        let name: String =
            last.chars().filter(|sign| sign.is_alphanumeric() || "._-".contains(*sign)).take(60).collect();
        let name = Some(name.trim_start_matches('.')).filter(|name| !name.is_empty()).unwrap_or("project");
        let folder = self.0.ground.data.join("clones").join(id.as_str());
        std::fs::create_dir_all(&folder)?;
        let outcome = self.run_clone(id, url, &folder, name).await;
        self.0.cloning.lock().remove(id);
        self.store().announce(Topic::Projects, Audience::Only(UserId::OWNER));
        let root = folder.join(name);
        if outcome.is_err() {
            blocking(move || support::remove_tree(&folder)).await;
        }
        outcome.map(|()| root)
    }

    fn remote_git(&self, folder: &Path) -> Command {
        let mut git = self.0.ground.helper.supervised("git", Leftovers::Ignore);
        // A hook's path may be set for all repositories, and lead into the clone.
        git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]).current_dir(folder);
        git.env("GIT_TERMINAL_PROMPT", "0").env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file");
        git.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        git
    }

    fn is_clone(&self, root: &Path) -> bool {
        root.parent().and_then(Path::parent) == Some(&self.0.ground.data.join("clones"))
    }

    /// Nobody pulls in a folder that the server has cloned, so the server does, as far as git needs no merge for that.
    pub(super) async fn follow_remote(&self, project: &Arc<Project>) -> Result<()> {
        if !self.is_clone(project.root()) {
            return Ok(());
        }
        let mut git = self.remote_git(project.root());
        git.args(["fetch", "-q", "--no-recurse-submodules", "--no-auto-maintenance", "origin"]);
        let fetched = tokio::time::timeout(PATIENCE, Supervised::spawn(git)?.0.wait()).await;
        if !matches!(fetched, Ok(Ok(status)) if status.success()) {
            return Err(ProjectError::Remote("The fetch failed. Check that the server can reach it.".to_owned()));
        }
        let _in_turn = project.landing.lock().await;
        // A turn that starts from here on writes nothing until the files are in place.
        let _held = project.in_place.journal().hold_writes().await;
        // Its files would change under a turn.
        let is_here = |log: &Log| log.conversation().project == project.id && self.branch_of(log).is_none();
        if self.store().logs_at_work().await?.iter().any(is_here) {
            return Ok(());
        }
        let project = project.clone();
        Ok(blocking(move || project.origin().follow_upstream()).await?)
    }

    async fn run_clone(&self, id: &ProjectId, url: &str, folder: &Path, name: &str) -> Result<()> {
        let mut git = self.remote_git(folder);
        git.args(["clone", "--progress", "--", url, name]).stderr(Stdio::piped());
        let mut process = Supervised::spawn(git)?;
        let mut said = String::new();
        let mut buffer = [0; 4096];
        while let Some(errors) = &mut process.0.stderr {
            let silent =
                |_| ProjectError::Remote("The clone made no progress for five minutes. Check the address.".to_owned());
            let read = tokio::time::timeout(PATIENCE, errors.read(&mut buffer)).await.map_err(silent)??;
            if read == 0 {
                break;
            }
            said += &String::from_utf8_lossy(&buffer[..read]);
            said.drain(..said.ceil_char_boundary(said.len().saturating_sub(KEPT_BYTES)));
            let line = said.trim_end().rsplit(['\r', '\n']).next().unwrap_or_default();
            self.0.cloning.lock().insert(id.clone(), format!("{name}: {line}"));
            self.store().announce(Topic::Projects, Audience::Only(UserId::OWNER));
        }
        if process.0.wait().await?.success() {
            return Ok(());
        }
        let cause = said.find("fatal:").map_or(said.as_str(), |at| &said[at..]).trim();
        Err(ProjectError::Remote(format!("The clone failed. Check that the server's account can reach it. {cause}")))
    }
}
