//! Where the page is. The router holds the address; this reads it as typed values, and changes it.

use super::pane::query_of;
use super::{Facts, Pane, Panels, Reading};
use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::hooks::{use_location, use_navigate};
use protocol::{Route, TurnId};
use wasm_bindgen::JsValue;
use web_sys::MouseEvent;

/// The words that a search found in the item with this `seq`.
#[derive(Clone)]
pub struct Found {
    pub route: Route,
    pub seq: i64,
    pub words: String,
}

/// How far below the top of the view a turn's message is, in pixels.
#[derive(Clone)]
pub struct Place {
    pub turn: TurnId,
    pub offset: i32,
}

#[derive(Clone, Copy)]
pub struct Address {
    /// These notify when the turn or the pane that is open already is asked for again.
    pub turn_again: Trigger,
    pub pane_again: Trigger,
    /// The search hit that was chosen last.
    pub found: RwSignal<Option<Found>>,
    /// Where the reader last was at each address, unless that was its end.
    places: StoredValue<Vec<(Route, Place)>>,
    /// Whether Back or Forward led here.
    has_returned: StoredValue<bool>,
    pub route: Memo<Route>,
    pub pane: Memo<Option<Pane>>,
    pub reading: Memo<Option<Reading>>,
    /// The turn that the address links to.
    pub turn: Memo<Option<TurnId>>,
    /// Has the router put a URL in place of the current one.
    replace_url: Callback<String>,
    facts: Facts,
    panels: Panels,
}

impl Address {
    pub(super) fn new() -> Self {
        let facts = Facts::get();
        let location = use_location();
        let navigate = use_navigate();
        let route = Memo::new(move |_| {
            let path = location.pathname.read();
            facts.base.read_value().strip(&path).and_then(Route::parse).unwrap_or(Route::Home)
        });
        let turn = Memo::new(move |_| match route.get() {
            Route::Conversation { turn, .. } => turn,
            _ => None,
        });
        let replace_url = Callback::new(move |url: String| {
            navigate(&url, NavigateOptions { resolve: false, replace: true, scroll: false, ..Default::default() });
        });
        let pane = Memo::new(move |_| Pane::parse(&location.search.read()));
        Self {
            turn_again: Trigger::new(),
            pane_again: Trigger::new(),
            found: RwSignal::new(None),
            places: StoredValue::default(),
            has_returned: StoredValue::new(false),
            route,
            pane,
            reading: Memo::new(move |_| Reading::parse(&location.search.read())),
            turn,
            replace_url,
            facts,
            panels: Panels::get(),
        }
    }

    pub fn get() -> Self {
        expect_context()
    }

    pub fn href(self, route: &Route) -> String {
        self.facts.base.read_value().url(&route.path())
    }

    pub fn go(self, route: Route) {
        self.found.set(None);
        self.visit(route);
    }

    pub fn go_to_hit(self, found: Found) {
        let route = found.route.clone();
        self.found.set(Some(found));
        self.visit(route);
    }

    fn visit(self, route: Route) {
        self.has_returned.set_value(false);
        if self.route.get_untracked() == route && self.reading.read_untracked().is_none() {
            self.turn_again.notify();
        } else {
            self.push(self.href(&route));
        }
        self.panels.drawer_is_open.set(false);
    }

    pub fn note_return(self) {
        self.has_returned.set_value(true);
    }

    pub fn remember_place(self, route: Route, place: Option<Place>) {
        let mut places = self.places.write_value();
        places.retain(|(own, _)| *own != route);
        places.extend(place.map(|place| (route, place)));
    }

    pub fn place_to_return_to(self) -> Option<Place> {
        let route = self.route.get_untracked();
        let places = self.places.read_value();
        places.iter().find(|(own, _)| self.has_returned.get_value() && *own == route).map(|(_, place)| place.clone())
    }

    /// Goes there in place of the current page, so that Back does not return to this one.
    pub fn redirect(self, route: Route) {
        self.replace_url.run(self.href(&route));
    }

    /// Opens the pane beside the conversation, or closes it.
    pub fn show(self, pane: Option<Pane>) {
        if self.pane.get_untracked() == pane {
            self.pane_again.notify();
        } else {
            self.push(self.url_with(pane.as_ref()));
        }
    }

    /// Opens a guide in the transcript's place, or closes it, together with the pane.
    pub fn read(self, reading: Option<Reading>, pane: Option<Pane>) {
        if self.reading.get_untracked() == reading && self.pane.get_untracked() == pane {
            return self.pane_again.notify();
        }
        // Back leaves a tour, however many steps were taken.
        let is_step = |own: Option<&Reading>| own.is_some_and(|own| own.step.is_some());
        if is_step(reading.as_ref()) && is_step(self.reading.read_untracked().as_ref()) {
            let url = self.href(&self.route.get_untracked()) + &query_of(reading.as_ref(), pane.as_ref());
            return self.replace_url.run(url);
        }
        self.go_to_read(&self.route.get_untracked(), reading, pane);
    }

    pub fn go_to_read(self, route: &Route, reading: Option<Reading>, pane: Option<Pane>) {
        self.push(self.href(route) + &query_of(reading.as_ref(), pane.as_ref()));
    }

    /// Changes what the address says of the pane, without a step for Back.
    pub fn amend(self, pane: &Pane) {
        self.replace_url.run(self.url_with(Some(pane)));
    }

    /// A click handler for a link within the app, which leaves modified clicks to the browser.
    pub fn follow(self, route: Route) -> impl Fn(MouseEvent) + use<> {
        move |event| {
            if !(event.ctrl_key() || event.meta_key() || event.shift_key()) {
                event.prevent_default();
                self.panels.settings.set(None);
                self.go(route.clone());
            }
        }
    }

    fn url_with(self, pane: Option<&Pane>) -> String {
        let reading =
            self.reading.get_untracked().map(|own| Reading { step: own.step.filter(|_| pane.is_some()), ..own });
        self.href(&self.route.get_untracked()) + &query_of(reading.as_ref(), pane)
    }

    /// The router adds no entry for the URL that it added last, even when Back has since left that one by several
    /// steps. So the entry is added here, and the router fills it.
    fn push(self, url: String) {
        if let Ok(history) = window().history() {
            let _ = history.push_state_with_url(&JsValue::NULL, "", Some(&url));
        }
        self.replace_url.run(url);
    }
}
