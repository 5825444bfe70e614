//! Undoing, searching, forking, exporting and erasing.

use super::conversations::done;
use super::extract::{Body, Caller, Last, Own, OwnOrDeleted, Query, Readable};
use super::{Shared, Site, privacy};
use crate::api::ApiError;
use crate::server::checkpoints::{self, Direction};
use crate::server::store::Conversation;
use crate::server::{Result, agent, export};
use protocol::*;

use axum::Json;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

/// Get the full diff of what a turn changed
#[utoipa::path(
    get, path = "/ui/conversations/{id}/turns/{turn_id}/changes",
    responses((status = OK, body = ChangeSummary))
)]
pub async fn changes(
    site: Shared,
    Caller(user): Caller,
    Readable(conversation): Readable,
    Last(turn_id): Last,
) -> Result<Json<ChangeSummary>> {
    site.app.store.has_turn(conversation.key, &turn_id).await?.then_some(()).ok_or_else(ApiError::turn_not_found)?;
    let policy = site.viewing_policy(&user, &conversation).await?;
    checkpoints::summary(&site.app, &conversation, &turn_id, Some(&policy)).await.map(Json)
}

async fn revert(
    site: &Site,
    user: &User,
    conversation: Conversation,
    turn_id: String,
    direction: Direction,
    params: UndoParams,
) -> Result<Json<UndoOutcome>> {
    if user.role == Role::Reader {
        return Err(ApiError::new(403, "forbidden", "A reader cannot change the workspace. Ask the owner."));
    }
    // In a task of its own, so that a caller who goes away leaves nothing half undone.
    let work = checkpoints::undo(site.app.clone(), conversation, turn_id, direction, params.preview);
    tokio::spawn(work).await.map_err(ApiError::internal)?.map(Json)
}

/// Take a turn's changes out of the files, keeping all other edits
#[utoipa::path(
    post, path = "/ui/conversations/{id}/turns/{turn_id}/undo",
    request_body = UndoParams, responses((status = OK, body = UndoOutcome))
)]
pub async fn undo(
    site: Shared,
    Caller(user): Caller,
    Own(conversation): Own,
    Last(turn_id): Last,
    Body(params): Body<UndoParams>,
) -> Result<Json<UndoOutcome>> {
    revert(&site, &user, conversation, turn_id, Direction::Undo, params).await
}

/// Undo an undo
#[utoipa::path(
    post, path = "/ui/conversations/{id}/turns/{turn_id}/redo",
    request_body = UndoParams, responses((status = OK, body = UndoOutcome))
)]
pub async fn redo(
    site: Shared,
    Caller(user): Caller,
    Own(conversation): Own,
    Last(turn_id): Last,
    Body(params): Body<UndoParams>,
) -> Result<Json<UndoOutcome>> {
    revert(&site, &user, conversation, turn_id, Direction::Redo, params).await
}

/// Copy a conversation up to a turn, or with that turn's message edited
#[utoipa::path(
    post, path = "/ui/conversations/{id}/turns/{turn_id}/fork",
    request_body = ForkParams, responses((status = OK, body = ConversationSummary))
)]
pub async fn fork(
    site: Shared,
    Own(conversation): Own,
    Last(turn_id): Last,
    Body(params): Body<ForkParams>,
) -> Result<Json<ConversationSummary>> {
    let app = site.app.clone();
    tokio::spawn(async move { agent::fork(&app, &conversation, &turn_id, params.text).await })
        .await
        .map_err(ApiError::internal)?
        .map(Json)
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SearchQuery {
    /// Words that must all occur; a phrase goes in double quotes.
    #[serde(default)]
    q: String,
}

/// Search all that was said in the caller's conversations
#[utoipa::path(get, path = "/ui/search", params(SearchQuery), responses((status = OK, body = SearchResponse)))]
pub async fn search(
    site: Shared,
    Caller(user): Caller,
    Query(query): Query<SearchQuery>,
) -> Result<Json<SearchResponse>> {
    Ok(Json(SearchResponse { hits: site.app.store.search(user.id, &query.q).await? }))
}

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Markdown,
    Json,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ExportQuery {
    #[serde(default)]
    #[param(inline)]
    format: Format,
}

/// Download a conversation as Markdown or JSON
#[utoipa::path(
    get, path = "/ui/conversations/{id}/export",
    params(ExportQuery), responses((status = OK, content(("text/markdown"), ("application/json"))))
)]
pub async fn export(
    site: Shared,
    Caller(user): Caller,
    Readable(conversation): Readable,
    Query(query): Query<ExportQuery>,
) -> Result<Response> {
    let (title, mut items) =
        (site.app.store.status(conversation.key).await?.0.title, site.app.store.all_items(conversation.key).await?);
    privacy::screen_items(&user, &conversation, &mut items);
    let citations = site.citations(&user, &conversation, 0, |_| true).await?;
    let (kind, ending, body) = match query.format {
        Format::Markdown => ("text/markdown; charset=utf-8", "md", export::markdown(&title, &items, &citations)),
        Format::Json => (
            "application/json",
            "json",
            format!(
                "{:#}\n",
                serde_json::json!({ "id": conversation.id, "title": title, "items": items, "citations": citations })
            ),
        ),
    };
    let words: Vec<&str> =
        title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).take(8).collect();
    let name = if words.is_empty() { "conversation".to_owned() } else { words.join("-").to_lowercase() };
    Ok((
        [
            (header::CONTENT_TYPE, kind.to_owned()),
            (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.{ending}\"")),
        ],
        body,
    )
        .into_response())
}

/// Erase a deleted conversation, with its attachments and the memories that came from it
#[utoipa::path(post, path = "/ui/conversations/{id}/erase", responses((status = OK, body = Empty)))]
pub async fn erase(site: Shared, OwnOrDeleted(conversation): OwnOrDeleted) -> Result<Json<Empty>> {
    if !conversation.deleted {
        return Err(ApiError::new(409, "not_deleted", "Only a deleted conversation can be erased. Delete it first."));
    }
    agent::stop_all(&site.app, &conversation).await?;
    site.app.checkpoints.scrub(&site.app).await?;
    site.app.sandbox.forget(&conversation.id).await;
    site.app.store.erase_conversation(conversation.key).await.map(done)
}

/// Let every signed-in user read a conversation, or stop that
#[utoipa::path(
    put, path = "/ui/conversations/{id}/sharing",
    request_body = ShareParams, responses((status = OK, body = Empty))
)]
pub async fn share(site: Shared, Own(conversation): Own, Body(params): Body<ShareParams>) -> Result<Json<Empty>> {
    site.app.store.set_shared(conversation.key, params.shared).await.map(done)
}
