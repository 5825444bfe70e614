//! A list to choose from while typing in a field, by arrow keys or pointer.

use crate::api;
use crate::browser;
use crate::markdown::escape;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use leptos::prelude::*;
use std::sync::Arc;

#[derive(Clone)]
pub struct Choice {
    html: String,
    pick: Arc<dyn Fn() + Send + Sync>,
}

impl Choice {
    /// `detail` is HTML.
    pub fn new(label: &str, detail: &str, pick: impl Fn() + Send + Sync + 'static) -> Self {
        Self {
            html: format!("<span class=\"label\">{}</span> <span class=\"detail\">{detail}</span>", escape(label)),
            pick: Arc::new(pick),
        }
    }

    pub fn of_path(path: String, pick: impl Fn(&str) + Send + Sync + 'static) -> Self {
        let (folder, name) = path.split_at(path.trim_end_matches('/').rfind('/').map_or(0, |at| at + 1));
        let own = path.clone();
        Self::new(name, &escape(folder), move || pick(&own))
    }
}

pub async fn find_paths(typed: &str, conversation: Option<protocol::ConversationId>) -> Vec<String> {
    api::code::find(typed.to_owned(), conversation).await.unwrap_or_default().paths
}

#[derive(Clone, Copy)]
pub struct Choices {
    id: &'static str,
    list: RwSignal<Vec<Choice>>,
    active: RwSignal<usize>,
    /// Counts changes, so that a slow answer cannot replace a later one.
    round: StoredValue<u32>,
    /// Whether the list is not yet the one for what has been typed.
    is_outdated: StoredValue<bool>,
    /// If Enter waits for that list: what it does should the list be empty.
    waiting: StoredValue<Option<Arc<dyn Fn() + Send + Sync>>>,
}

impl Choices {
    pub fn new(id: &'static str) -> Self {
        Self {
            id,
            list: RwSignal::default(),
            active: RwSignal::new(0),
            round: StoredValue::new(0),
            is_outdated: StoredValue::new(false),
            waiting: StoredValue::new(None),
        }
    }

    pub fn set(self, list: Vec<Choice>) {
        self.round.update_value(|round| *round += 1);
        self.is_outdated.set_value(false);
        self.waiting.set_value(None);
        self.list.set(list);
        self.active.set(0);
    }

    /// Until it comes, the list that is shown cannot be picked from by key.
    pub fn fetch(self, list: impl Future<Output = Vec<Choice>> + 'static) {
        self.start_fetch(true, list.boxed_local());
    }

    /// For a list that starts with the choices that are there, which can be picked meanwhile.
    pub fn fetch_more(self, list: impl Future<Output = Vec<Choice>> + 'static) {
        self.start_fetch(self.list.read_untracked().is_empty(), list.boxed_local());
    }

    fn start_fetch(self, is_outdated: bool, list: LocalBoxFuture<'static, Vec<Choice>>) {
        self.round.update_value(|round| *round += 1);
        self.is_outdated.set_value(is_outdated);
        self.waiting.set_value(None);
        let round = self.round.try_get_value();
        leptos::task::spawn_local(async move {
            let list = list.await;
            if round.is_none() || self.round.try_get_value() != round {
                return;
            }
            let waiting = self.waiting.get_value();
            let active = if is_outdated { 0 } else { self.active.get_untracked() };
            self.set(list);
            self.active.set(active);
            if let Some(otherwise) = waiting {
                self.pick_or(move || otherwise());
            }
        });
    }

    pub fn is_outdated(self) -> bool {
        self.is_outdated.get_value()
    }

    pub fn is_open(self) -> bool {
        !self.list.read().is_empty()
    }

    /// For the field's `aria-activedescendant`.
    pub fn active_id(self) -> Option<String> {
        self.is_open().then(|| format!("{}-{}", self.id, self.active.get()))
    }

    /// Says whether the key was the list's.
    pub fn take_key(self, event: &web_sys::KeyboardEvent) -> bool {
        let count = self.list.read_untracked().len();
        let active = self.active.get_untracked();
        match event.key().as_str() {
            _ if browser::is_enter(event) && (count > 0 || self.is_outdated()) => self.pick_or(|| ()),
            _ if count == 0 || browser::is_composing(event) => return false,
            key @ ("ArrowDown" | "ArrowUp") => {
                let next = (active + if key == "ArrowDown" { 1 } else { count - 1 }) % count;
                self.active.set(next);
                if let Some(option) = browser::select(&format!("#{}-{next}", self.id)) {
                    browser::reveal(&option);
                }
            }
            _ => return false,
        }
        event.prevent_default();
        true
    }

    pub fn pick(self, index: usize) {
        // Taken out of the list first, as picking may change the list.
        let choice = self.list.read_untracked().get(index).cloned();
        if let Some(choice) = choice {
            (choice.pick)();
        }
    }

    /// Picks the marked choice, once the list is the one for what has been typed.
    pub fn pick_or(self, otherwise: impl Fn() + Send + Sync + 'static) {
        if self.is_outdated() {
            self.waiting.set_value(Some(Arc::new(otherwise)));
        } else if self.list.read_untracked().is_empty() {
            otherwise();
        } else {
            self.pick(self.active.get_untracked());
        }
    }

    pub fn view(self, label: &'static str) -> AnyView {
        let option = move |(index, choice): (usize, Choice)| {
            view! {
                <li
                    role="option"
                    id=format!("{}-{index}", self.id)
                    aria-selected=move || (self.active.get() == index).to_string()
                    on:click=move |_| self.pick(index)
                    inner_html=choice.html
                ></li>
            }
        };
        // The focus stays in the field.
        view! {
            <ul
                class="choices"
                role="listbox"
                id=self.id
                aria-label=label
                tabindex="0"
                hidden=move || !self.is_open()
                on:mousedown=|event| event.prevent_default()
            >
                {move || self.list.get().into_iter().enumerate().map(option).collect_view()}
            </ul>
        }
        .into_any()
    }

    /// A field of its own, with the list under it.
    pub fn field(self, label: &'static str, placeholder: &'static str, on_input: impl Fn(String) + 'static) -> AnyView {
        view! {
            <input
                role="combobox"
                aria-label=label
                placeholder=placeholder
                spellcheck="false"
                autocomplete="off"
                aria-controls=self.id
                aria-expanded=move || self.is_open().to_string()
                aria-activedescendant=move || self.active_id()
                on:input=move |event| on_input(event_target_value(&event))
                on:keydown=move |event| {
                    self.take_key(&event);
                }
            />
            {self.view("Results")}
        }
        .into_any()
    }
}
