//! Which lines of which files the agent was shown, read back from its log.

use crate::server::files::Files;
use crate::server::store::Result;

use crate::server::attachments;
use protocol::{ATTACHMENTS_ROOT, EventBody, Shown};

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

/// Less than this could stand in a command's output by chance.
const MIN_PRINTED_CHARS: usize = 20;

#[derive(Debug, PartialEq)]
struct Line {
    text: String,
    /// Only its start was shown.
    is_cut: bool,
}

impl Line {
    fn whole(text: &str) -> Self {
        Self { text: text.to_owned(), is_cut: false }
    }
}

#[derive(Default)]
pub struct Record {
    /// Per path and number, the line as it was last shown, renumbered by the agent's own edits.
    lines: HashMap<String, BTreeMap<usize, Line>>,
    /// Each command with its output, which gives no numbers if it is one like `cat`.
    printed: Vec<(String, String)>,
    /// What commands printed as `path:line:text`. A compiler's messages look the same, so it counts only where
    /// it is the line.
    quoted: HashSet<(String, usize, String)>,
}

impl Record {
    /// Only as far as the files of these citations are concerned.
    pub async fn load(files: &Files, labels: &[String]) -> Result<Self> {
        let file_name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
        let mut names = Vec::new();
        for (cited, _) in labels.iter().filter_map(|label| label.rsplit_once(':')) {
            names.push(file_name(cited));
            // What was read through a link is recorded under the path that the link leads to.
            if let Ok(path) = files.workspace().resolve(cited) {
                names.push(file_name(path.shown()));
            }
        }
        let log = &files.log;
        let mut record = Self::default();
        for event in log.events_naming(&names).await? {
            match event.body {
                EventBody::ToolCompleted(completion) => {
                    for shown in completion.shown {
                        record.add_shown(shown, &completion.result);
                    }
                }
                EventBody::TurnStarted(message) | EventBody::TurnSteered { message, .. } => {
                    for attachment in message.attachments {
                        let path = format!("{ATTACHMENTS_ROOT}/{}", attachment.name);
                        let (_, text) = log.attachment(&attachment.id).await?;
                        for (number, line) in attachments::inline_lines(&attachment, &text) {
                            record.add(&path, number, Line::whole(line));
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(record)
    }

    fn add(&mut self, path: &str, number: usize, line: Line) {
        self.lines.entry(path.to_owned()).or_default().insert(number, line);
    }

    fn add_shown(&mut self, shown: Shown, result: &str) {
        match shown {
            Shown::Lines { path, first_line, starts } => {
                let line =
                    |start: usize| Line::whole(result.get(start..).and_then(|rest| rest.lines().next()).unwrap_or(""));
                self.lines.entry(path).or_default().extend((first_line..).zip(starts.into_iter().map(line)));
            }
            Shown::LineStart { path, line, start, end } => {
                if let Some(text) = result.get(start..end) {
                    self.add(&path, line, Line { text: text.to_owned(), is_cut: true });
                }
            }
            Shown::Written { path, text } => {
                self.lines.insert(path, (1..).zip(text.lines().map(Line::whole)).collect());
            }
            Shown::Edited { path, diff } => self.add_edit(&path, &diff),
            Shown::Output { command } => {
                for (path, number, text) in matches(result) {
                    self.quoted.insert((path.trim_start_matches("./").to_owned(), number, text.to_owned()));
                }
                self.printed.push((command, result.to_owned()));
            }
        }
    }

    /// The agent wrote the added lines, and knows where the others went.
    fn add_edit(&mut self, path: &str, diff: &str) {
        let mut old = self.lines.remove(path).unwrap_or_default().into_iter().peekable();
        let mut lines = BTreeMap::new();
        let mut old_number = 1;
        let mut new_number = 1;
        for line in diff.lines() {
            let (mark, text) = line.split_at(line.ceil_char_boundary(1));
            let hunk_start =
                line.strip_prefix("@@ -").and_then(|rest| rest.split([',', ' ']).next()?.parse::<usize>().ok());
            let kept = hunk_start.map_or(usize::from(mark == " "), |start| start.saturating_sub(old_number));
            while let Some((number, text)) = old.next_if(|(number, _)| *number < old_number + kept) {
                lines.extend((number >= old_number).then(|| (number - old_number + new_number, text)));
            }
            lines.extend((mark == "+").then(|| (new_number, Line::whole(text))));
            old_number += kept + usize::from(mark == "-");
            new_number += kept + usize::from(mark == "+");
        }
        lines.extend(
            old.filter(|(number, _)| *number >= old_number)
                .map(|(number, text)| (number - old_number + new_number, text)),
        );
        self.lines.insert(path.to_owned(), lines);
    }

    pub fn has(&self, path: &str) -> bool {
        self.lines.contains_key(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.lines.keys()
    }

    /// A line that was cut short counts as `now`, if that starts the same.
    pub fn line(&self, path: &str, number: usize, now: Option<&str>) -> Option<String> {
        if let Some(now) = now.filter(|now| self.quoted.contains(&(path.to_owned(), number, (*now).to_owned()))) {
            return Some(now.to_owned());
        }
        let seen = self.lines.get(path)?.get(&number)?;
        match now {
            Some(now) if seen.is_cut && now.starts_with(&seen.text) => Some(now.to_owned()),
            _ => Some(seen.text.clone()),
        }
    }

    /// Whether a command that names the file printed just these lines, bare or after their numbers.
    pub fn was_printed(&self, path: &str, lines: &[&str]) -> bool {
        // After a `cd`, a command names only the end of the path.
        let is_it = |word: &str| {
            !word.is_empty()
                && (Path::new(path).ends_with(word.trim_start_matches("./")) || Path::new(word).ends_with(path))
        };
        let names_it = |command: &str| {
            command
                .split(|c: char| c.is_whitespace() || "'\";|&<>".contains(c))
                .chain(command.split(['\'', '"']))
                .any(is_it)
        };
        let is_number = |head: &str| {
            head.trim_start().strip_suffix(['\t', ':', '-']).is_some_and(|number| number.parse::<usize>().is_ok())
        };
        let shows = |run: &[&str]| {
            run.iter()
                .zip(lines)
                .all(|(shown, line)| shown.strip_suffix(line).is_some_and(|head| head.is_empty() || is_number(head)))
        };
        lines.concat().trim().len() >= MIN_PRINTED_CHARS
            && self.printed.iter().any(|(command, output)| {
                names_it(command) && output.lines().collect::<Vec<_>>().windows(lines.len()).any(shows)
            })
    }
}

/// The lines of the form `path:number:text`.
fn matches(output: &str) -> impl Iterator<Item = (&str, usize, &str)> {
    output.lines().filter_map(|line| {
        line.match_indices(':').find_map(|(colon, _)| {
            let (number, text) = line[colon + 1..].split_once(':')?;
            Some((&line[..colon], number.parse().ok()?, text))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use workspace::text::diff;

    #[test]
    fn an_edit_renumbers_what_was_seen() {
        let old: String = (1..=30).map(|number| format!("line {number}\n")).collect();
        let new = old.replace("line 5\n", "five\nand more\n").replace("line 20\n", "");
        let mut record = Record::default();
        (1..).zip(old.lines()).for_each(|(number, line)| record.add("a", number, Line::whole(line)));
        record.add_edit("a", &diff(&old, &new));
        assert_eq!(record.lines["a"], (1..).zip(new.lines().map(Line::whole)).collect());
    }
}
