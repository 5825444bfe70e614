//! Adding and removing projects, and the disk that their branches take.

use super::project_form::project_form;
use crate::api;
use crate::ui::each::Each;
use crate::ui::state::{Conversations, News, Panels, Projects, report};
use crate::ui::widgets::{button, byte_size, confirmed, problem};
use leptos::prelude::*;
use protocol::{BranchInfo, BranchList, FIRST_PROJECT, NewProject, Project, ProjectList, Topic};

#[component]
pub fn ProjectSettings() -> impl IntoView {
    let error = RwSignal::new(None);
    let conversations = Conversations::get();
    let panels = Panels::get();
    // The page's own list lacks what only the owner may see.
    let list = RwSignal::new(ProjectList::default());
    let load = move || async move { api::projects::list().await.map(|fresh| list.set(fresh)) };
    News::get().load(&[Topic::Projects], error, load);
    let row = move |project: Project| {
        let id = StoredValue::new(project.id.clone());
        let is_editing = RwSignal::new(false);
        let remove = move || report(error, async move { api::projects::remove(&id.get_value()).await });
        let start = move || {
            panels.settings.set(None);
            conversations.start_in(Some(id.get_value()));
        };
        let warning = "Its settings will be gone. Its files stay.";
        let form = move || {
            let current = list.read_untracked().projects.iter().find(|own| own.id == *id.read_value()).cloned()?;
            Some(project_form(current, is_editing))
        };
        view! {
            <li class="project" data-project=project.id.to_string()>
                <div><p>{project.name}</p> <p class="hint">{project.path}</p></div>
                {button("quiet", "Ask about it", start)}
                {button("quiet", "Settings", move || is_editing.set(true))}
                {(project.id.as_str() != FIRST_PROJECT).then(|| confirmed("Remove", warning, remove))}
                {move || is_editing.get().then(form)}
            </li>
        }
    };
    let progress = |line: String| view! { <p class="hint" role="status">{line}</p> };
    view! {
        <section aria-label="Projects">
            <h3>"Projects"</h3>
            {problem(error)}
            <ul class="rows"><Each each=move || list.get().projects key=|own| own.id.clone() children=row /></ul>
            {adding()}
            {move || list.get().cloning.into_iter().map(progress).collect_view()}
        </section>
        {branches()}
    }
}

fn adding() -> AnyView {
    let error = RwSignal::new(None);
    let source = RwSignal::new(String::new());
    let imports = RwSignal::new(false);
    let is_adding = RwSignal::new(false);
    let add = move |event: web_sys::SubmitEvent| {
        event.prevent_default();
        if is_adding.get_untracked() {
            return;
        }
        is_adding.set(true);
        let new = NewProject { import: imports.get_untracked(), ..NewProject::at(&source.get_untracked()) };
        report(error, async move {
            let added = api::projects::add(new).await;
            is_adding.set(false);
            added.map(|_| source.set(String::new()))
        });
    };
    view! {
        <form class="project-form" on:submit=add>
            <label class="field">
                <span>"A folder on the server, or a git address"</span>
                <input prop:value=move || source.get() on:input=move |event| source.set(event_target_value(&event)) />
            </label>
            <label class="tick">
                <input type="checkbox" on:change=move |event| imports.set(event_target_checked(&event)) />
                "Bring in the conversations and memories from when it was a workspace"
            </label>
            <div class="buttons">
                <button type="submit" class="primary" aria-busy=move || is_adding.get().to_string()>
                    "Add project"
                </button>
            </div>
            {problem(error)}
        </form>
    }
    .into_any()
}

fn branches() -> AnyView {
    let projects = Projects::get();
    let error = RwSignal::new(None);
    let list = RwSignal::new(BranchList::default());
    let load = move || async move { api::projects::branches().await.map(|fresh| list.set(fresh)) };
    News::get().load(&[Topic::Projects], error, load);
    let row = move |branch: BranchInfo| {
        let id = StoredValue::new(branch.conversation_id);
        let discard = move || {
            report(error, async move {
                api::projects::discard_branch(&id.get_value()).await?;
                load().await
            });
        };
        let facts = [
            Some(projects.name_of(&branch.project)),
            Some(byte_size(branch.bytes)),
            branch.is_shelved.then(|| "put away".to_owned()),
            branch.unlanded.then(|| "not landed".to_owned()),
        ];
        let orphan = || {
            view! { <p class="hint">"Its user was removed. To keep it: " <code>{branch.fetch_command}</code></p> }
        };
        view! {
            <li>
                <div>
                    <p>{branch.name}</p>
                    <p class="hint">{facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")}</p>
                    {branch.is_orphaned.then(orphan)}
                </div>
                {branch.is_orphaned.then(|| confirmed("Delete for good", "What has not landed will be gone.", discard))}
            </li>
        }
    };
    let shared = move || format!("Together they share {} of ignored folders.", byte_size(list.read().shared_bytes));
    view! {
        <section aria-label="Branches" hidden=move || list.read().branches.is_empty() && error.read().is_none()>
            <h3>"Branches" <span class="hint">{shared}</span></h3>
            {problem(error)}
            <ul class="rows">{move || list.get().branches.into_iter().map(row).collect_view()}</ul>
        </section>
    }
    .into_any()
}
