//! The file tree, and opening a file by a few of its letters.

use crate::api;
use crate::browser;
use crate::ui::choices::{Choice, Choices, find_paths};
use crate::ui::state::{Address, Notices, Pane};
use crate::ui::widgets::icon;
use icondata_lu as icons;
use leptos::prelude::*;
use protocol::PathList;

#[component]
pub fn Browse() -> impl IntoView {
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
            find_paths(&typed).await.into_iter().filter(|path| !path.ends_with('/')).map(choice).collect()
        });
    };
    view! {
        <div class="browse">
            {choices.field("Open a file", "Open a file by name", on_input)}
            <p class="hint" role="status">
                {move || (is_typing.get() && !choices.is_open()).then_some("No file fits.")}
            </p>
            <div class="tree" hidden=is_typing>
                {folder(String::new())}
            </div>
        </div>
    }
}

fn folder(path: String) -> AnyView {
    let notices = Notices::get();
    let list = RwSignal::new(PathList::default());
    notices.attempt(async move { api::code::tree(path).await.map(|found| list.set(found)) });
    let entries = move || list.get().paths.into_iter().map(entry).collect_view();
    let more = || view! { <li class="hint">"This folder holds more. Open those by name."</li> };
    view! { <ul>{entries} {move || list.read().has_more.then(more)}</ul> }.into_any()
}

fn entry(path: String) -> AnyView {
    let address = Address::get();
    let is_folder = path.ends_with('/');
    let is_open = RwSignal::new(false);
    let own = path.clone();
    let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_owned();
    let press = move |_| {
        if is_folder { is_open.update(|is_open| *is_open = !*is_open) } else { address.show(Some(Pane::file(&own))) }
    };
    view! {
        <li>
            <button type="button" aria-expanded=move || is_folder.then(|| is_open.get().to_string()) on:click=press>
                {icon(if is_folder { icons::LuChevronRight } else { icons::LuFileText })}
                {name}
            </button>
            {move || is_open.get().then(|| folder(path.clone()))}
        </li>
    }
    .into_any()
}
