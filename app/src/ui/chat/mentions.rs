//! `@` in the composer completes files and folders.

use crate::ui::choices::{Choice, Choices, find_paths};
use crate::ui::draft;
use crate::ui::state::Chat;
use leptos::html::Textarea;
use leptos::prelude::*;
use web_sys::HtmlTextAreaElement;

const LONGEST_TYPED: u32 = 300;

/// What stands between an `@` and the caret, and where the `@` and the caret are, in UTF-16 units.
fn typed(field: &HtmlTextAreaElement) -> Option<(String, u32, u32)> {
    let caret = field.selection_start().ok()??;
    let before = slice(field, caret.saturating_sub(LONGEST_TYPED), caret)?;
    let typed = before.rsplit(|c: char| c.is_whitespace() || c == '(').next()?.strip_prefix('@')?;
    Some((typed.to_owned(), caret - 1 - typed.encode_utf16().count() as u32, caret))
}

/// With the caret in the middle of a name, the rest of that and the space after it are replaced too.
fn end_of_word(field: &HtmlTextAreaElement, caret: u32) -> u32 {
    let after = slice(field, caret, caret + LONGEST_TYPED).unwrap_or_default();
    let rest = after.trim_start_matches(|c: char| c.is_alphanumeric() || "/._-".contains(c));
    let rest = rest.strip_prefix(' ').unwrap_or(rest);
    caret + after[..after.len() - rest.len()].encode_utf16().count() as u32
}

/// In JavaScript, as a pasted log is too long to copy at every key.
fn slice(field: &HtmlTextAreaElement, start: u32, end: u32) -> Option<String> {
    Some(js_sys::JsString::from(js_sys::Reflect::get(field, &"value".into()).ok()?).slice(start, end).into())
}

pub fn suggest(chat: Chat, choices: Choices, field: NodeRef<Textarea>) {
    let Some((query, ..)) = field.get_untracked().and_then(|field| typed(&field)) else {
        return choices.set(Vec::new());
    };
    let complete = move |path: &str| {
        if let Some(field) = field.get_untracked()
            && let Some((_, start, caret)) = typed(&field)
        {
            let end = end_of_word(&field, caret);
            let text = if path.contains(' ') { format!("`{path}` ") } else { format!("{path} ") };
            let caret = start + text.encode_utf16().count() as u32;
            let _ = field
                .set_range_text_with_start_and_end(&text, start, end)
                .and_then(|()| field.set_selection_range(caret, caret));
            draft::announce_input(&field);
        }
    };
    choices.fetch(async move {
        let found = find_paths(&query, Some(chat.id())).await;
        found.into_iter().take(12).map(|path| Choice::of_path(path, complete)).collect()
    });
}

/// Says whether the key was the list's. If Enter waits for a list that turns out empty, it sends after all.
pub fn take_key(choices: Choices, event: &web_sys::KeyboardEvent, send: impl Fn() + Send + Sync + 'static) -> bool {
    match event.key().as_str() {
        _ if choices.is_outdated() && crate::browser::sends_text(event) => choices.pick_or(send),
        _ if !untrack(|| choices.is_open()) || crate::browser::is_composing(event) => return false,
        "Tab" if !event.shift_key() => choices.pick_or(|| ()),
        "Escape" => choices.set(Vec::new()),
        _ => return choices.take_key(event),
    }
    event.prevent_default();
    true
}
