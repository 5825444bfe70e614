//! Conversations and their turns.

use super::Shared;
use super::extract::{Body, Caller, Last, Own, OwnOrDeleted, Query, Readable};
use crate::server::store::{Conversation, Window};
use crate::server::{Result, agent};
use protocol::*;

use crate::transcript::Snapshot;
use axum::Json;
use serde::Deserialize;

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListQuery {
    cursor: Option<String>,
    #[serde(default)]
    deleted: bool,
}

/// List conversations, newest first
#[utoipa::path(get, path = "/ui/conversations", params(ListQuery), responses((status = OK, body = ConversationList)))]
pub async fn list(
    site: Shared,
    Caller(user): Caller,
    Query(query): Query<ListQuery>,
) -> Result<Json<ConversationList>> {
    site.app.store.conversations(user.id, query.deleted, query.cursor.as_deref()).await.map(Json)
}

/// Create a conversation
#[utoipa::path(
    post, path = "/ui/conversations",
    request_body = ConversationParams, responses((status = OK, body = ConversationSummary))
)]
pub async fn create(
    site: Shared,
    Caller(user): Caller,
    Body(params): Body<ConversationParams>,
) -> Result<Json<ConversationSummary>> {
    let params = agent::checked(&site.app, params)?;
    let (conversation, summary) = site.app.store.create_conversation(user.id).await?;
    let title = params.title.clone().unwrap_or_default();
    agent::configure(&site.app, &conversation, params).await?;
    Ok(Json(ConversationSummary { title, ..summary }))
}

/// Rename a conversation, or set its mode or model
#[utoipa::path(
    patch, path = "/ui/conversations/{id}",
    request_body = ConversationParams, responses((status = OK, body = Empty))
)]
pub async fn configure(
    site: Shared,
    Own(conversation): Own,
    Body(params): Body<ConversationParams>,
) -> Result<Json<Empty>> {
    agent::configure(&site.app, &conversation, agent::checked(&site.app, params)?).await.map(done)
}

/// Stop a conversation's work, and move it to the deleted ones
#[utoipa::path(delete, path = "/ui/conversations/{id}", responses((status = OK, body = Empty)))]
pub async fn delete(site: Shared, OwnOrDeleted(conversation): OwnOrDeleted) -> Result<Json<Empty>> {
    site.app.store.set_deleted(conversation.key, true).await?;
    agent::stop_all(&site.app, &conversation).await.map(done)
}

/// Bring back a deleted conversation
#[utoipa::path(post, path = "/ui/conversations/{id}/restore", responses((status = OK, body = Empty)))]
pub async fn restore(site: Shared, OwnOrDeleted(conversation): OwnOrDeleted) -> Result<Json<Empty>> {
    site.app.store.set_deleted(conversation.key, false).await.map(done)
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SnapshotQuery {
    /// Items before the one with this `seq`.
    before_seq: Option<i64>,
    /// Items after the one with this `seq`.
    after_seq: Option<i64>,
    /// Items from the start of this turn.
    turn_id: Option<String>,
}

/// Get a conversation's state and a page of its items
#[utoipa::path(
    get, path = "/ui/conversations/{id}/snapshot",
    params(SnapshotQuery), responses((status = OK, body = Snapshot))
)]
pub async fn snapshot(
    site: Shared,
    Caller(user): Caller,
    Readable(conversation): Readable,
    Query(query): Query<SnapshotQuery>,
) -> Result<Json<Snapshot>> {
    let window =
        query.before_seq.map(Window::Before).or(query.after_seq.map(Window::After)).or(query.turn_id.map(Window::Turn));
    site.snapshot(&user, &conversation, window.unwrap_or(Window::Newest)).await.map(Json)
}

impl super::Site {
    pub(super) async fn snapshot(&self, user: &User, conversation: &Conversation, window: Window) -> Result<Snapshot> {
        let mut snapshot = self.app.store.snapshot(conversation, window).await?;
        super::privacy::screen_items(user, conversation, &mut snapshot.items);
        Ok(Snapshot { read_only: user.id != conversation.user, ..snapshot })
    }
}

/// Send a message
#[utoipa::path(
    post, path = "/ui/conversations/{id}/turns",
    request_body = TurnParams, responses((status = OK, body = TurnResponse))
)]
pub async fn send(site: Shared, Own(conversation): Own, Body(params): Body<TurnParams>) -> Result<Json<TurnResponse>> {
    Ok(Json(TurnResponse { turn_id: agent::send(&site.app, &conversation, params).await? }))
}

/// Edit a queued message, or send it now
#[utoipa::path(
    patch, path = "/ui/conversations/{id}/turns/{turn_id}",
    request_body = QueuedParams, responses((status = OK, body = Empty))
)]
pub async fn change_queued(
    site: Shared,
    Own(conversation): Own,
    Last(turn_id): Last,
    Body(params): Body<QueuedParams>,
) -> Result<Json<Empty>> {
    agent::change_queued(&site.app, &conversation, turn_id, params).await.map(done)
}

/// Stop a running turn, or withdraw a queued one
#[utoipa::path(post, path = "/ui/conversations/{id}/turns/{turn_id}/cancel", responses((status = OK, body = Empty)))]
pub async fn cancel(site: Shared, Own(conversation): Own, Last(turn_id): Last) -> Result<Json<Empty>> {
    agent::cancel(&site.app, &conversation, &turn_id).await.map(done)
}

pub fn done((): ()) -> Json<Empty> {
    Json(Empty {})
}
