//! The Settings dialog.

mod approvals;
mod general;
mod local_model;
mod memory;
mod model_form;
mod models;
mod rule_list;
mod rule_transfer;
mod users;

pub use general::THEMES;
pub use model_form::ModelForm;

use super::session::Session;
use super::widgets::Modal;
use leptos::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Approvals,
    Models,
    Memory,
    Users,
    General,
}

#[component]
pub fn Settings() -> impl IntoView {
    let session = Session::get();
    let tabs = [
        (Tab::Approvals, "Tool Approvals"),
        (Tab::Models, "Models"),
        (Tab::Memory, "Memory"),
        (Tab::Users, "Users"),
        (Tab::General, "General"),
    ];
    let tabs = tabs.into_iter().filter(move |(tab, _)| *tab != Tab::Users || session.role() == protocol::Role::Owner);
    let tab = move |(tab, label): (Tab, &'static str)| {
        view! { <button type="button" aria-pressed=move || (session.settings.get() == Some(tab)).to_string() on:click=move |_| session.settings.set(Some(tab))>{label}</button> }
    };
    let panel = move || match session.settings.get() {
        Some(Tab::Approvals) => view! { <approvals::ApprovalSettings /> }.into_any(),
        Some(Tab::Models) => view! { <models::ModelSettings /> }.into_any(),
        Some(Tab::Memory) => view! { <memory::MemorySettings /> }.into_any(),
        Some(Tab::Users) => view! { <users::UserSettings /> }.into_any(),
        Some(Tab::General) => view! { <general::GeneralSettings /> }.into_any(),
        None => ().into_any(),
    };
    view! {
        <Modal title="Settings" class="settings" on_close=move |()| session.settings.set(None)>
            <div class="tabs" role="group" aria-label="Sections">{tabs.map(tab).collect_view()}</div>
            <div class="modal-body">{panel}</div>
        </Modal>
    }
}

/// Runs a request in the background, and keeps its error, or the lack of one, in `error`.
pub fn report(error: RwSignal<Option<String>>, work: impl Future<Output = crate::browser::api::Result<()>> + 'static) {
    leptos::task::spawn_local(async move { error.set(work.await.err().map(|failure| failure.message)) });
}
