//! The pane beside the transcript, and the citations that open it.

mod browse;
mod changes;
mod chips;
mod preview;
mod viewer;

pub use changes::counts;
pub use chips::{Citations, keep_citations_fresh};
pub use preview::Preview;

use super::chat::Chat;
use super::widgets::icon_button;
use crate::browser::{self, query_value};
use icondata_lu as icons;
use leptos::prelude::*;
use protocol::{Citation, encode};

#[derive(Clone, Debug, PartialEq)]
pub enum Pane {
    /// Without a path, the tree.
    File {
        path: String,
        lines: Option<(usize, usize)>,
        /// The answer's id and the citation's label.
        cited: Option<(String, String)>,
    },
    /// Of the turn with this id.
    Changes(String),
}

impl Pane {
    pub fn file(path: &str) -> Self {
        Self::File { path: path.to_owned(), lines: None, cited: None }
    }

    pub fn citation(citation: &Citation) -> Self {
        let Citation { path, start_line, end_line, message_id, label, .. } = citation.clone();
        Self::File { path, lines: Some((start_line, end_line)), cited: Some((message_id, label)) }
    }

    pub fn query(&self) -> String {
        match self {
            Self::Changes(turn_id) => format!("?changes={}", encode(turn_id)),
            Self::File { path, lines, cited } => {
                let lines = lines.map(|(start, end)| format!("&lines={start}-{end}")).unwrap_or_default();
                let cited =
                    cited.as_ref().map(|(answer, label)| format!("&answer={}&cited={}", encode(answer), encode(label)));
                format!("?file={}{lines}{}", encode(path), cited.unwrap_or_default())
            }
        }
    }

    pub fn in_address() -> Option<Self> {
        let lines = query_value("lines").and_then(|lines| {
            let (start, end) = lines.split_once('-').unwrap_or((&lines, &lines));
            start.parse().ok().zip(end.parse().ok())
        });
        let file = || {
            Some(Self::File {
                path: query_value("file")?,
                lines,
                cited: query_value("answer").zip(query_value("cited")),
            })
        };
        query_value("changes").map(Self::Changes).or_else(file)
    }
}

#[component]
pub fn CodePane(chat: Chat) -> impl IntoView {
    let (session, element, opener) =
        (chat.session, NodeRef::<leptos::html::Aside>::new(), StoredValue::new_local(document().active_element()));
    let pane = Memo::new(move |_| session.pane.get());
    Effect::new(move |_| element.get().map(|element| element.focus().is_ok()));
    let close = move || {
        let opener = opener.get_value().map(wasm_bindgen::JsCast::unchecked_into::<web_sys::HtmlElement>);
        session.show(None);
        request_animation_frame(move || drop(opener.map(|opener| opener.focus())));
    };
    let title = move || match pane.get() {
        Some(Pane::Changes(_)) => "Changes".to_owned(),
        Some(Pane::File { path, .. }) if !path.is_empty() => path,
        _ => "Files".to_owned(),
    };
    let content = move || {
        browser::rescue_focus(".pane");
        pane.get().map(|pane| match pane {
            Pane::Changes(turn_id) => view! { <changes::FullDiff chat turn_id /> }.into_any(),
            Pane::File { path, .. } if path.is_empty() => view! { <browse::Browse /> }.into_any(),
            Pane::File { path, lines, cited } => view! { <viewer::Viewer chat path lines cited /> }.into_any(),
        })
    };
    let copy_link = move || session.copy(window().location().href().unwrap_or_default(), "Link copied.");
    view! {
        <aside class="pane" aria-label="Code" tabindex="-1" node_ref=element on:keydown=move |event| if event.key() == "Escape" && !browser::is_composing(&event) { close() }>
            <div class="pane-bar">
                {icon_button(icons::LuFolderTree, "All files", move || session.show(Some(Pane::file(""))))}
                <h2>{title}</h2>
                {icon_button(icons::LuLink, "Copy link to this code", copy_link)}
                {icon_button(icons::LuX, "Close the code pane", close)}
            </div>
            {content}
        </aside>
    }
}
