//! Projects, and the branches that conversations have in them.

#[cfg(feature = "ssr")]
use super::transport::Context;
use super::transport::{Api, Get, OwnerOnly, SlowPost};
use crate::browser::http::{Method, Request};
use crate::error::{ApiError, Result};
use leptos::prelude::server;
use protocol::{BranchList, ConversationId, NewProject, Project, ProjectId, ProjectList, ProjectParams};

/// List the projects
#[cfg_attr(feature = "ssr", utoipa::path(get, path = "/ui/projects", responses((status = OK, body = ProjectList))))]
#[server(name = ListCall, prefix = "/ui", endpoint = "projects", protocol = Api<Get>)]
pub async fn list() -> Result<ProjectList, ApiError> {
    let Context { site, user } = Context::get()?;
    Ok(support::blocking(move || site.app.checkouts.describe(&user)).await)
}

/// Add a project. For an address, it answers once the clone is there
#[cfg_attr(
    feature = "ssr",
    utoipa::path(post, path = "/ui/projects", request_body = NewProject, responses((status = OK, body = Project)))
)]
#[server(name = AddCall, prefix = "/ui", endpoint = "projects", protocol = Api<SlowPost, OwnerOnly>)]
pub async fn add(#[server(flatten)] new: NewProject) -> Result<Project, ApiError> {
    let Context { site, user } = Context::get()?;
    // In a task of its own, so that a long clone outlasts its request.
    let work = tokio::spawn(async move { site.app.checkouts.add(new).await });
    Ok(work.await.map_err(ApiError::internal)??.describe(&user))
}

/// List the conversations' branches, with the disk that each takes
#[cfg_attr(feature = "ssr", utoipa::path(get, path = "/ui/branches", responses((status = OK, body = BranchList))))]
#[server(name = BranchesCall, prefix = "/ui", endpoint = "branches", protocol = Api<Get, OwnerOnly>)]
pub async fn branches() -> Result<BranchList, ApiError> {
    let Context { site, .. } = Context::get()?;
    Ok(site.app.checkouts.describe_branches().await?)
}

pub async fn configure(id: &ProjectId, params: &ProjectParams) -> Result<()> {
    Request::new(Method::PATCH, &format!("/ui/projects/{id}")).json(params).run().await
}

pub async fn remove(id: &ProjectId) -> Result<()> {
    Request::new(Method::DELETE, &format!("/ui/projects/{id}")).run().await
}

pub async fn discard_branch(id: &ConversationId) -> Result<()> {
    Request::new(Method::DELETE, &format!("/ui/branches/{id}")).run().await
}
