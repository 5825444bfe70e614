//! What every part of the page shares: the address, the lists, and the ways to change them.

use super::chat::Chat;
use super::code::Pane;
use super::settings::Tab;
use crate::browser::api::{self, Method};
use crate::browser::{self, storage};
use crate::transcript::Snapshot;
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::*;
use serde::{Deserialize, Serialize};

const RULES_COPY: &str = "permissions";

/// All that the server needed to render the page, which the browser needs to take it over.
#[derive(Clone, Serialize, Deserialize)]
pub struct Boot {
    pub base: BasePath,
    pub instance: String,
    pub build: String,
    pub workspace: String,
    pub now: Millis,
    pub user: User,
    pub route: Route,
    pub conversations: ConversationList,
    pub permissions: Permissions,
    pub models: ModelList,
    pub can_attach: bool,
    pub snapshot: Option<Snapshot>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Overlay {
    Palette,
    Shortcuts,
}

/// What does not change while the page is open.
pub struct Facts {
    pub base: BasePath,
    pub instance: String,
    pub build: String,
    pub workspace: String,
    pub user: User,
}

#[derive(Clone)]
pub struct Toast {
    pub text: String,
    pub is_problem: bool,
    /// The deleted conversation that Undo brings back.
    pub restores: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Session {
    pub facts: StoredValue<Facts>,
    pub route: RwSignal<Route>,
    pub conversations: RwSignal<ConversationList>,
    pub permissions: RwSignal<Permissions>,
    pub models: RwSignal<ModelList>,
    pub chat: RwSignal<Option<Chat>>,
    pub settings: RwSignal<Option<Tab>>,
    pub overlay: RwSignal<Option<Overlay>>,
    pub pane: RwSignal<Option<Pane>>,
    pub can_attach: RwSignal<bool>,
    pub drawer_is_open: RwSignal<bool>,
    pub toast: RwSignal<Option<Toast>>,
    /// For a screen reader.
    pub announcement: RwSignal<String>,
}

impl Session {
    pub fn new(boot: Boot) -> Self {
        let Boot { base, instance, build, workspace, user, .. } = boot;
        Self {
            facts: StoredValue::new(Facts { base, instance, build, workspace, user }),
            route: RwSignal::new(boot.route),
            conversations: RwSignal::new(boot.conversations),
            permissions: RwSignal::new(boot.permissions),
            models: RwSignal::new(boot.models),
            chat: RwSignal::new(None),
            settings: RwSignal::new(None),
            overlay: RwSignal::new(None),
            pane: RwSignal::new(None),
            can_attach: RwSignal::new(boot.can_attach),
            drawer_is_open: RwSignal::new(false),
            toast: RwSignal::new(None),
            announcement: RwSignal::new(String::new()),
        }
    }

    pub fn get() -> Self {
        expect_context()
    }

    pub fn role(self) -> Role {
        self.facts.read_value().user.role
    }

    pub fn href(self, route: &Route) -> String {
        self.facts.read_value().base.url(&route.path())
    }

    fn push(self, route: &Route, pane: Option<&Pane>) {
        let url = self.href(route) + &pane.map(Pane::query).unwrap_or_default();
        let _ = window()
            .history()
            .and_then(|history| history.push_state_with_url(&wasm_bindgen::JsValue::NULL, "", Some(&url)));
    }

    pub fn go(self, route: Route) {
        if self.route.get_untracked() != route {
            self.push(&route, None);
            self.pane.set(None);
            self.route.set(route);
        }
        self.drawer_is_open.set(false);
    }

    /// Changes the address alone.
    pub fn replace(self, route: &Route, pane: Option<&Pane>) {
        let url = self.href(route) + &pane.map(Pane::query).unwrap_or_default();
        let _ = window()
            .history()
            .and_then(|history| history.replace_state_with_url(&wasm_bindgen::JsValue::NULL, "", Some(&url)));
    }

    pub fn redirect(self, route: Route) {
        self.replace(&route, None);
        self.pane.set(None);
        self.route.set(route);
    }

    /// Opens the pane beside the conversation, or closes it.
    pub fn show(self, pane: Option<Pane>) {
        if self.pane.get_untracked() != pane {
            self.push(&self.route.get_untracked(), pane.as_ref());
            self.pane.set(pane);
        }
    }

    pub fn say(self, text: &str) {
        self.toast.set(Some(Toast { text: text.to_owned(), is_problem: false, restores: None }));
    }

    pub fn complain(self, text: String) {
        self.toast.set(Some(Toast { text, is_problem: true, restores: None }));
    }

    /// Runs a request in the background, and shows its error if it has one.
    pub fn attempt(self, work: impl Future<Output = api::Result<()>> + 'static) {
        spawn_local(async move {
            if let Err(error) = work.await {
                self.complain(error.message);
            }
        });
    }

    pub fn copy(self, text: String, confirmation: &'static str) {
        spawn_local(async move {
            if browser::clipboard::copy(&text).await {
                self.say(confirmation)
            } else {
                self.complain("The browser refused to copy.".to_owned())
            }
        });
    }

    pub async fn create_conversation(self) -> api::Result<Route> {
        let created: ConversationSummary = api::send(Method::POST, "/ui/conversations", &Empty {}).await?;
        let route = Route::conversation(&created.id);
        self.conversations.update(|list| {
            list.conversations.retain(|known| known.id != created.id);
            list.conversations.insert(0, created);
        });
        Ok(route)
    }

    pub fn start_conversation(self) {
        if self
            .chat
            .get_untracked()
            .is_some_and(|chat| chat.status.try_with_untracked(|status| status.title.is_empty()) == Some(true))
        {
            self.drawer_is_open.set(false);
            return browser::focus("#message");
        }
        self.attempt(async move { self.create_conversation().await.map(|route| self.go(route)) });
    }

    /// Fetches the first page again, and keeps what has been loaded beyond it.
    pub async fn refresh_conversations(self) {
        let Ok(mut fresh) = api::get::<ConversationList>("/ui/conversations").await else { return };
        let known = self.conversations.get_untracked();
        // The open conversation's stream may have overtaken this answer.
        if let Some(chat) = self.chat.get_untracked() {
            chat.describe_in(&mut fresh);
        }
        if let Some(oldest) =
            fresh.conversations.last().map(|last| last.updated_at).filter(|_| fresh.next_cursor.is_some())
        {
            let is_beyond = |old: &&ConversationSummary| {
                old.updated_at <= oldest && fresh.conversations.iter().all(|new| new.id != old.id)
            };
            let beyond: Vec<_> = known.conversations.iter().filter(is_beyond).cloned().collect();
            if !beyond.is_empty() {
                fresh.conversations.extend(beyond);
                fresh.next_cursor.clone_from(&known.next_cursor);
            }
        }
        if fresh != known {
            self.conversations.set(fresh);
        }
    }

    /// The server's word stands, even over a copy that claims a later revision.
    pub async fn refresh_permissions(self) -> api::Result<()> {
        api::get("/ui/permissions").await.map(|permissions| self.accept_permissions(permissions))
    }

    pub fn accept_permissions(self, permissions: Permissions) {
        storage::set_json(RULES_COPY, &permissions.rules);
        if self.permissions.with_untracked(|known| *known != permissions) {
            self.permissions.set(permissions);
        }
    }

    /// Shows a newer copy, such as another tab has just stored, and then checks it with the server.
    /// The copy is never sent, so a stale one can undo nothing. Says whether it was newer.
    pub fn adopt_rules_copy(self) -> bool {
        let known = self.permissions.get_untracked();
        let Some(rules) =
            storage::get_json::<RuleSettings>(RULES_COPY).filter(|copy| copy.revision > known.rules.revision)
        else {
            return false;
        };
        self.permissions.set(Permissions { rules, ..known });
        spawn_local(async move { drop(self.refresh_permissions().await) });
        true
    }

    /// Makes a change to the rules as the server has them now, so no other change is lost.
    pub async fn change_rules(self, change: impl Fn(&mut RuleSettings)) -> api::Result<()> {
        loop {
            let mut rules = api::get::<Permissions>("/ui/permissions").await?.rules;
            change(&mut rules);
            match api::send(Method::PUT, "/ui/permissions", &rules).await {
                Err(error) if error.code == "stale_revision" => {}
                saved => return saved.map(|permissions| self.accept_permissions(permissions)),
            }
        }
    }
}
