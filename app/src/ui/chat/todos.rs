//! The agent's list of steps, in view for as long as its turn runs or is paused.

use crate::ui::rest::later;
use crate::ui::state::Chat;
use crate::ui::widgets::icon;
use icondata_lu as icons;
use leptos::html::Ul;
use leptos::prelude::*;
use protocol::{TodoItem, TodoStatus};

#[component]
pub fn Todos() -> impl IntoView {
    let chat = Chat::get();
    let items = Memo::new(move |_| {
        let status = chat.status.read();
        if status.active_turn_id.is_some() || status.is_paused { status.todos.clone() } else { Vec::new() }
    });
    let has_items = Memo::new(move |_| !items.read().is_empty());
    move || has_items.get().then(|| later(move |rest| (rest.todos)(items)))
}

pub fn todo_list(items: Memo<Vec<TodoItem>>) -> AnyView {
    let progress = move || {
        let items = items.read();
        format!("{} of {} done", items.iter().filter(|item| item.status == TodoStatus::Done).count(), items.len())
    };
    let active =
        move || items.read().iter().find(|item| item.status == TodoStatus::Active).map(|item| item.text.clone());
    let list = NodeRef::<Ul>::new();
    // After the rows have been drawn.
    let show_open_steps = move || {
        let Some(list) = list.try_get_untracked().flatten() else { return };
        if let Ok(Some(open)) = list.query_selector("li:not(.done)") {
            let below_top = open.get_bounding_client_rect().top() - list.get_bounding_client_rect().top();
            list.set_scroll_top(list.scroll_top() + below_top as i32);
        }
    };
    Effect::new(move || {
        if !items.read().is_empty() {
            request_animation_frame(show_open_steps);
        }
    });
    view! {
        <details class="todos" open>
            <summary>{icon(icons::LuListChecks)}<span>{progress}</span><span class="now">{active}</span></summary>
            <ul aria-label="To do" tabindex="0" node_ref=list>
                {move || items.get().into_iter().map(row).collect_view()}
            </ul>
        </details>
    }
    .into_any()
}

fn row(item: TodoItem) -> AnyView {
    let (glyph, state) = match item.status {
        TodoStatus::Pending => (icons::LuCircle, "pending"),
        TodoStatus::Active => (icons::LuCircleDot, "active"),
        TodoStatus::Done => (icons::LuCircleCheck, "done"),
    };
    view! {
        <li class=state>
            <span role="img" aria-label=state>{icon(glyph)}</span>
            <span>{item.text}</span>
        </li>
    }
    .into_any()
}
