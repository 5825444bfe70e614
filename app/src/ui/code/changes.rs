//! The full diff of a turn.

use super::file_diff::FileDiff;
use crate::browser::storage;
use crate::ui::state::{Chat, report};
use crate::ui::widgets::problem;
use leptos::prelude::*;
use protocol::{ChangedFile, TurnId};

/// Later files start folded, so that a turn which changed thousands opens at once.
pub const OPEN_FILES: usize = 20;
const LAYOUT: &str = "diff-layout";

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

/// Whether diffs are side by side, and the buttons that choose it.
pub fn layout_switch() -> (RwSignal<bool>, AnyView) {
    let is_split = RwSignal::new(storage::get(LAYOUT).is_some_and(|layout| layout == "Split"));
    let layout = move |label: &'static str| {
        let choose = move |_| {
            storage::set(LAYOUT, label);
            is_split.set(label == "Split");
        };
        let is_chosen = move || (is_split.get() == (label == "Split")).to_string();
        view! { <button type="button" aria-pressed=is_chosen on:click=choose>{label}</button> }
    };
    let buttons = view! {
        <div class="segmented" role="group" aria-label="Layout">{layout("Unified")}{layout("Split")}</div>
    };
    (is_split, buttons.into_any())
}

#[component]
pub fn FullDiff(chat: Chat, turn_id: TurnId, wanted: Option<String>) -> impl IntoView {
    let error = RwSignal::new(None);
    let files = RwSignal::new(Vec::new());

    let turn_id = StoredValue::new(turn_id);
    let (is_split, layouts) = layout_switch();
    let conversation = chat.api();
    let own_turn = turn_id.get_value();
    report(error, async move { conversation.changes(&own_turn).await.map(|summary| files.set(summary.files)) });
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
        let own_path = path.clone();
        let lines = move || {
            let plain = diff.clone().unwrap_or_default();
            view! { <FileDiff chat turn_id=turn_id.get_value() path=own_path.clone() plain is_split /> }
        };
        view! {
            <details open=is_open node_ref=element on:toggle=draw>
                <summary>
                    <code>{path}</code>
                    {counts(added, removed)}
                </summary>
                {move || is_drawn.get().then(&lines)}
            </details>
        }
    };
    view! {
        <div class="pane-tools">
            <h2>"Changes of one turn"</h2>
            {layouts}
        </div>
        <div class="full-diff">
            {problem(error)}{move || files.get().into_iter().enumerate().map(file).collect_view()}
        </div>
    }
}
