//! A conversation's citations and files. The caller's own Read rules decide what is shown.

use super::site::Shared;
use super::site::extract::{Caller, Query, Readable};
use crate::error::{ApiError, Result};
use crate::server::browse;
use axum::Json;
use protocol::{Citation, CitationDetail, CitationList, FilePage, MessageId};
use serde::Deserialize;

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CitationsQuery {
    /// Only those of answers that ended after this event.
    after_seq: Option<u32>,
}

/// List a conversation's citations, each compared with its file as it is now
#[utoipa::path(
    get, path = "/ui/conversations/{id}/citations",
    params(CitationsQuery), responses((status = OK, body = CitationList))
)]
pub async fn citations(
    site: Shared,
    Caller(user): Caller,
    Readable(log): Readable,
    Query(query): Query<CitationsQuery>,
) -> Result<Json<CitationList>> {
    let citations = site.citations(&user, &log, query.after_seq.unwrap_or(0).into()).await?;
    Ok(Json(CitationList { citations }))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CitationQuery {
    message_id: MessageId,
    label: String,
}

/// Get one citation, with its lines then and now
#[utoipa::path(
    get, path = "/ui/conversations/{id}/citation",
    params(CitationQuery), responses((status = OK, body = CitationDetail))
)]
pub async fn citation(
    site: Shared,
    Caller(user): Caller,
    Readable(log): Readable,
    Query(query): Query<CitationQuery>,
) -> Result<Json<CitationDetail>> {
    let is_wanted = |citation: &Citation| citation.message_id == query.message_id && citation.label == query.label;
    let found = site.citation_details(&user, &log, is_wanted).await?.pop();
    found.map(Json).ok_or_else(|| {
        ApiError::new(404, "citation_not_found", "That answer has no such citation. List them to see their labels.")
    })
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FileQuery {
    path: String,
    /// Counted from 1. A page has 200 lines.
    from_line: Option<u32>,
}

/// Get a page of a file's lines, highlighted
#[utoipa::path(get, path = "/ui/conversations/{id}/file", params(FileQuery), responses((status = OK, body = FilePage)))]
pub async fn file(
    site: Shared,
    Caller(user): Caller,
    Readable(log): Readable,
    Query(query): Query<FileQuery>,
) -> Result<Json<FilePage>> {
    let policy = site.viewing_policy(&user, &log).await?;
    let from_line = query.from_line.unwrap_or(1) as usize;
    Ok(Json(browse::file_page(&site.files(&log), &policy, &query.path, from_line).await?))
}
