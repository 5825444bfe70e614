//! What a turn changed, and how much of that is undone.

use super::undo::{Action, CONFLICTS, UNSAVED, UndoDialog, paths};
use crate::transcript::ItemBody;
use crate::ui::code::counts;
use crate::ui::state::{Cell, Chat, Pane};
use crate::ui::widgets::{button, files, icon};
use leptos::prelude::*;
use protocol::{Author, ChangeSummary, ChangedFile, Role, UndoOutcome};

const LISTED_FILES: usize = 8;

#[component]
pub fn ChangesCard(cell: Cell) -> impl IntoView {
    let chat = Chat::get();
    let item = RwSignal::from(cell.0);
    let turn_id = StoredValue::new(item.read_untracked().turn_id.clone().unwrap_or_default());
    let asked = RwSignal::new(None::<Action>);
    let state = Memo::new(move |_| match &item.read().body {
        ItemBody::Changes { summary, undone } => (summary.clone(), undone.clone()),
        _ => Default::default(),
    });
    let is_undone = Memo::new(move |_| state.read().1.is_some());
    let is_all_undone = Memo::new(move |_| state.read().1.as_ref().is_some_and(left_nothing));
    let has_files = Memo::new(move |_| !state.read().0.files.is_empty());

    let title = move || {
        let changed = &state.read().0.files;
        if changed.is_empty() {
            return view! { <strong>"Changes that cannot be undone"</strong> }.into_any();
        }
        let added = changed.iter().map(|file| file.added).sum();
        let removed = changed.iter().map(|file| file.removed).sum();
        view! { <strong>{format!("{} changed", files(changed.len()))}</strong> {counts(added, removed)} }.into_any()
    };
    let badge = move || {
        let word = if is_all_undone.get() { "Undone" } else { "Partly undone" };
        is_undone.get().then(|| view! { <span class="badge">{word}</span> })
    };
    // One button serves both ways, so that it keeps the focus.
    let first_action = move || if is_undone.get() { Action::Redo } else { Action::Undo };
    let actions = move || {
        let has_rest = move || is_undone.get() && !is_all_undone.get();
        view! {
            {move || has_rest().then(|| button("quiet", "Undo the rest", move || asked.set(Some(Action::Undo))))}
            <button type="button" class="quiet" on:click=move |_| asked.set(Some(first_action()))>
                {move || first_action().word()}
            </button>
        }
    };
    let can_undo = !chat.read_only && chat.facts.role != Role::Reader;
    let show_diff =
        Callback::new(move |path| chat.address.show(Some(Pane::Changes { turn_id: turn_id.get_value(), path })));
    let buttons = move || {
        has_files
            .get()
            .then(|| view! { {button("quiet", "View diff", move || show_diff.run(None))} {can_undo.then(actions)} })
    };
    let dialog = move || {
        let action = asked.get()?;
        Some(view! { <UndoDialog turn_id=turn_id.get_value() action on_close=move |()| asked.set(None) /> })
    };
    view! {
        <section class="changes" role="group" aria-label="Changes of this turn">
            <div class="changes-bar">
                {icon(icondata_lu::LuFileDiff)}
                {title}
                {badge}
                <span class="spacer"></span>
                {buttons}
            </div>
            {move || state.with(|(summary, undone)| lists(summary, undone.as_ref(), show_diff))}
            {dialog}
        </section>
    }
}

fn left_nothing(outcome: &UndoOutcome) -> bool {
    outcome.conflicts.is_empty() && outcome.unknown.is_empty()
}

fn lists(summary: &ChangeSummary, undone: Option<&UndoOutcome>, show_diff: Callback<Option<String>>) -> AnyView {
    let line = |file: &ChangedFile| {
        let is_undone = undone.is_some_and(|undone| !left_nothing(undone) && undone.reverted.contains(&file.path));
        let mark = match file.author {
            _ if is_undone => Some("undone"),
            Author::Turn => None,
            Author::Unknown => Some("author unknown"),
            Author::Shared => Some("someone else wrote too"),
        };
        let mark = mark.map(|mark| view! { <span class="hint">{mark}</span> });
        let path = file.path.clone();
        view! {
            <li>
                <button type="button" class="path" on:click=move |_| show_diff.run(Some(path.clone()))>
                    <code>{file.path.clone()}</code>
                </button>
                {mark}
                {counts(file.added, file.removed)}
            </li>
        }
    };
    let listed = summary.files.iter().take(LISTED_FILES).map(line).collect_view();
    let unlisted = summary.files.len().saturating_sub(LISTED_FILES);
    let more = (unlisted > 0).then(|| view! { <li class="hint">{format!("and {unlisted} more")}</li> });
    view! {
        <ul class="changed">{listed} {more}</ul>
        {undone.map(|undone| paths(CONFLICTS, &undone.conflicts))}
        {paths(UNSAVED, &summary.unsaved)}
    }
    .into_any()
}
