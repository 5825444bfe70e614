//! Plugins' custom elements. Neither the list of plugins nor any bundle is fetched before it is needed.

use crate::api;
use crate::browser;

use futures::future::{FutureExt, LocalBoxFuture, Shared};
use leptos::prelude::{document, window};
use protocol::{Extension, ExtensionUi};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use wasm_bindgen::prelude::*;
use web_sys::Element;

type List = Option<Rc<Vec<Extension>>>;

thread_local!(static LIST: RefCell<Option<Shared<LocalBoxFuture<'static, List>>>> = RefCell::default());

#[wasm_bindgen]
extern "C" {
    /// `import()`, which the page's start script lends.
    #[wasm_bindgen(js_name = codumentorImport, catch)]
    async fn import(url: &str) -> Result<JsValue, JsValue>;
}

pub fn forget_list() {
    LIST.take();
}

/// The UI of each plugin that may be loaded, by its id.
async fn usable() -> Vec<(String, ExtensionUi)> {
    let fetch =
        || async { api::extensions::list().await.ok().map(|list| Rc::new(list.extensions)) }.boxed_local().shared();
    let Some(list) = LIST.with_borrow_mut(|list| list.get_or_insert_with(fetch).clone()).await else {
        forget_list();
        return Vec::new();
    };
    let is_ours = |ui: &ExtensionUi| ui.is_compatible() && ui.bundle_url.starts_with("/ui/extensions/plugins/");
    list.iter()
        .filter(|extension| extension.ui_enabled)
        .filter_map(|extension| Some((extension.plugin_id.clone(), extension.ui.clone().filter(is_ours)?)))
        .collect()
}

pub async fn ui_of(plugin_id: &str) -> Option<ExtensionUi> {
    usable().await.into_iter().find(|(id, _)| id == plugin_id).map(|(_, ui)| ui)
}

/// The UI that renders a language's fenced blocks, and its element.
pub async fn renderer(language: &str) -> Option<(ExtensionUi, String)> {
    usable().await.into_iter().find_map(|(_, ui)| {
        let renderer =
            ui.markdown_renderers.iter().find(|renderer| renderer.language.eq_ignore_ascii_case(language))?;
        let element = renderer.element.clone();
        Some((ui, element))
    })
}

pub async fn module(ui: &ExtensionUi) -> Option<JsValue> {
    let failed = |error: &JsValue| {
        web_sys::console::warn_2(&format!("The plugin bundle {} did not load:", ui.bundle_url).into(), error)
    };
    import(&browser::base().url(&ui.bundle_url)).await.inspect_err(failed).ok()
}

/// Makes an element of a loaded bundle, gives it the fields of `properties`, and only then adds it
/// to `host`. `None`, with nothing added, if it is not defined or throws.
pub fn attach(host: &Element, name: &str, properties: &serde_json::Value) -> Option<Element> {
    if window().custom_elements().get(name).is_undefined() {
        web_sys::console::warn_1(&format!("No plugin bundle defines <{name}>").into());
        return None;
    }
    // What an element's own callbacks throw goes to the window, and not to the caller.
    let has_thrown = Rc::new(Cell::new(false));
    let noted = has_thrown.clone();
    let listener = leptos::prelude::window_event_listener_untyped("error", move |_| noted.set(true));
    let make = || {
        let element = document().create_element(name).ok()?;
        let values = js_sys::JSON::parse(&properties.to_string()).ok()?;
        for key in properties.as_object()?.keys().map(JsValue::from) {
            js_sys::Reflect::set(&element, &key, &js_sys::Reflect::get(&values, &key).ok()?).ok()?;
        }
        host.append_child(&element).ok().map(|_| element)
    };
    let element = make();
    listener.remove();
    if has_thrown.get() {
        element?.remove();
        return None;
    }
    element
}

/// Has a plugin draw a code block or a formula in place of its source. False if none does.
pub async fn render_block(code: &Element, language: &str, source: &str) -> bool {
    let Some((ui, name)) = renderer(language).await else { return false };
    let properties = serde_json::json!({
        "source": source.strip_suffix('\n').unwrap_or(source),
        "language": language,
        "inline": code.closest(".inline").is_ok_and(|host| host.is_some()),
    });
    let code = code.clone();
    // Not awaited, so that a bundle which hangs holds up no other block.
    wasm_bindgen_futures::spawn_local(async move {
        if module(&ui).await.is_some()
            && let Ok(Some(host)) = code.closest(".code, .math")
            && attach(&host, &name, &properties).is_some()
        {
            let _ = host.class_list().add_1("rendered");
        }
    });
    true
}
