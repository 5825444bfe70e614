//! The Settings dialog.

mod account;
mod approvals;
mod audit;
mod budgets;
mod effort_and_price;
mod general;
mod local_model;
mod memory;
mod model_form;
mod models;
mod project_form;
mod projects;
mod rule_list;
mod rule_transfer;
mod usage;
mod users;

pub use model_form::ModelForm;

use super::widgets::{Modal, Toasts};
use crate::ui::state::{Facts, News, Panels, Tab};
use leptos::prelude::*;
use protocol::Topic;

#[component]
pub fn Settings() -> impl IntoView {
    let facts = Facts::get();
    let panels = Panels::get();
    let tabs = [
        (Tab::Approvals, "Tool Approvals"),
        (Tab::Models, "Models"),
        (Tab::Memory, "Memory"),
        (Tab::Projects, "Projects"),
        (Tab::Users, "Users"),
        (Tab::Usage, "Usage"),
        (Tab::Audit, "Audit"),
        (Tab::General, "General"),
    ];
    let is_owner = facts.role == protocol::Role::Owner;
    let tabs =
        tabs.into_iter().filter(move |(tab, _)| is_owner || !matches!(tab, Tab::Projects | Tab::Users | Tab::Audit));
    let account = RwSignal::new(protocol::Account::default());
    News::get().load(&[Topic::Accounts], RwSignal::default(), move || async move {
        crate::api::accounts::own().await.map(|fresh| account.set(fresh))
    });
    let tab = move |(tab, label): (Tab, &'static str)| {
        view! {
            <button
                type="button"
                hidden=move || tab == Tab::Audit && !account.read().is_audited
                aria-pressed=move || (panels.settings.get() == Some(tab)).to_string()
                on:click=move |_| panels.settings.set(Some(tab))
            >
                {label}
            </button>
        }
    };
    let panel = move || match panels.settings.get() {
        Some(Tab::Approvals) => view! { <approvals::ApprovalSettings /> }.into_any(),
        Some(Tab::Models) => view! { <models::ModelSettings /> }.into_any(),
        Some(Tab::Memory) => view! { <memory::MemorySettings /> }.into_any(),
        Some(Tab::Projects) => view! { <projects::ProjectSettings /> }.into_any(),
        Some(Tab::Users) => view! { <users::UserSettings /> }.into_any(),
        Some(Tab::Usage) => view! { <usage::UsageSettings /> }.into_any(),
        Some(Tab::Audit) => view! { <audit::AuditLog /> }.into_any(),
        Some(Tab::General) => view! { <general::GeneralSettings account /> }.into_any(),
        None => ().into_any(),
    };
    view! {
        <Modal title="Settings" class="settings" on_close=move |()| panels.settings.set(None)>
            <div class="tabs" role="group" aria-label="Sections">
                {tabs.map(tab).collect_view()}
            </div>
            <div class="modal-body">{panel}</div>
            // The page's own are behind the dialog, where they cannot be pressed.
            <Toasts />
        </Modal>
    }
}
