//! Running a turn in the checkout that it needs. A branch is made only when a call is about to change something.

use super::Agent;
use super::ending::{Ending, Flow, unless_cancelled};
use super::turn::Start;
use crate::server::projects::ProjectError;
use crate::server::store::TurnLog;
use protocol::{EventBody, Failure, Waiting};
use std::convert::Infallible;
use std::sync::Arc;

impl From<ProjectError> for Ending {
    fn from(error: ProjectError) -> Self {
        Failure::error("no_checkout", error.to_string()).into()
    }
}

impl Agent {
    pub(super) async fn see_through(self: Arc<Self>, log: TurnLog, start: Start) -> Ending {
        let Err(ending) = self.run_in_checkouts(&log, start).await;
        ending
    }

    async fn run_in_checkouts(self: &Arc<Self>, log: &TurnLog, mut start: Start) -> Flow<Infallible> {
        let cancel = self.cancels.token(log);
        unless_cancelled(&cancel, self.parts.checkouts.wake(&log.log)).await??;
        // A fork's checkout has not been set up yet, and nor has one whose set-up was cut off.
        let branch = self.parts.checkouts.branch_of(&log.log);
        if branch.is_some_and(|branch| branch.has_begun() && !branch.set_up_mark().exists()) {
            unless_cancelled(&cancel, self.begin_branch(log)).await??;
        }
        loop {
            Box::pin(self.assemble(log.clone()).until_it_needs_a_branch(start)).await?;
            unless_cancelled(&cancel, self.begin_branch(log)).await??;
            start = Start::Resumed;
        }
    }

    async fn begin_branch(&self, turn: &TurnLog) -> Result<(), ProjectError> {
        let Some(branch) = self.parts.checkouts.branch_of(&turn.log) else { return Err(ProjectError::NotFound) };
        let message = "Making this conversation's branch…".to_owned();
        turn.append([EventBody::ModelWaiting(Waiting { message, retry_at: None })]).await?;
        branch.make_ready().await?;
        if let Some(text) = self.parts.reviewer.set_up(&branch.checkout(), &turn.log).await? {
            let for_model = EventBody::ContextAdded { source: "set-up".to_owned(), text: text.clone() };
            turn.append([EventBody::Notice { text: support::clip(&text, 1000) }, for_model]).await?;
        }
        Ok(std::fs::write(branch.set_up_mark(), "")?)
    }
}
