//! What route handlers and server functions share: the running app, who is calling, and what they may see.

pub mod access;
mod assets;
mod code_search;
mod error;
pub mod extract;
pub mod previews;
pub mod privacy;
mod records;
mod session;
mod streams;
mod views;

pub use assets::{Asset, Assets};
pub use error::{file_not_found, route_not_found};
pub use extract::memory_text;

use crate::server::App;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use streams::Streams;

pub type Shared = axum::extract::State<Arc<Site>>;

pub struct Site {
    pub app: Arc<App>,
    pub assets: Assets,
    /// Tells servers on one host apart.
    pub instance: String,
    /// Answers since the start, by the first digit of their status.
    pub responses: [AtomicU64; 6],
    pub streams: Streams,
    pub previews: previews::Previews,
    owner_token_digest: String,
}

impl Site {
    pub fn new(app: Arc<App>, assets: Assets, owner_token: &str) -> Self {
        support::note_secret(owner_token);
        Self {
            instance: app.data.instance(),
            responses: Default::default(),
            streams: Streams::default(),
            previews: previews::Previews::new(app.preview_url.as_deref()),
            owner_token_digest: support::digest(owner_token),

            app,
            assets,
        }
    }
}
