//! The frame around everything: the sidebar, and whatever the address names.

mod code_hits;
mod following;
mod listeners;
mod page;
mod palette;
mod sidebar;

pub use palette::overlay;

use super::rest::later;
use super::state::{self, Address, Boot, Notices, OpenChat, Panels};
use super::widgets::{Toasts, button};
use leptos::prelude::*;
use leptos_router::components::Router;
use protocol::Route;

#[component]
pub fn App(boot: Boot) -> impl IntoView {
    let base = boot.base.url("");
    view! {
        <Router base>
            <Layout boot />
        </Router>
    }
}

#[component]
fn Layout(mut boot: Boot) -> impl IntoView {
    let snapshot = boot.snapshot.take();
    let now = boot.now;
    state::provide(boot);
    Effect::new(|| untrack(listeners::start));
    following::start();

    let address = Address::get();
    let notices = Notices::get();
    let open_chat = OpenChat::get();
    let panels = Panels::get();
    let pane_is_open = Memo::new(move |_| address.pane.read().is_some());
    let settings_are_open = Memo::new(move |_| panels.settings.read().is_some());
    let pane = move || {
        let chat = open_chat.chat.get()?;
        pane_is_open.get().then(|| later(move |rest| (rest.code_pane)(chat)))
    };
    let skip = || {
        let target = ["#message", ".transcript", "main button"].into_iter().find_map(crate::browser::select);
        let _ = target.map(|target| target.focus());
    };
    view! {
        // With `:has()` on this, each block of a streaming answer would have the whole page styled again.
        <div
            class="app"
            class:drawer-open=move || panels.drawer_is_open.get()
            class:has-pane=move || open_chat.chat.read().is_some() && pane_is_open.get()
            class:shows-list=move || matches!(*address.route.read(), Route::Extensions | Route::Deleted)
        >
            {button("skip", "Skip to the page", skip)}
            <sidebar::Sidebar now />
            <div class="scrim" on:click=move |_| panels.drawer_is_open.set(false)></div>
            <main>
                <page::Page snapshot />
            </main>
            {pane}
            <palette::Overlays />
            {move || settings_are_open.get().then(|| later(|rest| (rest.settings)()))}
            {move || (!settings_are_open.get()).then(|| view! { <Toasts /> })}
            <div class="visually-hidden" aria-live="polite" id="announcer">
                {move || notices.announcement.get()}
            </div>
        </div>
    }
}
