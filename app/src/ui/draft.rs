//! The composer's field, as other parts of the page reach it.

use crate::browser;
use wasm_bindgen::JsCast;
use web_sys::HtmlTextAreaElement;

fn field() -> Option<HtmlTextAreaElement> {
    browser::select("#message").map(JsCast::unchecked_into)
}

pub fn has_text() -> bool {
    field().is_some_and(|field| !field.value().is_empty())
}

pub fn add(text: &str) {
    let Some(field) = field() else { return };
    let draft = field.value();
    let gap = if draft.is_empty() || draft.ends_with(char::is_whitespace) { "" } else { " " };
    field.set_value(&format!("{draft}{gap}{text}"));
    announce_input(&field);
    let _ = field.focus();
}

/// As if the user had typed what the field now holds.
pub fn announce_input(field: &HtmlTextAreaElement) {
    if let Ok(event) = web_sys::Event::new("input") {
        let _ = field.dispatch_event(&event);
    }
}

/// Empties the field, and gives what it held.
pub fn take() -> String {
    let Some(field) = field() else { return String::new() };
    let text = field.value();
    field.set_value("");
    announce_input(&field);
    text
}
