//! Mounting the server functions of `crate::api`.

use super::site::{Shared, Site};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::{Method, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use leptos::server_fn::axum::server_fn_paths;
use std::sync::Arc;

pub fn routes() -> Router<Arc<Site>> {
    let mut router = Router::new();
    for (path, method) in server_fn_paths() {
        let method = MethodFilter::try_from(method).expect("a server function has a standard method");
        router = router.route(path, on(method, run));
    }
    router
}

async fn run(State(site): Shared, mut request: Request) -> Response {
    // Leptos takes a caller that accepts HTML for a plain form, and would answer with a redirect.
    request.headers_mut().remove(header::ACCEPT);
    // The router answers HEAD with a GET handler, but Leptos looks the function up by the method.
    if request.method() == Method::HEAD {
        *request.method_mut() = Method::GET;
    }
    request.extensions_mut().insert(site);
    leptos_axum::handle_server_fns(request).await.into_response()
}
