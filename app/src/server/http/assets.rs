//! The page's static files, which the executable embeds.

use super::Shared;
use super::access::header_text;
use super::extract::Last;
use crate::server::Result;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use leptos::config::LeptosOptions;
use std::path::Path;

pub struct Asset {
    pub name: &'static str,
    pub gzip: &'static [u8],
    pub brotli: &'static [u8],
}

pub struct Assets {
    pub files: &'static [Asset],
    /// A digest of the files, which their URLs carry so that they can be cached for ever.
    pub build: &'static str,
    /// Under `cargo leptos watch`, which leaves the WASM on disk and reloads the page.
    pub(super) watch: Option<LeptosOptions>,
}

impl Assets {
    pub fn new(files: &'static [Asset], build: &'static str) -> Self {
        let watch = std::env::var_os("LEPTOS_SITE_ROOT").and_then(|_| leptos::config::get_configuration(None).ok());
        Self { files, build, watch: watch.map(|config| config.leptos_options) }
    }

    /// Where the UI comes from, if there is one.
    pub fn origin(&self) -> Option<&str> {
        let embedded = self.files.iter().any(|file| file.name.ends_with(".wasm")).then_some("this executable");
        self.watch.as_ref().map(|options| &*options.site_root).or(embedded)
    }
}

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
    let (build, name) = path.split_once('/').ok_or_else(super::route_not_found)?;
    let Some(file) = site.assets.files.iter().find(|file| file.name == name) else {
        let options = site
            .assets
            .watch
            .as_ref()
            .filter(|_| !name.contains("..") && !name.starts_with('/'))
            .ok_or_else(super::route_not_found)?;
        let bytes = tokio::fs::read(Path::new(&*options.site_root).join(&*options.site_pkg_dir).join(name)).await;
        return Ok(([(header::CONTENT_TYPE, content_type(name))], bytes.map_err(|_| super::route_not_found())?)
            .into_response());
    };
    let caching = if build == site.assets.build { "public, max-age=31536000, immutable" } else { "no-store" };
    let common = [
        (header::CONTENT_TYPE, content_type(name)),
        (header::CACHE_CONTROL, caching),
        (header::VARY, "accept-encoding"),
    ];
    let accepted = header_text(&headers, "accept-encoding").unwrap_or_default();
    Ok(match [("br", file.brotli), ("gzip", file.gzip)].into_iter().find(|(encoding, _)| accepted.contains(encoding)) {
        Some((encoding, bytes)) => (common, [(header::CONTENT_ENCODING, encoding)], bytes).into_response(),
        None => {
            let mut plain = Vec::new();
            std::io::copy(&mut flate2::read::GzDecoder::new(file.gzip), &mut plain)
                .map_err(crate::api::ApiError::internal)?;
            (common, plain).into_response()
        }
    })
}
