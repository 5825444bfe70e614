//! Ranked search of a project's files, with no model. One [`Index`] serves all of a project's checkouts: it holds the
//! passages of each version of a file once, and a view says which versions a checkout has now. Everything here blocks.

mod definitions;
mod disk;
mod entries;
mod index;
mod indexing;
mod passages;
mod ranking;
mod store;
mod view;
mod words;

pub use definitions::{Definition, definitions, is_code};
pub use index::{Hit, Index, Progress, Request};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Disk(#[from] std::io::Error),
    #[error(transparent)]
    Library(#[from] tantivy::TantivyError),
    #[error("its files are damaged")]
    Damaged,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
