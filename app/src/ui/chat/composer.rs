//! Where a message is written. The text stays, here and in storage, until the server has it.

use super::controls::{ModeSwitch, ModelPicker, Options};
use super::mentions;
use super::slash::{self, Commands};
use super::usage::UsageMeter;
use crate::browser::{self, storage};
use crate::error::Result;
use crate::ui::attachments::{AttachMenu, Attachments, DropZone, Pills};
use crate::ui::choices::Choices;
use crate::ui::rest::{self, Suggesting};
use crate::ui::state::{Chat, Plugins, SavedDrafts};
use crate::ui::widgets::{icon, problem};
use icondata_lu as icons;
use leptos::html::Textarea;
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::{Mode, TurnId, TurnParams, limits};

#[derive(Clone, Copy)]
struct Draft {
    chat: Chat,
    /// Not bound to a signal, which would wipe what was typed before hydration.
    field: NodeRef<Textarea>,
    attachments: Attachments,
    /// The text as this tab last saved it.
    saved: StoredValue<String>,
    /// What the field held each time that Enter was pressed while a message was on its way.
    pressed: StoredValue<Vec<String>>,
    /// Whether it was typed in this tab, and is not just a copy of another's.
    is_typed: StoredValue<bool>,
    error: RwSignal<Option<String>>,
}

impl Draft {
    fn drafts(self) -> SavedDrafts {
        SavedDrafts::of(&self.chat.id())
    }

    fn text(self) -> String {
        self.field.get_untracked().map(|field| field.value()).unwrap_or_default()
    }

    fn save(self) {
        let text = self.text();
        self.drafts().replace(&self.saved.read_value(), &text);
        self.saved.set_value(text);
    }

    fn restore(self) {
        let Some(field) = self.field.get_untracked() else { return };
        let newest = self.drafts().newest();
        field.set_value(&format!("{newest}{}", field.value()));
        self.saved.set_value(newest);
        self.save();
        browser::focus_composer();
        let leave = move || {
            let Some(own) = self.saved.try_get_value() else { return };
            if self.is_typed.get_value() || self.drafts().has(&own) {
                self.drafts().put_first(&own);
            }
        };
        let listener = window_event_listener_untyped("pagehide", move |_| leave());
        on_cleanup(move || {
            leave();
            listener.remove();
        });
    }

    fn send(self) {
        if self.chat.is_sending.get_untracked() {
            self.pressed.write_value().push(self.text());
        } else {
            self.send_text(self.text());
        }
    }

    /// Goes on with what was typed and entered while `sent` was on its way.
    fn send_next(self, sent: &str) {
        let Some(pressed) = self.pressed.try_update_value(std::mem::take) else { return };
        let now = self.text();
        let rests = pressed.iter().filter_map(|text| text.strip_prefix(sent));
        let mut rests = rests.filter(|rest| !rest.trim().is_empty() && now.starts_with(rest)).map(str::to_owned);
        if let Some(next) = rests.next() {
            self.pressed.set_value(rests.collect());
            self.send_text(next);
        }
    }

    fn send_text(self, text: String) {
        let ids = self.attachments.ids();
        if text.trim().is_empty() && ids.as_ref().is_some_and(Vec::is_empty) {
            return;
        }
        if let Some(refusal) = limits::oversized_message(&text) {
            return self.error.set(Some(refusal));
        }
        let Some(attachments) = ids else {
            return self.error.set(Some("A file is still uploading. Send when it is there.".to_owned()));
        };
        self.error.set(None);
        self.chat.is_sending.set(true);
        spawn_local(async move {
            let outcome = self.deliver(TurnParams { text: text.clone(), attachments, ..TurnParams::default() }).await;
            self.chat.is_sending.set(false);
            match outcome {
                Ok(()) => self.send_next(&text),
                Err(error) => {
                    self.pressed.set_value(Vec::new());
                    self.error.set(Some(error.message));
                }
            }
        });
    }

    async fn deliver(self, mut params: TurnParams) -> Result<()> {
        let drafts = self.drafts();
        let attempt = format!("draft:{}:attempt", self.chat.id());
        // The same message keeps its key, across a reload too, in case only the answer was lost.
        let fingerprint = format!("{:x}-", fingerprint(&params));
        let key = storage::get(&attempt)
            .filter(|key| key.starts_with(&fingerprint))
            .unwrap_or_else(|| fingerprint + &browser::unique_key());
        storage::set(&attempt, &key);
        params.idempotency_key = Some(key);
        let forget_sent = self.attachments.forgetting(params.attachments.clone());
        let question =
            self.chat.status.try_read_untracked().and_then(|status| status.pending_questions.first().cloned());
        let is_plain = params.attachments.is_empty() && !params.text.starts_with('/');
        if let Some(question) = question.filter(|_| is_plain) {
            self.chat.api().reply(&question.question_id, params.text.clone()).await?;
        } else if let Some(message) = slash::run_in_page(self.chat, params.clone()).await? {
            self.chat.send(&message).await?;
            forget_sent();
        }
        storage::set(&attempt, "");
        // Whatever was typed meanwhile stays.
        let field = self.field.try_get_untracked().flatten();
        let now = field.as_ref().map(|field| field.value()).unwrap_or_else(|| drafts.newest());
        let rest = now.strip_prefix(&params.text).unwrap_or(&now);
        if let Some(field) = field {
            field.set_value(rest);
        }
        drafts.replace(&now, rest);
        self.saved.set_value(rest.to_owned());
        Ok(())
    }
}

fn fingerprint(params: &TurnParams) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(serde_json::to_string(params).unwrap_or_default())
}

pub fn suggest(chat: Chat, Suggesting { choices, field, commands }: Suggesting) {
    // The conversation may have been left while the code for this was on its way.
    if !commands.is_disposed() && !(Commands { chat, known: commands }).suggest(choices, field) {
        mentions::suggest(chat, choices, field);
    }
}

#[component]
pub fn Composer() -> impl IntoView {
    let chat = Chat::get();
    let plugins = Plugins::get();
    let error = RwSignal::new(None);
    let choices = Choices::new("mentions");
    let commands = StoredValue::new(None);
    let attachments = Attachments::new(chat, error);
    let draft = Draft {
        chat,
        attachments,
        field: NodeRef::new(),
        pressed: StoredValue::default(),
        saved: StoredValue::default(),
        is_typed: StoredValue::new(false),
        error,
    };
    let on_input = move |_| {
        draft.is_typed.set_value(true);
        draft.save();
        rest::soon(move |rest| (rest.suggest)(chat, Suggesting { choices, field: draft.field, commands }));
    };
    Effect::new(move |_| draft.field.get().map(|_| draft.restore()));
    let running = Memo::new(move |_| chat.status.read().active_turn_id.clone());
    let placeholder = move || match (running.read().is_some(), chat.status.read().mode) {
        (true, _) if !chat.status.read().pending_questions.is_empty() => "Answer the question",
        (true, _) => "Add a message to the queue",
        (false, Mode::Ask) => "Ask about the code",
        (false, Mode::Plan) => "Say what to plan",
        (false, Mode::Work) => "Ask about the code, or say what to change",
    };
    let on_key = move |event: web_sys::KeyboardEvent| {
        if !mentions::take_key(choices, &event, move || draft.send()) && browser::sends_text(&event) {
            event.prevent_default();
            draft.send();
        }
    };
    let stop = move |turn_id: TurnId| {
        view! {
            <button
                type="button"
                class="stop"
                aria-label="Stop"
                title="Stop"
                on:click=move |_| chat.cancel(turn_id.clone())
            >
                {icon(icons::LuSquare)}
            </button>
        }
    };
    view! {
        {problem(draft.error)}
        <DropZone attachments />
        <Pills attachments />
        <div class="composer">
            {choices.view("Suggestions")}
            <textarea
                id="message"
                aria-label="Message"
                rows="1"
                placeholder=placeholder
                node_ref=draft.field
                aria-controls="mentions"
                aria-activedescendant=move || choices.active_id()
                on:keydown=on_key
                on:input=on_input
                on:paste=move |event| attachments.paste(&event)
                on:blur=move |_| choices.set(Vec::new())
            ></textarea>
            <div class="composer-bar">
                {move || plugins.can_attach.get().then(|| view! { <AttachMenu attachments /> })}
                <ModeSwitch />
                <Options />
                <div class="pickers"><ModelPicker /></div>
                <UsageMeter />
                {move || running.get().map(stop)}
                <button
                    type="button"
                    class="send"
                    aria-label="Send"
                    title="Send (Enter)"
                    aria-busy=move || chat.is_sending.get().to_string()
                    on:click=move |_| draft.send()
                >
                    {icon(icons::LuArrowUp)}
                </button>
            </div>
        </div>
    }
}
