//! What the whole page listens for, for as long as it is open.

use super::palette::Commands;
use crate::browser::{self, tabs};
use crate::ui::rest;
use crate::ui::state::{Address, RuleBook};
use crate::ui::widgets::close_menu;
use leptos::ev;
use leptos::prelude::*;
use wasm_bindgen::prelude::{Closure, JsCast};

pub fn start() {
    let commands = Commands::get();
    let address = Address::get();
    let rule_book = RuleBook::get();
    window_event_listener(ev::keydown, move |event| {
        if event.key() == "Escape" {
            close_menu(true);
        }
        commands.on_shortcut(&event);
    });
    window_event_listener(ev::storage, move |event| {
        if event.key().is_some_and(|key| key.ends_with(":permissions")) {
            rule_book.adopt_stored_copy();
        }
    });
    window_event_listener(ev::pointerdown, |event| {
        tabs::claim();
        if browser::closest(&event, "details.menu[open]").is_none() {
            close_menu(false);
        }
    });
    // The page's own links go through `Address`. The router would take over any other under the base path too, such as
    // a plugin's to one of its files. This hears of a click before the router does, which listens on the window.
    let leave_to_browser = Closure::<dyn Fn(web_sys::Event)>::new(|event: web_sys::Event| {
        for target in event.composed_path() {
            if let Some(link) = target.dyn_ref::<web_sys::HtmlAnchorElement>()
                && !link.rel().contains("external")
            {
                link.set_rel(&format!("{} external", link.rel()));
            }
        }
    });
    let _ = document().add_event_listener_with_callback("click", leave_to_browser.into_js_value().unchecked_ref());
    ignore_second_clicks();
    fetch_the_rest_when_the_user_stirs();
    window_event_listener(ev::focus, |_| tabs::claim());
    window_event_listener(ev::popstate, move |_| address.note_return());
    if !rule_book.adopt_stored_copy() {
        rule_book.accept(rule_book.permissions.get_untracked());
    }
    if let Some(root) = document().document_element() {
        let _ = root.set_attribute("data-hydrated", "");
    }
}

/// A pointer moves well before it clicks, and a message is typed well before its answer comes.
fn fetch_the_rest_when_the_user_stirs() {
    let has_asked = StoredValue::new(false);
    for kind in ["pointermove", "pointerdown", "keydown", "input"] {
        window_event_listener_untyped(kind, move |_| {
            if !std::mem::replace(&mut *has_asked.write_value(), true) {
                // Whatever needs it tries again, and says why it cannot be had.
                rest::soon(|_| ());
            }
        });
    }
}

/// A double click acts once. Its second click would act again, or on the button that has moved under it.
fn ignore_second_clicks() {
    let screen = Closure::<dyn Fn(web_sys::MouseEvent)>::new(|event: web_sys::MouseEvent| {
        if event.detail() > 1 && browser::closest(&event, "button, a").is_some() {
            event.prevent_default();
            event.stop_immediate_propagation();
        }
    });
    let _ = window().add_event_listener_with_callback_and_bool("click", screen.into_js_value().unchecked_ref(), true);
}
