//! A project's guides on its home, which is what a new conversation shows, and making more of them.

use crate::ui::state::{Chat, Reading};
use crate::ui::widgets::{button, icon, icon_button};
use icondata_lu as icons;
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::{GuideSummary, Role, SaveGuideParams};

const LISTED: usize = 8;
const OVERVIEW: &str = "Write a short overview of this repository for a newcomer, which I will save as a guide. Read \
    the code first. Start with a # title. Say what it is for, its main parts, and how one typical job passes through \
    them, with one Mermaid diagram. Cite a few lines for each claim. Keep it under 500 words.";

pub(super) fn list(chat: Chat) -> AnyView {
    let guides = RwSignal::new(None::<Vec<GuideSummary>>);
    let shows_all = RwSignal::new(false);
    Effect::new(move || {
        chat.files_changed.track();
        spawn_local(async move {
            // The first question must not depend on it.
            if let Ok(found) = chat.api().guides().await
                && guides.try_read_untracked().is_some_and(|known| known.as_ref() != Some(&found.guides))
            {
                guides.set(Some(found.guides));
            }
        });
    });
    let row = move |guide: GuideSummary| {
        let state = guide.state();
        let tally = guide.tally();
        let open = move |_| chat.address.read(Some(Reading { path: guide.path.clone(), step: None }), None);
        view! {
            <li>
                <button type="button" on:click=open>
                    {icon(icons::LuBookOpen)} <span>{guide.title}</span> " "
                    <span class="tally" data-state=state.word()>{tally}</span>
                </button>
            </li>
        }
    };
    let shown = move || {
        let all = guides.get()?;
        if all.is_empty() {
            let write = move || chat.send_for("starter", OVERVIEW.to_owned());
            return (chat.facts.role != Role::Reader).then(|| button("quiet", "Write an overview", write));
        }
        let most = if shows_all.get() { all.len() } else { LISTED };
        let more =
            (all.len() > most).then(|| button("quiet", format!("Show all {}", all.len()), move || shows_all.set(true)));
        let rows = all.into_iter().take(most).map(row).collect_view();
        Some(
            view! { <section class="guides" aria-label="Guides"><h3>"Guides"</h3> <ul>{rows}</ul> {more}</section> }
                .into_any(),
        )
    };
    shown.into_any()
}

/// An answer with a title was written to be kept, so its button has words.
pub(super) fn save_button(chat: Chat, params: SaveGuideParams, answer: &str) -> AnyView {
    let save = move || {
        let params = params.clone();
        chat.notices.attempt(async move {
            let saved = chat.api().save_guide(&params).await?;
            let is_on_branch = chat.branch.try_read_value().is_some_and(|branch| branch.is_some());
            let onward =
                if is_on_branch { " It is on this branch, and joins the project when that lands." } else { "" };
            chat.notices.say(&format!("Saved as {}.{onward}", saved.path));
            if !chat.status.is_disposed() {
                chat.address.read(Some(Reading { path: saved.path, step: None }), None);
            }
            Ok(())
        });
    };
    if answer.lines().take(3).any(|line| line.starts_with("# ")) {
        return button("quiet", "Save as guide", save);
    }
    icon_button(icons::LuBookPlus, "Save as guide", save)
}
