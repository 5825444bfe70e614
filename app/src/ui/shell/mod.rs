//! The frame around everything: sidebar, header, and whatever the address names.

mod header;
mod palette;
mod sidebar;
mod toast;

pub use header::{Header, page_title};

use super::chat::ConversationPage;
use super::code::{CodePane, Pane};
use super::pages::{DeletedPage, ExtensionsPage};
use super::session::{Boot, Session};
use super::settings::Settings;
use super::widgets::{button, close_menu};
use crate::browser::{self, api, storage, tabs};
use crate::transcript::Snapshot;
use leptos::prelude::*;
use leptos::{ev, task::spawn_local};
use protocol::Route;

pub const LAST_CONVERSATION: &str = "last";

#[component]
pub fn App(mut boot: Boot) -> impl IntoView {
    // Only the first page starts from what the server rendered; `Some(None)` says that it found nothing.
    let preloaded = StoredValue::new(boot.route.conversation_id().is_some().then_some(boot.snapshot.take()));
    let (now, session) = (boot.now, Session::new(boot));
    provide_context(session);
    Effect::new(move || untrack(|| listen(session)));

    // A link to another turn of the open conversation is not another page.
    let page = Memo::new(move |_| {
        session.route.with(|route| route.conversation_id().map_or_else(|| route.clone(), Route::conversation))
    });
    let main = move || match page.get() {
        Route::Home => view! { <Home /> }.into_any(),
        Route::Extensions => view! { <ExtensionsPage /> }.into_any(),
        Route::Deleted => view! { <DeletedPage /> }.into_any(),
        Route::Conversation { id, .. } => {
            view! { <ConversationPage id preloaded=preloaded.write_value().take() /> }.into_any()
        }
    };
    let pane_is_open = Memo::new(move |_| session.pane.read().is_some());
    let settings_are_open = Memo::new(move |_| session.settings.read().is_some());
    view! {
        <div class="app" class:drawer-open=move || session.drawer_is_open.get()>
            <sidebar::Sidebar now />
            <div class="scrim" on:click=move |_| session.drawer_is_open.set(false)></div>
            <main>{main}</main>
            {move || session.chat.get().filter(|_| pane_is_open.get()).map(|chat| view! { <CodePane chat /> })}
            <palette::Overlays />
            {move || settings_are_open.get().then(|| view! { <Settings /> })}
            <toast::Toasts />
            <div class="visually-hidden" aria-live="polite" id="announcer">{move || session.announcement.get()}</div>
        </div>
    }
}

/// These listeners last as long as the page.
fn listen(session: Session) {
    window_event_listener(ev::popstate, move |_| {
        session.route.set(Route::parse(&browser::current_path()).unwrap_or(Route::Home));
        session.pane.set(Pane::in_address());
    });
    session.pane.set(Pane::in_address());
    window_event_listener(ev::keydown, move |event| {
        if event.key() == "Escape" {
            close_menu(true);
        }
        palette::on_shortcut(session, &event);
    });
    window_event_listener(ev::storage, move |event| {
        if event.key().is_some_and(|key| key.ends_with(":permissions")) {
            session.adopt_rules_copy();
        }
    });
    window_event_listener(ev::pointerdown, |event| {
        tabs::claim();
        if browser::closest(&event, "details.menu[open]").is_none() {
            close_menu(false);
        }
    });
    window_event_listener(ev::focus, move |_| {
        tabs::claim();
        spawn_local(async move {
            session.refresh_conversations().await;
            let _ = session.refresh_permissions().await;
        });
    });
    if !session.adopt_rules_copy() {
        session.accept_permissions(session.permissions.get_untracked());
    }
    document().document_element().map(|root| root.set_attribute("data-hydrated", ""));
}

/// Goes to the last conversation, or to a new one.
#[component]
fn Home() -> impl IntoView {
    let (session, error) = (Session::get(), RwSignal::new(None::<String>));
    let open = move || {
        spawn_local(async move {
            let route = async {
                let Some(id) = storage::get(LAST_CONVERSATION) else { return session.create_conversation().await };
                let is_listed =
                    session.conversations.with_untracked(|list| list.conversations.iter().any(|known| known.id == id));
                if !is_listed && api::get::<Snapshot>(&format!("/ui/conversations/{id}/snapshot")).await.is_err() {
                    return session.create_conversation().await;
                }
                Ok(Route::conversation(&id))
            };
            match route.await {
                Ok(route) if session.route.get_untracked() == Route::Home => session.redirect(route),
                Ok(_) => {}
                Err(failure) => error.set(Some(failure.message)),
            }
        });
    };
    Effect::new(move || untrack(open));
    view! {
        <Header title="Codumentor" />
        {move || placeholder(error.get(), open)}
    }
}

/// Stands in for a page that is loading, or that failed to.
pub fn placeholder(error: Option<String>, retry: impl Fn() + 'static) -> AnyView {
    match error {
        Some(error) => {
            view! { <div class="placeholder"><p role="alert">{error}</p>{button("", "Retry", retry)}</div> }.into_any()
        }
        None => view! { <div class="placeholder loading" role="status">"Loading…"</div> }.into_any(),
    }
}
