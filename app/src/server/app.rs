//! Putting the parts of a server together. Each part is handed the others that it needs, and none knows of this.

use super::agent::{Agent, Parts};
use super::attachments::{Attachments, LocalFolders};
use super::checkout::SandboxSettings;
use super::config::Config;
use super::data_dir::{self, DataDir};
use super::plugins::{Launcher, Plugins};
use super::policies::Policies;
use super::projects::{Checkouts, Ground};
use super::review::Reviewer;
use super::sso::Sso;
use super::store::{Applicant, News, Store};
use super::tasks::Tasks;
use models::Models;
use process::Helper;
use std::sync::Arc;
use std::time::Duration;
use support::Clock;
use tokio::sync::broadcast::Receiver;

const LEAVE_WITHIN: Duration = Duration::from_secs(4);
/// By then the server is listening. A turn that comes sooner tries the sandbox itself.
const PROBE_AFTER: Duration = Duration::from_millis(20);

/// What a server takes from the machine, and a test replaces.
#[derive(Clone)]
pub struct Host {
    pub clock: Clock,
    pub helper: Helper,
    /// Where other servers reach this one, as `host:port`.
    pub address: String,
}

impl Host {
    pub fn real(address: String) -> std::io::Result<Self> {
        Ok(Self { clock: Clock::default(), helper: Helper::own_executable()?, address })
    }
}

/// The parts of one running server.
pub struct App {
    pub data: DataDir,
    pub store: Store,
    pub tasks: Tasks,
    /// For the command line: see [`data_dir::Door`].
    pub door_key: String,
    pub(crate) host: Host,
    pub(crate) preview_url: Option<String>,
    pub(crate) checkouts: Checkouts,
    pub(crate) reviewer: Arc<Reviewer>,
    pub(crate) policies: Policies,
    pub(crate) models: Arc<Models>,
    pub(crate) plugins: Arc<Plugins>,
    pub(crate) attachments: Arc<Attachments>,
    pub(crate) folders: Arc<LocalFolders>,
    pub(crate) agent: Arc<Agent>,
    pub(crate) sso: Option<Arc<Sso>>,
}

impl App {
    /// Opens the store and picks up the turns that the last run left unfinished.
    pub async fn start(config: &Config, data: DataDir, host: Host) -> anyhow::Result<Arc<Self>> {
        Self::assemble(config, data, host, true).await
    }

    /// The same for a process that does one turn. It tidies up after the last run, and resumes nothing.
    pub async fn start_for_one_turn(config: &Config, data: DataDir, host: Host) -> anyhow::Result<Arc<Self>> {
        Self::assemble(config, data, host, false).await
    }

    async fn assemble(config: &Config, data: DataDir, host: Host, is_server: bool) -> anyhow::Result<Arc<Self>> {
        let tasks = Tasks::default();
        let (store, door_key) = open_store(config, &data, &host).await?;

        let models = Models::new(config.models.clone(), data.shared(), host.helper.clone());
        let models = Arc::new(models.with_side_model(config.side_model.clone()));
        let checkouts = Checkouts::load(ground(config, &data, &host, models.clone(), &tasks, &store)).await?;
        let policies = Policies::new(store.clone(), checkouts.clone(), config.deny.clone());
        let reviewer = Reviewer::new(checkouts.clone(), policies.clone(), tasks.clone());
        let launcher = Launcher {
            helper: host.helper.clone(),
            models: models.clone(),
            tasks: tasks.clone(),
            store: store.clone(),
            workspace: config.workspace.clone(),
            config_folder: config.folder.clone(),
            withheld: config.own_variables(),
            sign_ins: data.shared().join("mcp-sign-ins"),
        };
        let plugins = Arc::new(Plugins::new(config, launcher));
        let attachments = Arc::new(Attachments::new(data.path(), host.helper.clone(), models.clone(), plugins.clone()));
        let folders = Arc::new(LocalFolders::new(plugins.clone(), config.folder_wait, host.clock.clone()));
        let agent = Agent::new(Parts {
            store: store.clone(),
            checkouts: checkouts.clone(),
            reviewer: reviewer.clone(),
            policies: policies.clone(),
            models: models.clone(),
            plugins: plugins.clone(),
            attachments: attachments.clone(),
            folders: folders.clone(),
            tasks: tasks.clone(),
            clock: host.clock.clone(),
            max_steps: config.max_steps,
            limits: config.limits,
            alive_file: data.path().join(data_dir::ALIVE_FILE),
            prompts_folder: config.folder.join("prompts"),
            is_server,
        });
        if let Some(cluster) = &store.cluster {
            tasks.spawn(follow_others(cluster.news(), store.clone(), checkouts.clone(), plugins.clone()));
        }
        plugins.load().await?;
        checkouts.remove_leftovers().await;
        agent.recover().await?;
        tasks.spawn(checkouts.clone().keep_sweeping());
        tasks.spawn(checkouts.clone().keep_following_remotes());

        // In the background, as it starts processes and the first request need not wait for that.
        let probed = checkouts.default_checkout();
        tokio::spawn(async move {
            tokio::time::sleep(PROBE_AFTER).await;
            if let Some(reason) = probed.missing_sandbox().await {
                tracing::warn!("{reason}");
            }
            if let Some(reason) = probed.missing_journal().await {
                tracing::warn!("Commands' writes are not heard ({reason}), so Undo will ask whose each change is.");
            }
        });
        let sso =
            |config| Sso { config, store: store.clone(), checkouts: checkouts.clone(), clock: host.clock.clone() };
        let sso = config.oidc.clone().map(sso).map(Arc::new);
        if let Some(sso) = &sso {
            tasks.spawn(sso.clone().keep_checking());
        }
        Ok(Arc::new(Self {
            sso,
            door_key,
            preview_url: config.preview_url.clone(),
            data,
            store,
            tasks,
            host,
            checkouts,
            reviewer,
            policies,
            models,
            plugins,
            attachments,
            folders,
            agent,
        }))
    }

    /// For one of several servers: lets what runs end, for `patience` at most, and leaves the turns to the others.
    pub async fn hand_over(&self, patience: Duration) {
        self.agent.drain(patience).await;
        self.tasks.stop().await;
        if !matches!(tokio::time::timeout(LEAVE_WITHIN, self.store.leave()).await, Ok(Ok(()))) {
            tracing::warn!("The database did not answer, so the others will take over once they miss this server");
        }
    }

    /// Ends what runs as a crash would, so the next start has one way of going on, not two.
    pub async fn stop(&self) {
        self.tasks.stop().await;
        self.store.close().await;
    }
}

/// With the key of the command line, which every server has to take.
async fn open_store(config: &Config, data: &DataDir, host: &Host) -> anyhow::Result<(Store, String)> {
    let Some(url) = &config.database else {
        data.check_unshared()?;

        return Ok((Store::open(data.path(), None, host.clock.clone()).await?, support::random_text(32)));
    };
    gateway::close_port(url.port());
    let door_key = support::digest(data.shared_key()? + &data.owner_token()?);
    let folder = support::digest(format!("{door_key} {} {}", data.path().display(), config.workspace.display()));
    let applicant = Applicant { seat: data.seat.0, folder, address: host.address.clone() };
    let store = Store::join(data.path(), url, &applicant, host.clock.clone()).await?;
    if data.path().join(super::store::FILE_NAME).exists() && store.counts().await?.conversations == 0 {
        tracing::warn!("{url} is empty, and the data folder has a SQLite store. `codumentor copy-store` brings it in");
    }
    data.note_shared()?;
    Ok((store, door_key))
}

/// Reads again what other servers have changed, of that which this one keeps in memory.
async fn follow_others(mut news: Receiver<News>, store: Store, checkouts: Checkouts, plugins: Arc<Plugins>) {
    let mut next = News::Anything;
    loop {
        let read = async {
            if let News::Branch(id) = &next {
                return checkouts.read_branch_again(id).await;
            }
            if let News::SignIn(name) = &next {
                // It may take long, which must not hold up other news.
                plugins.server(name).map(|server| tokio::spawn(async move { server.connect().await })).ok();
                return Ok(());
            }
            if next != News::Projects {
                plugins.load().await?;
                store.announce_here(protocol::Topic::Plugins, super::store::Audience::Everyone);
            }
            if next != News::Plugins {
                checkouts.read_projects_again().await?;
            }
            if next == News::Anything { checkouts.read_branches_again().await } else { Ok(()) }
        };
        if let Err(error) = read.await {
            tracing::warn!("Another server's change was not read. {error}");
        }
        next = news.recv().await.unwrap_or(News::Anything);
    }
}

fn ground(config: &Config, data: &DataDir, host: &Host, models: Arc<Models>, tasks: &Tasks, store: &Store) -> Ground {
    let mut private = vec![data.path().to_owned(), data.shared().to_owned(), config.folder.clone()];
    private.extend(config.file.clone());
    private.extend(data_dir::default_root());
    let sandbox = SandboxSettings::new(config, models, tasks.clone(), host.clock.clone(), data.seat);
    let sandbox = SandboxSettings { store: Some(store.clone()), ..sandbox };
    Ground {
        store: store.clone(),
        data: data.path().to_owned(),
        workspace: config.workspace.clone(),
        workspace_deny: config.workspace_deny.clone(),
        plugin_dirs: config.plugin_dirs.clone(),
        helper: host.helper.clone(),
        private,
        sandbox,
    }
}
