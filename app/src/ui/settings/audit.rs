//! The audit log, for the owner.

use super::users::field;
use crate::api;
use crate::browser::{http, on_enter};
use crate::ui::state::{Facts, Projects, report};
use crate::ui::widgets::{button, problem, revealed};
use leptos::prelude::*;
use protocol::{AuditEntry, AuditFilter, AuditKind, AuditPage, AuditSettings};

fn label(kind: AuditKind) -> String {
    let word = kind.word().replace('_', "-");
    word[..1].to_uppercase() + &word[1..]
}

fn entry(entry: AuditEntry, projects: Projects) -> AnyView {
    let moment = String::from(js_sys::Date::new(&(entry.at as f64).into()).to_iso_string());
    let project = entry.project.map(|id| projects.name_of(&id.into())).unwrap_or_default();
    let facts = [format!("{} UTC", moment[..19].replace('T', " ")), project, entry.allowed_by];
    let facts: Vec<String> = facts.into_iter().filter(|fact| !fact.is_empty()).collect();
    let user = if entry.user.is_empty() { "Somebody".to_owned() } else { entry.user };
    view! {
        <li>
            <div>
                <strong>{user}</strong> " " <span class="hint">{label(entry.kind)}</span> " "
                <code inner_html=revealed(&entry.detail)></code>
                <p class="hint">{facts.join(" · ")}</p>
            </div>
        </li>
    }
    .into_any()
}

#[component]
pub fn AuditLog() -> impl IntoView {
    let facts = Facts::get();
    let projects = Projects::get();
    let error = RwSignal::new(None);
    let page = RwSignal::new(AuditPage::default());
    let [user, kind, text, from, to, days] = std::array::from_fn(|_| RwSignal::new(String::new()));
    let filter = Memo::new(move |_| {
        let given = |own: RwSignal<String>| Some(own.get()).filter(|own| !own.trim().is_empty());
        let kind = AuditKind::ALL.into_iter().find(|own| own.word() == kind.get());
        AuditFilter { user: given(user), q: given(text), from: given(from), to: given(to), kind, ..Default::default() }
    });
    let load = move |before: Option<i64>| {
        let asked = filter.get_untracked();
        report(error, async move {
            let mut fresh = api::records::audit_page(AuditFilter { before, ..asked.clone() }).await?;
            let last = page.try_read_untracked().and_then(|own| Some(own.entries.last()?.id));
            if filter.try_get_untracked() != Some(asked) || (before.is_some() && before != last) {
                return Ok(());
            }
            if before.is_some() {
                fresh.entries.splice(..0, page.get_untracked().entries);
            }
            if days.read_untracked().is_empty() {
                days.set(fresh.keep_days.map(|days| days.to_string()).unwrap_or_default());
            }
            page.set(fresh);
            Ok(())
        });
    };
    Effect::new(move || {
        filter.track();
        load(None);
    });
    let keep = move || {
        let keep_days = days.get_untracked().trim().parse().unwrap_or(0);
        report(error, async move { api::records::keep_audit(AuditSettings { keep_days }).await.map(|_| load(None)) });
    };
    let export = move || {
        let query = serde_json::to_value(filter.get()).unwrap_or_default();
        facts.base.read_value().url(&http::with_query("/ui/audit/export/jsonl", &query))
    };
    let kind_option = |kind: AuditKind| view! { <option value=kind.word()>{label(kind)}</option> };
    let older = move || {
        let last = page.read().entries.last().filter(|_| page.read().has_more)?.id;
        Some(button("quiet", "Show older entries", move || load(Some(last))))
    };
    let rows = move || page.get().entries.into_iter().map(|own| entry(own, projects)).collect_view();
    view! {
        <section aria-label="Retention">
            <div class="buttons fields" on:keydown=on_enter(keep)>
                {field("Days to keep entries. Older ones are deleted", "text", days)}
                {button("", "Save", keep)}
            </div>
        </section>
        <section aria-label="Audit log" class="audit">
            <div class="buttons fields">
                {field("User", "text", user)}
                <label class="field">
                    <span>"Kind"</span>
                    <select bind:value=kind><option value="">"Any"</option> {AuditKind::ALL.map(kind_option)}</select>
                </label>
                {field("Text", "text", text)}
                {field("From", "date", from)}
                {field("To", "date", to)}
            </div>
            <p><a href=export download="">"Download these as JSON lines"</a></p>
            {problem(error)}
            <ul class="rows">{rows}</ul>
            {move || page.read().entries.is_empty().then(|| view! { <p class="hint">"No entry fits."</p> })}
            {older}
        </section>
    }
}
