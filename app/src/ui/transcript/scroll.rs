//! Keeping to the end while the reader is there, and holding still while they are not.

use super::landing::{self, Landing};
use crate::ui::rest;
use crate::ui::state::Chat;
use leptos::html::Div;
use leptos::prelude::*;
use std::time::Duration;
use wasm_bindgen::prelude::*;
use web_sys::ResizeObserver;

const NEAR_END: i32 = 48;
const AT_REST: Duration = Duration::from_millis(60);

#[derive(Clone, Copy)]
pub struct Scroller {
    chat: Chat,
    pub element: NodeRef<Div>,
    last_view: StoredValue<Viewport>,
    is_loading: StoredValue<bool>,
    resting: StoredValue<Option<TimeoutHandle>>,
}

impl Scroller {
    pub fn new(chat: Chat) -> Self {
        let scroller = Self {
            chat,
            element: NodeRef::new(),
            last_view: StoredValue::default(),
            is_loading: StoredValue::new(false),
            resting: StoredValue::new(None),
        };
        Effect::new(move |_| scroller.element.get().map(|element| scroller.observe(&element)));
        Effect::new(move |_| chat.is_following.get().then(|| scroller.keep_to_end()));
        Effect::new(move |was_linked: Option<bool>| {
            chat.address.turn_again.track();
            let turn = chat.address.turn.get();
            let is_linked = turn.is_some();
            untrack(|| match Landing::of(chat, turn) {
                Some(landing) => scroller.land(landing),
                // Back has led from a turn to the conversation's own address, which stands for its end.
                None if was_linked == Some(true) => chat.notices.attempt(chat.show_end()),
                None => {}
            });
            is_linked
        });
        scroller
    }

    /// An observer runs after layout, so following the text forces none.
    fn observe(self, element: &web_sys::HtmlDivElement) {
        // The reader may have scrolled before the page came to life.
        if element.scroll_top() > 0 && distance_to_end(element) > 4 * NEAR_END {
            self.chat.is_following.set(false);
        }
        self.last_view.set_value(Viewport::of(element));
        let callback = Closure::<dyn Fn()>::new(move || self.keep_to_end());
        let Ok(observer) = ResizeObserver::new(callback.as_ref().unchecked_ref()) else { return };
        observer.observe(element);
        if let Some(column) = element.first_element_child() {
            observer.observe(&column);
        }
        let held = StoredValue::new_local((observer, callback));
        on_cleanup(move || held.with_value(|(observer, _)| observer.disconnect()));
    }

    fn keep_to_end(self) {
        let has_items = self.chat.items.try_with_untracked(|items| !items.cells().is_empty()) == Some(true);
        if let Some(element) =
            self.element.try_get_untracked().flatten().filter(|_| has_items && self.chat.is_following.get_untracked())
        {
            element.set_scroll_top(element.scroll_height());
            self.last_view.set_value(Viewport::of(&element));
        }
    }

    pub fn scrolled(self) {
        let Some(element) = self.element.try_get_untracked().flatten() else { return };
        let view = Viewport::of(&element);
        let last = self.last_view.get_value();
        self.last_view.set_value(view);
        let was_following = self.chat.is_following.get_untracked();
        let follows = match view.top.cmp(&last.top) {
            // When the view grows, as a dialog under it closes, its top moves up by itself.
            std::cmp::Ordering::Less => was_following && (view.height > last.height || distance_to_end(&element) <= 2),
            std::cmp::Ordering::Greater => {
                was_following || (distance_to_end(&element) < NEAR_END && !self.chat.has_newer.get_untracked())
            }
            std::cmp::Ordering::Equal => was_following,
        };
        if follows != was_following {
            self.chat.is_following.set(follows);
        }
        if !(follows && was_following) {
            self.remember_place();
        }
        if view.top < last.top && view.top < 400 && self.chat.has_older.get_untracked() {
            self.load_older();
        }
    }

    pub fn load_older(self) {
        let Some(element) = self.element.get_untracked().filter(|_| !self.is_loading.get_value()) else { return };
        self.is_loading.set_value(true);
        self.chat.is_following.set(false);
        self.chat.notices.attempt(async move {
            let outcome = match rest::load().await {
                Ok(_) => self.chat.load_older().await,
                Err(error) => Err(error),
            };
            // The rows are drawn at the next tick, so this is still the old layout.
            let anchor = element.query_selector(".column > .user, .column > .answer").ok().flatten();
            let place = || anchor.as_ref().map_or(0.0, |anchor| anchor.get_bounding_client_rect().top());
            let before = place();
            leptos::task::tick().await;
            element.set_scroll_top(element.scroll_top() + (place() - before) as i32);
            self.is_loading.set_value(false);
            outcome
        });
    }

    fn land(self, landing: Landing) {
        self.chat.is_following.set(false);
        self.chat.notices.attempt(async move {
            rest::load().await?;
            let has_landed = landing.go(self.chat).await?;
            match self.element.try_get_untracked().flatten() {
                Some(element) if has_landed => {
                    self.last_view.set_value(Viewport::of(&element));
                    self.chat.is_following.set(distance_to_end(&element) <= 2 && !self.chat.has_newer.get_untracked());
                    Ok(())
                }
                _ => self.chat.show_end().await,
            }
        });
    }

    /// Once the view has come to rest, as finding the place means measuring the rows.
    fn remember_place(self) {
        let route = self.chat.address.route.get_untracked();
        let remember = move || {
            if let Some(element) = self.element.try_get_untracked().flatten()
                && self.chat.address.route.get_untracked() == route
            {
                let place = (!self.chat.is_following.get_untracked()).then(|| landing::place_in(&element)).flatten();
                self.chat.address.remember_place(route, place);
            }
        };
        let timer = set_timeout_with_handle(remember, AT_REST).ok();
        if let Some(earlier) = std::mem::replace(&mut *self.resting.write_value(), timer) {
            earlier.clear();
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Viewport {
    top: i32,
    height: i32,
}

impl Viewport {
    fn of(element: &web_sys::Element) -> Self {
        Self { top: element.scroll_top(), height: element.client_height() }
    }
}

fn distance_to_end(element: &web_sys::Element) -> i32 {
    element.scroll_height() - element.client_height() - element.scroll_top()
}
