//! Review, checks and landing.

use super::done;
use super::site::Shared;
use super::site::extract::{Body, Caller, Last, Own, Owner, Query};
use crate::error::{ApiError, Result};
use crate::server::review::as_message;
use crate::server::store::Log;
use axum::Json;
use protocol::*;
use serde::Deserialize;

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Scope {
    /// Only what a branch has changed since `review/seen`.
    #[serde(default)]
    only_new: bool,
}

fn may_change(user: &User, log: &Log) -> Result<()> {
    if !user.may_change(&log.conversation().project) {
        return Err(ApiError::new(403, "forbidden", "A reader cannot run or change anything. Ask the owner."));
    }
    Ok(())
}

/// Get what the conversation has changed, with its checks, conflicts and comments
#[utoipa::path(
    get, path = "/ui/conversations/{id}/review",
    params(Scope), responses((status = OK, body = Review))
)]
pub async fn review(
    site: Shared,
    Caller(user): Caller,
    Own(log): Own,
    Query(scope): Query<Scope>,
) -> Result<Json<Review>> {
    Ok(Json(site.app.reviewer.review(&log, scope.only_new, user.role == Role::Owner).await?))
}

/// Get one file of the review
#[utoipa::path(
    get, path = "/ui/conversations/{id}/review/diff",
    params(FileQuery), responses((status = OK, body = ReviewDiff))
)]
pub async fn diff(site: Shared, Own(log): Own, Query(file): Query<FileQuery>) -> Result<Json<ReviewDiff>> {
    Ok(Json(site.app.reviewer.diff(&log, file).await?))
}

/// Note that the user has looked at the branch as it was in a review
#[utoipa::path(
    post, path = "/ui/conversations/{id}/review/seen",
    request_body = SeenParams, responses((status = OK, body = Empty))
)]
pub async fn seen(site: Shared, Own(log): Own, Body(params): Body<SeenParams>) -> Result<Json<Empty>> {
    let branch = site
        .app
        .checkouts
        .branch_of(&log)
        .filter(|own| own.record().saved.is_some_and(|saved| saved.tree == params.tree));
    let changed = || ApiError::new(409, "stale_file", "The branch has changed since. Look at it again.");
    branch.ok_or_else(changed)?.note_look(params.tree).await?;
    log.announce_review();
    done()
}

/// Give the branch its own copy of the ignored folders, so that an editor may write anywhere in it
#[utoipa::path(
    post, path = "/ui/conversations/{id}/review/editor",
    responses((status = OK, body = Empty))
)]
pub async fn prepare_for_editor(site: Shared, _: Owner, Own(log): Own) -> Result<Json<Empty>> {
    let branch = site.app.checkouts.branch_of(&log).filter(|own| own.has_begun());
    let in_place = || ApiError::invalid("This conversation has no files of its own. Open the project's folder.");
    branch.ok_or_else(in_place)?.prepare_for_editor().await?;
    log.announce_review();
    done()
}

/// Put a file, or one run of its changed lines, back as it was
#[utoipa::path(
    post, path = "/ui/conversations/{id}/review/revert",
    request_body = RevertParams, responses((status = OK, body = Reverted))
)]
pub async fn revert(
    site: Shared,
    Caller(user): Caller,
    Own(log): Own,
    Body(params): Body<RevertParams>,
) -> Result<Json<Reverted>> {
    may_change(&user, &log)?;
    log.audit(AuditKind::Write, &format!("Revert {}", params.file.path), "").await?;
    Ok(Json(site.app.reviewer.revert(&log, params).await?))
}

/// Take a revert back
#[utoipa::path(
    post, path = "/ui/conversations/{id}/review/restore",
    request_body = Reverted, responses((status = OK, body = Reverted))
)]
pub async fn restore(
    site: Shared,
    Caller(user): Caller,
    Own(log): Own,
    Body(reverted): Body<Reverted>,
) -> Result<Json<Reverted>> {
    may_change(&user, &log)?;
    log.audit(AuditKind::Write, &format!("Take back the revert of {}", reverted.path), "").await?;
    Ok(Json(site.app.reviewer.restore(&log, reverted).await?))
}

/// Comment on a line
#[utoipa::path(
    post, path = "/ui/conversations/{id}/review/comments",
    request_body = CommentParams, responses((status = OK, body = Empty))
)]
pub async fn comment(site: Shared, Own(log): Own, Body(params): Body<CommentParams>) -> Result<Json<Empty>> {
    site.app.reviewer.add_comment(&log, params).await?;
    done()
}

/// Delete a comment
#[utoipa::path(
    delete, path = "/ui/conversations/{id}/review/comments/{comment_id}",
    responses((status = OK, body = Empty))
)]
pub async fn remove_comment(Own(log): Own, Last(id): Last) -> Result<Json<Empty>> {
    log.remove_comments(&Vec::from_iter(id.parse().ok().map(CommentId))).await?;
    done()
}

/// Send all comments to the agent, as one message
#[utoipa::path(
    post, path = "/ui/conversations/{id}/review/send",
    responses((status = OK, body = TurnResponse))
)]
pub async fn send_comments(site: Shared, Own(log): Own) -> Result<Json<TurnResponse>> {
    let comments = site.app.reviewer.comments(&log).await?;
    if comments.is_empty() {
        return Err(ApiError::invalid("There are no comments to send. They may have been sent already."));
    }
    let ids: Vec<CommentId> = comments.iter().map(|comment| comment.id).collect();
    let params = TurnParams {
        text: as_message(&comments),
        idempotency_key: Some(format!("comments {ids:?}")),
        questions: true,
        ..TurnParams::default()
    };
    let turn_id = site.app.agent.send(&log, params).await?;
    log.remove_comments(&ids).await?;
    Ok(Json(TurnResponse { turn_id }))
}

/// Start the project's checks on the conversation's files
#[utoipa::path(
    post, path = "/ui/conversations/{id}/checks",
    responses((status = OK, body = Empty))
)]
pub async fn check(site: Shared, Caller(user): Caller, Own(log): Own) -> Result<Json<Empty>> {
    may_change(&user, &log)?;
    site.app.reviewer.start_checks(&log).await?;
    done()
}

/// Commit what is uncommitted, merge with the target, run the checks on that, and move the target
#[utoipa::path(
    post, path = "/ui/conversations/{id}/land",
    request_body = LandParams, responses((status = OK, body = Landed))
)]
pub async fn land(
    site: Shared,
    Caller(user): Caller,
    Own(log): Own,
    Body(params): Body<LandParams>,
) -> Result<Json<Landed>> {
    may_change(&user, &log)?;
    Ok(Json(Landed { commit: site.app.reviewer.land(&log, params).await? }))
}

/// Commit what is uncommitted, push the branch, and open a pull request
#[utoipa::path(
    post, path = "/ui/conversations/{id}/pull-request",
    request_body = LandParams, responses((status = OK, body = PullRequest))
)]
pub async fn pull_request(
    site: Shared,
    Caller(user): Caller,
    Own(log): Own,
    Body(params): Body<LandParams>,
) -> Result<Json<PullRequest>> {
    may_change(&user, &log)?;
    Ok(Json(PullRequest { url: site.app.reviewer.open_pull_request(&log, params).await? }))
}
