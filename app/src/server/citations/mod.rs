//! Checking an answer's citations against what the agent saw, and later against the files.

mod check;
mod compare;
mod follow;
mod own_changes;
mod reflow;
mod renames;
mod seen;
mod sources;

pub use check::{Checker, unchecked_citations};
pub use compare::Comparer;
pub use follow::{Comparison, Extent, Place};
pub use sources::Sources;

use std::ops::Range;

const MAX_STORED_LINES: usize = 2000;

/// As many of them as there are.
fn lines_of(text: &str, lines: Range<usize>) -> Vec<&str> {
    text.lines().skip(lines.start).take(lines.len()).collect()
}
