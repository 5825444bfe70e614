//! One file's diff with colours and changed words, unified or side by side, whose unchanged lines open up.

use crate::browser;
use crate::ui::state::Chat;
use crate::ui::widgets::{Diff, revealed_in_html};
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::{DiffLine, TurnId};
use std::collections::BTreeMap;

const CONTEXT_LINES: usize = 3;
/// One press shows this many more on either side of a gap.
const MORE_LINES: usize = 20;

/// By the index of each run of unchanged lines, how often it has been opened.
type Openings = BTreeMap<usize, usize>;

fn is_same(line: &DiffLine) -> bool {
    line.old.is_some() && line.new.is_some()
}

/// How a diff is drawn.
#[derive(Clone, Copy)]
struct Look {
    is_split: bool,
    /// With buttons to comment on a line and to revert a run of changed ones.
    is_review: bool,
}

fn push_line(html: &mut String, line: &DiffLine, number: Option<usize>, look: Look) {
    let (class, mark) = match (line.old, line.new) {
        (Some(_), Some(_)) => ("same", ' '),
        (Some(_), None) => ("removed", '-'),
        _ => ("added", '+'),
    };
    let number = number.unwrap_or_default();
    *html += &format!("<span class=\"{class}\" data-line=\"{number}\">");
    if let Some(new) = line.new.filter(|_| look.is_review) {
        *html += &format!("<button type=\"button\" data-comment=\"{new}\" aria-label=\"Comment on line {new}\">");
        *html += "</button>";
    }
    *html += &format!("{mark}{}\n</span>", revealed_in_html(&line.html));
}

fn push_lines(html: &mut String, lines: &[DiffLine], look: Look) {
    if !look.is_split {
        return lines.iter().for_each(|line| push_line(html, line, line.new.or(line.old), look));
    }
    let left: Vec<&DiffLine> = lines.iter().filter(|line| line.old.is_some()).collect();
    let right: Vec<&DiffLine> = lines.iter().filter(|line| line.new.is_some()).collect();
    for row in 0..left.len().max(right.len()) {
        for side in [left.get(row).map(|line| (line, line.old)), right.get(row).map(|line| (line, line.new))] {
            match side {
                Some((line, number)) => push_line(html, line, number, look),
                None => *html += "<span class=\"absent\"></span>",
            }
        }
    }
}

fn html_of(lines: &[DiffLine], openings: &Openings, look: Look) -> String {
    let runs: Vec<&[DiffLine]> = lines.chunk_by(|own, next| is_same(own) == is_same(next)).collect();
    let mut html = String::new();
    for (index, run) in runs.iter().enumerate() {
        let context = CONTEXT_LINES + MORE_LINES * openings.get(&index).unwrap_or(&0);
        let head = if index == 0 { 0 } else { context };
        let tail = if index + 1 == runs.len() { 0 } else { context };
        if look.is_review && !is_same(&run[0]) {
            // Changed and unchanged runs take turns.
            html += &format!("<button type=\"button\" data-hunk=\"{}\">Revert this change</button>", index / 2);
        }
        if !is_same(&run[0]) || run.len() <= head + tail + 1 {
            push_lines(&mut html, run, look);
            continue;
        }
        push_lines(&mut html, &run[..head], look);
        let hidden = run.len() - head - tail;
        html += &format!("<button type=\"button\" data-gap=\"{index}\">{hidden} unchanged lines</button>");
        push_lines(&mut html, &run[run.len() - tail..], look);
    }
    html
}

/// `plain` is shown until the lines have come, and for a file that has none, such as a binary or a very long one.
#[component]
pub fn FileDiff(chat: Chat, turn_id: TurnId, path: String, plain: String, is_split: RwSignal<bool>) -> impl IntoView {
    let lines = RwSignal::new(Vec::new());

    let conversation = chat.api();
    // A note, such as one on its mode, is only in the plain diff.
    if plain.starts_with("@@") && !plain.contains("\n\\") {
        spawn_local(async move { lines.set(conversation.diff(&turn_id, &path).await.unwrap_or_default().lines) });
    }
    move || {
        if lines.read().is_empty() {
            return view! { <Diff diff=plain.clone() /> }.into_any();
        }
        lines_view(lines.get(), is_split, false)
    }
}

pub fn lines_view(lines: Vec<DiffLine>, is_split: RwSignal<bool>, is_review: bool) -> AnyView {
    let openings = RwSignal::new(Openings::new());
    let open_gap = move |event: web_sys::MouseEvent| {
        let Some(gap) = browser::closest(&event, "[data-gap]") else { return };
        let Some(index) = gap.get_attribute("data-gap").and_then(|index| index.parse().ok()) else { return };
        *openings.write().entry(index).or_default() += 1;
        // The button is drawn anew, or is gone.
        if let Some(whole) = browser::closest(&event, ".diff")
            .and_then(|whole| wasm_bindgen::JsCast::dyn_into::<web_sys::HtmlElement>(whole).ok())
        {
            let _ = whole.focus();
        }
    };
    // A new or a deleted file would leave one side empty.
    let has_two_sides = lines.iter().any(|line| line.old.is_some()) && lines.iter().any(|line| line.new.is_some());
    let is_split = Signal::derive(move || has_two_sides && is_split.get());
    let html = move || html_of(&lines, &openings.read(), Look { is_split: is_split.get(), is_review });
    view! { <pre class="diff" class:split=is_split tabindex="0" inner_html=html on:click=open_gap></pre> }.into_any()
}
