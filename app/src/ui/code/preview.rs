//! What a chip does under the pointer, with the focus, and when it is pressed.

use crate::browser;
use crate::citations::Mention;
use crate::markdown::escape;
use crate::ui::rest::later;
use crate::ui::state::{Cell, Chat, Pane};
use crate::ui::widgets::Diff;
use leptos::prelude::*;
use protocol::{CitationDetail, CitationState, MessageId};
use web_sys::{Element, Event, MouseEvent};

const SHOWN_LINES: usize = 14;
const CHIP: &str = "a[data-cite][data-state]";

fn numbered(text: &str, first: usize) -> AnyView {
    let mut html = String::new();
    for (number, line) in (first..).zip(text.split('\n')).take(SHOWN_LINES) {
        html += &format!("<span data-line=\"{number}\">{}\n</span>", escape(line));
    }
    html += if text.split('\n').count() > SHOWN_LINES { "<span>…</span>" } else { "" };
    view! { <pre class="excerpt" inner_html=html></pre> }.into_any()
}

/// The state in words, and the lines; for a changed citation, a diff from what the agent saw.
pub fn verdict(detail: CitationDetail, shows_code: bool) -> AnyView {
    let CitationDetail { citation, then, now, diff } = detail;
    let cited_at = Mention::of_label(&citation.label).lines.map_or(1, |(start, _)| start);
    let code = match diff.filter(|diff| !diff.is_empty()) {
        Some(diff) => Some(view! { <Diff diff /> }.into_any()),
        None if citation.state == CitationState::Missing => then.map(|then| numbered(&then, cited_at)),
        None => now.filter(|_| shows_code).map(|now| numbered(&now, citation.start_line)),
    };
    let mut sentences = Vec::new();
    if citation.state != CitationState::Missing || citation.note.is_none() {
        sentences.push(citation.state.meaning().to_owned());
    }
    sentences.extend(citation.renamed_from.map(|old| format!("The file was {old} then.")));
    sentences.extend(citation.note.map(|note| note + "."));
    view! {
        <p class="verdict" data-state=citation.state.word()>
            {sentences.join(" ")}
        </p>
        {code}
    }
    .into_any()
}

#[derive(Clone, Copy)]
pub struct Preview {
    chat: Chat,
    /// The answer and the label of the chip that is pointed at.
    wanted: StoredValue<Option<(MessageId, String)>>,
    /// With its place, as a style.
    shown: RwSignal<Option<(CitationDetail, String)>>,
}

fn names(chip: &Element) -> Option<(MessageId, String)> {
    chip.get_attribute("data-answer").map(MessageId::from).zip(chip.get_attribute("data-cite"))
}

impl Preview {
    pub fn new(chat: Chat) -> Self {
        Self { chat, wanted: StoredValue::new(None), shown: RwSignal::new(None) }
    }

    pub fn hide(self) {
        self.wanted.set_value(None);
        self.shown.maybe_update(|shown| shown.take().is_some());
    }

    pub fn point(self, event: &Event) {
        let Some(chip) = browser::closest(event, CHIP) else { return self.hide() };
        let Some(wanted) = names(&chip) else { return self.hide() };
        if self.wanted.write_value().replace(wanted.clone()).as_ref() == Some(&wanted) {
            return;
        }
        leptos::task::spawn_local(async move {
            let Ok(detail) = self.chat.look_up(&wanted.0, &wanted.1).await else { return };
            if self.wanted.try_get_value() == Some(Some(wanted)) {
                let place = chip.get_bounding_client_rect();
                let height = document().body().map_or(0, |body| body.client_height());
                let top = place.top() as i32;
                let bottom = place.bottom() as i32;
                let side = if top > height / 2 {
                    format!("bottom: {}px", height - top + 6)
                } else {
                    format!("top: {}px", bottom + 6)
                };
                let _ = chip.set_attribute("aria-describedby", "citation-preview");
                self.shown.set(Some((detail, format!("--left: {}px; {side}", place.left() as i32))));
            }
        });
    }

    pub fn press(self, event: &MouseEvent) -> Option<()> {
        let chip =
            browser::closest(event, CHIP).filter(|_| !(event.ctrl_key() || event.meta_key() || event.shift_key()))?;
        let (answer, label) = names(&chip)?;
        event.prevent_default();
        self.hide();
        let is_it = |citation: &&protocol::Citation| citation.message_id == answer && citation.label == label;
        let stored = |cell: &Cell| cell.0.read_untracked().answer()?.citations.iter().find(is_it).cloned();
        let fresh = self.chat.citations.read_untracked().iter().find(is_it).cloned();
        let citation = fresh.or_else(|| self.chat.items.read_untracked().cells().iter().find_map(stored))?;
        self.chat.address.show(Some(Pane::citation(&citation)));
        Some(())
    }

    pub fn view(self) -> AnyView {
        let tooltip = |(detail, place)| later(move |rest| (rest.citation_tooltip)(detail, place));
        (move || self.shown.get().map(tooltip)).into_any()
    }
}

pub fn citation_tooltip(detail: CitationDetail, place: String) -> AnyView {
    view! {
        <div class="citation-preview" id="citation-preview" role="tooltip" style=place>
            <code>{detail.citation.path.clone()}</code>
            {verdict(detail.clone(), true)}
        </div>
    }
    .into_any()
}
