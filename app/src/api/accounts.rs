//! Users, API tokens and the session.

#[cfg(feature = "ssr")]
use super::transport::Context;
use super::transport::{Api, Get, OwnerOnly, Post, PostQuery};
use crate::browser::http::{Method, Request};
use crate::error::{ApiError, Result};
#[cfg(feature = "ssr")]
use crate::server::accounts;
use leptos::prelude::server;
use protocol::{
    Account, Accounts, ApiToken, Empty, NewUser, PasswordParams, TokenId, TokenParams, User, UserParams, encode,
};

/// List the users and their API tokens
#[cfg_attr(feature = "ssr", utoipa::path(get, path = "/ui/users", responses((status = OK, body = Accounts))))]
#[server(name = ListCall, prefix = "/ui", endpoint = "users", protocol = Api<Get, OwnerOnly>)]
pub async fn list() -> Result<Accounts, ApiError> {
    let Context { site, .. } = Context::get()?;
    let users = site.app.store.users().await?;
    let tokens = site.app.store.tokens(None).await?;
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

/// Make an API token, whose secret is shown this once. Only the owner can make one for another user
#[cfg_attr(
    feature = "ssr",
    utoipa::path(post, path = "/ui/tokens", request_body = TokenParams, responses((status = OK, body = ApiToken)))
)]
#[server(name = AddTokenCall, prefix = "/ui", endpoint = "tokens", protocol = Api<Post>)]
pub async fn add_token(#[server(flatten)] params: TokenParams) -> Result<ApiToken, ApiError> {
    let Context { site, user } = Context::get()?;
    if user.role != protocol::Role::Owner && !params.user.trim().eq_ignore_ascii_case(&user.name) {
        return Err(ApiError::new(403, "forbidden", "Only the owner can make a token for another user."));
    }
    Ok(accounts::add_token(&site.app.store, &params, user.id).await?)
}

/// Get the caller's own API tokens
#[cfg_attr(feature = "ssr", utoipa::path(get, path = "/ui/account", responses((status = OK, body = Account))))]
#[server(name = OwnCall, prefix = "/ui", endpoint = "account", protocol = Api<Get>)]
pub async fn own() -> Result<Account, ApiError> {
    let Context { site, user } = Context::get()?;
    let store = &site.app.store;
    Ok(Account {
        tokens: store.tokens(Some(user.id)).await?,
        has_password: store.password_hash(user.id).await?.is_some(),
        is_audited: store.audit_days().await?.is_some(),
    })
}

/// Change the caller's password, which ends their other sessions
#[cfg_attr(feature = "ssr", utoipa::path(
    post, path = "/ui/account/password",
    request_body = PasswordParams, responses((status = OK, body = Empty))
))]
#[server(name = PasswordCall, prefix = "/ui", endpoint = "account/password", protocol = Api<Post>)]
pub async fn change_password(#[server(flatten)] params: PasswordParams) -> Result<Empty, ApiError> {
    use leptos::prelude::expect_context;

    let Context { site, user } = Context::get()?;
    let request: axum::http::request::Parts = expect_context();
    let response: leptos_axum::ResponseOptions = expect_context();
    if let Some(cookie) = site.change_password(&request.headers, &user, params).await? {
        response.insert_header(axum::http::header::SET_COOKIE, cookie);
    }
    Ok(Empty {})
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
