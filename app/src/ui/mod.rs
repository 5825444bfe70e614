//! The page, a folder to a feature. It knows no server code.

mod approval;
mod attachments;
mod bundles;
mod chat;
mod choices;
mod code;
mod document;
mod draft;
mod each;
mod frame;
mod highlight;
mod login;
mod pages;
mod parts;
mod rest;
mod settings;
mod shell;
mod state;
mod transcript;
mod widgets;

pub use document::{Head, app_page, login_page, not_found_page};
pub use login::LoginForm;
pub use state::Boot;

/// Brings to life the page that the server rendered.
#[cfg(feature = "hydrate")]
pub fn hydrate() {
    use crate::browser;
    use leptos::prelude::*;

    std::panic::set_hook(Box::new(|panic| {
        leptos::logging::error!("{panic}");
        if let Some(banner) = browser::select("#crashed") {
            let _ = banner.remove_attribute("hidden");
        }
    }));
    let boot = browser::select("#boot").and_then(|element| element.get_attribute("data-boot")).unwrap_or_default();
    let boot: Boot = browser::from_json(&boot).expect("the server wrote it from the same type");
    browser::init(boot.base.clone(), format!("codumentor:{}:{}", boot.instance, boot.user.id));
    let needs_rest = browser::select("#rest").is_some();
    let hydrate = || leptos::mount::hydrate_body(move || view! { <shell::App boot /> });
    wasm_bindgen_futures::spawn_local(rest::hydrate(parts::fetch, needs_rest, hydrate));
}
