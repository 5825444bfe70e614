//! Putting a turn together from its parts, and seeing it through to its ending and what follows.

use super::calls::CallRunner;
use super::delegation::Delegation;
use super::ending::{self, Ending};
use super::error::{CommandError, Result};
use super::explore::Explorer;
use super::gate::Gate;
use super::hooks::Hooks;
use super::link::ModelLink;
use super::memory::Memories;
use super::setting::Briefing;
use super::step::ModelStep;
use super::turn::{Start, Turn};
use super::{Agent, title};
use crate::server::budgets::Purse;
use crate::server::files::Files;
use crate::server::plugins::Hook;
use crate::server::store::{Draft, Log, StoreError, TurnLog};
use crate::server::tools::{MAX_RESULT_BYTES, SeenFiles, Workbench};
use crate::transcript::Status;
use parking_lot::Mutex;
use protocol::{ConversationId, Event, EventBody, TurnId};
use serde_json::json;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

const SUB_AGENT_STEPS: u32 = 20;
const PAUSE_BEFORE_ENDING_AGAIN: Duration = Duration::from_secs(2);

/// By conversation too, as a fork has the ids of its original's turns.
#[derive(Default)]
pub struct Cancels(Mutex<HashMap<(ConversationId, TurnId), CancellationToken>>);

impl Cancels {
    /// Made by whoever asks first, as a cancel can overtake the start of its turn.
    pub fn token(&self, turn: &TurnLog) -> CancellationToken {
        self.0.lock().entry((turn.log.id().clone(), turn.id.clone())).or_default().clone()
    }

    pub fn forget(&self, turn: &TurnLog) {
        self.0.lock().remove(&(turn.log.id().clone(), turn.id.clone()));
    }
}

impl Agent {
    /// As [`Log::try_transact`], and runs any turn that this starts, even if the caller goes away in between.
    pub(super) async fn commit(
        self: &Arc<Self>,
        log: &Log,
        unless_turn: Option<TurnId>,
        decide: impl FnOnce(&Status) -> Result<Vec<Draft>> + Clone + Send + 'static,
    ) -> Result<()> {
        let agent = self.clone();
        let log = log.clone();
        let committed = self.parts.tasks.spawn(async move {
            let events = log.try_transact(unless_turn, decide).await?;
            agent.run_started(&log, &events);
            Ok(())
        });
        committed.await.map_err(StoreError::internal)?.ok_or(CommandError::ShuttingDown)?
    }

    fn run_started(self: &Arc<Self>, log: &Log, events: &[Event]) {
        for event in events {
            if let EventBody::TurnStarted(_) = &event.body
                && let Some(turn_id) = &event.turn_id
            {
                self.run_turn(log.of_turn(turn_id.clone()), Start::Fresh);
            }
        }
    }

    pub(super) fn run_turn(self: &Arc<Self>, log: TurnLog, start: Start) {
        let agent = self.clone();
        self.parts.tasks.spawn(async move {
            // In a task of its own, so that even a panic gives the turn its ending.
            let outcome = tokio::select! {
                outcome = agent.parts.tasks.spawn(agent.clone().see_through(log.clone(), start)) => outcome,
                never = agent.keep_alive() => match never {},
            };
            let ending = match outcome {
                Ok(Some(ending)) => ending,
                // The server is stopping, and its next start picks the turn up.
                Ok(None) => return,
                Err(panic) => StoreError::internal(panic).into(),
            };
            // First, so that a turn which has ended is in backups and in a fetch. But Stop does not wait for that.
            let saved = agent.cancels.token(&log).run_until_cancelled(agent.save_branch(&log.log)).await;
            let events = agent.record_ending(&log, ending).await;
            agent.cancels.forget(&log);
            agent.run_started(&log.log, &events);
            if saved.is_none() {
                agent.save_branch(&log.log).await;
            }
            if let Some(ending) = events.iter().find(|event| event.body.ends_turn()) {
                agent.follow_up(&log, ending).await;
            }
        });
    }

    pub(super) fn assemble(self: &Arc<Self>, log: TurnLog) -> Turn {
        let parts = &self.parts;
        let cancel = self.cancels.token(&log);
        // The user may begin the branch at any moment, so this is asked first.
        let lacks_branch = parts.checkouts.lacks_branch(&log.log);
        let checkout = parts.checkouts.of(&log.log);
        let files = self.files(&log.log);
        let hooks = self.hooks(&log);
        let gate = Gate { policies: parts.policies.clone(), plugins: parts.plugins.clone(), hooks: hooks.clone() };
        let calls = CallRunner { gate, hooks: hooks.clone(), places: self.places.clone() };

        let bench = Workbench {
            turn: log.clone(),
            cancel: cancel.clone(),
            files: files.for_turn(log.clone(), cancel.clone()),
            attachments: parts.attachments.clone(),
            seen: SeenFiles::default(),
            max_bytes: MAX_RESULT_BYTES,
            sub_agent: Some(Arc::new(Explorer { agent: self.clone() })),
        };
        Turn {
            briefing: Briefing {
                checkout,
                policies: parts.policies.clone(),
                plugins: parts.plugins.clone(),
                clock: parts.clock.clone(),
            },
            step: self.model_step(log.clone(), None, cancel.clone()),
            delegation: None,
            lacks_branch,
            memories: self.memories(),
            max_steps: parts.max_steps,
            log,
            cancel,
            calls,
            bench,
            hooks,
        }
    }

    /// It has its parent's gate, files and cancel, and a log and a model's step of its own.
    pub(super) fn assemble_child(self: &Arc<Self>, log: TurnLog, delegation: Delegation) -> Turn {
        let parent = self.assemble(delegation.parent.clone());
        Turn {
            step: self.model_step(log.clone(), Some(delegation.parent.clone()), parent.cancel.clone()),
            bench: Workbench { sub_agent: None, ..parent.bench.clone() },
            max_steps: SUB_AGENT_STEPS,
            delegation: Some(delegation),
            // It only reads.
            lacks_branch: false,
            log,
            ..parent
        }
    }

    fn model_step(&self, turn: TurnLog, parent: Option<TurnLog>, cancel: CancellationToken) -> ModelStep {
        let parts = &self.parts;
        let files = self.files(&turn.log);
        let side_jobs = self.side_jobs.clone();
        let purse = Purse { store: parts.store.clone(), user: turn.log.user() };
        let link = ModelLink {
            models: parts.models.clone(),
            places: self.places.clone(),
            purse,
            side_jobs,
            turn,
            parent,
            cancel,
            clock: parts.clock.clone(),
        };
        ModelStep::new(link, files, parts.policies.clone(), parts.tasks.clone())
    }

    fn files(&self, log: &Log) -> Files {
        let parts = &self.parts;
        Files::new(parts.checkouts.of(log), log.clone(), parts.folders.clone(), parts.attachments.documents.clone())
    }

    fn hooks(&self, turn: &TurnLog) -> Hooks {
        let root = self.parts.checkouts.of(&turn.log).workspace().root().to_owned();
        Hooks { plugins: self.parts.plugins.clone(), turn: turn.clone(), root }
    }

    fn memories(&self) -> Memories {
        Memories { store: self.parts.store.clone(), plugins: self.parts.plugins.clone() }
    }

    /// Keeps trying, since a turn without an ending would be a spinner for ever.
    pub(super) async fn record_ending(&self, turn: &TurnLog, mut ending: Ending) -> Vec<Event> {
        let checkout = self.parts.checkouts.of(&turn.log);
        checkout.end_spare_sandbox(turn.log.id());
        if checkout.journal().conclude(turn).await == Err(StoreError::DiskFull) {
            self.settle_later(turn.log.clone(), Some(turn.id.clone()));
        }
        let is_deleted = turn.log.is_deleted().await == Ok(true);
        let closing = if is_deleted { ending::closing_alone } else { ending::closing };
        let mut is_first_try = true;
        loop {
            let turn_id = turn.id.clone();
            let attempt = ending.clone();
            let error = match turn.log.transact(move |status| closing(&turn_id, attempt, status)).await {
                Ok(events) => return events,
                Err(StoreError::ConversationNotFound | StoreError::Moved) => return Vec::new(),
                Err(error) => error,
            };
            self.parts.store.release_reserve().await;
            if !is_first_try {
                // The room that the reserve gave was not enough, so a shorter ending is tried.
                ending = error.into();
                self.parts.clock.sleep(PAUSE_BEFORE_ENDING_AGAIN).await;
            }
            is_first_try = false;
        }
    }

    async fn save_branch(&self, log: &Log) {
        if let Err(error) = self.parts.reviewer.save(log).await {
            tracing::warn!("A branch was not saved. {error}");
        }
    }

    async fn follow_up(&self, turn: &TurnLog, ending: &Event) {
        let _ = self.hooks(turn).run(Hook::TurnEnd, || json!({ "ending": ending })).await;
        let has_completed = matches!(ending.body, EventBody::TurnCompleted {});
        if has_completed && turn.log.status().await.is_ok_and(|status| !status.unattended) {
            title::improve(turn, &self.parts.models, &self.side_jobs).await;
            self.memories().learn(turn, &self.parts.models, &self.side_jobs).await;
        }
    }
}
