//! Going on from an earlier point of a conversation, in a new one.

use super::error::{CommandError, Result};
use super::{Agent, check_text};
use crate::server::store::{Draft, Log};
use crate::transcript::Status;
use protocol::{ConversationSummary, EventBody, TitleSource, TurnId, TurnParams, limits};
use std::sync::Arc;

impl Agent {
    /// The fork ends with the turn, or has `text` in place of its message.
    pub async fn fork(
        self: &Arc<Self>,
        from: &Log,
        turn_id: &TurnId,
        text: Option<String>,
    ) -> Result<ConversationSummary> {
        if let Some(text) = &text {
            check_text(text)?;
        }
        let (start, end) = from.turn_span(turn_id).await?;
        let original = from.status().await?;
        let EventBody::TurnStarted(message) = start.body else { return Err(CommandError::TurnRunning) };
        if text.is_none() && original.active_turn_id.as_ref() == Some(turn_id) {
            return Err(CommandError::TurnRunning);
        }
        let id = support::new_id();
        self.parts.reviewer.save(from).await?;
        self.parts.checkouts.fork(from, &id).await?;
        let (last_seq, files_seq) = if text.is_some() { (start.seq - 1, start.seq) } else { (end, end) };
        let (fork, summary) = from.fork(id, last_seq, files_seq).await?;
        let stem: String = original.title.trim_end_matches(" (fork)").chars().take(limits::TITLE_CHARS - 10).collect();
        let title = format!("{stem} (fork)");
        let own_title = title.clone();
        fork.transact(move |copied| part_from(&original, copied, own_title)).await?;
        if let Some(text) = text {
            let attachments = message.attachments.into_iter().map(|attachment| attachment.id).collect();
            self.send(&fork, TurnParams { text, attachments, questions: message.questions, ..TurnParams::default() })
                .await?;
        }
        Ok(ConversationSummary { title, ..summary })
    }
}

/// The events that make a copied log a conversation of its own.
fn part_from(original: &Status, copied: &Status, title: String) -> Vec<Draft> {
    let mut drafts = super::ending::without_processes(copied, "stayed with the original conversation");
    for queued in &copied.queue {
        drafts.push(Draft::of_turn(&queued.turn_id, EventBody::TurnCancelled { withdrawn: true }));
    }
    // A grant that has been revoked since does not come back.
    for rule in copied.grants.iter().filter(|rule| !original.grants.contains(rule)) {
        drafts.push(Draft::of_conversation(EventBody::GrantRevoked { rule: rule.clone() }));
    }
    // The folder's handle is the original's.
    if copied.folder.is_some() {
        drafts.push(Draft::of_conversation(EventBody::FolderSet { name: None }));
    }
    drafts.push(Draft::of_conversation(EventBody::Titled { title, source: TitleSource::User }));
    drafts.push(Draft::of_conversation(EventBody::Configured {
        mode: original.mode,
        model: original.model.clone(),
        approval: original.approval,
        effort: original.effort,
    }));
    drafts
}
