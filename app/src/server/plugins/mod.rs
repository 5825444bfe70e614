//! Plugins: folders with hooks, MCP servers and UI. They come from the executable, the user's
//! config folder and `plugins.dirs`, and never from merely being in a workspace.

mod built_in;
mod discover;
mod hooks;
mod manifest;
pub mod mcp;

pub use hooks::Outcome;
pub use manifest::Hook;

use super::config::{Config, MCP_FILE_NAME, McpConfig, McpEntries};

use super::store::{Store, StoreError};
use super::tasks::Tasks;
use built_in::BUILT_IN;
use discover::{Found, Source, discover};
use manifest::Manifest;
use models::Models;
use parking_lot::{Mutex, RwLock};
use process::{Helper, Leftovers};
use protocol::{Extension, ExtensionList, ExtensionParams, ExtensionUi, SDK_VERSION};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use support::blocking;

const MAX_UI_FILE_BYTES: u64 = 20_000_000;

#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    #[error("There is no such plugin. GET /ui/extensions lists them.")]
    NotFound,
    #[error("No MCP server that is switched on has that name or that tool. GET /ui/extensions lists them.")]
    NoSuchServer,
    #[error("Signing in failed: {0}.")]
    SignIn(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Starts plugins' programs.
#[derive(Clone)]
pub struct Launcher {
    pub helper: Helper,
    pub models: Arc<Models>,
    pub tasks: Tasks,
    pub store: Store,
    pub workspace: PathBuf,
    pub config_folder: PathBuf,
    /// The folder for the tokens of MCP servers.
    pub sign_ins: PathBuf,
    /// The server's own variables.
    pub withheld: Vec<&'static str>,
}

impl Launcher {
    /// The owner chose the program, so it gets the server's environment, less its secrets and the models' keys.
    fn command(&self, program: &str) -> tokio::process::Command {
        let mut command = self.helper.supervised(program, Leftovers::Ignore);
        for name in &self.withheld {
            command.env_remove(name);
        }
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
        let mut failures: Vec<String> = self.servers.iter().filter_map(|server| server.error()).collect();
        for (name, entry) in &self.manifest.mcp_servers {
            failures
                .extend(entry.as_ref().err().map(|reason| format!("The MCP server {name} cannot be used: {reason}.")));
        }
        let is_disabled = |entry: &Result<McpConfig, String>| entry.as_ref().is_ok_and(|own| !own.is_enabled());
        let note = if self.manifest.mcp_servers.values().any(is_disabled) { " Its entry disables it." } else { "" };
        let failure = (!failures.is_empty()).then(|| failures.join("\n"));
        Extension {
            ui_enabled: self.enabled && ui.as_ref().is_some_and(ExtensionUi::is_compatible),
            name: if name.is_empty() { plugin_id.clone() } else { name },
            enabled: self.enabled,
            built_in: matches!(self.source, Source::BuiltIn(_)),
            tools: self.servers.iter().flat_map(|server| server.tools()).map(|tool| tool.name).collect(),
            servers: self.servers.iter().map(|server| server.describe()).collect(),
            last_error: failure
                .or_else(|| self.failures.lock().values().next().cloned())
                .or_else(|| self.problem.clone()),
            plugin_id,
            version,
            description: description + note,
            event_types,
            ui,
        }
    }
}

pub struct Plugins {
    launcher: Launcher,
    folders: Vec<PathBuf>,
    configured_servers: McpEntries,
    servers_file: PathBuf,
    neutral_folder: PathBuf,
    loading: tokio::sync::Mutex<()>,
    loaded: RwLock<Vec<Arc<Plugin>>>,
}

impl Plugins {
    pub fn new(config: &Config, launcher: Launcher) -> Self {
        Self {
            folders: config.plugin_dirs.clone(),
            configured_servers: config.mcp_servers.clone(),
            servers_file: config.folder.join(MCP_FILE_NAME),
            neutral_folder: config.neutral_folder(),
            loading: tokio::sync::Mutex::default(),
            loaded: RwLock::default(),
            launcher,
        }
    }

    /// Reads the folders again. A plugin that has not changed keeps running as it is.
    pub async fn load(self: &Arc<Self>) -> Result<ExtensionList, StoreError> {
        let _one_at_a_time = self.loading.lock().await;
        let disabled = self.launcher.store.disabled_plugins().await?;
        let own = self.clone();
        let found = blocking(move || discover(&own.folders, &own.configured_servers, &own.servers_file)).await;
        let known = self.loaded.read().clone();
        let plugins: Vec<Arc<Plugin>> =
            found.into_iter().map(|found| self.keep_or_start(found, &known, &disabled)).collect();
        for server in plugins.iter().flat_map(|plugin| &plugin.servers) {
            server.note_switches(&disabled);
        }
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
        for (name, entry) in &manifest.mcp_servers {
            match entry {
                Ok(config) if enabled && config.is_enabled() => {
                    servers.push(mcp::Server::start(self.launcher.clone(), name, config, folder))
                }
                Ok(_) => {}
                Err(reason) => tracing::warn!("The MCP server {name} cannot be used: {reason}"),
            }
        }
        Arc::new(Plugin { manifest, source, enabled, problem, failures: Mutex::default(), servers })
    }

    pub async fn switch(self: &Arc<Self>, id: &str, params: &ExtensionParams) -> Result<ExtensionList, PluginError> {
        let found = self.loaded.read().iter().find(|plugin| plugin.manifest.plugin_id == id).cloned();
        let plugin = found.ok_or(PluginError::NotFound)?;
        let key = match &params.tool {
            Some(tool) => {
                plugin.servers.iter().find_map(|server| server.switch_of(tool)).ok_or(PluginError::NoSuchServer)?
            }
            None => id.to_owned(),
        };
        self.launcher.store.set_plugin_enabled(&key, params.enabled).await?;
        Ok(self.load().await?)
    }

    pub fn server(&self, name: &str) -> Result<Arc<mcp::Server>, PluginError> {
        self.servers().into_iter().find(|server| server.name() == name).ok_or(PluginError::NoSuchServer)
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
