//! A dialog over the page.

use super::icon_button;
use crate::browser;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::MouseEvent;

#[component]
pub fn Modal(
    #[prop(into)] title: String,
    #[prop(optional)] class: &'static str,
    #[prop(into)] on_close: Callback<()>,
    children: Children,
) -> impl IntoView {
    let dialog = NodeRef::<leptos::html::Dialog>::new();
    let label = title.clone();
    Effect::new(move |_| {
        if dialog.get().is_some_and(|dialog| dialog.show_modal().is_ok()) {
            // At once, or the first keys would be lost.
            browser::focus("dialog[open] input[role=combobox]");
        }
    });
    let close = move || dialog.get_untracked().into_iter().for_each(|dialog| dialog.close());
    // The event comes late, and by then the element may be open again as the next dialog.
    let closed = move |_: web_sys::Event| {
        if dialog.get_untracked().is_none_or(|dialog| !dialog.open()) {
            on_close.run(());
        }
    };
    let on_backdrop = move |event: MouseEvent| {
        if event.target() == event.current_target() {
            event.prevent_default();
            close();
        }
    };
    view! {
        <dialog
            class=format!("modal {class}")
            aria-label=label
            node_ref=dialog
            on:close=closed
            on:mousedown=on_backdrop
        >
            <div class="modal-frame">
                <div class="modal-bar">
                    <h2>{title}</h2>
                    {icon_button(icondata_lu::LuX, "Close", close)}
                </div>
                {children()}
            </div>
        </dialog>
    }
}

/// Closing, unlike removing, gives the focus back.
pub fn close_dialog() {
    let open = document().body().and_then(|body| browser::select_all(&body, "dialog[open]").pop());
    if let Some(dialog) = open {
        dialog.unchecked_ref::<web_sys::HtmlDialogElement>().close();
    }
}
