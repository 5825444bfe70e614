//! Where the page is. The router holds the address; this reads it as typed values, and changes it.

use super::{Facts, Pane, Panels};
use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::hooks::{use_location, use_navigate};
use protocol::{Route, TurnId};
use wasm_bindgen::JsValue;
use web_sys::MouseEvent;

#[derive(Clone, Copy)]
pub struct Address {
    pub route: Memo<Route>,
    pub pane: Memo<Option<Pane>>,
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
        Self { route, pane, turn, replace_url, facts, panels: Panels::get() }
    }

    pub fn get() -> Self {
        expect_context()
    }

    pub fn href(self, route: &Route) -> String {
        self.facts.base.read_value().url(&route.path())
    }

    pub fn go(self, route: Route) {
        if self.route.get_untracked() != route {
            self.push(self.href(&route));
        }
        self.panels.drawer_is_open.set(false);
    }

    /// Goes there in place of the current page, so that Back does not return to this one.
    pub fn redirect(self, route: Route) {
        self.replace_url.run(self.href(&route));
    }

    /// Opens the pane beside the conversation, or closes it.
    pub fn show(self, pane: Option<Pane>) {
        if self.pane.get_untracked() != pane {
            self.push(self.url_with(pane.as_ref()));
        }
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
        self.href(&self.route.get_untracked()) + &pane.map(Pane::query).unwrap_or_default()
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
