//! A passing message at the foot of the page.

use crate::browser::api::{self, Method};
use crate::ui::session::{Session, Toast};
use crate::ui::widgets::{button, icon_button};
use leptos::prelude::*;
use protocol::Route;
use std::time::Duration;

#[component]
pub fn Toasts() -> impl IntoView {
    let session = Session::get();
    let dismiss = move || session.toast.set(None);
    Effect::new(move |timer: Option<Option<TimeoutHandle>>| {
        timer.flatten().inspect(|timer| timer.clear());
        let toast = session.toast.get()?;
        set_timeout_with_handle(
            dismiss,
            Duration::from_secs(if toast.is_problem || toast.restores.is_some() { 12 } else { 3 }),
        )
        .ok()
    });
    let undo = move |id: String| {
        button("quiet", "Undo", move || {
            let id = id.clone();
            dismiss();
            session.attempt(async move { session.restore(&id).await.map(|()| session.go(Route::conversation(&id))) });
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
    view! { <div class="toasts" role="status">{move || session.toast.get().map(toast)}</div> }
}

impl Session {
    pub async fn restore(self, id: &str) -> api::Result<()> {
        api::command(Method::POST, &format!("/ui/conversations/{id}/restore")).await?;
        self.refresh_conversations().await;
        Ok(())
    }
}
