//! The pages that are no conversation.

mod deleted;
mod extensions;
mod mcp_servers;

pub use deleted::DeletedPage;
pub use extensions::ExtensionsPage;
