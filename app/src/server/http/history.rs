//! Undoing, forking, sharing, exporting and erasing.

use super::done;
use super::site::extract::{Body, Caller, Last, Own, OwnOrDeleted, Query, Readable};
use super::site::{Shared, Site, privacy};
use crate::error::{ApiError, Result};
use crate::server::checkout::{Direction, UndoError};
use crate::server::store::TurnLog;
use crate::server::{diff_lines, export};
use axum::Json;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use protocol::*;
use serde::Deserialize;

/// Get the full diff of what a turn changed
#[utoipa::path(
    get, path = "/ui/conversations/{id}/turns/{turn_id}/changes",
    responses((status = OK, body = ChangeSummary))
)]
pub async fn changes(
    site: Shared,
    Caller(user): Caller,
    Readable(log): Readable,
    Last(turn_id): Last<TurnId>,
) -> Result<Json<ChangeSummary>> {
    log.find_turn(&turn_id).await?;
    let policy = site.viewing_policy(&user, &log).await?;
    let checkout = site.app.checkouts.of(&log);
    Ok(Json(checkout.journal().summary(&log, &turn_id, Some(&policy)).await?))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DiffQuery {
    path: String,
}

/// Get one changed file's lines before and after a turn, as HTML
#[utoipa::path(
    get, path = "/ui/conversations/{id}/turns/{turn_id}/diff",
    params(DiffQuery), responses((status = OK, body = DiffLines))
)]
pub async fn diff(
    site: Shared,
    Caller(user): Caller,
    Readable(log): Readable,
    Last(turn_id): Last<TurnId>,
    Query(DiffQuery { path }): Query<DiffQuery>,
) -> Result<Json<DiffLines>> {
    log.find_turn(&turn_id).await?;
    let policy = site.viewing_policy(&user, &log).await?;
    let texts = site.app.checkouts.of(&log).journal().texts(&log, &turn_id, &path, &policy).await?;
    let lines = support::blocking(move || texts.map(|[old, new]| diff_lines::of(&path, &old, &new))).await;
    Ok(Json(DiffLines { lines: lines.unwrap_or_default() }))
}

async fn revert(
    site: &Site,
    user: &User,
    turn: TurnLog,
    direction: Direction,
    params: UndoParams,
) -> Result<Json<UndoOutcome>> {
    if !user.may_change(&turn.log.conversation().project) {
        return Err(ApiError::new(403, "forbidden", "A reader cannot change the workspace. Ask the owner."));
    }
    let policy = site.viewing_policy(user, &turn.log).await?;
    let checkout = site.app.checkouts.of(&turn.log);
    // In a task of its own, so that a caller who goes away leaves nothing half undone.
    let agent = site.app.agent.clone();
    let work = tokio::spawn(async move {
        let is_idle = turn.log.status().await?.active_turn_id.is_none();
        let stops_jobs = direction == Direction::Undo && is_idle && checkout.has_writing_job(&turn.log, &turn.id);
        if stops_jobs && !params.preview {
            checkout.jobs().stop_all(turn.log.id(), Some(&turn.id), "was stopped, as its turn was undone").await;
        }
        let outcome = checkout.journal().undo(&turn, &policy, direction, &params).await;
        if matches!(outcome, Err(UndoError::Store(_))) {
            agent.settle_later(turn.log, None);
        }
        outcome.map(|outcome| UndoOutcome { stops_jobs: stops_jobs && params.preview, ..outcome })
    });
    Ok(Json(work.await.map_err(ApiError::internal)??))
}

/// Take a turn's changes out of the files, keeping all other edits
#[utoipa::path(
    post, path = "/ui/conversations/{id}/turns/{turn_id}/undo",
    request_body = UndoParams, responses((status = OK, body = UndoOutcome))
)]
pub async fn undo(
    site: Shared,
    Caller(user): Caller,
    Own(log): Own,
    Last(turn_id): Last<TurnId>,
    Body(params): Body<UndoParams>,
) -> Result<Json<UndoOutcome>> {
    revert(&site, &user, log.of_turn(turn_id), Direction::Undo, params).await
}

/// Undo an undo
#[utoipa::path(
    post, path = "/ui/conversations/{id}/turns/{turn_id}/redo",
    request_body = UndoParams, responses((status = OK, body = UndoOutcome))
)]
pub async fn redo(
    site: Shared,
    Caller(user): Caller,
    Own(log): Own,
    Last(turn_id): Last<TurnId>,
    Body(params): Body<UndoParams>,
) -> Result<Json<UndoOutcome>> {
    revert(&site, &user, log.of_turn(turn_id), Direction::Redo, params).await
}

/// Copy a conversation up to a turn, or with that turn's message edited
#[utoipa::path(
    post, path = "/ui/conversations/{id}/turns/{turn_id}/fork",
    request_body = ForkParams, responses((status = OK, body = ConversationSummary))
)]
pub async fn fork(
    site: Shared,
    Own(log): Own,
    Last(turn_id): Last<TurnId>,
    Body(params): Body<ForkParams>,
) -> Result<Json<ConversationSummary>> {
    // In a task of its own, so that a caller who goes away leaves no fork without its message.
    let work = tokio::spawn(async move { site.app.agent.fork(&log, &turn_id, params.text).await });
    Ok(Json(work.await.map_err(ApiError::internal)??))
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
    Readable(log): Readable,
    Query(query): Query<ExportQuery>,
) -> Result<Response> {
    let title = log.status().await?.title;
    let mut items = log.all_items().await?;
    privacy::screen_items(&user, &log, &mut items);
    let citations = site.citation_details(&user, &log, |_| true).await?;
    let (kind, ending, body) = match query.format {
        Format::Markdown => ("text/markdown; charset=utf-8", "md", export::markdown(&title, &items, &citations)),
        Format::Json => {
            let whole = serde_json::json!({ "id": log.id(), "title": title, "items": items, "citations": citations });
            ("application/json", "json", format!("{whole:#}\n"))
        }
    };
    let words: Vec<&str> =
        title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).take(8).collect();
    let name = if words.is_empty() { "conversation".to_owned() } else { words.join("-").to_lowercase() };
    let disposition = format!("attachment; filename=\"{name}.{ending}\"");
    let headers = [(header::CONTENT_TYPE, kind.to_owned()), (header::CONTENT_DISPOSITION, disposition)];
    Ok((headers, body).into_response())
}

/// Erase a deleted conversation, with its attachments, its branch and the memories that came from it
#[utoipa::path(post, path = "/ui/conversations/{id}/erase", responses((status = OK, body = Empty)))]
pub async fn erase(site: Shared, OwnOrDeleted(log): OwnOrDeleted) -> Result<Json<Empty>> {
    if !log.conversation().deleted {
        return Err(ApiError::new(409, "not_deleted", "Only a deleted conversation can be erased. Delete it first."));
    }
    site.app.agent.stop_all(&log).await?;
    site.app.checkouts.of(&log).forget(&log).await?;
    log.erase().await?;
    site.app.checkouts.discard(log.id()).await?;
    done()
}

/// Let every signed-in user read a conversation, or stop that
#[utoipa::path(
    put, path = "/ui/conversations/{id}/sharing",
    request_body = ShareParams, responses((status = OK, body = Empty))
)]
pub async fn share(Own(log): Own, Body(params): Body<ShareParams>) -> Result<Json<Empty>> {
    log.set_shared(params.shared).await?;
    done()
}
