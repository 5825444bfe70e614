//! Attached files, and the local folder.

use super::done;
use super::site::Shared;
use super::site::extract::{Body, Caller, Last, Own, Query, Readable};
use crate::error::{ApiError, Result};
use crate::server::attachments;
use crate::server::store::{Draft, Log, StoreError};
use axum::Json;
use axum::body::Bytes;
use axum::extract::multipart::{Multipart, MultipartError, MultipartRejection};
use axum::extract::rejection::BytesRejection;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use protocol::*;

fn unreceived(status: StatusCode) -> ApiError {
    if status == StatusCode::PAYLOAD_TOO_LARGE {
        return ApiError::too_large("The file is over the limit of 20 MB. Attach a part of it.");
    }
    ApiError::invalid("The upload is not whole, or not multipart/form-data with a field named file. Send it again.")
}

#[derive(utoipa::ToSchema)]
pub struct Upload {
    #[schema(value_type = String, format = Binary)]
    file: Bytes,
}

/// Attach a file
#[utoipa::path(
    post, path = "/ui/conversations/{id}/attachments",
    request_body(content = Upload, content_type = "multipart/form-data"), responses((status = OK, body = Attachment))
)]
pub async fn upload(
    site: Shared,
    Own(log): Own,
    form: Result<Multipart, MultipartRejection>,
) -> Result<Json<Attachment>> {
    site.app.attachments.check_enabled()?;
    let mut form = form.map_err(|rejection| unreceived(rejection.status()))?;
    let broken = |error: MultipartError| unreceived(error.status());
    while let Some(field) = form.next_field().await.map_err(broken)? {
        if field.name() == Some("file") {
            let name = attachments::tidy_name(field.file_name().unwrap_or_default());
            let Upload { file } = Upload { file: field.bytes().await.map_err(broken)? };
            attachments::check_size(&name, file.len() as u64, limits::DOCUMENT_BYTES)?;
            return Ok(Json(site.app.attachments.add(&log, &name, &file).await?));
        }
    }
    Err(unreceived(StatusCode::BAD_REQUEST))
}

/// Attach a file piece by piece, under a key of the caller's choice
#[utoipa::path(
    put, path = "/ui/conversations/{id}/uploads/{key}",
    params(Piece), request_body(content_type = "application/octet-stream"),
    responses((status = OK, body = UploadResponse))
)]
pub async fn upload_piece(
    site: Shared,
    Own(log): Own,
    Last(key): Last,
    Query(piece): Query<Piece>,
    bytes: Result<Bytes, BytesRejection>,
) -> Result<Json<UploadResponse>> {
    site.app.attachments.check_enabled()?;
    let bytes = bytes.map_err(|rejection| unreceived(rejection.status()))?;
    let attachment = site.app.attachments.receive(&log, &key, piece, bytes.into()).await?;
    Ok(Json(UploadResponse { attachment }))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ViewQuery {
    /// How many attachments its message will have; they share the room.
    among: Option<u32>,
    /// Instead, for one that has been sent: its `inline_bytes`.
    inline_bytes: Option<u32>,
}

/// Those who read a shared conversation get only what has been sent.
async fn visible(user: &User, log: &Log, id: &AttachmentId) -> Result<(Attachment, String)> {
    let (attachment, text) = log.attachment(id).await?;
    if user.id != log.user() && !log.sent_attachment_names().await?.contains(&attachment.name) {
        return Err(StoreError::AttachmentNotFound.into());
    }
    Ok((attachment, text))
}

/// Get what the model gets of an attachment
#[utoipa::path(
    get, path = "/ui/conversations/{id}/attachments/{attachment_id}",
    params(ViewQuery), responses((status = OK, body = AttachmentView))
)]
pub async fn view(
    site: Shared,
    Caller(user): Caller,
    Readable(log): Readable,
    Last(id): Last<AttachmentId>,
    Query(query): Query<ViewQuery>,
) -> Result<Json<AttachmentView>> {
    let (mut attachment, text) = visible(&user, &log, &id).await?;
    let share = site.app.attachments.inline_bytes(&log, query.among.unwrap_or(1) as usize).await?;
    attachment.inline_bytes = query.inline_bytes.map_or(share, |bytes| bytes as usize);
    Ok(Json(AttachmentView { text: attachments::for_model(&attachment, &text), attachment }))
}

/// Get an attached image as the model gets it
#[utoipa::path(
    get, path = "/ui/conversations/{id}/attachments/{attachment_id}/image",
    responses((status = OK, content_type = "image/*"))
)]
pub async fn image(Caller(user): Caller, Readable(log): Readable, Last(id): Last<AttachmentId>) -> Result<Response> {
    let (attachment, _) = visible(&user, &log, &id).await?;
    let image = attachment.image.ok_or(StoreError::AttachmentNotFound)?;
    let bytes = log.blob(&image.digest).await?;
    Ok(([(header::CONTENT_TYPE, image.media_type)], bytes).into_response())
}

/// Remove an attachment that has not been sent
#[utoipa::path(
    delete, path = "/ui/conversations/{id}/attachments/{attachment_id}",
    responses((status = OK, body = Empty))
)]
pub async fn remove(Own(log): Own, Last(id): Last<AttachmentId>) -> Result<Json<Empty>> {
    log.remove_attachment(&id).await?;
    done()
}

/// Attach or detach the local folder
#[utoipa::path(
    put, path = "/ui/conversations/{id}/folder",
    request_body = FolderParams, responses((status = OK, body = Empty))
)]
pub async fn set_folder(site: Shared, Own(log): Own, Body(params): Body<FolderParams>) -> Result<Json<Empty>> {
    if params.name.is_some() {
        site.app.attachments.check_enabled()?;
    }
    let body = EventBody::FolderSet { name: params.name.as_deref().map(attachments::tidy_name) };
    log.append(vec![Draft::of_conversation(body)]).await?;
    done()
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct JobQuery {
    /// Wait half a second at most, so that the connection is soon free for other requests.
    brief: Option<bool>,
}

/// Take a call on the local folder, or wait up to 20 seconds for one to ask again for
#[utoipa::path(
    post, path = "/ui/conversations/{id}/folder/jobs",
    params(JobQuery), responses((status = OK, body = FolderWork))
)]
pub async fn next_job(site: Shared, Own(log): Own, Query(query): Query<JobQuery>) -> Result<Json<FolderWork>> {
    if log.status().await?.folder.is_none() {
        return Err(ApiError::new(409, "no_folder", "No local folder is attached. Attach one first."));
    }
    let next = site.app.folders.next(log.id(), query.brief == Some(true));
    Ok(Json(FolderWork { job: site.app.tasks.shutdown.run_until_cancelled(next).await.flatten() }))
}

/// Answer a call on the local folder
#[utoipa::path(
    put, path = "/ui/conversations/{id}/folder/jobs/{job_id}",
    request_body = FolderResult, responses((status = OK, body = Empty))
)]
pub async fn finish_job(
    site: Shared,
    Own(log): Own,
    Last(id): Last<FolderJobId>,
    Body(result): Body<FolderResult>,
) -> Result<Json<Empty>> {
    site.app.folders.answer(log.id(), &id, result)?;
    done()
}
