//! Which wire format a model speaks. The server's registry knows them all; the page knows those of its presets.

use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::fmt;

/// The name of a wire format, as `provider` has it in the config.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema), schema(value_type = String))]
#[serde(transparent)]
pub struct Provider(Cow<'static, str>);

impl Provider {
    /// Chat Completions.
    pub const OPENAI_COMPATIBLE: Self = Self::named("openai-compatible");
    /// The Responses API.
    pub const OPENAI: Self = Self::named("openai");
    pub const ANTHROPIC: Self = Self::named("anthropic");
    /// A llama-server that Codumentor runs.
    pub const LOCAL: Self = Self::named("local");

    pub const fn named(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }

    pub fn is_local(&self) -> bool {
        *self == Self::LOCAL
    }
}

impl Default for Provider {
    fn default() -> Self {
        Self::OPENAI_COMPATIBLE
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// A wire format that the set-up form offers for any address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct WireFormat {
    pub provider: Provider,
    pub label: String,
}
