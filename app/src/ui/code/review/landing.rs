//! How a branch stands to its target and to other branches, and the ways to take it out of here.

use super::Reviewing;
use crate::ui::state::Chat;
use crate::ui::widgets::{button, icon_button, problem};
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::{Clash, LandParams, Role};

fn caution(text: String) -> AnyView {
    view! { <p class="caution">{text}</p> }.into_any()
}

pub(super) fn standing(reviewing: Reviewing) -> AnyView {
    let review = Memo::new(move |_| protocol::Review { files: Vec::new(), ..reviewing.review.get() });
    let shown = move || {
        let own = review.get();
        let Some(target) = own.target else {
            let hint = "These files are shared, so a change here may be someone else's later one.";
            return view! { <p class="hint">{hint}</p> }.into_any();
        };
        let conflicts = own.conflicts.join(", ");
        let is_rewritten = own.dropped.is_some();
        let update = own.behind.map(|tip| {
            let command = match own.dropped {
                Some(dropped) => format!("git rebase --onto {tip} {dropped}"),
                None => format!("git merge {tip}"),
            };
            let request = format!("{target} has moved. Commit your work, run `{command}`, resolve conflicts and test.");
            let rest = if conflicts.is_empty() { "" } else { " and resolve" };
            button("", format!("Have the agent update{rest}"), move || reviewing.tell_agent("update", request.clone()))
        });
        let clash = |Clash { branch, paths }| caution(format!("It conflicts with {branch} in {}.", paths.join(", ")));
        let left_out = own.left_out.join(", ");
        view! {
            <p><code>{own.branch}</code> " lands on " <code>{target.clone()}</code></p>
            {(!conflicts.is_empty()).then(|| caution(format!("It conflicts with {target} in {conflicts}.")))}
            {is_rewritten.then(|| caution(format!("It has commits that {target} has dropped.")))}
            {own.clashes.into_iter().map(clash).collect_view()}
            {(!left_out.is_empty()).then(|| caution(format!("Changed, but kept out of the landing: {left_out}.")))}
            {update}
        }
        .into_any()
    };
    shown.into_any()
}

pub(super) fn actions(Reviewing { chat, review, .. }: Reviewing) -> AnyView {
    let error = RwSignal::new(None);
    let message = RwSignal::new(String::new());
    let is_asking = RwSignal::new(false);
    let pull_request = RwSignal::new(None::<String>);
    let is_busy = move || is_asking.get() || review.read().is_landing;
    let act = move |lands: bool| {
        if untrack(is_busy) {
            return;
        }
        is_asking.set(true);
        error.set(None);
        let params = LandParams { message: Some(message.get_untracked()), tree: review.read_untracked().tree.clone() };
        spawn_local(async move {
            let outcome = if lands {
                chat.api().land(&params).await.map(|_| chat.notices.say("Landed."))
            } else {
                chat.api().open_pull_request(&params).await.map(|opened| pull_request.set(Some(opened.url)))
            };
            is_asking.set(false);
            match outcome {
                Ok(()) => message.set(String::new()),
                Err(failure) if error.is_disposed() => chat.notices.complain(failure.message),
                Err(failure) => error.set(Some(failure.message)),
            }
        });
    };
    let has_forge = Memo::new(move |_| review.read().has_forge);
    let commands = Memo::new(move |_| review.read().commands.clone());
    let command = move |(purpose, line): (String, String)| {
        let copied = line.clone();
        let copy = move || chat.notices.copy(copied.clone(), "Command copied.");
        view! {
            <li>
                <div><p>{purpose.clone()}</p> <code>{line}</code></div>
                {icon_button(icondata_lu::LuCopy, format!("Copy: {purpose}"), copy)}
            </li>
        }
    };
    let link = |url: String| view! { <a href=url target="_blank" rel="noreferrer">"See the pull request"</a> };
    view! {
        <section aria-label="Landing" hidden={chat.facts.role == Role::Reader}>
            <div class="buttons">
                <input
                    aria-label="Commit message"
                    placeholder=move || format!("Commit message: {}", chat.status.read().title)
                    prop:value=move || message.get()
                    on:input=move |event| message.set(event_target_value(&event))
                />
                {move || has_forge.get().then(|| button("", "Open a pull request", move || act(false)))}
                {button("primary", "Land", move || act(true))}
            </div>
            <p class="hint" role="status">
                {move || is_busy().then_some("Under way…")} {move || pull_request.get().map(link)}
            </p>
            {problem(error)}
            <details class="outside" hidden=move || commands.read().is_empty()>
                <summary>"Use it outside Codumentor"</summary>
                <ul class="rows">{move || commands.get().into_iter().map(command).collect_view()}</ul>
                {editor_offer(chat, Memo::new(move |_| review.read().offers_editor))}
            </details>
        </section>
    }
    .into_any()
}

fn editor_offer(chat: Chat, is_offered: Memo<bool>) -> AnyView {
    let is_copying = RwSignal::new(false);
    let prepare = move || {
        is_copying.set(true);
        spawn_local(async move {
            match chat.api().prepare_for_editor().await {
                Ok(()) => {
                    chat.notices.say("The command that opens it is in the list.");
                    crate::browser::focus(".outside > summary");
                }
                Err(failure) => chat.notices.complain(failure.message),
            }
            is_copying.set(false);
        });
    };
    let hint = "The branch first gets its own copy of the ignored folders that it shares with others.";
    view! {
        <div hidden=move || !is_offered.get()>
            {button("", "Prepare it for your editor", prepare)}
            <p class="hint" role="status">{move || if is_copying.get() { "Copying…" } else { hint }}</p>
        </div>
    }
    .into_any()
}
