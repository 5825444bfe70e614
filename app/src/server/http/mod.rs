//! The routes. Handlers are thin: they find the caller and the conversation, and call the same code
//! that any other surface would.

mod accounts;
mod assets;
mod attachments;
mod code;
mod conversations;
mod description;
mod drain;
mod events;
mod exports;
mod extensions;
mod forwarding;
mod functions;
mod guides;
mod history;
mod jobs;
mod login;
mod mcp;
mod metrics;
mod openai;
mod outage;
mod pages;
mod permissions;
mod preview;
mod projects;
mod review;
mod routes;
pub(crate) mod site;
mod sso;
mod usage;

pub use description::description;
pub use site::{Asset, Assets};

use super::App;
use crate::error::{ApiError, Result};
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router, middleware};
use protocol::Empty;
use site::{Site, access, route_not_found};
use std::sync::Arc;
use tower_http::compression::predicate::{NotForContentType, Predicate, SizeAbove};
use tower_http::compression::{CompressionLayer, CompressionLevel};

/// Room for the longest message with every character escaped.
const MAX_BODY_BYTES: usize = 25_000_000;

/// Which groups of routes are served.
#[derive(Clone, Copy)]
pub struct Surfaces {
    pub web_ui: bool,
    pub openai_api: bool,
}

pub fn router(app: Arc<App>, assets: Assets, owner_token: &str, surfaces: Surfaces) -> Router {
    // Leptos renders on this. It is set once for the process.
    let _ = any_spawner::Executor::init_tokio();
    let site = Arc::new(Site::new(app, assets, owner_token));
    let mut api = Router::from(routes::operations()).route("/openapi.json", get(async || Json(description())));
    if surfaces.openai_api {
        api = api.merge(routes::openai());
    }
    let signed_in = middleware::from_fn_with_state(site.clone(), access::require_user);
    let mut ui = Router::from(routes::ui()).merge(functions::routes());
    ui = ui
        .route_layer(middleware::from_fn_with_state(site.clone(), forwarding::to_home))
        .route_layer(signed_in.clone());
    if !surfaces.web_ui {
        ui = ui.route_layer(middleware::from_fn_with_state(site.clone(), access::require_door_key));
    }
    let api = api.route_layer(signed_in).merge(ui);
    let router = if surfaces.web_ui {
        api.route("/login", get(login::page).post(login::submit))
            .route("/login/sso", get(sso::depart))
            .route("/login/sso/callback", get(sso::arrive))
            .route("/pkg/{*path}", get(assets::serve))
            .fallback(pages::page)
    } else {
        api.fallback(async || route_not_found())
    };
    let compression = CompressionLayer::new()
        .quality(CompressionLevel::Fastest)
        .compress_when(SizeAbove::new(1000).and(NotForContentType::SSE));
    router
        .route("/health", get(outage::health))
        .method_not_allowed_fallback(async || {
            ApiError::new(405, "method_not_allowed", "This route does not take that method. docs/api.md lists them.")
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(site.clone(), outage::cut_short))
        .layer(middleware::from_fn(drain::after_refusal))
        .layer(middleware::map_response(harden))
        .layer(middleware::map_response_with_state(site.clone(), metrics::count))
        .layer(compression)
        .layer(middleware::from_fn_with_state(site.clone(), preview::divert))
        .with_state(site)
}

async fn harden(mut response: Response) -> Response {
    let defaults = [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
    ];
    for (name, value) in defaults {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// The answer that has nothing to say.
fn done() -> Result<Json<Empty>> {
    Ok(Json(Empty {}))
}
