//! The palette's hits in the code, and opening one.

use crate::api;
use crate::error::Result;
use crate::ui::state::{Address, Chat, Notices, Pane, Reading};
use leptos::prelude::*;
use protocol::{CodeHit, CodeHits, ConversationParams, Route};

/// With fewer letters, the index is not worth building.
const MIN_CHARS: usize = 3;

/// In the open conversation's checkout, or else in the first project.
pub async fn find(typed: &str, chat: Option<Chat>, all: bool) -> Result<CodeHits> {
    if typed.trim().chars().count() < MIN_CHARS {
        return Ok(CodeHits::default());
    }
    api::code::search(typed.to_owned(), None, chat.map(Chat::id), all, true).await
}

/// Code is shown beside a conversation, so a hit in another project opens a new one there.
pub fn open(hit: CodeHit, chat: Option<Chat>, address: Address, notices: Notices) {
    let CodeHit { project, path, start_line, end_line, is_guide, .. } = hit;
    let reading = is_guide.then(|| Reading { path: path.clone(), step: None });
    let pane = (!is_guide).then_some(Pane::File { path, lines: Some((start_line, end_line)), cited: None });
    if chat.is_some_and(|chat| *chat.project.read_value() == project) {
        return address.read(reading, pane);
    }
    notices.attempt(async move {
        let params = ConversationParams { project: Some(project), ..ConversationParams::default() };
        let created = api::conversations::create(params).await?;
        address.go_to_read(&Route::conversation(&created.id), reading, pane);
        Ok(())
    });
}
