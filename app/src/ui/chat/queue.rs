//! Messages that wait for the running turn.

use crate::transcript::QueuedTurn;
use crate::ui::each::Each;
use crate::ui::state::Chat;
use crate::ui::widgets::{TextEditor, button, icon, icon_button};
use icondata_lu as icons;
use leptos::prelude::*;
use protocol::QueuedParams;

#[component]
pub fn Queue() -> impl IntoView {
    let chat = Chat::get();
    let queue = Memo::new(move |_| chat.status.read().queue.clone());
    view! {
        <ul class="queue" aria-label="Queued messages" hidden=move || queue.read().is_empty()>
            <Each
                each=move || queue.get()
                key=|queued| (queued.turn_id.clone(), queued.message.text.clone(), queued.steer)
                let:queued
            >
                <Queued queued />
            </Each>
        </ul>
    }
}

#[component]
fn Queued(queued: QueuedTurn) -> impl IntoView {
    let chat = Chat::get();
    let is_editing = RwSignal::new(false);
    let QueuedTurn { turn_id, message, steer } = queued;
    let names = message.attachments.iter().map(|attachment| format!("[{}] ", attachment.name));
    let line = names.chain([message.text.chars().take(300).collect()]).collect::<String>();
    let text = message.text;
    let turn_id = StoredValue::new(turn_id);
    let change = move |params: QueuedParams| {
        crate::browser::focus_composer();
        let conversation = chat.api();
        let turn_id = turn_id.get_value();
        async move { conversation.change_queued(&turn_id, &params).await }
    };
    let save = move |text: Option<String>| match text {
        Some(text) => {
            let saving = change(QueuedParams { text: Some(text), send_now: false });
            chat.notices.attempt(async move { saving.await.map(|()| is_editing.set(false)) });
        }
        None => {
            crate::browser::focus_composer();
            is_editing.set(false);
        }
    };
    let content = move || {
        if is_editing.get() {
            return view! { <TextEditor label="Queued message" action="Save" value=text.clone() on_done=save /> }
                .into_any();
        }
        let send_now = move || chat.notices.attempt(change(QueuedParams { text: None, send_now: true }));
        let timing = if steer {
            view! { <span class="hint">"Goes in at the next step"</span> }.into_any()
        } else {
            button("quiet", "Send now", send_now)
        };
        view! {
            {icon(icons::LuClock)}
            <span class="text">{line.clone()}</span>
            {timing}
            {icon_button(icons::LuPencil, "Edit", move || is_editing.set(true))}
            {icon_button(icons::LuX, "Withdraw", move || chat.cancel(turn_id.get_value()))}
        }
        .into_any()
    };
    view! { <li>{content}</li> }
}
