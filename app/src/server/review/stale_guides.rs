//! The guides that a conversation's changes have made stale.

use super::Reviewer;
use super::files::text_of;
use crate::server::guides::with_files;
use crate::server::projects::Result;
use crate::server::store::Log;
use guides::{FOLDER, Guide};
use protocol::{FileQuery, FileStatus, GuideCitation, Review, StaleGuide};
use std::collections::HashMap;
use std::path::Path;
use support::blocking;

/// Reading the earlier version of a file takes git.
const MAX_SUSPECTS: usize = 20;

impl Reviewer {
    /// What was stale before is not its doing, and is left out.
    pub(super) async fn stale_guides(&self, log: &Log, review: &Review) -> Result<Vec<StaleGuide>> {
        let checkout = self.checkouts.of(log);
        if review.files.is_empty() || !checkout.workspace().root().join(FOLDER).is_dir() {
            return Ok(Vec::new());
        }
        let policy = self.policy(&checkout, log).await?;
        let check = move || {
            with_files(checkout.workspace(), &policy, |files| {
                let guides = files.guides();
                guides.into_iter().map(|guide| (guide.check(files), guide)).collect()
            })
        };
        let checked: Vec<(Vec<GuideCitation>, Guide)> = blocking(check).await;
        let mut stale = Vec::new();
        let mut earlier = HashMap::new();
        for (citations, guide) in checked {
            let mut broken = Vec::new();
            for citation in citations.into_iter().filter(|own| own.is_stale()) {
                if self.has_broken(log, review, &guide, &citation, &mut earlier).await {
                    broken.push(citation);
                }
            }
            if !broken.is_empty() {
                stale.push(StaleGuide { path: guide.path, citations: broken });
            }
        }
        Ok(stale)
    }

    /// `earlier` keeps the files as they were before the changes.
    async fn has_broken(
        &self,
        log: &Log,
        review: &Review,
        guide: &Guide,
        citation: &GuideCitation,
        earlier: &mut HashMap<String, String>,
    ) -> bool {
        let cited = citation.label.rsplit_once(':').map_or("", |(path, _)| path);
        let changed: Vec<&String> = review.files.iter().map(|own| own.old_path.as_ref().unwrap_or(&own.path)).collect();
        let is_cited = |path: &&String| *path == cited || **path == citation.path;
        // Fingerprints that the conversation has made itself may be of lines that only it had.
        if review.files.iter().any(|file| file.path == guide.path && file.status == FileStatus::Added) {
            return changed.iter().any(is_cited);
        }
        // The code may have left the cited file earlier, with nobody renumbering the link.
        let (mut suspects, others): (Vec<&String>, Vec<&String>) = changed.into_iter().partition(is_cited);
        suspects.extend(others.into_iter().filter(|path| Path::new(path).extension() == Path::new(cited).extension()));
        for path in suspects.into_iter().take(MAX_SUSPECTS) {
            if !earlier.contains_key(path) {
                let query = FileQuery { path: path.clone(), old_path: None, base: review.base.clone() };
                let text = self.earlier(log, &query).await.ok().and_then(|entry| text_of(entry.as_ref()));
                earlier.insert(path.clone(), text.unwrap_or_default());
            }
            if guide.held_in(&citation.label, &earlier[path]) {
                return true;
            }
        }
        false
    }
}
