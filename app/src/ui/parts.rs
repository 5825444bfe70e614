//! What is in the rest of the page's code. Nothing else may call these, or they would be in the first file again.

use super::rest::Rest;
use super::widgets::{InlineEdit, TextEditor};
use super::{approval, attachments, chat, code, pages, settings, shell, transcript};
use crate::browser;
use leptos::prelude::*;

pub static REST: Rest = Rest {
    approval: |request, typed_note| view! { <approval::Approval request typed_note /> }.into_any(),
    citation_tooltip: code::citation_tooltip,
    code_pane: |chat| view! { <code::CodePane chat /> }.into_any(),
    deleted_page: || view! { <pages::DeletedPage /> }.into_any(),
    extensions_page: || view! { <pages::ExtensionsPage /> }.into_any(),
    guide_page: |chat, path| view! { <code::GuidePage chat path /> }.into_any(),
    inline_edit: |label, value, on_done| view! { <InlineEdit label value on_done /> }.into_any(),
    markdown: transcript::drawn_markdown,
    model_form: || view! { <settings::ModelForm editing=None on_done=|()| focus_message() /> }.into_any(),
    other_row: transcript::other_row,
    overlay: shell::overlay,
    pills: attachments::pills,
    plan: |turn_id| view! { <chat::Plan turn_id /> }.into_any(),
    question: |question| view! { <chat::Asked question /> }.into_any(),
    queue: chat::queue_list,
    reads: |cells| view! { <transcript::Reads cells /> }.into_any(),
    sent_pill: attachments::sent_pill,
    settings: || view! { <settings::Settings /> }.into_any(),
    suggest: chat::suggest,
    message_editor: |value, on_done| {
        view! { <TextEditor label="Edited message" action="Send in a fork" value on_done /> }.into_any()
    },
    todos: chat::todo_list,
    take_event: |chat, event| Some(chat.apply(serde_json::from_value(event).ok()?)),
    upload: |conversation, uploads, upload, blob| Box::pin(attachments::upload(conversation, uploads, upload, blob)),
};

/// The composer appears with the first model.
fn focus_message() {
    request_animation_frame(|| browser::focus("#message"));
}

#[cfg(feature = "split")]
#[allow(unsafe_code)]
#[wasm_split_helpers::wasm_split(rest, fallible)]
fn in_own_file() -> Result<&'static Rest, wasm_split_helpers::SplitLoaderError> {
    Ok(&REST)
}

/// `cargo leptos watch` makes one file of all the code.
#[cfg(feature = "hydrate")]
pub fn fetch() -> futures::future::LocalBoxFuture<'static, Option<&'static Rest>> {
    #[cfg(feature = "split")]
    return Box::pin(async { in_own_file().await.ok() });
    #[cfg(not(feature = "split"))]
    Box::pin(async { Some(&REST) })
}
