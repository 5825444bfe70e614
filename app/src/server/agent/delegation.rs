//! How a sub-agent's calls are made. They are the parent's to judge and to show, so they run in the parent's log, and
//! their results are then copied to the sub-agent's. Each part looks first at what is there, so a crash loses nothing.

use super::calls::{self, CallRunner};
use super::ending::{self, Flow};
use crate::server::store::{Result, TurnLog};
use crate::server::tools::Workbench;
use models::Exchange;
use protocol::{CallId, EventBody, ToolCompletion};

#[derive(Clone)]
pub struct Delegation {
    pub parent: TurnLog,
    /// The parent's call that started the sub-agent.
    pub call_id: CallId,
}

impl Delegation {
    pub async fn run(&self, child: &TurnLog, calls: &[&Exchange], runner: &CallRunner, bench: Workbench) -> Flow<()> {
        let mut opened = Vec::new();
        let mut unfinished = Vec::new();
        let mut completions = Vec::new();
        for &call in calls {
            let Some(known) = self.parent.log.call(&call.id).await? else {
                opened.push(calls::started(call, Some(self.call_id.clone())));
                unfinished.push(call);
                continue;
            };
            match known.status {
                Some(status) => completions.push(ToolCompletion {
                    summary: known.summary,
                    ..ToolCompletion::new(&call.id, status, known.output)
                }),
                None => unfinished.push(call),
            }
        }
        self.parent.append(opened).await?;
        completions.extend(runner.run_together(&unfinished, bench).await?);
        for image in completions.iter().filter_map(|completion| completion.image.as_ref()) {
            child.log.put_blob(&self.parent.log.blob(&image.digest).await?).await?;
        }
        Ok(child.append(completions.into_iter().map(|own| EventBody::ToolCompleted(own.into()))).await?)
    }

    /// Gives a result to each of the sub-agent's calls that is still open in the parent's log.
    pub async fn close_calls(&self) -> Result<()> {
        let mut own = Vec::new();
        for open in self.parent.log.status().await?.open_calls.into_iter().filter(|open| open.nested) {
            if self
                .parent
                .log
                .call(&open.call_id)
                .await?
                .is_some_and(|call| call.parent.as_ref() == Some(&self.call_id))
            {
                own.push(open.call_id);
            }
        }
        if own.is_empty() {
            return Ok(());
        }
        self.parent
            .transact(move |status| {
                let requests = status.pending_permissions.iter().filter(|request| own.contains(&request.call_id));
                let unanswered = requests.map(ending::unanswered);
                let open = status.open_calls.iter().filter(|open| own.contains(&open.call_id));
                unanswered.chain(open.map(ending::abandoned)).collect()
            })
            .await
    }
}
