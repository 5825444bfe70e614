//! Tokens and money.

use super::site::extract::{Query, Readable};
use crate::error::Result;
use axum::Json;
use protocol::UsageByTurn;
use serde::Deserialize;
use utoipa::IntoParams;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TurnRange {
    /// Earlier events are left out.
    from_seq: Option<i64>,
}

/// Get each turn's tokens and cost, with its side jobs and sub-agents
#[utoipa::path(
    get, path = "/ui/conversations/{id}/usage",
    params(TurnRange), responses((status = OK, body = UsageByTurn))
)]
pub async fn by_turn(Readable(log): Readable, Query(range): Query<TurnRange>) -> Result<Json<UsageByTurn>> {
    Ok(Json(UsageByTurn { turns: log.usage_by_turn(range.from_seq.unwrap_or(0)).await? }))
}
