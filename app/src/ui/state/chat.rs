//! The open conversation as signals. An event touches the one item that it is about.

use super::{Address, Conversations, Facts, News, Notices};
use crate::api::conversation::Conversation;
use crate::error::Result;
use crate::transcript::{Effect, Item, ItemCell, Items, Snapshot, Status, Window};
use leptos::prelude::*;
use protocol::{
    Citation, CitationDetail, ConversationId, ConversationParams, Event, MessageId, Millis, Route, TurnId, TurnParams,
};

#[derive(Clone)]
pub struct Cell(pub ArcRwSignal<Item>);

impl Cell {
    pub fn seq(&self) -> i64 {
        self.0.read_untracked().seq
    }
}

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
    pub address: Address,
    pub conversations: Conversations,
    /// With the user's role in this conversation's project.
    pub facts: Facts,
    pub news: News,
    pub notices: Notices,
    id: StoredValue<ConversationId>,
    pub project: StoredValue<protocol::ProjectId>,
    /// The name of its own, unless it works in place.
    pub branch: StoredValue<Option<String>>,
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
    /// It is someone else's and shared, or a sub-agent's.
    pub read_only: bool,
    pub is_shared: RwSignal<bool>,
    /// As last compared with the files.
    pub citations: RwSignal<Vec<Citation>>,
    /// The one that is being read, once it has come.
    pub guide: RwSignal<Option<protocol::Guide>>,
    /// As of the last turn that ended.
    pub turn_usage: RwSignal<Vec<protocol::TurnUsage>>,
    /// Notifies when files may have changed.
    pub files_changed: Trigger,
    /// Whether the composer waits for the server to take a message.
    pub is_sending: RwSignal<bool>,
    /// Events about items outside the window.
    missed: StoredValue<u32>,
    is_forking: StoredValue<bool>,
}

fn items_of(items: Vec<Item>, has_newer: bool) -> Items<Cell> {
    let mut items = Items::new(items);
    items.set_has_newer(has_newer);
    items
}

impl Chat {
    pub fn new(snapshot: Snapshot) -> Self {
        let address = Address::get();
        let mut facts = Facts::get();
        if super::Projects::get().is_read_only(&snapshot.project) {
            facts.role = protocol::Role::Reader;
        }
        Self {
            id: StoredValue::new(snapshot.id),
            project: StoredValue::new(snapshot.project),
            branch: StoredValue::new(snapshot.branch),
            status: RwSignal::new(snapshot.status),
            items: RwSignal::new(items_of(snapshot.items, snapshot.has_newer)),
            generation: StoredValue::new(0),
            has_older: RwSignal::new(snapshot.has_older),
            has_newer: RwSignal::new(snapshot.has_newer),
            last_seq: StoredValue::new(snapshot.last_seq),
            connection: RwSignal::new(Connection::Live),
            is_following: RwSignal::new(
                address.turn.read_untracked().is_none() && address.place_to_return_to().is_none(),
            ),
            ended: RwSignal::new(None),
            read_only: snapshot.read_only,
            is_shared: RwSignal::new(snapshot.shared),
            citations: RwSignal::default(),
            guide: RwSignal::default(),
            turn_usage: RwSignal::default(),
            files_changed: Trigger::new(),
            missed: StoredValue::new(0),
            is_forking: StoredValue::new(false),
            is_sending: RwSignal::new(false),
            conversations: Conversations::get(),
            facts,
            news: News::get(),
            notices: Notices::get(),
            address,
        }
    }

    pub fn get() -> Self {
        expect_context()
    }

    /// Empty once the conversation has been left, so that a request which outlives it cannot panic.
    pub fn id(self) -> ConversationId {
        self.id.try_get_value().unwrap_or_default()
    }

    pub fn api(self) -> Conversation {
        Conversation(self.id())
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

        if event.body.ends_turn() {
            self.ended.set(Some(event));
        }
        true
    }

    /// Starts over from a snapshot.
    pub async fn reload(self, window: Window) -> Result<()> {
        let snapshot = self.api().snapshot(&window).await?;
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
    async fn page(self, window_of: fn(&[Cell]) -> Window) -> Result<Option<Snapshot>> {
        let place = || Some((self.generation.try_get_value()?, window_of(self.items.try_read_untracked()?.cells())));
        let Some(asked) = place() else { return Ok(None) };
        let mut tries = 0;
        loop {
            let missed = self.missed.try_get_value();
            let page = self.api().snapshot(&asked.1).await?;
            tries += 1;
            if missed == self.missed.try_get_value() || tries == 3 {
                return Ok((place() == Some(asked)).then_some(page));
            }
        }
    }

    pub async fn load_older(self) -> Result<()> {
        if let Some(page) = self.page(|cells| Window::Before(cells.first().map_or(0, Cell::seq))).await? {
            self.items.update(|items| items.prepend(page.items));
            self.has_older.set(page.has_older);
        }
        Ok(())
    }

    pub async fn load_newer(self) -> Result<()> {
        if let Some(page) = self.page(|cells| Window::After(cells.last().map_or(0, Cell::seq))).await? {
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

    pub async fn show_end(self) -> Result<()> {
        if self.has_newer.try_get_untracked() == Some(true) {
            self.reload(Window::Newest).await?;
        }
        self.is_following.set(true);
        Ok(())
    }

    pub async fn send(self, params: &TurnParams) -> Result<()> {
        let params = &TurnParams { questions: true, ..params.clone() };
        crate::browser::tabs::claim();
        let is_queued = self.status.try_read_untracked().is_some_and(|status| status.active_turn_id.is_some());
        self.api().send(params).await?;
        if !is_queued {
            // The message is sent, whatever becomes of this.
            let _ = self.show_end().await;
        }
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
        self.notices.attempt(async move { self.send(&params).await });
    }

    /// Goes on in a copy: after the turn, or with `text` in place of its message.
    pub fn fork(self, turn_id: TurnId, text: Option<String>) {
        if std::mem::replace(&mut self.is_forking.write_value(), true) {
            return;
        }
        self.notices.attempt(async move {
            let fork = self.api().fork(&turn_id, text).await.inspect_err(|_| self.is_forking.set_value(false))?;
            self.address.go(Route::conversation(&fork.id));
            self.notices.say("This is a fork. The original is kept, and no file was changed.");
            Ok(())
        });
    }

    pub fn cancel(self, turn_id: TurnId) {
        crate::browser::focus_composer();
        let conversation = self.api();
        self.notices.attempt(async move { conversation.cancel(&turn_id).await });
    }

    pub fn configure(self, params: ConversationParams) {
        let conversation = self.api();
        self.notices.attempt(async move { conversation.configure(&params).await });
    }

    /// One citation with its lines. Its chip takes the state that this finds.
    pub async fn look_up(self, message_id: &MessageId, label: &str) -> Result<CitationDetail> {
        let detail = self.api().citation(message_id, label).await?;
        self.citations.maybe_update(|citations| {
            match citations.iter_mut().find(|known| known.message_id == *message_id && known.label == label) {
                Some(known) => std::mem::replace(known, detail.citation.clone()) != detail.citation,
                None => false,
            }
        });
        Ok(detail)
    }
}

/// The open conversation, for the parts of the page that stand beside it.
#[derive(Clone, Copy, Default)]
pub struct OpenChat {
    pub chat: RwSignal<Option<Chat>>,
}

impl OpenChat {
    pub fn get() -> Self {
        expect_context()
    }

    /// Lasts until the running effect is cleaned up.
    pub fn open(self, chat: Chat) {
        chat.conversations.follow(chat.id(), chat.status);
        self.chat.set(Some(chat));
        // The next conversation may be open by then.
        on_cleanup(move || self.chat.update(|open| *open = open.filter(|open| open.status != chat.status)));
    }
}
