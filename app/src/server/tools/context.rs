//! What a running call can reach.

use super::SeenFiles;
use crate::server::attachments::Attachments;
use crate::server::checkout::{Checkout, LivePolicy};
use crate::server::files::Files;
use crate::server::store::TurnLog;
use approvals::Policy;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use protocol::{CallId, ImageRef, ToolCompletion, ToolStatus};
use std::path::PathBuf;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;
use workspace::Workspace;

/// Searches with a model of its own. The agent provides it, since tools know nothing of the loop.
pub trait SubAgent: Send + Sync {
    fn explore<'a>(&'a self, task: String, context: &'a Context) -> BoxFuture<'a, ToolCompletion>;
}

/// What the calls of one reply share.
#[derive(Clone)]
pub struct Workbench {
    pub turn: TurnLog,
    pub cancel: CancellationToken,
    pub files: Files,
    pub attachments: Arc<Attachments>,
    pub seen: SeenFiles,
    /// The most that a result may hold.
    pub max_bytes: usize,
    /// A sub-agent's own calls have none.
    pub sub_agent: Option<Arc<dyn SubAgent>>,
}

impl Workbench {
    pub fn is_sub_agents(&self) -> bool {
        self.sub_agent.is_none()
    }
}

#[derive(Clone)]
pub struct Context {
    pub bench: Arc<Workbench>,
    pub call_id: CallId,
    /// The rules that let the call run. A tool that finds further files asks them about each.
    pub policy: Arc<Policy>,
    /// Secret-looking files that the user let this command read.
    pub revealed: Vec<PathBuf>,
    /// For a command, which may outlast the rules that let it start.
    pub live_policy: LivePolicy,
    /// The call runs only because the sandbox contains it.
    pub guards_losses: bool,
    pub is_unattended: bool,
    /// What a command printed last. It is stored with the result, which saves a commit.
    pub last_output: Arc<Mutex<String>>,
}

impl Context {
    pub(super) fn files(&self) -> &Files {
        &self.bench.files
    }

    pub(super) fn checkout(&self) -> &Arc<Checkout> {
        &self.bench.files.checkout
    }

    pub(super) fn workspace(&self) -> &Workspace {
        self.bench.files.workspace()
    }

    pub(super) fn max_bytes(&self) -> usize {
        self.bench.max_bytes
    }

    pub(super) fn cancel(&self) -> &CancellationToken {
        &self.bench.cancel
    }

    /// The error says why it is no use to a model.
    pub(super) async fn store_image(&self, bytes: &[u8]) -> Result<ImageRef, String> {
        self.bench.attachments.store_image(&self.bench.turn.log, bytes).await
    }

    /// `result` is for the model, and `summary` a few words for the card.
    pub(super) fn success(&self, result: String, summary: impl Into<String>) -> ToolCompletion {
        ToolCompletion { summary: summary.into(), ..ToolCompletion::new(&self.call_id, ToolStatus::Success, result) }
    }
}
