//! Counts, sizes and times, as people read them.

use crate::browser;
use leptos::prelude::*;
use protocol::{Millis, Usage};
use std::time::Duration;

/// `1 file`, `2 files`.
pub fn files(count: usize) -> String {
    format!("{count} file{}", if count == 1 { "" } else { "s" })
}

/// `950`, `12.3k`, `1.2M`. Without floats, whose printing is large in WASM.
pub fn compact(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..1_000_000 => format!("{}k", tenths(count / 100)),
        _ => format!("{}M", tenths(count / 100_000)),
    }
}

pub fn byte_size(bytes: u64) -> String {
    match bytes {
        0..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{} KB", tenths(bytes.div_ceil(100))),
        1_000_000..1_000_000_000 => format!("{} MB", tenths(bytes.div_ceil(100_000))),
        _ => format!("{} GB", tenths(bytes / 100_000_000)),
    }
}

pub fn tenths(value: u64) -> String {
    if value.is_multiple_of(10) { (value / 10).to_string() } else { format!("{}.{}", value / 10, value % 10) }
}

/// “ in 3 s”, counting down.
pub fn seconds_until(at: Millis) -> AnyView {
    let left = RwSignal::new(0);
    Effect::new(move || {
        let tick = move || left.set((at - browser::now() + 999) / 1000);
        tick();
        let timer = set_interval_with_handle(tick, Duration::from_millis(500));
        on_cleanup(move || timer.into_iter().for_each(|timer| timer.clear()));
    });
    view! { <span aria-hidden="true">{move || (left.get() > 0).then(|| format!(" in {} s", left.get()))}</span> }
        .into_any()
}

/// `$1.25`, `$0.0042`, `over $1.25` where a part is not known, or `unknown`.
pub fn cost(usage: &Usage) -> String {
    let Some(dollars) = usage.cost else { return "unknown".to_owned() };
    let over = if usage.unpriced_tokens + usage.uncounted_replies > 0 { "over " } else { "" };
    match (dollars * 10_000.0).round() as u64 {
        0 if dollars > 0.0 && over.is_empty() => "under $0.0001".to_owned(),
        small @ 1..1000 => format!("{over}$0.{small:04}"),
        large => format!("{over}${}.{:02}", (large + 50) / 10_000, (large + 50) / 100 % 100),
    }
}
