//! A conversation's background jobs.

use super::done;
use super::site::Shared;
use super::site::extract::{Caller, Last, Own, Query, Readable};
use crate::error::{ApiError, Result};
use crate::server::store::Log;
use axum::Json;
use axum::http::HeaderMap;
use protocol::{Empty, JobList, JobOutput, Port};
use serde::Deserialize;

async fn known_id(log: &Log, id: &str) -> Result<u32> {
    let jobs = log.status().await?.jobs;
    let found = jobs.iter().map(|job| job.job_id).find(|own| own.to_string() == id);
    found.ok_or_else(|| ApiError::new(404, "job_not_found", "This conversation has no such job. List its jobs."))
}

/// List the conversation's jobs, and the ports that they serve
#[utoipa::path(get, path = "/ui/conversations/{id}/jobs", responses((status = OK, body = JobList)))]
pub async fn list(
    site: Shared,
    Caller(user): Caller,
    Readable(log): Readable,
    headers: HeaderMap,
) -> Result<Json<JobList>> {
    let checkout = site.app.checkouts.of(&log);
    let missing = checkout.missing_localhost().await;
    let mut list = JobList {
        jobs: log.status().await?.jobs,
        ports: Vec::new(),
        no_preview: missing.map(|cause| format!("Commands cannot share a private localhost here: {cause}")),
    };
    if user.id == log.user() && user.may_change(&log.conversation().project) {
        let port = |port: u16| Port { port, url: site.previews.url(log.id(), port, &headers) };
        list.ports = checkout.ports(log.id()).into_iter().map(port).collect();
    }
    Ok(Json(list))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Position {
    /// How many bytes the caller has had.
    #[serde(default)]
    from: usize,
}

/// Get what a job has printed
#[utoipa::path(
    get, path = "/ui/conversations/{id}/jobs/{job_id}/output",
    params(Position), responses((status = OK, body = JobOutput))
)]
pub async fn output(
    site: Shared,
    Readable(log): Readable,
    Last(id): Last,
    Query(position): Query<Position>,
) -> Result<Json<JobOutput>> {
    let id = known_id(&log, &id).await?;
    Ok(Json(site.app.checkouts.of(&log).jobs().output(log.id(), id, position.from).await))
}

/// Stop a job, and answer once it has ended
#[utoipa::path(post, path = "/ui/conversations/{id}/jobs/{job_id}/stop", responses((status = OK, body = Empty)))]
pub async fn stop(site: Shared, Own(log): Own, Last(id): Last) -> Result<Json<Empty>> {
    let id = known_id(&log, &id).await?;
    site.app.checkouts.of(&log).jobs().stop(log.id(), id, "was stopped by the user").await;
    done()
}
