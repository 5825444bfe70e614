//! A passing message over the page.

use super::{button, icon_button};
use crate::browser::network;
use crate::ui::state::{Notices, Toast};
use leptos::prelude::*;
use std::time::Duration;

#[component]
pub fn Toasts() -> impl IntoView {
    let notices = Notices::get();
    let dismiss = move || notices.toast.set(None);
    Effect::new(move || {
        let Some(toast) = notices.toast.get() else { return };
        let seconds = if toast.is_problem || toast.undo.is_some() { 12 } else { 3 };
        if let Ok(timer) = set_timeout_with_handle(dismiss, Duration::from_secs(seconds)) {
            on_cleanup(move || timer.clear());
        }
    });
    Effect::new(move |has_run: Option<()>| {
        network::track_recovery();
        let is_outdated = |toast: &mut Toast| has_run.is_some() && toast.text == network::UNREACHABLE;
        notices.toast.maybe_update(|toast| toast.take_if(is_outdated).is_some());
    });
    let toast = move |Toast { text, is_problem, undo }| {
        let undo = undo.map(|undo| button("quiet", "Undo", move || undo()));
        view! {
            <div class="toast" class:failed=is_problem role=is_problem.then_some("alert")>
                <span>{text}</span>
                {undo}
                {icon_button(icondata_lu::LuX, "Dismiss", dismiss)}
            </div>
        }
    };
    view! {
        <div class="toasts" role="status">
            {move || notices.toast.get().map(toast)}
        </div>
    }
}
