//! Users and API tokens, which the owner manages.

use super::done;
use super::site::Shared;
use super::site::extract::{Body, Last, Owner};
use crate::error::Result;
use crate::server::accounts;
use axum::Json;
use protocol::{Empty, TokenId, UserParams};

/// Change a user's role or password
#[utoipa::path(patch, path = "/ui/users/{name}", request_body = UserParams, responses((status = OK, body = Empty)))]
pub async fn change(site: Shared, _: Owner, Last(name): Last, Body(params): Body<UserParams>) -> Result<Json<Empty>> {
    accounts::change(&site.app.store, &name, params).await?;
    done()
}

/// Remove a user, with their sessions, tokens and conversations
#[utoipa::path(delete, path = "/ui/users/{name}", responses((status = OK, body = Empty)))]
pub async fn remove(site: Shared, _: Owner, Last(name): Last) -> Result<Json<Empty>> {
    let user = accounts::removable(&site.app.store, &name).await?;
    for log in site.app.store.logs_at_work().await? {
        if log.user() == user.id {
            site.app.agent.stop_all(&log).await?;
        }
    }
    site.app.store.remove_user(user.id).await?;
    done()
}

/// Revoke an API token
#[utoipa::path(delete, path = "/ui/tokens/{token_id}", responses((status = OK, body = Empty)))]
pub async fn revoke_token(site: Shared, _: Owner, Last(id): Last<TokenId>) -> Result<Json<Empty>> {
    site.app.store.revoke_token(&id).await?;
    done()
}
