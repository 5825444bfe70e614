//! Answering requests for approval and questions, and taking grants back.

use super::done;
use super::site::Shared;
use super::site::extract::{Body, Caller, Last, Own};
use crate::error::Result;
use axum::Json;
use protocol::{AnswerParams, CallId, Empty, QuestionId, ReplyParams, RequestId, RevokeParams, TurnResponse};

/// Answer a request for approval
#[utoipa::path(
    post, path = "/ui/conversations/{id}/permissions/{request_id}",
    request_body = AnswerParams, responses((status = OK, body = Empty))
)]
pub async fn answer(
    site: Shared,
    Caller(user): Caller,
    Own(log): Own,
    Last(request_id): Last<RequestId>,
    Body(params): Body<AnswerParams>,
) -> Result<Json<Empty>> {
    site.app.agent.answer(&log, &user, request_id, params).await?;
    done()
}

/// Answer a question of the agent's
#[utoipa::path(
    post, path = "/ui/conversations/{id}/questions/{question_id}",
    request_body = ReplyParams, responses((status = OK, body = Empty))
)]
pub async fn reply(
    site: Shared,
    Own(log): Own,
    Last(question_id): Last<QuestionId>,
    Body(params): Body<ReplyParams>,
) -> Result<Json<Empty>> {
    site.app.agent.reply(&log, question_id, params.answer).await?;
    done()
}

/// Let a command that the sandbox blocked have what it lacked, and have the agent run it again
#[utoipa::path(
    post, path = "/ui/conversations/{id}/calls/{call_id}/permit",
    responses((status = OK, body = TurnResponse))
)]
pub async fn permit(site: Shared, Own(log): Own, Last(call_id): Last<CallId>) -> Result<Json<TurnResponse>> {
    Ok(Json(TurnResponse { turn_id: site.app.agent.permit(&log, &call_id).await? }))
}

/// Revoke one of a conversation's grants
#[utoipa::path(
    delete, path = "/ui/conversations/{id}/grants",
    request_body = RevokeParams, responses((status = OK, body = Empty))
)]
pub async fn revoke(site: Shared, Own(log): Own, Body(params): Body<RevokeParams>) -> Result<Json<Empty>> {
    site.app.agent.revoke(&log, params.rule).await?;
    done()
}
