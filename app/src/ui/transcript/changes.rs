//! What a turn changed, and undoing it.

use crate::transcript::ItemBody;
use crate::ui::code::counts;
use crate::ui::state::{Cell, Chat, Pane, report};
use crate::ui::widgets::{Modal, button, close_dialog, files, icon, problem};
use leptos::prelude::*;
use protocol::{ChangeSummary, ChangedFile, Role, TurnId, UndoOutcome};

const LISTED_FILES: usize = 8;
const LISTED_PATHS: usize = 200;
const CONFLICTS: &str = "Left as they are, because they have changed since or cannot be put back";
const UNSAVED: &str = "Cannot be restored";

fn paths(heading: &'static str, paths: &[String]) -> AnyView {
    if paths.is_empty() {
        return ().into_any();
    }
    let more = (paths.len() > LISTED_PATHS).then(|| format!("and {} more", paths.len() - LISTED_PATHS));
    let listed = paths.iter().take(LISTED_PATHS).cloned().chain(more);
    let items = listed.map(|path| view! { <li><code>{path}</code></li> }).collect_view();
    view! { <div class="paths"><p>{heading}":"</p><ul aria-label=heading>{items}</ul></div> }.into_any()
}

#[component]
pub fn ChangesCard(cell: Cell) -> impl IntoView {
    let chat = Chat::get();
    let item = RwSignal::from(cell.0);
    let is_asking = RwSignal::new(false);
    let turn_id = StoredValue::new(item.read_untracked().turn_id.clone().unwrap_or_default());
    let state = Memo::new(move |_| match &item.read().body {
        ItemBody::Changes { summary, undone } => (summary.clone(), undone.clone()),
        _ => Default::default(),
    });
    let action = move || if state.read().1.is_some() { "Redo" } else { "Undo" };
    let ChangeSummary { files: changed, unsaved } = state.get_untracked().0;
    let added = changed.iter().map(|file| file.added).sum();
    let removed = changed.iter().map(|file| file.removed).sum();
    let line = |file: &ChangedFile| {
        view! { <li><code>{file.path.clone()}</code>{counts(file.added, file.removed)}</li> }
    };
    let listed = changed.iter().take(LISTED_FILES).map(line).collect_view();
    let can_undo = !chat.read_only && chat.facts.role != Role::Reader;
    let buttons = (!changed.is_empty()).then(|| {
        let undo = can_undo.then(|| {
            view! {
                <button type="button" class="quiet" on:click=move |_| is_asking.set(true)>
                    {action}
                </button>
            }
        });
        view! {
            {counts(added, removed)}
            {move || state.read().1.is_some().then(|| view! { <span class="badge">"Undone"</span> })}
            <span class="spacer"></span>
            {button("quiet", "View diff", move || chat.address.show(Some(Pane::Changes(turn_id.get_value()))))}
            {undo}
        }
    });
    let unlisted = (changed.len() > LISTED_FILES)
        .then(|| view! { <li class="hint">{format!("and {} more", changed.len() - LISTED_FILES)}</li> });
    let title = if changed.is_empty() {
        "Changes that cannot be undone".to_owned()
    } else {
        format!("{} changed", files(changed.len()))
    };
    view! {
        <section class="changes" role="group" aria-label="Changes of this turn">
            <div class="changes-bar">
                {icon(icondata_lu::LuFileDiff)}
                <strong>
                    {title}
                </strong>
                {buttons}
            </div>
            <ul class="changed">
                {listed}
                {unlisted}
            </ul>
            {move || state.get().1.map(|undone| paths(CONFLICTS, &undone.conflicts))}
            {paths(UNSAVED, &unsaved)}
            {move || is_asking.get().then(|| untrack(|| dialog(chat, turn_id.get_value(), action(), is_asking)))}
        </section>
    }
}

/// Shows what will happen before it does.
fn dialog(chat: Chat, turn_id: TurnId, action: &'static str, is_asking: RwSignal<bool>) -> AnyView {
    let error = RwSignal::new(None);
    let plan = RwSignal::new(None::<UndoOutcome>);
    let is_busy = StoredValue::new(false);
    let turn_id = StoredValue::new(turn_id);
    let request = move |preview: bool| {
        if std::mem::replace(&mut is_busy.write_value(), true) {
            return;
        }
        let turn_id = turn_id.get_value();
        report(error, async move {
            let outcome = if action == "Undo" {
                chat.api().undo(&turn_id, preview).await
            } else {
                chat.api().redo(&turn_id, preview).await
            };
            is_busy.set_value(outcome.is_ok() && !preview);
            let outcome = outcome?;
            if preview {
                plan.set(Some(outcome));
            } else {
                chat.notices.say(&format!("{} put back.", files(outcome.reverted.len())));
                close_dialog();
            }
            Ok(())
        });
    };
    request(true);
    let body = move |plan: UndoOutcome| {
        view! {
            {paths(
                if action == "Undo" { "Will be reverted, keeping your own edits" } else { "Will be changed again" },
                &plan.reverted,
            )}
            {plan.reverted.is_empty().then(|| view! { <p>"There is nothing that can be put back."</p> })}
            {paths(CONFLICTS, &plan.conflicts)}
            {paths(UNSAVED, &plan.unsaved)}
            <p class="hint">
                "What you saved while one of its commands ran counts as the turn's. "
                "Git's index, branches and stash are never touched, "
                "nor is what a command did to ignored files."
            </p>
            <div class="buttons">
                <span class="spacer"></span>
                {button("", "Cancel", close_dialog)}
                {(!plan.reverted.is_empty()).then(|| button("primary", action, move || request(false)))}
            </div>
        }
    };
    view! {
        <Modal title=format!("{action} this turn's changes") class="small" on_close=move |()| is_asking.set(false)>
            <div class="modal-body">{problem(error)}{move || plan.get().map(body)}</div>
        </Modal>
    }
    .into_any()
}
