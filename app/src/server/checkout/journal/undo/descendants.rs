//! A file that was moved and also edited is a new file with most of an old one's lines. While the old one cannot be
//! put back, the new one is the only place on disk that has them.

use super::super::turn_changes::{Steps, entry_of};
use super::plan::{Planned, stranded};
use crate::server::store::{Log, Result};
use std::collections::HashSet;
use support::digest;

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == b'\n').filter(|line| line.iter().any(u8::is_ascii_alphanumeric))
}

/// Digests of the lines of the files that cannot be put back.
pub struct Ancestry(HashSet<String>);

impl Ancestry {
    pub async fn load(log: &Log, all: &Steps, planned: &Planned, unticked: &[String]) -> Result<Self> {
        let mut known = HashSet::new();
        for version in stranded(all, planned, unticked) {
            if let Some(entry) = entry_of(log, version).await? {
                known.extend(lines(&entry.bytes).map(digest));
            }
        }
        Ok(Self(known))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a third or more of a file's lines come from those files.
    pub fn includes(&self, bytes: &[u8]) -> bool {
        let inherited = lines(bytes).filter(|line| self.0.contains(&digest(line))).count();
        inherited > 0 && 3 * inherited >= lines(bytes).count()
    }
}
