//! The rest of the page's code, which a first look at a conversation does without. It is a WASM file of its own, and
//! is fetched when the user first stirs, or when something needs it. The build puts into it whatever can be reached
//! through [`Rest`] alone. `ui/parts.rs` says what those are.

use super::choices::Choices;
use super::state::{Cell, Chat, Notices, Overlay, Upload};
use crate::api::conversation::Conversation;
use crate::browser::{self, network};
use crate::error::{ApiError, Result};
use crate::transcript::{Item, QueuedTurn};
use futures::future::LocalBoxFuture;
use leptos::html::Textarea;
use leptos::prelude::*;
use leptos::task::spawn_local_scoped_with_cancellation;
use protocol::{Attachment, CitationDetail, PermissionRequest, Question, RequestId, SlashCommand, TodoItem, TurnId};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use web_sys::Blob;

const PAUSE_BEFORE_TRYING_AGAIN: u32 = 2000;

/// What has been typed into an approval, with the request that it is for.
pub type TypedNote = StoredValue<Option<(RequestId, String)>>;

/// `None` if the user has taken the file away meanwhile.
pub type Uploaded = Result<Option<Attachment>>;

pub struct Rest {
    pub approval: fn(PermissionRequest, TypedNote) -> AnyView,
    pub citation_tooltip: fn(CitationDetail, String) -> AnyView,
    pub code_pane: fn(Chat) -> AnyView,
    pub deleted_page: fn() -> AnyView,
    pub extensions_page: fn() -> AnyView,
    pub guide_page: fn(Chat, String) -> AnyView,
    pub inline_edit: fn(&'static str, String, Callback<Option<String>>) -> AnyView,
    pub markdown: fn(RwSignal<Item>) -> AnyView,
    pub model_form: fn() -> AnyView,
    /// Any item but a message and an answer.
    pub other_row: fn(Cell) -> AnyView,
    pub overlay: fn(Overlay) -> AnyView,
    pub pills: fn(RwSignal<Option<String>>) -> AnyView,
    pub plan: fn(TurnId) -> AnyView,
    pub question: fn(Question) -> AnyView,
    pub queue: fn(Memo<Vec<QueuedTurn>>) -> AnyView,
    pub reads: fn(Vec<Cell>) -> AnyView,
    pub sent_pill: fn(Attachment) -> AnyView,
    pub settings: fn() -> AnyView,
    pub suggest: fn(Chat, Suggesting),
    pub message_editor: fn(String, Callback<Option<String>>) -> AnyView,
    pub todos: fn(Memo<Vec<TodoItem>>) -> AnyView,
    /// `None` if it cannot be read, and false if events are missing before it.
    pub take_event: fn(Chat, serde_json::Value) -> Option<bool>,
    pub upload: fn(Conversation, RwSignal<Vec<Upload>>, Upload, Blob) -> LocalBoxFuture<'static, Uploaded>,
}

/// What the composer needs to complete a command or a path.
#[derive(Clone, Copy)]
pub struct Suggesting {
    pub choices: Choices,
    pub field: NodeRef<Textarea>,
    /// Fetched again each time that a `/` is typed, as a file may have been added.
    pub commands: StoredValue<Option<Vec<SlashCommand>>>,
}

type Source = fn() -> LocalBoxFuture<'static, Option<&'static Rest>>;

thread_local! {
    static SOURCE: std::cell::Cell<Option<Source>> = const { std::cell::Cell::new(None) };
    static LOADED: ArcRwSignal<Option<&'static Rest>> = ArcRwSignal::new(None);
    static IS_HYDRATING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// The server has all of the code. A page that it draws with the rest cannot come to life without that.
#[derive(Clone)]
pub struct OnServer {
    pub rest: &'static Rest,
    pub was_used: Arc<AtomicBool>,
}

/// Draws with the rest: at once if that is here, or else when it has come.
pub fn later(draw: impl FnOnce(&'static Rest) -> AnyView + Send + 'static) -> AnyView {
    draw_later(Box::new(draw))
}

fn draw_later(draw: Box<dyn FnOnce(&'static Rest) -> AnyView + Send>) -> AnyView {
    if let Some(server) = use_context::<OnServer>() {
        server.was_used.store(true, Relaxed);
        return draw(server.rest);
    }
    let loaded = LOADED.with(Clone::clone);
    if let Some(rest) = loaded.get_untracked() {
        return draw(rest);
    }
    let notices = Notices::get();
    spawn_local_scoped_with_cancellation(async move {
        if let Err(error) = load().await {
            notices.complain(error.message);
            until_loaded().await;
        }
    });
    let mut draw = Some(draw);
    let drawn = move || {
        let rest = loaded.get()?;
        draw.take().map(|draw| untrack(|| draw(rest)))
    };
    drawn.into_any()
}

pub async fn load() -> Result<&'static Rest> {
    if let Some(rest) = LOADED.with(|loaded| loaded.get_untracked()) {
        return Ok(rest);
    }
    let unreachable = || ApiError::new(0, "offline", network::UNREACHABLE);
    let rest = SOURCE.get().ok_or_else(unreachable)?().await.ok_or_else(unreachable)?;
    // Only the first of several callers may say so, as each view is drawn once.
    LOADED.with(|loaded| loaded.maybe_update(|loaded| loaded.replace(rest).is_none()));
    Ok(rest)
}

/// Does it at once if the rest is here. If that cannot be had, it is not done.
pub fn soon(work: impl FnOnce(&'static Rest) + 'static) {
    match LOADED.with(|loaded| loaded.get_untracked()) {
        Some(rest) => work(rest),
        None => leptos::task::spawn_local(async { drop(load().await.map(work)) }),
    }
}

pub async fn until_loaded() {
    while load().await.is_err() {
        browser::sleep(PAUSE_BEFORE_TRYING_AGAIN).await;
    }
}

/// Whether what is being drawn is in the server's HTML.
pub fn is_first_paint() -> bool {
    IS_HYDRATING.get() || use_context::<OnServer>().is_some()
}

#[cfg(feature = "hydrate")]
pub async fn hydrate(source: Source, is_needed: bool, hydrate: impl FnOnce()) {
    SOURCE.set(Some(source));
    if is_needed {
        until_loaded().await;
    }
    IS_HYDRATING.set(true);
    hydrate();
    IS_HYDRATING.set(false);
}
