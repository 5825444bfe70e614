//! A passing message at the foot of the page.

use crate::ui::state::{Address, Conversations, Notices, Toast};
use crate::ui::widgets::{button, icon_button};
use leptos::prelude::*;
use protocol::{ConversationId, Route};
use std::time::Duration;

#[component]
pub fn Toasts() -> impl IntoView {
    let address = Address::get();
    let conversations = Conversations::get();
    let notices = Notices::get();
    let dismiss = move || notices.toast.set(None);
    Effect::new(move |timer: Option<Option<TimeoutHandle>>| {
        if let Some(timer) = timer.flatten() {
            timer.clear();
        }
        let toast = notices.toast.get()?;
        let seconds = if toast.is_problem || toast.restores.is_some() { 12 } else { 3 };
        set_timeout_with_handle(dismiss, Duration::from_secs(seconds)).ok()
    });
    let undo = move |id: ConversationId| {
        button("quiet", "Undo", move || {
            let id = id.clone();
            dismiss();
            notices.attempt(
                async move { conversations.restore(&id).await.map(|()| address.go(Route::conversation(&id))) },
            );
        })
    };
    let toast = move |Toast { text, is_problem, restores }| {
        view! {
            <div class="toast" class:failed=is_problem role=is_problem.then_some("alert")>
                <span>{text}</span>
                {restores.map(undo)}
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
