//! codumentor.yaml: the user's own, which is trusted, and the workspace's, which is not.

mod mcp;
mod oidc;
mod text;
mod untrusted;

pub(crate) use mcp::{JSON_FILE_NAME as MCP_FILE_NAME, McpConfig, McpEntries, entries_in_file};
pub use oidc::Oidc;
pub(crate) use text::{parse_yaml, read_text};

use super::data_dir::TOKEN_VARIABLE;
use super::store::DatabaseUrl;
use anyhow::{Context, anyhow, ensure};
use etcetera::BaseStrategy;
use models::ModelConfig;
use sandbox::environment;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use support::expand_home;
use untrusted::Untrusted;
use workspace::CONFIG_FILE_NAME;

const DATABASE_VARIABLE: &str = "CODUMENTOR_DATABASE_URL";
/// The driver reads these where the address leaves something out.
const POSTGRES_VARIABLES: [&str; 7] =
    ["PGHOST", "PGHOSTADDR", "PGPORT", "PGUSER", "PGPASSWORD", "PGPASSFILE", "PGDATABASE"];
const DEFAULT_DRAIN_SECONDS: u16 = 30;

pub struct Config {
    pub workspace: PathBuf,
    /// The user's config folder, and the trusted file if there is one.
    pub folder: PathBuf,
    pub file: Option<PathBuf>,
    pub(super) models: Vec<(String, ModelConfig)>,
    pub deny: Vec<String>,
    /// Those of the workspace's own file, which bind no other project.
    pub workspace_deny: Vec<String>,
    /// What is wrong with the workspace's file.
    pub problems: Vec<String>,
    pub sandbox_enabled: bool,
    /// Whether to hear commands' writes where the kernel can report them.
    pub journal: bool,
    /// The variables that commands get besides those that toolchains need.
    pub pass_env: Vec<String>,
    /// Caches besides the usual ones.
    pub writable: Vec<PathBuf>,
    /// The address of previews, with `*` for each one's own name.
    pub preview_url: Option<String>,
    pub max_steps: u32,
    /// The id of the model for titles, memories and summaries.
    pub side_model: Option<String>,
    pub enable_openai_api: bool,
    pub plugin_dirs: Vec<PathBuf>,
    pub(super) mcp_servers: McpEntries,
    /// How long a call waits for a page that holds the local folder.
    pub folder_wait: std::time::Duration,
    /// Without it, the store is a SQLite file in the data folder.
    pub database: Option<DatabaseUrl>,
    /// How long what runs may take to end, before a server hands its turns to the others.
    pub drain: std::time::Duration,
    pub oidc: Option<Oidc>,
    pub limits: Limits,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub turns: Option<NonZeroU32>,
    pub turns_per_user: Option<NonZeroU32>,
    pub command_memory_mb: Option<NonZeroU32>,
    pub command_processes: Option<NonZeroU32>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Store {
    url: Option<String>,
    drain_s: Option<u16>,
}

// Every section is optional, since YAML reads one with its keys commented out as null.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    model: Option<ModelConfig>,
    models: Option<BTreeMap<String, ModelConfig>>,
    api: Option<Api>,
    plugins: Option<Plugins>,
    permissions: Option<Permissions>,
    sandbox: Option<Sandbox>,
    agent: Option<Agent>,
    preview: Option<Preview>,
    store: Option<Store>,
    oidc: Option<Oidc>,
    limits: Option<Limits>,
    #[serde(rename = "mcpServers", alias = "servers")]
    mcp_servers: Option<BTreeMap<String, serde_json::Value>>,
    /// It comes along with VS Code's servers.
    #[serde(rename = "inputs")]
    _inputs: Option<serde::de::IgnoredAny>,
    #[serde(skip)]
    mcp_entries: McpEntries,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Api {
    enable_openai_api: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Plugins {
    dirs: Option<Vec<PathBuf>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Permissions {
    deny: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Sandbox {
    enabled: Option<bool>,
    journal: Option<bool>,
    pass_env: Option<Vec<String>>,
    writable: Option<Vec<PathBuf>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Preview {
    url: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Agent {
    max_steps: Option<NonZeroU32>,
    folder_wait_s: Option<u16>,
    side_model: Option<String>,
}

impl Config {
    pub fn load(workspace: &Path, given: Option<&Path>) -> anyhow::Result<Self> {
        let folder = etcetera::choose_base_strategy()?.config_dir().join("codumentor");
        Self::load_from(workspace, folder, given)
    }

    /// `folder` stands for the user's config folder.
    pub fn load_from(workspace: &Path, folder: PathBuf, given: Option<&Path>) -> anyhow::Result<Self> {
        let workspace = workspace.canonicalize().ok().filter(|path| path.is_dir()).with_context(|| {
            format!("The workspace {} is not a folder; pass your repository with --workspace.", workspace.display())
        })?;
        let file = match given {
            Some(path) => Some(path.canonicalize().map_err(|error| {
                anyhow!("The config file {} cannot be opened ({error}); check the path after --config.", path.display())
            })?),
            None => folder.join(CONFIG_FILE_NAME).canonicalize().ok(),
        };
        let trusted = file.as_deref().map(File::read_trusted).transpose()?.unwrap_or_default();
        let found = workspace.join(CONFIG_FILE_NAME);
        let untrusted = if found.is_file() && found.canonicalize().ok() != file {
            Untrusted::read(&found)
        } else {
            Untrusted::default()
        };

        let deny = rules::normalise(trusted.deny()).map_err(|reason| anyhow!(reason))?;
        let mut workspace_deny = untrusted.deny;
        workspace_deny.retain(|rule| !deny.contains(rule));
        let enable_openai_api =
            untrusted.enable_openai_api || trusted.api.and_then(|api| api.enable_openai_api) == Some(true);
        let named = trusted.models.unwrap_or_default();
        let first = trusted.model.map(|model| (model.label(), model)).filter(|(id, _)| !named.contains_key(id));
        let beside_file = file.as_deref().and_then(Path::parent).unwrap_or(&folder);
        let plugins = trusted.plugins.unwrap_or_default();
        let agent = trusted.agent.unwrap_or_default();
        let sandbox = trusted.sandbox.unwrap_or_default();
        let plugin_dirs: Vec<PathBuf> =
            plugins.dirs.iter().flatten().map(|dir| beside_file.join(expand_home(dir))).collect();
        for dir in plugin_dirs.iter().filter(|dir| !dir.is_dir()) {
            tracing::warn!("plugins.dirs names {}, which is no folder", dir.display());
        }
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let store = trusted.store.unwrap_or_default();
        let mut oidc = trusted.oidc;
        if let Some(oidc) = &mut oidc {
            oidc.client_secret = variable(oidc::SECRET_VARIABLE).or(oidc.client_secret.take());
        }
        Ok(Self {
            database: variable(DATABASE_VARIABLE).or(store.url).as_deref().map(DatabaseUrl::parse).transpose()?,
            drain: std::time::Duration::from_secs(store.drain_s.unwrap_or(DEFAULT_DRAIN_SECONDS).into()),
            limits: trusted.limits.unwrap_or_default(),
            oidc,
            models: first.into_iter().chain(named).collect(),
            deny,
            workspace_deny,
            problems: untrusted.problems,
            sandbox_enabled: sandbox.enabled.unwrap_or(true),
            journal: sandbox.journal.unwrap_or(true),
            pass_env: sandbox.pass_env.unwrap_or_default(),
            writable: sandbox.writable.iter().flatten().map(|path| expand_home(path)).collect(),
            preview_url: trusted.preview.and_then(|preview| preview.url).map(|url| url.to_lowercase()),
            max_steps: agent.max_steps.map_or(100, u32::from),
            side_model: agent.side_model,
            plugin_dirs: plugin_dirs.into_iter().chain([folder.join("plugins")]).collect(),
            mcp_servers: trusted.mcp_entries,
            folder_wait: std::time::Duration::from_secs(agent.folder_wait_s.unwrap_or(60).into()),
            enable_openai_api,
            workspace,
            folder,
            file,
        })
    }

    /// The variables that no command, hook or MCP server gets.
    pub(super) fn own_variables(&self) -> Vec<&'static str> {
        let of_postgres = POSTGRES_VARIABLES.into_iter().filter(|_| self.database.is_some());
        [TOKEN_VARIABLE, DATABASE_VARIABLE, oidc::SECRET_VARIABLE].into_iter().chain(of_postgres).collect()
    }

    /// Where the config's MCP servers run. In the workspace, `npx` and the like would run what a clone brought.
    pub(super) fn neutral_folder(&self) -> PathBuf {
        self.file.as_deref().and_then(Path::parent).unwrap_or(&self.folder).to_owned()
    }
}

impl File {
    fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || -> anyhow::Result<Self> {
            let text = read_text(path)?;
            let mut file = parse_yaml::<Option<Self>>(&text)?.unwrap_or_default();
            if let Some(entries) = &file.mcp_servers {
                file.mcp_entries = mcp::entries_in_yaml(entries, &text);
            }
            rules::normalise(file.deny()).map_err(|reason| anyhow!("permissions.deny: {reason}"))?;
            Ok(file)
        };
        read().map_err(|error| anyhow!("{}: {error}", path.display()))
    }

    fn read_trusted(path: &Path) -> anyhow::Result<Self> {
        let file = Self::read(path)?;
        let path = path.display();
        let named = file.models.iter().flatten().map(|(id, model)| (format!("models.{id}"), model));
        for (key, model) in file.model.iter().map(|model| ("model".to_owned(), model)).chain(named) {
            model.check().map_err(|reason| anyhow!("{path}: {key}: {reason}"))?;
        }
        if let Some(oidc) = &file.oidc {
            oidc.check().map_err(|reason| anyhow!("{path}: {reason}"))?;
        }
        let passed = file.sandbox.as_ref().and_then(|sandbox| sandbox.pass_env.as_ref());
        // The entry is not quoted back, as it may be a whole assignment with its secret.
        ensure!(
            passed.into_iter().flatten().all(|pattern| environment::is_pattern(pattern)),
            "{path}: sandbox.pass_env takes the names of variables, such as NPM_TOKEN or AWS_*, and no values."
        );
        let mut caches = file.sandbox.iter().flat_map(|sandbox| sandbox.writable.iter().flatten());
        let is_cache = |cache: &PathBuf| {
            expand_home(cache).is_absolute() && !expand_home("~".as_ref()).starts_with(expand_home(cache))
        };
        ensure!(
            caches.all(is_cache),
            "{path}: sandbox.writable takes whole paths of caches, such as ~/.cache/my-tool."
        );
        let is_pattern = |url: &String| {
            let rest = url.strip_prefix("https://*.").or(url.strip_prefix("http://*.")).unwrap_or_default();
            !rest.is_empty()
                && rest.trim_end_matches('/').chars().all(|c| c.is_ascii_alphanumeric() || ".-:".contains(c))
        };
        ensure!(
            file.preview.iter().flat_map(|preview| &preview.url).all(is_pattern),
            "{path}: preview.url must look like https://*.preview.example.org."
        );

        Ok(file)
    }

    fn deny(&self) -> &[String] {
        self.permissions.as_ref().and_then(|permissions| permissions.deny.as_deref()).unwrap_or_default()
    }
}

/// The deny rules of the file that a project may have brought.
pub(crate) fn deny_rules_in(root: &Path) -> Vec<String> {
    let file = root.join(CONFIG_FILE_NAME);
    if file.is_file() { Untrusted::read(&file).deny } else { Vec::new() }
}

/// Whether this can name a plugin, a server or a language.
pub(crate) fn is_id(id: &str) -> bool {
    (1..=40).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}
