//! A unified diff, with line numbers.

use super::{button, revealed};
use leptos::prelude::*;

/// The lines of a diff that are drawn before the reader asks for the rest.
const DIFF_LINES: usize = 1000;

fn diff_html(diff: &str, most: usize) -> String {
    let mut html = String::new();
    let mut number = 0;
    for line in diff.split_terminator('\n').take(most) {
        let class = match line.as_bytes().first() {
            Some(b'+') => "added",
            Some(b'-') => "removed",
            Some(b' ') => "same",
            _ => "hunk",
        };
        if line.starts_with("@@") {
            number =
                line.split_once('+').and_then(|(_, rest)| rest.split([',', ' ']).next()?.parse().ok()).unwrap_or(0);
        }
        let is_numbered = matches!(class, "added" | "same");
        let shown = if is_numbered { number.to_string() } else { String::new() };
        number += u32::from(is_numbered);
        html += &format!("<span class=\"{class}\" data-line=\"{shown}\">{}\n</span>", revealed(line));
    }
    html
}

#[component]
pub fn Diff(diff: String) -> impl IntoView {
    let lines = diff.lines().count();
    let most = RwSignal::new(DIFF_LINES);
    let html = move || {
        if diff.is_empty() {
            "<span class=\"hunk\">No line changes.</span>".to_owned()
        } else {
            diff_html(&diff, most.get())
        }
    };
    view! {
        <pre class="diff" tabindex="0" inner_html=html></pre>
        {move || {
            (lines > most.get()).then(|| button("quiet", format!("Show all {lines} lines"), move || most.set(lines)))
        }}
    }
}
