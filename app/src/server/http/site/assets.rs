//! The page's static files, which the executable embeds.

use leptos::config::LeptosOptions;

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
    pub watch: Option<LeptosOptions>,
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
