//! Deleted conversations, to restore or to erase.

use crate::api;
use crate::api::conversation::Conversation;
use crate::browser::storage;
use crate::ui::each::Each;
use crate::ui::frame::Header;
use crate::ui::state::{Conversations, News, Notices, report};
use crate::ui::widgets::{button, confirmed_with, problem};
use leptos::prelude::*;
use protocol::{ConversationList, ConversationSummary, Topic};

#[component]
pub fn DeletedPage() -> impl IntoView {
    let conversations = Conversations::get();
    let notices = Notices::get();
    let error = RwSignal::new(None);
    let list = RwSignal::new(None::<ConversationList>);
    let pages = StoredValue::new(1);
    let is_audited = RwSignal::new(false);
    News::get().load(&[Topic::Accounts], error, move || async move {
        api::accounts::own().await.map(|account| is_audited.set(account.is_audited))
    });
    let load = move || async move {
        let mut all = api::conversations::list(None, true, None).await?;
        for _ in 1..pages.try_get_value().unwrap_or(1) {
            let Some(cursor) = all.next_cursor.take() else { break };
            let page = api::conversations::list(Some(cursor), true, None).await?;
            all.conversations.extend(page.conversations);
            all.next_cursor = page.next_cursor;
        }
        list.set(Some(all));
        Ok(())
    };
    News::get().load(&[Topic::Conversations], error, load);
    // A conversation can be deleted from the sidebar while this is open, which shows at once.
    let live = Memo::new(move |_| conversations.list.read().conversations.len());
    Effect::watch(move || live.get(), move |_, _, _| report(error, load()), false);
    let load_more = move || {
        *pages.write_value() += 1;
        report(error, load());
    };
    let row = move |ConversationSummary { id, title, unlanded, .. }| {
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
        let warning = if unlanded {
            "Its branch has work that has not landed. That, its messages, attachments and memories will be gone."
        } else {
            "Its messages, attachments, memories and any branch will be gone. This cannot be undone."
        };
        let stays = move || if is_audited.get() { " The audit log keeps its commands and writes." } else { "" };
        let warning = Signal::derive(move || warning.to_owned() + stays());
        view! {
            <li>
                <div>{if title.is_empty() { "Untitled".to_owned() } else { title }}</div>
                {button("quiet", "Restore", move || act(false))}
                {confirmed_with("Delete for good", warning, move || act(true))}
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
        Some(list) if list.next_cursor.is_some() => button("quiet", "Show more", load_more),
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
