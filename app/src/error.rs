//! The one error envelope.

use serde::{Deserialize, Serialize};
use std::fmt;

pub type Result<T, E = ApiError> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "ssr", derive(utoipa::ToSchema))]
pub struct ApiError {
    /// The HTTP status; 0 in the page when the server could not be reached.
    #[serde(skip)]
    pub status: u16,
    pub code: String,
    pub message: String,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "ssr", derive(utoipa::ToSchema))]
pub struct ErrorEnvelope {
    pub error: ApiError,
}

impl ApiError {
    pub fn new(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self { status, code: code.to_owned(), message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, "invalid_request", message)
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(413, "too_large", message)
    }

    pub fn conversation_not_found() -> Self {
        let message = "There is no such conversation. Check the link, or restore the conversation if it was deleted.";
        Self::new(404, "conversation_not_found", message)
    }

    /// Logs the cause, which may name paths or queries, and keeps it from the client.
    #[cfg(feature = "ssr")]
    pub fn internal(cause: impl fmt::Display) -> Self {
        tracing::error!("{cause:#}");
        Self::new(500, "internal", "The server hit an unexpected error. Its log has the cause; try again.")
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for ApiError {}
