//! Reading a guide: its text in the transcript's place, and the tour that steps through its code in the pane.

use crate::api;
use crate::browser;
use crate::citations::Mention;
use crate::markdown::{self, chip_html};
use crate::ui::state::{Chat, Pane, Reading, SavedDrafts, report};
use crate::ui::widgets::{button, icon_button, problem};
use crate::ui::{draft, highlight};
use icondata_lu as icons;
use leptos::html::Div;
use leptos::prelude::*;
use protocol::{CitationState, ConversationParams, Guide, GuideCitation, GuideSummary, Role, Route};
use web_sys::{Element, MouseEvent};

/// The agent's own tools record what it cites anew.
pub fn request_to_mend<'a>(guides: impl Iterator<Item = (&'a str, &'a [GuideCitation])>) -> String {
    let mut request = "Mend these guides. For each citation, read the code and correct what the guide says. Then put \
        a plain path:START-END in place of the link, even if its lines are the same, or remove it. That is linked and \
        recorded anew. Leave the comment at the guide's end alone.\n"
        .to_owned();
    for (path, citations) in guides {
        for citation in citations.iter().filter(|own| !own.holds()) {
            request += &format!("\n- {path}, line {}: {} {}", citation.guide_line, citation.label, citation.verdict());
        }
    }
    request
}

fn go_to_step(chat: Chat, step: usize) {
    let Some(Guide { path, citations, .. }) = chat.guide.get_untracked() else { return };
    let Some(GuideCitation { path: file, start_line, end_line, .. }) = citations.into_iter().nth(step) else { return };
    let pane = Pane::File { path: file, lines: Some((start_line, end_line)), cited: None };
    chat.address.read(Some(Reading { path, step: Some(step) }), Some(pane));
}

fn current_step(chat: Chat) -> Option<(usize, GuideCitation)> {
    let step = chat.address.reading.get()?.step?;
    Some((step, chat.guide.read().as_ref()?.citations.get(step)?.clone()))
}

/// A new conversation would not have the files of someone else's branch.
fn can_ask(chat: Chat) -> bool {
    !chat.read_only || chat.branch.read_value().is_none()
}

/// In this conversation if nothing has been said in it, and else in a new one.
fn ask_about_this(chat: Chat) {
    let path = chat.address.reading.get_untracked().map(|own| own.path).unwrap_or_default();
    let words = match untrack(|| current_step(chat)) {
        Some((_, citation)) => format!("About `{}`, which the guide `{path}` cites: ", citation.place()),
        None => format!("About the guide `{path}`: "),
    };
    // A guide that has not landed is in this branch alone.
    let has_own_files = chat.branch.read_value().is_some() && !chat.read_only;
    if has_own_files || (chat.items.read_untracked().cells().is_empty() && !chat.read_only) {
        chat.address.read(None, chat.address.pane.get_untracked().filter(|_| !browser::is_narrow()));
        return request_animation_frame(move || draft::add(&words));
    }
    chat.notices.attempt(async move {
        let params = ConversationParams { project: Some(chat.project.get_value()), ..ConversationParams::default() };
        let created = api::conversations::create(params).await?;
        SavedDrafts::of(&created.id).replace("", &words);
        chat.address.go(Route::conversation(&created.id));
        Ok(())
    });
}

fn decorate(text: &Element, citations: &[GuideCitation], step: Option<usize>) {
    for anchor in browser::select_all(text, "a[data-cite]") {
        let label = anchor.get_attribute("data-cite").unwrap_or_default();
        let is_it = |own: &&GuideCitation| own.addresses.iter().any(|address| markdown::label_of(address) == label);
        let Some((own_step, citation)) = citations.iter().enumerate().find(|(_, own)| is_it(own)) else { continue };
        let mut words = anchor.text_content().unwrap_or_default();
        if citation.place() != citation.label && Mention::of_label(&words).lines.is_some() {
            words = citation.place();
        }
        if Mention::of_label(&words).lines.is_some() {
            anchor.set_inner_html(&chip_html(&words));
            let _ = anchor.remove_attribute("data-named");
        }
        let is_current = step == Some(own_step);
        for (name, value) in [
            (
                "href",
                Pane::File {
                    path: citation.path.clone(),
                    lines: Some((citation.start_line, citation.end_line)),
                    cited: None,
                }
                .query(),
            ),
            ("data-step", own_step.to_string()),
            ("data-state", citation.state.word().to_owned()),
            ("aria-label", format!("{words}, {}", citation.state.word())),
            ("title", format!("{} {}", citation.label, citation.verdict())),
            ("aria-current", if is_current { "step" } else { "false" }.to_owned()),
        ] {
            let _ = anchor.set_attribute(name, &value);
        }
    }
    if let Ok(Some(current)) = text.query_selector("[aria-current=step]") {
        browser::reveal(&current);
    }
}

#[component]
pub fn GuidePage(chat: Chat, path: String) -> AnyView {
    let error = RwSignal::new(None);
    let element = NodeRef::<Div>::new();
    let path = StoredValue::new(path);
    chat.guide.set(None);
    Effect::new(move || {
        chat.files_changed.track();
        report(error, async move {
            let guide = chat.api().guide(&path.get_value()).await?;
            if !path.is_disposed() && chat.guide.read_untracked().as_ref() != Some(&guide) {
                chat.guide.set(Some(guide));
            }
            Ok(())
        });
    });
    let html = Memo::new(move |_| chat.guide.read().as_ref().map(|guide| markdown::to_html(&guide.text)));
    Effect::new(move |drawn: Option<Option<String>>| {
        let text = element.get()?;
        let html = html.get()?;
        if drawn.flatten().as_ref() != Some(&html) {
            text.set_inner_html(&html);
            highlight::watch(&text);
            browser::rescue_focus(".guide");
        }
        decorate(&text, &chat.guide.read().as_ref()?.citations, current_step(chat).map(|(step, _)| step));
        Some(html)
    });
    let on_click = move |event: MouseEvent| {
        let chip = browser::closest(&event, "a[data-step]").filter(|_| !(event.ctrl_key() || event.meta_key()));
        if let Some(step) = chip.and_then(|chip| chip.get_attribute("data-step")?.parse().ok()) {
            event.prevent_default();
            go_to_step(chat, step);
        }
        crate::ui::widgets::copy_code(&event);
    };
    let is_touring = Memo::new(move |_| current_step(chat).is_some() && chat.address.pane.read().is_some());
    let actions = move || {
        let Guide { path, title, citations, .. } = chat.guide.get()?;
        let summary = GuideSummary::of(&path, &title, &citations);
        let state = summary.state();
        let can_mend = state == CitationState::Changed && !chat.read_only && chat.facts.role != Role::Reader;
        let request = request_to_mend([(path.as_str(), citations.as_slice())].into_iter());
        let mend = move || {
            chat.address.read(None, None);
            chat.send_for(&format!("mend:{}", browser::now() / 5000), request.clone());
        };
        let can_start = summary.citations > 0 && !is_touring.get();
        let start = move || {
            go_to_step(chat, 0);
            request_animation_frame(|| request_animation_frame(|| browser::focus(".tour .buttons > :last-child")));
        };
        Some(view! {
            <span class="tally" data-state=state.word()>{summary.tally()}</span>
            {can_mend.then(|| button("", "Have the agent mend it", mend))}
            {(!is_touring.get() && can_ask(chat)).then(|| button("", "Ask about this", move || ask_about_this(chat)))}
            {can_start.then(|| button("primary", "Start the tour", start))}
        })
    };
    view! {
        <div class="guide-bar">
            {icon_button(icons::LuArrowLeft, "Close the guide", move || chat.address.read(None, None))}
            <code>{path.get_value()}</code> {actions}
        </div>
        <div class="guide" role="region" aria-label="Guide" tabindex="0" on:click=on_click>
            <div class="column">{problem(error)} <div class="markdown" node_ref=element></div></div>
        </div>
    }
    .into_any()
}

/// It repeats the guide's words, as on a phone the pane covers those.
pub(super) fn tour(chat: Chat) -> AnyView {
    let current = Memo::new(move |_| current_step(chat));
    let step = move || current.read().as_ref().map_or(0, |(step, _)| *step);
    let count = move || chat.guide.read().as_ref().map_or(0, |guide| guide.citations.len());
    let words = move || {
        let line = current.get()?.1.guide_line;
        Some(markdown::words_around(&chat.guide.read().as_ref()?.text, line))
    };
    let verdict = move || {
        let (_, citation) = current.get().filter(|(_, own)| own.state != CitationState::Unchanged)?;
        let said = format!("{} {}.", citation.label, citation.verdict());
        Some(view! { <p class="verdict" data-state=citation.state.word()>{said}</p> })
    };
    let mover = move |label: &'static str, by: isize| {
        let next = move || step().checked_add_signed(by).filter(|next| *next < count());
        let go = move |_| untrack(next).into_iter().for_each(|next| go_to_step(chat, next));
        view! { <button type="button" aria-disabled=move || next().is_none().to_string() on:click=go>{label}</button> }
    };
    let is_touring = Memo::new(move |_| current.read().is_some());
    let bar = move || {
        view! {
            <section class="tour" aria-label="Tour">
                <div class="buttons">
                    <span role="status">{move || format!("Step {} of {}", step() + 1, count())}</span>
                    {can_ask(chat).then(|| button("quiet", "Ask about this", move || ask_about_this(chat)))}
                    {mover("Previous", -1)} {mover("Next", 1)}
                </div>
                <p class="words">{words}</p>
                {verdict}
            </section>
        }
    };
    (move || is_touring.get().then(bar)).into_any()
}
