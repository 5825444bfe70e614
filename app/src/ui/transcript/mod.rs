//! What has been said and done.

mod answer;
mod changes;
mod fold;
mod guides;
mod landing;
mod plugin;
mod rows;
mod scroll;
mod tool;
mod undo;

pub use answer::drawn_markdown;
pub use rows::other_row;
pub use tool::Reads;

use super::code::Preview;
use super::rest::{self, later};
use super::widgets::{copy_code, icon, logo};
use crate::transcript::Items;
use crate::ui::each::Each;
use crate::ui::state::{Cell, Chat, Facts, Models, Notices};
use crate::ui::widgets::{button, seconds_until};
use fold::Work;
use leptos::prelude::*;
use leptos::task::spawn_local_scoped_with_cancellation;
use protocol::{Activity, ItemId, Role, TurnId};

/// One item, a run of reads that folds into one line, or the line for a finished turn's work.
#[derive(Clone)]
struct Row {
    key: (u32, i64, usize),
    cells: Vec<Cell>,
    work: Option<Work>,
}

/// The last rows, with text enough to fill any screen.
fn last_rows(mut rows: Vec<Row>) -> Vec<Row> {
    const SCREEN_BYTES: usize = 5000;
    let mut bytes = 0;
    let has_room = |row: &&Row| {
        let had_room = bytes < SCREEN_BYTES;
        bytes += row.cells[0].0.read_untracked().said().map_or(0, str::len);
        had_room
    };
    rows.split_off(rows.len() - rows.iter().rev().take_while(has_room).count())
}

/// `opened` are the finished turns whose work is shown.
fn rows(chat: Chat, running: Option<TurnId>, opened: &[TurnId]) -> Vec<Row> {
    let is_read = |cell: &Cell| cell.0.read_untracked().tool().is_some_and(|call| call.name == "Read");
    let row = |cells: &[Cell]| Row {
        key: (chat.generation.get_value(), cells[0].0.read_untracked().seq, cells.len()),
        cells: cells.to_vec(),
        work: None,
    };
    // A sub-agent's calls are drawn in its card, if that is among the items.
    let is_own = |items: &Items<Cell>, cell: &Cell| {
        let item = cell.0.read_untracked();
        let parent = item.tool().and_then(|call| call.parent.as_ref());
        parent.is_none_or(|parent| !items.has(&ItemId::of_call(parent)))
    };
    let cells: Vec<Cell> =
        chat.items.with(|items| items.cells().iter().filter(|cell| is_own(items, cell)).cloned().collect());
    let turn_of = |cell: &Cell| cell.0.read_untracked().turn_id.clone();
    let mut rows = Vec::new();
    for turn in cells.chunk_by(|a, b| turn_of(a) == turn_of(b)) {
        let work = Work::of(turn).filter(|work| Some(&work.turn_id) != running.as_ref());
        let folded = work.as_ref().filter(|work| !opened.contains(&work.turn_id));
        let first =
            turn.iter().position(|cell| work.as_ref().is_some_and(|work| work.holds(cell))).unwrap_or(turn.len());
        let rest: Vec<Cell> =
            turn[first..].iter().filter(|cell| folded.is_none_or(|work| !work.holds(cell))).cloned().collect();
        rows.extend(turn[..first].chunk_by(|a, b| is_read(a) && is_read(b)).map(row));
        rows.extend(turn.get(first..=first).map(|cells| Row { work, ..row(cells) }));
        rows.extend(rest.chunk_by(|a, b| is_read(a) && is_read(b)).map(row));
    }
    rows
}

#[component]
pub fn Transcript() -> impl IntoView {
    let chat = Chat::get();
    let notices = Notices::get();
    let scroller = scroll::Scroller::new(chat);
    let preview = Preview::new(chat);
    // The first paint has only the end to lay out; the rest follows once the page has come to life.
    let is_whole = RwSignal::new(!chat.is_following.get_untracked());
    let opened = RwSignal::new(Vec::new());
    let leaves_rows_out = StoredValue::new(false);
    Effect::new(move || {
        spawn_local_scoped_with_cancellation(async move {
            if leaves_rows_out.get_value() {
                rest::until_loaded().await;
            }
            request_animation_frame(move || is_whole.set(true));
        });
    });
    // Nothing may fold up under someone who is reading it.
    let running = Memo::new(move |before: Option<&Option<TurnId>>| {
        let now = chat.status.read().active_turn_id.clone();
        if let Some(Some(ended)) = before.filter(|before| **before != now && !chat.is_following.get_untracked()) {
            opened.write_untracked().push(ended.clone());
        }
        now
    });
    let shown = move || {
        let running = running.get();
        let mut opened = opened.get();
        // The words of a search hit may be among the work.
        opened.extend(chat.address.found.read().as_ref().and_then(|_| chat.address.turn.get()));
        let rows = rows(chat, running, &opened);
        if is_whole.get() {
            return rows;
        }
        let count = rows.len();
        let last = last_rows(rows);
        leaves_rows_out.set_value(last.len() < count);
        last
    };
    let is_empty = Memo::new(move |_| chat.items.read().cells().is_empty());
    let row = move |mut row: Row| {
        if let Some(work) = row.work {
            work.view(opened)
        } else if row.cells.len() == 1 {
            rows::item(row.cells.remove(0))
        } else {
            later(move |rest| (rest.reads)(row.cells))
        }
    };
    let on_click = move |event| {
        preview.press(&event);
        copy_code(&event);
    };
    let on_key = move |event: web_sys::KeyboardEvent| {
        if event.key() == "Escape" {
            preview.hide();
        }
    };
    let foot = move || {
        if chat.has_newer.get() {
            button("more", "Show later messages", move || notices.attempt(chat.load_newer()))
        } else {
            view! { <Progress /> }.into_any()
        }
    };
    view! {
        <div
            class="transcript"
            class:following=move || chat.is_following.get() || is_empty.get()
            role="region"
            aria-label="Transcript"
            tabindex="0"
            node_ref=scroller.element
            on:scroll=move |_| scroller.scrolled()
            on:click=on_click
            on:mousemove=move |event| preview.point(&event)
            on:focusin=move |event| preview.point(&event)
            on:mouseleave=move |_| preview.hide()
            on:focusout=move |_| preview.hide()
            on:keydown=on_key
        >
            <div class="column">
                {move || {
                    chat.has_older.get().then(|| button("more", "Show earlier messages", move || scroller.load_older()))
                }} {move || (is_empty.get() && !chat.read_only).then(|| view! { <Welcome /> })}
                <Each each=shown key=|row| (row.key, row.work.clone()) children=row />
                {foot}
            </div>
        </div>
        {preview.view()}
        <div class="jump" hidden=move || chat.is_following.get() || is_empty.get()>
            <button
                type="button"
                aria-label="Go to the latest"
                title="Go to the latest"
                on:click=move |_| notices.attempt(chat.show_end())
            >
                {icon(icondata_lu::LuArrowDown)}
            </button>
        </div>
    }
}

#[component]
fn Welcome() -> impl IntoView {
    let chat = Chat::get();
    let facts = Facts::get();
    let models = Models::get();
    let projects = crate::ui::state::Projects::get();
    let has_model = Memo::new(move |_| !models.list.read().models.is_empty());
    let starters = [
        "How is this repository organised?",
        "Where does the program start, and what does it do first?",
        "How do I run the tests?",
    ];
    let starter = move |text: &'static str| button("", text, move || chat.send_for("starter", text.to_owned()));
    move || match (has_model.get(), facts.role) {
        (true, _) => view! {
            <div class="welcome">
                {logo()}
                <h2>"Ask about " {move || projects.name_of(&chat.project.read_value())}</h2>
                <p>"The agent searches and reads the code before it answers, and asks before it changes anything."</p>
                <div class="starters">{starters.map(starter)}</div>
                {guides::list(chat)}
            </div>
        }
        .into_any(),
        (false, Role::Owner) => view! {
            <section class="setup" aria-label="Connect a model">
                <h2>"Connect a model"</h2>
                <p>"Codumentor needs a language model that can use tools. Choose where yours runs."</p>
                {later(|rest| (rest.model_form)())}
            </section>
        }
        .into_any(),
        (false, _) => view! {
            <div class="welcome">
                <h2>"No model yet"</h2>
                <p>"Ask the owner to connect one in Settings."</p>
            </div>
        }
        .into_any(),
    }
}

/// Says that the turn is alive, and what it waits for. It keeps its height, so that nothing jumps.
#[component]
fn Progress() -> impl IntoView {
    let chat = Chat::get();
    let state = Memo::new(move |_| {
        chat.status.with(|status| {
            (
                status.activity(),
                status.waiting.clone(),
                status.open_message_id.is_some() || !status.open_calls.is_empty(),
            )
        })
    });
    let content = move || match state.get() {
        (Activity::Running, Some(waiting), _) => Some(
            view! {
                <span class="pulse"></span>
                <span role="status">{waiting.message}{waiting.retry_at.map(seconds_until)}</span>
            }
            .into_any(),
        ),
        (Activity::Running, None, false) => Some(
            view! {
                <span class="pulse"></span>
                <span>"Thinking…"</span>
            }
            .into_any(),
        ),
        _ => None,
    };
    view! { <div class="progress">{content}</div> }
}
