//! Telling someone who is looking elsewhere: the tab's title, a notification, the sidebar's marks,
//! and a screen reader.

use crate::browser;
use crate::ui::frame::page_title;
use crate::ui::state::Chat;
use leptos::ev;
use leptos::prelude::*;
use protocol::{Activity, EventBody};

const SPOKEN_CHARS: usize = 2000;

pub fn watch(chat: Chat) {
    let state = Memo::new(move |_| chat.status.with(|status| (status.title.clone(), status.activity())));
    let is_question = Memo::new(move |_| chat.status.read().pending_permissions.is_empty());
    // How the last turn ended, until the user has looked.
    let unseen = RwSignal::new(None::<&str>);
    let alert = move |news: &str| {
        if !browser::is_attended() {
            browser::notify(news, &state.get_untracked().0, chat.id().as_str());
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
            Activity::Waiting if is_question.get() => Some("Question"),
            Activity::Waiting => Some("Approval needed"),
            Activity::Running => Some("Working"),
            Activity::Idle => unseen.get(),
        };
        let mark = mark.map(|mark| format!("({mark}) ")).unwrap_or_default();
        document().set_title(&(mark + &page_title(&title)));
    });
    Effect::new(move || {
        state.track();
        chat.conversations.update_followed();
    });

    let request = Memo::new(move |_| {
        let status = chat.status.read();
        let request = status.pending_permissions.first()?;
        Some((request.request_id.clone(), request.target.clone()))
    });
    Effect::new(move || {
        if let Some((_, target)) = request.get() {
            chat.notices.announcement.set(format!("Approval needed: {target}"));
            alert("Approval needed");
        }
    });
    let question = Memo::new(move |_| chat.status.read().pending_questions.first().cloned());
    Effect::new(move || {
        if let Some(asked) = question.get() {
            chat.notices.announcement.set(format!("Question: {}", asked.question));
            alert("Question");
        }
    });
    Effect::new(move || {
        let Some(ending) = chat.ended.get() else { return };

        let (news, detail) = match ending.body {
            EventBody::TurnCompleted {} => ("Done", spoken_answer(chat).unwrap_or_default()),
            EventBody::TurnFailed(failure) => (if failure.can_continue { "Paused" } else { "Failed" }, failure.message),
            _ => ("Stopped", String::new()),
        };
        chat.notices.announcement.set(format!("{news}. {detail}"));
        unseen.set((!browser::is_attended()).then_some(news));
        alert(news);
    });
}

fn spoken_answer(chat: Chat) -> Option<String> {
    let items = chat.items.read_untracked();
    let last = items.cells().last()?.0.read_untracked();
    Some(last.answer()?.text.chars().take(SPOKEN_CHARS).collect())
}
