//! One open conversation.

mod attention;
mod composer;
mod controls;
mod follow;
mod kept_text;
mod mentions;
mod more;
mod place;
mod plan;
mod question;
mod queue;
mod slash;
mod todos;
mod usage;

pub use composer::suggest;
pub use plan::Plan;
pub use question::Asked;
pub use queue::queue_list;
pub use todos::todo_list;

use super::approval::Approvals;
use super::rest::{self, later};
use super::transcript::Transcript;
use super::widgets::icon_button;
use crate::api;
use crate::browser::network;
use crate::error::Result;
use crate::transcript::{Snapshot, Window};
use crate::ui::frame::{Header, placeholder};
use crate::ui::state::{Address, Chat, Conversations, Models, OpenChat, Pane};
use crate::ui::widgets::button;
use leptos::prelude::*;
use leptos::task::{spawn_local, spawn_local_scoped_with_cancellation};
use protocol::{ConversationId, Route, Topic};

#[component]
pub fn ConversationPage(id: ConversationId, preloaded: Option<Result<Snapshot>>) -> impl IntoView {
    let address = Address::get();
    let conversations = Conversations::get();
    let conversation = StoredValue::new(api::conversation::Conversation(id));
    let loaded = RwSignal::new(preloaded);
    let load = move || {
        let conversation = conversation.get_value();
        let window = address.turn.get_untracked().map_or(Window::Newest, Window::Turn);
        spawn_local(async move { loaded.set(Some(fetch(&conversation, &window).await)) });
    };
    // Another tab may restore it.
    let is_listed = Memo::new(move |_| conversations.summary(&conversation.read_value().0).is_some());
    Effect::new(move |has_run: Option<()>| {
        conversations.restored.track();
        network::track_recovery();
        is_listed.track();
        let is_wanted = match &*loaded.read_untracked() {
            None => true,
            Some(found) => found.is_err() && has_run.is_some(),
        };
        if is_wanted {
            load();
        }
    });
    move || match loaded.get() {
        Some(Ok(snapshot)) => view! { <Conversation snapshot on_gone=move |()| load() /> }.into_any(),
        Some(Err(error)) if error.status == 404 => view! {
            <Header title="Not found" />
            <div class="placeholder">
                <p>{error.message}</p>
                {button("primary", "Start a new conversation", move || conversations.start())}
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

/// With the code that draws it, so that no row comes in late and moves the others.
async fn fetch(conversation: &api::conversation::Conversation, window: &Window) -> Result<Snapshot> {
    let snapshot = conversation.snapshot(window).await?;
    if !snapshot.items.is_empty() {
        rest::load().await?;
    }
    Ok(snapshot)
}

#[component]
fn Conversation(snapshot: Snapshot, #[prop(into)] on_gone: Callback<()>) -> impl IntoView {
    let address = Address::get();
    let models = Models::get();
    let open_chat = OpenChat::get();
    let parent = snapshot.parent.clone();
    let chat = Chat::new(snapshot);
    provide_context(chat);
    Effect::new(move || {
        open_chat.open(chat);
        let follower = follow::Follower::new(chat);
        spawn_local_scoped_with_cancellation(async move {
            follower.run().await;
            on_gone.run(());
        });
    });
    attention::watch(chat);
    usage::follow(chat);
    // Rules decide which files may be shown.
    for topic in [Topic::Files, Topic::Rules] {
        chat.news.follow(topic, move || async move {
            chat.files_changed.notify();
            Ok(())
        });
    }
    let is_listed_as_shared = Memo::new(move |_| chat.conversations.summary(&chat.id()).map(|summary| summary.shared));
    Effect::new(move |_| is_listed_as_shared.get().map(|is_shared| chat.is_shared.set(is_shared)));
    super::code::keep_citations_fresh(chat);
    let title = Memo::new(move |_| {
        let title = chat.status.read().title.clone();
        if title.is_empty() { "New conversation".to_owned() } else { title }
    });
    let review = move || address.show(Some(Pane::all_changes()));
    let has_branch = chat.branch.read_value().is_some() && !chat.read_only;
    let can_review = Memo::new(move |_| has_branch && chat.status.read().turns > 0);
    // The server draws the page without the address's query, so a guide comes only once that has come to life.
    let guide = Memo::new(move |_| open_chat.chat.get().and(address.reading.get()).map(|reading| reading.path));
    let running_jobs = Memo::new(move |_| chat.status.read().jobs.iter().filter(|job| job.running).count());
    let has_begun = Memo::new(move |_| !chat.items.read().cells().is_empty());
    // The form that connects a model is all there is to do.
    let can_write = Memo::new(move |_| has_begun.get() || !models.list.read().models.is_empty());
    let controls = if let Some(parent) = parent {
        view! {
            <p class="hint read-only">
                "This is a sub-agent's conversation. "
                {button("quiet", "Back to its parent", move || address.go(Route::conversation(&parent)))}
            </p>
        }
        .into_any()
    } else if chat.read_only {
        view! { <p class="hint read-only">"This conversation is shared with you for reading only."</p> }.into_any()
    } else {
        view! {
            <Approvals />
            <question::Questions />
            <plan::PlanBar />
            <queue::Queue />
            {move || can_write.get().then(|| view! { <place::PlacePicker /> <composer::Composer /> })}
        }
        .into_any()
    };
    view! {
        <Header title=title>
            {move || chat.is_shared.get().then(|| view! { <span class="badge">"Shared"</span> })}
            {move || can_review.get().then(|| button("quiet", "Review", review))}
            {move || jobs_button(address, running_jobs.get())}
            {icon_button(icondata_lu::LuFolderTree, "Browse files", move || address.show(Some(Pane::file(""))))}
            {move || has_begun.get().then(|| view! { <more::More /> })}
        </Header>
        {move || guide.get().map(|path| later(move |rest| (rest.guide_page)(chat, path)))}
        <Transcript />
        <div class="dock">
            <follow::ConnectionState />
            <todos::Todos />
            {controls}
        </div>
    }
}

fn jobs_button(address: Address, count: usize) -> Option<AnyView> {
    let label = if count == 1 { "1 job".to_owned() } else { format!("{count} jobs") };
    (count > 0).then(|| button("quiet running-jobs", label, move || address.show(Some(Pane::Jobs))))
}
