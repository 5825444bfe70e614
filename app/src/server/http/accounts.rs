//! Users and API tokens.

use super::done;
use super::site::Shared;
use super::site::extract::{Body, Caller, Last, Owner};
use crate::error::Result;
use crate::server::accounts;
use axum::Json;
use protocol::{Empty, TokenId, UserParams};

/// Change a user's role, projects or password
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
        // On another server, the turn ends once it finds its conversation gone.
        if log.user() == user.id && site.app.store.is_home_of(log.conversation().parent.as_ref().unwrap_or(log.id())) {
            site.app.agent.stop_all(&log).await?;
        }
    }
    site.app.reviewer.save_all_of(user.id).await;
    site.app.store.remove_user(&user).await?;
    done()
}

/// Revoke an API token: the caller's own, or for the owner anyone's
#[utoipa::path(delete, path = "/ui/tokens/{token_id}", responses((status = OK, body = Empty)))]
pub async fn revoke_token(site: Shared, Caller(user): Caller, Last(id): Last<TokenId>) -> Result<Json<Empty>> {
    site.app.store.revoke_token(&id, user.id).await?;
    done()
}
