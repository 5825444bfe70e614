//! What an approved command can still not do. docs/approvals.md lists the promises.

#[cfg(target_os = "linux")]
mod bubblewrap;
pub mod environment;
mod explain;
mod layout;
mod protected;
mod quarantine;
mod scan;
mod scratch;
#[cfg(not(target_os = "linux"))]
mod seatbelt;

#[cfg(target_os = "linux")]
use bubblewrap as platform;
pub use layout::Layout;
pub use protected::Arrival;
pub use quarantine::{Quarantine, set_aside};
pub use scratch::Scratch;
#[cfg(not(target_os = "linux"))]
use seatbelt as platform;

use approvals::Policy;
use process::Helper;
use protocol::ConversationId;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use tokio::process::Command;
use tokio::sync::OnceCell;
use workspace::Workspace;

const FOLDER: &str = "sandbox";
const PENDING: &str = "pending";

pub struct Sandbox {
    enabled: bool,
    helper: Helper,
    workspace: Arc<Workspace>,
    /// In the data folder: each conversation's /tmp, and what the platform needs.
    folder: PathBuf,
    missing: OnceCell<Option<String>>,
    scanner: scan::Scanner,
}

impl Sandbox {
    pub fn new(enabled: bool, workspace: Arc<Workspace>, data: &Path, helper: Helper) -> io::Result<Self> {
        let folder = data.join(FOLDER);
        std::fs::create_dir_all(&folder)?;
        Ok(Self { enabled, helper, workspace, folder, missing: OnceCell::new(), scanner: scan::Scanner::default() })
    }

    /// Why commands would run unconfined although the config wants a sandbox. Tried once.
    pub async fn missing(&self) -> Option<String> {
        let probe = async || {
            let cause = if self.enabled { self.try_start().await.err()? } else { return None };
            Some(format!(
                "No sandbox can start ({cause}), so commands run with your full access, and each one asks unless an \
                 allow rule covers it. {}, or set sandbox.enabled: false in codumentor.yaml.",
                platform::REMEDY
            ))
        };
        self.missing.get_or_init(probe).await.clone()
    }

    async fn try_start(&self) -> io::Result<()> {
        // A command's temporary files last until the next start.
        let _ = tokio::fs::remove_dir_all(self.folder.join("tmp")).await;
        platform::prepare(&self.folder)?;
        let layout = self.trial_layout()?;
        let output =
            platform::command(&self.helper, &self.folder, &layout, "true")?.stdin(Stdio::null()).output().await?;
        let complaint = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        if output.status.success() { Ok(()) } else { Err(io::Error::other(complaint)) }
    }

    pub fn trial_layout(&self) -> io::Result<Layout> {
        Ok(Layout::bare(&self.workspace, self.temporary_folder("probe")?))
    }

    pub async fn is_active(&self) -> bool {
        self.enabled && self.missing().await.is_none()
    }

    /// What a command of this conversation may see, as of now. Blocks while it scans the workspace.
    pub fn layout(&self, policy: &Policy, conversation: &ConversationId, revealed: &[PathBuf]) -> io::Result<Layout> {
        let mut layout = Layout::bare(&self.workspace, self.temporary_folder(conversation.as_str())?);
        layout.add_caches();
        layout.add_git(&self.workspace);
        if !policy.is_owners() {
            layout.hide_home();
        }
        layout.add_restrictions(policy, self.scanner.restricted(self.workspace.root(), Some(policy)), revealed);
        layout.add_secrets_above(policy, revealed);
        layout.limit_mounts()?;
        Ok(layout)
    }

    pub fn command(&self, layout: &Layout, script: &str) -> io::Result<Command> {
        platform::command(&self.helper, &self.folder, layout, script)
    }

    /// `is_heard` says that the command's writes will be reported to it.
    pub fn quarantine(&self, layout: &Layout, is_heard: bool) -> Quarantine {
        Quarantine::new(layout, &self.folder.join(PENDING), is_heard)
    }

    /// After a command, sets aside the protected files that it made. Gives a notice for each, and blocks.
    pub fn enforce(&self, quarantine: Quarantine, layout: &Layout, policy: &Policy) -> Vec<String> {
        quarantine.enforce_after(layout, || self.scanner.restricted(self.workspace.root(), Some(policy)))
    }

    /// The same for the commands that were running when the server stopped, which was after `alive_at`.
    pub fn enforce_pending(data: &Path, alive_at: std::time::SystemTime) -> Vec<String> {
        Quarantine::enforce_pending(&data.join(FOLDER).join(PENDING), alive_at)
    }

    pub async fn forget(&self, conversation: &ConversationId) {
        let _ = tokio::fs::remove_dir_all(self.folder.join("tmp").join(conversation.as_str())).await;
    }

    fn temporary_folder(&self, conversation: &str) -> io::Result<PathBuf> {
        let folder = self.folder.join("tmp").join(conversation);
        std::fs::create_dir_all(&folder).map(|()| folder)
    }
}
