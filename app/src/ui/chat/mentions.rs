//! `@` in the composer completes files and folders.

use crate::ui::choices::{Choice, Choices, find_paths};
use crate::ui::draft;
use leptos::html::Textarea;
use leptos::prelude::*;
use web_sys::HtmlTextAreaElement;

const LONGEST_TYPED: u32 = 300;

/// What stands between an `@` and the caret, and where the `@` and the caret are, in UTF-16 units.
fn typed(field: &HtmlTextAreaElement) -> Option<(String, u32, u32)> {
    let caret = field.selection_start().ok()??;
    // In JavaScript, as a pasted log is too long to copy at every key.
    let value = js_sys::JsString::from(js_sys::Reflect::get(field, &"value".into()).ok()?);
    let before = String::from(value.slice(caret.saturating_sub(LONGEST_TYPED), caret));
    let typed = before.rsplit(|c: char| c.is_whitespace() || c == '(').next()?.strip_prefix('@')?;
    Some((typed.to_owned(), caret - 1 - typed.encode_utf16().count() as u32, caret))
}

pub fn suggest(choices: Choices, field: NodeRef<Textarea>) {
    let Some((query, ..)) = field.get_untracked().and_then(|field| typed(&field)) else {
        return choices.set(Vec::new());
    };
    let complete = move |path: &str| {
        if let Some(field) = field.get_untracked()
            && let Some((_, start, end)) = typed(&field)
        {
            let text = if path.contains(' ') { format!("`{path}` ") } else { format!("{path} ") };
            let caret = start + text.encode_utf16().count() as u32;
            let _ = field
                .set_range_text_with_start_and_end(&text, start, end)
                .and_then(|()| field.set_selection_range(caret, caret));
            draft::announce_input(&field);
        }
    };
    choices.fetch(async move {
        find_paths(&query).await.into_iter().take(12).map(|path| Choice::of_path(path, complete)).collect()
    });
}

/// Says whether the key was the list's.
pub fn take_key(choices: Choices, event: &web_sys::KeyboardEvent) -> bool {
    match event.key().as_str() {
        _ if !untrack(|| choices.is_open()) || crate::browser::is_composing(event) => return false,
        "Tab" if !event.shift_key() => choices.pick_active(),
        "Escape" => choices.set(Vec::new()),
        _ => return choices.take_key(event),
    }
    event.prevent_default();
    true
}
