//! Attached files, and the local folder.

use super::Shared;
use super::conversations::done;
use super::extract::{Body, Caller, Last, Own, Query, Readable};
use crate::api::ApiError;
use crate::server::Result;
use crate::server::attachments::{self, Piece};
use crate::server::store::{Conversation, Draft, attachment_not_found};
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
    Own(conversation): Own,
    form: Result<Multipart, MultipartRejection>,
) -> Result<Json<Attachment>> {
    attachments::check_enabled(&site.app)?;
    let (mut form, broken) =
        (form.map_err(|rejection| unreceived(rejection.status()))?, |error: MultipartError| unreceived(error.status()));
    while let Some(field) = form.next_field().await.map_err(broken)? {
        if field.name() == Some("file") {
            let name = attachments::tidy_name(field.file_name().unwrap_or_default());
            let Upload { file } = Upload { file: field.bytes().await.map_err(broken)? };
            if let Some(message) = limits::oversized_file(&name, file.len() as u64, limits::DOCUMENT_BYTES) {
                return Err(ApiError::too_large(message));
            }
            return attachments::add(&site.app, &conversation, &name, &file).await.map(Json);
        }
    }
    Err(unreceived(StatusCode::BAD_REQUEST))
}

/// Attach a file piece by piece, under a key of the caller's choice
#[utoipa::path(
    put, path = "/ui/conversations/{id}/uploads/{key}",
    params(Piece), request_body(content_type = "application/octet-stream"), responses((status = OK, body = UploadResponse))
)]
pub async fn upload_piece(
    site: Shared,
    Own(conversation): Own,
    Last(key): Last,
    Query(piece): Query<Piece>,
    bytes: Result<Bytes, BytesRejection>,
) -> Result<Json<UploadResponse>> {
    attachments::check_enabled(&site.app)?;
    let bytes = bytes.map_err(|rejection| unreceived(rejection.status()))?;
    Ok(Json(UploadResponse {
        attachment: attachments::receive(&site.app, &conversation, &key, piece, bytes.into()).await?,
    }))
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
async fn visible(site: &Shared, user: &User, conversation: &Conversation, id: &str) -> Result<(Attachment, String)> {
    let (store, key) = (&site.app.store, conversation.key);
    let found = store.attachment(key, id).await?;
    let is_visible = user.id == conversation.user || store.sent_attachment_names(key).await?.contains(&found.0.name);
    is_visible.then_some(found).ok_or_else(attachment_not_found)
}

/// Get what the model gets of an attachment
#[utoipa::path(
    get, path = "/ui/conversations/{id}/attachments/{attachment_id}",
    params(ViewQuery), responses((status = OK, body = AttachmentView))
)]
pub async fn view(
    site: Shared,
    Caller(user): Caller,
    Readable(conversation): Readable,
    Last(id): Last,
    Query(query): Query<ViewQuery>,
) -> Result<Json<AttachmentView>> {
    let (mut attachment, text) = visible(&site, &user, &conversation, &id).await?;
    let share = attachments::inline_bytes(
        attachments::window(&site.app, &conversation).await?,
        query.among.unwrap_or(1) as usize,
    );
    attachment.inline_bytes = query.inline_bytes.map_or(share, |bytes| bytes as usize);
    Ok(Json(AttachmentView { text: attachments::for_model(&attachment, &text), attachment }))
}

/// Get an attached image as the model gets it
#[utoipa::path(
    get, path = "/ui/conversations/{id}/attachments/{attachment_id}/image",
    responses((status = OK, content_type = "image/*"))
)]
pub async fn image(
    site: Shared,
    Caller(user): Caller,
    Readable(conversation): Readable,
    Last(id): Last,
) -> Result<Response> {
    let image = visible(&site, &user, &conversation, &id).await?.0.image.ok_or_else(attachment_not_found)?;
    Ok(([(header::CONTENT_TYPE, image.media_type)], site.app.store.blob(conversation.key, &image.digest).await?)
        .into_response())
}

/// Remove an attachment that has not been sent
#[utoipa::path(
    delete, path = "/ui/conversations/{id}/attachments/{attachment_id}",
    responses((status = OK, body = Empty))
)]
pub async fn remove(site: Shared, Own(conversation): Own, Last(id): Last) -> Result<Json<Empty>> {
    site.app.store.remove_attachment(conversation.key, &id).await.map(done)
}

/// Attach or detach the local folder
#[utoipa::path(
    put, path = "/ui/conversations/{id}/folder",
    request_body = FolderParams, responses((status = OK, body = Empty))
)]
pub async fn set_folder(site: Shared, Own(conversation): Own, Body(params): Body<FolderParams>) -> Result<Json<Empty>> {
    params.name.as_ref().map(|_| attachments::check_enabled(&site.app)).transpose()?;
    let body = EventBody::FolderSet { name: params.name.as_deref().map(attachments::tidy_name) };
    site.app.store.append(conversation.key, vec![Draft::of_conversation(body)]).await.map(|_| done(()))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct JobQuery {
    /// Wait half a second at most, so that the connection is soon free for other requests.
    brief: Option<bool>,
}

/// Take a call on the local folder, or wait up to 20 seconds for one to ask again for
#[utoipa::path(post, path = "/ui/conversations/{id}/folder/jobs", params(JobQuery), responses((status = OK, body = FolderWork)))]
pub async fn next_job(site: Shared, Own(conversation): Own, Query(query): Query<JobQuery>) -> Result<Json<FolderWork>> {
    let is_attached = site.app.store.status(conversation.key).await?.0.folder.is_some();
    is_attached
        .then_some(())
        .ok_or_else(|| ApiError::new(409, "no_folder", "No local folder is attached. Attach one first."))?;
    let next = site.app.folders.next(conversation.key, query.brief == Some(true));
    Ok(Json(FolderWork { job: site.app.shutdown.run_until_cancelled(next).await.flatten() }))
}

/// Answer a call on the local folder
#[utoipa::path(
    put, path = "/ui/conversations/{id}/folder/jobs/{job_id}",
    request_body = FolderResult, responses((status = OK, body = Empty))
)]
pub async fn finish_job(
    site: Shared,
    Own(conversation): Own,
    Last(id): Last,
    Body(result): Body<FolderResult>,
) -> Result<Json<Empty>> {
    site.app.folders.answer(conversation.key, &id, result).map(done)
}
