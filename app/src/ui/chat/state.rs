//! The open conversation as signals. An event touches the one item that it is about.

use crate::browser::api::{self, Method};
use crate::transcript::{Effect, Item, ItemCell, Items, Snapshot, Status};
use crate::ui::session::Session;
use leptos::prelude::*;
use protocol::{
    Citation, ConversationList, ConversationParams, ConversationSummary, Empty, Event, EventBody, ForkParams, Millis,
    Route, TurnParams, TurnResponse,
};

#[derive(Clone)]
pub struct Cell(pub ArcRwSignal<Item>);

impl ItemCell for Cell {
    fn hold(item: Item) -> Self {
        Self(ArcRwSignal::new(item))
    }

    fn change(&mut self, change: impl FnOnce(&mut Item)) {
        self.0.update(change);
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Connection {
    Live,
    /// With the time of the next try.
    Lost(Millis),
}

#[derive(Clone, Copy)]
pub struct Chat {
    pub session: Session,
    id: StoredValue<String>,
    pub status: RwSignal<Status>,
    /// Notifies when items come or go, not when one changes.
    pub items: RwSignal<Items<Cell>>,
    /// Counts how often the items were replaced, which makes their rows new ones.
    pub generation: StoredValue<u32>,
    pub has_older: RwSignal<bool>,
    pub has_newer: RwSignal<bool>,
    pub last_seq: StoredValue<i64>,
    pub connection: RwSignal<Connection>,
    /// Whether the view keeps to the end as it grows.
    pub is_following: RwSignal<bool>,
    /// The latest turn's ending, once one has been seen live.
    pub ended: RwSignal<Option<Event>>,
    /// It is someone else's, and shared.
    pub read_only: bool,
    pub is_shared: RwSignal<bool>,
    /// As last compared with the files.
    pub citations: RwSignal<Vec<Citation>>,
    /// Notifies when files may have changed.
    pub files_changed: Trigger,
    /// Events about items outside the window.
    missed: StoredValue<u32>,
    is_forking: StoredValue<bool>,
}

pub fn window_of(turn: Option<&str>) -> String {
    turn.map(|turn| format!("?turn_id={turn}")).unwrap_or_default()
}

pub async fn fetch(id: &str, window: &str) -> api::Result<Snapshot> {
    api::get(&format!("/ui/conversations/{id}/snapshot{window}")).await
}

fn items_of(items: Vec<Item>, has_newer: bool) -> Items<Cell> {
    let mut items = Items::new(items);
    items.set_has_newer(has_newer);
    items
}

impl Chat {
    pub fn new(snapshot: Snapshot) -> Self {
        let session = Session::get();
        Self {
            id: StoredValue::new(snapshot.id),
            status: RwSignal::new(snapshot.status),
            items: RwSignal::new(items_of(snapshot.items, snapshot.has_newer)),
            generation: StoredValue::new(0),
            has_older: RwSignal::new(snapshot.has_older),
            has_newer: RwSignal::new(snapshot.has_newer),
            last_seq: StoredValue::new(snapshot.last_seq),
            connection: RwSignal::new(Connection::Live),
            is_following: RwSignal::new(session.route.with_untracked(super::linked_turn).is_none()),
            ended: RwSignal::new(None),
            read_only: snapshot.read_only,
            is_shared: RwSignal::new(snapshot.shared),
            citations: RwSignal::default(),
            files_changed: Trigger::new(),
            missed: StoredValue::new(0),
            is_forking: StoredValue::new(false),
            session,
        }
    }

    pub fn get() -> Self {
        expect_context()
    }

    /// Empty once the conversation has been left, so that a request which outlives it cannot panic.
    pub fn id(self) -> String {
        self.id.try_get_value().unwrap_or_default()
    }

    pub fn path(self, rest: &str) -> String {
        format!("/ui/conversations/{}{rest}", self.id())
    }

    /// Brings this conversation's line in a list up to date.
    pub fn describe_in(self, list: &mut ConversationList) {
        let id = self.id();
        if let Some(summary) = list.conversations.iter_mut().find(|summary| summary.id == id) {
            self.status
                .with_untracked(|status| (summary.title, summary.activity) = (status.title.clone(), status.activity()));
        }
    }

    /// False if events are missing before this one.
    pub fn apply(self, event: Event) -> bool {
        let Some(last_seq) = self.last_seq.try_get_value() else { return true };
        if event.seq != last_seq + 1 {
            return event.seq <= last_seq;
        }
        self.last_seq.set_value(event.seq);
        self.items.maybe_update(|items| {
            let effect = items.apply(&event);
            *self.missed.write_value() += u32::from(effect == Effect::Missed);
            effect == Effect::Added
        });
        self.status.maybe_update(|status| status.apply(&event));
        if matches!(event.body, EventBody::FilesChanged(_) | EventBody::TurnUndone { .. }) {
            self.files_changed.notify();
        }
        if event.body.ends_turn() {
            self.ended.set(Some(event));
        }
        true
    }

    /// Starts over from a snapshot: of the end, or from a turn on.
    pub async fn reload(self, turn: Option<&str>) -> api::Result<()> {
        let snapshot = fetch(&self.id(), &window_of(turn)).await?;
        self.generation.update_value(|generation| *generation += 1);
        self.items.set(items_of(snapshot.items, snapshot.has_newer));
        self.has_older.set(snapshot.has_older);
        self.has_newer.set(snapshot.has_newer);
        self.status.set(snapshot.status);
        // If the stream is past this, its next event shows a gap, and it is opened again from here.
        self.last_seq.set_value(snapshot.last_seq);
        Ok(())
    }

    /// A page beside the window, fetched again if an event may have been about it meanwhile.
    async fn page(self, window: impl Fn(&[Cell]) -> String) -> api::Result<Option<Snapshot>> {
        let state = || (self.generation.try_get_value(), self.items.try_with_untracked(|items| window(items.cells())));
        let (before, mut tries) = (state(), 0);
        loop {
            let missed = self.missed.try_get_value();
            let page = fetch(&self.id(), before.1.as_deref().unwrap_or_default()).await?;
            tries += 1;
            if missed == self.missed.try_get_value() || tries == 3 {
                return Ok((state() == before).then_some(page));
            }
        }
    }

    pub async fn load_older(self) -> api::Result<()> {
        if let Some(page) = self
            .page(|cells| format!("?before_seq={}", cells.first().map_or(0, |cell| cell.0.read_untracked().seq)))
            .await?
        {
            self.items.update(|items| items.prepend(page.items));
            self.has_older.set(page.has_older);
        }
        Ok(())
    }

    pub async fn load_newer(self) -> api::Result<()> {
        if let Some(page) = self
            .page(|cells| format!("?after_seq={}", cells.last().map_or(0, |cell| cell.0.read_untracked().seq)))
            .await?
        {
            self.items.update(|items| {
                page.items.into_iter().for_each(|item| items.push(item));
                items.set_has_newer(page.has_newer);
            });
            self.has_newer.set(page.has_newer);
            if !page.has_newer {
                self.status.set(page.status);
                self.last_seq.set_value(page.last_seq);
            }
        }
        Ok(())
    }

    pub async fn show_end(self) -> api::Result<()> {
        if self.has_newer.try_get_untracked() == Some(true) {
            self.reload(None).await?;
        }
        self.is_following.set(true);
        Ok(())
    }

    pub async fn send(self, params: &TurnParams) -> api::Result<()> {
        crate::browser::tabs::claim();
        api::send::<TurnResponse>(Method::POST, &self.path("/turns"), params).await?;
        // The message is sent, whatever becomes of this.
        let _ = self.show_end().await;
        Ok(())
    }

    /// Sends what a button says for the user. `key` keeps a double click from sending it twice.
    pub fn send_for(self, key: &str, text: String) {
        let params = TurnParams {
            resume: text.is_empty(),
            text,
            idempotency_key: Some(key.to_owned()),
            ..TurnParams::default()
        };
        crate::browser::focus_composer();
        self.session.attempt(async move { self.send(&params).await });
    }

    /// Goes on in a copy: after the turn, or with `text` in place of its message.
    pub fn fork(self, turn_id: &str, text: Option<String>) {
        let (session, path) = (self.session, self.path(&format!("/turns/{turn_id}/fork")));
        if std::mem::replace(&mut self.is_forking.write_value(), true) {
            return;
        }
        session.attempt(async move {
            let fork: ConversationSummary = api::send(Method::POST, &path, &ForkParams { text })
                .await
                .inspect_err(|_| self.is_forking.set_value(false))?;
            session.go(Route::conversation(&fork.id));
            session.say("This is a fork. The original is kept, and no file was changed.");
            session.refresh_conversations().await;
            Ok(())
        });
    }

    pub fn cancel(self, turn_id: &str) {
        crate::browser::focus_composer();
        let path = self.path(&format!("/turns/{turn_id}/cancel"));
        self.session.attempt(async move { api::command(Method::POST, &path).await });
    }

    pub fn configure(self, params: ConversationParams) {
        let path = self.path("");
        self.session.attempt(async move { api::send::<Empty>(Method::PATCH, &path, &params).await.map(drop) });
    }
}
