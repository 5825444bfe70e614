//! One project's checks, set-up command, rules, instructions and forge.

use crate::api;
use crate::browser;
use crate::ui::state::report;
use crate::ui::widgets::{button, problem};
use leptos::prelude::*;
use protocol::{CheckoutKind, Forge, ForgeKind, Project, ProjectParams};
use std::collections::BTreeMap;

const FORGES: [(ForgeKind, &str); 3] =
    [(ForgeKind::Github, "GitHub"), (ForgeKind::Gitlab, "GitLab"), (ForgeKind::Gitea, "Gitea")];

fn area(label: &'static str, placeholder: &'static str, text: RwSignal<String>) -> AnyView {
    let keep = move |event| text.set(event_target_value(&event));
    view! {
        <label class="field">
            <span>{label}</span>
            <textarea rows="2" placeholder=placeholder prop:value=move || text.get() on:input=keep></textarea>
        </label>
    }
    .into_any()
}

fn line(label: &'static str, kind: &'static str, placeholder: &'static str, text: RwSignal<String>) -> AnyView {
    let keep = move |event| text.set(event_target_value(&event));
    view! {
        <label class="field">
            <span>{label}</span>
            <input type=kind autocomplete="off" placeholder=placeholder prop:value=move || text.get() on:input=keep />
        </label>
    }
    .into_any()
}

fn filled_lines(text: &str) -> Vec<String> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

fn checks_as_text(checks: &BTreeMap<String, String>) -> String {
    checks.iter().map(|(name, command)| format!("{name}: {}\n", command.replace('\n', "\n  "))).collect()
}

/// An indented line goes on with the command above it.
fn checks_of(text: &str) -> Result<BTreeMap<String, String>, String> {
    let mut checks: Vec<(String, String)> = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        if let Some(((_, command), more)) = checks.last_mut().zip(line.strip_prefix("  ")) {
            *command += &format!("\n{more}");
            continue;
        }
        let Some((name, command)) = line.split_once(": ") else {
            return Err(format!("\"{line}\" has no name. Write a check as in \"test: npm test\"."));
        };
        if checks.iter().any(|(known, _)| known == name.trim()) {
            return Err(format!("Two checks are named {name}. Rename one."));
        }
        checks.push((name.trim().to_owned(), command.trim().to_owned()));
    }
    Ok(checks.into_iter().collect())
}

pub fn project_form(project: Project, is_open: RwSignal<bool>) -> AnyView {
    let Project { id, settings, has_token, mut suggested_checks, .. } = project;
    suggested_checks.retain(|name, _| !settings.checks.contains_key(name));
    let error = RwSignal::new(None);
    let checks = RwSignal::new(checks_as_text(&settings.checks));
    let setup = RwSignal::new(settings.setup);
    let allow = RwSignal::new(settings.allow.join("\n"));
    let deny = RwSignal::new(settings.deny.join("\n"));
    let instructions = RwSignal::new(settings.instructions);
    let branches = RwSignal::new(settings.checkout == CheckoutKind::Branch);
    let forge = settings.forge.unwrap_or_default();
    let forge_kind = RwSignal::new(forge.kind);
    let forge_url = RwSignal::new(forge.url);
    let token = RwSignal::new(String::new());
    let save = move |event: web_sys::SubmitEvent| {
        event.prevent_default();
        let checks = match checks_of(&checks.get_untracked()) {
            Ok(checks) => checks,
            Err(cause) => return error.set(Some(cause)),
        };
        let params = ProjectParams {
            checks: Some(checks),
            setup: Some(setup.get_untracked()),
            checkout: Some(if branches.get_untracked() { CheckoutKind::Branch } else { CheckoutKind::InPlace }),
            allow: Some(filled_lines(&allow.get_untracked())),
            deny: Some(filled_lines(&deny.get_untracked())),
            instructions: Some(instructions.get_untracked()),
            forge: Some(Forge { kind: forge_kind.get_untracked(), url: forge_url.get_untracked() }),
            token: Some(token.get_untracked()).filter(|token| !token.is_empty()),
        };
        let id = id.clone();
        report(error, async move {
            api::projects::configure(&id, &params).await?;
            is_open.set(false);
            browser::rescue_focus(format!("[data-project='{id}'] > button:nth-of-type(2)"));
            Ok(())
        });
    };
    let suggestion = move |(name, command): (String, String)| {
        let entry = format!("{name}: {command}");
        button("quiet", format!("Add {entry}"), move || {
            checks.update(|text| *text = format!("{}\n{entry}", text.trim_end()).trim_start().to_owned());
        })
    };
    let forge_option = move |(kind, label): (ForgeKind, &'static str)| {
        let is_chosen = move || (forge_kind.get() == kind).to_string();
        view! { <button type="button" aria-pressed=is_chosen on:click=move |_| forge_kind.set(kind)>{label}</button> }
    };
    view! {
        <form class="project-form" on:submit=save>
            {area("Checks, which must pass to land", "test: npm test", checks)}
            <div>{suggested_checks.into_iter().map(suggestion).collect_view()}</div>
            {area("Set-up command, run in each new checkout", "", setup)}
            {area("Allow rules, one to a line", "Shell(npm test)", allow)}
            {area("Deny rules, one to a line", "", deny)}
            {area("Instructions for the agent", "", instructions)}
            <label class="tick">
                <input
                    type="checkbox"
                    prop:checked=move || branches.get()
                    on:change=move |event| branches.set(event_target_checked(&event))
                />
                "A new conversation gets a branch of its own"
            </label>
            {line("Address for pull requests", "url", "https://github.com/owner/name", forge_url)}
            <div class="segmented" role="group" aria-label="Forge">{FORGES.map(forge_option)}</div>
            {line("Token", "password", if has_token { "Stored" } else { "" }, token)}
            {problem(error)}
            <div class="buttons">
                {button("", "Cancel", move || is_open.set(false))}
                <button type="submit" class="primary">"Save"</button>
            </div>
        </form>
    }
    .into_any()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_come_back_from_their_text() {
        let checks = BTreeMap::from([
            ("lint".to_owned(), "echo a: b".to_owned()),
            ("test".to_owned(), "cd web\nnpm run test:unit".to_owned()),
        ]);
        assert_eq!(checks_of(&checks_as_text(&checks)), Ok(checks));
        assert!(checks_of("npm run test:unit").unwrap_err().contains("has no name"));
        assert!(checks_of("a: x\r\n\r\na: y").unwrap_err().contains("Two checks"));
    }
}
