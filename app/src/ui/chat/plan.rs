//! What can be done with a plan: start the work, edit the plan first, or comment on it.

use super::kept_text::KeptText;
use crate::browser;
use crate::ui::draft;
use crate::ui::each::Each;
use crate::ui::rest::later;
use crate::ui::state::{Chat, report};
use crate::ui::widgets::{button, icon, problem};
use leptos::prelude::*;
use protocol::{Mode, TurnId, TurnParams};

const START_EDITED: &str = "Carry out the plan, as I have edited it:";

#[component]
pub fn PlanBar() -> impl IntoView {
    let chat = Chat::get();
    let plan = Memo::new(move |_| {
        let status = chat.status.read();
        status
            .plan
            .clone()
            .filter(|_| status.active_turn_id.is_none() && status.queue.is_empty() && status.mode == Mode::Plan)
    });
    view! {
        <Each each=move || plan.get() key=TurnId::clone let:turn_id>
            {later(move |rest| (rest.plan)(turn_id))}
        </Each>
    }
}

/// The turn's last answer, if that is among the items.
fn plan_text(chat: Chat, turn_id: &TurnId) -> Option<String> {
    let items = chat.items.read_untracked();
    items.cells().iter().rev().find_map(|cell| {
        let item = cell.0.read_untracked();
        item.answer().and(item.said()).filter(|_| item.turn_id.as_ref() == Some(turn_id)).map(str::to_owned)
    })
}

#[component]
pub fn Plan(turn_id: TurnId) -> impl IntoView {
    let chat = Chat::get();
    let error = RwSignal::new(None);
    let kept = KeptText::new(chat, format!("plan:{turn_id}"));
    let turn_id = StoredValue::new(turn_id);
    let is_editing = RwSignal::new(false);
    let is_busy = StoredValue::new(false);
    Effect::new(move || is_editing.set(kept.stored().is_some()));
    Effect::new(move || {
        if let Some(field) = kept.field.get().filter(|_| kept.stored().is_none()) {
            field.set_value(&plan_text(chat, &turn_id.read_value()).unwrap_or_default());
            let _ = field.set_selection_range(0, 0).and_then(|()| field.focus());
        }
    });
    let edit = move || {
        report(error, async move {
            chat.show_end().await?;
            is_editing.try_set(true);
            Ok(())
        })
    };
    let discard = move || {
        kept.keep(None);
        is_editing.set(false);
        browser::focus_composer();
    };
    let start = move || {
        if is_editing.get_untracked() && kept.text().is_none() {
            return error.set(Some("The plan is empty. Write one, or discard the edits.".to_owned()));
        }
        if std::mem::replace(&mut *is_busy.write_value(), true) {
            return;
        }
        let edited = kept.stored().filter(|_| is_editing.get_untracked());
        let text = edited.map(|plan| format!("{START_EDITED}\n\n{plan}")).unwrap_or_default();
        let params = TurnParams { text, plan: Some(turn_id.get_value()), ..TurnParams::default() };
        browser::focus_composer();
        report(error, async move {
            let outcome = kept.sending(chat.send(&params)).await;
            is_busy.try_set_value(outcome.is_ok());
            outcome
        });
    };
    let editor = move || {
        let keep = move |_| kept.keep(kept.text());
        view! { <textarea aria-label="Edited plan" node_ref=kept.field on:input=keep></textarea> }
    };
    let others = move || {
        if is_editing.get() {
            return button("quiet", "Discard edits", discard);
        }
        // Pressing it must not clear the selection that it quotes.
        view! {
            <button
                type="button"
                title="Select a part of the plan to quote it"
                on:mousedown=|event| event.prevent_default()
                on:click=|_| comment()
            >
                "Comment"
            </button>
            {button("", "Edit", edit)}
        }
        .into_any()
    };
    view! {
        <section class="prompt-card plan" aria-label="Plan">
            {move || is_editing.get().then(editor)}
            {problem(error)}
            <div class="buttons">
                <h2>{icon(icondata_lu::LuClipboardList)}"The plan is ready"</h2>
                {others}
                {button("primary", "Start work", start)}
            </div>
        </section>
    }
}

fn comment() {
    let selection =
        window().get_selection().ok().flatten().map(|own| String::from(own.to_string())).unwrap_or_default();
    let quoted: String = selection.trim().lines().map(|line| format!("> {line}\n")).collect();
    if !quoted.is_empty() {
        draft::add(&format!("{}{quoted}\n", if draft::has_text() { "\n\n" } else { "" }));
    }
    browser::focus("#message");
}
