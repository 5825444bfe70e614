//! The models that are set up.

use super::ModelForm;
use crate::api;
use crate::ui::state::{Facts, Models, Notices, report};
use crate::ui::widgets::{button, icon, icon_button, problem};
use icondata_lu as icons;
use leptos::prelude::*;
use protocol::{ModelInfo, Role};

#[component]
pub fn ModelSettings() -> impl IntoView {
    let facts = Facts::get();
    let models = Models::get();
    let notices = Notices::get();
    let error = RwSignal::new(None);
    let is_owner = facts.role == Role::Owner;
    // The form, if it is open, and the model that it edits, if any.
    let form = RwSignal::new((is_owner && models.list.read_untracked().models.is_empty()).then_some(None::<ModelInfo>));
    Effect::new(move || report(error, async move { api::models::list().await.map(|list| models.list.set(list)) }));
    let row = move |(position, model): (usize, ModelInfo)| {
        let own = StoredValue::new(model.clone());
        let remove = move || {
            let id = own.read_value().id.clone();
            report(error, async move {
                models.list.set(api::models::remove(id.clone()).await?);
                notices.removed(format!("Removed {id}."), move || {
                    let restoring = api::models::restore(id.clone());
                    async move { restoring.await.map(|list| models.list.set(list)) }
                });
                Ok(())
            });
        };
        let make_default = move || {
            let choosing = api::models::choose_default(own.read_value().id.clone());
            report(error, async move { choosing.await.map(|list| models.list.set(list)) });
        };
        let controls = match (is_owner, model.locked) {
            (false, _) => ().into_any(),
            (true, true) => view! { <span class="badge">{icon(icons::LuLock)}"codumentor.yaml"</span> }.into_any(),
            (true, false) => view! {
                {icon_button(
                    icons::LuPencil,
                    format!("Edit {}", model.id),
                    move || form.set(Some(Some(own.get_value()))),
                )}
                {icon_button(icons::LuTrash2, format!("Remove {}", model.id), remove)}
            }
            .into_any(),
        };
        let place = if model.provider.is_local() { "On this machine".to_owned() } else { model.base_url };
        view! {
            <li>
                <div>
                    <strong>{model.id}</strong>
                    <p class="hint">{place}</p>
                </div>
                {(position == 0).then(|| view! { <span class="badge">"Default"</span> })}
                {(position > 0 && is_owner).then(|| button("quiet", "Make default", make_default))}
                {controls}
            </li>
        }
    };
    move || {
        if let Some(editing) = form.get() {
            let has_models = !models.list.read_untracked().models.is_empty();
            let close = move || {
                form.set(None);
                crate::browser::rescue_focus("[aria-label='Models'] > button");
            };
            return view! {
                <ModelForm editing on_done=move |()| close() />
                {has_models.then(|| button("quiet", "Back to the list", close))}
            }
            .into_any();
        }
        let rows = move || models.list.get().models.into_iter().enumerate().map(row).collect_view();
        let add = if is_owner {
            button("", "Add a model", move || form.set(Some(None)))
        } else {
            view! { <p class="hint">"The owner sets up models."</p> }.into_any()
        };
        view! {
            <section aria-label="Models">
                <ul class="rows">{rows}</ul>
                {add}
                {problem(error)}
            </section>
        }
        .into_any()
    }
}
