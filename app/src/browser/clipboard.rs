//! Copying, on plain HTTP too.

use leptos::prelude::{document, window};
use wasm_bindgen::JsCast;
use web_sys::{HtmlDocument, HtmlElement, HtmlTextAreaElement};

/// Says whether it worked.
pub async fn copy(text: &str) -> bool {
    if window().is_secure_context()
        && wasm_bindgen_futures::JsFuture::from(window().navigator().clipboard().write_text(text)).await.is_ok()
    {
        return true;
    }
    copy_by_selection(text).unwrap_or(false)
}

fn copy_by_selection(text: &str) -> Option<bool> {
    let focused = document().active_element();
    let field = document().create_element("textarea").ok()?.unchecked_into::<HtmlTextAreaElement>();
    field.set_value(text);
    field.set_class_name("visually-hidden");
    // Outside an open dialog nothing can be selected.
    super::select("dialog[open]").or(document().body())?.append_child(&field).ok()?;
    field.select();
    let copied = document().unchecked_into::<HtmlDocument>().exec_command("copy").ok();
    field.remove();
    if let Some(element) = focused {
        let _ = element.unchecked_into::<HtmlElement>().focus();
    }
    copied
}
