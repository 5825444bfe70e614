//! Keeping up with the log through sleep, dead sockets and restarts: by a stream where this tab may
//! hold one, else by asking.

use super::{Chat, Connection};
use crate::browser::{self, api, tabs};
use crate::ui::transcript::seconds_until;
use crate::ui::widgets::{button, icon};
use futures::{StreamExt, stream};
use gloo_net::eventsource::futures::EventSource;
use gloo_timers::future::IntervalStream;
use leptos::prelude::*;
use protocol::{EventPage, Heartbeat, Millis, limits};

/// Longer than two heartbeats.
const SILENCE: Millis = limits::HEARTBEAT_SECONDS as Millis * 2400;
const TICK_MILLIS: u32 = 250;
const LONGEST_BACKOFF: Millis = 15_000;

/// Returns once the conversation is gone.
pub async fn follow(chat: Chat) {
    let (mut failures, mut must_ask) = (0, false);
    loop {
        // A stream fails without saying why; a plain request tells a lost session from a lost network.
        let is_healthy = if must_ask || !may_stream(chat) {
            match catch_up(chat).await {
                Err(error) if error.status == 404 => return,
                outcome => outcome.is_ok(),
            }
        } else {
            listen(chat, &mut failures).await
        };
        must_ask = !is_healthy;
        if is_healthy {
            chat.connection
                .maybe_update(|connection| std::mem::replace(connection, Connection::Live) != Connection::Live);
            let pause = if is_at_work(chat) { 1000 } else { 3000 };
            wait(pause, || may_stream(chat)).await;
            continue;
        }
        let backoff =
            (LONGEST_BACKOFF.min(400 << failures.min(8)) as f64 * (0.75 + js_sys::Math::random() / 2.0)) as Millis;
        failures += 1;
        let lost = Connection::Lost(browser::now() + backoff);
        chat.connection.set(lost);
        let was_offline = !window().navigator().on_line();
        wait(backoff, || chat.connection.get_untracked() != lost || (was_offline && window().navigator().on_line()))
            .await;
    }
}

fn is_at_work(chat: Chat) -> bool {
    chat.status.with_untracked(|status| status.active_turn_id.is_some())
}

fn may_stream(chat: Chat) -> bool {
    tabs::may_stream(is_at_work(chat))
}

/// By the clock, not by counting ticks, which stop while the machine sleeps.
async fn wait(millis: Millis, is_over: impl Fn() -> bool) {
    let until = browser::now() + millis;
    while browser::now() < until && !is_over() {
        browser::sleep(100).await;
    }
}

/// An upgraded server may send what this page cannot read. The draft is in storage.
fn check_build(chat: Chat, build: &str) {
    if chat.session.facts.read_value().build != build {
        browser::reload();
    }
}

async fn catch_up(chat: Chat) -> api::Result<()> {
    loop {
        let page =
            match api::get::<EventPage>(&chat.path(&format!("/poll?after_seq={}", chat.last_seq.get_value()))).await {
                Err(error) if matches!(error.code.as_str(), "ahead_of_log" | "unreadable") => {
                    return chat.reload(None).await;
                }
                page => page?,
            };
        check_build(chat, &page.build);
        if !page.events.into_iter().all(|event| chat.apply(event)) || chat.last_seq.get_value() >= page.last_seq {
            return Ok(());
        }
    }
}

/// False if the stream failed, true if it was given up.
async fn listen(chat: Chat, failures: &mut u32) -> bool {
    let url = browser::base().url(&chat.path(&format!("/events?after_seq={}", chat.last_seq.get_value())));
    let Ok(mut source) = EventSource::new(&url) else { return false };
    // Errors too, or the browser would try again by itself, unseen and at its own pace.
    let [Ok(events), Ok(heartbeats), Ok(errors)] = ["message", "heartbeat", "error"].map(|kind| source.subscribe(kind))
    else {
        return false;
    };
    let messages = stream::select(stream::select(events, heartbeats), errors);
    let mut signals = stream::select(messages.map(Some), IntervalStream::new(TICK_MILLIS).map(|()| None));
    let (mut heard_at, mut newest) = (browser::now(), chat.last_seq.get_value());
    while let Some(signal) = signals.next().await {
        let Some(message) = signal else {
            if browser::now() - heard_at > SILENCE {
                return false;
            }
            // A snapshot may have put the page behind this stream.
            if !may_stream(chat) || chat.last_seq.get_value() < newest {
                return true;
            }
            continue;
        };
        let Some((kind, message)) = message.ok().filter(|(kind, _)| kind != "error") else { return false };
        let data = message.data().as_string().unwrap_or_default();
        (heard_at, *failures) = (browser::now(), 0);
        if kind == "heartbeat" {
            browser::from_json::<Heartbeat>(&data)
                .into_iter()
                .for_each(|heartbeat| check_build(chat, &heartbeat.build));
            continue;
        }
        match browser::from_json(&data).map(|event| chat.apply(event)) {
            Some(true) => newest = chat.last_seq.get_value(),
            outcome => return outcome.is_some(),
        }
    }
    false
}

#[component]
pub fn ConnectionState() -> impl IntoView {
    let chat = Chat::get();
    move || {
        let Connection::Lost(next_try) = chat.connection.get() else { return None };
        Some(view! {
            <div class="connection" role="status">
                {icon(icondata_lu::LuWifiOff)}
                <span>"Reconnecting" {seconds_until(next_try)} ". Nothing is lost."</span>
                {button("quiet", "Try now", move || chat.connection.set(Connection::Lost(browser::now())))}
            </div>
        })
    }
}
