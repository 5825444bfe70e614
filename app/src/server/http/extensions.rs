//! Plugins, their UI files, and what the built-in ones need of the server.

use super::assets::content_type;
use super::done;
use super::site::extract::{Body, Caller, Last, Owner};
use super::site::{Shared, file_not_found};
use crate::error::Result;
use crate::server::store::StoreError;
use axum::Json;
use axum::extract::{Path, rejection::PathRejection};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use protocol::{Empty, ExtensionList, ExtensionParams, MemoryId, MemoryParams};

/// Switch a plugin, or one of its tools, on or off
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
    Ok(Json(site.app.plugins.switch(&id, &params).await?))
}

/// Get a file of a plugin's UI folder
#[utoipa::path(
    get, path = "/ui/extensions/plugins/{plugin_id}/{*path}",
    responses((status = OK, content_type = "*/*"))
)]
pub async fn file(site: Shared, path: Result<Path<(String, String)>, PathRejection>) -> Result<Response> {
    let not_found = || file_not_found("No enabled plugin has that file in its ui folder.");
    let Path((id, path)) = path.map_err(|_| not_found())?;
    let bytes = site.app.plugins.ui_file(&id, &path).await.ok_or_else(not_found)?;
    Ok(([(header::CONTENT_TYPE, content_type(&path))], bytes).into_response())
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
    let text = super::site::memory_text(&params.text)?;
    site.app.store.edit_memory(&user, memory_id(&id)?, &text).await?;
    done()
}

/// Delete a memory
#[utoipa::path(delete, path = "/ui/memories/{memory_id}", responses((status = OK, body = Empty)))]
pub async fn forget(site: Shared, Caller(user): Caller, Last(id): Last) -> Result<Json<Empty>> {
    site.app.store.forget(&user, memory_id(&id)?).await?;
    done()
}

fn memory_id(text: &str) -> Result<MemoryId, StoreError> {
    text.parse().map(MemoryId).map_err(|_| StoreError::MemoryNotFound)
}
