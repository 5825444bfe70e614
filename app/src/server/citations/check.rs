//! What a finished answer cites: which file each citation means, and the version of it that the agent saw.

use super::compare::Comparer;
use super::follow::Place;
use super::own_changes::OwnChanges;
use super::seen::{Record, Sighting};
use super::sources::{Source, Sources, Unavailable};
use super::{MAX_STORED_LINES, lines_of, renames};
use crate::citations::Mention;
use crate::markdown;
use crate::server::files::Files;
use crate::server::store::{Keeping, Result};
use approvals::Policy;
use protocol::*;
use std::collections::HashSet;
use std::ops::Range;
use support::digest;

const MAX_PER_ANSWER: usize = 300;
/// Of a larger file only the passage is kept, with its neighbours.
const MAX_KEPT_BYTES: usize = 5_000_000;
const NEIGHBOURS: usize = 3;

/// A notice, if an answer cites more than is checked.
pub fn unchecked_citations(answer: &str) -> Option<EventBody> {
    let cited = markdown::citations(answer).len();
    let text = format!("This answer has {cited} citations. Only the first {MAX_PER_ANSWER} are checked.");
    (cited > MAX_PER_ANSWER).then_some(EventBody::Notice { text })
}

pub struct Checker<'a> {
    comparer: Comparer<'a>,
    own_changes: OwnChanges,
    /// The digests of the versions that have been kept for this answer.
    kept: HashSet<String>,
    census: Option<Stored>,
}

impl<'a> Checker<'a> {
    pub fn new(files: &'a Files, policy: &'a Policy) -> Self {
        let comparer = Comparer::new(Sources::new(files, policy, true));
        Self { comparer, own_changes: OwnChanges::default(), kept: HashSet::new(), census: None }
    }

    /// The event for a finished answer, if it cites anything.
    pub async fn check(&mut self, message_id: &MessageId, answer: &str) -> Result<Option<EventBody>> {
        let mut labels = markdown::citations(answer);
        labels.truncate(MAX_PER_ANSWER);
        if labels.is_empty() {
            return Ok(None);
        }
        let mentions: Vec<Mention> = labels.iter().map(|label| Mention::of_label(label)).collect();
        let record = Record::load(self.comparer.sources.files, &mentions).await?;
        let mut citations = Vec::new();
        for (label, mention) in labels.iter().zip(&mentions) {
            let meanings = self.meanings(mention.path, &record).await?;
            if meanings.is_empty() && !mention.is_surely_a_file() {
                continue;
            }
            let (path, note) = match &meanings[..] {
                [only] => (only.clone(), None),
                [] => (mention.path.to_owned(), None),
                many => (mention.path.to_owned(), Some(format!("{} files have that name", many.len()))),
            };
            let source = self.comparer.sources.current(&path, record.has(&path)).await;
            let line_count = || source.as_ref().map_or(1, |source| source.text.lines().count().max(1));
            let (start_line, end_line) = mention.lines.unwrap_or_else(|| (1, line_count()));
            let seen = match start_line.checked_sub(1).filter(|start| end_line - start <= MAX_STORED_LINES) {
                Some(start) => self.passage(&record, &path, start..end_line, source).await?,
                None => None,
            };
            let citation = Citation {
                message_id: message_id.clone(),
                label: label.clone(),
                path,
                start_line,
                end_line,
                state: CitationState::Missing,
                note,
                renamed_from: None,
            };
            let mut checked = CheckedCitation { citation, seen };
            checked.citation.state = self.comparer.citation(&checked).await?.state;
            citations.push(checked);
        }
        Ok((!citations.is_empty()).then(|| EventBody::CitationsChecked { message_id: message_id.clone(), citations }))
    }

    /// The files that a cited path may mean: itself, or else those that end with it.
    async fn meanings(&mut self, cited: &str, seen: &Record) -> Result<Vec<String>> {
        let sources = &mut self.comparer.sources;
        let Ok(path) = sources.files.workspace().resolve(cited) else { return Ok(Vec::new()) };
        // In prose, a name with a space in it is cited by its last word.
        let ending = format!("/{}", cited.trim_start_matches("./"));
        let last_word = format!(" {cited}");
        let mut found: Vec<String> =
            seen.paths().filter(|path| path.ends_with(&ending) || path.ends_with(&last_word)).cloned().collect();
        let means_a_seen_one = !cited.contains('/') && found.len() == 1;
        if seen.has(path.shown()) || (!means_a_seen_one && sources.current(path.shown(), false).await.is_ok()) {
            return Ok(vec![path.shown().to_owned()]);
        }
        if found.is_empty() {
            found.extend(sources.workspace_paths().await.iter().filter(|path| path.ends_with(&ending)).cloned());
            let attached = sources.files.log.sent_attachment_names().await?;
            let attached = attached.into_iter().map(|name| format!("{ATTACHMENTS_ROOT}/{name}"));
            found.extend(attached.filter(|path| path.ends_with(&ending)));
            found.retain(|path| sources.may_view(path));
        }
        Ok(found)
    }

    /// The cited lines as the agent knows them, if it saw every one.
    async fn passage(
        &mut self,
        record: &Record,
        path: &str,
        cited: Range<usize>,
        source: Result<Source, Unavailable>,
    ) -> Result<Option<Passage>> {
        let source = source.ok();
        let now: Vec<&str> = source.iter().flat_map(|source| source.text.lines()).collect();
        let Some(sighting) = record.sighting(path, cited.clone(), &now) else { return Ok(None) };
        let as_seen = sighting.passage(NEIGHBOURS);
        // No more of a secret is stored than the agent was shown.
        let is_kept = |source: &&Source| source.withheld.is_none() && source.text.len() <= MAX_KEPT_BYTES;
        let Some(source) = source.as_ref().filter(is_kept) else { return Ok(Some(as_seen)) };
        if let Place::Intact(place) = sighting.find_in(source.text.clone()).await {
            return Ok(Some(self.keep(&source.text, place, as_seen).await?));
        }
        if let Some((text, place)) = self.after_own_changes(path, &sighting).await? {
            return Ok(Some(self.keep(&text, place, Passage::default()).await?));
        }
        // The file has changed under the agent. All that it saw around the passage tells that from its twins.
        if sighting.is_from_the_start() && sighting.line_count() > as_seen.lines.len() + 2 * NEIGHBOURS {
            return Ok(Some(self.keep(&sighting.text(), cited, as_seen).await?));
        }
        Ok(Some(as_seen))
    }

    async fn after_own_changes(&mut self, path: &str, sighting: &Sighting) -> Result<Option<(String, Range<usize>)>> {
        self.own_changes.follow(&mut self.comparer.sources, path, sighting).await
    }

    /// The passage goes into an event, which whoever reads the conversation gets. So its neighbours are only those of
    /// `as_seen`.
    async fn keep(&mut self, text: &str, place: Range<usize>, as_seen: Passage) -> Result<Passage> {
        let version = SeenVersion {
            digest: self.store(text.as_bytes()).await?.digest,
            start_line: place.start + 1,
            census: self.census().await?,
        };
        let lines = lines_of(text, place).into_iter().map(str::to_owned).collect();
        Ok(Passage { lines, version: Some(version), ..as_seen })
    }

    async fn census(&mut self) -> Result<Stored> {
        if let Some(census) = &self.census {
            return Ok(census.clone());
        }
        let census = renames::census(&self.comparer.sources.workspace_paths().await);
        let stored = self.store(&census).await?;
        Ok(self.census.insert(stored).clone())
    }

    async fn store(&mut self, bytes: &[u8]) -> Result<Stored> {
        let digest = digest(bytes);
        if self.kept.insert(digest.clone()) {
            let log = &self.comparer.sources.files.log;
            log.keep_versions(&[(digest.clone(), bytes.to_vec())], Keeping::WhileThereIsRoom).await?;
        }
        Ok(Stored { digest })
    }
}
