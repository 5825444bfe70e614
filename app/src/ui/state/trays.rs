//! The files for each conversation's next message. They last as long as the page, so that an upload goes on
//! while the user looks at something else.

use leptos::prelude::*;
use protocol::{Attachment, ConversationId};

#[derive(Clone, PartialEq)]
pub struct Upload {
    pub key: String,
    pub name: String,
    pub bytes: u64,
    pub sent: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Tray {
    pub uploads: RwSignal<Vec<Upload>>,
    /// A copy of what storage has, which keeps them with the draft.
    pub ready: RwSignal<Vec<Attachment>>,
}

#[derive(Clone, Copy)]
pub struct Trays {
    /// Owns the trays' signals, which would otherwise end with the conversation's view.
    owner: StoredValue<Owner>,
    trays: StoredValue<Vec<(ConversationId, Tray)>>,
}

impl Trays {
    pub(super) fn new() -> Self {
        Self { owner: StoredValue::new(Owner::new()), trays: StoredValue::default() }
    }

    pub fn get() -> Self {
        expect_context()
    }

    pub fn of(self, conversation: ConversationId) -> Tray {
        let mut trays = self.trays.write_value();
        if let Some((_, tray)) = trays.iter().find(|(id, _)| *id == conversation) {
            return *tray;
        }
        let tray = self.owner.get_value().with(Tray::default);
        trays.push((conversation, tray));
        tray
    }
}
