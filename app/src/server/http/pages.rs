//! Rendering pages. All that a page needs is fetched first, drawn, and handed to it for hydration.

use super::login::{Credentials, show_form};
use super::site::access::header_text;
use super::site::extract::base_path;
use super::site::{Shared, Site, route_not_found};
use crate::error::Result;
use crate::transcript::Window;
use crate::ui::{self, Boot, Head, LoginForm};
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::*;
use protocol::{BasePath, Route, User};

pub async fn page(site: Shared, request: Request) -> Result<Response> {
    let (request, _) = request.into_parts();
    let base = base_path(&request.headers)?;
    let Some(route) = Route::parse(request.uri.path()).filter(|_| request.method.is_safe()) else {
        if !header_text(&request.headers, "accept").is_some_and(|kinds| kinds.contains("text/html")) {
            return Err(route_not_found());
        }
        return Ok((StatusCode::NOT_FOUND, render(&site, base, ui::not_found_page).await).into_response());
    };
    let wanted = request.uri.path_and_query().map_or("/", |path| path.as_str());
    let user = match site.caller(&request.headers).await {
        Ok(Some(user)) => user,
        Ok(None) => return Ok(Redirect::to(&base.login_url(wanted)).into_response()),
        Err(error) => {
            let typed = Credentials { redirect: Some(wanted.to_owned()), ..Credentials::default() };
            return show_form(&site, &request.headers, typed, Some(error)).await;
        }
    };
    site.app.checkouts.default_checkout().workspace().prepare_paths();
    let boot = boot(&site, user, base.clone(), &route).await?;
    let status = if route.conversation_id().is_some() && boot.snapshot.is_none() {
        StatusCode::NOT_FOUND
    } else {
        StatusCode::OK
    };
    let page = render(&site, base, move |head| ui::app_page(head, boot.clone(), &route)).await;
    Ok((status, page).into_response())
}

pub async fn login(site: &Site, form: LoginForm) -> Response {
    render(site, form.base.clone(), move |head| ui::login_page(head, form.clone())).await
}

async fn boot(site: &Site, user: User, base: BasePath, route: &Route) -> Result<Boot> {
    let store = &site.app.store;
    // Before all that they count is read, so that no change falls between the two.
    let revisions = site.revisions(&user);
    let snapshot = match route {
        Route::Conversation { id, turn } => match site.readable(id, &user).await {
            Ok(log) => {
                let window = turn.clone().map_or(Window::Newest, Window::Turn);
                Some(site.snapshot(&user, &log, window).await?)
            }
            Err(error) if error.status == 404 => None,
            Err(error) => return Err(error),
        },
        _ => None,
    };
    Ok(Boot {
        instance: site.instance.clone(),
        build: site.assets.build.to_owned(),
        projects: site.app.checkouts.describe(&User { role: user.role.min(protocol::Role::Member), ..user.clone() }),
        now: site.app.host.clock.now(),
        conversations: site.conversations(&user, false, None, route.conversation_id()).await?,
        permissions: site.permissions(&user, store.rules(user.id).await?).await?,
        models: site.models(&user),
        can_attach: site.app.plugins.is_enabled(protocol::CLIENT_FILESYSTEM),
        snapshot,
        revisions,
        base,
        user,
    })
}

async fn render(
    site: &Site,
    base: BasePath,
    page: impl Fn(Head) -> AnyView + Clone + Send + Sync + 'static,
) -> Response {
    let assets = base.url(&format!("/pkg/{}", site.assets.build));
    let instance = site.instance.clone();
    let watch = site.assets.watch.clone();
    let previews = site.previews.sources();
    let view = move || {
        // Leptos adds scripts of its own, so the nonce has to be the one that it made.
        let nonce = use_nonce().map(|nonce| nonce.to_string()).unwrap_or_default();
        if let Ok(policy) = HeaderValue::try_from(policy(&nonce, &previews, watch.as_ref())) {
            expect_context::<leptos_axum::ResponseOptions>().insert_header(header::CONTENT_SECURITY_POLICY, policy);
        }
        page(Head {
            base: base.clone(),
            assets: assets.clone(),
            instance: instance.clone(),
            nonce,
            watch: watch.clone(),
        })
    };
    leptos_axum::render_app_to_stream(view)(Request::new(axum::body::Body::empty())).await
}

/// Inline styles are for plugins' elements and diagrams. They can load nothing: every source is ours.
fn policy(nonce: &str, previews: &str, watch: Option<&LeptosOptions>) -> String {
    let reload = watch.map(|options| format!(" ws://*:{}", options.reload_port)).unwrap_or_default();
    format!(
        "default-src 'self'; script-src 'self' 'nonce-{nonce}' 'wasm-unsafe-eval'; style-src 'self' 'unsafe-inline'; \
         img-src 'self' data: blob:; connect-src 'self'{reload}; object-src 'none'; frame-src {previews}; \
         base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
    )
}
