//! Putting one passage of a text in the place of another, and saying what is nearest when it is not there.

use super::Excerpt;
use documents::notebook;
use schemars::JsonSchema;
use serde::Deserialize;

const MAX_ADDED_BYTES: usize = 50_000_000;

#[derive(Deserialize, JsonSchema)]
pub struct Replacement {
    pub old_text: String,
    pub new_text: String,
    #[serde(default)]
    pub replace_all: bool,
    #[schemars(skip)]
    pub expected_replacements: Option<usize>,
}

impl Replacement {
    /// With the line ends that a file's text has once it is decoded.
    pub fn checked(self) -> Result<Self, String> {
        let old_text = self.old_text.replace("\r\n", "\n");
        let new_text = self.new_text.replace("\r\n", "\n");
        if old_text.is_empty() {
            return Err("old_text is empty. Give the text to replace, or use Write for a new file.".to_owned());
        }
        if old_text == new_text {
            return Err("old_text and new_text are the same, so there is nothing to change.".to_owned());
        }
        Ok(Self { old_text, new_text, ..self })
    }

    /// Read shows a notebook's cells, so a passage is most likely one of theirs.
    pub fn applied_to_notebook(&self, json: &str, shown: &str) -> Result<String, String> {
        // A cell has a string for each line, or one for all.
        let spelt_as_in = |json: &str| Self {
            old_text: notebook::spelt_in(json, &self.old_text),
            new_text: notebook::spelt_in(json, &self.new_text),
            ..*self
        };
        let edits = [spelt_as_in(json), spelt_as_in("")];
        let mut fitting = edits.iter().filter(|edit| json.contains(&edit.old_text)).chain([self]);
        let first = fitting.next().unwrap_or(self).applied_to(json, shown)?;
        let others = fitting.filter_map(|edit| edit.applied_to(json, shown).ok());
        let mut outcomes = std::iter::once(first.clone()).chain(others);
        // One that is broken already, as by a merge, is mended a step at a time.
        let valid = outcomes.find(|new| notebook::is_json(new)).or((!notebook::is_json(json)).then_some(first));
        valid.ok_or_else(|| "This would break the notebook's JSON. Change text within one cell.".to_owned())
    }

    /// `shown` names the file in an error.
    pub fn applied_to(&self, text: &str, shown: &str) -> Result<String, String> {
        let next_after = |at: &usize| {
            let from = text.ceil_char_boundary(at + 1);
            text[from..].find(&self.old_text).map(|offset| from + offset)
        };
        let places: Vec<usize> = std::iter::successors(text.find(&self.old_text), next_after).take(6).collect();
        if places.is_empty() {
            return Err(format!("old_text does not occur in {shown}. {}", why_not(text, &self.old_text)));
        }
        let count = text.matches(&self.old_text).count();
        if let Some(expected) = self.expected_replacements.filter(|expected| *expected != count) {
            return Err(format!("old_text occurs {} in {shown}, and not {expected}.", support::counted(count, "time")));
        }
        if places.len() > 1 && !self.replace_all && self.expected_replacements.is_none_or(|expected| expected == 1) {
            let lines: Vec<String> =
                places.iter().map(|&at| (text[..at].matches('\n').count() + 1).to_string()).collect();
            return Err(format!(
                "old_text occurs more than once in {shown}, at lines {}. Add neighbouring lines to make it unique, or \
                 set replace_all.",
                lines.join(", ")
            ));
        }
        let added = count.saturating_mul(self.new_text.len());
        if added > MAX_ADDED_BYTES.saturating_sub(text.len()).max(self.new_text.len()) {
            return Err(format!("{shown} would grow to over 50 MB. Make old_text more particular."));
        }
        Ok(text.replace(&self.old_text, &self.new_text))
    }
}

fn why_not(text: &str, old_text: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let wanted: Vec<&str> = old_text.trim_matches('\n').lines().collect();
    if wanted.iter().all(|line| line.split_once('\t').is_some_and(|(number, _)| number.trim().parse::<u32>().is_ok())) {
        return "Leave out the line numbers that Read puts before each line.".to_owned();
    }
    let same = |a: &str, b: &str| a.split_whitespace().eq(b.split_whitespace());
    let run_at = |start: usize| lines[start..].iter().zip(&wanted).take(200).take_while(|(a, b)| same(a, b)).count();
    let (start, run) =
        (0..lines.len()).rev().map(|start| (start, run_at(start))).max_by_key(|(_, run)| *run).unwrap_or_default();
    let quote = |from: usize, count: usize| {
        let numbered = lines.iter().enumerate().skip(from).take(count.min(12));
        numbered.map(|(index, line)| format!("\n{}\t{}", index + 1, Excerpt::of(line, 300))).collect::<String>()
    };
    if run == wanted.len() {
        return format!("It differs only in white space from these lines. Copy them exactly:{}", quote(start, run));
    }
    if run > 0 {
        return format!(
            "Its first lines match from line {}, but then the file has:{}",
            start + 1,
            quote(start + run, 3)
        );
    }
    let likeness = |index: &usize| (strsim::sorensen_dice(lines[*index], wanted[0]) * 100.0) as u32;
    match (0..lines.len().min(50_000)).max_by_key(likeness).filter(|index| likeness(index) >= 50) {
        Some(index) => format!("The closest lines are:{}", quote(index, wanted.len())),
        None => "Read the file, and copy the passage exactly.".to_owned(),
    }
}
