//! The full diff of a turn.

use crate::browser::api;
use crate::ui::chat::Chat;
use crate::ui::settings::report;
use crate::ui::widgets::{Diff, problem};
use leptos::prelude::*;
use protocol::{ChangeSummary, ChangedFile, encode};

/// Later files start folded, so that a turn which changed thousands opens at once.
const OPEN_FILES: usize = 20;

pub fn counts(added: usize, removed: usize) -> AnyView {
    view! { <span class="counts"><span class="added">{format!("+{added}")}</span>" "<span class="removed">{format!("−{removed}")}</span></span> }.into_any()
}

#[component]
pub fn FullDiff(chat: Chat, turn_id: String) -> impl IntoView {
    let (error, files) = (RwSignal::new(None), RwSignal::new(Vec::new()));
    let path = chat.path(&format!("/turns/{}/changes", encode(&turn_id)));
    report(error, async move { api::get::<ChangeSummary>(&path).await.map(|summary| files.set(summary.files)) });
    let file = |(index, ChangedFile { path, added, removed, diff }): (usize, ChangedFile)| {
        let is_drawn = RwSignal::new(index < OPEN_FILES);
        view! {
            <details open={index < OPEN_FILES} on:toggle=move |_| { is_drawn.maybe_update(|is_drawn| !std::mem::replace(is_drawn, true)); }>
                <summary><code>{path}</code>{counts(added, removed)}</summary>
                {move || is_drawn.get().then(|| view! { <Diff diff=diff.clone().unwrap_or_default() /> })}
            </details>
        }
    };
    view! { <div class="full-diff">{problem(error)}{move || files.get().into_iter().enumerate().map(file).collect_view()}</div> }
}
