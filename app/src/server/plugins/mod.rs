//! Plugins: folders with hooks, MCP servers and UI. They come from the executable, the user's
//! config folder and `plugins.dirs`, and never from merely being in a workspace.

mod built_in;
mod discover;
mod hooks;
mod manifest;
pub mod mcp;

pub use hooks::Outcome;
pub use manifest::Hook;

use super::config::{Config, McpConfig};
use super::data_dir::TOKEN_VARIABLE;
use super::store::{Store, StoreError};
use super::tasks::Tasks;
use built_in::BUILT_IN;
use discover::{Found, Source, discover};
use manifest::Manifest;
use models::Models;
use parking_lot::{Mutex, RwLock};
use process::{Helper, Leftovers};
use protocol::{Extension, ExtensionList, ExtensionUi, SDK_VERSION};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use support::blocking;

const MAX_UI_FILE_BYTES: u64 = 20_000_000;

#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    #[error("There is no such plugin. GET /ui/extensions lists them.")]
    NotFound,
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Starts plugins' programs.
#[derive(Clone)]
pub struct Launcher {
    pub helper: Helper,
    pub models: Arc<Models>,
    pub tasks: Tasks,
}

impl Launcher {
    /// The owner chose the program, so it gets the server's environment, less the token and the models' keys.
    fn command(&self, program: &str) -> tokio::process::Command {
        let mut command = self.helper.supervised(program, Leftovers::Ignore);
        command.env_remove(TOKEN_VARIABLE);
        for name in self.models.key_variables() {
            command.env_remove(name);
        }
        command
    }
}

pub struct Plugin {
    manifest: Manifest,
    source: Source,
    enabled: bool,
    /// What is wrong with its manifest.
    problem: Option<String>,
    /// Of each hook whose latest run failed.
    failures: Mutex<BTreeMap<Hook, String>>,
    servers: Vec<Arc<mcp::Server>>,
}

impl Plugin {
    fn folder(&self) -> Option<&Path> {
        if let Source::Folder(folder) = &self.source { Some(folder) } else { None }
    }

    fn describe(&self) -> Extension {
        let Manifest { plugin_id, name, version, description, event_types, ui, .. } = self.manifest.clone();
        let failure = self.servers.iter().find_map(|server| server.error());
        Extension {
            ui_enabled: self.enabled && ui.as_ref().is_some_and(ExtensionUi::is_compatible),
            name: if name.is_empty() { plugin_id.clone() } else { name },
            enabled: self.enabled,
            built_in: matches!(self.source, Source::BuiltIn(_)),
            tools: self.servers.iter().flat_map(|server| server.tools()).map(|tool| tool.name).collect(),
            last_error: failure
                .or_else(|| self.failures.lock().values().next().cloned())
                .or_else(|| self.problem.clone()),
            plugin_id,
            version,
            description,
            event_types,
            ui,
        }
    }
}

pub struct Plugins {
    store: Store,
    launcher: Launcher,
    folders: Vec<PathBuf>,
    configured_servers: BTreeMap<String, McpConfig>,
    neutral_folder: PathBuf,
    loading: tokio::sync::Mutex<()>,
    loaded: RwLock<Vec<Arc<Plugin>>>,
}

impl Plugins {
    pub fn new(config: &Config, store: Store, launcher: Launcher) -> Self {
        Self {
            folders: config.plugin_dirs.clone(),
            configured_servers: config.mcp_servers.clone(),
            neutral_folder: config.neutral_folder(),
            loading: tokio::sync::Mutex::default(),
            loaded: RwLock::default(),
            store,
            launcher,
        }
    }

    /// Reads the folders again. A plugin that has not changed keeps running as it is.
    pub async fn load(self: &Arc<Self>) -> Result<ExtensionList, StoreError> {
        let _one_at_a_time = self.loading.lock().await;
        let disabled = self.store.disabled_plugins().await?;
        let own = self.clone();
        let found = blocking(move || discover(&own.folders, &own.configured_servers)).await;
        let known = self.loaded.read().clone();
        let plugins: Vec<Arc<Plugin>> =
            found.into_iter().map(|found| self.keep_or_start(found, &known, &disabled)).collect();
        let extensions = plugins.iter().map(|plugin| plugin.describe()).collect();
        *self.loaded.write() = plugins;
        Ok(ExtensionList { extensions, sdk_version: SDK_VERSION.to_owned() })
    }

    fn keep_or_start(&self, found: Found, known: &[Arc<Plugin>], disabled: &[String]) -> Arc<Plugin> {
        let Found { mut manifest, source, problem } = found;
        let enabled = !disabled.contains(&manifest.plugin_id);
        let before = known.iter().find(|old| old.source == source && old.manifest.plugin_id == manifest.plugin_id);
        if let Some(old) = before {
            // A slip in plugin.json must not switch off a hook that guards.
            if problem.is_some() && manifest.hooks.is_empty() && manifest.ui.is_none() {
                manifest.hooks.clone_from(&old.manifest.hooks);
            }
            if old.manifest == manifest && old.enabled == enabled && old.problem == problem {
                return old.clone();
            }
        }
        if let Some(problem) = &problem {
            tracing::warn!("Plugin {}: {problem}", manifest.plugin_id);
        }
        let folder = if let Source::Folder(folder) = &source { folder } else { &self.neutral_folder };
        let mut servers = Vec::new();
        for (name, config) in &manifest.mcp_servers {
            if enabled && !config.disabled {
                servers.push(mcp::Server::start(self.launcher.clone(), name, config, folder));
            }
        }
        Arc::new(Plugin { manifest, source, enabled, problem, failures: Mutex::default(), servers })
    }

    pub async fn set_enabled(self: &Arc<Self>, id: &str, enabled: bool) -> Result<ExtensionList, PluginError> {
        if self.loaded.read().iter().all(|plugin| plugin.manifest.plugin_id != id) {
            return Err(PluginError::NotFound);
        }
        self.store.set_plugin_enabled(id, enabled).await?;
        Ok(self.load().await?)
    }

    fn enabled(&self) -> Vec<Arc<Plugin>> {
        self.loaded.read().iter().filter(|plugin| plugin.enabled).cloned().collect()
    }

    fn find(&self, id: &str) -> Option<Arc<Plugin>> {
        self.enabled().into_iter().find(|plugin| plugin.manifest.plugin_id == id)
    }

    pub fn is_enabled(&self, id: &str) -> bool {
        self.find(id).is_some()
    }

    pub fn servers(&self) -> Vec<Arc<mcp::Server>> {
        self.enabled().iter().flat_map(|plugin| plugin.servers.clone()).collect()
    }

    /// A file of an enabled plugin's UI folder, and of nowhere else, wherever a link points.
    pub async fn ui_file(&self, id: &str, path: &str) -> Option<Vec<u8>> {
        match &self.find(id)?.source {
            Source::BuiltIn(at) => {
                BUILT_IN[*at].ui.iter().find(|(name, _)| *name == path).map(|(_, bytes)| bytes.to_vec())
            }
            Source::Folder(folder) => {
                let root = folder.join("ui").canonicalize().ok()?;
                let is_servable = |file: &PathBuf| {
                    file.starts_with(&root)
                        && file.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_UI_FILE_BYTES)
                };
                tokio::fs::read(root.join(path).canonicalize().ok().filter(is_servable)?).await.ok()
            }
            Source::Config => None,
        }
    }
}
