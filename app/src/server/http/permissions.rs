//! Answering requests, and keeping rules.

use super::conversations::done;
use super::extract::{Body, Caller, Last, Own};
use super::{Shared, Site};
use crate::api::ApiError;
use protocol::*;
use rules::normalise;

use crate::server::tools::Call;
use crate::server::{Result, agent};
use crate::transcript::Status;
use axum::Json;
use support::blocking;

/// Answer a request for approval
#[utoipa::path(
    post, path = "/ui/conversations/{id}/permissions/{request_id}",
    request_body = AnswerParams, responses((status = OK, body = Empty))
)]
pub async fn answer(
    site: Shared,
    Caller(user): Caller,
    Own(conversation): Own,
    Last(request_id): Last,
    Body(params): Body<AnswerParams>,
) -> Result<Json<Empty>> {
    agent::answer(&site.app, &conversation, &user, request_id, params).await.map(done)
}

/// Let a command that the sandbox blocked have what it lacked, and have the agent run it again
#[utoipa::path(
    post, path = "/ui/conversations/{id}/calls/{call_id}/permit",
    responses((status = OK, body = TurnResponse))
)]
pub async fn permit(site: Shared, Own(conversation): Own, Last(call_id): Last) -> Result<Json<TurnResponse>> {
    Ok(Json(TurnResponse { turn_id: agent::permit(&site.app, &conversation, &call_id).await? }))
}

/// Revoke one of a conversation's grants
#[utoipa::path(
    delete, path = "/ui/conversations/{id}/grants",
    request_body = RevokeParams, responses((status = OK, body = Empty))
)]
pub async fn revoke(site: Shared, Own(conversation): Own, Body(params): Body<RevokeParams>) -> Result<Json<Empty>> {
    agent::revoke(&site.app, &conversation, params.rule).await.map(done)
}

impl Site {
    pub(super) async fn permissions(&self, user: &User, rules: RuleSettings) -> Result<Permissions> {
        let locked_deny = crate::server::policy::binding_rules(&self.app, user.id).await?;
        Ok(Permissions { rules, locked_deny, no_sandbox: self.app.sandbox.missing().await })
    }
}

/// Get the caller's approval rules
#[utoipa::path(get, path = "/ui/permissions", responses((status = OK, body = Permissions)))]
pub async fn get(site: Shared, Caller(user): Caller) -> Result<Json<Permissions>> {
    site.permissions(&user, site.app.store.rules(user.id).await?).await.map(Json)
}

/// Replace the caller's approval rules
#[utoipa::path(
    put, path = "/ui/permissions",
    request_body = RuleSettings, responses((status = OK, body = Permissions))
)]
pub async fn put(site: Shared, Caller(user): Caller, Body(rules): Body<RuleSettings>) -> Result<Json<Permissions>> {
    let check = |list: &[String]| normalise(list).map_err(|reason| ApiError::new(400, "invalid_rule", reason));
    let rules = RuleSettings { allow: check(&rules.allow)?, deny: check(&rules.deny)?, ..rules };
    site.permissions(&user, site.app.store.save_rules(user.id, rules).await?).await.map(Json)
}

/// Judge a call without running it
#[utoipa::path(
    post, path = "/ui/permissions/try",
    request_body = TryParams, responses((status = OK, body = TryResponse))
)]
pub async fn try_call(site: Shared, Caller(user): Caller, Body(params): Body<TryParams>) -> Result<Json<TryResponse>> {
    let status = match &params.conversation_id {
        Some(id) => site.app.store.status(site.readable(id, &user).await?.key).await?.0,
        None => Status::default(),
    };
    let access = Call::parse(&params.tool, &params.arguments, &site.app.workspace, &site.app.plugins.servers())
        .map_err(ApiError::invalid)?
        .access();
    let policy = crate::server::policy::load(&site.app, user.id, &status).await?;
    let judgement = blocking(move || policy.judge(&access)).await;
    Ok(Json(TryResponse { verdict: judgement.verdict(), reasons: judgement.concerns() }))
}

/// List the deny rules that match a file which git tracks
#[utoipa::path(get, path = "/ui/permissions/tracked", responses((status = OK, body = Vec<TrackedMatch>)))]
pub async fn tracked(site: Shared, Caller(user): Caller) -> Result<Json<Vec<TrackedMatch>>> {
    let policy = crate::server::policy::load(&site.app, user.id, &Status::default()).await?;
    Ok(Json(blocking(move || approvals::tracked_matches(&policy)).await))
}
