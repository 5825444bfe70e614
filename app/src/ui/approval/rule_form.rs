//! Create Rule: answering a request for good.

use super::answerer::Answerer;
use crate::browser;
use crate::ui::widgets::{button, revealed};
use leptos::prelude::*;
use protocol::Decision;
use rules::Rule;

#[component]
pub fn RuleForm(
    suggestions: Vec<String>,
    has_parts: bool,
    answerer: Answerer,
    #[prop(into)] on_back: Callback<()>,
) -> impl IntoView {
    let allows = RwSignal::new(true);
    let text = RwSignal::new(suggestions.first().cloned().unwrap_or_default());
    let rule = Memo::new(move |_| Rule::parse(&text.read()).map(|rule| rule.to_string()));
    Effect::new(|| browser::focus("#rule-pattern"));
    let save = move || match rule.get_untracked() {
        Ok(rule) if allows.get_untracked() => answerer.add_allow_rule(rule),
        Ok(rule) => answerer.answer(Decision::Deny, Some(rule)),
        Err(_) => {}
    };
    let on_key = move |event: web_sys::KeyboardEvent| {
        // The field keeps the focus when the pane or the drawer opens over it.
        if browser::is_enter(&event) && browser::is_uncovered(&event_target(&event)) {
            event.prevent_default();
            save();
        }
    };
    let switch = move |value: bool| {
        // The part to deny is seldom the part to allow.
        if has_parts && allows.get_untracked() != value {
            text.set(String::new());
        }
        allows.set(value);
    };
    let kind = move |value: bool, label: &'static str| {
        view! {
            <button
                type="button"
                aria-pressed=move || (allows.get() == value).to_string()
                on:click=move |_| switch(value)
            >
                {label}
            </button>
        }
    };
    let suggestion = move |pattern: String| {
        let html = revealed(&pattern);
        let own = pattern.clone();
        view! {
            <button
                type="button"
                class="pattern"
                aria-pressed=move || (*text.read() == own).to_string()
                on:click=move |_| text.set(pattern.clone())
                inner_html=html
            ></button>
        }
    };
    let complaint = move || {
        rule.get().err().filter(|_| !text.read().is_empty()).map(|reason| {
            view! {
                <p class="problem" role="alert">
                    {reason}
                </p>
            }
        })
    };
    view! {
        <div class="rule-form">
            <div class="segmented" role="group" aria-label="Kind of rule">
                {kind(true, "Allow")}
                {kind(false, "Deny")}
            </div>
            <div class="patterns" role="group" aria-label="Suggested patterns, from narrow to broad">
                {suggestions.into_iter().map(suggestion).collect_view()}
            </div>
            <input
                id="rule-pattern"
                class="mono"
                aria-label="Pattern"
                spellcheck="false"
                bind:value=text
                on:keydown=on_key
            />
            {complaint}
            <div class="buttons">
                {button("", "Back", move || on_back.run(()))}
                <span class="spacer"></span>
                <button type="button" class="primary" disabled=move || rule.read().is_err() on:click=move |_| save()>
                    "Create Rule"
                </button>
            </div>
        </div>
    }
}
