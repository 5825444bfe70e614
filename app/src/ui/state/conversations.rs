//! The user's conversations, as far as they have been listed.

use super::{Address, Notices, Panels, Toast};
use crate::api::{self, conversation::Conversation};
use crate::browser::{self, storage};
use crate::error::Result;
use crate::transcript::{Status, Window};
use leptos::prelude::*;
use protocol::{ConversationId, ConversationList, ConversationParams, ConversationSummary, Route};

const LAST_OPENED: &str = "last";

#[derive(Clone, Copy)]
pub struct Conversations {
    pub list: RwSignal<ConversationList>,
    /// Notifies when one has come back from the deleted ones.
    pub restored: Trigger,
    /// The one whose events the page follows, and so knows better than any list does.
    followed: StoredValue<Option<(ConversationId, RwSignal<Status>)>>,
    address: Address,
    notices: Notices,
    panels: Panels,
}

impl Conversations {
    pub(super) fn new(list: ConversationList) -> Self {
        Self {
            list: RwSignal::new(list),
            restored: Trigger::new(),
            followed: StoredValue::new(None),
            address: Address::get(),
            notices: Notices::get(),
            panels: Panels::get(),
        }
    }

    pub fn get() -> Self {
        expect_context()
    }

    /// Lasts until `status` is disposed of, as it is when its conversation is left.
    pub fn follow(self, id: ConversationId, status: RwSignal<Status>) {
        storage::set(LAST_OPENED, id.as_str());
        self.followed.set_value(Some((id, status)));
    }

    /// Brings the followed conversation's line up to date.
    pub fn update_followed(self) {
        self.list.update(|list| self.describe_followed(list));
    }

    fn describe_followed(self, list: &mut ConversationList) {
        let Some((id, status)) = self.followed.get_value() else { return };
        let Some(status) = status.try_read_untracked() else { return };
        if let Some(summary) = list.conversations.iter_mut().find(|summary| summary.id == id) {
            summary.title.clone_from(&status.title);
            summary.activity = status.activity();
        }
    }

    /// Opens a new conversation, unless the open one is still new.
    pub fn start(self) {
        let status = self.followed.get_value().and_then(|(_, status)| status.try_read_untracked());
        if status.is_some_and(|status| status.title.is_empty()) {
            self.panels.drawer_is_open.set(false);
            return browser::focus("#message");
        }
        self.notices.attempt(async move {
            self.address.go(Route::conversation(&self.create().await?));
            Ok(())
        });
    }

    /// The conversation that was open last, or else a new one.
    pub async fn last_or_new(self) -> Result<ConversationId> {
        let Some(id) = storage::get(LAST_OPENED).map(ConversationId::from) else {
            return self.create().await;
        };
        let is_listed = self.list.read_untracked().conversations.iter().any(|known| known.id == id);
        if is_listed || Conversation(id.clone()).snapshot(&Window::Newest).await.is_ok() {
            return Ok(id);
        }
        self.create().await
    }

    async fn create(self) -> Result<ConversationId> {
        let created = api::conversations::create(ConversationParams::default()).await?;
        let id = created.id.clone();
        self.list.update(|list| {
            list.conversations.retain(|known| known.id != id);
            list.conversations.insert(0, created);
        });
        Ok(id)
    }

    /// Fetches the first page again, and keeps what has been loaded beyond it.
    pub async fn refresh(self) {
        let Ok(mut fresh) = api::conversations::list(None, false).await else { return };
        // The open conversation's stream may have overtaken this answer.
        self.describe_followed(&mut fresh);
        let known = self.list.get_untracked();
        let beyond = beyond_first_page(&known, &fresh);
        if !beyond.is_empty() {
            fresh.conversations.extend(beyond);
            fresh.next_cursor.clone_from(&known.next_cursor);
        }
        if fresh != known {
            self.list.set(fresh);
        }
    }

    pub async fn load_more(self) -> Result<()> {
        let cursor = self.list.read_untracked().next_cursor.clone();
        let mut page = api::conversations::list(cursor, false).await?;
        self.list.update(|list| {
            page.conversations.retain(|new| list.conversations.iter().all(|known| known.id != new.id));
            list.conversations.append(&mut page.conversations);
            list.next_cursor = page.next_cursor;
        });
        Ok(())
    }

    pub async fn rename(self, id: ConversationId, title: String) -> Result<()> {
        Conversation(id).configure(&ConversationParams { title: Some(title), ..ConversationParams::default() }).await?;
        self.refresh().await;
        Ok(())
    }

    pub async fn delete(self, id: ConversationId) -> Result<()> {
        // Left first, so that its stream is not cut under the page.
        if self.address.route.get_untracked().conversation_id() == Some(&id) {
            storage::set(LAST_OPENED, "");
            let next = self.list.get_untracked().conversations.into_iter().find(|other| other.id != id);
            self.address.redirect(next.map_or(Route::Home, |next| Route::conversation(&next.id)));
        }
        Conversation(id.clone()).delete().await?;
        self.list.update(|list| list.conversations.retain(|summary| summary.id != id));
        let toast = Toast { text: "Conversation deleted.".to_owned(), is_problem: false, restores: Some(id) };
        self.notices.toast.set(Some(toast));
        Ok(())
    }

    pub async fn restore(self, id: &ConversationId) -> Result<()> {
        Conversation(id.clone()).restore().await?;
        self.restored.notify();
        self.refresh().await;
        Ok(())
    }
}

fn beyond_first_page(known: &ConversationList, first_page: &ConversationList) -> Vec<ConversationSummary> {
    let Some(last) = first_page.conversations.last().filter(|_| first_page.next_cursor.is_some()) else {
        return Vec::new();
    };
    let is_beyond = |old: &&ConversationSummary| {
        old.updated_at <= last.updated_at && first_page.conversations.iter().all(|new| new.id != old.id)
    };
    known.conversations.iter().filter(is_beyond).cloned().collect()
}
