//! Extractors whose refusals come in the one error envelope.

use super::Site;
use super::access::unauthorised;
use crate::api::ApiError;
use crate::server::Result;
use crate::server::store::Conversation;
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
        let invalid = |problem: String| {
            ApiError::invalid(format!("The body is not the JSON that this route takes: {problem}. See docs/api.md."))
        };

        let parsed = serde_json::from_slice(if json.is_empty() { b"{}" } else { json }).and_then(
            |mut fields: serde_json::Map<_, _>| {
                // Many clients write a field that they leave out as null.
                fields.retain(|_, value| !value.is_null());
                serde_json::from_value(fields.into())
            },
        );
        parsed.map(Self).map_err(|error| invalid(error.to_string()))
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query
            .map(|query| Self(query.0))
            .map_err(|rejection| ApiError::invalid(format!("{}. See docs/api.md.", rejection.body_text())))
    }
}

/// The route's last path parameter.
pub struct Last(pub String);

async fn parameter(parts: &mut Parts, is_wanted: impl Fn(&str) -> bool) -> Result<String> {
    let parameters = RawPathParams::from_request_parts(parts, &()).await.map_err(|_| super::route_not_found())?;
    parameters
        .iter()
        .filter(|(name, _)| is_wanted(name))
        .last()
        .map(|(_, value)| value.to_owned())
        .ok_or_else(super::route_not_found)
}

impl<S: Send + Sync> FromRequestParts<S> for Last {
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
        let is_owner = Caller::from_request_parts(parts, state).await?.0.role == Role::Owner;
        is_owner.then_some(Self).ok_or_else(|| ApiError::new(403, "forbidden", "Only the owner can do that. Ask them."))
    }
}

pub fn base_path(headers: &HeaderMap) -> Result<BasePath> {
    let invalid = || {
        ApiError::invalid(
            "X-Forwarded-Prefix must be plain path segments, such as /codumentor. Correct the proxy's config.",
        )
    };
    headers
        .get("x-forwarded-prefix")
        .map_or(Some(""), |prefix| prefix.to_str().ok())
        .and_then(BasePath::parse)
        .ok_or_else(invalid)
}

/// The route's conversation, which is the caller's own and may be deleted.
pub struct OwnOrDeleted(pub Conversation);
/// The route's conversation, which is the caller's own.
pub struct Own(pub Conversation);
/// The route's conversation, which is the caller's own or shared.
pub struct Readable(pub Conversation);

impl Site {
    /// Someone else's private conversation is as absent as one that never was.
    pub(super) async fn readable(&self, id: &str, user: &User) -> Result<Conversation> {
        let found = self
            .app
            .store
            .conversation(id)
            .await?
            .filter(|found| !found.deleted && (found.user == user.id || found.shared));
        found.ok_or_else(ApiError::conversation_not_found)
    }
}

impl FromRequestParts<Arc<Site>> for Readable {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self> {
        let user = Caller::from_request_parts(parts, site).await?.0;
        site.readable(&parameter(parts, |name| name == "id").await?, &user).await.map(Self)
    }
}

impl FromRequestParts<Arc<Site>> for OwnOrDeleted {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self> {
        let user = Caller::from_request_parts(parts, site).await?.0;
        match site.app.store.conversation(&parameter(parts, |name| name == "id").await?).await? {
            Some(found) if found.user == user.id => Ok(Self(found)),
            Some(found) if found.shared && !found.deleted => {
                Err(ApiError::new(403, "read_only", "This conversation is shared for reading only."))
            }
            _ => Err(ApiError::conversation_not_found()),
        }
    }
}

impl FromRequestParts<Arc<Site>> for Own {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self> {
        let OwnOrDeleted(found) = OwnOrDeleted::from_request_parts(parts, site).await?;
        if found.deleted { Err(ApiError::conversation_not_found()) } else { Ok(Self(found)) }
    }
}
