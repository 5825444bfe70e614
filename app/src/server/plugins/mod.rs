//! Plugins: folders with hooks, MCP servers and UI. They come from the executable, the user's
//! config folder and `plugins.dirs`, and never from merely being in a workspace.

mod built_in;
mod hooks;
pub mod instructions;
mod manifest;
pub mod mcp;
mod mcp_config;
pub mod memory;

pub use hooks::{Outcome, run_hooks};
pub use manifest::{Hook, is_id};
pub use mcp_config::McpConfig;

use super::config::Config;
use super::{App, Result};
use crate::api::ApiError;
use built_in::BUILT_IN;
use manifest::Manifest;
use parking_lot::{Mutex, RwLock};
use protocol::{Extension, ExtensionList, ExtensionUi, SDK_VERSION};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use support::blocking;

const MAX_PLUGINS: usize = 200;
const MAX_UI_FILE_BYTES: u64 = 20_000_000;

#[derive(Clone, PartialEq)]
enum Source {
    BuiltIn(usize),
    Folder(PathBuf),
    /// An entry of `mcpServers` in the config.
    Config,
}

pub struct Plugin {
    manifest: Manifest,
    source: Source,
    enabled: bool,
    /// What is wrong with its manifest.
    problem: Option<String>,
    last_error: Mutex<Option<String>>,
    servers: Vec<Arc<mcp::Server>>,
}

#[derive(Default)]
pub struct Plugins(RwLock<Vec<Arc<Plugin>>>);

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
            last_error: failure.or_else(|| self.last_error.lock().clone()).or_else(|| self.problem.clone()),
            plugin_id,
            version,
            description,
            event_types,
            ui,
        }
    }
}

/// A plugin whose manifest cannot be used is listed with the reason, and brings nothing.
fn discover(config: &Config) -> Vec<(Manifest, Source, Option<String>)> {
    let mut found: Vec<_> = BUILT_IN
        .iter()
        .enumerate()
        .map(|(at, own)| (String::new(), Manifest::parse(own.manifest), Source::BuiltIn(at)))
        .collect();
    for (name, server) in &config.mcp_servers {
        let (plugin_id, description) = (format!("mcp-{name}"), "An MCP server from codumentor.yaml.".to_owned());
        let manifest = Manifest {
            plugin_id,
            name: name.clone(),
            description,
            mcp_servers: [(name.clone(), server.clone())].into(),
            ..Manifest::default()
        };
        found.push((String::new(), Ok(manifest), Source::Config));
    }
    for folder in &config.plugin_dirs {
        let mut folders: Vec<PathBuf> =
            folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        folders.sort();
        for folder in folders.into_iter().filter(|folder| folder.join(manifest::FILE_NAME).exists()).take(MAX_PLUGINS) {
            found.push((
                folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                Manifest::read(&folder),
                Source::Folder(folder),
            ));
        }
    }
    let (mut plugins, mut languages) = (Vec::<(Manifest, Source, Option<String>)>::new(), Vec::new());
    for (folder_name, manifest, source) in found {
        let is_taken = |id: &str| plugins.iter().any(|(other, ..)| other.plugin_id == id);
        let clash = |manifest: &Manifest| {
            let shares_server =
                |other: &Manifest| other.mcp_servers.keys().any(|name| manifest.mcp_servers.contains_key(name));
            is_taken(&manifest.plugin_id) || plugins.iter().any(|(other, ..)| shares_server(other))
        };
        match manifest.and_then(|own| {
            if clash(&own) {
                Err("another plugin has its plugin_id, or an MCP server of the same name".to_owned())
            } else {
                Ok(own)
            }
        }) {
            Ok(mut manifest) => {
                let problems = manifest.check_ui(&mut languages);
                plugins.push((manifest, source, (!problems.is_empty()).then(|| problems.join(" "))));
            }
            Err(reason) => {
                let plugin_id =
                    if is_taken(&folder_name) { format!("{folder_name}-{}", plugins.len()) } else { folder_name };
                plugins.push((
                    Manifest { plugin_id, ..Manifest::default() },
                    source,
                    Some(format!("Its plugin.json cannot be used: {reason}.")),
                ));
            }
        }
    }
    plugins
}

/// Reads the folders again. A plugin that has not changed keeps running as it is.
pub async fn load(app: &Arc<App>) -> Result<ExtensionList> {
    static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _loading = ONE_AT_A_TIME.lock().await;
    let (disabled, owned) = (app.store.disabled_plugins().await?, app.clone());
    let (found, known) = (blocking(move || discover(&owned.config)).await, app.plugins.0.read().clone());
    let plugin = |(mut manifest, source, problem): (Manifest, Source, Option<String>)| {
        // A slip in plugin.json must not switch off a hook that guards.
        let before = known.iter().find(|old| old.source == source && old.manifest.plugin_id == manifest.plugin_id);
        if let Some(old) = before.filter(|_| problem.is_some() && manifest.hooks.is_empty() && manifest.ui.is_none()) {
            manifest.hooks.clone_from(&old.manifest.hooks);
        }
        let enabled = !disabled.contains(&manifest.plugin_id);
        let is_same = |old: &&Arc<Plugin>| {
            (&old.manifest, &old.source, old.enabled, &old.problem) == (&manifest, &source, enabled, &problem)
        };
        known.iter().find(is_same).cloned().unwrap_or_else(|| {
            problem.iter().for_each(|problem| tracing::warn!("Plugin {}: {problem}", manifest.plugin_id));
            let folder = if let Source::Folder(folder) = &source { folder } else { &app.config.neutral_folder() };
            let servers = manifest
                .mcp_servers
                .iter()
                .filter(|(_, config)| enabled && !config.disabled)
                .map(|(name, config)| mcp::Server::start(app, name, config, folder))
                .collect();
            Arc::new(Plugin { manifest, source, enabled, problem, last_error: Mutex::default(), servers })
        })
    };
    let plugins: Vec<Arc<Plugin>> = found.into_iter().map(plugin).collect();
    let extensions = plugins.iter().map(|plugin| plugin.describe()).collect();
    *app.plugins.0.write() = plugins;
    Ok(ExtensionList { extensions, sdk_version: SDK_VERSION.to_owned() })
}

pub async fn set_enabled(app: &Arc<App>, id: &str, enabled: bool) -> Result<ExtensionList> {
    if app.plugins.0.read().iter().all(|plugin| plugin.manifest.plugin_id != id) {
        return Err(ApiError::new(404, "plugin_not_found", "There is no such plugin. GET /ui/extensions lists them."));
    }
    app.store.set_plugin_enabled(id, enabled).await?;
    load(app).await
}

impl Plugins {
    fn enabled(&self) -> Vec<Arc<Plugin>> {
        self.0.read().iter().filter(|plugin| plugin.enabled).cloned().collect()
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
                BUILT_IN[*at].ui.iter().find(|(name, _)| *name == path).map(|(_, text)| text.as_bytes().to_vec())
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
