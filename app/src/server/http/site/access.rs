//! Who is calling, and whether the request really is theirs.

use super::{Shared, Site};
use crate::error::{ApiError, Result};
use axum::extract::Request;
use axum::http::{HeaderMap, header};
use axum::middleware::Next;
use axum::response::Response;
use axum_extra::extract::CookieJar;
use protocol::{User, UserId};
use support::digest;

pub fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

impl Site {
    /// Cookies ignore ports, so the name has to tell servers on one host apart.
    pub(super) fn cookie_name(&self) -> String {
        format!("codumentor_{}", self.instance)
    }

    pub(super) fn session_secret(&self, headers: &HeaderMap) -> Option<String> {
        Some(CookieJar::from_headers(headers).get(&self.cookie_name())?.value().to_owned())
    }

    /// Digests are compared, so the time that takes says nothing about the token.
    pub(super) fn is_owner_token(&self, token: &str) -> bool {
        digest(token.trim()) == self.owner_token_digest
    }

    fn has_door_key(&self, headers: &HeaderMap) -> bool {
        bearer(headers).is_some_and(|key| digest(key) == digest(&self.app.door_key))
    }

    pub async fn caller(&self, headers: &HeaderMap) -> Result<Option<User>> {
        match (self.claimed_user(headers).await?, &self.app.sso) {
            (Some(user), Some(sso)) if user.is_external => Ok(sso.vouched(user).await?),
            (user, _) => Ok(user.filter(|user| !user.is_external)),
        }
    }

    /// Whether or not the identity provider still vouches for them.
    async fn claimed_user(&self, headers: &HeaderMap) -> Result<Option<User>> {
        let store = &self.app.store;
        let user = match (bearer(headers), self.session_secret(headers)) {
            (Some(token), _) if self.is_owner_token(token) || self.has_door_key(headers) => {
                store.user(UserId::OWNER).await?
            }
            (Some(token), _) => store.token_user(token.trim()).await?,
            (None, Some(secret)) => store.session_user(&secret, &self.owner_token_digest).await?,
            (None, None) => None,
        };
        Ok(user)
    }
}

/// Other schemes are left alone: a proxy in front may use Basic.
fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = header_text(headers, header::AUTHORIZATION.as_str())?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

pub fn unauthorised() -> ApiError {
    ApiError::new(
        401,
        "unauthorized",
        "Sign in with the link that the server printed, or send Authorization: Bearer TOKEN.",
    )
}

pub async fn require_user(site: Shared, mut request: Request, next: Next) -> Result<Response> {
    let user = match request.uri().path() {
        "/ui/logout" => site.claimed_user(request.headers()).await?,
        _ => site.caller(request.headers()).await?,
    };
    let user = user.ok_or_else(unauthorised)?;
    if !request.method().is_safe() && bearer(request.headers()).is_none() {
        check_origin(request.headers())?;
    }
    request.extensions_mut().insert(user);
    Ok(next.run(request).await)
}

/// A server without pages has their routes for its own command line alone.
pub async fn require_door_key(site: Shared, request: Request, next: Next) -> Result<Response> {
    if site.has_door_key(request.headers()) { Ok(next.run(request).await) } else { Err(super::route_not_found()) }
}

/// Refuses what a page of another origin sent. Every browser names the origin of a request that
/// changes something, so one without that header is from a program.
pub fn check_origin(headers: &HeaderMap) -> Result<()> {
    let origin = header_text(headers, "origin");
    let site = header_text(headers, "sec-fetch-site");
    let from = origin.map(|origin| origin.split_once("://").map_or("", |(_, authority)| authority));
    let host = header_text(headers, "x-forwarded-host").or(header_text(headers, "host")).unwrap_or_default();
    // nginx's `Host $host` drops the port. A page on another port of the same host would then look
    // like ours, but it cannot add a header of its own without a preflight, and none is granted.
    let is_ours_but_for_port = |from: &str| {
        from.rsplit_once(':').is_some_and(|(name, _)| name == host) && headers.contains_key("x-requested-with")
    };
    let is_own = match site {
        Some("same-origin") => true,
        Some("same-site" | "cross-site") => false,
        _ => from.is_none_or(|from| from == host || is_ours_but_for_port(from)),
    };
    if is_own {
        return Ok(());
    }
    let message = "This request came from another site's page. Programs send a bearer token instead of a cookie.";
    Err(ApiError::new(403, "cross_origin", message))
}
