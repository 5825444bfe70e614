//! Text that is edited in place.

use super::button;
use crate::browser;
use leptos::prelude::*;

/// A line of text that is edited in place: Enter or leaving saves, Esc does not.
#[component]
pub fn InlineEdit(
    label: &'static str,
    value: String,
    #[prop(into)] on_done: Callback<Option<String>>,
) -> impl IntoView {
    let input = NodeRef::<leptos::html::Input>::new();
    let is_done = StoredValue::new(false);
    Effect::new(move |_| input.get().map(|input| input.focus().map(|()| input.select()).is_ok()));
    let finish = move |saves: bool| {
        if is_done.try_update_value(|done| std::mem::replace(done, true)) == Some(false) {
            on_done.run(
                input.get_untracked().map(|input| input.value()).filter(|value| saves && !value.trim().is_empty()),
            );
        }
    };
    let on_key = move |event: web_sys::KeyboardEvent| {
        if browser::is_enter(&event) || (event.key() == "Escape" && !browser::is_composing(&event)) {
            event.prevent_default();
            finish(event.key() == "Enter");
        }
    };
    view! {
        <input
            class="inline-edit"
            aria-label=label
            value=value
            node_ref=input
            on:keydown=on_key
            on:blur=move |_| finish(true)
        />
    }
}

/// Several lines that are edited in place. `on_done` gets `None` for Cancel.
#[component]
pub fn TextEditor(
    label: &'static str,
    action: &'static str,
    value: String,
    #[prop(into)] on_done: Callback<Option<String>>,
) -> impl IntoView {
    let field = NodeRef::<leptos::html::Textarea>::new();
    Effect::new(move || {
        if let Some(field) = field.get() {
            field.set_value(&value);
            let _ = field.focus();
        }
    });
    let save = move || on_done.run(field.get_untracked().map(|field| field.value()));
    let on_key = move |event: web_sys::KeyboardEvent| {
        if browser::sends_text(&event) {
            event.prevent_default();
            save();
        } else if event.key() == "Escape" && !browser::is_composing(&event) {
            event.prevent_default();
            on_done.run(None);
        }
    };
    view! {
        <div class="text-editor">
            <textarea aria-label=label node_ref=field on:keydown=on_key></textarea>
            <div class="buttons">
                {button("", "Cancel", move || on_done.run(None))}{button("primary", action, save)}
            </div>
        </div>
    }
}
