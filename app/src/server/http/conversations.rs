//! Conversations and their turns.

use super::done;
use super::site::Shared;
use super::site::extract::{Body, Caller, Last, Own, OwnOrDeleted, Query, Readable};
use crate::error::Result;
use crate::transcript::{Snapshot, Window};
use axum::Json;
use protocol::{ConversationParams, Empty, QueuedParams, TurnId, TurnParams, TurnResponse};
use serde::Deserialize;

/// Rename a conversation, or set its mode or model
#[utoipa::path(
    patch, path = "/ui/conversations/{id}",
    request_body = ConversationParams, responses((status = OK, body = Empty))
)]
pub async fn configure(site: Shared, Own(log): Own, Body(params): Body<ConversationParams>) -> Result<Json<Empty>> {
    site.app.agent.configure(&log, params).await?;
    done()
}

/// Stop a conversation's work, and move it to the deleted ones
#[utoipa::path(delete, path = "/ui/conversations/{id}", responses((status = OK, body = Empty)))]
pub async fn delete(site: Shared, OwnOrDeleted(log): OwnOrDeleted) -> Result<Json<Empty>> {
    site.app.agent.delete(&log).await?;
    // "Delete for good" has to know of an editor's work too. A branch that cannot be saved can still be deleted.
    if site.app.checkouts.branch_of(&log).is_some_and(|branch| branch.is_on_disk()) {
        let _ = site.app.reviewer.save(&log).await;
    }
    done()
}

/// Bring back a deleted conversation
#[utoipa::path(post, path = "/ui/conversations/{id}/restore", responses((status = OK, body = Empty)))]
pub async fn restore(OwnOrDeleted(log): OwnOrDeleted) -> Result<Json<Empty>> {
    log.set_deleted(false).await?;
    done()
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SnapshotQuery {
    /// Items before the one with this `seq`.
    before_seq: Option<i64>,
    /// Items after the one with this `seq`.
    after_seq: Option<i64>,
    /// Items from the start of this turn.
    turn_id: Option<TurnId>,
}

/// Get a conversation's state and a page of its items
#[utoipa::path(
    get, path = "/ui/conversations/{id}/snapshot",
    params(SnapshotQuery), responses((status = OK, body = Snapshot))
)]
pub async fn snapshot(
    site: Shared,
    Caller(user): Caller,
    Readable(log): Readable,
    Query(query): Query<SnapshotQuery>,
) -> Result<Json<Snapshot>> {
    let window = match query {
        SnapshotQuery { before_seq: Some(seq), .. } => Window::Before(seq),
        SnapshotQuery { after_seq: Some(seq), .. } => Window::After(seq),
        SnapshotQuery { turn_id: Some(turn_id), .. } => Window::Turn(turn_id),
        _ => Window::Newest,
    };
    site.snapshot(&user, &log, window).await.map(Json)
}

/// Send a message
#[utoipa::path(
    post, path = "/ui/conversations/{id}/turns",
    request_body = TurnParams, responses((status = OK, body = TurnResponse))
)]
pub async fn send(site: Shared, Own(log): Own, Body(params): Body<TurnParams>) -> Result<Json<TurnResponse>> {
    Ok(Json(TurnResponse { turn_id: site.app.agent.send(&log, params).await? }))
}

/// Edit a queued message, or send it now
#[utoipa::path(
    patch, path = "/ui/conversations/{id}/turns/{turn_id}",
    request_body = QueuedParams, responses((status = OK, body = Empty))
)]
pub async fn change_queued(
    site: Shared,
    Own(log): Own,
    Last(turn_id): Last<TurnId>,
    Body(params): Body<QueuedParams>,
) -> Result<Json<Empty>> {
    site.app.agent.change_queued(&log, turn_id, params).await?;
    done()
}

/// Stop a running turn, or withdraw a queued one
#[utoipa::path(post, path = "/ui/conversations/{id}/turns/{turn_id}/cancel", responses((status = OK, body = Empty)))]
pub async fn cancel(site: Shared, Own(log): Own, Last(turn_id): Last<TurnId>) -> Result<Json<Empty>> {
    site.app.agent.cancel(&log, &turn_id).await?;
    done()
}
