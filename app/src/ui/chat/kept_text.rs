//! A field above the composer whose text is never lost. It outlasts a reload, and moves to the composer if the field's
//! reason goes away first, as when another tab answers.

use crate::browser::storage;
use crate::ui::draft;
use crate::ui::state::Chat;
use leptos::html::Textarea;
use leptos::prelude::*;

#[derive(Clone, Copy)]
pub struct KeptText {
    pub field: NodeRef<Textarea>,
    key: StoredValue<String>,
    /// What this tab has typed, and is not sending.
    typed: StoredValue<Option<String>>,
}

impl KeptText {
    pub fn new(chat: Chat, key: String) -> Self {
        let kept = Self { field: NodeRef::new(), key: StoredValue::new(key), typed: StoredValue::new(None) };
        Effect::new(move || {
            if let Some((field, text)) = kept.field.get().zip(kept.stored()) {
                field.set_value(&text);
                kept.typed.set_value(Some(text));
            }
        });
        on_cleanup(move || {
            let Some((text, key)) = kept.typed.try_get_value().flatten().zip(kept.key.try_get_value()) else { return };
            request_animation_frame(move || {
                // The field has gone, and not the user from the conversation.
                if !chat.status.is_disposed() {
                    storage::set(&key, "");
                    draft::add(&text);
                }
            });
        });
        kept
    }

    pub fn stored(self) -> Option<String> {
        storage::get(&self.key.try_get_value()?).filter(|text| !text.is_empty())
    }

    pub fn text(self) -> Option<String> {
        Some(self.field.try_get_untracked()??.value()).filter(|text| !text.trim().is_empty())
    }

    pub fn keep(self, text: Option<String>) {
        if let Some(key) = self.key.try_get_value() {
            storage::set(&key, text.as_deref().unwrap_or_default());
            self.typed.set_value(text);
        }
    }

    /// Lets go of the text while it is on its way, and takes it back if that fails.
    pub async fn sending(self, request: impl Future<Output = crate::error::Result<()>>) -> crate::error::Result<()> {
        let key = self.key.get_value();
        let typed = self.typed.try_update_value(Option::take).flatten();
        let outcome = request.await;
        if outcome.is_err() && !self.typed.is_disposed() {
            self.typed.set_value(typed);
            return outcome;
        }
        storage::set(&key, "");
        if let Some(text) = typed.filter(|_| outcome.is_err()) {
            draft::add(&text);
        }
        outcome
    }
}
