//! localStorage, which may be full or forbidden: then things are simply not remembered.

use leptos::prelude::window;

fn storage() -> Option<web_sys::Storage> {
    window().local_storage().ok()?
}

pub fn get(name: &str) -> Option<String> {
    storage()?.get_item(&super::namespaced(name)).ok()?
}

/// Nothing is kept of an empty value.
pub fn set(name: &str, value: &str) {
    set_raw(&super::namespaced(name), value);
}

pub fn set_raw(key: &str, value: &str) {
    let Some(storage) = storage() else { return };
    let _ = if value.is_empty() { storage.remove_item(key) } else { storage.set_item(key, value) };
}

pub fn get_json<T: serde::de::DeserializeOwned>(name: &str) -> Option<T> {
    super::from_json(&get(name)?)
}

pub fn set_json(name: &str, value: &impl serde::Serialize) {
    set(name, &serde_json::to_string(value).unwrap_or_default());
}

/// Nothing is kept of an empty list.
pub fn set_list(name: &str, list: &[impl serde::Serialize]) {
    if list.is_empty() { set(name, "") } else { set_json(name, &list) }
}
