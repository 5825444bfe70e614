//! The local folder. Its handle, and all that is done with it, are the Client Filesystem plugin's.

use super::Attachments;
use crate::browser;
use crate::error::ApiError;
use crate::ui::bundles;
use crate::ui::state::{Chat, report};
use crate::ui::widgets::{icon, icon_button};
use icondata_lu as icons;
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::CLIENT_FILESYSTEM;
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
    bundles::module(&bundles::ui_of(CLIENT_FILESYSTEM).await?).await.map(JsValue::unchecked_into)
}

pub fn attach(attachments: Attachments) {
    let key = key(attachments.chat);
    let conversation = attachments.chat.api();
    report(attachments.error, async move {
        let refused = || ApiError::invalid("The browser did not hand the folder over. Try again, or choose another.");
        let plugin = plugin().await.ok_or_else(refused)?;
        let picked = plugin.pick(&key).await.map_err(|_| refused())?;
        match picked.as_string() {
            Some(name) => conversation.set_folder(Some(name)).await,
            None => Ok(()),
        }
    });
}

/// The plugin's element serves the agent's calls while it is in the page, and shows what it lacks.
#[component]
pub fn LocalFolder(name: String, attachments: Attachments) -> impl IntoView {
    let chat = attachments.chat;
    let host = NodeRef::<leptos::html::Span>::new();
    Effect::new(move || {
        let Some(host) = host.get() else { return };
        let properties =
            serde_json::json!({ "handleKey": key(chat), "url": browser::base().url(&chat.api().path("/folder")) });
        spawn_local(async move {
            plugin().await.and_then(|_| bundles::attach(&host, "x-local-folder", &properties));
        });
    });
    let detach = move || {
        let key = key(chat);
        let conversation = chat.api();
        browser::focus_composer();
        chat.notices.attempt(async move {
            conversation.set_folder(None).await?;
            if let Some(plugin) = plugin().await {
                let _ = plugin.forget(&key).await;
            }
            Ok(())
        });
    };
    let compare_again = move |_: web_sys::Event| chat.files_changed.notify();
    let is_working = move || chat.status.read().active_turn_id.is_some().to_string();
    view! {
        <li class="pill folder">
            {icon(icons::LuFolder)}
            <span class="name">{name.clone()}</span>
            <span data-working=is_working node_ref=host on:serving=compare_again></span>
            {icon_button(icons::LuX, format!("Detach {name}"), detach)}
        </li>
    }
}
