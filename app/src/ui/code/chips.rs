//! An answer's citations: the chips in its text, and the line under it.

use crate::browser;
use crate::citations::Mention;
use crate::markdown::chip_html;
use crate::transcript::Item;
use crate::ui::state::{Chat, Pane};
use crate::ui::widgets::{button, icon};
use leptos::ev;
use leptos::html::Article;
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::{Citation, CitationList, CitationState, Route};

/// Compares the citations in view with the files whenever those may have changed.
pub fn keep_citations_fresh(chat: Chat) {
    Effect::new(move || {
        // The user may have been in their editor.
        let returned = window_event_listener(ev::focus, move |_| chat.files_changed.notify());
        on_cleanup(move || returned.remove());
    });
    let first_citing = Memo::new(move |_| {
        chat.ended.track();
        let cites = |item: &Item| item.answer().is_some_and(|answer| !answer.citations.is_empty());
        chat.items.read().cells().iter().find_map(|cell| cell.0.with_untracked(|item| cites(item).then_some(item.seq)))
    });
    let round = StoredValue::new(0_u32);
    Effect::new(move || {
        chat.files_changed.track();
        chat.ended.track();
        let Some(seq) = first_citing.get() else { return };
        *round.write_value() += 1;
        let own = round.get_value();
        spawn_local(async move {
            if let Ok(CitationList { citations }) = chat.api().citations(seq).await
                && round.try_get_value() == Some(own)
            {
                chat.citations.set(citations);
            }
        });
    });
}

/// What a chip that the answer wrote as `said` shows: the place where its lines are now.
fn current_words(said: &str, citation: &Citation) -> String {
    let Citation { path, start_line, end_line, .. } = citation;
    let lines = if start_line == end_line { start_line.to_string() } else { format!("{start_line}-{end_line}") };
    let mention = Mention::of_label(said);
    if citation.state != CitationState::Moved && citation.renamed_from.is_none() {
        said.to_owned()
    } else if mention.lines.is_some() {
        format!("{}:{lines}", if citation.renamed_from.is_some() { path } else { mention.path })
    } else if citation.label.ends_with(&format!(":{said}")) {
        lines
    } else {
        said.to_owned()
    }
}

fn decorate(chat: Chat, answer: &web_sys::Element, citations: &[Citation]) {
    let page = chat.address.href(&Route::conversation(&chat.id()));
    for anchor in browser::select_all(answer, "a[data-cite]") {
        let label = anchor.get_attribute("data-cite");
        let Some(citation) = citations.iter().find(|citation| Some(&citation.label) == label.as_ref()) else {
            continue;
        };
        let words = anchor.text_content().unwrap_or_default();
        let said = anchor.get_attribute("data-said").unwrap_or_else(|| words.clone());
        let shown = current_words(&said, citation);
        let href = format!("{page}{}", Pane::citation(citation).query());
        let spoken = format!("{shown}, {}", citation.state.word());
        for (name, value) in [
            ("href", &*href),
            ("data-said", &said),
            ("data-state", citation.state.word()),
            ("data-answer", citation.message_id.as_str()),
            ("aria-label", &spoken),
        ] {
            let _ = anchor.set_attribute(name, value);
        }
        if shown != words {
            anchor.set_inner_html(&chip_html(&shown));
        }
    }
}

#[component]
pub fn Citations(item: RwSignal<Item>, answer: NodeRef<Article>) -> impl IntoView {
    let chat = Chat::get();
    let stored =
        Memo::new(move |_| item.with(|item| item.answer().map(|answer| answer.citations.clone()).unwrap_or_default()));
    let citations = Memo::new(move |_| {
        let fresh = |own: Citation| {
            let is_same = |fresh: &&Citation| fresh.message_id == own.message_id && fresh.label == own.label;
            chat.citations.read().iter().find(is_same).cloned().unwrap_or(own)
        };
        stored.get().into_iter().map(fresh).collect::<Vec<_>>()
    });
    Effect::new(move || {
        let citations = citations.get();
        if let Some(answer) = answer.get()
            && !citations.is_empty()
        {
            // After the answer's last block has been drawn.
            spawn_local(async move {
                leptos::task::tick().await;
                decorate(chat, &answer, &citations);
            });
        }
    });
    let recheck = move || {
        let doubtful = citations.get_untracked().into_iter().filter(|citation| citation.state.is_doubtful());
        let list: String =
            doubtful.map(|citation| format!("\n- {} ({})", citation.label, citation.state.word())).collect();
        let key = format!("recheck-{}-{}", item.read_untracked().id, chat.last_seq.get_value());
        chat.send_for(
            &key,
            format!("Read the code behind these citations, and correct your answer where it needs it:\n{list}"),
        );
    };
    move || {
        let citations = citations.get();
        let count = |state: CitationState| {
            let count = citations.iter().filter(|citation| citation.state == state).count();
            let text = format!("{count} {}", state.word());
            (count > 0).then(|| {
                view! {
                    <span data-state=state.word() title=state.meaning()>
                        {text}
                    </span>
                    " "
                }
            })
        };
        let can_recheck = !chat.read_only && citations.iter().any(|citation| citation.state.is_doubtful());
        (!citations.is_empty()).then(|| {
            view! {
                <div class="citations" role="group" aria-label="Citations">
                    {icon(icondata_lu::LuQuote)}
                    <span>"Cited lines: "</span>
                    {CitationState::ALL.map(count)}
                    {can_recheck.then(|| button("quiet", "Recheck", recheck))}
                </div>
            }
        })
    }
}
