//! The dialog for Undo and Redo, which shows what will happen before it does.

use crate::ui::state::{Chat, report};
use crate::ui::widgets::{Modal, button, close_dialog, files, problem};
use leptos::prelude::*;
use protocol::{TurnId, UndoOutcome, UndoParams};

pub const CONFLICTS: &str = "Left as they are, because they have changed since, are in use or cannot be put back";
pub const UNSAVED: &str = "Cannot be restored";
const UNKNOWN: &str = "Changed while a command ran, perhaps by you. Tick those to revert";
const LISTED_PATHS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Undo,
    Redo,
}

impl Action {
    pub fn word(self) -> &'static str {
        match self {
            Self::Undo => "Undo",
            Self::Redo => "Redo",
        }
    }
}

pub fn paths(heading: &'static str, paths: &[String]) -> AnyView {
    listing(heading, paths, |path| view! { <code>{path}</code> }.into_any())
}

fn listing(heading: &'static str, paths: &[String], show: impl Fn(String) -> AnyView) -> AnyView {
    if paths.is_empty() {
        return ().into_any();
    }
    let mut rows: Vec<AnyView> = paths.iter().take(LISTED_PATHS).cloned().map(show).collect();
    if paths.len() > LISTED_PATHS {
        rows.push(format!("and {} more", paths.len() - LISTED_PATHS).into_any());
    }
    let rows = rows.into_iter().map(|row| view! { <li>{row}</li> }).collect_view();
    view! { <div class="paths"><p>{heading} ":"</p><ul aria-label=heading>{rows}</ul></div> }.into_any()
}

/// A box for each change of unknown author, and one for all of them.
fn choices(unknown: Vec<String>, ticked: RwSignal<Vec<String>>) -> AnyView {
    let checkbox = move |label: String, own: Vec<String>| {
        let own = StoredValue::new(own);
        let is_ticked = move || match &own.read_value()[..] {
            [only] => ticked.read().contains(only),
            all => ticked.read().len() == all.len(),
        };
        let change = move |event| match (event_target_checked(&event), &own.read_value()[..]) {
            (true, [only]) => ticked.write().push(only.clone()),
            (false, [only]) => ticked.write().retain(|path| path != only),
            (true, all) => ticked.set(all.to_vec()),
            (false, _) => ticked.set(Vec::new()),
        };
        view! { <label class="tick"><input type="checkbox" prop:checked=is_ticked on:change=change />{label}</label> }
            .into_any()
    };
    let each = listing(UNKNOWN, &unknown, |path| checkbox(path.clone(), vec![path]));
    let all = (unknown.len() > 1).then(|| checkbox(format!("All {}", files(unknown.len())), unknown));
    view! { {each} {all} }.into_any()
}

#[component]
pub fn UndoDialog(turn_id: TurnId, action: Action, #[prop(into)] on_close: Callback<()>) -> impl IntoView {
    let chat = Chat::get();
    let error = RwSignal::new(None);
    let plan = RwSignal::new(None::<UndoOutcome>);
    let ticked = RwSignal::new(Vec::new());
    let is_busy = StoredValue::new(false);
    let turn_id = StoredValue::new(turn_id);
    let request = move |preview: bool| {
        if std::mem::replace(&mut is_busy.write_value(), true) {
            return;
        }
        let turn_id = turn_id.get_value();
        let params = UndoParams { preview, also: ticked.get_untracked() };
        report(error, async move {
            let outcome = match action {
                Action::Undo => chat.api().undo(&turn_id, &params).await,
                Action::Redo => chat.api().redo(&turn_id, &params).await,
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
    let heading = match action {
        Action::Undo => "Will be reverted, keeping your own edits",
        Action::Redo => "Will be changed again",
    };
    let body = move |plan: UndoOutcome| {
        let is_certain = !plan.reverted.is_empty() || plan.stops_jobs;
        let jobs = "A job of this turn has changed files too. It will be stopped, and those changes reverted.";
        let is_possible = is_certain || !plan.unknown.is_empty();
        let has_nothing = move || !is_certain && ticked.read().is_empty();
        let confirm = view! {
            <button type="button" class="primary" disabled=has_nothing on:click=move |_| request(false)>
                {action.word()}
            </button>
        };
        view! {
            {paths(heading, &plan.reverted)}
            {plan.stops_jobs.then(|| view! { <p class="caution">{jobs}</p> })}
            {(!is_possible).then(|| view! { <p>"There is nothing that can be put back."</p> })}
            {choices(plan.unknown, ticked)}
            {paths(CONFLICTS, &plan.conflicts)}
            {paths(UNSAVED, &plan.unsaved)}
            <p class="hint">"Git's index, branches and stash are never touched, nor are caches and build output."</p>
            <div class="buttons">
                <span class="spacer"></span>
                {button("", "Cancel", close_dialog)}
                {is_possible.then_some(confirm)}
            </div>
        }
    };
    view! {
        <Modal title=format!("{} this turn's changes", action.word()) class="small" on_close>
            <div class="modal-body">{problem(error)} {move || plan.get().map(body)}</div>
        </Modal>
    }
}
