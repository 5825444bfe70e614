//! What travels between the server and its clients. Events are also the stored format, so a field
//! may be added, with a default, but never renamed.

mod account;
mod api;
mod attachment;
mod audit;
mod budget;
mod call;
mod code;
mod envelope;
mod event;
mod extension;
mod guides;
mod history;
mod ids;
mod job;
pub mod limits;
mod model;
mod permission;
mod project;
mod provider;
mod review;
mod revisions;
mod route;
mod usage;
mod work;

pub use account::*;
pub use api::*;
pub use attachment::*;
pub use audit::*;
pub use budget::*;
pub use call::*;
pub use code::*;
pub use envelope::Envelope;
pub use event::*;
pub use extension::*;
pub use guides::*;
pub use history::*;
pub use ids::*;
pub use job::*;
pub use model::*;
pub use permission::*;
pub use project::*;
pub use provider::*;
pub use review::*;
pub use revisions::*;
pub use route::*;
pub use usage::*;
pub use work::*;

/// Milliseconds since the Unix epoch.
pub type Millis = i64;
