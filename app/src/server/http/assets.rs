//! Serving the page's static files.

use super::site::access::header_text;
use super::site::extract::Last;
use super::site::{Assets, Shared, route_not_found};
use crate::error::{ApiError, Result};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use std::path::Path;

pub fn content_type(name: &str) -> &'static str {
    match name.rsplit('.').next().unwrap_or_default() {
        "js" | "mjs" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "wasm" => "application/wasm",
        "json" => "application/json",
        "svg" => "image/svg+xml",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "woff2" => "font/woff2",
        _ => "application/octet-stream",
    }
}

pub async fn serve(site: Shared, headers: HeaderMap, Last(path): Last) -> Result<Response> {
    let (build, name) = path.split_once('/').ok_or_else(route_not_found)?;
    let Some(file) = site.assets.files.iter().find(|file| file.name == name) else {
        let bytes = read_watched(&site.assets, name).await.ok_or_else(route_not_found)?;
        return Ok(([(header::CONTENT_TYPE, content_type(name))], bytes).into_response());
    };
    // The rest of a page's code fits no other build than its own. The page reloads when it hears of the new one.
    if build != site.assets.build && name.starts_with("split_") {
        return Err(route_not_found());
    }
    let caching = if build == site.assets.build { "public, max-age=31536000, immutable" } else { "no-store" };
    let common = [
        (header::CONTENT_TYPE, content_type(name)),
        (header::CACHE_CONTROL, caching),
        (header::VARY, "accept-encoding"),
    ];
    let accepted = header_text(&headers, "accept-encoding").unwrap_or_default();
    for (encoding, bytes) in [("br", file.brotli), ("gzip", file.gzip)] {
        if accepted.contains(encoding) {
            return Ok((common, [(header::CONTENT_ENCODING, encoding)], bytes).into_response());
        }
    }
    let mut plain = Vec::new();
    std::io::copy(&mut flate2::read::GzDecoder::new(file.gzip), &mut plain).map_err(ApiError::internal)?;
    Ok((common, plain).into_response())
}

/// A file that `cargo leptos watch` left on disk.
async fn read_watched(assets: &Assets, name: &str) -> Option<Vec<u8>> {
    let options = assets.watch.as_ref()?;
    if name.contains("..") || name.starts_with('/') {
        return None;
    }
    let folder = Path::new(&*options.site_root).join(&*options.site_pkg_dir);
    tokio::fs::read(folder.join(name)).await.ok()
}
