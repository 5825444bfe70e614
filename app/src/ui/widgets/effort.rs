//! The choice of how hard a model thinks.

use crate::browser::network::servers_value;
use leptos::prelude::*;
use protocol::Effort;

pub fn effort_select(class: &'static str, chosen: Memo<Effort>, choose: Callback<Effort>) -> AnyView {
    let option = |(effort, label): (Effort, &'static str)| {
        view! { <option selected={effort == chosen.get_untracked()}>{label}</option> }
    };
    let label =
        move || Effort::LABELS.iter().find(|(effort, _)| *effort == chosen.get()).map_or("", |(_, label)| label);
    let changed = move |event| {
        if let Some((effort, _)) = Effort::LABELS.iter().find(|(_, label)| *label == event_target_value(&event)) {
            choose.run(*effort);
        }
    };
    view! {
        <select class=class aria-label="Effort" prop:value=servers_value(label) on:change=changed>
            {Effort::LABELS.map(option)}
        </select>
    }
    .into_any()
}
