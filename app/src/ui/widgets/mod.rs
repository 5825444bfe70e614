//! Small parts that several features use.

mod diff;
mod editors;
mod effort;
mod modal;
mod numbers;
mod revealed;
mod toast;

pub use diff::Diff;
pub use editors::{InlineEdit, TextEditor};
pub use effort::effort_select;
pub use modal::{Modal, close_dialog};
pub use numbers::{byte_size, compact, cost, files, seconds_until, tenths};
pub use revealed::{revealed, revealed_in_html};
pub use toast::Toasts;

use crate::browser::{self, clipboard, network};
use icondata_core::Icon;
use leptos::prelude::*;

pub fn icon(icon: Icon) -> AnyView {
    view! { <svg class="icon" viewBox="0 0 24 24" aria-hidden="true" inner_html=icon.data></svg> }.into_any()
}

pub fn logo() -> AnyView {
    view! { <span class="logo">{icon(icondata_lu::LuCode)}</span> }.into_any()
}

pub fn icon_button(glyph: Icon, label: impl Into<String>, on_click: impl Fn() + 'static) -> AnyView {
    fn build(glyph: Icon, label: String, on_click: Box<dyn Fn()>) -> AnyView {
        let title = label.clone();
        view! {
            <button type="button" class="icon-button" aria-label=label title=title on:click=move |_| on_click()>
                {icon(glyph)}
            </button>
        }
        .into_any()
    }
    build(glyph, label.into(), Box::new(on_click))
}

pub fn button(class: &'static str, label: impl Into<String>, on_click: impl Fn() + 'static) -> AnyView {
    fn build(class: &'static str, label: String, on_click: Box<dyn Fn()>) -> AnyView {
        view! {
            <button type="button" class=class on:click=move |_| on_click()>
                {label}
            </button>
        }
        .into_any()
    }
    build(class, label.into(), Box::new(on_click))
}

/// A button for what cannot be undone: it says what will happen, and must be pressed again.
pub fn confirmed(
    label: &'static str,
    warning: &'static str,
    on_click: impl Fn() + Copy + Send + Sync + 'static,
) -> AnyView {
    confirmed_with(label, Signal::stored(warning.to_owned()), on_click)
}

/// The same, with a warning that may change.
pub fn confirmed_with(
    label: &'static str,
    warning: Signal<String>,
    on_click: impl Fn() + Copy + Send + Sync + 'static,
) -> AnyView {
    let is_asking = RwSignal::new(false);
    let press = move |_| {
        if is_asking.get_untracked() { on_click() } else { is_asking.set(true) }
    };
    let question = move || {
        is_asking.get().then(|| {
            view! {
                <span class="caution" role="alert">
                    {warning}
                </span>
                {button("quiet", "Cancel", move || is_asking.set(false))}
            }
        })
    };
    view! {
        {question}
        <button type="button" class=move || if is_asking.get() { "danger" } else { "quiet" } on:click=press>
            {label}
        </button>
    }
    .into_any()
}

/// Buttons or links behind an icon. The shell closes it on a click elsewhere, and on Esc.
pub fn menu(glyph: Icon, label: &'static str, items: AnyView) -> AnyView {
    view! {
        <details class="menu">
            <summary class="icon-button" aria-label=label title=label>
                {icon(glyph)}
            </summary>
            <div class="popup" on:click=|_| close_menu(true)>
                {items}
            </div>
        </details>
    }
    .into_any()
}

pub fn close_menu(takes_focus: bool) {
    if takes_focus {
        browser::focus("details.menu[open] > summary");
    }
    if let Some(menu) = browser::select("details.menu[open]") {
        let _ = menu.remove_attribute("open");
    }
}

/// An error that stays beside what caused it, and is brought into view.
pub fn problem(text: RwSignal<Option<String>>) -> AnyView {
    let shown = move |message: String| {
        let element = NodeRef::<leptos::html::P>::new();
        let is_about_the_network = message == network::UNREACHABLE;
        Effect::new(move |_| element.get().map(|element| browser::reveal(&element)));
        Effect::new(move |has_run: Option<()>| {
            network::track_recovery();
            if has_run.is_some() && is_about_the_network {
                text.set(None);
            }
        });
        view! {
            <p class="problem" role="alert" node_ref=element>
                {message}
            </p>
        }
        .into_any()
    };
    (move || text.get().map(shown)).into_any()
}

/// For a click in rendered Markdown, which may be on the button of a code block.
pub fn copy_code(event: &web_sys::MouseEvent) {
    let Some(button) = browser::closest(event, "[data-copy]") else { return };
    let Ok(Some(block)) = button.closest(".code") else { return };
    let Ok(Some(code)) = block.query_selector("code") else { return };
    let code = code.text_content().unwrap_or_default();
    leptos::task::spawn_local(async move {
        let copied = clipboard::copy(code.strip_suffix('\n').unwrap_or(&code)).await;
        button.set_text_content(Some(if copied { "Copied" } else { "Not copied" }));
        browser::sleep(1500).await;
        button.set_text_content(Some("Copy"));
    });
}
