//! What the parts of the page share, as small contexts. Nothing here draws, or imports what does.

mod address;
mod chat;
mod conversations;
mod facts;
mod news;
mod notices;
mod pane;
mod panels;
mod projects;
mod rule_book;
mod saved_drafts;
mod trays;

pub use address::{Address, Found, Place};
pub use chat::{Cell, Chat, Connection, OpenChat};
pub use conversations::Conversations;
pub use facts::{Facts, THEMES, theme_key};
pub use news::News;
pub use notices::{Notices, Toast, report};
pub use pane::{Pane, Reading};
pub use panels::{Overlay, Panels, Tab};
pub use projects::Projects;
pub use rule_book::RuleBook;
pub use saved_drafts::SavedDrafts;
pub use trays::{Tray, Trays, Upload};

use crate::transcript::Snapshot;
use leptos::prelude::*;
use protocol::{BasePath, ConversationList, Millis, ModelList, Permissions, ProjectList, Revisions, User};
use serde::{Deserialize, Serialize};

/// All that the server needed to render the page, which the browser needs to take it over.
#[derive(Clone, Serialize, Deserialize)]
pub struct Boot {
    pub base: BasePath,
    pub instance: String,
    pub build: String,
    pub projects: ProjectList,
    pub now: Millis,
    pub user: User,
    pub conversations: ConversationList,
    pub permissions: Permissions,
    pub models: ModelList,
    pub can_attach: bool,
    pub revisions: Revisions,
    /// Of the conversation in the address, if there is one and the user may read it.
    pub snapshot: Option<Snapshot>,
}

/// The models that can be chosen.
#[derive(Clone, Copy)]
pub struct Models {
    pub list: RwSignal<ModelList>,
}

impl Models {
    pub fn get() -> Self {
        expect_context()
    }
}

/// What the plugins that are switched on let the page offer.
#[derive(Clone, Copy)]
pub struct Plugins {
    pub can_attach: RwSignal<bool>,
}

impl Plugins {
    pub fn get() -> Self {
        expect_context()
    }
}

/// Provides the contexts that last as long as the page. It must run under the router.
pub fn provide(boot: Boot) {
    provide_context(Facts {
        base: StoredValue::new(boot.base),
        instance: StoredValue::new(boot.instance),
        build: StoredValue::new(boot.build),

        user_name: StoredValue::new(boot.user.name),
        role: boot.user.role,
    });
    provide_context(Notices::default());
    provide_context(News::new(boot.revisions));
    provide_context(Panels::default());
    provide_context(Address::new());
    provide_context(Conversations::new(boot.conversations));
    provide_context(RuleBook { permissions: RwSignal::new(boot.permissions) });
    provide_context(Models { list: RwSignal::new(boot.models) });
    provide_context(Plugins { can_attach: RwSignal::new(boot.can_attach) });
    provide_context(Projects { list: RwSignal::new(boot.projects) });
    provide_context(OpenChat::default());
    provide_context(Trays::new());
}
