//! The guides that the changes make stale.

use super::Reviewing;
use crate::ui::code::guide::request_to_mend;
use crate::ui::state::Reading;
use crate::ui::widgets::button;
use leptos::prelude::*;
use protocol::{Role, StaleGuide};

pub(super) fn stale(reviewing: Reviewing) -> AnyView {
    let chat = reviewing.chat;
    let stale = Memo::new(move |_| reviewing.review.read().stale_guides.clone());
    let row = move |StaleGuide { path, citations }| {
        let labels: Vec<String> = citations.into_iter().map(|citation| citation.label).collect();
        let reading = Reading { path: path.clone(), step: None };
        let open = move || chat.address.read(Some(reading.clone()), None);
        let cited = view! { <p class="hint">{labels.join(", ")}</p> };
        view! { <li><div><code>{path}</code> {cited}</div> {button("quiet", "Open", open)}</li> }
    };
    let mend = move || {
        let stale = stale.get_untracked();
        let guides = stale.iter().map(|guide| (guide.path.as_str(), guide.citations.as_slice()));
        reviewing.tell_agent("guides", request_to_mend(guides));
    };
    let section = move || {
        view! {
            <section class="stale-guides" aria-label="Stale guides">
                <p class="caution">"These changes make guides stale."</p>
                <ul class="rows">{move || stale.get().into_iter().map(row).collect_view()}</ul>
                {(chat.facts.role != Role::Reader).then(|| button("", "Have the agent mend them", mend))}
            </section>
        }
    };
    let has_any = Memo::new(move |_| !stale.read().is_empty());
    (move || has_any.get().then(section)).into_any()
}
