//! The settings that sit in the composer.

use crate::browser::network::servers_value;
use crate::ui::state::{Chat, Models, RuleBook};
use crate::ui::widgets::{effort_select, icon};
use leptos::prelude::*;
use protocol::{Approval, ConversationParams, Effort, Mode, Role};

#[component]
pub fn ModeSwitch() -> impl IntoView {
    let chat = Chat::get();
    let option = move |mode: Mode, label: &'static str, title: &'static str| {
        let choose = move |_| chat.configure(ConversationParams { mode: Some(mode), ..ConversationParams::default() });
        view! {
            <button
                type="button"
                title=title
                aria-pressed=move || (chat.status.read().mode == mode).to_string()
                on:click=choose
            >
                {label}
            </button>
        }
    };
    (chat.facts.role != Role::Reader).then(|| {
        view! {
            <div class="segmented" role="group" aria-label="Mode">
                {option(Mode::Ask, "Ask", "The agent can only read")}
                {option(Mode::Plan, "Plan", "The agent reads and runs commands, changes nothing, and ends with a plan")}
                {option(Mode::Work, "Work", "The agent can also edit files and run commands")}
            </div>
        }
    })
}

/// What a first question needs no thought of. Its label names what differs from the usual.
#[component]
pub fn Options() -> impl IntoView {
    let chat = Chat::get();
    let is_sandboxed = Memo::new(move |_| chat.status.read().approval == Approval::Sandboxed);
    let effort = Memo::new(move |_| chat.status.read().effort);
    let choose_effort = move |effort: Effort| {
        chat.configure(ConversationParams { effort: Some(effort), ..ConversationParams::default() })
    };
    let unusual = move || {
        let chosen = Effort::LABELS.iter().find(|(own, _)| *own == effort.get() && !own.is_default());
        let level = is_sandboxed.get().then_some("Sandboxed");
        level.into_iter().chain(chosen.map(|(_, label)| *label)).collect::<Vec<_>>().join(" · ")
    };
    view! {
        <details class="options-menu menu">
            <summary title="Options" class:unusual=move || !unusual().is_empty()>
                {icon(icondata_lu::LuSlidersHorizontal)}
                <span class="visually-hidden">"Options "</span>
                <span class="figure">{unusual}</span>
            </summary>
            <div class="popup">
                {level_switch(chat, is_sandboxed)} {effort_select("", effort, Callback::new(choose_effort))}
            </div>
        </details>
    }
}

fn level_switch(chat: Chat, is_on: Memo<bool>) -> AnyView {
    let rule_book = RuleBook::get();
    let is_offered = move || {
        let is_of_use = rule_book.permissions.with(|own| own.can_sandbox && !own.rules.auto_approve);
        is_of_use && chat.facts.role != Role::Reader && chat.status.read().mode != Mode::Ask
    };
    let switch = move |event| {
        let approval = if event_target_checked(&event) { Approval::Sandboxed } else { Approval::Ask };
        chat.configure(ConversationParams { approval: Some(approval), ..ConversationParams::default() });
    };
    view! {
        <label class="tick" hidden=move || !is_offered()>
            <input type="checkbox" prop:checked=servers_value(move || is_on.get()) on:change=switch />
            "Sandboxed work runs unasked"
        </label>
    }
    .into_any()
}

#[component]
pub fn ModelPicker() -> impl IntoView {
    let chat = Chat::get();
    let models = Models::get();
    let is_set_up = move |id: &str| models.list.read().models.iter().any(|model| model.id == id);
    let chosen = Memo::new(move |_| chat.status.read().model_in_use(is_set_up).map(str::to_owned));
    let choose = move |event| {
        chat.configure(ConversationParams { model: Some(event_target_value(&event)), ..ConversationParams::default() })
    };
    move || {
        let mut ids: Vec<String> = models.list.read().models.iter().map(|model| model.id.clone()).collect();
        let current = chosen.get_untracked().or(ids.first().cloned())?;
        // One that has been removed stays in view, so that the picker does not claim another is in use.
        if !ids.contains(&current) {
            ids.push(current.clone());
        }
        if ids.len() == 1 {
            return None;
        }
        let option = |id: String| view! { <option value=id.clone() selected={id == current}>{id.clone()}</option> };
        let options = ids.into_iter().map(option).collect_view();
        Some(view! {
            <select
                class="picker"
                aria-label="Model"
                prop:value=servers_value(move || chosen.get().unwrap_or_else(|| current.clone()))
                on:change=choose
            >
                {options}
            </select>
        })
    }
}
