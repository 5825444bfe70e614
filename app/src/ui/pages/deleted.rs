//! Deleted conversations, to restore or to erase.

use crate::api;
use crate::api::conversation::Conversation;
use crate::browser::storage;
use crate::ui::each::Each;
use crate::ui::frame::Header;
use crate::ui::state::{Conversations, Notices, report};
use crate::ui::widgets::{button, confirmed, problem};
use leptos::prelude::*;
use protocol::{ConversationList, ConversationSummary};

#[component]
pub fn DeletedPage() -> impl IntoView {
    let conversations = Conversations::get();
    let notices = Notices::get();
    let error = RwSignal::new(None);
    let list = RwSignal::new(None::<ConversationList>);
    let load = move |cursor: Option<String>| {
        report(error, async move {
            let mut page = api::conversations::list(cursor.clone(), true).await?;
            let earlier = cursor.and(list.try_get_untracked().flatten()).unwrap_or_default();
            page.conversations.splice(..0, earlier.conversations);
            list.set(Some(page));
            Ok(())
        });
    };
    // A conversation can be deleted from the sidebar while this is open.
    let live = Memo::new(move |_| conversations.list.read().conversations.len());
    Effect::new(move || {
        live.with(|_| ());
        load(None);
    });
    let row = move |ConversationSummary { id, title, .. }| {
        let id = StoredValue::new(id);
        let act = move |erases: bool| {
            let id = id.get_value();
            report(error, async move {
                if erases {
                    Conversation(id.clone()).erase().await?;
                    for part in ["", ":attempt", ":files", ":others"] {
                        storage::set(&format!("draft:{id}{part}"), "");
                    }
                } else {
                    conversations.restore(&id).await?;
                }
                list.update(|list| {
                    if let Some(list) = list {
                        list.conversations.retain(|other| other.id != id);
                    }
                });
                notices.say(if erases { "Deleted for good." } else { "Restored." });
                Ok(())
            });
        };
        let warning = "Its messages, attachments and memories will be gone. This cannot be undone.";
        view! {
            <li>
                <div>{if title.is_empty() { "Untitled".to_owned() } else { title }}</div>
                {button("quiet", "Restore", move || act(false))}
                {confirmed("Delete for good", warning, move || act(true))}
            </li>
        }
    };
    let state = move || match list.get() {
        None => view! {
            <p class="hint" role="status">
                "Loading…"
            </p>
        }
        .into_any(),
        Some(ConversationList { next_cursor: Some(cursor), .. }) => {
            button("quiet", "Show more", move || load(Some(cursor.clone())))
        }
        Some(list) => {
            list.conversations.is_empty().then(|| view! { <p class="hint">"Nothing has been deleted."</p> }).into_any()
        }
    };
    view! {
        <Header title="Deleted" />
        <div class="page">
            {problem(error)}
            <ul class="rows" aria-label="Deleted conversations">
                <Each
                    each=move || list.get().unwrap_or_default().conversations
                    key=|summary| summary.id.clone()
                    children=row
                />
            </ul>
            {state}
        </div>
    }
}
