//! The command palette, which also searches conversations, files and code, and the list of shortcuts.

use super::code_hits;
use crate::api;
use crate::browser;
use crate::markdown::escape;
use crate::ui::choices::{Choice, Choices, find_paths};
use crate::ui::rest::later;
use crate::ui::state::{
    Address, Conversations, Facts, Found, Notices, OpenChat, Overlay, Pane, Panels, Projects, THEMES, Tab,
};
use crate::ui::widgets::{Modal, close_dialog};
use leptos::prelude::*;
use leptos::task::spawn_local_scoped_with_cancellation;
use protocol::{CodeHit, Route, SearchHit, SearchResponse};
use send_wrapper::SendWrapper;
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;

const SHORTCUTS: [(&str, &str); 9] = [
    ("Ctrl+K", "Search, and all commands"),
    ("Ctrl+Shift+O", "New conversation"),
    ("Ctrl+/", "This list"),
    ("Enter", "Send; in an approval, allow once"),
    ("Shift+Enter", "New line"),
    ("Esc", "Close; in an approval, deny"),
    ("@", "In a message, name a file"),
    ("↑ ↓", "In the code pane, choose a line"),
    ("Shift+↑ ↓", "In the code pane, choose more lines"),
];

const FILES_FOUND: usize = 5;
const PASSAGES_FOUND: usize = 10;
const INDEX_POLL_MILLIS: u32 = 600;

type Run = fn(Commands);

/// The contexts that the palette and the shortcuts act on.
#[derive(Clone, Copy)]
pub struct Commands {
    address: Address,
    conversations: Conversations,
    facts: Facts,
    open_chat: OpenChat,
    panels: Panels,
    notices: Notices,
    projects: Projects,
}

impl Commands {
    pub fn get() -> Self {
        Self {
            address: Address::get(),
            conversations: Conversations::get(),
            facts: Facts::get(),
            open_chat: OpenChat::get(),
            panels: Panels::get(),
            notices: Notices::get(),
            projects: Projects::get(),
        }
    }

    pub fn on_shortcut(self, event: &web_sys::KeyboardEvent) {
        if !(event.ctrl_key() || event.meta_key()) || event.alt_key() {
            return;
        }
        match event.key().to_lowercase().as_str() {
            "k" => self.panels.overlay.set(Some(Overlay::Palette)),
            "/" => self.panels.overlay.set(Some(Overlay::Shortcuts)),
            "o" if event.shift_key() => self.conversations.start(),
            _ => return,
        }
        event.prevent_default();
    }

    fn has_chat(self) -> bool {
        self.open_chat.chat.get_untracked().is_some()
    }

    /// The commands whose labels hold each word that is typed.
    fn fitting(self, typed: &str) -> Vec<Choice> {
        let mut all: Vec<(&str, Run)> = vec![
            ("New conversation", |on| on.conversations.start()),
            ("Settings: tool approvals", |on| on.panels.settings.set(Some(Tab::Approvals))),
            ("Settings: models", |on| on.panels.settings.set(Some(Tab::Models))),
            ("Settings: memory", |on| on.panels.settings.set(Some(Tab::Memory))),
            ("Extensions", |on| on.address.go(Route::Extensions)),
            ("Deleted conversations", |on| on.address.go(Route::Deleted)),
            ("Keyboard shortcuts", |on| on.panels.overlay.set(Some(Overlay::Shortcuts))),
        ];
        if self.has_chat() {
            all.insert(1, ("Browse files", |on| on.address.show(Some(Pane::file("")))));
        }
        // These would make a first look at the list too long.
        if !typed.is_empty() {
            all.extend(self.further());
        }
        let typed = typed.to_ascii_lowercase();
        let fits = |label: &str| typed.split_whitespace().all(|word| label.to_ascii_lowercase().contains(word));
        let mut choices = Vec::new();
        for (label, run) in all {
            if fits(label) {
                choices.push(choice(label, "", move || run(self)));
            }
        }
        for (theme, name) in THEMES {
            let label = format!("Theme: {}", name.to_ascii_lowercase());
            if fits(&label) {
                choices.push(choice(&label, "", move || self.facts.set_theme(theme)));
            }
        }
        choices
    }

    fn further(self) -> Vec<(&'static str, Run)> {
        let mut all: Vec<(&str, Run)> = vec![
            ("Settings: usage", |on| on.panels.settings.set(Some(Tab::Usage))),
            ("Settings: general", |on| on.panels.settings.set(Some(Tab::General))),
        ];
        if self.facts.role == protocol::Role::Owner {
            all.push(("Settings: projects, and adding one", |on| on.panels.settings.set(Some(Tab::Projects))));
            all.push(("Settings: users", |on| on.panels.settings.set(Some(Tab::Users))));
        }
        if self.has_chat() {
            all.push(("Review changes", |on| on.address.show(Some(Pane::all_changes()))));
            all.push(("Preview", |on| on.address.show(Some(Pane::Preview(None)))));
            all.push(("Jobs", |on| on.address.show(Some(Pane::Jobs))));
        }
        all
    }

    fn passage(self, hit: CodeHit, names_project: bool) -> Choice {
        let project = if names_project { self.projects.name_of(&hit.project) + ": " } else { String::new() };
        let label = format!("{project}{}:{}", hit.path, hit.start_line);
        let detail = format!("<code>{}</code>", escape(&hit.line));
        let open =
            move || code_hits::open(hit.clone(), self.open_chat.chat.get_untracked(), self.address, self.notices);
        choice(&label, &detail, open)
    }

    /// The commands that fit, then what was said, then files. With a note on what is missing.
    async fn search(self, typed: String) -> (Vec<Choice>, Option<String>) {
        let open = self.open_chat.chat.get_untracked().map(|chat| chat.id());
        let (found, paths) = futures::join!(api::conversations::search(typed.clone()), find_paths(&typed, open));
        let more = "These are the newest hits. Add a word to find older ones.";
        let note = match &found {
            Ok(found) => found.has_more.then(|| more.to_owned()),
            Err(error) => Some(error.message.clone()),
        };
        let SearchResponse { hits, titled, .. } = found.unwrap_or_default();
        let mut choices = self.fitting(&typed);
        // A title is often the first words of a message, which is a hit already.
        for summary in titled.iter().filter(|summary| hits.iter().all(|hit| hit.conversation_id != summary.id)) {
            let route = Route::conversation(&summary.id);
            choices.push(choice(&summary.title, "Conversation", move || self.address.go(route.clone())));
        }
        for SearchHit { conversation_id, turn_id, title, snippet, seq, .. } in hits {
            let part = |index: usize| snippet.get(index).map_or("", String::as_str);
            let detail = format!("{}<mark>{}</mark>{}", escape(part(0)), escape(part(1)), escape(part(2)));
            let route = Route::Conversation { id: conversation_id, turn: Some(turn_id) };
            let found = Found { route, seq, words: part(1).to_owned() };
            choices.push(choice(&title, &detail, move || self.address.go_to_hit(found.clone())));
        }
        if !self.has_chat() {
            return (choices, note);
        }
        // Fuzzy matches would crowd out what was said.
        let name = typed.trim().to_ascii_lowercase();
        let is_named = |path: &String| !path.ends_with('/') && path.to_ascii_lowercase().contains(&name);
        for path in paths.into_iter().filter(is_named).take(FILES_FOUND) {
            let pane = Pane::file(&path);
            choices.push(choice(&path, "Open file", move || self.address.show(Some(pane.clone()))));
        }
        (choices, note)
    }
}

/// Closes the palette first, which gives the focus back.
fn choice(label: &str, detail: &str, pick: impl Fn() + Clone + Send + Sync + 'static) -> Choice {
    Choice::new(label, detail, move || {
        close_dialog();
        request_animation_frame(pick.clone());
    })
}

#[component]
pub fn Overlays() -> impl IntoView {
    let panels = Panels::get();
    let open = Memo::new(move |_| panels.overlay.get());
    move || open.get().map(overlay_when_loaded)
}

/// What is typed while its code loads must not go into the field that had the focus, where Enter would send it.
fn overlay_when_loaded(overlay: Overlay) -> AnyView {
    let opener = document().active_element().and_then(|element| element.dyn_into::<HtmlElement>().ok());
    if let Some(opener) = &opener {
        let _ = opener.blur();
    }
    let opener = SendWrapper::new(opener);
    later(move |rest| {
        // A dialog gives the focus back to what had it when it opened.
        if let Some(opener) = opener.take() {
            let _ = opener.focus();
        }
        (rest.overlay)(overlay)
    })
}

pub fn overlay(overlay: Overlay) -> AnyView {
    let panels = Panels::get();
    // By the time that one has closed, the other may be open.
    let on_close = move |()| panels.overlay.update(|open| *open = open.filter(|open| *open != overlay));
    match overlay {
        Overlay::Palette => {
            view! { <Modal title="Search and commands" class="palette" on_close><Palette /></Modal> }.into_any()
        }
        Overlay::Shortcuts => {
            view! { <Modal title="Keyboard shortcuts" class="small" on_close><Shortcuts /></Modal> }.into_any()
        }
    }
}

#[component]
fn Shortcuts() -> impl IntoView {
    let row = |(keys, effect)| view! { <div><dt><kbd>{keys}</kbd></dt><dd>{effect}</dd></div> };
    view! {
        <div class="modal-body">
            <dl class="shortcuts">{SHORTCUTS.map(row)}</dl>
            <p class="hint">"On a Mac, ⌘ works for Ctrl."</p>
        </div>
    }
}

#[component]
fn Palette() -> impl IntoView {
    let commands = Commands::get();
    let choices = Choices::new("palette");
    let note = RwSignal::new(None);
    let is_searching = RwSignal::new(false);
    choices.set(commands.fitting(""));

    let typed = StoredValue::new(String::new());
    let searches_all = RwSignal::new(false);
    let indexing = RwSignal::new(None::<String>);
    let search = move || {
        let words = typed.get_value();
        let all = searches_all.get_untracked();
        choices.fetch_more(async move {
            let code = code_hits::find(&words, commands.open_chat.chat.get_untracked(), all);
            let ((mut found, remark), code) = futures::join!(commands.search(words.clone()), code);
            let remark = remark.or(code.as_ref().err().map(|error| error.message.clone()));
            let code = code.unwrap_or_default();
            found.extend(code.hits.into_iter().take(PASSAGES_FOUND).map(|hit| untrack(|| commands.passage(hit, all))));
            if typed.try_get_value() == Some(words) {
                note.set(remark);
                indexing.set(code.indexing);
                is_searching.set(false);
            }
            found
        });
    };
    Effect::new(move || {
        if indexing.read().is_some() {
            spawn_local_scoped_with_cancellation(async move {
                browser::sleep(INDEX_POLL_MILLIS).await;
                search();
            });
        }
    });
    let on_input = move |words: String| {
        choices.set(commands.fitting(&words));
        note.set(None);
        indexing.set(None);
        is_searching.set(!words.trim().is_empty());
        typed.set_value(words);
        if is_searching.get_untracked() {
            search();
        }
    };
    let choose_scope = move |event| {
        searches_all.set(event_target_checked(&event));
        on_input(typed.get_value());
        browser::focus(".palette [role=combobox]");
    };
    let scope = move || {
        let tick = view! { <input type="checkbox" on:change=choose_scope /> };
        let scope = view! { <label class="tick">{tick} "Search the code of all projects"</label> };
        commands.projects.are_several().then_some(scope)
    };
    let status = move || {
        let found_nothing = !choices.is_open() && !is_searching.get();
        indexing.get().or(note.get()).or_else(|| found_nothing.then(|| "Nothing found.".to_owned()))
    };
    view! {
        <div class="modal-body">
            {choices.field("Search", "Search conversations and code, or type a command", on_input)}
            {scope}
            <p class="hint" role="status">
                {status}
            </p>
        </div>
    }
}
