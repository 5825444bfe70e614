//! Edit: one exact passage of a file for another.

use super::arguments::{resolve_file, target};
use super::change::Base;
use super::{Call, Change, Context, Effect, Excerpt, Places, Tool, hints};
use approvals::Access;
use documents::{Kind, notebook};
use protocol::{Heading, ToolIcon};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use support::blocking;
use workspace::WorkspacePath;

pub struct Edit {
    path: WorkspacePath,
    old_text: String,
    new_text: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Relative to the repository's root
    path: String,
    /// Text that occurs exactly once, without line numbers
    old_text: String,
    /// What takes its place
    new_text: String,
}

impl Tool for Edit {
    const NAME: &str = "Edit";
    const DESCRIPTION: &str = "Replace one passage of a file.";
    const EFFECT: Effect = Effect::Changes;
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        Heading::new(ToolIcon::Edit, "Edit", target(arguments, &["path"]))
    }

    fn call(arguments: Arguments, places: &Places) -> Result<Call, String> {
        let edit = Self {
            path: resolve_file(places, &arguments.path)?,
            old_text: arguments.old_text.replace("\r\n", "\n"),
            new_text: arguments.new_text.replace("\r\n", "\n"),
        };
        if edit.old_text.is_empty() {
            return Err("old_text is empty. Give the text to replace, or use Write for a new file.".to_owned());
        }
        if edit.old_text == edit.new_text {
            return Err("old_text and new_text are the same, so there is nothing to change.".to_owned());
        }
        Ok(Call::changing(Access::Edit(edit.path.clone()), |context| edit.plan(context)))
    }
}

impl Edit {
    async fn plan(self, context: Context) -> Result<Change, String> {
        let base = Base::load(&context, &self.path).await?;
        if !base.exists {
            return Err(hints::no_such_path(&context, &self.path).await);
        }
        let Some(file) = &base.file else {
            return Err(format!("{} is a binary file, which Edit cannot change.", self.path.shown()));
        };
        let old = file.text();
        let is_notebook = Kind::by_name(self.path.shown()) == Some(Kind::Notebook);
        let apply = move |old: &str| if is_notebook { self.applied_to_notebook(old) } else { self.applied_to(old) };
        let (old, new) = blocking(move || apply(&old).map(|new| (old, new))).await?;
        base.change(old, new).await
    }

    /// Read shows a notebook's cells, so a passage is most likely one of theirs.
    fn applied_to_notebook(&self, json: &str) -> Result<String, String> {
        // A cell has a string for each line, or one for all.
        let spelt_as_in = |json: &str| Self {
            path: self.path.clone(),
            old_text: notebook::spelt_in(json, &self.old_text),
            new_text: notebook::spelt_in(json, &self.new_text),
        };
        let edits = [spelt_as_in(json), spelt_as_in("")];
        let mut fitting = edits.iter().filter(|edit| json.contains(&edit.old_text)).chain([self]);
        let first = fitting.next().unwrap_or(self).applied_to(json)?;
        let mut outcomes = std::iter::once(first.clone()).chain(fitting.filter_map(|edit| edit.applied_to(json).ok()));
        // One that is broken already, as by a merge, is mended a step at a time.
        let valid = outcomes.find(|new| notebook::is_json(new)).or((!notebook::is_json(json)).then_some(first));
        valid.ok_or_else(|| "This would break the notebook's JSON. Change text within one cell.".to_owned())
    }

    fn applied_to(&self, text: &str) -> Result<String, String> {
        let shown = self.path.shown();
        let next_after = |at: &usize| {
            let from = text.ceil_char_boundary(at + 1);
            text[from..].find(&self.old_text).map(|offset| from + offset)
        };
        let places: Vec<usize> = std::iter::successors(text.find(&self.old_text), next_after).take(6).collect();
        match places[..] {
            [at] => Ok([&text[..at], &self.new_text, &text[at + self.old_text.len()..]].concat()),
            [] => Err(format!("old_text does not occur in {shown}. {}", why_not(text, &self.old_text))),
            _ => {
                let lines: Vec<String> =
                    places.iter().map(|&at| (text[..at].matches('\n').count() + 1).to_string()).collect();
                Err(format!(
                    "old_text occurs more than once in {shown}, at lines {}. Add neighbouring lines to make it unique.",
                    lines.join(", ")
                ))
            }
        }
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
