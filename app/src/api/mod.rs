//! The operations that the page calls.

mod error;

pub use error::{ApiError, ErrorEnvelope};
