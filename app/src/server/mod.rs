//! The server half.

pub mod accounts;
mod agent;
mod attachments;
mod checkpoints;
mod citations;
pub mod config;
pub mod data_dir;
pub mod doctor;
mod export;
mod files;
mod highlight;
pub mod http;
mod pacer;
mod plugins;
mod policy;
pub mod store;
mod tools;

use crate::api::ApiError;
use config::Config;
use data_dir::DataDir;
use pacer::Pacer;
use protocol::Millis;

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};
use tokio_util::sync::CancellationToken;

type Result<T, E = ApiError> = std::result::Result<T, E>;

/// The parts of one running server.
pub struct App {
    pub config: Config,
    pub data: DataDir,
    pub store: store::Store,
    pub shutdown: CancellationToken,
    helper: process::Helper,
    workspace: Arc<workspace::Workspace>,
    sandbox: sandbox::Sandbox,
    models: models::Models,
    jobs: agent::Jobs,
    plugins: plugins::Plugins,
    folders: attachments::folder::Folders,
    checkpoints: checkpoints::Checkpoints,
}

impl App {
    /// Opens the store and picks up the turns that the last run left unfinished.
    pub async fn start(config: Config, data: DataDir) -> anyhow::Result<Arc<Self>> {
        let private = [data.path(), data.shared(), &config.folder].map(std::path::Path::to_owned);
        let helper = process::Helper::own_executable()?;
        let private = private.into_iter().chain(config.file.clone()).chain(data_dir::default_root()).collect();
        let workspace =
            Arc::new(workspace::Workspace::new(config.workspace.clone(), private).protecting(&config.plugin_dirs));
        let app = Arc::new(Self {
            store: store::Store::open(data.path()).await?,
            sandbox: sandbox::Sandbox::new(config.sandbox_enabled, workspace.clone(), data.path(), helper.clone())?,
            models: models::Models::new(config.models.clone(), data.shared(), helper.clone()),
            jobs: agent::Jobs::default(),
            plugins: Default::default(),
            folders: Default::default(),
            checkpoints: Default::default(),
            shutdown: CancellationToken::new(),
            helper,
            workspace,
            config,
            data,
        });
        attachments::clear_uploads(app.data.path());
        plugins::load(&app).await?;
        agent::recover(&app).await?;
        // In the background, as it starts a process and the first request need not wait for that.
        let probing = app.clone();
        tokio::spawn(async move {
            if let Some(reason) = probing.sandbox.missing().await {
                tracing::warn!("{reason}");
            }
        });
        Ok(app)
    }

    /// Of a conversation's model, as far as it is known.
    fn window(&self, status: &crate::transcript::Status) -> Option<u64> {
        self.models.window(status.model.as_deref()).or(status.usage.and_then(|usage| usage.context_window))
    }

    /// Keeps the owner's token and the models' keys from a child process.
    fn remove_secrets(&self, command: &mut tokio::process::Command) {
        command.env_remove(data_dir::TOKEN_VARIABLE);
        for name in self.models.key_variables() {
            command.env_remove(name);
        }
    }

    /// Ends what runs as a crash would, so the next start has one way of going on, not two.
    pub async fn stop(&self) {
        self.shutdown.cancel();
        self.jobs.finished().await;
        self.store.close().await;
    }
}

fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}
