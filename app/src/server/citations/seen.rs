//! Which lines of which files the agent was shown, read back from the transcript.

use crate::server::files::Files;
use crate::server::tools::{SHORTENED, SKIPPED};
use crate::server::{Result, attachments};
use protocol::{ATTACHMENTS_ROOT, ToolStatus};

use crate::transcript::{ItemBody, ToolCall};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

/// Less than this could stand in a command's output by chance.
const MIN_PRINTED_CHARS: usize = 20;

#[derive(Default)]
pub struct Record {
    /// Per path and number, the line as it was last shown, renumbered by the agent's own edits.
    lines: HashMap<String, BTreeMap<usize, String>>,
    /// Each command with its output, which gives no numbers if it is one like `cat`.
    printed: Vec<(String, String)>,
    /// What commands printed as `path:line:text`. A compiler's messages look the same, so it counts only where it is the line.
    quoted: HashSet<(String, usize, String)>,
}

impl Record {
    /// Only as far as the files of these citations are concerned.
    pub async fn load(files: Files<'_>, labels: &[String]) -> Result<Self> {
        let name = |label: &String| Some(label.rsplit_once(':')?.0.rsplit('/').next()?.to_owned());
        let names: Vec<String> = labels.iter().filter_map(name).collect();
        let (store, key, mut record) = (&files.app.store, files.conversation.key, Self::default());
        for item in store.items_naming(key, &names).await? {
            match item.body {
                ItemBody::Tool(call) if call.status == Some(ToolStatus::Success) => record.add_call(*call),
                ItemBody::User { attachments, .. } => {
                    for attachment in attachments {
                        let (path, text) = (
                            format!("{ATTACHMENTS_ROOT}/{}", attachment.name),
                            store.attachment(key, &attachment.id).await?.1,
                        );
                        attachments::inline_lines(&attachment, &text)
                            .for_each(|(number, line)| record.add(&path, number, line));
                    }
                }
                _ => {}
            }
        }
        Ok(record)
    }

    fn add(&mut self, path: &str, number: usize, line: &str) {
        if !line.starts_with(SKIPPED) {
            self.lines.entry(path.trim_start_matches("./").to_owned()).or_default().insert(number, line.to_owned());
        }
    }

    fn add_call(&mut self, call: ToolCall) {
        let path = call.file.as_deref().unwrap_or_default();
        match call.name.as_str() {
            "Read" => {
                let numbered = call.output.lines().filter_map(|line| line.split_once('\t'));
                numbered
                    .filter_map(|(number, line)| Some((number.parse().ok()?, line)))
                    .for_each(|(number, line)| self.add(path, number, line));
            }
            "Write" => {
                let lines = call.arguments["content"].as_str().unwrap_or_default().lines().map(str::to_owned);
                self.lines.insert(path.to_owned(), (1..).zip(lines).collect());
            }
            "Edit" => self.add_edit(path, call.diff.as_deref().unwrap_or_default()),
            "Outline" => {
                let mut path = "";
                for line in call.output.lines() {
                    match line
                        .split_once('\t')
                        .and_then(|(range, text)| Some((range.split('-').next()?.parse().ok()?, text)))
                    {
                        Some((number, text)) => self.add(path, number, text),
                        None => path = line,
                    }
                }
            }
            "Grep" => matches(&call.output).for_each(|(path, number, text)| self.add(path, number, text)),
            "Shell" => {
                self.quoted.extend(
                    matches(&call.output).map(|(path, number, text)| {
                        (path.trim_start_matches("./").to_owned(), number, text.to_owned())
                    }),
                );
                self.printed.push((call.arguments["command"].as_str().unwrap_or_default().to_owned(), call.output));
            }
            _ => {}
        }
    }

    /// The agent wrote the added lines, and knows where the others went.
    fn add_edit(&mut self, path: &str, diff: &str) {
        let mut old = self.lines.remove(path).unwrap_or_default().into_iter().peekable();
        let (mut lines, mut old_number, mut new_number) = (BTreeMap::new(), 1, 1);
        for line in diff.lines() {
            let (mark, text) = line.split_at(line.ceil_char_boundary(1));
            let hunk_start =
                line.strip_prefix("@@ -").and_then(|rest| rest.split([',', ' ']).next()?.parse::<usize>().ok());
            let kept = hunk_start.map_or(usize::from(mark == " "), |start| start.saturating_sub(old_number));
            while let Some((number, text)) = old.next_if(|(number, _)| *number < old_number + kept) {
                lines.extend((number >= old_number).then(|| (number - old_number + new_number, text)));
            }
            lines.extend((mark == "+").then(|| (new_number, text.to_owned())));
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
        let whole = seen.rsplit_once(SHORTENED).and_then(|(start, _)| now.filter(|now| now.starts_with(start)));
        Some(whole.unwrap_or(seen).to_owned())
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
        (1..).zip(old.lines()).for_each(|(number, line)| record.add("a", number, line));
        record.add_edit("a", &diff(&old, &new));
        assert_eq!(record.lines["a"], (1..).zip(new.lines().map(String::from)).collect());
    }
}
