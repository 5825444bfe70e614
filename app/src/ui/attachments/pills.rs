//! An attachment as a pill, which opens to what the model gets.

use super::{Attachments, Upload, folder::LocalFolder};
use crate::browser::api;
use crate::markdown::escape;
use crate::ui::chat::Chat;
use crate::ui::each::Each;
use crate::ui::settings::report;
use crate::ui::widgets::{Modal, byte_size, icon, icon_button, problem};
use icondata_lu as icons;
use leptos::prelude::*;
use protocol::{Attachment, AttachmentView};

#[component]
pub fn Pills(attachments: Attachments) -> impl IntoView {
    let Attachments { chat, uploads, ready, .. } = attachments;
    let ready_pill = move |attachment: Attachment| {
        let (id, label) = (attachment.id.clone(), format!("Remove {}", attachment.name));
        let remove = icon_button(icons::LuX, label, move || attachments.remove(&id));
        pill(chat, attachment, move || format!("among={}", ready.read_untracked().len()), remove)
    };
    let upload_pill = move |Upload { key, name, bytes, .. }| {
        let own = key.clone();
        let sent = move || uploads.read().iter().find(|upload| upload.key == own).map_or(0, |upload| upload.sent);
        view! {
            <li class="pill" aria-busy="true">
                <span class="name">{name.clone()}</span>
                <span class="hint">{byte_size(bytes)}</span>
                <progress aria-label=format!("Uploading {name}") max=bytes value=sent></progress>
                {icon_button(icons::LuX, format!("Remove {name}"), move || attachments.cancel(&key))}
            </li>
        }
    };
    let folder = Memo::new(move |_| chat.status.read().folder.clone());
    view! {
        <ul class="pills" aria-label="Attachments" hidden=move || uploads.read().is_empty() && ready.read().is_empty() && folder.read().is_none()>
            {move || folder.get().map(|name| view! { <LocalFolder name attachments /> })}
            <Each each=move || ready.get() key=|attachment| attachment.id.clone() children=ready_pill />
            <Each each=move || uploads.get() key=|upload| upload.key.clone() children=upload_pill />
        </ul>
    }
}

pub fn sent_pill(attachment: Attachment) -> AnyView {
    let inline_bytes = attachment.inline_bytes;
    pill(Chat::get(), attachment, move || format!("inline_bytes={inline_bytes}"), ().into_any())
}

fn pill(chat: Chat, attachment: Attachment, query: impl Fn() -> String + Send + 'static, remove: AnyView) -> AnyView {
    let (is_open, own) = (RwSignal::new(false), attachment.clone());
    view! {
        <li class="pill">
            <button type="button" on:click=move |_| is_open.set(true)>
                {icon(if attachment.image.is_some() { icons::LuImage } else { icons::LuFileText })}
                <span class="name">{attachment.name}</span>
                <span class="hint">{byte_size(attachment.bytes)}</span>
            </button>
            {attachment.note.map(|note| view! { <span class="hint note">{note}</span> })}
            {remove}
            {move || is_open.get().then(|| preview(chat, own.clone(), query(), is_open))}
        </li>
    }
    .into_any()
}

fn preview(chat: Chat, attachment: Attachment, query: String, is_open: RwSignal<bool>) -> AnyView {
    let (path, error, text) = (
        chat.path(&format!("/attachments/{}", attachment.id)),
        RwSignal::new(None),
        RwSignal::new("Loading…".to_owned()),
    );
    let content = if attachment.image.is_some() {
        view! { <img src=crate::browser::base().url(&format!("{path}/image")) alt=attachment.name.clone() /> }
            .into_any()
    } else {
        report(error, async move {
            api::get::<AttachmentView>(&format!("{path}?{query}")).await.map(|view| text.set(view.text))
        });
        view! { <pre class="output" tabindex="0" inner_html=move || escape(&text.read())></pre> }.into_any()
    };
    view! {
        <Modal title=attachment.name class="preview" on_close=move |()| is_open.set(false)>
            <div class="modal-body"><p class="hint">"This is what the model gets."</p>{problem(error)}{content}</div>
        </Modal>
    }
    .into_any()
}
