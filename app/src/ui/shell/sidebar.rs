//! The list of conversations, by day.

use crate::browser;
use crate::ui::each::Each;
use crate::ui::rest::later;
use crate::ui::state::{Address, Conversations, Notices, Overlay, Panels, Projects};
use crate::ui::widgets::{button, icon, icon_button, logo};
use icondata_lu as icons;
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::*;

const DAY: Millis = 86_400_000;

/// The time now, and what to add for the reader's zone. The server knows only UTC.
#[derive(Clone, Copy, PartialEq)]
struct Clock {
    today: Millis,
    offset: Millis,
}

impl Clock {
    fn at(now: Millis, offset: Millis) -> Self {
        Self { today: (now + offset).div_euclid(DAY), offset }
    }

    fn day_of(self, at: Millis) -> String {
        match self.today - (at + self.offset).div_euclid(DAY) {
            ..=0 => "Today".to_owned(),
            1 => "Yesterday".to_owned(),
            days @ 2..=30 => format!("{days} days ago"),
            _ => "Earlier".to_owned(),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Line {
    Day(String),
    Conversation(ConversationId),
}

#[component]
pub fn Sidebar(now: Millis) -> impl IntoView {
    let address = Address::get();
    let conversations = Conversations::get();
    let projects = Projects::get();
    let notices = Notices::get();
    let panels = Panels::get();
    let clock = RwSignal::new(Clock::at(now, 0));
    Effect::new(move || spawn_local(keep_time(clock)));
    let lines = Memo::new(move |_| {
        let mut lines = Vec::new();
        let list = conversations.list.read();
        let from_a_later_page = list.also.iter().filter(|open| list.conversations.iter().all(|own| own.id != open.id));
        for summary in list.conversations.iter().chain(from_a_later_page) {
            let day = Line::Day(clock.get().day_of(summary.updated_at));
            if !lines.contains(&day) {
                lines.push(day);
            }
            lines.push(Line::Conversation(summary.id.clone()));
        }
        lines
    });
    let load_more = move || notices.attempt(conversations.load_more());
    let on_key = move |event: web_sys::KeyboardEvent| {
        if event.key() == "Escape" && !event.default_prevented() && panels.drawer_is_open.get_untracked() {
            panels.drawer_is_open.set(false);
            browser::focus(".header .on-phone button");
        }
    };
    let link = move |route: Route, glyph, label: &'static str| {
        let own = route.clone();
        view! {
            <a
                href=address.href(&route)
                aria-current=move || (*address.route.read() == own).then_some("page")
                on:click=address.follow(route.clone())
            >
                {icon(glyph)}
                {label}
            </a>
        }
    };
    let line = |line| match line {
        Line::Day(day) => view! { <li class="day">{day}</li> }.into_any(),
        Line::Conversation(id) => view! { <Entry id /> }.into_any(),
    };
    view! {
        <nav class="sidebar" aria-label="Conversations" on:keydown=on_key>
            <div class="brand">
                {logo()}
                <div>
                    <strong>"Codumentor"</strong>
                    <span>{move || projects.caption()}</span>
                </div>
            </div>
            <button type="button" class="new" on:click=move |_| conversations.start()>
                {icon(icons::LuSquarePen)}
                "New conversation"
            </button>
            <button
                type="button"
                class="search"
                aria-keyshortcuts="Control+K"
                on:click=move |_| panels.overlay.set(Some(Overlay::Palette))
            >
                {icon(icons::LuSearch)}
                "Search"
                <kbd aria-hidden="true">"Ctrl K"</kbd>
            </button>
            <div class="conversations">
                <ul>
                    <Each each=move || lines.get() key=Line::clone children=line />
                </ul>
                {move || {
                    conversations.list.read().next_cursor.is_some().then(|| button("quiet", "Show more", load_more))
                }}
            </div>
            <div class="places">
                {link(Route::Extensions, icons::LuPuzzle, "Extensions")}
                {link(Route::Deleted, icons::LuTrash2, "Deleted")}
            </div>
        </nav>
    }
}

async fn keep_time(clock: RwSignal<Clock>) {
    loop {
        let now = Clock::at(browser::now(), js_sys::Date::new_0().get_timezone_offset() as Millis * -60_000);
        clock.maybe_update(|shown| std::mem::replace(shown, now) != now);
        browser::sleep(30_000).await;
    }
}

#[component]
fn Entry(id: ConversationId) -> impl IntoView {
    let address = Address::get();
    let conversations = Conversations::get();
    let notices = Notices::get();
    let route = Route::conversation(&id);
    let id = StoredValue::new(id);
    let is_renaming = RwSignal::new(false);
    let shown = Memo::new(move |_| conversations.summary(&id.read_value()));
    let own_title = move || shown.get().map(|summary| summary.title).unwrap_or_default();
    let title = move || Some(own_title()).filter(|title| !title.is_empty()).unwrap_or_else(|| "Untitled".to_owned());
    let sharing = move || {
        let sign = || {
            view! { <span class="shared" role="img" aria-label="Shared" title="Shared">{icon(icons::LuUsers)}</span> }
        };
        shown.get()?.shared.then(sign)
    };
    let projects = Projects::get();
    let project = move || {
        let name = projects.name_of(&shown.get()?.project);
        projects.are_several().then(|| view! { <small>{name}</small> })
    };
    let is_open = move || address.route.read().conversation_id() == Some(&*id.read_value());
    let rename = move |title: Option<String>| {
        is_renaming.set(false);
        browser::rescue_focus(format!(".entry a[href$='/{}']", id.get_value()));
        if let Some(title) = title {
            notices.attempt(conversations.rename(id.get_value(), title));
        }
    };
    let mark = move || {
        let (class, label) = match shown.get()?.activity {
            Activity::Idle if shown.get()?.unlanded => ("activity ready", "Ready for review"),
            Activity::Idle => return None,
            Activity::Running => ("activity running", "Running"),
            Activity::Waiting => ("activity waiting", "Waiting for you"),
        };
        Some(view! { <span class=class role="img" aria-label=label title=label></span> })
    };
    let content = move || {
        if is_renaming.get() {
            let value = untrack(own_title);
            return later(move |rest| (rest.inline_edit)("Title", value, Callback::new(rename)));
        }
        view! {
            <a
                href=address.href(&route)
                aria-current=move || is_open().then_some("page")
                on:click=address.follow(route.clone())
            >
                <span>{title}</span>
                {project}
                {sharing}
                {mark}
            </a>
            <span class="actions">
                {icon_button(icons::LuPencil, "Rename", move || is_renaming.set(true))}
                {icon_button(icons::LuTrash2, "Delete", move || notices.attempt(conversations.delete(id.get_value())))}
            </span>
        }
        .into_any()
    };
    view! {
        <li class="entry" class:open=is_open>
            {content}
        </li>
    }
}
