//! The allow list or the deny list.

use crate::api;
use crate::browser;
use crate::error::Result;
use crate::ui::each::Each;
use crate::ui::state::{Notices, RuleBook, report};
use crate::ui::widgets::{icon, icon_button, problem};
use icondata_lu as icons;
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::{RuleSettings, TrackedMatch};
use rules::Rule;

fn list(rules: &mut RuleSettings, denies: bool) -> &mut Vec<String> {
    if denies { &mut rules.deny } else { &mut rules.allow }
}

async fn remove(rule_book: RuleBook, notices: Notices, denies: bool, rule: String) -> Result<()> {
    let mut shown = rule_book.permissions.get_untracked().rules;
    let position = list(&mut shown, denies).iter().position(|other| *other == rule).unwrap_or_default();
    rule_book.change(|rules| list(rules, denies).retain(|other| *other != rule)).await?;
    notices.removed(format!("Removed {rule}."), move || {
        let rule = rule.clone();
        rule_book.change(move |rules| {
            let list = list(rules, denies);
            list.insert(position.min(list.len()), rule.clone());
        })
    });
    Ok(())
}

#[component]
pub fn RuleList(denies: bool) -> impl IntoView {
    let rule_book = RuleBook::get();
    let notices = Notices::get();
    let error = RwSignal::new(None);
    let typed = RwSignal::new(String::new());
    let tracked = RwSignal::new(Vec::<TrackedMatch>::new());
    let rules = Memo::new(move |_| {
        let mut permissions = rule_book.permissions.get();
        let locked = permissions.locked_deny.into_iter().filter(|_| denies).map(|rule| (rule, true));
        locked.chain(list(&mut permissions.rules, denies).drain(..).map(|rule| (rule, false))).collect::<Vec<_>>()
    });
    Effect::new(move || {
        if denies && !rules.read().is_empty() {
            spawn_local(async move { tracked.set(api::permissions::tracked().await.unwrap_or_default()) });
        }
    });
    let parsed = Memo::new(move |_| {
        (!typed.read().trim().is_empty()).then(|| Rule::parse(&typed.read()).map(|rule| rule.to_string()))
    });
    let add = move || {
        let Some(Ok(rule)) = parsed.get_untracked() else { return };
        let text = typed.get_untracked();
        report(error, async move {
            rule_book.change(|rules| list(rules, denies).push(rule.clone())).await?;
            typed.maybe_update(|now| (*now == text).then(|| now.clear()).is_some());
            Ok(())
        });
    };
    let row = move |(rule, is_locked): (String, bool)| {
        let own = StoredValue::new(rule.clone());
        let on_remove = move || {
            let rule = own.get_value();
            report(error, remove(rule_book, notices, denies, rule));
        };
        let in_git = move || {
            let path = tracked.read().iter().find(|found| found.rule == *own.read_value())?.path.clone();
            let text = format!("Git tracks {path}. What its history holds cannot be hidden from commands.");
            Some(view! { <p class="hint">{text}</p> })
        };
        let control = match is_locked {
            true => view! {
                <span class="badge" title="Set in codumentor.yaml or by the owner">
                    {icon(icons::LuLock)}
                    "Locked"
                </span>
            }
            .into_any(),
            false => icon_button(icons::LuX, format!("Remove {rule}"), on_remove),
        };
        view! {
            <li>
                <div>
                    <code>{rule}</code>
                    {in_git}
                </div>
                {control}
            </li>
        }
    };
    let (title, label, hint, example) = match denies {
        true => ("Deny rules", "New deny rule", "Checked first. Nothing overrules them.", "Shell(rm -rf:*)"),
        false => ("Allow rules", "New allow rule", "What matches no rule asks.", "Shell(npm run:*)"),
    };
    view! {
        <section aria-label=title>
            <h3>{title}<span class="hint">{hint}</span></h3>
            <ul class="rows">
                <Each each=move || rules.get() key=Clone::clone children=row />
            </ul>
            <div class="buttons">
                <input
                    class="mono"
                    aria-label=label
                    placeholder=example
                    spellcheck="false"
                    bind:value=typed
                    aria-invalid=move || matches!(*parsed.read(), Some(Err(_))).to_string()
                    on:keydown=move |event| {
                        if browser::is_enter(&event) {
                            add()
                        }
                    }
                />
                <button type="button" disabled=move || !matches!(*parsed.read(), Some(Ok(_))) on:click=move |_| add()>
                    "Add"
                </button>
            </div>
            <p class="check" role="status">
                {move || parsed.get().and_then(Result::err)}
            </p>
            {problem(error)}
        </section>
    }
}
