//! Tool Approvals: the toggle, the rules, the grants, and a place to try them.

use super::rule_list::RuleList;
use super::rule_transfer::RuleTransfer;
use crate::api;
use crate::browser::network::servers_value;
use crate::error::Result;
use crate::ui::each::Each;
use crate::ui::state::{Chat, Facts, OpenChat, RuleBook, report};
use crate::ui::widgets::{button, problem};
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::*;

#[component]
pub fn ApprovalSettings() -> impl IntoView {
    let open_chat = OpenChat::get();
    let rule_book = RuleBook::get();
    let error = RwSignal::new(None);
    Effect::new(move || report(error, rule_book.refresh()));
    let is_reader = Facts::get().role == Role::Reader;
    let starts_sandboxed = move || rule_book.permissions.read().rules.default_approval == protocol::Approval::Sandboxed;
    let choose_level = move |event: web_sys::Event| {
        let level = if event_target_checked(&event) { protocol::Approval::Sandboxed } else { protocol::Approval::Ask };
        report(error, rule_book.change(move |rules| rules.default_approval = level));
    };
    let toggle = move |event: web_sys::Event| {
        let is_on = event_target_checked(&event);
        report(error, rule_book.change(move |rules| rules.auto_approve = is_on));
    };
    view! {
        {problem(error)}
        {move || {
            rule_book.permissions.read().no_sandbox.clone().map(|reason| view! { <p class="caution">{reason}</p> })
        }}
        <section hidden=is_reader>
            <label class="switch">
                <input
                    type="checkbox"
                    role="switch"
                    prop:checked=servers_value(move || rule_book.permissions.read().rules.auto_approve)
                    on:change=toggle
                />
                "Auto-approve all tools"
            </label>
            <p class="hint">
                <strong>"Warning: "</strong>
                "the agent will run commands, use the network, and read and change files, "
                "secret-looking ones too, without asking. Deny rules still apply. "
                "Paths outside the workspace, protected files and leaving the sandbox still ask."
            </p>
        </section>
        <section hidden=move || is_reader || !rule_book.permissions.read().can_sandbox>
            <label class="switch">
                <input
                    type="checkbox"
                    role="switch"
                    prop:checked=servers_value(starts_sandboxed)
                    on:change=choose_level
                />
                "Start conversations sandboxed"
            </label>
            <p class="hint">
                "What stays in the workspace and its sandbox then runs unasked. Secrets, protected files, new hosts "
                "and whatever Undo could not restore still ask."
            </p>
        </section>
        <RuleList denies=true />
        <RuleList denies=false />
        {open_chat.chat.get_untracked().map(|chat| view! { <Grants chat /> })}
        <Trial />
        <RuleTransfer />
    }
}

#[component]
fn Grants(chat: Chat) -> impl IntoView {
    let error = RwSignal::new(None);
    let grants = Memo::new(move |_| chat.status.try_with(|status| status.grants.clone()).unwrap_or_default());
    let grant = move |rule: String| {
        let own = StoredValue::new(rule.clone());
        let revoke = move || {
            let rule = own.get_value();
            report(error, async move { chat.api().revoke(rule).await });
        };
        view! {
            <li>
                <code>{rule}</code>
                {button("quiet", "Revoke", revoke)}
            </li>
        }
    };
    let when_empty = move || {
        grants
            .read()
            .is_empty()
            .then(|| view! { <p class="hint">"Nothing yet. Allow All in this Conversation adds to this."</p> })
    };
    view! {
        <section aria-label="Grants">
            <h3>"Allowed in this conversation"</h3>
            <ul class="rows">
                <Each each=move || grants.get() key=String::clone children=grant />
            </ul>
            {when_empty}
            {problem(error)}
        </section>
    }
}

#[component]
fn Trial() -> impl IntoView {
    let open_chat = OpenChat::get();
    let rule_book = RuleBook::get();
    let command = RwSignal::new(String::new());
    let outcome = RwSignal::new(None::<Result<TryResponse>>);
    Effect::new(move || {
        rule_book.permissions.track();
        // Its grants and its mode count too.
        if let Some(chat) = open_chat.chat.get() {
            chat.status.track();
        }
        let tried = command.get();
        if tried.trim().is_empty() {
            return outcome.set(None);
        }
        let params = TryParams {
            tool: "Shell".to_owned(),
            arguments: serde_json::json!({ "command": tried }),
            conversation_id: open_chat.chat.get().map(Chat::id),
        };
        spawn_local(async move {
            let answer = api::permissions::try_call(params).await;
            if command.try_get_untracked() == Some(tried) {
                outcome.set(Some(answer));
            }
        });
    });
    let verdict = |response: TryResponse| {
        let (class, word) = match response.verdict {
            Verdict::Allow => ("badge good", "Runs"),
            Verdict::Ask => ("badge warning", "Asks"),
            Verdict::Deny => ("badge bad", "Denied"),
        };
        let mut reasons: Vec<String> = response.reasons.into_iter().map(|concern| concern.reason).collect();
        reasons.dedup();
        view! {
            <span class=class>{word}</span>
            <span>{reasons.join("; ")}</span>
        }
        .into_any()
    };
    view! {
        <section>
            <h3>"Try a command"</h3>
            <input
                class="mono"
                aria-label="Command to try"
                placeholder="git status && rm -rf build"
                spellcheck="false"
                bind:value=command
            />
            <p class="verdict" role="status">
                {move || outcome.get().map(|outcome| outcome.map_or_else(|error| error.message.into_any(), verdict))}
            </p>
        </section>
    }
}
