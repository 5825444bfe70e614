//! Plugins, their UI files, and what the built-in ones need of the server.

use super::Shared;
use super::assets::content_type;
use super::conversations::done;
use super::extract::{Body, Caller, Last, Owner};
use crate::api::ApiError;
use crate::server::Result;
use crate::server::plugins::{self, memory};
use axum::Json;
use axum::extract::{Path, rejection::PathRejection};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use documents::Job;
use protocol::*;

const MAX_FIGURES: usize = 200;
const MAX_FIGURE_BYTES: usize = 50_000;

/// List the plugins, reading their folders again
#[utoipa::path(get, path = "/ui/extensions", responses((status = OK, body = ExtensionList)))]
pub async fn list(site: Shared, Caller(user): Caller) -> Result<Json<ExtensionList>> {
    let mut list = plugins::load(&site.app).await?;
    if user.role != Role::Owner {
        // An error may quote what a hook made of someone else's conversation.
        list.extensions
            .iter_mut()
            .filter_map(|extension| extension.last_error.as_mut())
            .for_each(|error| "The owner can see the details.".clone_into(error));
    }
    Ok(Json(list))
}

/// Switch a plugin on or off
#[utoipa::path(
    patch, path = "/ui/extensions/{plugin_id}",
    request_body = ExtensionParams, responses((status = OK, body = ExtensionList))
)]
pub async fn switch(
    site: Shared,
    _: Owner,
    Last(id): Last,
    Body(params): Body<ExtensionParams>,
) -> Result<Json<ExtensionList>> {
    plugins::set_enabled(&site.app, &id, params.enabled).await.map(Json)
}

/// Get a file of a plugin's UI folder
#[utoipa::path(
    get, path = "/ui/extensions/plugins/{plugin_id}/{*path}",
    responses((status = OK, content_type = "*/*"))
)]
pub async fn file(site: Shared, path: Result<Path<(String, String)>, PathRejection>) -> Result<Response> {
    let not_found = || ApiError::new(404, "file_not_found", "No enabled plugin has that file in its ui folder.");
    let Path((id, path)) = path.map_err(|_| not_found())?;
    let bytes = site.app.plugins.ui_file(&id, &path).await.ok_or_else(not_found)?;
    Ok(([(header::CONTENT_TYPE, content_type(&path))], bytes).into_response())
}

/// Draw diagrams and typeset maths
#[utoipa::path(post, path = "/ui/render", request_body = RenderParams, responses((status = OK, body = RenderResponse)))]
pub async fn render(site: Shared, Body(params): Body<RenderParams>) -> Result<Json<RenderResponse>> {
    if params.figures.len() > MAX_FIGURES || params.figures.iter().any(|figure| figure.source.len() > MAX_FIGURE_BYTES)
    {
        return Err(ApiError::too_large(format!("At most {MAX_FIGURES} figures of 50 KB each are drawn at a time.")));
    }
    let drawn = Job::Figures.run(&site.app.helper, &serde_json::to_vec(&params).map_err(ApiError::internal)?).await;
    let drawn = drawn.map_err(|_| ApiError::new(422, "not_drawn", "This is too complex to draw. Split it up."))?;
    serde_json::from_slice(&drawn).map(Json).map_err(ApiError::internal)
}

/// List the caller's memories
#[utoipa::path(get, path = "/ui/memories", responses((status = OK, body = MemoryList)))]
pub async fn memories(site: Shared, Caller(user): Caller) -> Result<Json<MemoryList>> {
    Ok(Json(MemoryList { memories: site.app.store.memories(user.id).await? }))
}

/// Reword a memory
#[utoipa::path(
    patch, path = "/ui/memories/{memory_id}",
    request_body = MemoryParams, responses((status = OK, body = Empty))
)]
pub async fn edit_memory(
    site: Shared,
    Caller(user): Caller,
    Last(id): Last,
    Body(params): Body<MemoryParams>,
) -> Result<Json<Empty>> {
    let text = params.text.split_whitespace().collect::<Vec<_>>().join(" ");
    if !(1..=memory::MAX_CHARS).contains(&text.chars().count()) {
        return Err(ApiError::invalid(format!("A memory has from 1 to {} characters.", memory::MAX_CHARS)));
    }
    site.app.store.edit_memory(user.id, id.parse().unwrap_or(0), &text).await.map(done)
}

/// Delete a memory
#[utoipa::path(delete, path = "/ui/memories/{memory_id}", responses((status = OK, body = Empty)))]
pub async fn forget(site: Shared, Caller(user): Caller, Last(id): Last) -> Result<Json<Empty>> {
    site.app.store.forget(user.id, id.parse().unwrap_or(0)).await.map(done)
}
