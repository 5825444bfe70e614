//! As finished code blocks come into view, hands them to a plugin that renders them, or has the server
//! colour them, many to a request.

use crate::api;
use crate::browser::select_all;
use crate::ui::bundles;
use gloo_timers::callback::Timeout;
use protocol::{CodeBlock, HighlightParams, limits};
use std::cell::RefCell;
use wasm_bindgen::prelude::*;
use web_sys::{Element, IntersectionObserver, IntersectionObserverEntry};

/// Blocks are gathered until none has come or gone for this long, which passes over those that only scroll by.
const GATHER_MILLIS: u32 = 250;

thread_local! {
    static OBSERVER: Option<IntersectionObserver> = new_observer();
    static IN_VIEW: RefCell<Vec<Element>> = RefCell::default();
    static GATHERING: RefCell<Option<Timeout>> = RefCell::default();
}

fn new_observer() -> Option<IntersectionObserver> {
    let callback = Closure::<dyn Fn(Vec<IntersectionObserverEntry>)>::new(moved).into_js_value();
    IntersectionObserver::new(callback.unchecked_ref()).ok()
}

/// Takes charge of the code blocks under `root`.
pub fn watch(root: &Element) {
    plain_blocks(root).iter().for_each(observe);
}

/// From now on watches the blocks of `group` only while it is in view: each watched element costs every frame.
pub fn watch_as_one(group: &Element) {
    observe(group);
}

fn plain_blocks(root: &Element) -> Vec<Element> {
    select_all(root, "code[data-language]:not([data-language='']):not([data-taken])")
}

fn observe(element: &Element) {
    OBSERVER.with(|observer| observer.as_ref().map(|observer| observer.observe(element)));
}

fn unobserve(code: &Element) {
    OBSERVER.with(|observer| observer.as_ref().map(|observer| observer.unobserve(code)));
    IN_VIEW.with_borrow_mut(|in_view| in_view.retain(|other| other != code));
}

fn moved(entries: Vec<IntersectionObserverEntry>) {
    for entry in entries {
        let target = entry.target();
        let is_in_view = entry.is_intersecting();
        if target.tag_name() != "CODE" {
            plain_blocks(&target).iter().for_each(if is_in_view { observe } else { unobserve });
            continue;
        }
        IN_VIEW.with_borrow_mut(|in_view| {
            in_view.retain(|code| *code != target);
            in_view.extend(is_in_view.then_some(target));
        });
    }
    // Dropping the timer before it cancels that one.
    GATHERING.set(Some(Timeout::new(GATHER_MILLIS, || wasm_bindgen_futures::spawn_local(colour()))));
}

async fn colour() {
    let mut blocks = Vec::new();
    let in_view = IN_VIEW.take();
    for element in &in_view {
        unobserve(element);
        let _ = element.set_attribute("data-taken", "");
    }
    for element in in_view {
        let language = element.get_attribute("data-language").unwrap_or_default();
        let code = element.text_content().unwrap_or_default();
        if !bundles::render_block(&element, &language, &code).await && code.len() <= limits::HIGHLIGHT_BLOCK_BYTES {
            blocks.push((element, CodeBlock { language, code }));
        }
    }
    for batch in blocks.chunks(limits::HIGHLIGHT_BLOCKS) {
        let params = HighlightParams { blocks: batch.iter().map(|(_, block)| block.clone()).collect() };
        // Code that stays plain is no loss worth a message.
        let Ok(response) = api::code::highlight(params).await else {
            return;
        };
        for ((element, _), html) in batch.iter().zip(response.blocks) {
            if let Some(html) = html {
                element.set_inner_html(&html);
            }
        }
    }
}
