//! Connecting and choosing models.

use crate::{Price, Provider, WireFormat};
use serde::{Deserialize, Serialize};

/// How hard a model thinks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    /// For a conversation, its model's. For a model, whatever its provider does.
    #[default]
    Default,
    None,
    Low,
    Medium,
    High,
    Max,
}

impl Effort {
    pub const LABELS: [(Self, &str); 6] = [
        (Self::Default, "Default effort"),
        (Self::None, "No thinking"),
        (Self::Low, "Low effort"),
        (Self::Medium, "Medium effort"),
        (Self::High, "High effort"),
        (Self::Max, "Max effort"),
    ];

    pub fn is_default(&self) -> bool {
        *self == Self::Default
    }
}

/// A model as a page may see it: never with its key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ModelInfo {
    pub id: String,
    pub provider: Provider,
    pub base_url: String,
    pub name: String,
    pub context_window: Option<u64>,
    pub api_key_env: Option<String>,
    pub effort: Effort,
    pub price: Option<Price>,
    pub has_key: bool,
    /// From codumentor.yaml, so not editable in the page.
    pub locked: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ModelList {
    /// The first is the default.
    pub models: Vec<ModelInfo>,
    /// The presets' key variables that are set in the server's environment.
    pub env_keys: Vec<String>,
    pub formats: Vec<WireFormat>,
}

/// The set-up form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct ModelParams {
    /// The saved model that this edits. Its key is kept if none is given and the address is the same.
    pub id: Option<String>,
    pub provider: Provider,
    pub base_url: String,
    pub name: String,
    pub api_key: Option<String>,
    pub api_key_env: Option<String>,
    pub context_window: Option<u64>,
    pub effort: Effort,
    pub price: Option<Price>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct OfferedModels {
    pub names: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ConnectionTest {
    pub millis: u64,
    pub context_window: Option<u64>,
}

pub struct Preset {
    pub label: &'static str,
    pub provider: Provider,
    pub base_url: &'static str,
    pub key_env: Option<&'static str>,
}

const fn preset(label: &'static str, provider: Provider, url: &'static str, key_env: Option<&'static str>) -> Preset {
    Preset { label, provider, base_url: url, key_env }
}

pub static PRESETS: [Preset; 10] = [
    preset("Run a model on this machine", Provider::LOCAL, "", None),
    preset("Ollama", Provider::OPENAI_COMPATIBLE, "http://127.0.0.1:11434/v1", None),
    preset("LM Studio", Provider::OPENAI_COMPATIBLE, "http://127.0.0.1:1234/v1", None),
    preset("llama.cpp", Provider::OPENAI_COMPATIBLE, "http://127.0.0.1:8080/v1", None),
    preset("Anthropic", Provider::ANTHROPIC, "https://api.anthropic.com/v1", Some("ANTHROPIC_API_KEY")),
    preset("OpenAI", Provider::OPENAI, "https://api.openai.com/v1", Some("OPENAI_API_KEY")),
    preset("OpenRouter", Provider::OPENAI_COMPATIBLE, "https://openrouter.ai/api/v1", Some("OPENROUTER_API_KEY")),
    preset(
        "Gemini",
        Provider::OPENAI_COMPATIBLE,
        "https://generativelanguage.googleapis.com/v1beta/openai",
        Some("GEMINI_API_KEY"),
    ),
    preset("DeepSeek", Provider::OPENAI_COMPATIBLE, "https://api.deepseek.com/v1", Some("DEEPSEEK_API_KEY")),
    preset("Any URL", Provider::OPENAI_COMPATIBLE, "", None),
];

/// As `owner/repository/file.gguf` on huggingface.co. docs/models.md gives the reasons.
pub const DEFAULT_LOCAL_MODEL: &str = "unsloth/Qwen3.5-4B-GGUF/Qwen3.5-4B-Q4_K_M.gguf";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct LocalStatus {
    pub has_server: bool,
    pub total_bytes: u64,
    pub bytes: u64,
    pub state: DownloadState,
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum DownloadState {
    Absent,
    Downloading,
    Ready,
}
