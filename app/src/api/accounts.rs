//! Users, API tokens and the session.

#[cfg(feature = "ssr")]
use super::transport::Context;
use super::transport::{Api, Get, OwnerOnly, Post, PostQuery};
use crate::browser::http::{Method, Request};
use crate::error::{ApiError, Result};
#[cfg(feature = "ssr")]
use crate::server::accounts;
use leptos::prelude::server;
use protocol::{Accounts, ApiToken, Empty, NewUser, TokenId, TokenParams, User, UserParams, encode};

/// List the users and their API tokens
#[cfg_attr(feature = "ssr", utoipa::path(get, path = "/ui/users", responses((status = OK, body = Accounts))))]
#[server(name = ListCall, prefix = "/ui", endpoint = "users", protocol = Api<Get, OwnerOnly>)]
pub async fn list() -> Result<Accounts, ApiError> {
    let Context { site, .. } = Context::get()?;
    let users = site.app.store.users().await?;
    let tokens = site.app.store.tokens().await?;
    Ok(Accounts { users, tokens })
}

/// Add a user
#[cfg_attr(
    feature = "ssr",
    utoipa::path(post, path = "/ui/users", request_body = NewUser, responses((status = OK, body = User)))
)]
#[server(name = AddUserCall, prefix = "/ui", endpoint = "users", protocol = Api<Post, OwnerOnly>)]
pub async fn add_user(#[server(flatten)] params: NewUser) -> Result<User, ApiError> {
    let Context { site, .. } = Context::get()?;
    Ok(accounts::add(&site.app.store, params).await?)
}

/// Make an API token, whose secret is shown this once
#[cfg_attr(
    feature = "ssr",
    utoipa::path(post, path = "/ui/tokens", request_body = TokenParams, responses((status = OK, body = ApiToken)))
)]
#[server(name = AddTokenCall, prefix = "/ui", endpoint = "tokens", protocol = Api<Post, OwnerOnly>)]
pub async fn add_token(#[server(flatten)] params: TokenParams) -> Result<ApiToken, ApiError> {
    let Context { site, .. } = Context::get()?;
    Ok(accounts::add_token(&site.app.store, &params).await?)
}

/// End the caller's session
#[cfg_attr(feature = "ssr", utoipa::path(post, path = "/ui/logout", responses((status = OK, body = Empty))))]
#[server(name = SignOutCall, prefix = "/ui", endpoint = "logout", protocol = Api<PostQuery>)]
pub async fn sign_out() -> Result<Empty, ApiError> {
    use leptos::prelude::expect_context;

    let Context { site, .. } = Context::get()?;
    let request: axum::http::request::Parts = expect_context();
    let response: leptos_axum::ResponseOptions = expect_context();
    response.insert_header(axum::http::header::SET_COOKIE, site.sign_out(&request.headers).await?);
    Ok(Empty {})
}

pub async fn change_user(name: &str, params: &UserParams) -> Result<()> {
    Request::new(Method::PATCH, &format!("/ui/users/{}", encode(name))).json(params).run().await
}

pub async fn remove_user(name: &str) -> Result<()> {
    Request::new(Method::DELETE, &format!("/ui/users/{}", encode(name))).run().await
}

pub async fn revoke_token(id: &TokenId) -> Result<()> {
    Request::new(Method::DELETE, &format!("/ui/tokens/{id}")).run().await
}
