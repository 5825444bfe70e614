//! Guides: Markdown files whose links to lines of code can be checked in any clone. A comment at a guide's end holds a
//! fingerprint of each cited passage, so the check needs no store, no history and no model. Everything here blocks.

mod files;
mod fingerprint;
mod follow;
mod guide;
mod lines;
mod place;
mod record;

pub use files::Files;
pub use guide::{Guide, Link};
pub use place::Place;
pub use record::text_of;

/// Within the workspace.
pub const FOLDER: &str = "docs/guides";
pub const MAX_GUIDE_BYTES: u64 = 1_000_000;

/// Whether a file would be a guide, by its path in the workspace.
pub fn is_in_folder(path: &str) -> bool {
    let name = path.strip_prefix(FOLDER).and_then(|rest| rest.strip_prefix('/'));
    name.is_some_and(|name| name.to_ascii_lowercase().ends_with(".md"))
}

#[cfg(test)]
mod tests;
