//! One open conversation.

mod attention;
mod composer;
mod controls;
mod follow;
mod mentions;
mod more;
mod queue;
mod state;

pub use composer::add_to_draft;
pub use state::{Cell, Chat, Connection};

use super::approval::Approvals;
use super::code::Pane;
use super::session::Session;
use super::shell::{Header, LAST_CONVERSATION, placeholder};
use super::transcript::Transcript;
use super::widgets::{button, icon_button};
use crate::api::ApiError;
use crate::browser::{self, storage};
use crate::transcript::Snapshot;
use leptos::prelude::*;
use leptos::task::{spawn_local, spawn_local_scoped_with_cancellation};
use protocol::Route;

#[component]
pub fn ConversationPage(id: String, preloaded: Option<Option<Snapshot>>) -> impl IntoView {
    let (session, id) = (Session::get(), StoredValue::new(id));
    let loaded = RwSignal::new(preloaded.map(|snapshot| snapshot.ok_or_else(ApiError::conversation_not_found)));
    let load = move || {
        let (id, turn) = (id.get_value(), session.route.with_untracked(linked_turn));
        spawn_local(async move { loaded.set(Some(state::fetch(&id, &state::window_of(turn.as_deref())).await)) });
    };
    Effect::new(move |_| loaded.read_untracked().is_none().then(load));
    move || match loaded.get() {
        Some(Ok(snapshot)) => view! { <Conversation snapshot on_gone=move |()| load() /> }.into_any(),
        Some(Err(error)) if error.status == 404 => view! {
            <Header title="Not found" />
            <div class="placeholder">
                <p>{error.message}</p>
                {button("primary", "Start a new conversation", move || session.start_conversation())}
            </div>
        }
        .into_any(),
        other => view! {
            <Header title="Codumentor" />
            {placeholder(other.and_then(Result::err).map(|error| error.message), load)}
        }
        .into_any(),
    }
}

pub fn linked_turn(route: &Route) -> Option<String> {
    if let Route::Conversation { turn, .. } = route { turn.clone() } else { None }
}

#[component]
fn Conversation(snapshot: Snapshot, #[prop(into)] on_gone: Callback<()>) -> impl IntoView {
    let (session, chat) = (Session::get(), Chat::new(snapshot));
    provide_context(chat);
    Effect::new(move || {
        storage::set(LAST_CONVERSATION, &chat.id());
        session.chat.set(Some(chat));
        on_cleanup(move || session.chat.update(|open| *open = open.filter(|open| open.status != chat.status)));
        spawn_local_scoped_with_cancellation(async move {
            follow::follow(chat).await;
            on_gone.run(());
        });
    });
    attention::watch(chat);
    super::code::keep_citations_fresh(chat);
    let title = Memo::new(move |_| {
        Some(chat.status.read().title.clone())
            .filter(|title| !title.is_empty())
            .unwrap_or_else(|| "New conversation".to_owned())
    });
    let copy_link =
        move || session.copy(browser::absolute_url(&Route::conversation(&chat.id()).path()), "Link copied.");
    view! {
        <Header title=title>
            {move || chat.is_shared.get().then(|| view! { <span class="badge">"Shared"</span> })}
            {icon_button(icondata_lu::LuFolderTree, "Browse files", move || session.show(Some(Pane::file(""))))}
            {icon_button(icondata_lu::LuLink, "Copy link", copy_link)}
            <more::More />
        </Header>
        <Transcript />
        <div class="dock">
            <follow::ConnectionState />
            {match chat.read_only {
                true => view! { <p class="hint read-only">"This conversation is shared with you for reading only."</p> }.into_any(),
                false => view! { <Approvals /><queue::Queue /><composer::Composer /> }.into_any(),
            }}
        </div>
    }
}
