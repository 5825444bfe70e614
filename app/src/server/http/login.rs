//! Signing in and out.

use super::access::{check_origin, header_text};
use super::extract::{Caller, Query, base_path};
use super::{Shared, Site, pages};
use crate::api::ApiError;
use crate::server::Result;
use crate::ui::LoginForm;
use axum::Json;
use axum::extract::{Form, rejection::FormRejection};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use protocol::{BasePath, Empty, Millis, User};
use serde::Deserialize;

const SESSION_SECONDS: Millis = 30 * 24 * 60 * 60;

#[derive(Deserialize)]
pub struct Credentials {
    token: Option<String>,
    name: Option<String>,
    password: Option<String>,
    redirect: Option<String>,
}

/// Only a path on this site. Browsers read `//host` and `/\host` as another, and skip tabs and line breaks.
fn destination(base: &BasePath, redirect: Option<&str>) -> String {
    let is_path = |path: &&str| {
        path.starts_with('/') && !path.contains("//") && path.chars().all(|c| c.is_ascii_graphic() && c != '\\')
    };
    let climbs = |path: &&str| {
        path.split('?').next().is_some_and(|path| path.contains("..") || path.to_lowercase().contains("%2e"))
    };
    let path = redirect.filter(is_path).filter(|path| !climbs(path)).unwrap_or("/");
    base.url(if protocol::Route::parse(path).is_some() { path } else { base.strip(path).unwrap_or(path) })
}

/// Many proxies do not say so. But a browser sends Sec-Fetch-Site only over HTTPS, or to loopback.
fn is_https(headers: &HeaderMap) -> bool {
    let says = |name: &str, start: &str| header_text(headers, name).is_some_and(|value| value.starts_with(start));
    let host = header_text(headers, "x-forwarded-host").or(header_text(headers, "host")).unwrap_or_default();
    let name = host.split(':').next().unwrap_or_default();
    let is_loopback =
        name == "localhost" || name.ends_with(".localhost") || name.starts_with("127.") || host.starts_with("[::1]");
    let came_by_https =
        says("sec-fetch-site", "same-origin") && (says("origin", "https:") || says("referer", "https:"));
    says("x-forwarded-proto", "https") || came_by_https || (headers.contains_key("sec-fetch-site") && !is_loopback)
}

impl Site {
    fn cookie(&self, headers: &HeaderMap, secret: &str, seconds: Millis) -> Result<String> {
        let (name, path, secure) =
            (self.cookie_name(), base_path(headers)?.url("/"), if is_https(headers) { "; Secure" } else { "" });
        Ok(format!("{name}={secret}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))
    }

    async fn sign_in(&self, headers: &HeaderMap, credentials: Credentials) -> Result<Response> {
        let Credentials { token, name, password, redirect } = credentials;
        let wrong = || {
            ApiError::new(
                401,
                "unauthorized",
                "That is not the owner's token. Use the link that the server printed when it started.",
            )
        };
        let (user, token_digest) = match &name {
            Some(name) => (
                self.throttle.sign_in(&self.app.store, name, password.unwrap_or_default()).await.map(|user| user.id),
                None,
            ),
            None => {
                let is_right = support::digest(token.unwrap_or_default().trim()) == self.owner_token_digest;
                (is_right.then_some(User::OWNER_ID).ok_or_else(wrong), Some(&*self.owner_token_digest))
            }
        };
        let secret = match user {
            Ok(user) => self.app.store.open_session(user, token_digest, SESSION_SECONDS * 1000).await?,
            Err(error) => return self.form(headers, redirect, name, Some(error)).await,
        };
        let cookie = [(header::SET_COOKIE, self.cookie(headers, &secret, SESSION_SECONDS)?)];
        Ok((cookie, Redirect::to(&destination(&base_path(headers)?, redirect.as_deref()))).into_response())
    }

    async fn form(
        &self,
        headers: &HeaderMap,
        redirect: Option<String>,
        name: Option<String>,
        error: Option<ApiError>,
    ) -> Result<Response> {
        let status = error.as_ref().and_then(|error| StatusCode::from_u16(error.status).ok()).unwrap_or(StatusCode::OK);
        let (redirect, error) = (redirect.unwrap_or_default(), error.map(|error| error.message));
        let form = LoginForm {
            base: base_path(headers)?,
            redirect,
            name,
            error,
            has_passwords: self.app.store.has_passwords().await?,
        };
        Ok((status, pages::login(self, form).await).into_response())
    }
}

pub async fn page(site: Shared, headers: HeaderMap, Query(credentials): Query<Credentials>) -> Result<Response> {
    if credentials.token.is_some() {
        // A password has no place in an address.
        return site.sign_in(&headers, Credentials { name: None, ..credentials }).await;
    }
    if site.caller(&headers).await?.is_some() {
        return Ok(Redirect::to(&destination(&base_path(&headers)?, credentials.redirect.as_deref())).into_response());
    }
    site.form(&headers, credentials.redirect, None, None).await
}

pub async fn submit(
    site: Shared,
    mut headers: HeaderMap,
    form: Result<Form<Credentials>, FormRejection>,
) -> Result<Response> {
    // A plain form cannot send this header, and signing in is the one thing that needs no proof of port.
    headers.insert("x-requested-with", header::HeaderValue::from_static("form"));
    check_origin(&headers)?;
    let Form(credentials) = form.map_err(|rejection| ApiError::invalid(rejection.body_text()))?;
    site.sign_in(&headers, credentials).await
}

/// End the caller's session
#[utoipa::path(post, path = "/ui/logout", responses((status = OK, body = Empty)))]
pub async fn sign_out(site: Shared, _: Caller, headers: HeaderMap) -> Result<impl IntoResponse> {
    if let Some(secret) = site.session_secret(&headers) {
        site.app.store.close_session(&secret).await?;
    }
    Ok(([(header::SET_COOKIE, site.cookie(&headers, "", 0)?)], Json(Empty {})))
}
