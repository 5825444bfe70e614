//! Sending, changing and stopping messages. Each command checks the status and appends in one transaction.

use super::error::{CommandError, Result};
use super::{Agent, ending, title};
use crate::server::store::{Draft, Log};
use crate::transcript::Status;
use approvals::Containment;
use protocol::{
    Approval, ConversationParams, ConversationSummary, EventBody, Mode, QueuedParams, TitleSource, TurnId, TurnParams,
    User, UserMessage, limits,
};
use std::sync::Arc;
use std::time::Duration;
use support::{digest, new_id};

const START_WORK: &str = "Carry out the plan.";
const STOP_WITHIN: Duration = Duration::from_secs(15);

pub fn check_text(text: &str) -> Result<()> {
    if text.trim().is_empty() {
        return Err(CommandError::EmptyMessage);
    }
    match limits::oversized_message(text) {
        Some(refusal) => Err(CommandError::LongMessage(refusal)),
        None => Ok(()),
    }
}

impl Agent {
    /// Starts a turn, or queues it behind the running one.
    pub async fn send(self: &Arc<Self>, log: &Log, params: TurnParams) -> Result<TurnId> {
        let TurnParams { mut text, resume, idempotency_key, attachments, unattended, questions, mode, plan } = params;
        let mut expansion = None;
        if let Some(plan) = plan.as_ref().filter(|_| text.trim().is_empty()) {
            text = START_WORK.to_owned();
            // In the message it outlasts a compaction, be that before the work or during it.
            let items = log.turn_items(plan).await?;
            let written = items.iter().rev().find_map(|item| item.answer().and(item.said()));
            expansion = written.map(|plan| format!("{START_WORK}\n\n<plan>\n{plan}\n</plan>"));
        }
        let mode = plan.as_ref().map(|_| Mode::Work).or(mode);
        let attachments = self.parts.attachments.for_message(log, &attachments).await?;
        if !attachments.is_empty() && text.trim().is_empty() {
            text.clear();
        }
        if (!resume && attachments.is_empty()) || !text.is_empty() {
            check_text(&text)?;
        }
        let mut message = UserMessage {
            text,
            attachments,
            unattended,
            questions,
            mode: mode.unwrap_or_default(),
            sets_mode: mode.is_some(),
            ..UserMessage::default()
        };
        if message.text.starts_with('/') {
            self.parts.checkouts.wake(log).await?;
        }
        self.expand(&self.parts.checkouts.of(log), log.user(), &mut message).await?;
        message.expansion = expansion.or(message.expansion);
        self.parts.store.keep_reserve().await?;
        // A repeated key names the same turn, so nothing else needs to remember it.
        let turn_id: TurnId = match idempotency_key {
            Some(key) if !key.is_empty() => digest(format!("{} {key}", log.id()))[..16].into(),
            _ => new_id(),
        };
        let opened = turn_id.clone();
        let open = move |status: &Status| match plan {
            Some(plan) => start_work(&opened, message, &plan, status),
            None => open_turn(&opened, message, status),
        };
        self.commit(log, Some(turn_id.clone()), open).await?;
        Ok(turn_id)
    }

    pub async fn change_queued(self: &Arc<Self>, log: &Log, turn_id: TurnId, params: QueuedParams) -> Result<()> {
        let mut edited = params.text.map(|text| UserMessage { text, ..UserMessage::default() });
        if let Some(message) = &mut edited {
            check_text(&message.text)?;
            self.expand(&self.parts.checkouts.of(log), log.user(), message).await?;
        }
        let decide = move |status: &Status| {
            let found = status.queue.iter().find(|queued| queued.turn_id == turn_id);
            let mut queued = found.ok_or(CommandError::NotQueued)?.clone();
            if let Some(UserMessage { text, expansion, compacts, .. }) = edited {
                queued.message = UserMessage { text, expansion, compacts, ..queued.message };
            }
            if params.send_now && status.active_turn_id.is_none() {
                return Ok(vec![ending::start(&queued, status)]);
            }
            let is_let_go = std::mem::replace(&mut queued.held, params.hold) && !params.hold;
            // The turn before it ended while it was being edited.
            if is_let_go && waits_for_edit(status) && status.queue[0].turn_id == turn_id {
                return Ok(vec![ending::start(&queued, status)]);
            }
            let steer = (queued.steer || params.send_now) && !queued.held;
            let body = EventBody::TurnQueued { message: queued.message, steer, held: queued.held };
            Ok(vec![Draft::of_turn(&turn_id, body)])
        };
        self.commit(log, None, decide).await
    }

    /// Stops a running turn or withdraws a queued one. Returns once that is on disk.
    pub async fn cancel(self: &Arc<Self>, log: &Log, turn_id: &TurnId) -> Result<()> {
        log.find_turn(turn_id).await?;
        let id = turn_id.clone();
        self.commit(log, None, move |status| Ok(withdrawal(&id, status))).await?;
        let turn = log.of_turn(turn_id.clone());
        self.cancels.token(&turn).cancel();
        let ended = async {
            loop {
                let (status, seq) = log.status_with_seq().await?;
                if status.active_turn_id.as_ref() != Some(turn_id) {
                    self.cancels.forget(&turn);
                    return Ok(());
                }
                log.subscribe(seq).next().await?;
            }
        };
        tokio::time::timeout(STOP_WITHIN, ended).await.map_err(|_| CommandError::StillStopping)?
    }

    /// Stops the running turn. The queue waits, in case the conversation is restored.
    pub async fn delete(self: &Arc<Self>, log: &Log) -> Result<()> {
        log.set_deleted(true).await?;
        // A turn that was ending at that moment may still have started the next.
        while let Some(turn_id) = log.status().await?.active_turn_id {
            self.cancel(log, &turn_id).await?;
            if !log.is_deleted().await? {
                break;
            }
        }
        self.stop_jobs(log).await;
        Ok(())
    }

    /// Withdraws the queue, and stops the running turn.
    pub async fn stop_all(self: &Arc<Self>, log: &Log) -> Result<()> {
        let status = log.status().await?;
        // From its end, so that none moves up and starts.
        for turn_id in status.queue.iter().rev().map(|queued| &queued.turn_id).chain(&status.active_turn_id) {
            self.cancel(log, turn_id).await?;
        }
        self.stop_jobs(log).await;
        Ok(())
    }

    async fn stop_jobs(&self, log: &Log) {
        self.parts.checkouts.of(log).jobs().stop_all(log.id(), None, "was stopped with its conversation").await;
    }

    pub async fn create(&self, user: &User, params: ConversationParams) -> Result<ConversationSummary> {
        let mut params = self.checked(params).await?;
        if params.approval.is_none() && self.can_sandbox().await {
            params.approval = Some(self.parts.store.rules(user.id).await?.default_approval);
        }
        let project = self.parts.checkouts.project_for(user, params.project.as_ref()).await?;
        let id = new_id();
        self.parts.checkouts.choose(&id, user, &project, params.checkout).await?;
        let (log, summary) = self.parts.store.create_conversation(user.id, id, project.id.clone()).await?;
        let title = params.title.clone().unwrap_or_default();
        log.transact(|status| configuration(params, status)).await?;
        Ok(ConversationSummary { title, ..summary })
    }

    pub async fn configure(&self, log: &Log, params: ConversationParams) -> Result<()> {
        if params.project.is_some() || params.checkout.is_some() {
            return Err(CommandError::FixedPlace);
        }
        let params = self.checked(params).await?;
        log.transact(|status| configuration(params, status)).await?;
        Ok(())
    }

    async fn can_sandbox(&self) -> bool {
        self.parts.checkouts.default_checkout().containment().await == Containment::SandboxAndJournal
    }

    async fn checked(&self, mut params: ConversationParams) -> Result<ConversationParams> {
        if params.approval == Some(Approval::Sandboxed) && !self.can_sandbox().await {
            return Err(CommandError::CannotSandbox);
        }
        if let Some(title) = &mut params.title {
            *title = title.split_whitespace().collect::<Vec<_>>().join(" ");
            if title.is_empty() || title.chars().count() > limits::TITLE_CHARS {
                return Err(CommandError::BadTitle);
            }
        }
        if params.model.as_ref().is_some_and(|id| !self.parts.models.has(id)) {
            let ids: Vec<String> = self.parts.models.list().models.into_iter().map(|known| known.id).collect();
            return Err(CommandError::UnknownModel(ids));
        }
        Ok(params)
    }
}

/// Whether nothing but an edit keeps the queue from going on.
fn waits_for_edit(status: &Status) -> bool {
    status.active_turn_id.is_none() && !status.is_paused && status.queue.first().is_some_and(|first| first.held)
}

fn withdrawal(turn_id: &TurnId, status: &Status) -> Vec<Draft> {
    let Some(position) = status.queue.iter().position(|queued| queued.turn_id == *turn_id) else { return Vec::new() };
    let mut drafts = vec![Draft::of_turn(turn_id, EventBody::TurnCancelled { withdrawn: true })];
    let next = status.queue.get(1).filter(|next| position == 0 && !next.held && waits_for_edit(status));
    drafts.extend(next.map(|next| ending::start(next, status)));
    drafts
}

fn open_turn(turn_id: &TurnId, message: UserMessage, status: &Status) -> Result<Vec<Draft>> {
    let is_running = status.active_turn_id.is_some();
    if message.is_empty() && (is_running || status.turns == 0) {
        return Err(CommandError::NothingToResume);
    }
    let can_move_up = !is_running && (message.is_empty() || ending::next_in_queue(status).is_some());
    if status.queue.len() >= limits::QUEUED_MESSAGES && !can_move_up {
        return Err(CommandError::QueueFull);
    }
    let mode = if message.sets_mode { message.mode } else { status.mode };
    let message = UserMessage { mode, ..message };
    let titled = status.title.is_empty().then(|| title::provisional(&message));
    // After a pause, the messages that waited go first. Only Continue comes before them.
    let is_behind_queue = !status.queue.is_empty() && !message.is_empty();
    let next = ending::next_in_queue(status).filter(|_| is_behind_queue && !is_running);
    let body = if is_running || is_behind_queue {
        EventBody::TurnQueued { message, steer: false, held: false }
    } else {
        EventBody::TurnStarted(message)
    };
    let mut drafts = vec![Draft::of_turn(turn_id, body)];
    drafts.extend(next.map(|next| ending::start(next, status)));
    drafts.extend(titled);
    Ok(drafts)
}

/// Only the plan that the user has before them is let loose.
fn start_work(turn_id: &TurnId, message: UserMessage, plan: &TurnId, status: &Status) -> Result<Vec<Draft>> {
    if status.plan.as_ref() != Some(plan) || status.active_turn_id.is_some() || !status.queue.is_empty() {
        return Err(CommandError::StalePlan);
    }
    open_turn(turn_id, message, status)
}

fn configuration(params: ConversationParams, status: &Status) -> Vec<Draft> {
    let mut drafts = Vec::new();
    if let Some(title) = params.title {
        drafts.push(Draft::of_conversation(EventBody::Titled { title, source: TitleSource::User }));
    }
    let mode = params.mode.unwrap_or(status.mode);
    let model = params.model.or_else(|| status.model.clone());
    let approval = params.approval.unwrap_or(status.approval);
    let effort = params.effort.unwrap_or(status.effort);
    if mode != status.mode || model != status.model || approval != status.approval || effort != status.effort {
        drafts.push(Draft::of_conversation(EventBody::Configured { mode, model, approval, effort }));
    }
    drafts
}
