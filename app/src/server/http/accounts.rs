//! Users and API tokens, which the owner manages.

use super::Shared;
use super::conversations::done;
use super::extract::{Body, Last, Owner};
use crate::server::{Result, accounts, agent};
use protocol::*;

use axum::Json;

/// List the users and their API tokens
#[utoipa::path(get, path = "/ui/users", responses((status = OK, body = Accounts)))]
pub async fn list(site: Shared, _: Owner) -> Result<Json<Accounts>> {
    Ok(Json(Accounts { users: site.app.store.users().await?, tokens: site.app.store.tokens().await? }))
}

/// Add a user
#[utoipa::path(post, path = "/ui/users", request_body = NewUser, responses((status = OK, body = User)))]
pub async fn add(site: Shared, _: Owner, Body(params): Body<NewUser>) -> Result<Json<User>> {
    accounts::add(&site.app.store, params).await.map(Json)
}

/// Change a user's role or password
#[utoipa::path(patch, path = "/ui/users/{name}", request_body = UserParams, responses((status = OK, body = Empty)))]
pub async fn change(site: Shared, _: Owner, Last(name): Last, Body(params): Body<UserParams>) -> Result<Json<Empty>> {
    accounts::change(&site.app.store, &name, params).await.map(done)
}

/// Remove a user, with their sessions, tokens and conversations
#[utoipa::path(delete, path = "/ui/users/{name}", responses((status = OK, body = Empty)))]
pub async fn remove(site: Shared, _: Owner, Last(name): Last) -> Result<Json<Empty>> {
    let user = accounts::removable(&site.app.store, &name).await?;
    for conversation in
        site.app.store.conversations_at_work().await?.iter().filter(|conversation| conversation.user == user.id)
    {
        agent::stop_all(&site.app, conversation).await?;
    }
    site.app.store.remove_user(user.id).await.map(done)
}

/// Make an API token, whose secret is shown this once
#[utoipa::path(post, path = "/ui/tokens", request_body = TokenParams, responses((status = OK, body = ApiToken)))]
pub async fn add_token(site: Shared, _: Owner, Body(params): Body<TokenParams>) -> Result<Json<ApiToken>> {
    accounts::add_token(&site.app.store, &params).await.map(Json)
}

/// Revoke an API token
#[utoipa::path(delete, path = "/ui/tokens/{token_id}", responses((status = OK, body = Empty)))]
pub async fn revoke_token(site: Shared, _: Owner, Last(id): Last) -> Result<Json<Empty>> {
    site.app.store.revoke_token(&id).await.map(done)
}
