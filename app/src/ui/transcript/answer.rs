//! An answer, drawn as it streams with work in proportion to what is new.

use crate::markdown::{self, MarkdownStream, Patch};
use crate::transcript::{Answer, AnswerState, Item};
use crate::ui::highlight;
use crate::ui::rest::{self, later};
use crate::ui::state::{Cell, Chat};
use crate::ui::widgets::{icon, icon_button};
use icondata_lu as icons;
use leptos::html::{Div, Pre};
use leptos::prelude::*;
use protocol::{Role, SaveGuideParams};
use web_sys::Element;

/// Finished blocks go in groups, which the browser can skip whole. Closing one makes it walk the
/// whole page, so each group is this many blocks larger than the one before.
const GROUP_GROWTH: u32 = 12;
const RUN_BYTES: usize = 4000;

fn with_answer<T: Default>(item: RwSignal<Item>, read: impl FnOnce(&Answer) -> T) -> T {
    item.with(|item| item.answer().map(read).unwrap_or_default())
}

#[component]
pub fn AnswerRow(cell: Cell) -> impl IntoView {
    let chat = Chat::get();
    let notices = chat.notices;
    let item = RwSignal::from(cell.0);
    let state = Memo::new(move |_| with_answer(item, |answer| answer.state));
    let article = NodeRef::new();
    let is_replaced = Memo::new(move |_| state.get() == AnswerState::Replaced);
    let parts = Memo::new(move |_| with_answer(item, |answer| (!answer.reasoning.is_empty(), !answer.text.is_empty())));
    let has_reasoning = Memo::new(move |_| parts.get().0);
    let reasoning = move || {
        let label =
            move || if state.get() == AnswerState::Streaming && !parts.get().1 { "Thinking…" } else { "Reasoning" };
        view! {
            <details class="fold">
                <summary>{icon(icons::LuBrain)}{label}</summary>
                <GrowingText class="aside" item pick=|item| item.answer().map_or("", |answer| &answer.reasoning) />
            </details>
        }
    };
    let copy = move || notices.copy(untrack(|| with_answer(item, |answer| answer.text.clone())), "Answer copied.");
    let actions = move || {
        let has_whole_text = state.get() == AnswerState::Complete && parts.get().1;
        let save = move || {
            let turn_id =
                item.read_untracked().turn_id.clone().filter(|_| !chat.read_only && chat.facts.role != Role::Reader)?;
            let params = SaveGuideParams { turn_id, seq: Some(item.read_untracked().seq) };
            Some(super::guides::save_button(chat, params, &item.read_untracked().answer()?.text))
        };
        has_whole_text
            .then(|| view! { <div class="actions">{icon_button(icons::LuCopy, "Copy answer", copy)} {save()}</div> })
    };
    let content = move || {
        if is_replaced.get() {
            let text = untrack(|| with_answer(item, |answer| answer.text.clone()));
            let is_open = RwSignal::new(false);
            return view! {
                <details class="fold replaced" on:toggle=move |_| is_open.set(true)>
                    <summary>{icon(icons::LuUnplug)}"A partial answer broke off and was set aside"</summary>
                    <p class="aside">{move || is_open.get().then(|| text.clone())}</p>
                </details>
            }
            .into_any();
        }
        view! {
            {move || has_reasoning.get().then(reasoning)}
            {markdown(item)}
            <crate::ui::code::Citations item answer=article />
            {actions}
        }
        .into_any()
    };
    view! {
        <article
            class="answer"
            hidden=move || state.get() == AnswerState::Withdrawn
            data-seq=item.read_untracked().seq
            node_ref=article
            aria-label="Answer"
            aria-busy=move || (state.get() == AnswerState::Streaming).to_string()
        >
            {content}
        </article>
    }
}

/// Plain text of an item that only grows. It is appended, and kept scrolled to its end.
#[component]
pub fn GrowingText(class: &'static str, item: RwSignal<Item>, pick: fn(&Item) -> &str) -> impl IntoView {
    let element = NodeRef::<Pre>::new();
    let first = item.with_untracked(|item| pick(item).to_owned());
    let shown = StoredValue::new(first.len());
    Effect::new(move || {
        let item = item.read();
        let from = shown.get_value();
        if let Some(element) = element.get()
            && let Some(text) = element.first_element_child()
            && let Some(added) = pick(&item).get(from..)
            && !added.is_empty()
        {
            append_in_runs(&text, added);
            shown.set_value(from + added.len());
        }
    });
    view! {
        <pre
            class=format!("growing {class}")
            tabindex="0"
            node_ref=element
            inner_html=format!("<span>{}</span>", markdown::escape(&first))
        ></pre>
    }
}

fn markdown(item: RwSignal<Item>) -> AnyView {
    let is_streaming = untrack(|| with_answer(item, |answer| answer.state == AnswerState::Streaming));
    if is_streaming || !rest::is_first_paint() {
        return later(move |rest| (rest.markdown)(item));
    }
    // The browser keeps the server's HTML, and so needs no parser for it.
    finished_markdown(if cfg!(feature = "ssr") { html_of(item) } else { String::new() })
}

fn html_of(item: RwSignal<Item>) -> String {
    untrack(|| with_answer(item, |answer| markdown::to_html(&answer.text)))
}

fn finished_markdown(html: String) -> AnyView {
    let element = NodeRef::<Div>::new();
    Effect::new(move |_| element.get().map(|root| highlight::watch(&root)));
    view! { <div class="markdown" node_ref=element inner_html=html></div> }.into_any()
}

pub fn drawn_markdown(item: RwSignal<Item>) -> AnyView {
    if untrack(|| with_answer(item, |answer| answer.state != AnswerState::Streaming)) {
        return finished_markdown(html_of(item));
    }
    let element = NodeRef::<Div>::new();
    let mut stream = None::<MarkdownStream>;
    Effect::new(move || {
        let Some(root) = element.get() else { return };
        let stream = stream.get_or_insert_with(|| {
            root.set_inner_html("<div class=\"blocks\"></div><div></div>");
            MarkdownStream::default()
        });
        let next = |answer: &Answer| {
            Some(if answer.state == AnswerState::Streaming {
                stream.advance(&answer.text)
            } else {
                stream.finish(&answer.text)
            })
        };
        if let Some(patch) = with_answer(item, next) {
            draw(&root, patch);
        }
    });
    view! { <div class="markdown" node_ref=element inner_html=html_of(item)></div> }.into_any()
}

/// `root` holds groups of finished blocks, and last the open one.
fn draw(root: &Element, patch: Patch) -> Option<()> {
    let open = root.last_element_child()?;
    match patch {
        Patch::Blocks { frozen, tail } => {
            if !frozen.is_empty() {
                let last = open.previous_element_sibling()?;
                if last.child_element_count() >= GROUP_GROWTH * root.child_element_count() {
                    last.set_class_name("blocks full");
                    highlight::watch_as_one(&last);
                    open.insert_adjacent_html("beforebegin", "<div class=\"blocks\"></div>").ok()?;
                }
                let group = open.previous_element_sibling()?;
                group.insert_adjacent_html("beforeend", &frozen).ok()?;
                highlight::watch(&group);
            }
            open.set_inner_html(&tail);
        }
        Patch::Text { text, in_code: true } => append_in_runs(&open.query_selector("code").ok()??, &text)?,
        Patch::Text { text, .. } => {
            if open.last_element_child().is_none_or(|last| last.class_name() != "raw") {
                open.insert_adjacent_html("beforeend", "<p class=\"raw\"></p>").ok()?;
            }
            append_in_runs(&open.last_element_child()?, &text)?;
        }
        Patch::Whole(html) => {
            root.set_inner_html(&html);
            highlight::watch(root);
        }
    }
    Some(())
}

/// Appends to the last run of lines, and starts another when that is full, so only one is laid out again.
fn append_in_runs(parent: &Element, text: &str) -> Option<()> {
    let run = parent.last_element_child().filter(|last| last.class_name() == "run");
    let is_full = run.as_ref().is_none_or(|run| run.text_content().is_some_and(|own| own.len() > RUN_BYTES));
    let (line_end, rest) = text.split_at(text.find('\n').filter(|_| is_full).map_or(text.len(), |at| at + 1));
    run.as_ref().unwrap_or(parent).append_with_str_1(line_end).ok()?;
    if is_full && line_end.ends_with('\n') {
        parent.insert_adjacent_html("beforeend", "<span class=\"run\"></span>").ok()?;
        parent.last_element_child()?.append_with_str_1(rest).ok()?;
    }
    Some(())
}
