//! Asking a model server what it offers, and how large a model's window is.

use crate::endpoint::{client_for, read_at_most};
use crate::{Endpoint, ModelError, list_of, text_of};
use serde_json::Value;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(10);
/// Ollama and LM Studio tell a window only once the model is loaded, so one try is too few.
const MAX_PROBES: u8 = 3;

impl Endpoint {
    pub async fn offered(&self) -> Result<Vec<String>, ModelError> {
        let listing = self.listing().await?;
        let ids = self.wire.listed(&listing).iter().filter_map(|model| model["id"].as_str());
        Ok(ids.map(str::to_owned).collect())
    }

    /// Whether a request made before [`Self::probe`] would be a worse one.
    pub fn needs_probe_first(&self) -> bool {
        self.wire.learns_first() && self.facts.lock().probes == 0
    }

    /// Learns what it can about the model, and fails silently: all of it is optional.
    pub async fn probe(&self) {
        {
            let mut facts = self.facts.lock();
            if facts.probes >= MAX_PROBES || (facts.probes > 0 && facts.window.is_some()) {
                return;
            }
            facts.probes += 1;
        }
        let listing = self.listing().await.unwrap_or_default();
        let models = self.wire.listed(&listing);
        // llama-server answers to any name, and lists the one model that it has.
        let only = models.first().filter(|model| models.len() == 1 && model["owned_by"] == "llamacpp");
        let named = models.iter().find(|model| model["id"] == self.name.as_str());
        let entry = named.or(only).unwrap_or(&Value::Null);
        let listed =
            [&entry["max_input_tokens"], &entry["context_length"], &entry["max_model_len"], &entry["meta"]["n_ctx"]];
        let mut window = listed.into_iter().find_map(Value::as_u64);
        if window.is_none() {
            window = self.wire.unlisted_window(self).await;
        }
        let mut facts = self.facts.lock();
        if facts.window.is_none() && self.context_window.is_none() {
            facts.window = window.filter(|&window| window > 0);
        }
        self.wire.learn(entry, &mut facts);
    }

    async fn listing(&self) -> Result<Value, ModelError> {
        self.get(&format!("{}{}", self.base_url, self.wire.listing_path())).await
    }

    async fn get(&self, url: &str) -> Result<Value, ModelError> {
        let request = self.request(reqwest::Method::GET, url)?.timeout(PATIENCE);
        let body = read_at_most(self.send(request, PATIENCE).await?, 20_000_000).await;
        serde_json::from_slice(&body).map_err(|_| ModelError::unreadable(&body))
    }
}

/// From the route that Gemini has beside the compatible one.
pub async fn gemini_window(endpoint: &Endpoint) -> Option<u64> {
    let native = endpoint.base_url.strip_suffix("/openai")?;
    let url = format!("{native}/models/{}", endpoint.name.trim_start_matches("models/"));
    let request = client_for(&url).ok()?.get(url).header("x-goog-api-key", endpoint.key.as_deref()?);
    let response = endpoint.send(request.timeout(PATIENCE), PATIENCE).await.ok()?;
    let model: Value = response.json().await.ok()?;
    model["inputTokenLimit"].as_u64()
}

/// From the routes that llama.cpp, Ollama and LM Studio have beside the compatible one.
pub async fn loaded_window(endpoint: &Endpoint) -> Option<u64> {
    let root = endpoint.base_url.strip_suffix("/v1")?;
    let get = async |path: &str| endpoint.get(&format!("{root}{path}")).await.unwrap_or_default();
    let (llama, ollama, studio) = tokio::join!(get("/props"), get("/api/ps"), get("/api/v1/models"));
    let is_ours = |name: &Value| text_of(name).trim_end_matches(":latest") == endpoint.name.trim_end_matches(":latest");

    let in_llama = llama["default_generation_settings"]["n_ctx"].as_u64();
    let running = list_of(&ollama["models"]).iter().find(|model| is_ours(&model["name"]));
    let in_ollama = running.and_then(|model| model["context_length"].as_u64());
    let mut instances = list_of(&studio["models"]).iter().flat_map(|model| list_of(&model["loaded_instances"]));
    let instance = instances.find(|instance| is_ours(&instance["id"]));
    let in_studio = instance.and_then(|instance| instance["config"]["context_length"].as_u64());
    in_llama.or(in_ollama).or(in_studio)
}
