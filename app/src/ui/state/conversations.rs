//! The user's conversations, as far as they have been listed.

use super::{Address, Notices, Panels};
use crate::api::{self, conversation::Conversation};
use crate::browser::{self, storage};
use crate::error::Result;
use crate::transcript::{Status, Window};
use leptos::prelude::*;
use protocol::{ConversationId, ConversationList, ConversationParams, ConversationSummary, ProjectId, Route};

const LAST_OPENED: &str = "last";

#[derive(Clone, Copy)]
pub struct Conversations {
    pub list: RwSignal<ConversationList>,
    /// Notifies when one has come back from the deleted ones.
    pub restored: Trigger,
    /// The one whose events the page follows, and so knows better than any list does.
    followed: StoredValue<Option<(ConversationId, RwSignal<Status>)>>,
    /// How many pages of the list have been asked for.
    pages: StoredValue<usize>,
    /// Counts changes to the list, so that a slow answer cannot replace a later one.
    round: StoredValue<u32>,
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
            pages: StoredValue::new(1),
            round: StoredValue::new(0),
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
        let is_listed = find(&self.list.read_untracked(), &id).is_some();
        self.followed.set_value(Some((id, status)));
        if !is_listed {
            leptos::task::spawn_local(async move { drop(self.refresh().await) });
        }
    }

    pub fn summary(self, id: &ConversationId) -> Option<ConversationSummary> {
        find(&self.list.read(), id).cloned()
    }

    /// Brings the followed conversation's line up to date.
    pub fn update_followed(self) {
        self.list.update(|list| self.describe_followed(list));
    }

    fn describe_followed(self, list: &mut ConversationList) {
        let Some((id, status)) = self.followed.get_value() else { return };
        let Some(status) = status.try_read_untracked() else { return };
        for summary in list.conversations.iter_mut().chain(&mut list.also).filter(|summary| summary.id == id) {
            summary.title.clone_from(&status.title);
            summary.activity = status.activity();
        }
    }

    /// Opens a new conversation in the open one's project, unless that is still new.
    pub fn start(self) {
        let status = self.followed.get_value().and_then(|(_, status)| status.try_read_untracked());
        if status.is_some_and(|status| status.title.is_empty()) {
            self.panels.drawer_is_open.set(false);
            if self.address.reading.read_untracked().is_some() {
                self.address.read(None, None);
                browser::rescue_focus("#message");
            }
            return browser::focus("#message");
        }
        let open = self.address.route.get_untracked().conversation_id().cloned();
        self.start_in(open.and_then(|id| untrack(|| self.summary(&id))).map(|summary| summary.project));
    }

    /// `None` stands for the user's first project.
    pub fn start_in(self, project: Option<ProjectId>) {
        self.notices.attempt(async move {
            self.address.go(Route::conversation(&self.create(project).await?));
            Ok(())
        });
    }

    /// The conversation that was open last, or else a new one.
    pub async fn last_or_new(self) -> Result<ConversationId> {
        let Some(id) = storage::get(LAST_OPENED).map(ConversationId::from) else {
            return self.create(None).await;
        };
        let is_listed = self.list.read_untracked().conversations.iter().any(|known| known.id == id);
        if is_listed || Conversation(id.clone()).snapshot(&Window::Newest).await.is_ok() {
            return Ok(id);
        }
        self.create(None).await
    }

    async fn create(self, project: Option<ProjectId>) -> Result<ConversationId> {
        let created =
            api::conversations::create(ConversationParams { project, ..ConversationParams::default() }).await?;
        let id = created.id.clone();
        self.list.update(|list| {
            list.conversations.retain(|known| known.id != id);
            list.conversations.insert(0, created);
        });
        Ok(id)
    }

    /// Fetches every page that is shown again, and the open conversation's line wherever that is.
    pub async fn refresh(self) -> Result<()> {
        let round = self.next_round();
        let open = self.address.route.get_untracked().conversation_id().cloned();
        let mut fresh = api::conversations::list(None, false, open).await?;
        let mut pages = 1;
        while pages < self.pages.get_value() && fresh.next_cursor.is_some() {
            let page = api::conversations::list(fresh.next_cursor.clone(), false, None).await?;
            append(&mut fresh, page);
            pages += 1;
        }
        // The open conversation's stream may have overtaken this answer.
        self.describe_followed(&mut fresh);
        if self.round.get_value() == round && fresh != *self.list.read_untracked() {
            self.list.set(fresh);
        }
        Ok(())
    }

    fn next_round(self) -> u32 {
        *self.round.write_value() += 1;
        self.round.get_value()
    }

    pub async fn load_more(self) -> Result<()> {
        let cursor = self.list.read_untracked().next_cursor.clone();
        let page = api::conversations::list(cursor.clone(), false, None).await?;
        if self.list.read_untracked().next_cursor == cursor {
            *self.pages.write_value() += 1;
            self.list.update(|list| append(list, page));
        }
        Ok(())
    }

    pub async fn rename(self, id: ConversationId, title: String) -> Result<()> {
        Conversation(id).configure(&ConversationParams { title: Some(title), ..ConversationParams::default() }).await?;
        let _ = self.refresh().await;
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
        self.list.update(|list| {
            list.conversations.retain(|summary| summary.id != id);
            list.also.take_if(|summary| summary.id == id);
        });
        self.notices.removed("Conversation deleted.".to_owned(), move || {
            let id = id.clone();
            async move { self.restore(&id).await.map(|()| self.address.go(Route::conversation(&id))) }
        });
        Ok(())
    }

    pub async fn restore(self, id: &ConversationId) -> Result<()> {
        Conversation(id.clone()).restore().await?;
        self.restored.notify();
        let _ = self.refresh().await;
        Ok(())
    }
}

fn find<'a>(list: &'a ConversationList, id: &ConversationId) -> Option<&'a ConversationSummary> {
    list.conversations.iter().chain(&list.also).find(|summary| summary.id == *id)
}

/// One that has moved down meanwhile is on both pages.
fn append(list: &mut ConversationList, mut page: ConversationList) {
    page.conversations.retain(|new| list.conversations.iter().all(|known| known.id != new.id));
    list.conversations.append(&mut page.conversations);
    list.next_cursor = page.next_cursor;
}
