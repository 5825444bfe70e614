//! Taking a turn's changes out of the files, and putting them back. Each is a transaction: the plan and every version
//! that it names are stored first, so whatever stops it half-way, it can be finished and it can be reversed.

mod apply;
mod databases;
mod merge;
mod only_copies;
mod plan;

use super::Journal;
use super::turn_changes::TurnChanges;
use crate::server::store::{Log, Result, StoreError, TurnLog};
use approvals::Policy;
use plan::{Plan, Planner};
use protocol::{EventBody, UndoOutcome, UndoParams};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Undo,
    Redo,
}

#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("That turn has been undone already. Redo brings its changes back.")]
    AlreadyUndone,
    #[error("That turn is not undone, so there is nothing to redo.")]
    NotUndone,
    #[error("A turn is running in this conversation. Wait for it or stop it, then undo.")]
    TurnRunning,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Journal {
    pub async fn undo(
        &self,
        turn: &TurnLog,
        policy: &Policy,
        direction: Direction,
        params: &UndoParams,
    ) -> Result<UndoOutcome, UndoError> {
        let log = &turn.log;
        let redo = direction == Direction::Redo;
        let _alone = self.alone_in(log).await;
        log.find_turn(&turn.id).await?;
        if log.status().await?.active_turn_id.is_some() {
            return Err(UndoError::TurnRunning);
        }
        self.settle_alone(log).await?;
        let changes = TurnChanges::load(log, &turn.id).await?;
        let planner = Planner { journal: self, log, policy, params };
        let plan = planner.plan(&changes, redo).await?;
        let outcome = plan.expected_outcome();
        let has_nothing_left = plan.is_empty() && outcome.conflicts.is_empty() && outcome.unknown.is_empty();
        match direction {
            Direction::Undo if has_nothing_left && changes.is_undone => return Err(UndoError::AlreadyUndone),
            Direction::Redo if has_nothing_left && !changes.is_undone => return Err(UndoError::NotUndone),
            _ => {}
        }
        if params.preview || plan.is_empty() {
            return Ok(outcome);
        }
        log.begin_undo(&turn.id, &plan).await?;
        Ok(self.carry_out(turn, plan).await?)
    }

    /// Finishes the conversation's undo, if one was cut off.
    pub(super) async fn finish_undo(&self, log: &Log) -> Result<()> {
        let Some((turn_id, plan)) = log.unfinished_undo::<Plan>().await? else { return Ok(()) };
        if TurnChanges::load(log, &turn_id).await?.undone_seq != plan.after_seq {
            // Only the last step was missing.
            return log.end_undo().await;
        }
        self.remove_partial_files(&plan).await;
        self.carry_out(&log.of_turn(turn_id), plan).await.map(drop)
    }

    async fn carry_out(&self, turn: &TurnLog, mut plan: Plan) -> Result<UndoOutcome> {
        self.apply(&turn.log, &mut plan).await?;
        let outcome = plan.expected_outcome();
        if !plan.is_empty() {
            let changes = plan.moves.into_iter().map(|planned| planned.change).chain(plan.needless).collect();
            turn.append([EventBody::TurnUndone { redo: plan.redo, outcome: outcome.clone(), changes }]).await?;
        }
        turn.log.end_undo().await?;
        Ok(outcome)
    }
}
