//! Telling someone who is looking elsewhere: the tab's title, a notification, the sidebar's marks,
//! and a screen reader.

use super::Chat;
use crate::browser;
use crate::ui::shell::page_title;
use leptos::prelude::*;
use leptos::{ev, task::spawn_local};
use protocol::{Activity, EventBody};

const SPOKEN_CHARS: usize = 2000;

pub fn watch(chat: Chat) {
    let session = chat.session;
    let state = Memo::new(move |_| chat.status.with(|status| (status.title.clone(), status.activity())));
    // How the last turn ended, until the user has looked.
    let unseen = RwSignal::new(None::<&str>);
    let alert = move |news: &str| {
        if !browser::is_attended() {
            browser::notify(news, &state.get_untracked().0, &chat.id());
        }
    };

    Effect::new(move || {
        let looked = window_event_listener(ev::focus, move |_| unseen.set(None));
        on_cleanup(move || {
            looked.remove();
            document().set_title(&page_title(""));
        });
    });
    Effect::new(move || {
        let (title, activity) = state.get();
        let mark = match activity {
            Activity::Waiting => Some("Approval needed"),
            Activity::Running => Some("Working"),
            Activity::Idle => unseen.get(),
        };
        document().set_title(&format!(
            "{}{}",
            mark.map(|mark| format!("({mark}) ")).unwrap_or_default(),
            page_title(&title)
        ));
    });
    Effect::new(move |before: Option<Activity>| {
        let (_, activity) = state.get();
        session.conversations.update(|list| chat.describe_in(list));
        // A new turn moves the conversation to the top.
        if before == Some(Activity::Idle) && activity != Activity::Idle {
            spawn_local(session.refresh_conversations());
        }
        activity
    });

    let request = Memo::new(move |_| {
        chat.status
            .read()
            .pending_permissions
            .first()
            .map(|request| (request.request_id.clone(), request.target.clone()))
    });
    Effect::new(move || {
        if let Some((_, target)) = request.get() {
            session.announcement.set(format!("Approval needed: {target}"));
            alert("Approval needed");
        }
    });
    Effect::new(move || {
        let Some(ending) = chat.ended.get() else { return };
        let answer = || {
            chat.items.with_untracked(|items| {
                items
                    .cells()
                    .last()?
                    .0
                    .read_untracked()
                    .answer()
                    .map(|answer| answer.text.chars().take(SPOKEN_CHARS).collect())
            })
        };
        let (news, detail) = match ending.body {
            EventBody::TurnCompleted {} => ("Done", answer().unwrap_or_default()),
            EventBody::TurnFailed(failure) => (if failure.can_continue { "Paused" } else { "Failed" }, failure.message),
            _ => ("Stopped", String::new()),
        };
        session.announcement.set(format!("{news}. {detail}"));
        unseen.set((!browser::is_attended()).then_some(news));
        alert(news);
    });
}
