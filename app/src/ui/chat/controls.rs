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

#[component]
pub fn LevelSwitch() -> impl IntoView {
    let chat = Chat::get();
    let rule_book = RuleBook::get();
    let is_offered = move || {
        let is_of_use = rule_book.permissions.with(|own| own.can_sandbox && !own.rules.auto_approve);
        is_of_use && chat.facts.role != Role::Reader && chat.status.read().mode != Mode::Ask
    };
    let is_on = Memo::new(move |_| chat.status.read().approval == Approval::Sandboxed);
    let switch = move |_| {
        let approval = if is_on.get_untracked() { Approval::Ask } else { Approval::Sandboxed };
        chat.configure(ConversationParams { approval: Some(approval), ..ConversationParams::default() });
    };
    view! {
        <button
            type="button"
            class="level"
            hidden=move || !is_offered()
            aria-label="Sandboxed work runs unasked"
            title="Run what stays in the workspace and its sandbox without asking"
            aria-pressed=move || is_on.get().to_string()
            on:click=switch
        >
            {icon(icondata_lu::LuShieldCheck)}
            <span>{move || if is_on.get() { "Sandboxed" } else { "Asks first" }}</span>
        </button>
    }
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

#[component]
pub fn EffortPicker() -> impl IntoView {
    let chat = Chat::get();
    let models = Models::get();
    let choose = move |effort: Effort| {
        chat.configure(ConversationParams { effort: Some(effort), ..ConversationParams::default() })
    };
    let chosen = Memo::new(move |_| chat.status.read().effort);
    let has_models = Memo::new(move |_| !models.list.read().models.is_empty());
    move || has_models.get().then(|| effort_select("picker", chosen, Callback::new(choose)))
}
