//! Opening and closing a browser's session, which a cookie names.

use super::Site;
use super::access::header_text;
use super::extract::base_path;
use crate::error::{ApiError, Result};
use crate::server::accounts;
use axum::http::{HeaderMap, HeaderValue};
use protocol::{Millis, PasswordParams, User, UserId};

const SESSION_SECONDS: Millis = 30 * 24 * 60 * 60;

/// Each of these gives the value of a Set-Cookie header.
impl Site {
    pub async fn sign_in_by_password(&self, headers: &HeaderMap, name: &str, password: String) -> Result<HeaderValue> {
        let user = accounts::sign_in(&self.app.store, name, password).await?;
        self.open_session(headers, user.id, None, "password").await
    }

    pub async fn sign_in_by_token(&self, headers: &HeaderMap, token: &str) -> Result<HeaderValue> {
        if !self.is_owner_token(token) {
            let message = "That is not the owner's token. Use the link that the server printed when it started.";
            return Err(ApiError::new(401, "unauthorized", message));
        }
        self.open_session(headers, UserId::OWNER, Some(&self.owner_token_digest), "the owner's link").await
    }

    /// The other sessions end, and the caller's goes on under a new secret.
    pub async fn change_password(
        &self,
        headers: &HeaderMap,
        user: &User,
        params: PasswordParams,
    ) -> Result<Option<HeaderValue>> {
        accounts::change_own_password(&self.app.store, user, params).await?;
        if self.session_secret(headers).is_none() {
            return Ok(None);
        }
        self.open_session(headers, user.id, None, "a new password").await.map(Some)
    }

    pub async fn sign_out(&self, headers: &HeaderMap) -> Result<HeaderValue> {
        if let Some(secret) = self.session_secret(headers) {
            self.app.store.close_session(&secret).await?;
        }
        self.cookie(headers, &self.cookie_name(), "", 0)
    }

    pub async fn open_session(
        &self,
        headers: &HeaderMap,
        user: UserId,
        token_digest: Option<&str>,
        means: &str,
    ) -> Result<HeaderValue> {
        let secret = self.app.store.open_session(user, token_digest, SESSION_SECONDS * 1000, means).await?;
        self.cookie(headers, &self.cookie_name(), &secret, SESSION_SECONDS)
    }

    pub fn cookie(&self, headers: &HeaderMap, name: &str, secret: &str, seconds: Millis) -> Result<HeaderValue> {
        let path = base_path(headers)?.url("/");
        let secure = if is_https(headers) { "; Secure" } else { "" };
        let cookie = format!("{name}={secret}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
        HeaderValue::try_from(cookie).map_err(ApiError::internal)
    }
}

/// Many proxies do not say so. But a browser sends Sec-Fetch-Site only over HTTPS, or to loopback.
fn is_https(headers: &HeaderMap) -> bool {
    let says = |name: &str, start: &str| header_text(headers, name).is_some_and(|value| value.starts_with(start));
    let host = header_text(headers, "x-forwarded-host").or(header_text(headers, "host")).unwrap_or_default();
    let name = host.split(':').next().unwrap_or_default();
    let is_own_address = name.parse().is_ok_and(|address: std::net::Ipv4Addr| address.is_loopback());
    let is_loopback =
        name == "localhost" || name.ends_with(".localhost") || is_own_address || host.starts_with("[::1]");
    let came_by_https =
        says("sec-fetch-site", "same-origin") && (says("origin", "https:") || says("referer", "https:"));
    says("x-forwarded-proto", "https") || came_by_https || (headers.contains_key("sec-fetch-site") && !is_loopback)
}
