//! The sign-in page.

use super::pages;
use super::site::access::check_origin;
use super::site::extract::{Query, base_path};
use super::site::{Shared, Site};
use crate::error::{ApiError, Result};
use crate::ui::LoginForm;
use axum::extract::{Form, rejection::FormRejection};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use protocol::BasePath;
use serde::Deserialize;

#[derive(Default, Deserialize)]
pub struct Credentials {
    pub token: Option<String>,
    pub name: Option<String>,
    pub password: Option<String>,
    pub redirect: Option<String>,
}

/// Only a path on this site. Browsers read `//host` and `/\host` as another, and skip tabs and line breaks.
pub fn destination(base: &BasePath, redirect: Option<&str>) -> String {
    let is_path = |path: &&str| {
        path.starts_with('/') && !path.contains("//") && path.chars().all(|c| c.is_ascii_graphic() && c != '\\')
    };
    let climbs = |path: &&str| {
        path.split('?').next().is_some_and(|path| path.contains("..") || path.to_lowercase().contains("%2e"))
    };
    let path = redirect.filter(is_path).filter(|path| !climbs(path)).unwrap_or("/");
    base.url(if protocol::Route::parse(path).is_some() { path } else { base.strip(path).unwrap_or(path) })
}

pub async fn page(site: Shared, headers: HeaderMap, Query(credentials): Query<Credentials>) -> Result<Response> {
    if credentials.token.is_some() {
        // A password has no place in an address.
        return sign_in(&site, &headers, Credentials { name: None, ..credentials }).await;
    }
    // The form has to show even while the identity provider cannot vouch for the session.
    if site.caller(&headers).await.is_ok_and(|user| user.is_some()) {
        return Ok(Redirect::to(&destination(&base_path(&headers)?, credentials.redirect.as_deref())).into_response());
    }
    show_form(&site, &headers, Credentials { name: None, ..credentials }, None).await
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
    sign_in(&site, &headers, credentials).await
}

async fn sign_in(site: &Site, headers: &HeaderMap, credentials: Credentials) -> Result<Response> {
    let cookie = match &credentials.name {
        Some(name) => site.sign_in_by_password(headers, name, credentials.password.clone().unwrap_or_default()).await,
        None => site.sign_in_by_token(headers, credentials.token.as_deref().unwrap_or_default()).await,
    };
    let cookie = match cookie {
        Ok(cookie) => cookie,
        Err(error) => return show_form(site, headers, credentials, Some(error)).await,
    };
    let destination = destination(&base_path(headers)?, credentials.redirect.as_deref());
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(&destination)).into_response())
}

pub async fn show_form(
    site: &Site,
    headers: &HeaderMap,
    typed: Credentials,
    error: Option<ApiError>,
) -> Result<Response> {
    let status = error.as_ref().and_then(|error| StatusCode::from_u16(error.status).ok());
    let form = LoginForm {
        base: base_path(headers)?,
        redirect: typed.redirect.unwrap_or_default(),
        tried_token: typed.token.is_some(),
        name: typed.name,
        provider: site
            .app
            .sso
            .as_ref()
            .map(|sso| sso.config.name.clone().unwrap_or_else(|| "single sign-on".to_owned())),
        error: error.map(|error| error.message),
        has_passwords: site.app.store.has_passwords().await?,
    };
    Ok((status.unwrap_or(StatusCode::OK), pages::login(site, form).await).into_response())
}
