//! The one fold from events to what is shown. The store's snapshot and the live page both run it.

mod item;
mod status;
#[cfg(test)]
mod tests;

pub use item::*;
pub use status::*;

use protocol::{ConversationId, Event, ItemId};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// Which items a snapshot holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Window {
    Newest,
    Before(i64),
    After(i64),
    /// From the start of this turn on; the newest if there is no such turn.
    Turn(protocol::TurnId),
}

/// Raise this whenever the same events would fold to another status or to other items. The store then folds each
/// conversation again when it is next opened.
pub const FOLD_VERSION: i64 = 5;

/// A conversation as of `last_seq`, with a window of its items.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "ssr", derive(utoipa::ToSchema))]
pub struct Snapshot {
    pub id: ConversationId,
    pub last_seq: i64,
    pub items: Vec<Item>,
    pub has_older: bool,
    pub has_newer: bool,
    /// Every signed-in user may read it.
    pub shared: bool,
    /// It is someone else's, or a sub-agent's.
    pub read_only: bool,
    /// The conversation whose sub-agent this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<ConversationId>,
    #[serde(default)]
    pub project: protocol::ProjectId,
    /// The name of its own branch, unless it works in place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(flatten)]
    pub status: Status,
}

/// Where an item lives: by value on the server, behind a signal in the page.
pub trait ItemCell {
    fn hold(item: Item) -> Self;
    fn change(&mut self, change: impl FnOnce(&mut Item));
}

impl ItemCell for Item {
    fn hold(item: Item) -> Self {
        item
    }

    fn change(&mut self, change: impl FnOnce(&mut Item)) {
        change(self);
    }
}

/// What an event did to the items.
#[derive(Debug, PartialEq)]
pub enum Effect {
    None,
    Added,
    Updated,
    /// It concerns an item outside the window.
    Missed,
}

/// A window of a transcript. An event touches one item at most, and finds it in constant time.
pub struct Items<Cell> {
    cells: Vec<Cell>,
    positions: HashMap<ItemId, usize>,
    /// The window stops short of the end, so new items fall outside it.
    has_newer: bool,
}

impl<Cell: ItemCell> Items<Cell> {
    pub fn new(items: Vec<Item>) -> Self {
        let positions = items.iter().enumerate().map(|(position, item)| (item.id.clone(), position)).collect();
        Self { cells: items.into_iter().map(Cell::hold).collect(), positions, has_newer: false }
    }

    pub fn set_has_newer(&mut self, has_newer: bool) {
        self.has_newer = has_newer;
    }

    pub fn apply(&mut self, event: &Event) -> Effect {
        let Some(id) = Item::id_for(event) else { return Effect::None };
        if let Some(&position) = self.positions.get(&id) {
            self.cells[position].change(|item| item.apply(event));
            return Effect::Updated;
        }
        let Some(item) = Item::open(id, event).filter(|_| !self.has_newer) else { return Effect::Missed };
        self.push(item);
        Effect::Added
    }

    pub fn apply_all<'a>(&mut self, events: impl IntoIterator<Item = &'a Event>) {
        for event in events {
            self.apply(event);
        }
    }

    pub fn push(&mut self, item: Item) {
        self.positions.insert(item.id.clone(), self.cells.len());
        self.cells.push(Cell::hold(item));
    }

    pub fn prepend(&mut self, older: Vec<Item>) {
        let mut joined = Self { has_newer: self.has_newer, ..Self::new(older) };
        let shift = joined.cells.len();
        joined.positions.extend(self.positions.drain().map(|(id, position)| (id, position + shift)));
        joined.cells.append(&mut self.cells);
        *self = joined;
    }

    pub fn has(&self, id: &ItemId) -> bool {
        self.positions.contains_key(id)
    }

    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    pub fn into_cells(self) -> Vec<Cell> {
        self.cells
    }
}
