//! The user's approval rules, kept alike in all their tabs.

use crate::api;
use crate::browser::storage;
use crate::error::Result;
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::{Permissions, RuleSettings};

const STORED_COPY: &str = "permissions";

#[derive(Clone, Copy)]
pub struct RuleBook {
    pub permissions: RwSignal<Permissions>,
}

impl RuleBook {
    pub fn get() -> Self {
        expect_context()
    }

    /// The server's word stands, even over a copy that claims a later revision.
    pub async fn refresh(self) -> Result<()> {
        self.accept(api::permissions::get().await?);
        Ok(())
    }

    pub fn accept(self, permissions: Permissions) {
        storage::set_json(STORED_COPY, &permissions.rules);
        if *self.permissions.read_untracked() != permissions {
            self.permissions.set(permissions);
        }
    }

    /// Shows a newer copy, such as another tab has just stored, and then checks it with the server.
    /// The copy is never sent, so a stale one can undo nothing. Says whether it was newer.
    pub fn adopt_stored_copy(self) -> bool {
        let known = self.permissions.get_untracked();
        let copy = storage::get_json::<RuleSettings>(STORED_COPY);
        let Some(rules) = copy.filter(|copy| copy.revision > known.rules.revision) else {
            return false;
        };
        self.permissions.set(Permissions { rules, ..known });
        spawn_local(async move { drop(self.refresh().await) });
        true
    }

    /// Makes a change to the rules as the server has them now, so no other change is lost.
    pub async fn change(self, change: impl Fn(&mut RuleSettings)) -> Result<()> {
        loop {
            let mut rules = api::permissions::get().await?.rules;
            change(&mut rules);
            match api::permissions::save(rules).await {
                Err(error) if error.code == "stale_revision" => {}
                saved => return saved.map(|permissions| self.accept(permissions)),
            }
        }
    }
}
