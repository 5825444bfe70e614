//! Checking an answer's citations against what the agent saw, and later against the files.

mod seen;

use super::files::Files;
use super::store::Result;
use crate::citations::{CONTEXT_LINES, locate};
use crate::markdown;
use approvals::Policy;
use protocol::*;
use std::collections::HashMap;
use std::sync::Arc;
use support::blocking;
use workspace::text::TextFile;

const MAX_PER_ANSWER: usize = 300;
const MAX_STORED_LINES: usize = 2000;

/// A notice, if an answer cites more than is checked.
pub fn unchecked_citations(answer: &str) -> Option<EventBody> {
    if crate::citations::find(answer).len() <= MAX_PER_ANSWER {
        return None;
    }
    let cited = markdown::citations(answer).len();
    let text = format!("This answer has {cited} citations. Only the first {MAX_PER_ANSWER} are checked.");
    (cited > MAX_PER_ANSWER).then_some(EventBody::Notice { text })
}

/// Reads each file once, as the rules allow.
pub struct Checker<'a> {
    files: &'a Files,
    policy: &'a Policy,
    texts: HashMap<String, Result<Arc<str>, Option<String>>>,
}

impl<'a> Checker<'a> {
    pub fn new(files: &'a Files, policy: &'a Policy) -> Self {
        Self { files, policy, texts: HashMap::new() }
    }

    /// The error is a note, or none if the file is simply not there.
    async fn text(&mut self, path: &str) -> Result<Arc<str>, Option<String>> {
        if !self.texts.contains_key(path) {
            let read = async {
                let path = self.files.workspace().resolve(path).map_err(|_| None)?;
                self.policy.may_view(&path).map_err(Some)?;
                let bytes = self.files.read(&path).await.map_err(Some)?.ok_or(None)?;
                TextFile::decode(&bytes).map(|file| file.text().into()).ok_or(Some("It is a binary file".to_owned()))
            };
            let text = read.await;
            self.texts.insert(path.to_owned(), text);
        }
        self.texts[path].clone()
    }

    /// The files that a cited path may mean: itself, or else those that end with it.
    async fn meanings(&mut self, cited: &str, seen: &seen::Record) -> Result<Vec<String>> {
        let workspace = self.files.workspace();
        let Ok(path) = workspace.resolve(cited) else { return Ok(Vec::new()) };
        // In prose, a name with a space in it is cited by its last word.
        let ending = format!("/{}", cited.trim_start_matches("./"));
        let last_word = format!(" {cited}");
        let mut found: Vec<String> =
            seen.paths().filter(|path| path.ends_with(&ending) || path.ends_with(&last_word)).cloned().collect();
        let means_a_seen_one = !cited.contains('/') && found.len() == 1;
        if seen.has(path.shown()) || (!means_a_seen_one && self.text(path.shown()).await.is_ok()) {
            return Ok(vec![path.shown().to_owned()]);
        }
        if found.is_empty() {
            let listed = workspace.clone();
            let on_disk = blocking(move || listed.paths()).await;
            found.extend(on_disk.iter().filter(|path| path.ends_with(&ending)).cloned());
            let attached = self.files.log.sent_attachment_names().await?;
            let attached = attached.into_iter().map(|name| format!("{ATTACHMENTS_ROOT}/{name}"));
            found.extend(attached.filter(|path| path.ends_with(&ending)));
            found.retain(|path| workspace.resolve(path).is_ok_and(|path| self.policy.may_view(&path).is_ok()));
        }
        Ok(found)
    }

    /// The event for a finished answer, if it cites anything.
    pub async fn check(&mut self, message_id: &MessageId, answer: &str) -> Result<Option<EventBody>> {
        let mut labels = markdown::citations(answer);
        labels.truncate(MAX_PER_ANSWER);
        if labels.is_empty() {
            return Ok(None);
        }
        let record = seen::Record::load(self.files, &labels).await?;
        let mut citations = Vec::new();
        for label in &labels {
            let Some(mention) = crate::citations::find_in_code(label).pop() else { continue };
            let meanings = self.meanings(mention.path, &record).await?;
            if meanings.is_empty() && !mention.is_surely_a_file() {
                continue;
            }
            let (path, note) = match &meanings[..] {
                [only] => (only.clone(), None),
                [] => (mention.path.to_owned(), None),
                many => (mention.path.to_owned(), Some(format!("{} files have that name", many.len()))),
            };
            let start_line = mention.start_line;
            let end_line = mention.end_line;
            let text = self.text(&path).await.unwrap_or_default();
            let seen = passage(&record, &path, start_line, end_line, &text.lines().collect::<Vec<_>>());
            let citation = Citation {
                message_id: message_id.clone(),
                label: label.clone(),
                path,
                start_line,
                end_line,
                state: CitationState::Missing,
                note,
            };
            let mut checked = CheckedCitation { citation, seen };
            checked.citation.state = self.compare(&checked).await.citation.state;
            citations.push(checked);
        }
        Ok((!citations.is_empty()).then(|| EventBody::CitationsChecked { message_id: message_id.clone(), citations }))
    }

    /// A citation against its file as it is now.
    pub async fn compare(&mut self, checked: &CheckedCitation) -> CitationDetail {
        let mut citation = checked.citation.clone();
        let text = match self.text(&citation.path).await {
            Ok(text) => text,
            Err(note) => {
                let then = checked.seen.as_ref().filter(|_| note.is_none()).map(|seen| seen.lines.join("\n"));
                return CitationDetail {
                    citation: Citation {
                        state: CitationState::Missing,
                        note: citation.note.clone().or(note),
                        ..citation
                    },
                    then,
                    now: None,
                };
            }
        };
        let lines: Vec<&str> = text.lines().collect();
        if let Some(seen) = &checked.seen {
            (citation.state, citation.start_line) = locate(seen, citation.start_line, &lines);
            citation.end_line = (citation.start_line + seen.lines.len() - 1).min(lines.len().max(1));
        } else if citation.start_line == 0 || citation.end_line > lines.len() {
            citation.state = CitationState::Missing;
            citation.note = Some(format!("The file has {}", support::counted(lines.len(), "line")));
        } else {
            citation.state = CitationState::Unread;
        }
        let now = lines
            .get(citation.start_line.wrapping_sub(1)..citation.end_line)
            .map(|lines| lines[..lines.len().min(MAX_STORED_LINES)].join("\n"));
        CitationDetail { citation, then: checked.seen.as_ref().map(|seen| seen.lines.join("\n")), now }
    }
}

/// The cited lines as the agent saw them, if it saw every one.
fn passage(record: &seen::Record, path: &str, start_line: usize, end_line: usize, now: &[&str]) -> Option<Passage> {
    let start = start_line.checked_sub(1).filter(|start| end_line - start <= MAX_STORED_LINES)?;
    let owned = |lines: &[&str]| lines.iter().map(|&line| line.to_owned()).collect::<Vec<_>>();
    let in_place = now.get(start..end_line);
    let numbered = (start_line..=end_line)
        .map(|number| record.line(path, number, now.get(number - 1).copied()))
        .collect::<Option<Vec<_>>>();
    let lines = numbered.or_else(|| in_place.filter(|lines| record.was_printed(path, lines)).map(owned))?;
    let before = start_line.saturating_sub(CONTEXT_LINES).max(1)..start_line;
    let neighbour = |number: usize| match in_place {
        Some(in_place) if in_place == lines => now.get(number - 1).map(|&line| line.to_owned()),
        _ => record.line(path, number, None),
    };
    let mut before: Vec<String> = before.rev().map_while(neighbour).collect();
    before.reverse();
    Some(Passage { before, after: (end_line + 1..).take(CONTEXT_LINES).map_while(neighbour).collect(), lines })
}
