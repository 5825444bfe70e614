//! Finding the plugins that there are.

use super::built_in::BUILT_IN;
use super::manifest::{self, Manifest};
use super::mcp::server_name;
use crate::server::config::{MCP_FILE_NAME, McpEntries, entries_in_file};
use std::path::{Path, PathBuf};
use workspace::CONFIG_FILE_NAME;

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
pub fn discover(folders: &[PathBuf], servers: &McpEntries, servers_file: &Path) -> Vec<Found> {
    let mut plugins: Vec<Found> = Vec::new();
    let mut languages = Vec::new();
    for (source, mut read) in read_manifests(folders, servers, servers_file) {
        let name = read.as_ref().map(|own| own.name.clone()).unwrap_or_default();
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
                let manifest = Manifest { plugin_id: stand_in_id(&source, &plugins), name, ..Manifest::default() };
                let what = if source == Source::Config { "It" } else { "Its plugin.json" };
                let problem = Some(format!("{what} cannot be used: {reason}."));
                plugins.push(Found { manifest, source, problem });
            }
        }
    }
    plugins
}

fn read_manifests(
    folders: &[PathBuf],
    servers: &McpEntries,
    servers_file: &Path,
) -> Vec<(Source, Result<Manifest, String>)> {
    let mut read = Vec::new();
    for (at, own) in BUILT_IN.iter().enumerate() {
        read.push((Source::BuiltIn(at), Manifest::parse(own.manifest)));
    }
    let pasted = entries_in_file(servers_file);
    let of_config = servers.iter().map(|entry| (entry, CONFIG_FILE_NAME));
    let of_file = pasted.iter().filter(|(name, _)| !servers.contains_key(*name)).map(|entry| (entry, MCP_FILE_NAME));
    for ((name, server), file_name) in of_config.chain(of_file) {
        let manifest = Manifest {
            plugin_id: format!("mcp-{}", server_name(name)),
            name: name.clone(),
            description: format!("An MCP server from {file_name}."),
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
    let is_taken = |name: &String| other.mcp_servers.keys().any(|taken| server_name(taken) == server_name(name));
    own.plugin_id == other.plugin_id || own.mcp_servers.keys().any(is_taken)
}

/// A plugin without a usable manifest goes by its folder's name.
fn stand_in_id(source: &Source, others: &[Found]) -> String {
    let name = match source {
        Source::Folder(folder) => folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        Source::BuiltIn(_) | Source::Config => "mcp".to_owned(),
    };
    let is_taken = others.iter().any(|other| other.manifest.plugin_id == name);
    if is_taken { format!("{name}-{}", others.len()) } else { name }
}
