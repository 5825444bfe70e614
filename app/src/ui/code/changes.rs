//! The full diff of a turn.

use crate::ui::state::{Chat, report};
use crate::ui::widgets::{Diff, problem};
use leptos::prelude::*;
use protocol::{ChangedFile, TurnId};

/// Later files start folded, so that a turn which changed thousands opens at once.
const OPEN_FILES: usize = 20;

pub fn counts(added: usize, removed: usize) -> AnyView {
    view! {
        <span class="counts">
            <span class="added">{format!("+{added}")}</span>
            " "
            <span class="removed">{format!("−{removed}")}</span>
        </span>
    }
    .into_any()
}

#[component]
pub fn FullDiff(chat: Chat, turn_id: TurnId) -> impl IntoView {
    let error = RwSignal::new(None);
    let files = RwSignal::new(Vec::new());

    report(error, async move { chat.api().changes(&turn_id).await.map(|summary| files.set(summary.files)) });
    let file = |(index, ChangedFile { path, added, removed, diff, .. }): (usize, ChangedFile)| {
        let is_drawn = RwSignal::new(index < OPEN_FILES);
        let draw = move |_| {
            if !is_drawn.get_untracked() {
                is_drawn.set(true);
            }
        };
        view! {
            <details open=index < OPEN_FILES on:toggle=draw>
                <summary>
                    <code>{path}</code>
                    {counts(added, removed)}
                </summary>
                {move || is_drawn.get().then(|| view! { <Diff diff=diff.clone().unwrap_or_default() /> })}
            </details>
        }
    };
    view! {
        <div class="full-diff">
            {problem(error)}{move || files.get().into_iter().enumerate().map(file).collect_view()}
        </div>
    }
}
