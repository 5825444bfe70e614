//! The conversation's menu: sharing and export.

use super::Chat;
use crate::browser::api::{self, Method};
use crate::ui::widgets::menu;
use leptos::prelude::*;
use protocol::{Empty, ShareParams};

#[component]
pub fn More() -> impl IntoView {
    let chat = Chat::get();
    let share = move |_| {
        let shared = !chat.is_shared.get_untracked();
        chat.session.attempt(async move {
            api::send::<Empty>(Method::PUT, &chat.path("/sharing"), &ShareParams { shared }).await?;
            chat.is_shared.set(shared);
            chat.session.say(if shared {
                "Anyone signed in who has the link can now read this."
            } else {
                "Only you can read this now."
            });
            Ok(())
        });
    };
    let export =
        |format: &str| chat.session.facts.read_value().base.url(&chat.path(&format!("/export?format={format}")));
    let items = view! {
        {(!chat.read_only).then(|| view! { <button type="button" on:click=share>{move || if chat.is_shared.get() { "Stop sharing" } else { "Share read-only" }}</button> })}
        <a href=export("markdown") download="">"Export as Markdown"</a>
        <a href=export("json") download="">"Export as JSON"</a>
    };
    menu(icondata_lu::LuEllipsis, "More", items.into_any())
}
