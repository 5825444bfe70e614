//! The dialog's focus and keys. A key answers only a dialog that the user can see, and has had time to.

use super::answerer::Answerer;
use crate::browser::{self, is_composing, is_enter};
use crate::ui::draft;
use crate::ui::state::Chat;
use leptos::html::Section;
use leptos::prelude::*;
use protocol::{Decision, Millis};
use web_sys::{KeyboardEvent, MouseEvent};

/// A key this soon after the dialog appears was meant for something else.
const GUARD_MILLIS: Millis = 500;

const SCROLLING_KEYS: [&str; 6] = ["ArrowDown", "ArrowUp", "PageDown", "PageUp", "End", "Home"];

#[derive(Clone, Copy)]
pub struct Keys {
    pub dialog: NodeRef<Section>,
    pub is_making_rule: RwSignal<bool>,
    answerer: Answerer,
    shown_at: StoredValue<Millis>,
}

impl Keys {
    pub fn new(answerer: Answerer) -> Self {
        let keys = Self {
            dialog: NodeRef::new(),
            is_making_rule: RwSignal::new(false),
            answerer,
            shown_at: StoredValue::new(Millis::MAX),
        };
        let chat = Chat::get();
        // Once, when the composer has let go of the message that led here.
        Effect::new(move |is_done: Option<bool>| {
            if is_done == Some(true) {
                return true;
            }
            if keys.dialog.get().is_none() {
                return false;
            }
            keys.shown_at.set_value(browser::now());
            if chat.is_sending.get() {
                return false;
            }
            // After the composer has had its draft back.
            set_timeout(move || keys.take_focus_if_free(), std::time::Duration::ZERO);
            true
        });
        // The key that closes the pane over the dialog may be pressed once too often.
        Effect::new(move |had_pane: Option<bool>| {
            let has_pane = chat.address.pane.read().is_some();
            if had_pane == Some(true) && !has_pane {
                keys.shown_at.set_value(browser::now());
            }
            has_pane
        });
        keys
    }

    fn take_focus_if_free(self) {
        let in_use = "dialog[open], input:focus, textarea:focus:not(#message), .pane:focus-within";
        if !draft::has_text() && browser::select(in_use).is_none() && self.is_in_view() {
            self.focus();
        }
    }

    fn focus(self) {
        if let Some(dialog) = self.dialog.try_get_untracked().flatten() {
            let _ = dialog.focus();
        }
    }

    /// The code pane covers it in a narrow window, and the drawer does on a phone.
    fn is_in_view(self) -> bool {
        self.dialog.try_get_untracked().flatten().is_some_and(|dialog| browser::is_uncovered(&dialog))
    }

    pub fn leave_form(self) {
        self.focus();
        self.is_making_rule.set(false);
    }

    pub fn pressed(self, event: &KeyboardEvent) {
        let key = event.key();
        let is_on_body = event_target::<web_sys::Element>(event).class_name() == "approval-body";
        let is_on_dialog = is_on_body || event.target() == event.current_target();
        let is_character = key.chars().count() == 1 && !event.ctrl_key() && !event.meta_key();
        if is_on_dialog && (is_character || is_composing(event)) {
            // The start of a message, whose Enter must not land here.
            return browser::focus("#message");
        }
        if is_on_dialog && SCROLLING_KEYS.contains(&key.as_str()) {
            // The browser scrolls what has the focus once this returns.
            return browser::focus(".approval-body");
        }
        let is_fresh = browser::now() - self.shown_at.get_value() < GUARD_MILLIS;
        if is_fresh || event.repeat() || is_composing(event) || !self.is_in_view() {
            return;
        }
        let decision = match key.as_str() {
            "Escape" if self.is_making_rule.get_untracked() => return self.leave_form(),
            "Escape" => Decision::Deny,
            _ if is_enter(event) && is_on_dialog => Decision::AllowOnce,
            _ if is_enter(event) && browser::closest(event, ".note").is_some() => Decision::Deny,
            _ => return,
        };
        event.prevent_default();
        self.answerer.answer(decision, None);
    }

    pub fn screen_click(self, event: &MouseEvent) {
        // Enter or Space on a button counts no clicks, and reaches one that is covered.
        if event.detail() == 0 && !self.is_in_view() {
            event.stop_propagation();
        }
    }
}
