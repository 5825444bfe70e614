//! The file tree, and opening a file by a few of its letters.

use crate::api;
use crate::browser;
use crate::ui::choices::{Choice, Choices, find_paths};
use crate::ui::each::Each;
use crate::ui::state::{Address, Chat, Pane, Panels, report};
use crate::ui::widgets::{icon, problem};
use icondata_lu as icons;
use leptos::prelude::*;
use protocol::PathList;

#[component]
pub fn Browse(chat: Chat) -> impl IntoView {
    let address = Address::get();
    let choices = Choices::new("found-files");
    let is_typing = RwSignal::new(false);
    Effect::new(|| request_animation_frame(|| browser::focus(".browse input")));
    let on_input = move |typed: String| {
        is_typing.set(!typed.is_empty());
        if typed.is_empty() {
            return choices.set(Vec::new());
        }
        let choice = move |path| Choice::of_path(path, move |path| address.show(Some(Pane::file(path))));
        choices.fetch(async move {
            let found = find_paths(&typed, Some(chat.id())).await;
            found.into_iter().filter(|path| !path.ends_with('/')).map(choice).collect()
        });
    };
    view! {
        <div class="browse">
            {choices.field("Open a file", "Open a file by name", on_input)}
            <p class="hint" role="status">
                {move || (is_typing.get() && !choices.is_open()).then_some("No file fits.")}
            </p>
            <div class="tree" hidden=is_typing>
                {folder(chat, String::new())}
            </div>
        </div>
    }
}

fn folder(chat: Chat, path: String) -> AnyView {
    let error = RwSignal::new(None);
    let list = RwSignal::new(PathList::default());
    Effect::new(move || {
        chat.files_changed.track();
        let path = path.clone();
        report(error, async move { api::code::tree(path, Some(chat.id())).await.map(|found| list.set(found)) });
    });
    let more = || view! { <li class="hint">"This folder holds more. Open those by name."</li> };
    view! {
        {problem(error)}
        <ul>
            <Each each=move || list.get().paths key=String::clone children=move |path| entry(chat, path) />
            {move || list.read().has_more.then(more)}
        </ul>
    }
    .into_any()
}

fn entry(chat: Chat, path: String) -> AnyView {
    let address = Address::get();
    let is_folder = path.ends_with('/');
    let open_folders = Panels::get().open_folders;
    let own = StoredValue::new(path.clone());
    let is_open = Memo::new(move |_| open_folders.read().contains(&own.read_value()));
    let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_owned();
    let press = move |_| {
        let path = own.get_value();
        if !is_folder {
            address.show(Some(Pane::file(&path)));
        } else if is_open.get_untracked() {
            open_folders.write().retain(|open| *open != path);
        } else {
            open_folders.write().push(path);
        }
    };
    view! {
        <li>
            <button type="button" aria-expanded=move || is_folder.then(|| is_open.get().to_string()) on:click=press>
                {icon(if is_folder { icons::LuChevronRight } else { icons::LuFileText })}
                {name}
            </button>
            {move || is_open.get().then(|| folder(chat, path.clone()))}
        </li>
    }
    .into_any()
}
