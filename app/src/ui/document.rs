//! The HTML around the app, which only the server renders.

use super::frame::page_title;
use super::login::{Login, LoginForm};
use super::parts::REST;
use super::rest::OnServer;
use super::shell::App;
use super::state::{Boot, theme_key};
use leptos::prelude::*;
use leptos_router::location::RequestUrl;
use protocol::{BasePath, Route};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Clone)]
pub struct Head {
    pub base: BasePath,
    /// The URL of the folder of static files.
    pub assets: String,
    pub instance: String,
    pub nonce: String,
    pub watch: Option<LeptosOptions>,
}

/// Before the first paint, and long before the WASM has loaded.
const SCROLL_TO_ANSWER: &str = "{const marked=document.querySelector('.marked'),\
    all=document.querySelector('.transcript');\
    marked?marked.scrollIntoView():all?.scrollTo(0,all.scrollHeight)}";

fn page(head: Head, title: String, in_head: AnyView, body: AnyView) -> AnyView {
    let Head { base, assets, instance, nonce, .. } = head;
    let theme =
        format!("try{{document.documentElement.dataset.theme=localStorage['{}']??''}}catch{{}}", theme_key(&instance));
    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta
                    name="viewport"
                    content="width=device-width, initial-scale=1, interactive-widget=resizes-content"
                />
                <base href=base.url("/") />
                <title inner_html=crate::markdown::escape(&title)></title>
                <link rel="icon" href=format!("{assets}/icon.svg") />
                <script nonce=nonce inner_html=theme></script>
                <link rel="stylesheet" href=format!("{assets}/style.css") />
                {in_head}
            </head>
            <body>{body}</body>
        </html>
    }
    .into_any()
}

pub fn app_page(head: Head, boot: Boot, route: &Route) -> AnyView {
    // A proxy has taken its prefix off the request, but the router goes by the address in the browser.
    provide_context(RequestUrl::new(&boot.base.url(&route.path())));
    let assets = &head.assets;
    let nonce = head.nonce.clone();
    let start = format!(
        "import init,{{hydrate}}from'{assets}/frontend.js';\
         globalThis.codumentorImport=url=>import(url);\
         await init({{module_or_path:'{assets}/frontend.wasm'}});hydrate()"
    );
    let reload = head.watch.as_ref().map(|options| {
        format!(
            "new WebSocket(`ws://${{location.hostname}}:{}/live_reload`).onmessage=()=>location.reload()",
            options.reload_port
        )
    });
    let in_head = view! {
        <link rel="modulepreload" href=format!("{assets}/frontend.js") />
        {head.watch.is_none().then(|| view! { <link rel="modulepreload" href=format!("{assets}/split.js") /> })}
        <link rel="preload" href=format!("{assets}/frontend.wasm") r#as="fetch" crossorigin="" />
        <script type="module" nonce=nonce.clone() inner_html=start></script>
        {reload.map(|script| view! { <script nonce=head.nonce.clone() inner_html=script></script> })}
    };
    let title = page_title(boot.snapshot.as_ref().map_or("", |snapshot| &snapshot.status.title));
    let json = serde_json::to_string(&boot).unwrap_or_default();
    let was_used = Arc::new(AtomicBool::new(false));
    provide_context(OnServer { rest: &REST, was_used: was_used.clone() });
    // A closure runs when its place in the page is written, which is after the app's.
    let rest_file = head.watch.is_none().then(|| format!("{assets}/split_rest.wasm"));
    let rest_mark = move || {
        let preload = |href: String| view! { <link rel="preload" href=href r#as="fetch" crossorigin="" /> };
        was_used.load(Relaxed).then(|| view! { <div id="rest" hidden>{rest_file.clone().map(preload)}</div> })
    };
    let body = view! {
        <App boot />
        <script nonce=nonce inner_html=SCROLL_TO_ANSWER></script>
        <p id="crashed" class="banner" role="alert" hidden>
            "The page hit an error. Nothing is lost: reload it."
        </p>
        <div id="boot" hidden data-boot=json></div>
        {rest_mark}
    };
    let in_head = in_head.into_any();
    page(head, title, in_head, body.into_any())
}

pub fn login_page(head: Head, form: LoginForm) -> AnyView {
    page(head, "Sign in · Codumentor".to_owned(), ().into_any(), view! { <Login form /> }.into_any())
}

/// For an address that someone has mistyped.
pub fn not_found_page(head: Head) -> AnyView {
    let body = view! {
        <main class="placeholder">
            <h1>"There is no page at this address"</h1>
            <a href=head.base.url("/")>"Go to your conversations"</a>
        </main>
    };
    page(head, page_title("Not found"), ().into_any(), body.into_any())
}
