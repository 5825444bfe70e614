//! Which version of each file the model last saw, and how much of it.

use protocol::{SeenFile, SeenLines};
use std::collections::HashMap;

#[derive(Clone, Default)]
pub struct SeenFiles(HashMap<String, Version>);

#[derive(Clone, Default)]
struct Version {
    digest: String,
    /// In the order of their first lines.
    parts: Vec<SeenLines>,
}

impl SeenFiles {
    /// For what a summary stands for: the model no longer has those lines.
    pub fn by_digest(digests: HashMap<String, String>) -> Self {
        Self(digests.into_iter().map(|(path, digest)| (path, Version { digest, parts: Vec::new() })).collect())
    }

    pub fn note(&mut self, seen: SeenFile) {
        let knew_all = self.first_unread(&seen.path).is_none();
        let version = self.0.entry(seen.path).or_default();
        // A file that the model knew whole stays so through its own edit.
        if version.digest != seen.digest && (seen.lines.is_some() || !knew_all) {
            version.parts.clear();
        }
        version.digest = seen.digest;
        version.parts.extend(seen.lines);
        version.parts.sort_by_key(|part| part.first);
    }

    pub fn digest(&self, path: &str) -> Option<&str> {
        self.0.get(path).map(|version| version.digest.as_str())
    }

    /// `None` once every line has been read.
    pub fn first_unread(&self, path: &str) -> Option<usize> {
        let mut unread = 1;
        for part in self.0.get(path).iter().flat_map(|version| &version.parts) {
            if part.first <= unread {
                unread = unread.max(part.next?);
            }
        }
        Some(unread)
    }
}
