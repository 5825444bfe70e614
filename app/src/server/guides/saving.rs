//! An answer as a new guide.

use super::linking::{self, Target};
use super::with_files;
use crate::citations::Mention;
use approvals::Policy;
use guides::{FOLDER, Files, Guide, MAX_GUIDE_BYTES, Place, Recording};
use protocol::{Citation, CitationState, GuideSummary};
use workspace::Workspace;

const MAX_TITLE_CHARS: usize = 80;
const MAX_NAME_CHARS: usize = 50;
const MAX_NAMESAKES: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    #[error("The answer is over 1 MB, which is too long for a guide. Ask for a shorter one.")]
    TooLong,
    #[error("The rules do not let you write and read {0}. They are in Settings.")]
    Denied(String),
    #[error("{0} cannot be written: {1}.")]
    Unwritable(String, std::io::Error),
}

/// `citations` are the answer's, as they stand now. Nothing is overwritten, and saving twice makes one file.
pub fn save(
    workspace: &Workspace,
    policy: &Policy,
    question: &str,
    answer: &str,
    citations: &[Citation],
) -> Result<GuideSummary, SaveError> {
    let text = titled(question, answer);
    let name = file_name(&Guide::parse("guide", &text).title);
    let paths = (1..=MAX_NAMESAKES).map(|count| match count {
        1 => format!("{FOLDER}/{name}.md"),
        _ => format!("{FOLDER}/{name}-{count}.md"),
    });
    with_files(workspace, policy, |files| {
        let guide = as_guide(&format!("{FOLDER}/{name}.md"), &text, citations, files);
        let source = guide.source();
        if source.len() as u64 > MAX_GUIDE_BYTES {
            return Err(SaveError::TooLong);
        }
        for path in paths {
            let failure = |error| SaveError::Unwritable(path.clone(), error);
            let file = workspace.resolve(&path).map_err(failure)?;
            // A link in the folder's place would lead the file, and its links, somewhere else.
            if file.shown() != path || !policy.may_restore(&file) || policy.may_view(&file).is_err() {
                return Err(SaveError::Denied(path));
            }
            match file.entry().map_err(failure)? {
                Some(entry) if entry.bytes != source.as_bytes() => continue,
                Some(_) => {}
                None => file.write(source.as_bytes()).map_err(failure)?,
            }
            return Ok(GuideSummary::of(&path, &guide.title, &guide.check(files)));
        }
        Err(SaveError::Unwritable(guide.path, std::io::ErrorKind::AlreadyExists.into()))
    })
}

fn as_guide(path: &str, text: &str, citations: &[Citation], files: &mut Files) -> Guide {
    // What has changed since the answer gets a link and no fingerprint, so that the guide says so from the start.
    let mut changed = Vec::new();
    let linked = linking::with_links(text, path, |label| {
        let citation = citations.iter().find(|own| own.label == label && own.state != CitationState::Missing)?;
        files.line_count(&citation.path).filter(|_| !citation.path.starts_with('/'))?;
        if Mention::of_label(label).lines.is_none() {
            return Some(Target::File(citation.path.clone()));
        }
        let place = Place { path: citation.path.clone(), first: citation.start_line.max(1), last: citation.end_line };
        if citation.state == CitationState::Changed {
            changed.push(place.clone());
        }
        Some(Target::Lines(place))
    });
    Guide::parse(path, &linked).recorded(Recording::New { except: &changed }, files)
}

/// Under the question, unless it has a title of its own.
fn titled(question: &str, answer: &str) -> String {
    let answer = answer.trim().replace("\r\n", "\n");
    if answer.starts_with("# ") {
        return answer;
    }
    let first_line = question.trim().lines().next().unwrap_or("Guide");
    let first_sentence = first_line.split_inclusive(". ").next().unwrap_or_default().trim_end_matches([' ', '.']);
    let title: String = first_sentence.chars().take(MAX_TITLE_CHARS).collect();
    format!("# {}\n\n{answer}", title.replace('<', "\\<"))
}

fn file_name(title: &str) -> String {
    let short: String = title.to_lowercase().chars().take(MAX_NAME_CHARS).collect();
    let mut words: Vec<&str> = short.split(|sign: char| !sign.is_alphanumeric()).collect();
    // The last may have been cut.
    if title.chars().count() > MAX_NAME_CHARS && words.len() > 1 {
        words.pop();
    }
    words.retain(|word| !word.is_empty());
    if words.is_empty() { "guide".to_owned() } else { words.join("-") }
}
