//! Which page each address shows.

use crate::browser;
use crate::error::{ApiError, Result};
use crate::transcript::Snapshot;
use crate::ui::chat::ConversationPage;
use crate::ui::frame::{Header, placeholder};
use crate::ui::pages::{DeletedPage, ExtensionsPage};
use crate::ui::state::{Address, Conversations, report};
use leptos::prelude::*;
use leptos_router::components::{FlatRoutes, Route};
use leptos_router::path;

/// `snapshot` is what the server found for the first address.
#[component]
pub fn Pages(snapshot: Option<Snapshot>) -> impl IntoView {
    let starts_in_conversation = Address::get().route.read_untracked().conversation_id().is_some();
    let found = snapshot.ok_or_else(ApiError::conversation_not_found);
    let preloaded = StoredValue::new(starts_in_conversation.then_some(found));
    view! {
        <FlatRoutes fallback=Elsewhere>
            <Route path=path!("/") view=Home />
            <Route path=path!("/extensions") view=ExtensionsPage />
            <Route path=path!("/deleted") view=DeletedPage />
            <Route path=path!("/c/:id/*turn") view=move || conversation(preloaded) />
        </FlatRoutes>
    }
}

fn conversation(preloaded: StoredValue<Option<Result<Snapshot>>>) -> impl IntoView {
    let address = Address::get();
    // A link to another turn of the open conversation is not another page.
    let id = Memo::new(move |_| address.route.read().conversation_id().cloned());
    move || id.get().map(|id| view! { <ConversationPage id preloaded=preloaded.write_value().take() /> })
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
            if address.route.get_untracked() == protocol::Route::Home {
                address.redirect(protocol::Route::conversation(&id));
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

/// The router takes over every link under the base path, such as a plugin's to one of its files. The server has
/// those, and never renders this for any address.
#[component]
fn Elsewhere() -> impl IntoView {
    Effect::new(|| request_animation_frame(browser::reload));
}
