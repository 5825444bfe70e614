//! A citation against its file as it is now.

use super::follow::{Comparison, Extent, Place};
use super::sources::{Source, Sources, Unavailable};
use super::{MAX_STORED_LINES, lines_of};
use crate::server::store::Result;
use protocol::{CheckedCitation, Citation, CitationDetail, CitationState, Passage};
use std::collections::HashMap;
use support::{blocking, counted};
use workspace::diff::unified_at;

/// Makes each diff of two versions once.
pub struct Comparer<'a> {
    pub sources: Sources<'a>,
    comparisons: HashMap<(String, String), Comparison>,
}

impl<'a> Comparer<'a> {
    pub fn new(sources: Sources<'a>) -> Self {
        Self { sources, comparisons: HashMap::new() }
    }

    /// The citation's state and place.
    pub async fn citation(&mut self, checked: &CheckedCitation) -> Result<Citation> {
        Ok(self.judge(checked).await?.citation)
    }

    /// The same with its lines, as far as the viewer may see them.
    pub async fn detail(&mut self, checked: &CheckedCitation) -> Result<CitationDetail> {
        let Judged { citation, lines } = self.judge(checked).await?;
        let then = checked.seen.as_ref().map(|seen| seen.lines.join("\n"));
        let mut detail = CitationDetail { citation, then: None, now: None, diff: None };
        match lines {
            Lines::Withheld => {}
            Lines::Gone => detail.then = then,
            Lines::At(source, place) => {
                let now = lines_of(&source.text, place.start..place.end.min(place.start + MAX_STORED_LINES));
                if let Some(seen) = checked.seen.as_ref().filter(|_| detail.citation.state == CitationState::Changed) {
                    let then: Vec<&str> = seen.lines.iter().map(String::as_str).collect();
                    detail.diff = Some(unified_at(&then, checked.citation.start_line, &now, place.start + 1));
                }
                detail.then = then;
                detail.now = Some(now.join("\n"));
            }
        }
        Ok(detail)
    }

    async fn judge(&mut self, checked: &CheckedCitation) -> Result<Judged> {
        let mut citation = checked.citation.clone();
        let source = match self.source(&mut citation, checked.seen.as_ref()).await? {
            Ok(source) => source,
            Err(why) => return Ok(unavailable(citation, why)),
        };
        let line_count = source.text.lines().count();
        let Some(seen) = &checked.seen else { return Ok(unseen(citation, source, line_count)) };
        let (state, place) = match self.follow(seen, citation.start_line, &source).await? {
            Place::Intact(place) if place.start + 1 == citation.start_line && citation.renamed_from.is_none() => {
                (CitationState::Unchanged, place)
            }
            Place::Intact(place) => (CitationState::Moved, place),
            Place::Changed(place) => (CitationState::Changed, place),
        };
        citation.state = state;
        citation.start_line = (place.start + 1).min(line_count.max(1));
        citation.end_line = place.end.max(citation.start_line);
        citation.note = source.withheld.as_ref().map(|reason| format!("{reason}, so its lines are not shown"));
        if state == CitationState::Changed && lines_of(&source.text, place.clone()) == seen.lines {
            citation.note =
                Some("These lines read the same, but those around them do not, so they may be other code".into());
        }
        let lines = if source.withheld.is_some() { Lines::Withheld } else { Lines::At(source, place) };
        Ok(Judged { citation, lines })
    }

    /// The cited file, whose new name the citation gets if it has one.
    async fn source(&mut self, citation: &mut Citation, seen: Option<&Passage>) -> Result<Result<Source, Unavailable>> {
        let found = self.sources.current(&citation.path, seen.is_some()).await;
        let version = seen.and_then(|seen| seen.version.as_ref());
        if let Err(Unavailable::Absent) = found
            && let Some(version) = version
            && let Some(name) = self.sources.new_name(&citation.path, &version.digest, &version.census).await?
        {
            citation.renamed_from = Some(std::mem::replace(&mut citation.path, name));
            return Ok(self.sources.current(&citation.path, true).await);
        }
        Ok(found)
    }

    /// Where the version is not kept, the passage's few neighbours stand in for it.
    pub async fn follow(&mut self, seen: &Passage, cited_line: usize, now: &Source) -> Result<Place> {
        if let Some(version) = &seen.version {
            let passage = version.start_line - 1..version.start_line - 1 + seen.lines.len();
            if version.digest == now.digest {
                return Ok(Place::Intact(passage));
            }
            let key = (version.digest.clone(), now.digest.clone());
            if !self.comparisons.contains_key(&key)
                && let Some(old) = self.sources.kept(&version.digest).await?
            {
                let new = now.text.clone();
                self.comparisons.insert(key.clone(), blocking(move || Comparison::new(old, Extent::Whole, new)).await);
            }
            if let Some(comparison) = self.comparisons.get(&key) {
                return Ok(comparison.follow(passage));
            }
        }
        let start = seen.version.as_ref().map_or(cited_line, |version| version.start_line).saturating_sub(1);
        let all: Vec<&str> = seen.before.iter().chain(&seen.lines).chain(&seen.after).map(String::as_str).collect();
        let first_line = start.saturating_sub(seen.before.len());
        if lines_of(&now.text, first_line..first_line + all.len()) == all {
            return Ok(Place::Intact(start..start + seen.lines.len()));
        }
        let old = all.join("\n") + "\n";
        let new = now.text.clone();
        let passage = seen.before.len()..seen.before.len() + seen.lines.len();
        Ok(blocking(move || Comparison::new(old.into(), Extent::Part { first_line }, new).follow(passage)).await)
    }
}

struct Judged {
    citation: Citation,
    lines: Lines,
}

enum Lines {
    Withheld,
    Gone,
    At(Source, std::ops::Range<usize>),
}

fn unavailable(mut citation: Citation, why: Unavailable) -> Judged {
    citation.state = CitationState::Missing;
    let reason = match why {
        Unavailable::Absent => return Judged { citation, lines: Lines::Gone },
        Unavailable::Refused(reason) => reason,
        Unavailable::OutOfReach(reason) => {
            citation.state = CitationState::Unchecked;
            reason
        }
    };
    citation.note.get_or_insert(reason);
    Judged { citation, lines: Lines::Withheld }
}

fn unseen(mut citation: Citation, source: Source, line_count: usize) -> Judged {
    if citation.start_line == 0 || citation.end_line > line_count {
        citation.state = CitationState::Missing;
        citation.note = Some(format!("The file has {}", counted(line_count, "line")));
        return Judged { citation, lines: Lines::Gone };
    }
    citation.state = CitationState::Unread;
    let lines = Lines::At(source, citation.start_line - 1..citation.end_line);
    Judged { citation, lines }
}
