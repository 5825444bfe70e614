//! Connecting a model, on the first page and in Settings.

use super::effort_and_price::EffortAndPrice;
use super::local_model::LocalModel;
use crate::api;
use crate::browser;
use crate::error::Result;
use crate::ui::state::{Models, report};
use crate::ui::widgets::{compact, problem};
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::*;

#[derive(Clone, Copy)]
pub struct Form {
    pub params: RwSignal<ModelParams>,
    offered: RwSignal<Vec<String>>,
    /// What is under way, or what last went well.
    note: RwSignal<Option<String>>,
    pub error: RwSignal<Option<String>>,
    /// Only a part of the price is filled in.
    pub is_price_partial: RwSignal<bool>,
    /// Counts requests: only the latest sets the note and the error.
    asked: StoredValue<u32>,
}

impl Form {
    /// Runs a request with the form as it is. Its answer is dropped if the address has changed since.
    fn ask<Answer, Request: Future<Output = Result<Answer>> + 'static>(
        self,
        request: fn(ModelParams) -> Request,
        note: &str,
        answered: impl FnOnce(Answer) -> Option<String> + 'static,
    ) {
        let params = self.params.get_untracked();
        self.note.set(Some(note.to_owned()));
        self.error.set(None);
        *self.asked.write_value() += 1;
        let own = self.asked.get_value();
        spawn_local(async move {
            let answer = request(params.clone()).await;
            let is_same_server = |now: &ModelParams| now.base_url == params.base_url && now.api_key == params.api_key;
            if self.params.try_with_untracked(is_same_server) != Some(true) {
                return;
            }
            let error = answer.as_ref().err().map(|error| error.message.clone());
            let note = answer.ok().and_then(answered);
            if self.asked.get_value() == own {
                self.error.set(error);
                self.note.set(note);
            }
        });
    }

    fn list_models(self) {
        self.ask(api::models::offered, "Asking the server for its models…", move |OfferedModels { names }| {
            if let [only] = &names[..]
                && self.params.read_untracked().name.is_empty()
            {
                self.params.update(|params| params.name.clone_from(only));
            }
            let note =
                names.is_empty().then(|| "The server lists no models. Load one there, or type its name.".to_owned());
            self.offered.set(names);
            note
        });
    }

    fn test(self) {
        self.ask(api::models::test, "Waiting for the model…", |test: ConnectionTest| {
            let window =
                test.context_window.map(|tokens| format!(" Its context window is {} tokens.", compact(tokens)));
            Some(format!(
                "The connection works: the model answered in {} ms, with a tool call.{}",
                test.millis,
                window.unwrap_or_default()
            ))
        });
    }

    pub fn field(
        self,
        label: &'static str,
        kind: &'static str,
        placeholder: &'static str,
        get: fn(&ModelParams) -> String,
        set: fn(&mut ModelParams, String),
    ) -> impl IntoView {
        let value = Memo::new(move |_| self.params.with(get));
        view! {
            <label class="field">
                <span>{label}</span>
                <input
                    type=kind
                    placeholder=placeholder
                    spellcheck="false"
                    autocomplete="off"
                    prop:value=value
                    on:input=move |event| self.params.update(|params| set(params, event_target_value(&event)))
                />
            </label>
        }
    }
}

/// The server never sends a saved key to another address than it was saved for.
#[derive(Clone, Copy, PartialEq)]
enum SavedKey {
    None,
    Kept,
    ForOtherAddress,
}

fn without_query(address: &str) -> &str {
    address.trim().split('?').next().unwrap_or_default().trim_end_matches('/')
}

impl SavedKey {
    fn of(its_address: Option<&str>, params: &ModelParams) -> Self {
        match its_address {
            None => Self::None,
            Some(address) if without_query(address) == without_query(&params.base_url) => Self::Kept,
            Some(_) => Self::ForOtherAddress,
        }
    }

    fn hint(self) -> &'static str {
        match self {
            Self::None => "Kept on the server, for the owner alone, and never sent back to a page.",
            Self::Kept => "A key is saved. Leave this empty to keep it.",
            Self::ForOtherAddress => "The saved key is for the old address. Type the key for this one.",
        }
    }
}

#[component]
pub fn ModelForm(editing: Option<ModelInfo>, #[prop(into)] on_done: Callback<()>) -> impl IntoView {
    let models = Models::get();
    let is_of =
        |preset: &Preset, model: &ModelInfo| preset.provider == model.provider && preset.base_url == model.base_url;
    let chosen = RwSignal::new(
        editing
            .as_ref()
            .map(|model| PRESETS.iter().position(|preset| is_of(preset, model)).unwrap_or(PRESETS.len() - 1)),
    );
    let with_saved_key = editing.as_ref().filter(|model| model.has_key && model.api_key_env.is_none());
    let address_of_key = with_saved_key.map(|model| model.base_url.clone());
    let params = editing.map_or_else(ModelParams::default, |model| {
        let ModelInfo { id, provider, base_url, name, context_window, api_key_env, effort, price, .. } = model;
        ModelParams {
            id: Some(id),
            provider,
            base_url,
            name,
            api_key: None,
            api_key_env,
            context_window,
            effort,
            price,
        }
    });
    let form = Form {
        params: RwSignal::new(params),
        offered: RwSignal::default(),
        note: RwSignal::default(),
        error: RwSignal::default(),
        is_price_partial: RwSignal::default(),
        asked: StoredValue::new(0),
    };
    let saved_key = Memo::new(move |_| SavedKey::of(address_of_key.as_deref(), &form.params.read()));
    let would_lose_key = move || {
        let params = form.params.read();
        let has_other = params.api_key_env.is_some() || params.api_key.iter().any(|key| !key.trim().is_empty());
        saved_key.get() == SavedKey::ForOtherAddress && !has_other && !params.provider.is_local()
    };
    let found_key = move |preset: &Preset| {
        preset.key_env.filter(|name| models.list.read_untracked().env_keys.iter().any(|set| set == name))
    };
    let preset = move |(position, preset): (usize, &'static Preset)| {
        let choose = move |_| {
            if chosen.get_untracked() == Some(position) && form.error.read_untracked().is_none() {
                return;
            }
            let name = if preset.provider.is_local() { DEFAULT_LOCAL_MODEL } else { "" }.to_owned();
            let id = form.params.get_untracked().id;
            let api_key_env = found_key(preset).map(str::to_owned);
            form.params.set(ModelParams {
                id,
                provider: preset.provider.clone(),
                base_url: preset.base_url.to_owned(),
                name,
                api_key_env,
                ..ModelParams::default()
            });
            form.offered.set(Vec::new());
            form.note.set(None);
            form.error.set(None);
            chosen.set(Some(position));
            if !preset.base_url.is_empty() && preset.key_env == found_key(preset) {
                form.list_models();
            }
        };
        let detail = match preset.key_env {
            _ if preset.provider.is_local() => "No account needed".to_owned(),
            _ if preset.base_url.is_empty() => "Any compatible server".to_owned(),
            None => "A server that you run".to_owned(),
            Some(_) => found_key(preset).map_or_else(|| "With an API key".to_owned(), |name| format!("{name} found")),
        };
        view! {
            <button type="button" aria-pressed=move || (chosen.get() == Some(position)).to_string() on:click=choose>
                <strong>{preset.label}</strong>
                <span>{detail}</span>
            </button>
        }
    };
    let is_saving = RwSignal::new(false);
    let save = move || {
        if std::mem::replace(&mut *is_saving.write(), true) {
            return;
        }
        let params = form.params.get_untracked();
        report(form.error, async move {
            let saved = api::models::save(params).await;
            is_saving.set(false);
            let list = saved?;
            on_done.try_run(());
            models.list.set(list);
            Ok(())
        });
    };
    let is_ready = RwSignal::new(false);
    let cannot_go = move || {
        form.is_price_partial.get()
            || form
                .params
                .with(|params| params.name.trim().is_empty() || (params.provider.is_local() && !is_ready.get()))
    };
    let save_by_key = move || {
        if !untrack(|| cannot_go() || would_lose_key()) {
            save();
        }
    };
    let fields = move |position: usize| {
        let connection = if PRESETS[position].provider.is_local() {
            view! { <LocalModel form is_ready /> }.into_any()
        } else {
            remote_fields(form, position, saved_key)
        };
        let window = form.field(
            "Context window, in tokens (optional)",
            "number",
            "Asked of the server",
            |params| params.context_window.map(|tokens| tokens.to_string()).unwrap_or_default(),
            |params, text| params.context_window = text.parse().ok(),
        );
        view! {
            {connection}
            {window}
            <EffortAndPrice form />
            <div class="buttons">
                <button type="button" disabled=cannot_go on:click=move |_| form.test()>
                    "Test the connection"
                </button>
                <button type="button" hidden=move || !would_lose_key() disabled=cannot_go on:click=move |_| save()>
                    "Go without a key"
                </button>
                <button
                    type="button"
                    class="primary"
                    disabled=move || cannot_go() || would_lose_key()
                    on:click=move |_| save()
                >
                    "Save"
                </button>
            </div>
            <p class="hint" role="status">
                {move || form.note.get()}
            </p>
            {problem(form.error)}
        }
    };
    view! {
        <div class="model-form" on:keydown=browser::on_enter(save_by_key)>
            <div class="presets" role="group" aria-label="Where the model runs">
                {PRESETS.iter().enumerate().map(preset).collect_view()}
            </div>
            {move || chosen.get().map(fields)}
        </div>
    }
}

fn remote_fields(form: Form, preset: usize, saved_key: Memo<SavedKey>) -> AnyView {
    let formats = Models::get().list.get_untracked().formats;
    let format = move |WireFormat { provider, label }| {
        let is_chosen = form.params.read_untracked().provider == provider;
        view! {
            <option value=label.clone() selected=is_chosen>
                {label.clone()}
            </option>
        }
    };
    let options = formats.iter().cloned().map(format).collect_view();
    let set_format = move |event| {
        if let Some(chosen) = formats.iter().find(|format| format.label == event_target_value(&event)) {
            form.params.update(|params| params.provider = chosen.provider.clone());
        }
    };
    let set_key = |params: &mut ModelParams, key: String| {
        params.api_key = Some(key);
        params.api_key_env = None;
    };
    let key_note = move || match form.params.read().api_key_env.clone() {
        Some(name) => format!("The key in {name} will be used, unless you type another."),
        None => saved_key.get().hint().to_owned(),
    };
    let offered = move || {
        let option = |name: String| {
            view! {
                <option value=name.clone() selected=form.params.with_untracked(|params| params.name == name)>
                    {name.clone()}
                </option>
            }
        };
        (!form.offered.read().is_empty()).then(|| view! {
            <label class="field">
                <span>"The server's models"</span>
                <select on:change=move |event| form.params.update(|params| params.name = event_target_value(&event))>
                    <option value="">"Choose…"</option>
                    {form.offered.get().into_iter().map(option).collect_view()}
                </select>
            </label>
        })
    };
    let changed = move |_| {
        if !form.params.read_untracked().base_url.trim().is_empty() {
            form.list_models();
        }
    };
    let address_field = form.field(
        "Address",
        "url",
        "http://127.0.0.1:8080/v1",
        |params| params.base_url.clone(),
        |params, url| params.base_url = url,
    );
    let key_field = form.field(
        "API key",
        "password",
        "If the server wants one",
        |params| params.api_key.clone().unwrap_or_default(),
        set_key,
    );
    let format_field = PRESETS[preset].base_url.is_empty().then(|| {
        view! {
            <label class="field">
                <span>"Format"</span>
                <select on:change=set_format>{options}</select>
            </label>
        }
    });
    view! {
        <div on:change=changed>
            {address_field}
            {key_field}
            <p class="hint">{key_note}</p>
            {format_field}
        </div>
        {offered}
        {form.field("Model name", "text", "", |params| params.name.clone(), |params, name| params.name = name)}
    }
    .into_any()
}
