//! Sending a browser to the identity provider, and taking it back.

use super::login::{Credentials, destination, show_form};
use super::site::extract::{Query, base_path};
use super::site::{Shared, Site, route_not_found};
use crate::error::{ApiError, Result};
use crate::server::sso::{Departure, SsoError};
use axum::http::{HeaderMap, header};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum_extra::extract::CookieJar;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::Deserialize;

const SECONDS_AT_THE_PROVIDER: i64 = 900;
/// A cookie holds 4 KB.
const MAX_REDIRECT_BYTES: usize = 1500;

#[derive(Deserialize)]
pub struct Wish {
    redirect: Option<String>,
}

#[derive(Deserialize)]
pub struct Answer {
    #[serde(default)]
    state: String,
    code: Option<String>,
    error: Option<String>,
}

/// Each departure has a cookie of its own, so that two tabs can sign in at once.
fn cookie_name(site: &Site, state: &str) -> String {
    format!("codumentor_{}_{}", site.instance, &support::digest(state)[..10])
}

async fn refuse(site: &Site, headers: &HeaderMap, redirect: Option<String>, error: ApiError) -> Result<Response> {
    show_form(site, headers, Credentials { redirect, ..Credentials::default() }, Some(error)).await
}

pub async fn depart(site: Shared, headers: HeaderMap, Query(wish): Query<Wish>) -> Result<Response> {
    let redirect = wish.redirect.filter(|path| path.len() <= MAX_REDIRECT_BYTES);
    let (url, departure) = match site.app.sso.as_ref().ok_or_else(route_not_found)?.depart().await {
        Ok(departing) => departing,
        Err(error) => return refuse(&site, &headers, redirect, error.into()).await,
    };
    let kept = URL_SAFE_NO_PAD.encode(serde_json::to_vec(&(&departure, redirect)).map_err(ApiError::internal)?);
    let cookie = site.cookie(&headers, &cookie_name(&site, &departure.state), &kept, SECONDS_AT_THE_PROVIDER)?;
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(&url)).into_response())
}

pub async fn arrive(site: Shared, headers: HeaderMap, Query(answer): Query<Answer>) -> Result<Response> {
    let sso = site.app.sso.as_ref().ok_or_else(route_not_found)?;
    let name = cookie_name(&site, &answer.state);
    let kept = CookieJar::from_headers(&headers).get(&name).and_then(|own| URL_SAFE_NO_PAD.decode(own.value()).ok());
    let kept = kept.and_then(|json| serde_json::from_slice::<(Departure, Option<String>)>(&json).ok());
    let Some((departure, redirect)) = kept.filter(|(own, _)| own.state == answer.state) else {
        let cause = format!("it took too long, or was not begun in this browser at {}", sso.config.url);
        return refuse(&site, &headers, None, SsoError::Refused(cause).into()).await;
    };
    let arrival = match answer.code {
        Some(code) => sso.arrive(code, departure).await,
        None => {
            let said = support::clip(&answer.error.unwrap_or_default(), 100);
            Err(SsoError::Refused(format!("the provider said “{said}”")))
        }
    };
    let user = match arrival {
        Ok(user) => user,
        Err(error) => return refuse(&site, &headers, redirect, error.into()).await,
    };
    let session = site.open_session(&headers, user.id, None, "single sign-on").await?;
    let cookies = [session, site.cookie(&headers, &name, "", 0)?].map(|cookie| (header::SET_COOKIE, cookie));
    Ok((AppendHeaders(cookies), Redirect::to(&destination(&base_path(&headers)?, redirect.as_deref()))).into_response())
}
