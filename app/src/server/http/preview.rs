//! Passing a browser's requests on to a port of a conversation's private localhost. What answers there is untrusted.

use super::site::access::header_text;
use super::site::previews::{ENTRANCE, Pass};
use super::site::{Shared, Site};
use crate::server::store::Log;
use approvals::Policy;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use protocol::User;
use std::sync::Arc;

/// A browser keeps no other kind of cookie for a frame whose page is on another site.
const FOR_FRAME: &str = "SameSite=None; Secure; Partitioned";
/// The first works in a window of its own, and the second in the page's frame.
const COOKIES: [(&str, &str); 2] = [("codumentor_preview", "SameSite=Lax"), ("codumentor_preview_framed", FOR_FRAME)];

pub async fn divert(site: Shared, request: Request, next: Next) -> Response {
    let host = header_text(request.headers(), "host").filter(|host| site.previews.is_host(host));
    let Some(host) = host.map(str::to_owned) else { return next.run(request).await };
    let label = host.split(['-', '.']).nth(1).unwrap_or_default();
    let request = match super::forwarding::to_preview(&site, label, request).await {
        Ok(Ok(response)) => return response,
        Ok(Err(own)) => own,
        Err(error) => return error.into_response(),
    };
    serve(&site, &host, request).await.unwrap_or_else(|refusal| refusal.into_response())
}

fn cookies(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok()).flat_map(|line| line.split("; "))
}

/// The conversation, if whoever was given the pass may still work in it.
async fn admitted(site: &Site, pass: &Pass) -> Option<(User, Log)> {
    let user = site.caller(&pass.credentials).await.ok()??;
    let log = site.readable(&pass.conversation, &user).await.ok()?;
    (log.user() == user.id && user.may_change(&log.conversation().project)).then_some((user, log))
}

async fn serve(site: &Arc<Site>, host: &str, mut request: Request) -> Result<Response, (StatusCode, String)> {
    let closed = || (StatusCode::FORBIDDEN, "Open this preview from its conversation in Codumentor.".to_owned());
    if request.uri().path() == ENTRANCE {
        let token = request.uri().query().and_then(|query| query.strip_prefix("pass=")).unwrap_or_default();
        admitted(site, &site.previews.pass(token, host).ok_or_else(closed)?).await.ok_or_else(closed)?;
        let is_foreign_frame = header_text(request.headers(), "sec-fetch-dest") == Some("iframe")
            && header_text(request.headers(), "sec-fetch-site") == Some("cross-site");
        let kept = COOKIES.iter().filter(|(_, kind)| !is_foreign_frame || *kind == FOR_FRAME);
        let set = kept.map(|(name, kind)| (header::SET_COOKIE, format!("{name}={token}; Path=/; HttpOnly; {kind}")));
        return Ok((axum::response::AppendHeaders(set), Redirect::to("/")).into_response());
    }
    let is_pass = |name: &str| COOKIES.iter().any(|(own, _)| *own == name);
    let tokens =
        cookies(request.headers()).filter_map(|cookie| cookie.split_once('=')).filter(|(name, _)| is_pass(name));
    let passes: Vec<Pass> = tokens.filter_map(|(_, token)| site.previews.pass(token, host)).collect();
    let pass = passes.into_iter().next().ok_or_else(closed)?;
    let (user, log) = admitted(site, &pass).await.ok_or_else(closed)?;
    // A service worker would answer for the page without its policy. Another page may not act in the user's name.
    let is_foreign = header_text(request.headers(), "origin").is_some_and(|origin| origin != pass.origin);
    if request.headers().contains_key("service-worker") || is_foreign {
        return Err(closed());
    }
    let policy = site.viewing_policy(&user, &log).await.map_err(|_| closed())?;
    let checkout = site.app.checkouts.of(&log);
    checkout.jobs().touch(log.id());
    let silent =
        || (StatusCode::BAD_GATEWAY, format!("Nothing answers on port {}. Its job may have ended.", pass.port));
    let stream = checkout.connect(log.id(), pass.port).await.map_err(|_| silent())?;
    let is_framed = !cookies(request.headers()).any(|cookie| cookie.starts_with(&format!("{}=", COOKIES[0].0)));
    as_if_local(request.headers_mut(), pass.port);
    let no_page = (StatusCode::BAD_GATEWAY, format!("What listens on port {} gave no answer in HTTP.", pass.port));
    let (mut response, tunnel) = gateway::relay(request, stream).await.map_err(|_| no_page)?;
    confine(response.headers_mut(), &pass, &policy, is_framed);
    if let Some(tunnel) = tunnel {
        let site = site.clone();
        site.clone().app.tasks.spawn(async move {
            let mut access = site.app.store.watch_access();
            let shut_out = async { while access.changed().await.is_ok() && admitted(&site, &pass).await.is_some() {} };
            tokio::select! {
                () = tunnel.run() => {}
                () = shut_out => {}
            }
        });
    }
    Ok(response.map(Body::new))
}

fn set(headers: &mut HeaderMap, name: header::HeaderName, value: &str) {
    match HeaderValue::try_from(value) {
        Ok(value) if !value.is_empty() => drop(headers.insert(name, value)),
        _ => drop(headers.remove(name)),
    }
}

/// Development servers refuse other names than localhost. Nothing of ours goes along.
fn as_if_local(headers: &mut HeaderMap, port: u16) {
    let own: Vec<&str> = cookies(headers).filter(|cookie| !cookie.starts_with("codumentor_")).collect();
    let own = own.join("; ");
    set(headers, header::COOKIE, &own);
    set(headers, header::HOST, &format!("localhost:{port}"));
    if headers.contains_key(header::ORIGIN) {
        set(headers, header::ORIGIN, &format!("http://localhost:{port}"));
    }
    for name in ["x-forwarded-host", "x-forwarded-proto", "x-forwarded-prefix"] {
        headers.remove(name);
    }
}

fn confine(headers: &mut HeaderMap, pass: &Pass, policy: &Policy, is_framed: bool) {
    let location = header_text(headers, "location").unwrap_or_default().to_owned();
    for name in ["localhost", "127.0.0.1"] {
        let rest = location.strip_prefix(&format!("http://{name}:{}", pass.port));
        if let Some(rest) = rest.filter(|rest| rest.is_empty() || rest.starts_with(['/', '?'])) {
            set(headers, header::LOCATION, &format!("{}{rest}", pass.origin));
        }
    }
    let lines = headers.get_all(header::SET_COOKIE).iter().filter_map(|line| line.to_str().ok());
    let of_app = lines.filter(|line| !line.starts_with("codumentor_"));
    let lines: Vec<String> = of_app.map(|line| confined_cookie(line, is_framed)).collect();
    for name in ["set-cookie", "x-frame-options", "clear-site-data", "strict-transport-security", "alt-svc"] {
        headers.remove(name);
    }
    for line in lines.into_iter().filter_map(|line| HeaderValue::try_from(line).ok()) {
        headers.append(header::SET_COOKIE, line);
    }
    set(headers, header::REFERRER_POLICY, "same-origin");
    // A browser obeys each of several policies, so the app's own cannot loosen this.
    let fallback = HeaderValue::from_static("default-src 'none'");
    headers.append(header::CONTENT_SECURITY_POLICY, content_policy(pass, policy).try_into().unwrap_or(fallback));
}

/// One with a domain would reach other previews, and perhaps the page itself.
fn confined_cookie(line: &str, is_framed: bool) -> String {
    let dropped: &[&str] = if is_framed { &["domain", "samesite", "secure", "partitioned"] } else { &["domain"] };
    let mut parts = line.split(';');
    let mut cookie = parts.next().unwrap_or_default().to_owned();
    for attribute in parts {
        let name = attribute.split('=').next().unwrap_or_default().trim();
        if !dropped.iter().any(|own| name.eq_ignore_ascii_case(own)) {
            cookie.extend([";", attribute]);
        }
    }
    if is_framed { format!("{cookie}; {FOR_FRAME}") } else { cookie }
}

fn content_policy(pass: &Pass, policy: &Policy) -> String {
    let mut sources = format!("'self' {}", pass.origin.replacen("http", "ws", 1));
    for pattern in policy.hosts_for_pages() {
        let port = pattern.port.map_or("*".to_owned(), |port| port.to_string());
        let schemes: &[&str] = if pattern.host == "*" { &["https", "wss"] } else { &["http", "https", "ws", "wss"] };
        sources.extend(schemes.iter().map(|scheme| format!(" {scheme}://{}:{port}", pattern.host)));
    }
    // A proxy in front may have dropped the page's port.
    let page = pass.page_host.replace([';', ',', ' '], "") + if pass.page_host.contains(':') { "" } else { ":*" };
    format!(
        "default-src {sources} 'unsafe-inline' 'unsafe-eval' data: blob:; form-action {sources};  \
         frame-ancestors 'self' http://{page} https://{page}"
    )
}
