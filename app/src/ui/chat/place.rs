//! Choosing the project and the checkout, for as long as nothing has been said.

use crate::api;
use crate::browser::storage;
use crate::transcript::Window;
use crate::ui::draft;
use crate::ui::state::SavedDrafts;
use crate::ui::state::{Chat, Projects};
use leptos::prelude::*;
use protocol::{Attachment, CheckoutKind, ConversationParams, Project, ProjectId, Role, Route};

/// A conversation's place is fixed, so this goes on in a new one, with the same settings and the text being written.
fn move_to(chat: Chat, project: ProjectId, checkout: Option<CheckoutKind>) {
    let status = chat.status.get_untracked();
    let params = ConversationParams {
        mode: (chat.facts.role != Role::Reader).then_some(status.mode),
        approval: Some(status.approval),
        model: status.model,
        effort: Some(status.effort),
        project: Some(project),
        checkout,
        title: None,
    };
    chat.notices.attempt(async move {
        let created = api::conversations::create(params).await?;
        if chat.status.is_disposed() {
            return Ok(());
        }
        let left = chat.api();
        let files: Vec<Attachment> = storage::get_json(&format!("draft:{}:files", chat.id())).unwrap_or_default();
        SavedDrafts::of(&created.id).replace("", &draft::take());
        chat.address.redirect(Route::conversation(&created.id));
        if !files.is_empty() {
            chat.notices.say("The attached files stay in the conversation that you left. Attach them again here.");
            return Ok(());
        }
        // Another tab may have used it meanwhile.
        let status = left.snapshot(&Window::Newest).await?.status;
        if status.turns == 0 && status.title.is_empty() {
            left.delete().await?;
            left.erase().await?;
        }
        Ok(())
    });
}

#[component]
pub fn PlacePicker() -> impl IntoView {
    let chat = Chat::get();
    let projects = Projects::get();
    let is_new = Memo::new(move |_| chat.items.read().cells().is_empty() && chat.status.read().queue.is_empty());
    let own_kind = if chat.branch.read_value().is_some() { CheckoutKind::Branch } else { CheckoutKind::InPlace };
    let project_option = move |Project { id, name, .. }: Project| {
        view! { <option value=id.to_string() selected={id == *chat.project.read_value()}>{name}</option> }
    };
    let project_picker = move || {
        let options = projects.list.get().projects.into_iter().map(project_option).collect_view();
        let choose = move |event| move_to(chat, event_target_value(&event).into(), None);
        projects
            .are_several()
            .then(|| view! { <select class="picker" aria-label="Project" on:change=choose>{options}</select> })
    };
    let kind_option = move |kind: CheckoutKind, label: &'static str, title: &'static str| {
        let choose = move |_| {
            if kind != own_kind {
                move_to(chat, chat.project.get_value(), Some(kind));
            }
        };
        let is_chosen = (kind == own_kind).to_string();
        view! { <button type="button" title=title aria-pressed=is_chosen on:click=choose>{label}</button> }
    };
    let kind_picker = move || {
        view! {
            <div class="segmented" role="group" aria-label="Where it works">
                {kind_option(CheckoutKind::InPlace, "In place", "In the project's own folder")}
                {kind_option(CheckoutKind::Branch, "Own branch", "In a checkout of its own, to review and then land")}
            </div>
        }
    };
    move || {
        let kinds = (chat.facts.role != Role::Reader).then(kind_picker);
        is_new.get().then(|| view! { <div class="place">{project_picker} {kinds}</div> }.into_any())
    }
}
