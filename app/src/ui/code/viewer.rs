//! A file of any length: only the pages of lines in view are fetched and drawn.

use super::preview::verdict;
use crate::browser;
use crate::ui::draft;
use crate::ui::each::Each;
use crate::ui::state::{Chat, Pane, report};
use crate::ui::widgets::{button, problem};
use leptos::html::Div;
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::limits::FILE_PAGE_LINES;
use protocol::{FilePage, MessageId};
use wasm_bindgen::JsCast;

/// In pixels. style/pane.css has the same.
const LINE_HEIGHT: usize = 20;
const LINES_ABOVE: usize = 5;

#[derive(Clone, Copy)]
struct File {
    chat: Chat,
    path: StoredValue<String>,
    scroller: NodeRef<Div>,
    total_lines: RwSignal<usize>,
    top_line: RwSignal<usize>,
    /// Where the selection began and where it ends, in either order.
    chosen: RwSignal<Option<(usize, usize)>>,
    error: RwSignal<Option<String>>,
}

fn line_of(node: Option<web_sys::Node>) -> Option<usize> {
    let element =
        node.and_then(|node| node.clone().dyn_into::<web_sys::Element>().ok().or_else(|| node.parent_element()))?;
    element.closest(".lines [data-line]").ok()??.get_attribute("data-line")?.parse().ok()
}

impl File {
    fn range(self) -> Option<(usize, usize)> {
        let (from, to) = self.chosen.get()?;
        let start = from.min(to).max(1);
        let end = from.max(to).min(self.total_lines.get());
        (start <= end).then_some((start, end))
    }

    fn scroll_to(self, line: usize) {
        if let Some(scroller) = self.scroller.try_get_untracked().flatten() {
            scroller.set_scroll_top((line.saturating_sub(1 + LINES_ABOVE) * LINE_HEIGHT) as i32);
        }
    }

    fn page(self, page: usize) -> AnyView {
        let html = RwSignal::new(String::new());
        let first = page * FILE_PAGE_LINES + 1;
        Effect::new(move || {
            self.chat.files_changed.track();
            let path = self.path.get_value();
            report(self.error, async move {
                let page = self.chat.api().file(&path, first).await;
                // It has been deleted, or may no longer be shown.
                if page.as_ref().is_err_and(|error| (400..500).contains(&error.status)) {
                    html.set(String::new());
                    self.total_lines.set(0);
                }
                let FilePage { total_lines, lines, .. } = page?;
                self.total_lines.maybe_update(|known| std::mem::replace(known, total_lines) != total_lines);
                let numbered = |(number, line)| format!("<span data-line=\"{number}\">{line}\n</span>");
                html.set((first..).zip(lines).map(numbered).collect());
                Ok(())
            });
        });
        view! { <pre style=format!("top: {}px", (first - 1) * LINE_HEIGHT) inner_html=html></pre> }.into_any()
    }

    fn clicked(self, event: &web_sys::MouseEvent) {
        let selection = window().get_selection().ok().flatten().filter(|selection| !selection.is_collapsed());
        let dragged =
            selection.and_then(|selection| line_of(selection.anchor_node()).zip(line_of(selection.focus_node())));
        // A finger has no Shift, so a second tap ends the range, and a third starts another.
        let extends = |(from, to): &(usize, usize)| event.shift_key() || (browser::is_touched() && from == to);
        let from = self.chosen.get_untracked().filter(extends).map(|(from, _)| from);
        let clicked =
            line_of(event.target().and_then(|target| target.dyn_into().ok())).map(|line| (from.unwrap_or(line), line));
        if let Some(chosen) = dragged.filter(|_| from.is_none()).or(clicked) {
            self.chosen.set(Some(chosen));
        }
    }

    fn pressed(self, event: &web_sys::KeyboardEvent) {
        let top = self.top_line.get_untracked();
        let total = self.total_lines.get_untracked().max(1);
        let (from, to) = self.chosen.get_untracked().unwrap_or((top + 1, top));
        let to = match event.key().as_str() {
            "ArrowDown" => to + 1,
            "ArrowUp" => to.saturating_sub(1),
            _ => return,
        }
        .clamp(1, total);
        event.prevent_default();
        self.chosen.set(Some((if event.shift_key() { from } else { to }, to)));
        let in_view =
            self.scroller.get_untracked().map_or(0, |scroller| scroller.client_height() as usize / LINE_HEIGHT);
        if !(top + 1..top + in_view).contains(&to) {
            self.scroll_to(to);
        }
    }
}

#[component]
pub fn Viewer(
    chat: Chat,
    path: String,
    lines: Option<(usize, usize)>,
    cited: Option<(MessageId, String)>,
    on_choose: Callback<Pane>,
) -> impl IntoView {
    let file = File {
        chat,
        path: StoredValue::new(path),
        scroller: NodeRef::new(),
        total_lines: RwSignal::new(0),
        top_line: RwSignal::new(lines.map_or(0, |(start, _)| start.min(10_000_000))),
        chosen: RwSignal::new(lines),
        error: RwSignal::new(None),
    };
    let detail = RwSignal::new(None);
    let placed = StoredValue::new(lines);
    Effect::new(move || {
        chat.files_changed.track();
        let Some((answer, label)) = cited.clone() else { return };
        spawn_local(async move {
            let Ok(found) = chat.look_up(&answer, &label).await else { return };
            if found.citation.path != *file.path.read_value() {
                // The file has been renamed since the link was made.
                return chat.address.amend(&Pane::citation(&found.citation));
            }
            let place = Some((found.citation.start_line, found.citation.end_line));
            // The code may have moved since the link was made.
            if placed.try_update_value(|placed| std::mem::replace(placed, place)).is_some_and(|before| before != place)
            {
                file.chosen.set(place);
                file.scroll_to(found.citation.start_line);
            }
            detail.set(Some(found));
        });
    });
    // The address follows the lines that the user chooses.
    Effect::new(move || {
        if let Some(lines) = file.range().filter(|_| file.chosen.get() != placed.get_value()) {
            on_choose.run(Pane::File { path: file.path.get_value(), lines: Some(lines), cited: None });
        }
    });
    let is_measured = Memo::new(move |_| file.total_lines.get() > 0);
    Effect::new(move || {
        if let Some((start, _)) = file.chosen.get_untracked().filter(|_| is_measured.get()) {
            request_animation_frame(move || file.scroll_to(start));
        }
    });
    let pages = Memo::new(move |_| {
        file.top_line.with(|top| top.saturating_sub(50) / FILE_PAGE_LINES..=(top + 150) / FILE_PAGE_LINES)
    });
    let mark = move || {
        let (start, end) = file.range()?;
        let style = format!("top: {}px; height: {}px", (start - 1) * LINE_HEIGHT, (end + 1 - start) * LINE_HEIGHT);
        Some(view! { <div class="chosen" style=style></div> })
    };
    let place = move || {
        file.range().map(|(start, end)| {
            if start == end {
                format!("{}:{start}", file.path.read_value())
            } else {
                format!("{}:{start}-{end}", file.path.read_value())
            }
        })
    };
    let ask = move || {
        let place = untrack(place).unwrap_or_default();
        // On a phone the pane covers the composer.
        let pane = chat.address.pane.get_untracked().filter(|_| !browser::is_narrow());
        if pane.is_none() || chat.address.reading.read_untracked().is_some() {
            chat.address.read(None, pane);
        }
        request_animation_frame(move || draft::add(&format!("`{place}` ")));
    };
    let how_to_choose =
        if browser::is_touched() { "Tap a line, and then another" } else { "Click a line, and Shift-click another" };
    let can_ask = Memo::new(move |_| file.range().is_some() && !chat.read_only);
    let scrolled = move |event: web_sys::Event| {
        file.top_line.set(event_target::<web_sys::Element>(&event).scroll_top().max(0) as usize / LINE_HEIGHT)
    };
    view! {
        <div class="pane-note" hidden=move || detail.read().is_none() && file.error.read().is_none()>
            {move || detail.get().map(|detail| verdict(detail, false))}
            {problem(file.error)}
        </div>
        <div
            class="lines"
            role="region"
            aria-label="Lines"
            tabindex="0"
            node_ref=file.scroller
            on:scroll=scrolled
            on:click=move |event| file.clicked(&event)
            on:keydown=move |event| file.pressed(&event)
        >
            <div style=move || {
                format!("height: {}px", file.total_lines.get() * LINE_HEIGHT)
            }>{mark} <Each each=move || pages.get() key=|page| *page children=move |page| file.page(page) /></div>
        </div>
        <div class="pane-foot">
            <code role="status">
                {move || place().unwrap_or_else(|| how_to_choose.to_owned())}
            </code>
            {move || can_ask.get().then(|| button("", "Ask about these lines", ask))}
        </div>
    }
}
