//! The pane beside the transcript, and the citations that open it.

mod browse;
mod changes;
mod chips;
mod preview;
mod viewer;

pub use changes::counts;
pub use chips::{Citations, keep_citations_fresh};
pub use preview::Preview;

use super::state::{Chat, Pane};
use super::widgets::{button, icon, icon_button};
use crate::browser;
use icondata_lu as icons;
use leptos::html::Aside;
use leptos::prelude::*;
use send_wrapper::SendWrapper;
use wasm_bindgen::JsCast;
use web_sys::{HtmlElement, KeyboardEvent};

#[component]
pub fn CodePane(chat: Chat) -> impl IntoView {
    let address = chat.address;
    let element = NodeRef::<Aside>::new();
    let opener = SendWrapper::new(document().active_element());
    Effect::new(move || {
        if let Some(element) = element.get() {
            let _ = element.focus();
        }
    });
    // However it is closed, Back included, the focus returns to where it was unless something else has taken it.
    on_cleanup(move || {
        let Some(opener) = opener.take() else { return };
        request_animation_frame(move || {
            if browser::has_lost_focus() {
                let _ = opener.unchecked_into::<HtmlElement>().focus();
            }
        });
    });
    let close = move || address.show(None);
    let on_key = move |event: KeyboardEvent| {
        if event.key() == "Escape" && !browser::is_composing(&event) {
            close();
        }
    };
    let title = move || match address.pane.get() {
        Some(Pane::Changes { .. }) => "Changes".to_owned(),
        Some(Pane::File { path, .. }) if !path.is_empty() => path,
        _ => "Files".to_owned(),
    };
    let copy_link = move || chat.notices.copy(window().location().href().unwrap_or_default(), "Link copied.");
    view! {
        <aside class="pane" aria-label="Code" tabindex="-1" node_ref=element on:keydown=on_key>
            <div class="pane-bar">
                {icon_button(icons::LuFolderTree, "All files", move || address.show(Some(Pane::file(""))))}
                <h2>{title}</h2> {icon_button(icons::LuLink, "Copy link to this code", copy_link)}
                {icon_button(icons::LuX, "Close the code pane", close)}
            </div>
            {approval_notice(chat)}
            {content(chat)}
        </aside>
    }
}

/// Drawn anew for each address, but for one that only records the lines which the user has just chosen.
fn content(chat: Chat) -> impl IntoView {
    let address = chat.address;
    let recorded = StoredValue::new(None::<Pane>);
    let on_choose = Callback::new(move |pane: Pane| {
        if address.pane.get_untracked().as_ref() != Some(&pane) {
            recorded.set_value(Some(pane.clone()));
            address.amend(&pane);
        }
    });
    let visit = Memo::new(move |before: Option<&u32>| {
        let is_recorded = address.pane.get() == recorded.write_value().take();
        before.copied().unwrap_or(0) + u32::from(!is_recorded)
    });
    move || {
        visit.get();
        address.pane_again.track();
        browser::rescue_focus(".pane");
        Some(match address.pane.get_untracked()? {
            Pane::Changes { turn_id, path } => view! { <changes::FullDiff chat turn_id wanted=path /> }.into_any(),
            Pane::File { path, .. } if path.is_empty() => view! { <browse::Browse chat /> }.into_any(),
            Pane::File { path, lines, cited } => {
                view! { <viewer::Viewer chat path lines cited on_choose /> }.into_any()
            }
        })
    }
}

/// The styles show this only in a window so narrow that the pane covers the dialog.
fn approval_notice(chat: Chat) -> impl IntoView {
    let is_asked = Memo::new(move |_| !chat.read_only && !chat.status.read().pending_permissions.is_empty());
    let show = move || {
        chat.address.show(None);
        request_animation_frame(|| browser::focus(".approval"));
    };
    move || {
        is_asked.get().then(|| {
            view! {
                <div class="pane-alert" role="alert">
                    {icon(icons::LuShieldAlert)}
                    <span>"Approval needed"</span>
                    {button("primary", "Show", show)}
                </div>
            }
        })
    }
}
