//! Messages that wait for the running turn.

use crate::browser::{self, storage};
use crate::transcript::QueuedTurn;
use crate::ui::draft;
use crate::ui::each::Each;
use crate::ui::rest::later;
use crate::ui::state::Chat;
use crate::ui::widgets::{TextEditor, button, icon, icon_button};
use icondata_lu as icons;
use leptos::prelude::*;
use protocol::{QueuedParams, TurnId, TurnParams};

#[component]
pub fn Queue() -> impl IntoView {
    let chat = Chat::get();
    let queue = Memo::new(move |_| chat.status.read().queue.clone());
    let has_any = Memo::new(move |_| !queue.read().is_empty());
    move || has_any.get().then(|| later(move |rest| (rest.queue)(queue)))
}

pub fn queue_list(queue: Memo<Vec<QueuedTurn>>) -> AnyView {
    view! {
        <ul class="queue" aria-label="Queued messages">
            <Each each=move || queue.get() key=|queued| queued.turn_id.clone() let:first>
                <Queued first queue />
            </Each>
        </ul>
    }
    .into_any()
}

/// `first` is the message as it was when it appeared.
#[component]
fn Queued(first: QueuedTurn, queue: Memo<Vec<QueuedTurn>>) -> impl IntoView {
    let chat = Chat::get();
    let turn_id = StoredValue::new(first.turn_id.clone());
    let queued =
        Memo::new(move |_| queue.read().iter().find(|own| own.turn_id == first.turn_id).unwrap_or(&first).clone());
    let is_editing = RwSignal::new(false);
    let unsaved = StoredValue::new(None::<String>);
    let change = move |params: QueuedParams| {
        let conversation = chat.api();
        let turn_id = turn_id.get_value();
        async move { conversation.change_queued(&turn_id, &params).await }
    };
    // What is typed outlasts a reload, and leaving the conversation.
    let keep = move |text: Option<String>| {
        storage::set(&storage_key(&turn_id.read_value()), text.as_deref().unwrap_or_default());
        std::mem::replace(&mut *unsaved.write_value(), text)
    };
    Effect::new(move || {
        if let Some(text) = storage::get(&storage_key(&turn_id.read_value())).filter(|text| !text.is_empty()) {
            unsaved.set_value(Some(text));
            is_editing.set(true);
        }
    });
    let is_finishing = StoredValue::new(false);
    // Another tab may let the message go while this one still edits it.
    Effect::new(move || {
        if is_editing.get() && !queued.read().held && !is_finishing.get_value() {
            chat.notices.attempt(change(QueuedParams { hold: true, ..QueuedParams::default() }));
        }
    });
    let edit = move || {
        is_finishing.set_value(false);
        is_editing.set(true);
    };
    let finish = move |text: Option<String>| {
        is_finishing.set_value(true);
        let typed = keep(None);
        let saving = change(QueuedParams { text: text.clone(), ..QueuedParams::default() });
        browser::focus_composer();
        if text.is_none() {
            is_editing.set(false);
        }
        chat.notices.attempt(async move {
            let outcome = saving.await;
            match (&outcome, text) {
                (Ok(()), _) => is_editing.set(false),
                // It was sent or withdrawn elsewhere, and its row goes.
                (Err(error), Some(text)) if error.code == "not_queued" => draft::add(&text),
                (Err(_), _) if !unsaved.is_disposed() => drop(keep(typed)),
                (Err(_), _) => {}
            }
            outcome
        });
    };
    on_cleanup(move || {
        let Some((text, turn_id)) = unsaved.try_get_value().flatten().zip(turn_id.try_get_value()) else { return };
        request_animation_frame(move || {
            // The message has left the queue, and not the user the conversation.
            if !chat.status.is_disposed() {
                storage::set(&storage_key(&turn_id), "");
                draft::add(&text);
            }
        });
    });
    let content = move || {
        if is_editing.get() {
            let value = unsaved.get_value().unwrap_or_else(|| queued.get_untracked().message.text);
            return view! { <TextEditor label="Queued message" action="Save" value on_done=finish /> }.into_any();
        }
        let QueuedTurn { turn_id, message, steer, held } = queued.get();
        let names = message.attachments.iter().map(|attachment| format!("[{}] ", attachment.name));
        let line = names.chain([message.text.chars().take(300).collect()]).collect::<String>();
        let send_now = move || {
            browser::focus_composer();
            chat.notices.attempt(change(QueuedParams { send_now: true, ..QueuedParams::default() }));
        };
        let timing = if steer {
            view! { <span class="hint">"Goes in at the next step"</span> }.into_any()
        } else {
            button("quiet", "Send now", send_now)
        };
        let attachments = message.attachments.into_iter().map(|attachment| attachment.id).collect();
        let again = TurnParams { text: message.text, attachments, questions: true, ..TurnParams::default() };
        view! {
            {icon(icons::LuClock)}
            <span class="text">{line}</span>
            {held.then(|| view! { <span class="hint">"Waits until it is saved"</span> })}
            {timing}
            {icon_button(icons::LuPencil, "Edit", edit)}
            {icon_button(icons::LuX, "Withdraw", move || withdraw(chat, turn_id.clone(), again.clone()))}
        }
        .into_any()
    };
    view! { <li on:input=move |event| drop(keep(Some(event_target_value(&event))))>{content}</li> }
}

fn storage_key(turn_id: &TurnId) -> String {
    format!("queued:{turn_id}")
}

/// `again` is what sends the message anew.
fn withdraw(chat: Chat, turn_id: TurnId, mut again: TurnParams) {
    browser::focus_composer();
    let conversation = chat.api();
    again.idempotency_key = Some(format!("again-{turn_id}"));
    chat.notices.attempt(async move {
        conversation.cancel(&turn_id).await?;
        chat.notices.removed("Message withdrawn.".to_owned(), move || {
            let conversation = conversation.clone();
            let again = again.clone();
            async move { conversation.send(&again).await.map(drop) }
        });
        Ok(())
    });
}
