//! Finding the plugins that there are.

use super::built_in::BUILT_IN;
use super::manifest::{self, Manifest};
use crate::server::config::McpConfig;
use std::collections::BTreeMap;
use std::path::PathBuf;

const MAX_PLUGINS: usize = 200;

#[derive(Clone, PartialEq)]
pub enum Source {
    BuiltIn(usize),
    Folder(PathBuf),
    /// An entry of `mcpServers` in the config.
    Config,
}

#[derive(Clone, PartialEq)]
pub struct Found {
    pub manifest: Manifest,
    pub source: Source,
    /// What is wrong with its manifest.
    pub problem: Option<String>,
}

/// A plugin whose manifest cannot be used is listed with the reason, and brings nothing.
pub fn discover(folders: &[PathBuf], servers: &BTreeMap<String, McpConfig>) -> Vec<Found> {
    let mut plugins: Vec<Found> = Vec::new();
    let mut languages = Vec::new();
    for (source, mut read) in read_manifests(folders, servers) {
        if read.as_ref().is_ok_and(|own| plugins.iter().any(|other| clash(own, &other.manifest))) {
            read = Err("another plugin has its plugin_id, or an MCP server of the same name".to_owned());
        }
        match read {
            Ok(mut manifest) => {
                let problems = manifest.check_ui(&mut languages);
                let problem = (!problems.is_empty()).then(|| problems.join(" "));
                plugins.push(Found { manifest, source, problem });
            }
            Err(reason) => {
                let manifest = Manifest { plugin_id: stand_in_id(&source, &plugins), ..Manifest::default() };
                let problem = Some(format!("Its plugin.json cannot be used: {reason}."));
                plugins.push(Found { manifest, source, problem });
            }
        }
    }
    plugins
}

fn read_manifests(
    folders: &[PathBuf],
    servers: &BTreeMap<String, McpConfig>,
) -> Vec<(Source, Result<Manifest, String>)> {
    let mut read = Vec::new();
    for (at, own) in BUILT_IN.iter().enumerate() {
        read.push((Source::BuiltIn(at), Manifest::parse(own.manifest)));
    }
    for (name, server) in servers {
        let manifest = Manifest {
            plugin_id: format!("mcp-{name}"),
            name: name.clone(),
            description: "An MCP server from codumentor.yaml.".to_owned(),
            mcp_servers: [(name.clone(), server.clone())].into(),
            ..Manifest::default()
        };
        read.push((Source::Config, Ok(manifest)));
    }
    for folder in folders {
        let Ok(entries) = folder.read_dir() else { continue };
        let mut within: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        within.retain(|plugin| plugin.join(manifest::FILE_NAME).exists());
        within.sort();
        if within.len() > MAX_PLUGINS {
            tracing::warn!("{} has {} plugins; the first {MAX_PLUGINS} are loaded", folder.display(), within.len());
        }
        for plugin in within.into_iter().take(MAX_PLUGINS) {
            let manifest = Manifest::read(&plugin);
            read.push((Source::Folder(plugin), manifest));
        }
    }
    read
}

fn clash(own: &Manifest, other: &Manifest) -> bool {
    own.plugin_id == other.plugin_id || other.mcp_servers.keys().any(|name| own.mcp_servers.contains_key(name))
}

/// A plugin without a usable manifest goes by its folder's name.
fn stand_in_id(source: &Source, others: &[Found]) -> String {
    let name = match source {
        Source::Folder(folder) => folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        Source::BuiltIn(_) | Source::Config => String::new(),
    };
    let is_taken = others.iter().any(|other| other.manifest.plugin_id == name);
    if is_taken { format!("{name}-{}", others.len()) } else { name }
}
