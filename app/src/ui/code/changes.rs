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
pub fn FullDiff(chat: Chat, turn_id: TurnId, wanted: Option<String>) -> impl IntoView {
    let error = RwSignal::new(None);
    let files = RwSignal::new(Vec::new());

    report(error, async move { chat.api().changes(&turn_id).await.map(|summary| files.set(summary.files)) });
    let wanted = StoredValue::new(wanted);
    let file = move |(index, ChangedFile { path, added, removed, diff, .. }): (usize, ChangedFile)| {
        let is_wanted = wanted.read_value().as_ref() == Some(&path);
        let is_open = index < OPEN_FILES || is_wanted;
        let is_drawn = RwSignal::new(is_open);
        let element = NodeRef::<leptos::html::Details>::new();
        if is_wanted {
            Effect::new(move |_| {
                element.get().map(|element| request_animation_frame(move || element.scroll_into_view()))
            });
        }
        let draw = move |_| {
            if !is_drawn.get_untracked() {
                is_drawn.set(true);
            }
        };
        view! {
            <details open=is_open node_ref=element on:toggle=draw>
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
