//! Asking a model server what it offers, and what it knows of a model: its window, its price and its cache.

use crate::http::{client_for, read_at_most, send};
use crate::{Endpoint, ModelError, cost, list_of, text_of};
use protocol::PRESETS;
use reqwest::Method;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(10);
/// LM Studio tells a window only once the model is loaded, so one try is too few.
const MAX_PROBES: u8 = 3;
/// Ollama may be started again with another window, and never says when a request is too large.
const OLLAMA_PROBED_EVERY: Duration = Duration::from_secs(60);
/// What Ollama gives a model on most machines.
const OLLAMA_WINDOW: u64 = 4096;

impl Endpoint {
    pub async fn offered(&self) -> Result<Vec<String>, ModelError> {
        let listing = self.listing().await?;
        let ids = self.wire.listed(&listing).iter().filter_map(|model| model["id"].as_str());
        Ok(ids.map(str::to_owned).collect())
    }

    /// Whether a request made before [`Self::probe`] would be a worse one.
    pub fn needs_probe_first(&self) -> bool {
        let facts = self.facts.lock();
        let is_outdated = facts.probed_at.is_none_or(|at| facts.is_ollama && at.elapsed() > OLLAMA_PROBED_EVERY);
        is_outdated && (facts.is_ollama || self.wire.learns_first(self))
    }

    /// Learns what it can about the model, and fails silently: all of it is optional.
    pub async fn probe(&self) {
        let (probing, probes) = {
            let facts = self.facts.lock();
            (facts.probing.clone(), facts.probes)
        };
        let _one_at_a_time = probing.lock().await;
        let known = self.facts.lock().clone();
        let knows_enough = probes >= MAX_PROBES || (probes > 0 && known.window.or(self.context_window).is_some());
        if known.probes != probes || (knows_enough && !self.needs_probe_first()) {
            return;
        }
        let (listing, at_gateway) = tokio::join!(self.listing(), self.at_litellm());
        let listing = listing.unwrap_or_default();
        let models = self.wire.listed(&listing);
        // llama-server answers to any name, and lists the one model that it has.
        let only = models.first().filter(|model| models.len() == 1 && model["owned_by"] == "llamacpp");
        let named = models.iter().find(|model| model["id"] == self.name.as_str());
        let entry = named.or(only).unwrap_or(&Value::Null);
        let listed =
            [&entry["max_input_tokens"], &entry["context_length"], &entry["max_model_len"], &entry["meta"]["n_ctx"]];
        let mut window =
            listed.into_iter().chain([&at_gateway["model_info"]["max_input_tokens"]]).find_map(Value::as_u64);
        if window.is_none() {
            window = self.wire.unlisted_window(self).await;
        }
        let mut facts = self.facts.lock();
        if facts.is_ollama || (facts.window.is_none() && self.context_window.is_none()) {
            facts.window = window.filter(|&window| window > 0);
        }
        facts.price = cost::listed(entry).or_else(|| cost::listed(&at_gateway)).or(facts.price);
        // A gateway may offer Claude under any name.
        let origins = [&entry["owned_by"], &at_gateway["litellm_params"]["model"], &at_gateway["model_info"]["key"]];
        facts.takes_cache_marks |= origins.iter().any(|own| *own == "anthropic" || text_of(own).contains("claude"));
        self.wire.learn(entry, &mut facts);
        facts.probes = facts.probes.saturating_add(1);
        facts.probed_at = Some(Instant::now());
    }

    async fn listing(&self) -> Result<Value, ModelError> {
        match self.wire.listing_path() {
            Some(path) => self.get(&format!("{}{path}", self.base_url)).await,
            None => Ok(Value::Null),
        }
    }

    /// The model's entry in the fuller list that LiteLLM has beside the compatible one.
    async fn at_litellm(&self) -> Value {
        let is_known = PRESETS.iter().any(|preset| preset.base_url == self.base_url) || self.wire.provider().is_local();
        if is_known || self.wire.listing_path().is_none() {
            return Value::Null;
        }
        let listing = self.get(&format!("{}/model/info", self.base_url)).await.unwrap_or_default();
        list_of(&listing["data"])
            .iter()
            .find(|model| model["model_name"] == self.name.as_str())
            .cloned()
            .unwrap_or_default()
    }

    async fn get(&self, url: &str) -> Result<Value, ModelError> {
        self.ask(Method::GET, url, None, PATIENCE).await
    }

    async fn ask(
        &self,
        method: Method,
        url: &str,
        json: Option<Value>,
        patience: Duration,
    ) -> Result<Value, ModelError> {
        let facts = self.facts.lock().clone();
        let response = self.call(method, url, json.map(|json| json.to_string().into()), &facts, patience).await?;
        let body = tokio::time::timeout(patience, read_at_most(response, 20_000_000)).await;
        let body = body.map_err(|_| ModelError::stalled(patience))?;
        serde_json::from_slice(&body).map_err(|_| ModelError::unreadable(&body))
    }
}

/// From the route that Gemini has beside the compatible one.
pub async fn gemini_window(endpoint: &Endpoint) -> Option<u64> {
    let native = endpoint.base_url.strip_suffix("/openai")?;
    let url = format!("{native}/models/{}", endpoint.name.trim_start_matches("models/"));
    let request = client_for(&url).ok()?.get(url).header("x-goog-api-key", endpoint.key.get().await.ok()??);
    let model: Value = send(request.timeout(PATIENCE), PATIENCE).await.ok()?.json().await.ok()?;
    model["inputTokenLimit"].as_u64()
}

/// From the routes that llama.cpp, Ollama and LM Studio have beside the compatible one.
pub async fn loaded_window(endpoint: &Endpoint) -> Option<u64> {
    let root = endpoint.base_url.strip_suffix("/v1")?;
    let get = async |path: &str| endpoint.get(&format!("{root}{path}")).await.unwrap_or_default();
    let (llama, ollama, studio) = tokio::join!(get("/props"), get("/api/ps"), get("/api/v1/models"));
    let mut instances = list_of(&studio["models"]).iter().flat_map(|model| list_of(&model["loaded_instances"]));
    let instance = instances.find(|instance| is_named(endpoint, &instance["id"]));
    let in_studio = instance.and_then(|instance| instance["config"]["context_length"].as_u64());
    let window = llama["default_generation_settings"]["n_ctx"].as_u64().or(in_studio);
    // Its cloud models run elsewhere, with their whole windows.
    if window.is_some() || !ollama["models"].is_array() || endpoint.name.ends_with("cloud") {
        return window;
    }
    endpoint.facts.lock().is_ollama = true;
    ollama_window(endpoint, root, &ollama).await
}

fn is_named(endpoint: &Endpoint, name: &Value) -> bool {
    text_of(name).trim_end_matches(":latest").eq_ignore_ascii_case(endpoint.name.trim_end_matches(":latest"))
}

/// Ollama chooses a window as it loads a model, and a request without a prompt has it do that.
async fn ollama_window(endpoint: &Endpoint, root: &str, running: &Value) -> Option<u64> {
    let window_in = |running: &Value| {
        list_of(&running["models"]).iter().find(|model| is_named(endpoint, &model["name"]))?["context_length"].as_u64()
    };
    if let Some(window) = window_in(running) {
        return Some(window);
    }
    let post = async |path: &str| {
        let model = json!({ "model": endpoint.name, "stream": false });
        endpoint.ask(Method::POST, &format!("{root}{path}"), Some(model), endpoint.patience).await.unwrap_or_default()
    };
    post("/api/generate").await;
    if let Some(window) = window_in(&endpoint.get(&format!("{root}/api/ps")).await.unwrap_or_default()) {
        return Some(window);
    }
    let shown = post("/api/show").await;
    let set =
        text_of(&shown["parameters"]).lines().find_map(|line| line.trim().strip_prefix("num_ctx")?.trim().parse().ok());
    set.or(shown.is_object().then_some(OLLAMA_WINDOW))
}
