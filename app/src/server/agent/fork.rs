//! Going on from an earlier point of a conversation, in a new one.

use super::commands::{check_text, send};
use crate::api::ApiError;
use crate::server::store::{Conversation, Draft};
use crate::server::{App, Result};
use protocol::*;

use crate::transcript::Status;
use std::sync::Arc;

pub async fn fork(
    app: &Arc<App>,
    from: &Conversation,
    turn_id: &str,
    text: Option<String>,
) -> Result<ConversationSummary> {
    text.as_deref().map(check_text).transpose()?;
    let ((start, end), (status, _)) =
        (app.store.turn_span(from.key, turn_id).await?, app.store.status(from.key).await?);
    let is_running = text.is_none() && status.active_turn_id.as_deref() == Some(turn_id);
    let (EventBody::TurnStarted(message), false) = (start.body, is_running) else {
        return Err(ApiError::new(409, "turn_running", "That turn has not ended. Wait for it or stop it, then fork."));
    };
    let (last_seq, files_seq) = if text.is_some() { (start.seq - 1, start.seq) } else { (end, end) };
    let (fork, summary) = app.store.fork(from, last_seq, files_seq).await?;
    let stem: String = status.title.trim_end_matches(" (fork)").chars().take(limits::TITLE_CHARS - 10).collect();
    let title = format!("{stem} (fork)");
    let (titled, configured) = (
        EventBody::Titled { title: title.clone(), source: TitleSource::User },
        EventBody::Configured { mode: status.mode, model: status.model },
    );
    let tidy = move |copied: &Status| {
        let withdrawn = copied
            .queue
            .iter()
            .map(|queued| Draft::of_turn(&queued.turn_id, EventBody::TurnCancelled { withdrawn: true }));
        // A grant that has been revoked since does not come back, and the folder's handle is the original's.
        let revoked = copied
            .grants
            .iter()
            .filter(|rule| !status.grants.contains(rule))
            .map(|rule| EventBody::GrantRevoked { rule: rule.clone() });
        let detached = copied.folder.as_ref().map(|_| EventBody::FolderSet { name: None });
        Ok(withdrawn.chain(revoked.chain(detached).chain([titled, configured]).map(Draft::of_conversation)).collect())
    };
    app.store.transact(fork.key, tidy).await?;
    if let Some(text) = text {
        let attachments = message.attachments.into_iter().map(|attachment| attachment.id).collect();
        send(app, &fork, TurnParams { text, attachments, ..TurnParams::default() }).await?;
    }
    Ok(ConversationSummary { title, ..summary })
}
