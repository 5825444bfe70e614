//! Plugins as a page sees them, and memories.

use super::{ConversationId, MemoryId, Millis, TurnId};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const SDK_VERSION: &str = "1.0";
pub const AGENTIC_MEMORY: &str = "agentic_memory";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ExtensionList {
    pub extensions: Vec<Extension>,
    pub sdk_version: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Extension {
    pub plugin_id: String,
    pub name: String,
    pub version: String,
    pub description: String,
    pub event_types: Vec<String>,
    pub ui: Option<ExtensionUi>,
    pub ui_enabled: bool,
    pub enabled: bool,
    pub built_in: bool,
    /// Those that the model is offered.
    pub tools: Vec<String>,
    pub servers: Vec<McpServer>,
    pub last_error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct McpServer {
    /// As it stands in its tools' names.
    pub name: String,
    pub is_starting: bool,
    pub wants_sign_in: bool,
    pub is_signed_in: bool,
    /// All that it has.
    pub tools: Vec<McpTool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct McpTool {
    /// For the model, and for rules.
    pub name: String,
    /// On its server.
    pub own_name: String,
    pub enabled: bool,
    /// Why it is not offered although it is on.
    pub left_out: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct SignInParams {
    /// The whole address of `/ui/mcp/SERVER/signed-in`, as the browser reaches it.
    pub redirect_uri: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct SignInResponse {
    /// Where to send the browser.
    pub url: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct ExtensionUi {
    pub bundle_url: String,
    pub sdk_version: String,
    pub custom_elements: Vec<String>,
    pub placements: Vec<String>,
    pub markdown_renderers: Vec<MarkdownRenderer>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct MarkdownRenderer {
    pub language: String,
    pub element: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ExtensionParams {
    pub enabled: bool,
    /// Switches this tool alone.
    pub tool: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct PluginEvent {
    /// `plugin.<plugin_id>.<name>`
    #[serde(rename = "type")]
    pub event_type: String,
    pub data: Map<String, Value>,
}

impl PluginEvent {
    pub fn plugin_id(&self) -> &str {
        self.event_type.split('.').nth(1).unwrap_or_default()
    }

    pub fn status(&self) -> &str {
        self.data.get("status").and_then(Value::as_str).unwrap_or("pending")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Notation {
    Mermaid,
    Dot,
    Math,
    InlineMath,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Figure {
    pub notation: Notation,
    pub source: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct RenderParams {
    pub figures: Vec<Figure>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Rendered {
    /// SVG for a diagram, to be shown as an image; MathML for maths.
    Markup(String),
    Error(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct RenderResponse {
    pub figures: Vec<Rendered>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Memory {
    pub id: MemoryId,
    pub text: String,
    /// A preference of the user's, and not a fact about the repository.
    pub is_preference: bool,
    pub conversation_id: ConversationId,
    pub turn_id: TurnId,
    pub at: Millis,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct MemoryList {
    pub memories: Vec<Memory>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct MemoryParams {
    pub text: String,
}

impl ExtensionUi {
    /// The same major version, and no later minor one.
    pub fn is_compatible(&self) -> bool {
        let parts = |version: &str| {
            let mut parts = version.trim().split('.').map(|part| part.parse::<u32>().ok());
            parts.next().flatten().zip(parts.next().unwrap_or(Some(0)))
        };
        parts(&self.sdk_version)
            .zip(parts(SDK_VERSION))
            .is_some_and(|(wanted, own)| wanted.0 == own.0 && wanted.1 <= own.1)
    }
}
