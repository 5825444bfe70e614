//! The local folder. Its handle, and all that is done with it, are the Client Filesystem plugin's.

use super::Attachments;
use crate::api::ApiError;
use crate::browser::api::{self, Method};
use crate::browser::{self, extensions};
use crate::ui::chat::Chat;
use crate::ui::widgets::{icon, icon_button};
use icondata_lu as icons;
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::{CLIENT_FILESYSTEM, Empty, FolderParams};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// The plugin's module. The handle is kept under `key`.
    type Plugin;
    /// Gives the folder's name, or null if the user chose none.
    #[wasm_bindgen(method, catch)]
    async fn pick(this: &Plugin, key: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch)]
    async fn forget(this: &Plugin, key: &str) -> Result<JsValue, JsValue>;
}

/// Why this browser cannot attach a folder.
pub fn obstacle() -> Option<&'static str> {
    if !window().is_secure_context() {
        return Some("A local folder needs HTTPS or localhost.");
    }
    let picker = js_sys::Reflect::get(&window(), &"showDirectoryPicker".into());
    (!picker.is_ok_and(|picker| picker.is_function()))
        .then_some("A local folder needs Chrome, Edge or another Chromium browser.")
}

fn key(chat: Chat) -> String {
    browser::namespaced(&format!("folder:{}", chat.id()))
}

async fn plugin() -> Option<Plugin> {
    extensions::module(&extensions::ui_of(CLIENT_FILESYSTEM).await?).await.map(JsValue::unchecked_into)
}

async fn set_folder(path: &str, name: Option<String>) -> api::Result<()> {
    api::send::<Empty>(Method::PUT, path, &FolderParams { name }).await.map(drop)
}

pub fn attach(attachments: Attachments) {
    let (key, path) = (key(attachments.chat), attachments.chat.path("/folder"));
    crate::ui::settings::report(attachments.error, async move {
        let refused = || ApiError::invalid("The browser did not hand the folder over. Try again, or choose another.");
        match plugin().await.ok_or_else(refused)?.pick(&key).await.map_err(|_| refused())?.as_string() {
            Some(name) => set_folder(&path, Some(name)).await,
            None => Ok(()),
        }
    });
}

/// The plugin's element serves the agent's calls while it is in the page, and shows what it lacks.
#[component]
pub fn LocalFolder(name: String, attachments: Attachments) -> impl IntoView {
    let (chat, host) = (attachments.chat, NodeRef::<leptos::html::Span>::new());
    Effect::new(move || {
        let Some(host) = host.get() else { return };
        let properties =
            serde_json::json!({ "handleKey": key(chat), "url": browser::base().url(&chat.path("/folder")) });
        spawn_local(async move {
            plugin().await.and_then(|_| extensions::attach(&host, "x-local-folder", &properties));
        });
    });
    let detach = move || {
        let (key, path) = (key(chat), chat.path("/folder"));
        browser::focus_composer();
        chat.session.attempt(async move {
            set_folder(&path, None).await?;
            if let Some(plugin) = plugin().await {
                let _ = plugin.forget(&key).await;
            }
            Ok(())
        });
    };
    let is_working = move || chat.status.read().active_turn_id.is_some().to_string();
    view! {
        <li class="pill folder">
            {icon(icons::LuFolder)}
            <span class="name">{name.clone()}</span>
            <span data-working=is_working node_ref=host></span>
            {icon_button(icons::LuX, format!("Detach {name}"), detach)}
        </li>
    }
}
