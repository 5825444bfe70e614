//! Which lines of which files the agent was shown, read back from its log.

use super::follow::{Comparison, Extent, Place};
use super::lines_of;
use crate::citations::Mention;
use crate::server::attachments;
use crate::server::files::Files;
use crate::server::store::Result;
use protocol::{ATTACHMENTS_ROOT, EventBody, Passage, Shown};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use support::blocking;

/// Less than this could stand in a command's output by chance.
const MIN_PRINTED_CHARS: usize = 20;

#[derive(Debug, PartialEq)]
struct Line {
    text: String,
    /// Only its start was shown.
    is_cut: bool,
    /// Of the event that showed it, or that last renumbered it.
    seq: i64,
}

impl Line {
    fn whole(text: &str, seq: i64) -> Self {
        Self { text: text.to_owned(), is_cut: false, seq }
    }
}

/// A passage that the agent saw, among all the lines next to it that it saw too.
pub struct Sighting {
    /// The line of the file that they start at, counted from 0.
    first_line: usize,
    lines: Vec<String>,
    /// Its place among those.
    passage: Range<usize>,
    /// When the oldest of the passage's lines was shown.
    pub seq: i64,
}

impl Sighting {
    pub fn is_from_the_start(&self) -> bool {
        self.first_line == 0
    }

    pub fn line_count(&self) -> usize {
        self.lines.len()
    }

    pub fn text(&self) -> String {
        self.lines.join("\n") + "\n"
    }

    pub fn passage(&self, neighbours: usize) -> Passage {
        Passage {
            before: self.lines[self.passage.start.saturating_sub(neighbours)..self.passage.start].to_vec(),
            lines: self.lines[self.passage.clone()].to_vec(),
            after: self.lines[self.passage.end..].iter().take(neighbours).cloned().collect(),
            version: None,
        }
    }

    pub async fn find_in(&self, text: Arc<str>) -> Place {
        let first_line = self.first_line;
        let passage = self.passage.clone();
        if lines_of(&text, first_line..first_line + self.lines.len()) == self.lines {
            return Place::Intact(first_line + passage.start..first_line + passage.end);
        }
        let seen = self.text().into();
        blocking(move || Comparison::new(seen, Extent::Part { first_line }, text).follow(passage)).await
    }
}

/// A line that a command printed after a number.
struct Quote {
    /// If it stood before the number.
    path: Option<String>,
    /// Which of the outputs has it.
    output: usize,
}

struct Output {
    command: String,
    text: String,
    seq: i64,
}

#[derive(Default)]
pub struct Record {
    /// Per path and number, the line as it was last shown, renumbered by the agent's own edits.
    lines: HashMap<String, BTreeMap<usize, Line>>,
    /// Per path, the lines whose numbers a later sighting gave to others, each with that number.
    displaced: HashMap<String, Vec<(usize, String)>>,
    /// What commands printed, which has no numbers if it is one like `cat`.
    printed: Vec<Output>,
    /// By their numbers and texts. A compiler's messages look the same, so each counts only where it is the line.
    quoted: HashMap<(usize, String), Vec<Quote>>,
}

impl Record {
    /// Only as far as the files of these citations are concerned.
    pub async fn load(files: &Files, mentions: &[Mention<'_>]) -> Result<Self> {
        let file_name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
        let mut names = Vec::new();
        for cited in mentions.iter().map(|mention| mention.path) {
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
                        record.add_shown(shown, &completion.result, event.seq);
                    }
                }
                EventBody::TurnStarted(message) | EventBody::TurnSteered { message, .. } => {
                    for attachment in message.attachments {
                        let path = format!("{ATTACHMENTS_ROOT}/{}", attachment.name);
                        let (_, text) = log.attachment(&attachment.id).await?;
                        for (number, line) in attachments::inline_lines(&attachment, &text) {
                            record.add(&path, number, Line::whole(line, event.seq));
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(record)
    }

    fn add(&mut self, path: &str, number: usize, line: Line) {
        if let Some(earlier) = self.lines.entry(path.to_owned()).or_default().insert(number, line) {
            self.displaced.entry(path.to_owned()).or_default().push((number, earlier.text));
        }
    }

    fn add_shown(&mut self, shown: Shown, result: &str, seq: i64) {
        match shown {
            Shown::Lines { path, first_line, starts } => {
                for (number, start) in (first_line..).zip(starts) {
                    let text = result.get(start..).and_then(|rest| rest.lines().next()).unwrap_or("");
                    self.add(&path, number, Line::whole(text, seq));
                }
            }
            Shown::LineStart { path, line, start, end } => {
                if let Some(text) = result.get(start..end) {
                    self.add(&path, line, Line { text: text.to_owned(), is_cut: true, seq });
                }
            }
            Shown::Written { path, text } => {
                self.lines.insert(path, (1..).zip(text.lines().map(|line| Line::whole(line, seq))).collect());
            }
            Shown::Edited { path, diff } => self.add_edit(&path, &diff, seq),
            Shown::Output { command } => {
                for line in result.lines() {
                    let with_path = with_path(line).map(|(path, number, text)| (Some(path.to_owned()), number, text));
                    let bare = with_number(line).map(|(number, text)| (None, number, text));
                    for (path, number, text) in with_path.into_iter().chain(bare) {
                        self.quoted
                            .entry((number, text.to_owned()))
                            .or_default()
                            .push(Quote { path, output: self.printed.len() });
                    }
                }
                self.printed.push(Output { command, text: result.to_owned(), seq });
            }
        }
    }

    /// The agent wrote the added lines, and knows where the others went.
    fn add_edit(&mut self, path: &str, diff: &str, seq: i64) {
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
            lines.extend((mark == "+").then(|| (new_number, Line::whole(text, seq))));
            old_number += kept + usize::from(mark == "-");
            new_number += kept + usize::from(mark == "+");
        }
        lines.extend(
            old.filter(|(number, _)| *number >= old_number)
                .map(|(number, text)| (number - old_number + new_number, text)),
        );
        for line in lines.values_mut() {
            line.seq = seq;
        }
        self.lines.insert(path.to_owned(), lines);
    }

    pub fn has(&self, path: &str) -> bool {
        self.lines.contains_key(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.lines.keys()
    }

    /// What the agent means by these lines, counted from 0, if it saw each. The newest sighting of a number counts.
    pub fn sighting(&self, path: &str, cited: Range<usize>, now: &[&str]) -> Option<Sighting> {
        let line = |at: usize| self.line(path, at + 1, now.get(at).copied());
        let known: Vec<Option<(&str, i64)>> = cited.clone().map(line).collect();
        let in_place = now.get(cited.clone());
        let is_all_in_place = in_place
            .is_some_and(|lines| known.iter().zip(lines).all(|(own, line)| own.is_some_and(|(text, _)| text == *line)));
        if let Some(lines) = in_place.filter(|_| !is_all_in_place) {
            let has_gaps = known.contains(&None);
            if self.is_renumbered(path, cited.start, &known, lines) || (has_gaps && self.was_printed(path, lines)) {
                let lines: Vec<String> = lines.iter().map(|&line| line.to_owned()).collect();
                return Some(Sighting { first_line: cited.start, passage: 0..lines.len(), lines, seq: i64::MAX });
            }
        }
        let known: Vec<(&str, i64)> = known.into_iter().collect::<Option<_>>()?;
        let seq = known.iter().map(|(_, seq)| *seq).min()?;
        let newest = known.iter().map(|(_, seq)| *seq).max()?;
        if is_all_in_place
            && seq == newest
            && let Some(first_line) = self.shifted_start(path, cited.start, seq, now)
        {
            let lines: Vec<String> = known.iter().map(|(text, _)| (*text).to_owned()).collect();
            return Some(Sighting { first_line, passage: 0..lines.len(), lines, seq });
        }
        // A neighbour from another time may be of another numbering, unless the file still has it there.
        let neighbour = |at: usize| {
            line(at).filter(|(text, own_seq)| {
                (seq..=newest).contains(own_seq) || (is_all_in_place && now.get(at) == Some(text))
            })
        };
        let mut above: Vec<(&str, i64)> = (0..cited.start).rev().map_while(neighbour).collect();
        above.reverse();
        let passage = above.len()..above.len() + known.len();
        let all = above.into_iter().chain(known).chain((cited.end..).map_while(neighbour));
        let lines = all.map(|(text, _)| text.to_owned()).collect();
        Some(Sighting { first_line: cited.start - passage.start, lines, passage, seq })
    }

    /// A line's text and when it was shown. One that was cut short counts as `now`, if that starts the same.
    fn line<'a>(&'a self, path: &str, number: usize, now: Option<&'a str>) -> Option<(&'a str, i64)> {
        let listed = self.lines.get(path).and_then(|lines| lines.get(&number)).map(|seen| match now {
            Some(now) if seen.is_cut && now.starts_with(&seen.text) => (now, seen.seq),
            _ => (seen.text.as_str(), seen.seq),
        });
        let quoted = now.and_then(|now| Some((now, self.quoted_at(path, number, now)?)));
        listed.into_iter().chain(quoted).max_by_key(|(_, seq)| *seq)
    }

    fn quoted_at(&self, path: &str, number: usize, text: &str) -> Option<i64> {
        if self.quoted.is_empty() {
            return None;
        }
        let is_of_the_file = |quote: &&Quote| match &quote.path {
            Some(printed) => printed == path,
            None => names_file(&self.printed[quote.output].command, path),
        };
        let quote = self.quoted.get(&(number, text.to_owned()))?.iter().rfind(is_of_the_file)?;
        Some(self.printed[quote.output].seq)
    }

    /// Whether the newest sighting among the lines gave the file's present numbers, and the agent had seen the rest
    /// under older ones, as when it finds the start of a function that it read before lines were added above.
    fn is_renumbered(&self, path: &str, start: usize, known: &[Option<(&str, i64)>], in_place: &[&str]) -> bool {
        let Some(newest) = known.iter().flatten().map(|(_, seq)| *seq).max() else { return false };
        let listed = self.lines.get(path).into_iter().flatten().map(|(number, line)| (*number, line.text.as_str()));
        let displaced = self.displaced.get(path).into_iter().flatten().map(|(number, text)| (*number, text.as_str()));
        let ever_seen: HashSet<(usize, &str)> = listed.chain(displaced).collect();
        let agrees =
            |(own, line): (&Option<(&str, i64)>, &&str)| own.is_some_and(|(text, seq)| seq < newest || text == *line);
        let starts_the_run = |(first, text): &(usize, &str)| {
            *first != start + 1
                && *text == in_place[0]
                && (*first..).zip(in_place).all(|(number, line)| ever_seen.contains(&(number, *line)))
        };
        known.iter().zip(in_place).all(agrees) && ever_seen.iter().any(starts_the_run)
    }

    /// A search shows single lines, and a twin may have taken the number of one since. This gives where the line at
    /// `start` is now, if all the lines that were shown with it have gone up or down together.
    fn shifted_start(&self, path: &str, start: usize, seq: i64, now: &[&str]) -> Option<usize> {
        let lines = self.lines.get(path)?;
        let together: Vec<(&usize, &Line)> = lines.iter().filter(|(_, line)| line.seq == seq && !line.is_cut).collect();
        let fits = |new_start: &usize| {
            let line_now = |number: usize| now.get((number + new_start).checked_sub(start + 1)?).copied();
            together.iter().all(|(number, line)| line_now(**number) == Some(&line.text))
        };
        if fits(&start) { None } else { (0..now.len()).filter(fits).min_by_key(|other| other.abs_diff(start)) }
    }

    /// Whether a command that names the file printed just these lines, bare or after their numbers.
    fn was_printed(&self, path: &str, lines: &[&str]) -> bool {
        let is_it =
            |(shown, line): (&&str, &&str)| shown == line || with_number(shown).is_some_and(|(_, text)| text == *line);
        let shows = |run: &[&str]| run.iter().zip(lines).all(is_it);
        lines.concat().trim().len() >= MIN_PRINTED_CHARS
            && self.printed.iter().any(|output| {
                names_file(&output.command, path)
                    && output.text.lines().collect::<Vec<_>>().windows(lines.len()).any(shows)
            })
    }
}

/// After a `cd`, a command names only the end of the path.
fn names_file(command: &str, path: &str) -> bool {
    let is_it = |word: &str| {
        !word.is_empty()
            && (Path::new(path).ends_with(word.trim_start_matches("./")) || Path::new(word).ends_with(path))
    };
    command.split(|c: char| c.is_whitespace() || "'\";|&<>".contains(c)).chain(command.split(['\'', '"'])).any(is_it)
}

/// A line as `grep -Hn` prints it.
fn with_path(line: &str) -> Option<(&str, usize, &str)> {
    line.match_indices(':').find_map(|(colon, _)| {
        let (number, text) = line[colon + 1..].split_once(':')?;
        Some((line[..colon].trim_start_matches("./"), number.parse().ok()?, text))
    })
}

/// A line as `grep -n` or `cat -n` prints it.
fn with_number(line: &str) -> Option<(usize, &str)> {
    let (number, text) = line.trim_start_matches(' ').split_once(['\t', ':', '-'])?;
    Some((number.parse().ok()?, text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use workspace::diff::unified;

    #[test]
    fn an_edit_renumbers_what_was_seen() {
        let old: String = (1..=30).map(|number| format!("line {number}\n")).collect();
        let new = old.replace("line 5\n", "five\nand more\n").replace("line 20\n", "");
        let mut record = Record::default();
        (1..).zip(old.lines()).for_each(|(number, line)| record.add("a", number, Line::whole(line, 1)));
        record.add_edit("a", &unified(&old, &new), 2);
        assert_eq!(record.lines["a"], (1..).zip(new.lines().map(|line| Line::whole(line, 2))).collect());
    }
}
