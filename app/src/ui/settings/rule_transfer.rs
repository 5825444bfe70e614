//! Rules as a JSON file.

use crate::browser;
use crate::error::{ApiError, Result};
use crate::ui::state::{RuleBook, report};
use crate::ui::widgets::{button, problem};
use leptos::prelude::*;
use rules::RuleFile;

const MAX_BYTES: f64 = 5e6;

#[component]
pub fn RuleTransfer() -> impl IntoView {
    let rule_book = RuleBook::get();
    let error = RwSignal::new(None);
    let done = RwSignal::new(None);
    let picker = NodeRef::<leptos::html::Input>::new();
    let export = move || {
        let rules = rule_book.permissions.get_untracked().rules;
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
                import(rule_book, file).await.map(|count| done.set(Some(format!("Rules imported: {count}."))))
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
                <input
                    type="file"
                    hidden
                    accept=".json,application/json"
                    aria-label="Rules file"
                    node_ref=picker
                    on:change=picked
                />
            </div>
            {problem(error)}
        </section>
    }
}

async fn import(rule_book: RuleBook, file: web_sys::File) -> Result<usize> {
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
    rule_book.change(add).await.map(|()| allow.len() + deny.len())
}
