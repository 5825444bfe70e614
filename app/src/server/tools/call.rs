//! One call of a tool: the access that it needs, and its work, which starts only once that has been judged.

use super::{Change, Context, Outcome};
use approvals::Access;
use futures::FutureExt;
use futures::future::BoxFuture;
use protocol::{ToolCompletion, ToolStatus};

type Step<T> = Box<dyn FnOnce(Context) -> BoxFuture<'static, Result<T, String>> + Send + Sync>;

pub struct Call {
    pub access: Access,
    work: Work,
}

enum Work {
    Run(Step<ToolCompletion>),
    Plan(Step<Change>),
}

/// A call of which only the effect is left.
pub enum Prepared {
    Run(Step<ToolCompletion>),
    Change(Box<Change>),
}

impl Call {
    pub(super) fn running<Running: Future<Output = Outcome> + Send + 'static>(
        access: Access,
        run: impl FnOnce(Context) -> Running + Send + Sync + 'static,
    ) -> Self {
        Self { access, work: Work::Run(Box::new(|context| run(context).boxed())) }
    }

    /// For a call that writes one file. `plan` changes nothing, so that its diff can be shown for approval first.
    pub(super) fn changing<Planning: Future<Output = Result<Change, String>> + Send + 'static>(
        access: Access,
        plan: impl FnOnce(Context) -> Planning + Send + Sync + 'static,
    ) -> Self {
        Self { access, work: Work::Plan(Box::new(|context| plan(context).boxed())) }
    }

    /// Changes nothing.
    pub async fn prepare(self, context: &Context) -> Result<Prepared, String> {
        match self.work {
            Work::Run(run) => Ok(Prepared::Run(run)),
            Work::Plan(plan) => Ok(Prepared::Change(Box::new(plan(context.clone()).await?))),
        }
    }
}

impl Prepared {
    pub fn change(&self) -> Option<&Change> {
        match self {
            Self::Run(_) => None,
            Self::Change(change) => Some(change),
        }
    }

    pub async fn run(self, context: Context) -> ToolCompletion {
        let call_id = context.call_id.clone();
        let outcome = match self {
            Self::Run(run) => run(context).await,
            Self::Change(change) => change.apply(&context).await,
        };
        outcome.unwrap_or_else(|error| ToolCompletion::new(&call_id, ToolStatus::Error, error))
    }
}
