//! An answer as a new guide.

use super::linking::{self, Target};
use super::with_files;
use crate::citations::Mention;
use approvals::Policy;
use guides::{FOLDER, Files, Guide, MAX_GUIDE_BYTES, Place};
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
    // What the agent never saw, or has changed since, gets no fingerprint, so that the guide says so from the start.
    let mut doubtful = Vec::new();
    let linked = linking::with_links(text, path, |label| {
        let citation = citations.iter().find(|own| own.label == label)?;
        let is_gone = citation.state == CitationState::Missing;
        let is_within = !citation.path.starts_with('/') && !citation.path.contains("..");
        if !is_within || (!is_gone && files.line_count(&citation.path).is_none()) {
            return None;
        }
        let Some((first, last)) = Mention::of_label(label).lines else {
            return (!is_gone).then(|| Target::File(citation.path.clone()));
        };
        // Where most of a passage has gone, the rest says less than the numbers that the answer gave.
        let is_followed =
            !is_gone && 2 * (citation.end_line + 1).saturating_sub(citation.start_line) > last.abs_diff(first);
        let (first, last) = if is_followed { (citation.start_line, citation.end_line) } else { (first, last) };
        let place = Place { path: citation.path.clone(), first: first.max(1), last: last.max(1) };
        if citation.state.is_doubtful() {
            doubtful.push(place.clone());
        }
        Some(Target::Lines(place))
    });
    Guide::parse(path, &linked).recorded(|place| !doubtful.contains(place), files)
}

/// Under the question, unless it has a title of its own.
fn titled(question: &str, answer: &str) -> String {
    let answer = answer.trim().replace("\r\n", "\n");
    // A line may lead up to it, such as "Here it is."
    let (lead, rest) = answer.split_once('\n').unwrap_or_default();
    if answer.starts_with("# ") {
        return answer;
    }
    if rest.trim_start().starts_with("# ") && !lead.starts_with(['`', '~']) {
        let (title, body) = rest.trim_start().split_once('\n').unwrap_or((rest.trim_start(), ""));
        return format!("{title}\n\n{lead}\n\n{}", body.trim_start());
    }
    let first_line = question.trim().lines().next().unwrap_or("Guide");
    let end = [". ", "? "].iter().filter_map(|end| first_line.find(end)).min().map_or(first_line.len(), |at| at + 1);
    let sentence = first_line[..end].trim_end_matches('.');
    let mut title: String = sentence.chars().take(MAX_TITLE_CHARS).collect();
    if title.len() < sentence.len() {
        title = title.rsplit_once(' ').map_or(title.as_str(), |(words, _)| words).to_owned() + "…";
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_title_is_the_answers_or_the_first_sentence_of_the_question() {
        assert_eq!(titled("Why? Cite it.", "So."), "# Why?\n\nSo.");
        assert_eq!(titled("Write it.", "Here it is.\n\n# Overview\nText"), "# Overview\n\nHere it is.\n\nText");
        assert_eq!(titled(&"seventeen ".repeat(9), "So."), format!("# {}…\n\nSo.", ["seventeen"; 8].join(" ")));
    }
}
