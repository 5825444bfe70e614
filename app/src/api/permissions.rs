//! The caller's approval rules.

#[cfg(feature = "ssr")]
use super::transport::Context;
use super::transport::{Api, Get, Post, Put};
use crate::error::{ApiError, Result};
#[cfg(feature = "ssr")]
use crate::server::{
    agent::CommandError,
    tools::{Places, Toolbox},
};
use leptos::prelude::server;
use protocol::{Permissions, RuleSettings, TrackedMatch, TryParams, TryResponse};

/// Get the caller's approval rules
#[cfg_attr(feature = "ssr", utoipa::path(get, path = "/ui/permissions", responses((status = OK, body = Permissions))))]
#[server(name = GetCall, prefix = "/ui", endpoint = "permissions", protocol = Api<Get>)]
pub async fn get() -> Result<Permissions, ApiError> {
    let Context { site, user } = Context::get()?;
    let rules = site.app.store.rules(user.id).await?;
    site.permissions(&user, rules).await
}

/// Replace the caller's approval rules
#[cfg_attr(feature = "ssr", utoipa::path(
    put, path = "/ui/permissions",
    request_body = RuleSettings,
    responses((status = OK, body = Permissions))
))]
#[server(name = SaveCall, prefix = "/ui", endpoint = "permissions", protocol = Api<Put>)]
pub async fn save(#[server(flatten)] params: RuleSettings) -> Result<Permissions, ApiError> {
    let Context { site, user } = Context::get()?;
    let allow = rules::normalise(&params.allow).map_err(CommandError::BadRule)?;
    let deny = rules::normalise(&params.deny).map_err(CommandError::BadRule)?;
    let saved = site.app.store.save_rules(user.id, RuleSettings { allow, deny, ..params }).await?;
    site.permissions(&user, saved).await
}

/// Judge a call without running it
#[cfg_attr(feature = "ssr", utoipa::path(
    post, path = "/ui/permissions/try",
    request_body = TryParams,
    responses((status = OK, body = TryResponse))
))]
#[server(name = TryCallCall, prefix = "/ui", endpoint = "permissions/try", protocol = Api<Post>)]
pub async fn try_call(#[server(flatten)] params: TryParams) -> Result<TryResponse, ApiError> {
    let Context { site, user } = Context::get()?;
    let mut checkout = site.checkout(&user, None).await?;
    let mut status = crate::transcript::Status::default();
    if let Some(id) = &params.conversation_id {
        let log = site.readable(id, &user).await?;
        checkout = site.app.checkouts.of(&log);
        status = log.status().await?;
    }
    let toolbox = Toolbox { servers: site.app.plugins.servers(), takes_questions: true };
    let scratch = params.conversation_id.as_ref().and_then(|id| checkout.tmp_of(id));
    let places = Places { workspace: checkout.workspace(), scratch };
    let (name, arguments) = crate::server::tools::as_meant(params.tool, params.arguments, &toolbox.specs());
    let access = toolbox.call(&name, &arguments, &places).map_err(ApiError::invalid)?.access;
    let policy = site.app.policies.load(&checkout, user.id, &status).await?;
    let judgement = support::blocking(move || policy.judge(&access)).await;
    Ok(TryResponse { verdict: judgement.verdict(), reasons: judgement.concerns() })
}

/// List the deny rules that match a file which git tracks
#[cfg_attr(
    feature = "ssr",
    utoipa::path(get, path = "/ui/permissions/tracked", responses((status = OK, body = Vec<TrackedMatch>)))
)]
#[server(name = TrackedCall, prefix = "/ui", endpoint = "permissions/tracked", protocol = Api<Get>)]
pub async fn tracked() -> Result<Vec<TrackedMatch>, ApiError> {
    let Context { site, user } = Context::get()?;
    let policy = site.default_policy(&user).await?;
    Ok(support::blocking(move || approvals::tracked_matches(&policy)).await)
}
