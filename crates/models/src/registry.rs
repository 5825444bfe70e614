//! The models that can be chosen: those of codumentor.yaml, then those saved from the page.

use super::Endpoint;
use super::config::{ModelConfig, variable};
use super::endpoint::Facts;
use super::key::{Key, KeyCommand};
use super::local::Local;
use super::wires::WIRES;
use parking_lot::Mutex;
use process::Helper;
use protocol::{Failure, ModelInfo, ModelList, ModelParams, PRESETS, Price, Provider, WireFormat};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use support::write_private;

const MAX_SAVED: usize = 100;
const MAX_RESTORABLE: usize = 10;

/// Why a model from the set-up form was not saved or opened.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("{0}")]
    Invalid(String),
    #[error("At most {MAX_SAVED} models can be saved. Remove one first.")]
    TooMany,
    #[error("{} is damaged ({cause}). Mend it or remove it.", file.display())]
    Damaged { file: PathBuf, cause: serde_json::Error },
    #[error("{} cannot be read ({cause}), so it was left as it is. Check its permissions.", file.display())]
    Unreadable { file: PathBuf, cause: std::io::Error },
    #[error("{}", .0.message)]
    Unusable(Failure),
    #[error(transparent)]
    Unwritable(#[from] std::io::Error),
}

type Result<T, E = SetupError> = std::result::Result<T, E>;

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    id: String,
    model: ModelConfig,
    api_key: Option<String>,
}

/// Provider, address and name.
type ModelKey = (Provider, String, String);

pub struct Models {
    configured: Vec<Entry>,
    /// Read at each use, as the servers of other workspaces share it.
    file: PathBuf,
    /// Holds the id of the default model, if the owner has chosen one.
    default_file: PathBuf,
    saving: Mutex<()>,
    /// The latest that were removed, each with its place in the list, in case that is undone.
    removed: Mutex<Vec<(usize, Entry)>>,
    facts: Mutex<HashMap<ModelKey, Arc<Mutex<Facts>>>>,
    /// By their scripts.
    key_commands: Mutex<HashMap<String, Arc<KeyCommand>>>,
    helper: Helper,
    /// The id of the model for titles, summaries and memories, if the owner has named one.
    side_model: Option<String>,
    pub local: Local,
}

/// A check names a key of codumentor.yaml, and the form has a label for each.
fn in_form_words(reason: String) -> SetupError {
    let labels = [
        ("base_url ", "The address "),
        ("name ", "The model's name "),
        ("provider ", "The format "),
        ("price ", "The price "),
    ];
    let labelled = labels.into_iter().find_map(|(key, label)| Some(label.to_owned() + reason.strip_prefix(key)?));
    SetupError::Invalid(labelled.unwrap_or(reason))
}

impl Entry {
    fn key(&self) -> Option<String> {
        // The usual variable goes only to the provider that it is for.
        let usual =
            PRESETS.iter().find(|preset| preset.base_url == self.model.base_url()).and_then(|preset| preset.key_env);
        self.api_key.clone().or_else(|| variable(self.model.api_key_env.as_deref().or(usual)?))
    }
}

impl Models {
    pub fn new(configured: Vec<(String, ModelConfig)>, folder: &Path, helper: Helper) -> Self {
        let configured = configured.into_iter().map(|(id, model)| Entry { id, model, api_key: None }).collect();
        let file = folder.join("models.json");
        let local = Local::new(folder.join("models"), helper.clone());
        Self {
            configured,
            file,
            default_file: folder.join("default-model"),
            removed: Mutex::default(),
            saving: Mutex::default(),
            facts: Mutex::default(),
            key_commands: Mutex::default(),
            side_model: None,
            helper,
            local,
        }
    }

    pub fn with_side_model(self, side_model: Option<String>) -> Self {
        Self { side_model, ..self }
    }

    fn saved(&self) -> Result<Vec<Entry>> {
        let bytes = match std::fs::read(&self.file) {
            Ok(bytes) => bytes,
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
            Err(cause) => return Err(SetupError::Unreadable { file: self.file.clone(), cause }),
        };
        serde_json::from_slice(&bytes).map_err(|cause| SetupError::Damaged { file: self.file.clone(), cause })
    }

    fn entries(&self) -> Vec<Entry> {
        let saved = self.saved().inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default();
        let is_shadowed = |entry: &Entry| self.configured.iter().any(|own| own.id == entry.id);
        let mut entries: Vec<Entry> =
            self.configured.iter().cloned().chain(saved.into_iter().filter(|entry| !is_shadowed(entry))).collect();
        let default = std::fs::read_to_string(&self.default_file).unwrap_or_default();
        entries.sort_by_key(|entry| entry.id != default);
        entries
    }

    pub fn list(&self) -> ModelList {
        let info = |entry: Entry| ModelInfo {
            has_key: entry.key().is_some() || entry.model.api_key_command.is_some(),
            effort: entry.model.effort,
            price: entry.model.price,
            locked: self.configured.iter().any(|own| own.id == entry.id),
            base_url: entry.model.shown_url(),
            context_window: entry.model.context_window.map(u64::from),
            provider: entry.model.provider,
            api_key_env: entry.model.api_key_env,
            name: entry.model.name,
            id: entry.id,
        };
        let env_keys = PRESETS.iter().filter_map(|preset| preset.key_env).filter(|name| variable(name).is_some());
        let remote = WIRES.iter().filter(|wire| !wire.provider().is_local());
        let formats = remote.map(|wire| WireFormat { provider: wire.provider(), label: wire.label().to_owned() });
        ModelList {
            formats: formats.collect(),
            models: self.entries().into_iter().map(info).collect(),
            env_keys: env_keys.map(str::to_owned).collect(),
        }
    }

    pub fn key_variables(&self) -> impl Iterator<Item = String> {
        let usual = PRESETS.iter().filter_map(|preset| preset.key_env).map(str::to_owned);
        self.entries().into_iter().flat_map(|entry| entry.model.variables()).chain(usual)
    }

    fn chosen(&self, id: Option<&str>) -> Result<Entry, Failure> {
        let mut entries = self.entries().into_iter();
        let gone = |id| format!("The model {id} is no longer set up. Choose another in the composer.");
        let missing = || id.map_or_else(|| "No model is set up yet. Connect one in Settings.".to_owned(), gone);
        entries.find(|entry| id.is_none_or(|id| entry.id == id)).ok_or_else(|| Failure::error("no_model", missing()))
    }

    pub fn has(&self, id: &str) -> bool {
        self.chosen(Some(id)).is_ok()
    }

    pub fn window(&self, id: Option<&str>) -> Option<u64> {
        self.chosen(id).ok()?.model.context_window.map(u64::from)
    }

    /// Whether [`Self::open`] will have to start a local model.
    pub fn needs_loading(&self, id: Option<&str>) -> bool {
        self.chosen(id).is_ok_and(|entry| entry.model.provider.is_local() && !self.local.is_running(&entry.model))
    }

    /// The model with this id, or the default one.
    pub async fn open(&self, id: Option<&str>) -> Result<Endpoint, Failure> {
        self.endpoint(self.chosen(id)?).await
    }

    /// The id that the owner has named for side jobs, while such a model is set up.
    pub fn side_model(&self) -> Option<&str> {
        self.side_model.as_deref().filter(|side| self.has(side))
    }

    /// For a side job of a conversation that has the model `id`.
    pub async fn open_for_side_job(&self, id: Option<&str>) -> Result<Endpoint, Failure> {
        self.open(self.side_model().or(id)).await
    }

    /// The tools that some model's server does not take, each with that model's name.
    pub fn refused_tools(&self) -> Vec<(String, String)> {
        let mut refused = Vec::new();
        for ((.., name), facts) in self.facts.lock().iter() {
            refused.extend(facts.lock().left_out.iter().map(|tool| (tool.clone(), name.clone())));
        }
        refused
    }

    /// The model that a form describes, saved or not.
    pub async fn open_form(&self, params: &ModelParams) -> Result<Endpoint> {
        let entry = self.entry_of(params)?;
        self.endpoint(entry).await.map_err(SetupError::Unusable)
    }

    async fn endpoint(&self, entry: Entry) -> Result<Endpoint, Failure> {
        let mut key = match &entry.model.api_key_command {
            Some(script) => {
                let new = || Arc::new(KeyCommand::new(script.clone(), self.helper.clone()));
                Key::Printed(self.key_commands.lock().entry(script.clone()).or_insert_with(new).clone())
            }
            None => entry.key().map_or(Key::None, Key::Fixed),
        };
        let model = entry.model;
        if matches!(key, Key::None)
            && let Some(name) = &model.api_key_env
        {
            let message = format!(
                "The variable {name}, which should hold the API key, is not set. Set it and restart Codumentor."
            );
            return Err(Failure::error("wrong_key", message));
        }
        let mut base_url = model.base_url();
        if model.provider.is_local() {
            let server = self.local.serve(&model).await.map_err(|reason| Failure::error("local_model", reason))?;
            base_url = server.base_url;
            key = Key::Fixed(server.key);
        }
        let free = Price { input: 0.0, cached_input: None, cache_write: None, output: 0.0 };
        Ok(Endpoint {
            additions: model.additions(variable).map_err(|reason| Failure::error("wrong_key", reason))?,
            price: model.price.or(model.provider.is_local().then_some(free)),
            effort: model.effort,
            cache_marks: model.cache_marks,
            wire: model.wire().map_err(|reason| Failure::error("no_model", reason))?,
            facts: self.facts.lock().entry((model.provider, base_url.clone(), model.name.clone())).or_default().clone(),
            context_window: model.context_window.map(u64::from),
            max_output_tokens: model.max_output_tokens.map(u64::from),
            reply_cap: None,
            patience: Duration::from_secs(model.idle_timeout_s.map_or(300, u32::from).into()),
            id: entry.id,
            name: model.name,
            base_url,
            key,
        })
    }

    fn entry_of(&self, params: &ModelParams) -> Result<Entry> {
        let edited = self.saved()?.into_iter().find(|entry| Some(&entry.id) == params.id.as_ref());
        let mut model = ModelConfig {
            effort: params.effort,
            price: params.price,
            provider: params.provider.clone(),
            base_url: Some(params.base_url.trim().to_owned()),
            name: params.name.trim().to_owned(),
            api_key_env: params.api_key_env.clone(),
            context_window: params.context_window.and_then(NonZeroU64::new),
            ..ModelConfig::default()
        };
        // The form is shown dots for the values in a query.
        if let Some(old) = edited.as_ref().filter(|old| old.model.shown_url() == params.base_url.trim()) {
            model.base_url.clone_from(&old.model.base_url);
        }
        model.check_address().map_err(in_form_words)?;
        if model.base_url.as_ref().is_some_and(|url| url.contains("=...") || url.contains("${")) {
            let remedy = "Type the values in the address's query. Variables work only in codumentor.yaml.";
            return Err(SetupError::Invalid(remedy.to_owned()));
        }
        if !model.api_key_env.iter().all(|name| PRESETS.iter().any(|preset| preset.key_env == Some(name))) {
            return Err(SetupError::Invalid(
                "Only a provider's usual key variable can be chosen here. Name others in codumentor.yaml.".to_owned(),
            ));
        }
        let typed = params.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty());
        if typed.is_some_and(|key| key.len() > 4000 || !key.chars().all(|c| c.is_ascii_graphic())) {
            return Err(SetupError::Invalid(
                "The key holds a space or a character that no key has. Copy it again.".to_owned(),
            ));
        }
        // A kept key never follows a changed address, which would hand it to whoever edits the form.
        let same_entry = edited.filter(|entry| entry.model.base_url() == model.base_url());
        let kept = same_entry.and_then(|entry| entry.api_key).filter(|_| model.api_key_env.is_none());
        Ok(Entry { id: model.label(), api_key: typed.map(str::to_owned).or(kept), model })
    }

    /// Adds or changes a model. A new one becomes the default, unless one was chosen or codumentor.yaml has one.
    pub fn save(&self, params: &ModelParams) -> Result<()> {
        let mut entry = self.entry_of(params)?;
        entry.model.check().map_err(in_form_words)?;
        let mut id = String::new();
        self.change(|saved| {
            let edited = saved.iter().position(|own| Some(&own.id) == params.id.as_ref());
            let old = edited.map(|position| saved.remove(position));
            let is_taken = |id: &String| self.configured.iter().chain(&*saved).any(|own| own.id == *id);
            let numbered = (2..).map(|number| format!("{} ({number})", entry.id));
            let kept_id = old.filter(|old| old.model.name == entry.model.name).map(|old| old.id);
            let mut candidates = kept_id.into_iter().chain([entry.id.clone()]).chain(numbered);
            entry.id = candidates.find(|id| !is_taken(id)).unwrap_or_default();
            id.clone_from(&entry.id);
            saved.insert(edited.unwrap_or(0), entry);
        })?;
        // The choice follows an edit, and does not pass to another model with a removed one's id.
        match std::fs::read_to_string(&self.default_file) {
            Ok(default) if params.id.as_ref() == Some(&default) => self.choose_default(&id),
            Ok(default) if default == id => Ok(std::fs::remove_file(&self.default_file)?),
            _ => Ok(()),
        }
    }

    pub fn remove(&self, id: &str) -> Result<()> {
        self.change(|saved| {
            let Some(position) = saved.iter().position(|entry| entry.id == id) else { return };
            let mut removed = self.removed.lock();
            removed.insert(0, (position, saved.remove(position)));
            removed.truncate(MAX_RESTORABLE);
        })
    }

    /// Brings back a removed model with its key, as long as the server has not been restarted.
    pub fn restore(&self, id: &str) -> Result<()> {
        let found = self.removed.lock().iter().find(|(_, entry)| entry.id == id).cloned();
        let gone = || SetupError::Invalid(format!("{id} can no longer be brought back. Add it again."));
        let (position, entry) = found.ok_or_else(gone)?;
        if self.chosen(Some(id)).is_ok_and(|own| own.model.base_url != entry.model.base_url) {
            return Err(SetupError::Invalid(format!("Another model is called {id} now. Remove that one first.")));
        }
        self.change(|saved| {
            if saved.iter().all(|own| own.id != id) {
                saved.insert(position.min(saved.len()), entry);
            }
        })
    }

    pub fn choose_default(&self, id: &str) -> Result<()> {
        self.chosen(Some(id))
            .map_err(|_| SetupError::Invalid(format!("No model is called {id}. List them to see their ids.")))?;
        Ok(write_private(&self.default_file, id.as_bytes())?)
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Entry>)) -> Result<()> {
        let _one_at_a_time = self.saving.lock();
        let mut saved = self.saved()?;
        change(&mut saved);
        self.facts.lock().clear();
        if saved.len() > MAX_SAVED {
            return Err(SetupError::TooMany);
        }
        let json = serde_json::to_vec_pretty(&saved).map_err(std::io::Error::from)?;
        Ok(write_private(&self.file, &json)?)
    }
}
