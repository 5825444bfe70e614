//! The pane beside the transcript, and the citations that open it.

mod browse;
mod changes;
mod chips;
mod file_diff;
mod guide;
mod jobs;
mod preview;
mod review;
mod served;
mod viewer;

pub use changes::counts;
pub use chips::{Citations, keep_citations_fresh};
pub use guide::GuidePage;
pub use preview::{Preview, citation_tooltip};

use super::state::{Chat, Pane};
use super::widgets::{button, icon, icon_button};
use crate::browser;
use crate::transcript::ItemBody;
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
    let copy_link = move || chat.notices.copy(window().location().href().unwrap_or_default(), "Link copied.");
    let path = Memo::new(move |_| match address.pane.get() {
        Some(Pane::File { path, .. }) => Some(path),
        _ => None,
    });
    let shows_code = Memo::new(move |_| path.read().is_some());
    let title = move || path.get().filter(|path| !path.is_empty()).unwrap_or_else(|| "Files".to_owned());
    let file_bar = move || {
        view! {
            <div class="pane-tools">
                {icon_button(icons::LuFolderTree, "All files", move || address.show(Some(Pane::file(""))))}
                <h2>{title}</h2> {icon_button(icons::LuLink, "Copy link to this code", copy_link)}
            </div>
        }
    };
    view! {
        <aside class="pane" aria-label="Code" tabindex="-1" node_ref=element on:keydown=on_key>
            <div class="pane-bar">{tabs(chat)} {icon_button(icons::LuX, "Close the code pane", close)}</div>
            {approval_notice(chat)}
            {guide::tour(chat)}
            {move || shows_code.get().then(file_bar)}
            {content(chat)}
            {kept_preview(chat)}
        </aside>
    }
}

fn latest_turn_with_changes(chat: Chat) -> Option<protocol::TurnId> {
    let items = chat.items.read();
    let mut cards = items.cells().iter().rev().map(|cell| cell.0.read_untracked());
    cards.find(|item| matches!(item.body, ItemBody::Changes { .. })).and_then(|item| item.turn_id.clone())
}

/// Changes are all of the conversation's, or the latest turn's for one who only reads. The others return to what they
/// showed last.
fn tabs(chat: Chat) -> AnyView {
    let address = chat.address;
    let position = |pane: &Pane| match pane {
        Pane::File { .. } => 0,
        Pane::Changes { .. } => 1,
        Pane::Preview(_) => 2,
        Pane::Jobs => 3,
    };
    let last_shown = StoredValue::new([Pane::file(""), Pane::Jobs, Pane::Preview(None), Pane::Jobs]);
    Effect::new(move || {
        if let Some(pane) = address.pane.get() {
            last_shown.write_value()[position(&pane)] = pane.clone();
        }
    });
    let changes = move || {
        let turn_id = untrack(|| latest_turn_with_changes(chat)).filter(|_| chat.read_only);
        Pane::Changes { turn_id: turn_id.unwrap_or_default(), path: None }
    };
    let tab = move |(own, label): (usize, &'static str)| {
        let is_shown = move || address.pane.read().as_ref().is_some_and(|pane| position(pane) == own);
        let show = move |_| address.show(Some(if own == 1 { changes() } else { last_shown.read_value()[own].clone() }));
        view! { <button type="button" aria-pressed=move || is_shown().to_string() on:click=show>{label}</button> }
    };
    let tabs = ["Code", "Changes", "Preview", "Jobs"].into_iter().enumerate().map(tab).collect_view();
    view! { <div class="pane-tabs" role="group" aria-label="What the pane shows">{tabs}</div> }.into_any()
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
            Pane::Jobs => view! { <jobs::Jobs chat /> }.into_any(),
            Pane::Preview(_) => return None,
            Pane::Changes { turn_id, .. } if turn_id.as_str().is_empty() => {
                view! { <review::ReviewPane chat /> }.into_any()
            }
            Pane::Changes { turn_id, path } => view! { <changes::FullDiff chat turn_id wanted=path /> }.into_any(),
            Pane::File { path, .. } if path.is_empty() => view! { <browse::Browse chat /> }.into_any(),
            Pane::File { path, lines, cited } => {
                view! { <viewer::Viewer chat path lines cited on_choose /> }.into_any()
            }
        })
    }
}

/// It stays in the page behind the other tabs, so that the app keeps its place and what has been typed into it.
fn kept_preview(chat: Chat) -> AnyView {
    let pane = chat.address.pane;
    let is_shown = Memo::new(move |_| matches!(*pane.read(), Some(Pane::Preview(_))));
    let was_shown = Memo::new(move |before: Option<&bool>| is_shown.get() || before == Some(&true));
    let wanted = Memo::new(move |before: Option<&Option<u16>>| match *pane.read() {
        Some(Pane::Preview(port)) => port,
        _ => before.copied().flatten(),
    });
    let served = move || was_shown.get().then(|| view! { <served::Served chat wanted /> });
    view! { <div class="kept-preview" hidden=move || !is_shown.get()>{served}</div> }.into_any()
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
