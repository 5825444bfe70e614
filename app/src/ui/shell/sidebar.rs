//! The list of conversations, by day.

use super::LAST_CONVERSATION;
use crate::browser::api::{self, Method};
use crate::browser::{self, storage};
use crate::ui::each::Each;
use crate::ui::session::{Overlay, Session, Toast};
use crate::ui::widgets::{InlineEdit, button, follow, icon, icon_button, logo};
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
    Conversation(String),
}

#[component]
pub fn Sidebar(now: Millis) -> impl IntoView {
    let (session, clock) = (Session::get(), RwSignal::new(Clock::at(now, 0)));
    Effect::new(move || spawn_local(keep_fresh(session, clock)));
    let lines = Memo::new(move |_| {
        let mut lines = Vec::new();
        for summary in &session.conversations.read().conversations {
            let day = Line::Day(clock.get().day_of(summary.updated_at));
            lines.extend(
                (!lines.contains(&day)).then_some(day).into_iter().chain([Line::Conversation(summary.id.clone())]),
            );
        }
        lines
    });
    let load_more = move || {
        session.attempt(async move {
            let cursor = session.conversations.with_untracked(|list| list.next_cursor.clone()).unwrap_or_default();
            let mut page: ConversationList = api::get(&format!("/ui/conversations?cursor={cursor}")).await?;
            session.conversations.update(|list| {
                page.conversations.retain(|new| list.conversations.iter().all(|known| known.id != new.id));
                list.conversations.append(&mut page.conversations);
                list.next_cursor = page.next_cursor;
            });
            Ok(())
        });
    };
    let on_key = move |event: web_sys::KeyboardEvent| {
        if event.key() == "Escape" && !event.default_prevented() && session.drawer_is_open.get_untracked() {
            session.drawer_is_open.set(false);
            browser::focus(".header .on-phone button");
        }
    };
    let link = move |route: Route, glyph, label: &'static str| {
        let own = route.clone();
        view! { <a href=session.href(&route) aria-current=move || (*session.route.read() == own).then_some("page") on:click=follow(route.clone())>{icon(glyph)}{label}</a> }
    };
    let line = |line| match line {
        Line::Day(day) => view! { <li class="day">{day}</li> }.into_any(),
        Line::Conversation(id) => view! { <Entry id /> }.into_any(),
    };
    view! {
        <nav class="sidebar" aria-label="Conversations" on:keydown=on_key>
            <div class="brand">
                {logo()}
                <div><strong>"Codumentor"</strong><span>{session.facts.read_value().workspace.clone()}</span></div>
            </div>
            <button type="button" class="new" on:click=move |_| session.start_conversation()>{icon(icons::LuSquarePen)}"New conversation"</button>
            <button type="button" class="search" aria-keyshortcuts="Control+K" on:click=move |_| session.overlay.set(Some(Overlay::Palette))>
                {icon(icons::LuSearch)}"Search"<kbd aria-hidden="true">"Ctrl K"</kbd>
            </button>
            <div class="conversations">
                <ul><Each each=move || lines.get() key=Line::clone children=line /></ul>
                {move || session.conversations.read().next_cursor.is_some().then(|| button("quiet", "Show more", load_more))}
            </div>
            <div class="places">{link(Route::Extensions, icons::LuPuzzle, "Extensions")}{link(Route::Deleted, icons::LuTrash2, "Deleted")}</div>
        </nav>
    }
}

/// The marks of conversations other than the open one come from asking.
async fn keep_fresh(session: Session, clock: RwSignal<Clock>) {
    for round in 1_u64.. {
        clock.set(Clock::at(browser::now(), js_sys::Date::new_0().get_timezone_offset() as Millis * -60_000));
        browser::sleep(3000).await;
        let open = session.route.with_untracked(|route| route.conversation_id().map(str::to_owned));
        let is_busy =
            |summary: &ConversationSummary| summary.activity != Activity::Idle && Some(&summary.id) != open.as_ref();
        if !document().hidden()
            && (round % 10 == 0 || session.conversations.with_untracked(|list| list.conversations.iter().any(is_busy)))
        {
            session.refresh_conversations().await;
        }
    }
}

#[component]
fn Entry(id: String) -> impl IntoView {
    let (session, route, id, is_renaming) =
        (Session::get(), Route::conversation(&id), StoredValue::new(id), RwSignal::new(false));
    let shown = Memo::new(move |_| {
        let list = session.conversations.read();
        let summary = list.conversations.iter().find(|summary| summary.id == *id.read_value());
        summary.map_or((String::new(), Activity::Idle), |summary| (summary.title.clone(), summary.activity))
    });
    let title = move || Some(shown.get().0).filter(|title| !title.is_empty()).unwrap_or_else(|| "Untitled".to_owned());
    let is_open = move || session.route.read().conversation_id() == Some(&id.read_value());
    let rename = move |title: Option<String>| {
        is_renaming.set(false);
        browser::rescue_focus(format!(".entry a[href$='/{}']", id.get_value()));
        let (path, params) = (
            format!("/ui/conversations/{}", id.get_value()),
            ConversationParams { title, ..ConversationParams::default() },
        );
        if params.title.is_some() {
            session.attempt(async move {
                api::send::<Empty>(Method::PATCH, &path, &params).await?;
                session.refresh_conversations().await;
                Ok(())
            });
        }
    };
    let mark = move || {
        let (class, label) = match shown.read().1 {
            Activity::Idle => return None,
            Activity::Running => ("activity running", "Running"),
            Activity::Waiting => ("activity waiting", "Waiting for approval"),
        };
        Some(view! { <span class=class role="img" aria-label=label title=label></span> })
    };
    let content = move || {
        if is_renaming.get() {
            return view! { <InlineEdit label="Title" value=shown.get_untracked().0 on_done=rename /> }.into_any();
        }
        view! {
            <a href=session.href(&route) aria-current=move || is_open().then_some("page") on:click=follow(route.clone())>
                <span>{title}</span>
                {mark}
            </a>
            <span class="actions">
                {icon_button(icons::LuPencil, "Rename", move || is_renaming.set(true))}
                {icon_button(icons::LuTrash2, "Delete", move || session.attempt(delete(session, id.get_value())))}
            </span>
        }
        .into_any()
    };
    view! { <li class="entry" class:open=is_open>{content}</li> }
}

async fn delete(session: Session, id: String) -> api::Result<()> {
    // Left first, so that its stream is not cut under the page.
    if session.route.with_untracked(|route| route.conversation_id() == Some(&id)) {
        storage::set(LAST_CONVERSATION, "");
        let next = session.conversations.with_untracked(|list| {
            list.conversations.iter().find(|other| other.id != id).map(|other| other.id.clone())
        });
        session.redirect(next.map_or(Route::Home, |id| Route::conversation(&id)));
    }
    api::command(Method::DELETE, &format!("/ui/conversations/{id}")).await?;
    session.conversations.update(|list| list.conversations.retain(|summary| summary.id != id));
    session.toast.set(Some(Toast { text: "Conversation deleted.".to_owned(), is_problem: false, restores: Some(id) }));
    Ok(())
}
