//! Changing and removing projects, and branches that have outlived their users.

use super::done;
use super::site::Shared;
use super::site::extract::{Body, Last, Owner};
use crate::error::Result;
use axum::Json;
use protocol::{ConversationId, Empty, ProjectId, ProjectParams};

/// Change a project's settings
#[utoipa::path(
    patch, path = "/ui/projects/{project_id}",
    request_body = ProjectParams, responses((status = OK, body = Empty))
)]
pub async fn configure(
    site: Shared,
    _: Owner,
    Last(id): Last<ProjectId>,
    Body(params): Body<ProjectParams>,
) -> Result<Json<Empty>> {
    site.app.checkouts.configure(&id, params).await?;
    done()
}

/// Remove a project that has no conversations, and leave its files
#[utoipa::path(delete, path = "/ui/projects/{project_id}", responses((status = OK, body = Empty)))]
pub async fn remove(site: Shared, _: Owner, Last(id): Last<ProjectId>) -> Result<Json<Empty>> {
    site.app.checkouts.remove(&id).await?;
    done()
}

/// Discard the branch of a user who has been removed, with its unlanded work
#[utoipa::path(delete, path = "/ui/branches/{conversation_id}", responses((status = OK, body = Empty)))]
pub async fn discard_branch(site: Shared, _: Owner, Last(id): Last<ConversationId>) -> Result<Json<Empty>> {
    site.app.checkouts.discard(&id).await?;
    done()
}
