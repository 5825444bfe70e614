//! Which page each address shows.

use crate::error::ApiError;
use crate::transcript::Snapshot;
use crate::ui::chat::ConversationPage;
use crate::ui::frame::{Header, placeholder};
use crate::ui::rest::later;
use crate::ui::state::{Address, Conversations, report};
use leptos::prelude::*;
use protocol::Route;

/// `snapshot` is what the server found for the first address.
#[component]
pub fn Page(snapshot: Option<Snapshot>) -> impl IntoView {
    let address = Address::get();
    let starts_in_conversation = address.route.read_untracked().conversation_id().is_some();
    let found = snapshot.ok_or_else(ApiError::conversation_not_found);
    let preloaded = StoredValue::new(starts_in_conversation.then_some(found));
    // A link to another turn of the open conversation is not another page.
    let page = Memo::new(move |_| match address.route.get() {
        Route::Conversation { id, .. } => Route::conversation(&id),
        other => other,
    });
    move || match page.get() {
        Route::Home => view! { <Home /> }.into_any(),
        Route::Extensions => later(|rest| (rest.extensions_page)()),
        Route::Deleted => later(|rest| (rest.deleted_page)()),
        Route::Conversation { id, .. } => {
            let preloaded = preloaded.write_value().take();
            view! { <ConversationPage id preloaded /> }.into_any()
        }
    }
}

/// Goes to the last conversation, or to a new one.
#[component]
fn Home() -> impl IntoView {
    let address = Address::get();
    let conversations = Conversations::get();
    let error = RwSignal::new(None::<String>);
    let open = move || {
        report(error, async move {
            let id = conversations.last_or_new().await?;
            if address.route.get_untracked() == Route::Home {
                address.redirect(Route::conversation(&id));
            }
            Ok(())
        });
    };
    Effect::new(open);
    view! {
        <Header title="Codumentor" />
        {move || placeholder(error.get(), open)}
    }
}
