//! The sandbox of a turn's last command, kept for its next. It is used only for a command that would get the very same.

use parking_lot::Mutex;
use process::Supervised;
use protocol::ConversationId;
use sandbox::Orders;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio_util::task::AbortOnDropHandle;
use tracer::Listener;

/// The next command is likely to come within this.
pub const KEPT_FOR: Duration = Duration::from_secs(30);

/// All that a sandbox is made from: each mount, each right and each variable is in here.
#[derive(PartialEq)]
pub struct Blueprint {
    arguments: Vec<OsString>,
    variables: Vec<(OsString, Option<OsString>)>,
}

impl Blueprint {
    pub fn of(command: &Command) -> Self {
        let command = command.as_std();
        Self {
            arguments: command.get_args().map(OsStr::to_owned).collect(),
            variables: command.get_envs().map(|(name, value)| (name.to_owned(), value.map(OsStr::to_owned))).collect(),
        }
    }
}

/// A command's processes, or the sandbox that it is given to.
pub struct Launched {
    pub process: Supervised,
    /// One pipe for both streams keeps them in order.
    pub output: pipe::Receiver,
    /// For a sandbox that may outlast the command.
    pub orders: Option<(Orders, Blueprint)>,
}

struct Spare {
    launched: Launched,
    listener: Listener,
    _expiry: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub struct Spares(Arc<Mutex<HashMap<ConversationId, Spare>>>);

impl Spares {
    /// The sandbox has no process but its first.
    pub fn keep(&self, conversation: &ConversationId, launched: Launched, listener: Listener) {
        let all = Arc::downgrade(&self.0);
        let id = conversation.clone();
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(KEPT_FOR).await;
            all.upgrade().map(|all| all.lock().remove(&id));
        });
        let spare = Spare { launched, listener, _expiry: AbortOnDropHandle::new(expiry) };
        self.0.lock().insert(conversation.clone(), spare);
    }

    pub async fn take(&self, conversation: &ConversationId, wanted: &Blueprint) -> Option<(Launched, Listener)> {
        let Spare { mut launched, listener, .. } = self.0.lock().remove(conversation)?;
        let (orders, blueprint) = launched.orders.as_mut()?;
        (blueprint == wanted && orders.is_as_new().await).then_some((launched, listener))
    }

    pub fn end(&self, conversation: &ConversationId) {
        self.0.lock().remove(conversation);
    }
}
