//! The command palette, which also searches conversations and files, and the list of shortcuts.

use crate::browser::api;
use crate::markdown::escape;
use crate::ui::choices::{Choice, Choices, find_paths};
use crate::ui::code::Pane;
use crate::ui::session::{Overlay, Session};
use crate::ui::settings::{THEMES, Tab};
use crate::ui::widgets::{Modal, close_dialog};
use leptos::prelude::*;
use protocol::{Route, SearchHit, SearchResponse, encode};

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

pub fn on_shortcut(session: Session, event: &web_sys::KeyboardEvent) {
    match event.key().to_lowercase().as_str() {
        _ if !(event.ctrl_key() || event.meta_key()) || event.alt_key() => return,
        "k" => session.overlay.set(Some(Overlay::Palette)),
        "/" => session.overlay.set(Some(Overlay::Shortcuts)),
        "o" if event.shift_key() => session.start_conversation(),
        _ => return,
    }
    event.prevent_default();
}

/// Closes the palette first, which gives the focus back.
fn choice(label: &str, detail: &str, pick: impl Fn() + Clone + Send + Sync + 'static) -> Choice {
    Choice::new(label, detail, move || {
        close_dialog();
        request_animation_frame(pick.clone());
    })
}

fn commands(session: Session, typed: &str) -> Vec<Choice> {
    let mut commands: Vec<(String, fn(Session))> = vec![
        ("New conversation".into(), Session::start_conversation),
        ("Settings: tool approvals".into(), |session| session.settings.set(Some(Tab::Approvals))),
        ("Settings: models".into(), |session| session.settings.set(Some(Tab::Models))),
        ("Settings: memory".into(), |session| session.settings.set(Some(Tab::Memory))),
        ("Extensions".into(), |session| session.go(Route::Extensions)),
        ("Deleted conversations".into(), |session| session.go(Route::Deleted)),
        ("Keyboard shortcuts".into(), |session| session.overlay.set(Some(Overlay::Shortcuts))),
    ];
    if session.chat.get_untracked().is_some() {
        commands.insert(1, ("Browse files".into(), |session| session.show(Some(Pane::file("")))));
    }
    let fits = |label: &str| {
        typed.split_whitespace().all(|word| label.to_ascii_lowercase().contains(&word.to_ascii_lowercase()))
    };
    let themes = THEMES
        .into_iter()
        .map(|(value, label)| (value, format!("Theme: {}", label.to_ascii_lowercase())))
        .filter(|(_, label)| fits(label));
    let commands = commands
        .into_iter()
        .filter(|(label, _)| fits(label))
        .map(|(label, run)| choice(&label, "", move || run(session)));
    commands.chain(themes.map(|(value, label)| choice(&label, "", move || session.set_theme(value)))).collect()
}

async fn found(session: Session, typed: String, error: RwSignal<Option<String>>) -> Vec<Choice> {
    let path = format!("/ui/search?q={}", encode(&typed));
    let (hits, paths) = futures::join!(api::get::<SearchResponse>(&path), find_paths(&typed));
    error.set(hits.as_ref().err().map(|error| error.message.clone()));
    let hit = |SearchHit { conversation_id, turn_id, title, snippet, .. }| {
        let part = |index: usize| escape(snippet.get(index).map_or("", String::as_str));
        let route = Route::Conversation { id: conversation_id, turn: Some(turn_id) };
        choice(&title, &format!("{}<mark>{}</mark>{}", part(0), part(1), part(2)), move || session.go(route.clone()))
    };
    // Fuzzy matches would crowd out what was said.
    let is_named = |path: &String| {
        !path.ends_with('/')
            && session.chat.get_untracked().is_some()
            && path.to_ascii_lowercase().contains(&typed.trim().to_ascii_lowercase())
    };
    let file = |path: String| choice(&path.clone(), "Open file", move || session.show(Some(Pane::file(&path))));
    commands(session, &typed)
        .into_iter()
        .chain(hits.unwrap_or_default().hits.into_iter().map(hit))
        .chain(paths.into_iter().filter(is_named).take(5).map(file))
        .collect()
}

#[component]
pub fn Overlays() -> impl IntoView {
    let session = Session::get();
    let closed =
        move |own: Overlay| move |()| session.overlay.update(|overlay| *overlay = overlay.filter(|open| *open != own));
    let open = Memo::new(move |_| session.overlay.get());
    move || {
        open.get().map(|overlay| match overlay {
            Overlay::Palette => view! { <Modal title="Search and commands" class="palette" on_close=closed(overlay)><Palette /></Modal> }.into_any(),
            Overlay::Shortcuts => view! {
                <Modal title="Keyboard shortcuts" class="small" on_close=closed(overlay)>
                    <div class="modal-body">
                        <dl class="shortcuts">{SHORTCUTS.map(|(keys, effect)| view! { <div><dt><kbd>{keys}</kbd></dt><dd>{effect}</dd></div> })}</dl>
                        <p class="hint">"On a Mac, ⌘ works for Ctrl."</p>
                    </div>
                </Modal>
            }
            .into_any(),
        })
    }
}

#[component]
fn Palette() -> impl IntoView {
    let (session, choices, error, is_searching) =
        (Session::get(), Choices::new("palette"), RwSignal::new(None), RwSignal::new(false));
    choices.set(commands(session, ""));

    let on_input = move |typed: String| {
        choices.set(commands(session, &typed));
        is_searching.set(!typed.trim().is_empty());
        if !typed.trim().is_empty() {
            choices.fetch(async move {
                let found = found(session, typed, error).await;
                is_searching.set(false);
                found
            });
        }
    };
    view! {
        <div class="modal-body">
            {choices.field("Search", "Search conversations and files, or type a command", on_input)}
            <p class="hint" role="status">{move || error.get().or_else(|| (!choices.is_open() && !is_searching.get()).then(|| "Nothing found.".to_owned()))}</p>
        </div>
    }
}
