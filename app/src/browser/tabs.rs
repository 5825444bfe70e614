//! Shares out the six connections that a browser allows a host over HTTP/1.1. The few tabs that
//! were used last may hold a stream; the others ask for news now and then.

use leptos::prelude::{ArcTrigger, Notify, Track, document, window_event_listener_untyped};
use std::cell::RefCell;
use wasm_bindgen::prelude::*;
use web_sys::{BroadcastChannel, MessageEvent};

const STREAMING_TABS: usize = 3;

#[derive(Default)]
struct Tabs {
    channel: Option<BroadcastChannel>,
    id: String,
    /// The tabs that have been used since this one was.
    newer: Vec<String>,
}

thread_local!(static TABS: RefCell<Tabs> = RefCell::default());
thread_local!(static CHANGED: ArcTrigger = ArcTrigger::new());

pub(super) fn join() {
    // Not namespaced: servers under different paths of one host share its connections.
    let channel = BroadcastChannel::new("codumentor-streams").ok();
    let heard = Closure::<dyn Fn(MessageEvent)>::new(|message: MessageEvent| {
        let other = message.data().as_string().unwrap_or_default();
        TABS.with_borrow_mut(|tabs| {
            if tabs.newer.len() < STREAMING_TABS && !tabs.newer.contains(&other) {
                tabs.newer.push(other);
            }
        });
        notify();
    });
    if let Some(channel) = &channel {
        channel.set_onmessage(Some(heard.into_js_value().unchecked_ref()));
    }
    TABS.set(Tabs { channel, id: super::unique_key(), newer: Vec::new() });
    for event in ["visibilitychange", "online"] {
        window_event_listener_untyped(event, |_| notify());
    }
    claim();
}

fn notify() {
    CHANGED.with(ArcTrigger::notify);
}

/// Has the running effect run again when this tab may have gained or lost its place, or its network.
pub fn track() {
    CHANGED.with(ArcTrigger::track);
}

/// Says that the user is in this tab.
pub fn claim() {
    TABS.with_borrow_mut(|tabs| {
        tabs.newer.clear();
        if let Some(channel) = &tabs.channel {
            let _ = channel.post_message(&tabs.id.as_str().into());
        }
    });
    notify();
}

/// A hidden tab keeps its stream only while it has a turn to report on.
pub fn may_stream(is_at_work: bool) -> bool {
    TABS.with_borrow(|tabs| tabs.newer.len() < STREAMING_TABS) && (is_at_work || !document().hidden())
}
