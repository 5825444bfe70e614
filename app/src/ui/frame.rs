//! What each page has around it: the bar above, the title of the tab, and what stands in while it loads.

use crate::ui::state::{Panels, RuleBook, Tab};
use crate::ui::widgets::{button, icon, icon_button};
use icondata_lu as icons;
use leptos::prelude::*;

pub fn page_title(title: &str) -> String {
    if title.is_empty() { "Codumentor".to_owned() } else { format!("{title} · Codumentor") }
}

#[component]
pub fn Header(#[prop(into)] title: Signal<String>, #[prop(optional)] children: Option<Children>) -> impl IntoView {
    let panels = Panels::get();
    let rule_book = RuleBook::get();
    let open_approvals = move || panels.settings.set(Some(Tab::Approvals));
    let open_drawer = move || {
        panels.drawer_is_open.set(true);
        set_timeout(|| crate::browser::focus(".sidebar .new"), std::time::Duration::from_millis(50));
    };
    let mark = move |label: &'static str| {
        view! {
            <button type="button" class="mark" aria-label=label on:click=move |_| open_approvals()>
                {icon(icons::LuShieldAlert)}
                <span>{label}</span>
            </button>
        }
    };
    view! {
        <header class="header">
            <span class="on-phone">{icon_button(icons::LuMenu, "Conversations", open_drawer)}</span>
            <h1>{move || title.get()}</h1>
            {move || rule_book.permissions.read().no_sandbox.is_some().then(|| mark("No sandbox"))}
            {move || rule_book.permissions.read().rules.auto_approve.then(|| mark("Auto-approve is on"))}
            {children.map(|children| children())}
            {icon_button(icons::LuSettings, "Settings", open_approvals)}
        </header>
    }
}

/// Stands in for a page that is loading, or that failed to.
pub fn placeholder(error: Option<String>, retry: impl Fn() + 'static) -> AnyView {
    let Some(error) = error else {
        return view! {
            <div class="placeholder loading" role="status">
                "Loading…"
            </div>
        }
        .into_any();
    };
    view! {
        <div class="placeholder">
            <p role="alert">{error}</p>
            {button("", "Retry", retry)}
        </div>
    }
    .into_any()
}
