//! Two things about the way to the server that any part of the page may have to act on.

use leptos::prelude::{ArcTrigger, Notify, Track};
use std::cell::Cell;

pub const UNREACHABLE: &str = "The server cannot be reached. Check the connection, and try again.";

thread_local! {
    static FAILED: ArcTrigger = ArcTrigger::new();
    static RECOVERED: ArcTrigger = ArcTrigger::new();
    static IS_LOST: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn note_failed_change() {
    FAILED.with(ArcTrigger::notify);
}

/// For the value of a switch or a menu. The browser changes that at once, and this puts it back if the server does not.
pub fn servers_value<T>(value: impl Fn() -> T) -> impl Fn() -> T {
    move || {
        FAILED.with(ArcTrigger::track);
        value()
    }
}

/// For whatever keeps in touch with the server, after each try.
pub fn note_contact(has_worked: bool) {
    if IS_LOST.replace(!has_worked) && has_worked {
        RECOVERED.with(ArcTrigger::notify);
    }
}

/// Has the running effect run again when the server is back.
pub fn track_recovery() {
    RECOVERED.with(ArcTrigger::track);
}
