//! The file tree, and opening a file by a few of its letters.

use super::Pane;
use crate::browser::{self, api};
use crate::ui::choices::{Choice, Choices, find_paths};
use crate::ui::session::Session;
use crate::ui::widgets::icon;
use icondata_lu as icons;
use leptos::prelude::*;
use protocol::{PathList, encode};

#[component]
pub fn Browse() -> impl IntoView {
    let (session, choices, is_typing) = (Session::get(), Choices::new("found-files"), RwSignal::new(false));
    Effect::new(|| request_animation_frame(|| browser::focus(".browse input")));
    let on_input = move |typed: String| {
        is_typing.set(!typed.is_empty());
        if typed.is_empty() {
            return choices.set(Vec::new());
        }
        let choice = move |path| Choice::of_path(path, move |path| session.show(Some(Pane::file(path))));
        choices.fetch(async move {
            find_paths(&typed).await.into_iter().filter(|path| !path.ends_with('/')).map(choice).collect()
        });
    };
    view! {
        <div class="browse">
            {choices.field("Open a file", "Open a file by name", on_input)}
            <p class="hint" role="status">{move || (is_typing.get() && !choices.is_open()).then_some("No file fits.")}</p>
            <div class="tree" hidden=is_typing>{folder(session, String::new())}</div>
        </div>
    }
}

fn folder(session: Session, path: String) -> AnyView {
    let paths = RwSignal::new(Vec::new());
    session.attempt(async move {
        api::get::<PathList>(&format!("/ui/tree?path={}", encode(&path))).await.map(|list| paths.set(list.paths))
    });
    view! { <ul>{move || paths.get().into_iter().map(|path| entry(session, path)).collect_view()}</ul> }.into_any()
}

fn entry(session: Session, path: String) -> AnyView {
    let (is_folder, is_open, own) = (path.ends_with('/'), RwSignal::new(false), path.clone());
    let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_owned();
    let press = move |_| {
        if is_folder { is_open.update(|is_open| *is_open = !*is_open) } else { session.show(Some(Pane::file(&own))) }
    };
    view! {
        <li>
            <button type="button" aria-expanded=move || is_folder.then(|| is_open.get().to_string()) on:click=press>
                {icon(if is_folder { icons::LuChevronRight } else { icons::LuFileText })}{name}
            </button>
            {move || is_open.get().then(|| folder(session, path.clone()))}
        </li>
    }
    .into_any()
}
