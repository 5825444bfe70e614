//! The guides in a conversation's checkout. The caller's own rules decide what is read and written.

use super::site::Shared;
use super::site::extract::{Body, Caller, Own, Query, Readable};
use crate::error::{ApiError, Result};
use crate::server::guides::{self, SaveError};
use crate::transcript::{AnswerState, Item};
use axum::Json;
use protocol::{Guide, GuideList, GuideSummary, SaveGuideParams};
use serde::Deserialize;
use support::blocking;

/// List the guides, each with how many of its citations hold
#[utoipa::path(get, path = "/ui/conversations/{id}/guides", responses((status = OK, body = GuideList)))]
pub async fn list(site: Shared, Caller(user): Caller, Readable(log): Readable) -> Result<Json<GuideList>> {
    let policy = site.viewing_policy(&user, &log).await?;
    let checkout = site.app.checkouts.of(&log);
    Ok(Json(blocking(move || guides::list(checkout.workspace(), &policy)).await))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct GuideQuery {
    path: String,
}

/// Get a guide, with each citation compared with the files as they are now
#[utoipa::path(get, path = "/ui/conversations/{id}/guide", params(GuideQuery), responses((status = OK, body = Guide)))]
pub async fn read(
    site: Shared,
    Caller(user): Caller,
    Readable(log): Readable,
    Query(query): Query<GuideQuery>,
) -> Result<Json<Guide>> {
    let policy = site.viewing_policy(&user, &log).await?;
    let checkout = site.app.checkouts.of(&log);
    let guide = blocking(move || guides::read(checkout.workspace(), &policy, &query.path)).await;
    let absent = "There is no such guide that you may read. It may have been moved or deleted.";
    guide.map(Json).ok_or_else(|| ApiError::new(404, "guide_not_found", absent))
}

/// Save an answer as a guide
#[utoipa::path(
    post, path = "/ui/conversations/{id}/guides",
    request_body = SaveGuideParams, responses((status = OK, body = GuideSummary))
)]
pub async fn save(
    site: Shared,
    Caller(user): Caller,
    Own(log): Own,
    Body(params): Body<SaveGuideParams>,
) -> Result<Json<GuideSummary>> {
    if !user.may_change(&log.conversation().project) {
        return Err(ApiError::new(403, "forbidden", "A reader cannot change files. Ask the owner to save it."));
    }
    let items = log.turn_items(&params.turn_id).await?;
    let is_wanted = |item: &&Item| params.seq.is_none_or(|seq| seq == item.seq);
    let mut answers = items.iter().rev().filter(is_wanted).filter_map(Item::answer);
    let answer = answers.find(|own| own.state == AnswerState::Complete && !own.text.trim().is_empty());
    let answer = answer.ok_or_else(|| ApiError::invalid("That turn has no finished answer to save."))?.clone();
    let question = items.iter().find_map(Item::said).unwrap_or_default().to_owned();
    // Otherwise the file would go to the project's own folder.
    if let Some(branch) = site.app.checkouts.branch_of(&log) {
        branch.make_ready().await?;
    }
    let is_answers = |own: &protocol::Citation| answer.citations.iter().any(|cited| cited.message_id == own.message_id);
    let details = site.citation_details(&user, &log, is_answers).await?;
    let citations: Vec<_> = details.into_iter().map(|detail| detail.citation).collect();
    let checkout = site.app.checkouts.of(&log);
    let policy = site.app.reviewer.policy(&checkout, &log).await?;
    let held = checkout.journal().hold_writes().await;
    let save = move || {
        let _held = held;
        guides::save(checkout.workspace(), &policy, &question, &answer.text, &citations)
    };
    log.audit(protocol::AuditKind::Write, "Save a guide", "").await?;
    let saved = blocking(save).await?;
    site.app.reviewer.save(&log).await?;
    log.announce_files();
    Ok(Json(saved))
}

impl From<SaveError> for ApiError {
    fn from(error: SaveError) -> Self {
        match error {
            SaveError::TooLong => Self::too_large(error.to_string()),
            SaveError::Denied(_) => Self::new(403, "forbidden", error.to_string()),
            SaveError::Unwritable(..) => Self::new(409, "conflict", error.to_string()),
        }
    }
}
