//! Extractors whose refusals come in the one error envelope.

use super::access::unauthorised;
use super::{Site, route_not_found};
use crate::error::{ApiError, Result};
use crate::server::store::{Log, StoreError};
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use protocol::{BasePath, Role, User};
use serde::de::DeserializeOwned;
use std::sync::Arc;

/// A JSON body, whatever its Content-Type says. None counts as `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let bytes = Bytes::from_request(request, state).await.map_err(|rejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => ApiError::too_large("The request is over the limit of 25 MB. Send less."),
            _ => ApiError::invalid("The request's body broke off. Send it again."),
        })?;
        let json = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes).trim_ascii();
        parse_fields(json).map(Self).map_err(|problem| {
            ApiError::invalid(format!("The body is not the JSON that this route takes: {problem}. See docs/api.md."))
        })
    }
}

fn parse_fields<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    let mut fields = if json.is_empty() { serde_json::Map::new() } else { serde_json::from_slice(json)? };
    // Many clients write a field that they leave out as null.
    fields.retain(|_, value| !value.is_null());
    serde_json::from_value(fields.into())
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        match axum::extract::Query::try_from_uri(&parts.uri) {
            Ok(query) => Ok(Self(query.0)),
            Err(rejection) => Err(ApiError::invalid(format!("{}. See docs/api.md.", rejection.body_text()))),
        }
    }
}

/// The route's last path parameter.
pub struct Last<Id = String>(pub Id);

async fn parameter<Id: From<String>>(parts: &mut Parts, is_wanted: impl Fn(&str) -> bool) -> Result<Id> {
    let parameters = RawPathParams::from_request_parts(parts, &()).await.map_err(|_| route_not_found())?;
    let (_, value) = parameters.iter().filter(|(name, _)| is_wanted(name)).last().ok_or_else(route_not_found)?;
    Ok(value.to_owned().into())
}

impl<Id: From<String>, S: Send + Sync> FromRequestParts<S> for Last<Id> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parameter(parts, |_| true).await.map(Self)
    }
}

/// The signed-in user.
pub struct Caller(pub User);

impl<S: Send + Sync> FromRequestParts<S> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parts.extensions.get().cloned().map(Self).ok_or_else(unauthorised)
    }
}

/// Stands for a caller who is an owner.
pub struct Owner;

impl<S: Send + Sync> FromRequestParts<S> for Owner {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Caller(user) = Caller::from_request_parts(parts, state).await?;
        if user.role != Role::Owner {
            return Err(ApiError::new(403, "forbidden", "Only the owner can do that. Ask them."));
        }
        Ok(Self)
    }
}

pub fn base_path(headers: &HeaderMap) -> Result<BasePath> {
    let Some(prefix) = headers.get("x-forwarded-prefix") else {
        return Ok(BasePath::default());
    };
    let message = "X-Forwarded-Prefix must be plain path segments, such as /codumentor. Correct the proxy's config.";
    prefix.to_str().ok().and_then(BasePath::parse).ok_or_else(|| ApiError::invalid(message))
}

/// The route's conversation, which is the caller's own and may be deleted.
pub struct OwnOrDeleted(pub Log);
/// The route's conversation, which is the caller's own.
pub struct Own(pub Log);
/// The route's conversation, which is the caller's own or shared.
pub struct Readable(pub Log);

impl FromRequestParts<Arc<Site>> for Readable {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self> {
        let user = Caller::from_request_parts(parts, site).await?.0;
        let id = parameter(parts, |name| name == "id").await?;
        site.readable(&id, &user).await.map(Self)
    }
}

impl FromRequestParts<Arc<Site>> for OwnOrDeleted {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self> {
        let user = Caller::from_request_parts(parts, site).await?.0;
        let id = parameter(parts, |name| name == "id").await?;
        let log = site.log_for(&id, &user).await?;
        let conversation = log.conversation();
        if conversation.user == user.id && conversation.parent.is_some() {
            return Err(ApiError::new(403, "read_only", "This is a sub-agent's conversation. Use its parent."));
        }
        if conversation.user == user.id {
            return Ok(Self(log));
        }
        if conversation.shared && !conversation.deleted {
            return Err(ApiError::new(403, "read_only", "This conversation is shared for reading only."));
        }
        Err(StoreError::ConversationNotFound.into())
    }
}

impl FromRequestParts<Arc<Site>> for Own {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self> {
        let OwnOrDeleted(log) = OwnOrDeleted::from_request_parts(parts, site).await?;
        if log.conversation().deleted {
            return Err(StoreError::ConversationNotFound.into());
        }
        Ok(Self(log))
    }
}

/// A memory's words on one line.
pub fn memory_text(typed: &str) -> Result<String> {
    use crate::server::agent::memory::MAX_CHARS;
    let text = typed.split_whitespace().collect::<Vec<_>>().join(" ");
    if !(1..=MAX_CHARS).contains(&text.chars().count()) {
        return Err(ApiError::invalid(format!("A memory has from 1 to {MAX_CHARS} characters.")));
    }
    Ok(text)
}
