//! Keeping up with the log through sleep, dead sockets and restarts: by a stream where this tab may
//! hold one, else by asking.

use crate::browser::{self, network, tabs};
use crate::error::Result;
use crate::transcript::Window;
use crate::ui::rest;
use crate::ui::state::{Chat, Connection};
use crate::ui::widgets::{button, icon, seconds_until};
use futures::channel::mpsc::{UnboundedReceiver, unbounded};
use futures::{StreamExt, future, stream};
use gloo_net::eventsource::futures::EventSource;
use gloo_timers::future::{IntervalStream, TimeoutFuture};
use leptos::prelude::*;
use protocol::{Heartbeat, Millis, Revisions, limits};

/// Longer than two heartbeats.
const SILENCE: Millis = limits::HEARTBEAT_SECONDS as Millis * 2400;
const SILENCE_CHECK_MILLIS: u32 = 1000;
const LONGEST_BACKOFF: Millis = 15_000;

pub struct Follower {
    chat: Chat,
    /// Yields whenever a reason to wait, or to hold a stream, may have changed.
    changes: UnboundedReceiver<()>,
    failures: u32,
}

impl Follower {
    pub fn new(chat: Chat) -> Self {
        let (sender, changes) = unbounded();
        Effect::new(move || {
            tabs::track();
            chat.connection.track();
            chat.status.track();
            let _ = sender.unbounded_send(());
        });
        Self { chat, changes, failures: 0 }
    }

    /// Returns once the conversation is gone.
    pub async fn run(mut self) {
        let chat = self.chat;
        let mut must_ask = false;
        loop {
            // A stream fails without saying why; a plain request tells a lost session from a lost network.
            let is_healthy = if must_ask || !may_stream(chat) {
                match catch_up(chat).await {
                    Err(error) if error.status == 404 => return,
                    outcome => outcome.is_ok(),
                }
            } else {
                self.listen().await
            };
            must_ask = !is_healthy;
            if !is_healthy {
                self.back_off().await;
                continue;
            }
            if chat.connection.get_untracked() != Connection::Live {
                chat.connection.set(Connection::Live);
            }
            let pause = if is_at_work(chat) { 1000 } else { 3000 };
            self.wait(pause, || may_stream(chat)).await;
        }
    }

    /// Waits longer after each failure, but not past "Try now" or the network's return.
    async fn back_off(&mut self) {
        let jitter = 0.75 + js_sys::Math::random() / 2.0;
        let millis = (LONGEST_BACKOFF.min(400 << self.failures.min(8)) as f64 * jitter) as Millis;
        self.failures += 1;
        network::note_contact(false);
        let connection = self.chat.connection;
        let lost = Connection::Lost(browser::now() + millis);
        connection.set(lost);
        let is_online = || window().navigator().on_line();
        let was_online = is_online();
        self.wait(millis, || connection.get_untracked() != lost || (!was_online && is_online())).await;
    }

    /// By the clock too, as a timer stops while the machine sleeps.
    async fn wait(&mut self, millis: Millis, is_over: impl Fn() -> bool) {
        let until = browser::now() + millis;
        let mut timer = TimeoutFuture::new(millis as u32);
        while browser::now() < until && !is_over() {
            if let future::Either::Left(_) = future::select(&mut timer, self.changes.next()).await {
                return;
            }
        }
    }

    /// False if the stream failed, true if it was given up.
    async fn listen(&mut self) -> bool {
        let chat = self.chat;
        let mut newest = chat.last_seq.get_value();
        let url = browser::base().url(&chat.api().path(&format!("/events?revisions=true&after_seq={newest}")));
        let Ok(mut source) = EventSource::new(&url) else { return false };
        // Errors too, or the browser would try again by itself, unseen and at its own pace.
        let subscriptions = ["message", "heartbeat", "error"].map(|kind| source.subscribe(kind));
        let [Ok(events), Ok(heartbeats), Ok(errors)] = subscriptions else { return false };
        let messages = stream::select(stream::select(events, heartbeats), errors);
        let checks = stream::select(&mut self.changes, IntervalStream::new(SILENCE_CHECK_MILLIS));
        let mut signals = stream::select(messages.map(Some), checks.map(|()| None));
        let mut heard_at = browser::now();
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
            heard_at = browser::now();
            self.failures = 0;
            if kind == "heartbeat" {
                if let Some(heartbeat) = browser::from_json::<Heartbeat>(&data) {
                    take_news(chat, &heartbeat.build, heartbeat.revisions);
                }
                continue;
            }
            match take_event(chat, browser::from_json(&data).unwrap_or_default()).await {
                Ok(Some(true)) => {}
                Ok(Some(false)) => return true,
                Ok(None) | Err(_) => return false,
            }
            newest = chat.last_seq.get_value();
        }
        false
    }
}

fn is_at_work(chat: Chat) -> bool {
    chat.status.read_untracked().active_turn_id.is_some()
}

fn may_stream(chat: Chat) -> bool {
    tabs::may_stream(is_at_work(chat))
}

fn take_news(chat: Chat, build: &str, revisions: Option<Revisions>) {
    network::note_contact(true);
    if let Some(revisions) = revisions {
        chat.news.take(revisions);
    }
    // An upgraded server may send what this page cannot read. The draft is in storage.
    if *chat.facts.build.read_value() != build {
        browser::reload();
    }
}

async fn catch_up(chat: Chat) -> Result<()> {
    loop {
        let page = match chat.api().poll(chat.last_seq.get_value()).await {
            Err(error) if matches!(error.code.as_str(), "ahead_of_log" | "unreadable") => {
                return chat.reload(Window::Newest).await;
            }
            page => page?,
        };
        take_news(chat, &page.build, page.revisions);
        for event in page.events {
            match take_event(chat, event).await? {
                Some(true) => {}
                Some(false) => return Ok(()),
                None => return chat.reload(Window::Newest).await,
            }
        }
        if chat.last_seq.get_value() >= page.last_seq {
            return Ok(());
        }
    }
}

/// `None` if it cannot be read, and false if events are missing before it.
async fn take_event(chat: Chat, event: serde_json::Value) -> Result<Option<bool>> {
    Ok((rest::load().await?.take_event)(chat, event))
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
