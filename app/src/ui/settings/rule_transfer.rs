//! Rules as a JSON file.

use super::report;
use crate::api::ApiError;
use crate::browser::{self, api};
use crate::ui::session::Session;
use crate::ui::widgets::{button, problem};
use leptos::prelude::*;
use rules::RuleFile;

const MAX_BYTES: f64 = 5e6;

#[component]
pub fn RuleTransfer() -> impl IntoView {
    let (session, error, done, picker) =
        (Session::get(), RwSignal::new(None), RwSignal::new(None), NodeRef::<leptos::html::Input>::new());
    let export = move || {
        let rules = session.permissions.get_untracked().rules;
        browser::download(
            "codumentor-rules.json",
            &serde_json::to_string_pretty(&RuleFile { allow: rules.allow, deny: rules.deny }).unwrap_or_default(),
        );
    };
    let picked = move |_| {
        let Some(input) = picker.get_untracked() else { return };
        if let Some(file) = input.files().and_then(|files| files.get(0)) {
            done.set(None);
            report(error, async move {
                import(session, file).await.map(|count| done.set(Some(format!("Rules imported: {count}."))))
            });
        }
        input.set_value("");
    };
    view! {
        <section>
            <h3>"Import and export"<span class="hint">"An import adds to your rules."</span></h3>
            <div class="buttons">
                {button("", "Import…", move || picker.get_untracked().into_iter().for_each(|input| input.click()))}
                {button("", "Export", export)}
                <span role="status">{move || done.get()}</span>
                <input type="file" hidden accept=".json,application/json" aria-label="Rules file" node_ref=picker on:change=picked />
            </div>
            {problem(error)}
        </section>
    }
}

async fn import(session: Session, file: web_sys::File) -> api::Result<usize> {
    let refusal = |reason: &str| ApiError::invalid(format!("{} was not imported. {reason}", file.name()));
    if file.size() > MAX_BYTES {
        return Err(refusal("It is over the limit of 5 MB."));
    }
    let text = browser::read_file(&file).await.ok_or_else(|| refusal("The browser could not read it."))?;
    let RuleFile { allow, deny } = RuleFile::parse(&text).map_err(|reason| refusal(&reason))?;
    let add = |rules: &mut protocol::RuleSettings| {
        rules.allow.extend(allow.iter().cloned());
        rules.deny.extend(deny.iter().cloned());
    };
    session.change_rules(add).await.map(|()| allow.len() + deny.len())
}
