//! The routes. Handlers are thin: they find the caller and the conversation, and call the same code
//! that any other surface would.

mod access;
mod accounts;
mod assets;
mod attachments;
mod code;
mod conversations;
mod drain;
mod events;
mod extensions;
mod extract;
mod highlight;
mod history;
mod login;
mod metrics;
mod models;
mod openai;
mod pages;
mod permissions;
mod privacy;
mod routes;

pub use assets::{Asset, Assets};
pub use routes::description;

use super::App;
use crate::api::{ApiError, ErrorEnvelope};

use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use std::sync::Arc;
use tower_http::compression::predicate::{NotForContentType, Predicate, SizeAbove};
use tower_http::compression::{CompressionLayer, CompressionLevel};

/// Room for the longest message with every character escaped.
const MAX_BODY_BYTES: usize = 25_000_000;

/// What the handlers share.
pub struct Site {
    app: Arc<App>,
    assets: Assets,
    owner_token_digest: String,
    instance: String,
    throttle: super::accounts::Throttle,
    responses: metrics::Responses,
}

/// Which groups of routes are served.
#[derive(Clone, Copy)]
pub struct Surfaces {
    pub web_ui: bool,
    pub openai_api: bool,
}

type Shared = axum::extract::State<Arc<Site>>;

pub fn router(app: Arc<App>, assets: Assets, owner_token: &str, surfaces: Surfaces) -> Router {
    // Leptos renders on this. It is set once for the process.
    let _ = any_spawner::Executor::init_tokio();
    let (instance, owner_token_digest) = (app.data.instance(), support::digest(owner_token));
    let site = Arc::new(Site {
        app,
        assets,
        owner_token_digest,
        instance,
        throttle: Default::default(),
        responses: Default::default(),
    });
    let mut api = routes::operations().route("/openapi.json", get(async || axum::Json(description())));
    if surfaces.openai_api {
        api = api.merge(routes::openai());
    }
    if surfaces.web_ui {
        api = api.merge(routes::ui());
    }
    let api = Router::from(api).route_layer(middleware::from_fn_with_state(site.clone(), access::require_user));
    let router = if surfaces.web_ui {
        api.route("/login", get(login::page).post(login::submit))
            .route("/pkg/{*path}", get(assets::serve))
            .fallback(pages::page)
    } else {
        api.fallback(async || route_not_found())
    };
    let compression = CompressionLayer::new()
        .quality(CompressionLevel::Fastest)
        .compress_when(SizeAbove::new(1000).and(NotForContentType::SSE));
    router
        .route("/health", get(async || axum::Json(serde_json::json!({ "status": "ok" }))))
        .method_not_allowed_fallback(async || {
            ApiError::new(405, "method_not_allowed", "This route does not take that method. docs/api.md lists them.")
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn(drain::after_refusal))
        .layer(middleware::map_response(harden))
        .layer(middleware::map_response_with_state(site.clone(), metrics::count))
        .layer(compression)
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

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, axum::Json(ErrorEnvelope { error: self })).into_response()
    }
}

fn route_not_found() -> ApiError {
    ApiError::new(404, "not_found", "There is no such route. docs/api.md lists them.")
}
