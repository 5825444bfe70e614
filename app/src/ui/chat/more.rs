//! The conversation's menu: its link, sharing and export.

use crate::browser;
use crate::ui::state::Chat;
use crate::ui::widgets::{button, menu};
use leptos::prelude::*;
use protocol::Route;

#[component]
pub fn More() -> impl IntoView {
    let chat = Chat::get();
    let share = move |_| {
        let shared = !chat.is_shared.get_untracked();
        chat.notices.attempt(async move {
            chat.api().share(shared).await?;
            chat.is_shared.set(shared);
            chat.notices.say(if shared {
                "Anyone signed in who has the link can now read this."
            } else {
                "Only you can read this now."
            });
            Ok(())
        });
    };
    let export = |format: &str| chat.facts.base.read_value().url(&chat.api().path(&format!("/export?format={format}")));
    let label = move || if chat.is_shared.get() { "Stop sharing" } else { "Share read-only" };
    let sharing = (!chat.read_only).then(|| {
        view! {
            <button type="button" on:click=share>
                {label}
            </button>
        }
    });
    let path = Route::conversation(&chat.id()).path();
    let copy_link = move || chat.notices.copy(browser::absolute_url(&path), "Link copied.");
    let items = view! {
        {button("", "Copy link", copy_link)}
        {sharing}
        <a href=export("markdown") download="">
            "Export as Markdown"
        </a>
        <a href=export("json") download="">
            "Export as JSON"
        </a>
    };
    menu(icondata_lu::LuEllipsis, "More", items.into_any())
}
