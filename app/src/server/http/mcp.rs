//! Signing in to remote MCP servers.

use super::done;
use super::site::Shared;
use super::site::extract::{Body, Last, Owner, Query, base_path};
use crate::error::Result;
use axum::Json;
use axum::http::HeaderMap;
use axum::response::Redirect;
use protocol::{AuditKind, Empty, SignInParams, SignInResponse, UserId};
use serde::Deserialize;
use utoipa::IntoParams;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Answer {
    state: String,
    code: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
    iss: Option<String>,
}

/// Begin to sign in to a remote MCP server
#[utoipa::path(
    post, path = "/ui/mcp/{server}/sign-in",
    request_body = SignInParams, responses((status = OK, body = SignInResponse))
)]
pub async fn sign_in(
    site: Shared,
    _: Owner,
    Last(name): Last,
    Body(params): Body<SignInParams>,
) -> Result<Json<SignInResponse>> {
    let url = site.app.plugins.server(&name)?.begin_sign_in(&params.redirect_uri).await?;
    Ok(Json(SignInResponse { url }))
}

/// Forget an MCP server's tokens
#[utoipa::path(delete, path = "/ui/mcp/{server}/sign-in",  responses((status = OK, body = Empty)))]
pub async fn sign_out(site: Shared, _: Owner, Last(name): Last) -> Result<Json<Empty>> {
    let server = site.app.plugins.server(&name)?;
    site.app.store.audit(Some(UserId::OWNER), AuditKind::Settings, &format!("Sign out of {name}")).await?;
    server.sign_out().await?;
    site.app.store.announce_sign_in(&name);
    done()
}

/// Take the browser back from an MCP server's page for signing in
#[utoipa::path(get, path = "/ui/mcp/{server}/signed-in", params(Answer), responses((status = SEE_OTHER)))]
pub async fn signed_in(
    site: Shared,
    _: Owner,
    Last(name): Last,
    headers: HeaderMap,
    Query(answer): Query<Answer>,
) -> Result<Redirect> {
    let code = answer
        .code
        .as_deref()
        .ok_or(answer.error_description.as_deref().or(answer.error.as_deref()).unwrap_or("nothing"));
    let server = site.app.plugins.server(&name)?;
    site.app.store.audit(Some(UserId::OWNER), AuditKind::Settings, &format!("Sign in to {name}")).await?;
    server.finish_sign_in(&answer.state, code, answer.iss.as_deref()).await;
    site.app.store.announce_sign_in(&name);
    Ok(Redirect::to(&base_path(&headers)?.url("/extensions")))
}
