//! The project's checks, as they stand for the files now.

use super::Reviewing;
use crate::ui::each::Each;
use crate::ui::state::{Panels, Tab};
use crate::ui::widgets::button;
use leptos::prelude::*;
use protocol::{Check, CheckState, Role};

pub(super) fn checks(reviewing: Reviewing) -> AnyView {
    let Reviewing { chat, review, .. } = reviewing;
    let has_checks = Memo::new(move |_| !review.read().checks.is_empty());
    let start = move || chat.notices.attempt(async move { chat.api().start_checks().await });
    let section = move || {
        view! {
            <section aria-label="Checks">
                <h3>"Checks" {(chat.facts.role != Role::Reader).then(|| button("", "Run checks", start))}</h3>
                <Each
                    each=move || review.read().checks.clone()
                    key=|own| (own.name.clone(), own.command.clone(), own.state, own.output.clone())
                    children=move |own| check(reviewing, own)
                />
            </section>
        }
    };
    (move || has_checks.get().then(section)).into_any()
}

fn check(reviewing: Reviewing, Check { name, command, state, output, merged_with }: Check) -> AnyView {
    let (class, label) = match state {
        CheckState::NotRun => ("badge", "Not run"),
        CheckState::Running => ("badge", "Running"),
        CheckState::Passed => ("badge good", "Passed"),
        CheckState::Failed => ("badge bad", "Failed"),
        CheckState::Stale => ("badge", "Stale: changed since"),
    };
    let place = merged_with.map(|commit| format!(" on the merge with the target (`git merge {commit}`)"));
    let quoted: String = output.lines().map(|line| format!("    {line}\n")).collect();
    let request =
        format!("The check {name} failed{}. Mend that.\n\n    $ {command}\n{quoted}", place.unwrap_or_default());
    let send = move || reviewing.tell_agent("check", request.clone());
    let is_owner = reviewing.chat.facts.role == Role::Owner;
    let panels = Panels::get();
    let edit = move || panels.settings.set(Some(Tab::Projects));
    view! {
        <div>
            <details open={state == CheckState::Failed}>
                <summary><strong>{name}</strong> <span class=class>{label}</span></summary>
                <pre tabindex="0">{format!("$ {command}\n{output}")}</pre>
            </details>
            {(state == CheckState::Failed).then(|| button("", "Send the failure to the agent", send))}
            {(state == CheckState::Failed && is_owner).then(|| button("quiet", "Edit the checks", edit))}
        </div>
    }
    .into_any()
}
