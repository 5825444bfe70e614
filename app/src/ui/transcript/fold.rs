//! The work of a finished turn, as one line above its answer.

use crate::transcript::{ItemBody, ToolCall};
use crate::ui::state::Cell;
use crate::ui::widgets::{files, icon};
use leptos::prelude::*;
use protocol::{ToolStatus, TurnId};

/// Fewer take hardly more room than the line would.
const MIN_STEPS: usize = 4;
const TEST_WORDS: [&str; 8] = ["test", "pytest", "unittest", "jest", "vitest", "rspec", "nextest", "phpunit"];

#[derive(Clone, Hash)]
pub struct Work {
    pub turn_id: TurnId,
    summary: String,
    /// Of the last call. What was said after that is the answer.
    last_seq: i64,
}

impl Work {
    /// `cells` are of one turn.
    pub fn of(cells: &[Cell]) -> Option<Self> {
        let calls: Vec<&Cell> = cells.iter().filter(|cell| cell.0.read_untracked().tool().is_some()).collect();
        let last = calls.last().filter(|_| calls.len() >= MIN_STEPS)?.0.read_untracked();
        let mut parts = vec![format!("{} steps", calls.len())];
        parts.extend(cells.iter().find_map(|cell| match &cell.0.read_untracked().body {
            ItemBody::Changes { summary, .. } if !summary.files.is_empty() => Some(files(summary.files.len())),
            _ => None,
        }));
        let verdict = calls.iter().rev().find_map(|cell| cell.0.read_untracked().tool().and_then(test_verdict));
        parts.extend(verdict.flatten().map(str::to_owned));
        Some(Self { turn_id: last.turn_id.clone()?, summary: parts.join(", "), last_seq: last.seq })
    }

    /// What went wrong stays in view.
    pub fn holds(&self, cell: &Cell) -> bool {
        let item = cell.0.read_untracked();
        match item.tool() {
            Some(call) => call.status == Some(ToolStatus::Success) && call.blocked.is_none(),
            None => item.answer().is_some() && item.seq < self.last_seq,
        }
    }

    pub fn view(self, opened: RwSignal<Vec<TurnId>>) -> AnyView {
        let turn_id = StoredValue::new(self.turn_id);
        let is_open = move || opened.read().contains(&turn_id.read_value());
        let toggle = move |_| {
            if untrack(is_open) {
                opened.write().retain(|own| *own != *turn_id.read_value());
            } else {
                opened.write().push(turn_id.get_value());
            }
        };
        view! {
            <button type="button" class="tool-line work" aria-expanded=move || is_open().to_string() on:click=toggle>
                {icon(icondata_lu::LuChevronRight)}
                {self.summary}
            </button>
        }
        .into_any()
    }
}

/// `None` for a call that has no bearing on it, and `Some(None)` for one after which earlier results say nothing.
fn test_verdict(call: &ToolCall) -> Option<Option<&'static str>> {
    if !matches!(call.name.as_str(), "Shell" | "Write" | "Edit") {
        return None;
    }
    let command = call.arguments["command"].as_str().unwrap_or_default();
    // The exit code is that of the tests only if they come last, and in no pipe.
    let last = command.rsplit("&&").next().unwrap_or_default().trim();
    let mut words = last.split(' ').take(4).map(|word| word.rsplit('/').next().unwrap_or(word));
    let is_runner = !["test ", "git ", "cat ", "ls ", "mkdir ", "rm ", "pip ", "echo ", "grep "]
        .iter()
        .any(|other| last.starts_with(other));
    let is_test = is_runner && words.any(|word| TEST_WORDS.contains(&word)) && !last.contains("install");
    let has_passed = is_test && !command.contains(['|', ';', '\n']) && call.output.ends_with("[Exit code 0]");
    Some(has_passed.then_some("tests pass"))
}
