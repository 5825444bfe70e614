//! The rows that never change once they are there.

use super::answer::AnswerRow;
use super::tool::ToolCard;
use crate::browser;
use crate::markdown::escape;
use crate::transcript::ItemBody;
use crate::ui::rest::later;
use crate::ui::state::{Address, Cell, Chat, Notices, Panels, Tab};
use crate::ui::widgets::{button, compact, cost, icon, icon_button};
use icondata_lu as icons;
use leptos::prelude::*;
use protocol::{Attachment, Compaction, Failure, Route, TurnId, Usage};

/// More of a message is shown on request: a pasted log must not slow the page.
const SHOWN_BYTES: usize = 3000;

pub fn item(cell: Cell) -> AnyView {
    let item = cell.0.read_untracked();
    let seq = item.seq;
    let turn = item.turn_id.clone().unwrap_or_default();
    match &item.body {
        ItemBody::User { text, steered, attachments, expansion } => view! {
            <UserMessage seq turn text=text.clone() steered=*steered attachments=attachments.clone() />
            {expansion.clone().map(expanded)}
        }
        .into_any(),
        ItemBody::Assistant(_) => view! { <AnswerRow cell=cell.clone() /> }.into_any(),
        _ => {
            let cell = cell.clone();
            later(move |rest| (rest.other_row)(cell))
        }
    }
}

pub fn other_row(cell: Cell) -> AnyView {
    let item = cell.0.read_untracked();
    let seq = item.seq;
    let turn = item.turn_id.clone().unwrap_or_default();
    match &item.body {
        ItemBody::User { .. } | ItemBody::Assistant(_) => unreachable!("those are drawn at once"),
        ItemBody::Plugin(_) => view! { <super::plugin::PluginCard cell=cell.clone() /> }.into_any(),
        ItemBody::Changes { .. } => view! { <super::changes::ChangesCard cell=cell.clone() /> }.into_any(),
        ItemBody::Tool(_) => view! { <ToolCard cell=cell.clone() /> }.into_any(),
        ItemBody::Failed(failure) => failed(seq, turn, failure.clone()),
        ItemBody::Cancelled => view! {
            <div class="notice">
                {icon(icons::LuCircleStop)}<span>"Stopped."</span>{resume(seq, turn, "quiet", "Continue")}
            </div>
        }
        .into_any(),
        ItemBody::Compacted(compaction) => compacted(compaction),
        ItemBody::Notice { text } => notice(text.clone()),
    }
}

/// A prompt file may have come with a clone, so what was sent in the user's name can be read.
fn expanded(text: String) -> AnyView {
    view! {
        <details class="fold expansion">
            <summary>{icon(icons::LuFileText)}"What the model was sent"</summary>
            <p class="aside">{text}</p>
        </details>
    }
    .into_any()
}

fn notice(text: String) -> AnyView {
    view! { <div class="notice">{icon(icons::LuInfo)}<span>{text}</span></div> }.into_any()
}

#[component]
fn UserMessage(seq: i64, turn: TurnId, text: String, steered: bool, attachments: Vec<Attachment>) -> impl IntoView {
    let chat = Chat::get();
    let address = Address::get();
    let notices = Notices::get();
    let route = Route::Conversation { id: chat.id(), turn: Some(turn.clone()) };
    let own = turn.clone();
    let is_marked = move || !steered && address.turn.read().as_ref() == Some(&own);
    if text.is_empty() && attachments.is_empty() {
        return view! {
            <div class="notice" class:marked=is_marked>
                {icon(icons::LuRotateCw)}
                <span>"Picked up where it stopped."</span>
                {turn_usage(chat, turn)}
            </div>
        }
        .into_any();
    }
    let is_long = text.len() > SHOWN_BYTES;
    let is_whole = RwSignal::new(false);
    if is_long {
        // The words may be in the part that is left out.
        Effect::new(move |_| {
            address.found.read().as_ref().filter(|found| found.seq == seq).map(|_| is_whole.set(true))
        });
    }
    let is_editing = RwSignal::new(false);
    let text = StoredValue::new(text);
    let turn_id = StoredValue::new(turn.clone());
    let shown = move || {
        text.with_value(|text| {
            if is_long && !is_whole.get() {
                format!("{}…", &text[..text.floor_char_boundary(SHOWN_BYTES)])
            } else {
                text.clone()
            }
        })
    };
    let copy_link = move || notices.copy(browser::absolute_url(&route.path()), "Link copied.");
    let edited = move |text: Option<String>| match text {
        Some(text) => chat.fork(turn_id.get_value(), Some(text)),
        None => {
            is_editing.set(false);
            browser::rescue_focus(format!("[data-turn='{}'] .actions button", turn_id.get_value()));
        }
    };
    let content = move || {
        if is_editing.get() {
            let value = text.get_value();
            return later(move |rest| (rest.message_editor)(value, Callback::new(edited)));
        }
        view! {
            <div class="bubble" hidden=text.read_value().is_empty()>
                <p inner_html=move || escape(&shown())></p>
                {move || (is_long && !is_whole.get()).then(|| button("quiet", "Show all", move || is_whole.set(true)))}
            </div>
        }
        .into_any()
    };
    let pills = (!attachments.is_empty()).then(|| {
        view! {
            <ul class="pills" aria-label="Attached">
                {attachments.into_iter().map(|own| later(move |rest| (rest.sent_pill)(own))).collect_view()}
            </ul>
        }
    });
    let forks = (!steered && !chat.read_only).then(|| {
        view! {
            {icon_button(icons::LuPencil, "Edit in a fork", move || is_editing.set(true))}
            {icon_button(
                icons::LuGitFork,
                "Fork after this turn",
                move || chat.fork(turn_id.get_value(), None),
            )}
        }
    });
    view! {
        <article class="user" class:marked=is_marked data-seq=seq data-turn=turn.to_string() aria-label="You">
            {pills}
            {content}
            <div class="actions">
                {steered.then(|| view! { <span class="hint">"Sent during the turn"</span> })}
                {forks}
                {icon_button(icons::LuLink, "Copy link to this turn", copy_link)}
                {(!steered).then(|| turn_usage(chat, turn_id.get_value()))}
            </div>
        </article>
    }
    .into_any()
}

fn turn_usage(chat: Chat, turn: TurnId) -> AnyView {
    let own = Memo::new(move |_| chat.turn_usage.read().iter().find(|own| own.turn_id == turn).map(|own| own.usage));
    let in_words = |usage: Usage| {
        let cached = usage.cached_tokens.saturating_mul(100) / usage.input_tokens.max(1);
        let cached = if cached > 0 { format!(", {cached}% cached") } else { String::new() };
        let price = usage.cost.map(|_| format!(" · {}", cost(&usage))).unwrap_or_default();
        format!("{} in{cached} · {} out{price}", compact(usage.input_tokens), compact(usage.output_tokens))
    };
    // As generated content, so that it is not copied with the message.
    view! { <span class="hint turn-usage" data-usage=move || own.get().map(in_words)></span> }.into_any()
}

/// A button that picks the turn up again, for as long as nothing has come after it.
fn resume(seq: i64, turn: TurnId, class: &'static str, label: &'static str) -> AnyView {
    let chat = Chat::get();
    let is_last = Memo::new(move |_| {
        let is_later_turn =
            |cell: &Cell| cell.0.with_untracked(|item| item.seq > seq && matches!(item.body, ItemBody::User { .. }));
        !chat.read_only
            && !chat.has_newer.get()
            && chat.status.read().active_turn_id.is_none()
            && !chat.items.read().cells().iter().any(is_later_turn)
    });
    let key = StoredValue::new(format!("resume-{turn}"));
    (move || is_last.get().then(|| button(class, label, move || chat.send_for(&key.get_value(), String::new()))))
        .into_any()
}

fn failed(seq: i64, turn: TurnId, failure: Failure) -> AnyView {
    let panels = Panels::get();
    let is_in_settings =
        ["no_model", "wrong_key", "unknown_model", "model_unreachable", "local_model"].contains(&failure.code.as_str());
    let settings = is_in_settings.then(|| button("", "Model settings", move || panels.settings.set(Some(Tab::Models))));
    view! {
        <div class="failure" class:paused=failure.can_continue>
            {icon(if failure.can_continue { icons::LuCirclePause } else { icons::LuCircleAlert })}
            <div>
                <p>{failure.message}</p>
                <div class="buttons">
                    {resume(seq, turn, "primary", if failure.can_continue { "Continue" } else { "Retry" })}
                    {settings}
                </div>
            </div>
        </div>
    }
    .into_any()
}

fn compacted(compaction: &Compaction) -> AnyView {
    let text = match compaction {
        Compaction::ToolOutput { .. } => "Old tool output was dropped from the model's context to make room.",
        Compaction::Images => "The model refused the images, so it goes on without them.",
        Compaction::Reasoning => "The provider refused the earlier reasoning, so the model goes on without it.",
        Compaction::Summary { summary, .. } => {
            return view! {
                <details class="fold">
                    <summary>{icon(icons::LuArchive)}"Earlier turns were summarised to make room"</summary>
                    <p class="aside">{summary.clone()}</p>
                </details>
            }
            .into_any();
        }
    };
    notice(text.to_owned())
}
