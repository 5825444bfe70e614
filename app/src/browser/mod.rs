//! Glue to the browser. Nothing here may be called while rendering, since the server renders too.

pub mod clipboard;
pub mod http;
pub mod network;
pub mod storage;
pub mod tabs;
pub mod words;

use leptos::prelude::{document, window};
use protocol::BasePath;
use std::cell::RefCell;
use wasm_bindgen::prelude::*;
use web_sys::Element;

#[derive(Default)]
struct Page {
    base: BasePath,
    /// Keeps one server's and one user's storage from another's on the same origin.
    namespace: String,
}

thread_local!(static PAGE: RefCell<Page> = RefCell::default());

pub fn init(base: BasePath, namespace: String) {
    PAGE.set(Page { base, namespace });
    tabs::join();
}

pub fn base() -> BasePath {
    PAGE.with_borrow(|page| page.base.clone())
}

pub fn namespaced(name: &str) -> String {
    PAGE.with_borrow(|page| format!("{}:{name}", page.namespace))
}

/// By way of a `Value`, as events are read, so that the page carries one reader of each type.
pub fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_value(serde_json::from_str(text).ok()?).ok()
}

pub fn now() -> i64 {
    js_sys::Date::now() as i64
}

pub async fn sleep(millis: u32) {
    gloo_timers::future::TimeoutFuture::new(millis).await;
}

/// Not `crypto.randomUUID`, which plain HTTP lacks. These only need to differ.
pub fn unique_key() -> String {
    format!("{:x}-{:x}", now(), (js_sys::Math::random() * 9e15) as u64)
}

/// The address in the bar, without the base path.
pub fn current_path() -> String {
    let location = window().location();
    let path = location.pathname().unwrap_or_default();
    format!("{}{}", base().strip(&path).unwrap_or("/"), location.search().unwrap_or_default())
}

pub fn absolute_url(path: &str) -> String {
    window().location().origin().unwrap_or_default() + &base().url(path)
}

pub fn reload() {
    let _ = window().location().reload();
}

pub fn is_attended() -> bool {
    !document().hidden() && document().has_focus().unwrap_or(true)
}

pub fn select_all(root: &Element, selector: &str) -> Vec<Element> {
    let Ok(found) = root.query_selector_all(selector) else { return Vec::new() };
    (0..found.length()).filter_map(|index| found.item(index)?.dyn_into().ok()).collect()
}

pub fn select(selector: &str) -> Option<web_sys::HtmlElement> {
    document().query_selector(selector).ok()??.dyn_into().ok()
}

pub fn focus(selector: &str) {
    if let Some(element) = select(selector) {
        let _ = element.focus();
    }
}

pub fn has_lost_focus() -> bool {
    document().active_element().is_none_or(|element| element.tag_name() == "BODY")
}

/// Once the page has been drawn again, gives the focus to an element if its holder has gone.
pub fn rescue_focus(selector: impl Into<String>) {
    let selector = selector.into();
    leptos::prelude::request_animation_frame(move || {
        if has_lost_focus() {
            focus(&selector);
        }
    });
}

/// On a phone, focus would raise the keyboard over the transcript.
pub fn focus_composer() {
    if window().inner_width().ok().and_then(|width| width.as_f64()) > Some(800.0) {
        focus("#message");
    }
}

/// Whether the user has a finger and no mouse, and so most likely no Shift key.
pub fn is_touched() -> bool {
    window().match_media("(pointer: coarse)").ok().flatten().is_some_and(|query| query.matches())
}

/// Scrolls no further than it takes to show the element.
pub fn reveal(element: &Element) {
    let options = web_sys::ScrollIntoViewOptions::new();
    options.set_block(web_sys::ScrollLogicalPosition::Nearest);
    element.scroll_into_view_with_scroll_into_view_options(&options);
}

/// Whether the element can be seen from its left to its right, at some height.
pub fn is_uncovered(element: &Element) -> bool {
    let place = element.get_bounding_client_rect();
    let shows_at = |across: f64, down: f64| {
        let x = place.left() + place.width() * across;
        let y = place.top() + place.height() * down;
        element.contains(document().element_from_point(x as f32, y as f32).as_deref())
    };
    let shares = [0.1, 0.5, 0.9];
    shares.into_iter().any(|down| shares.into_iter().all(|across| shows_at(across, down)))
}

pub fn files_of(list: Option<web_sys::FileList>) -> Vec<web_sys::File> {
    list.iter().flat_map(|list| (0..list.length()).filter_map(|index| list.get(index))).collect()
}

pub async fn bytes_of(blob: &web_sys::Blob) -> Option<Vec<u8>> {
    Some(js_sys::Uint8Array::new(&wasm_bindgen_futures::JsFuture::from(blob.array_buffer()).await.ok()?).to_vec())
}

/// The nearest element, from an event's target up, that matches.
pub fn closest(event: &web_sys::Event, selector: &str) -> Option<Element> {
    event.target()?.dyn_into::<Element>().ok()?.closest(selector).ok()?
}

/// Whether a key belongs to an input method. Safari ends the composition first, and then sends 229.
pub fn is_composing(event: &web_sys::KeyboardEvent) -> bool {
    event.is_composing() || event.key_code() == 229
}

pub fn is_enter(event: &web_sys::KeyboardEvent) -> bool {
    event.key() == "Enter" && !event.shift_key() && !is_composing(event)
}

/// A phone's keyboard has no other way to make a new line.
pub fn sends_text(event: &web_sys::KeyboardEvent) -> bool {
    is_enter(event) && (!is_touched() || event.ctrl_key() || event.meta_key())
}

/// A key handler for a group of fields, in any of which Enter does what its button does.
pub fn on_enter(submit: impl Fn()) -> impl Fn(web_sys::KeyboardEvent) {
    move |event| {
        if is_enter(&event) && !event.repeat() && closest(&event, "input").is_some() {
            submit();
        }
    }
}

/// `None` where the browser has no notifications, as on plain HTTP.
pub fn notification_permission() -> Option<web_sys::NotificationPermission> {
    let exists =
        window().is_secure_context() && js_sys::Reflect::has(&window(), &"Notification".into()).unwrap_or(false);
    exists.then(web_sys::Notification::permission)
}

pub fn notify(title: &str, body: &str, tag: &str) {
    if notification_permission() != Some(web_sys::NotificationPermission::Granted) {
        return;
    }
    let options = web_sys::NotificationOptions::new();
    options.set_body(body);
    // One tag, so that ten tabs of a conversation make one notification.
    options.set_tag(tag);
    if let Ok(notification) = web_sys::Notification::new_with_options(title, &options) {
        notification.set_onclick(Some(Closure::once_into_js(|| window().focus()).unchecked_ref()));
    }
}

pub async fn read_file(file: &web_sys::File) -> Option<String> {
    let bytes = bytes_of(file).await?;
    let label = if bytes.starts_with(b"\xff\xfe") {
        "utf-16le"
    } else if bytes.starts_with(b"\xfe\xff") {
        "utf-16be"
    } else {
        "utf-8"
    };
    web_sys::TextDecoder::new_with_label(label).ok()?.decode_with_u8_array(&bytes).ok()
}

pub fn download(name: &str, text: &str) {
    if let Ok(link) = document().create_element("a").map(Element::unchecked_into::<web_sys::HtmlAnchorElement>) {
        link.set_href(&format!("data:application/octet-stream,{}", protocol::encode(text)));
        link.set_download(name);
        link.click();
    }
}

/// In such a window the pane covers the conversation. style/pane.css has the same width.
pub fn is_narrow() -> bool {
    window().inner_width().ok().and_then(|width| width.as_f64()) <= Some(1100.0)
}
