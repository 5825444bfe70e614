//! The usage and the audit log, as files.

use super::site::extract::{Caller, Last, Owner, Query};
use super::site::{Shared, route_not_found};
use crate::error::{ApiError, Result};
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures::stream::BoxStream;
use protocol::{AuditFilter, DayUsage};
use serde::Deserialize;

const COLUMNS: [&str; 10] =
    ["day", "user", "model", "project", "requests", "input", "cached", "output", "cost", "unpriced_tokens"];

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Since {
    /// The first day, as in 2027-01-31. By default 30 days ago.
    from: Option<String>,
}

fn download(kind: &str, name: &str, body: impl Into<Body>) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(header::CONTENT_TYPE, kind.to_owned()), (header::CONTENT_DISPOSITION, disposition)], body.into()).into_response()
}

/// A spreadsheet would take it for a formula or a value without the apostrophe.
fn as_text(cell: &str) -> String {
    let is_truth = ["true", "false"].contains(&cell.to_lowercase().as_str());
    let is_plain = cell.chars().next().is_none_or(char::is_alphabetic) && !is_truth;
    if is_plain { cell.to_owned() } else { format!("'{cell}") }
}

/// Download the usage as CSV
#[utoipa::path(
    get, path = "/ui/usage/export/{format}",
    params(Since), responses((status = OK, content_type = "text/csv", body = String))
)]
pub async fn usage(
    site: Shared,
    Caller(user): Caller,
    Last(format): Last,
    Query(since): Query<Since>,
) -> Result<Response> {
    if format != "csv" {
        return Err(route_not_found());
    }
    // Excel reads UTF-8 only after this mark.
    let mut table = csv::Writer::from_writer(Vec::from("\u{feff}"));
    table.write_record(COLUMNS).map_err(ApiError::internal)?;
    for DayUsage { day, user_id, user, model, project, requests, usage } in site.usage(&user, since.from).await? {
        let user = if user.is_empty() { format!("removed user {user_id}") } else { user };
        let name = site.app.checkouts.project(Some(&project)).map(|own| own.in_place.workspace().name());
        let texts = [user, model, name.unwrap_or_else(|_| project.to_string())].map(|cell| as_text(&cell));
        let counts =
            [requests, usage.input_tokens, usage.cached_tokens, usage.output_tokens].map(|own| own.to_string());
        let cost = usage.cost.map(|cost| format!("{cost:.6}")).unwrap_or_default();
        let row = [&[day][..], &texts, &counts, &[cost, usage.unpriced_tokens.to_string()]].concat();
        table.write_record(row).map_err(ApiError::internal)?;
    }
    Ok(download("text/csv; charset=utf-8", "usage.csv", table.into_inner().map_err(ApiError::internal)?))
}

/// Download the audit log as JSON lines, the newest first
#[utoipa::path(
    get, path = "/ui/audit/export/{format}",
    params(AuditFilter), responses((status = OK, content_type = "application/x-ndjson", body = String))
)]
pub async fn audit(
    site: Shared,
    _: Owner,
    Last(format): Last,
    Query(mut filter): Query<AuditFilter>,
) -> Result<Response> {
    if format != "jsonl" {
        return Err(route_not_found());
    }
    let mut page = site.audit_page(&filter).await?;
    let lines: BoxStream<Result<String, std::io::Error>> = Box::pin(async_stream::try_stream! {
        loop {
            yield page.entries.iter().map(|entry| format!("{}\n", serde_json::json!(entry))).collect();
            let Some(last) = page.entries.last().filter(|_| page.has_more) else { break };
            filter.before = Some(last.id);
            page = site.audit_page(&filter).await.map_err(|error| std::io::Error::other(error.message))?;
        }
    });
    Ok(download("application/x-ndjson", "audit.jsonl", Body::from_stream(lines)))
}
