//! An attachment as a pill, which opens to what the model gets.

use super::folder::LocalFolder;
use super::{Attachments, Upload};
use crate::api::conversation::Room;
use crate::browser;
use crate::markdown::escape;
use crate::ui::each::Each;
use crate::ui::rest::later;
use crate::ui::state::{Chat, report};
use crate::ui::widgets::{Modal, byte_size, icon, icon_button, problem};
use icondata_lu as icons;
use leptos::prelude::*;
use protocol::Attachment;

#[component]
pub fn Pills(attachments: Attachments) -> impl IntoView {
    let Attachments { chat, uploads, ready, error, .. } = attachments;
    let has_any = Memo::new(move |_| {
        !uploads.read().is_empty() || !ready.read().is_empty() || chat.status.read().folder.is_some()
    });
    move || has_any.get().then(|| later(move |rest| (rest.pills)(error)))
}

/// `error` is the composer's.
pub fn pills(error: RwSignal<Option<String>>) -> AnyView {
    let attachments = Attachments::of(Chat::get(), error);
    let Attachments { chat, uploads, ready, .. } = attachments;
    let ready_pill = move |attachment: Attachment| {
        let id = attachment.id.clone();
        let label = format!("Remove {}", attachment.name);
        let remove = icon_button(icons::LuX, label, move || attachments.remove(&id));
        pill(chat, attachment, move || Room::Among(ready.read_untracked().len()), remove)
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
        <ul class="pills" aria-label="Attachments">
            {move || folder.get().map(|name| view! { <LocalFolder name attachments /> })}
            <Each each=move || ready.get() key=|attachment| attachment.id.clone() children=ready_pill />
            <Each each=move || uploads.get() key=|upload| upload.key.clone() children=upload_pill />
        </ul>
    }
    .into_any()
}

pub fn sent_pill(attachment: Attachment) -> AnyView {
    let inline_bytes = attachment.inline_bytes;
    pill(Chat::get(), attachment, move || Room::InlineBytes(inline_bytes), ().into_any())
}

fn pill(chat: Chat, attachment: Attachment, room: impl Fn() -> Room + Send + 'static, remove: AnyView) -> AnyView {
    let is_open = RwSignal::new(false);
    let own = attachment.clone();
    view! {
        <li class="pill">
            <button type="button" on:click=move |_| is_open.set(true)>
                {icon(if attachment.image.is_some() { icons::LuImage } else { icons::LuFileText })}
                <span class="name">{attachment.name}</span>
                <span class="hint">{byte_size(attachment.bytes)}</span>
            </button>
            {attachment.note.map(|note| view! { <span class="hint note">{note}</span> })}
            {remove}
            {move || is_open.get().then(|| preview(chat, own.clone(), room(), is_open))}
        </li>
    }
    .into_any()
}

fn preview(chat: Chat, attachment: Attachment, room: Room, is_open: RwSignal<bool>) -> AnyView {
    let conversation = chat.api();
    let id = attachment.id.clone();
    let error = RwSignal::new(None);
    let text = RwSignal::new("Loading…".to_owned());
    let content = if attachment.image.is_some() {
        let source = browser::base().url(&conversation.path(&format!("/attachments/{id}/image")));
        view! { <img src=source alt=attachment.name.clone() /> }.into_any()
    } else {
        report(error, async move { conversation.attachment(&id, room).await.map(|view| text.set(view.text)) });
        view! { <pre class="output" tabindex="0" inner_html=move || escape(&text.read())></pre> }.into_any()
    };
    view! {
        <Modal title=attachment.name class="preview" on_close=move |()| is_open.set(false)>
            <div class="modal-body">
                <p class="hint">"This is what the model gets."</p>
                {problem(error)}
                {content}
            </div>
        </Modal>
    }
    .into_any()
}
