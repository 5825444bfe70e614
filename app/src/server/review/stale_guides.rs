//! The guides that a conversation's changes have made stale.

use super::Reviewer;
use super::files::text_of;
use crate::server::guides::with_files;
use crate::server::projects::Result;
use crate::server::store::Log;
use guides::{FOLDER, Guide};
use protocol::{FileQuery, GuideCitation, Review, StaleGuide};
use support::blocking;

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
        for (citations, guide) in checked {
            let mut broken = Vec::new();
            for citation in citations.into_iter().filter(|own| own.is_stale()) {
                if self.has_broken(log, review, &guide, &citation).await {
                    broken.push(citation);
                }
            }
            if !broken.is_empty() {
                stale.push(StaleGuide { path: guide.path, citations: broken });
            }
        }
        Ok(stale)
    }

    async fn has_broken(&self, log: &Log, review: &Review, guide: &Guide, citation: &GuideCitation) -> bool {
        let cited = citation.label.rsplit_once(':').map_or("", |(path, _)| path);
        let mut changed = review.files.iter().map(|file| file.old_path.as_ref().unwrap_or(&file.path));
        let Some(path) = changed.find(|path| *path == cited || **path == citation.path) else { return false };
        // Fingerprints that the conversation has made itself may be of lines that only it had.
        if review.files.iter().any(|file| file.path == guide.path && file.status == protocol::FileStatus::Added) {
            return true;
        }
        let query = FileQuery { path: path.clone(), old_path: None, base: review.base.clone() };
        let earlier = self.earlier(log, &query).await.ok().and_then(|entry| text_of(entry.as_ref()));
        earlier.is_some_and(|earlier| guide.held_in(&citation.label, &earlier))
    }
}
