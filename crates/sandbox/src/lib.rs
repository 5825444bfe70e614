//! What an approved command can still not do. docs/sandbox.md lists the promises.

mod build_settings;
pub mod environment;
mod explain;
mod git_config;
mod layout;
#[cfg(target_os = "linux")]
mod linux;
mod orders;
mod protected;
mod quarantine;
mod scan;
mod scratch;
#[cfg(not(target_os = "linux"))]
mod seatbelt;
mod sentry;
mod stand_ins;
mod surroundings;

pub use explain::Explanation;
pub use layout::Layout;
#[cfg(target_os = "linux")]
use linux as platform;
pub use orders::Orders;
pub use platform::{CAN_MOUNT, can_take_orders, unconfined_bash};
pub use platform::{Localhost, helper_main};
pub use protected::Arrival;
pub use quarantine::{Quarantine, set_aside};
pub use scratch::Scratch;
#[cfg(not(target_os = "linux"))]
use seatbelt as platform;
pub use sentry::{OwnSockets, Refusals, Sentry};

use approvals::Policy;
use git_config::GlobalConfig;
use parking_lot::Mutex;
use process::Helper;
use protocol::ConversationId;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::Weak;
use surroundings::Surroundings;
use tokio::process::Command;
use tokio::sync::OnceCell;
use workspace::Workspace;

const FOLDER: &str = "sandbox";
const PENDING: &str = "pending";

/// What a command is started with, besides its layout.
pub struct Start<'a> {
    /// Without one, it takes [`Orders`]. That is for a layout which [`can_take_orders`].
    pub script: Option<&'a str>,
    pub localhost: Option<&'a Localhost>,
    /// Its calls will be reported to a [`Sentry`].
    pub is_heard: bool,
    pub is_job: bool,
}

impl<'a> Start<'a> {
    pub fn trial(script: &'a str) -> Self {
        Self { script: Some(script), localhost: None, is_heard: false, is_job: false }
    }
}

pub struct Sandbox {
    enabled: bool,
    /// `sandbox.writable`.
    extra_caches: Vec<PathBuf>,
    helper: Helper,
    workspace: Arc<Workspace>,
    /// In the data folder: each conversation's /tmp, and what the platform needs.
    folder: PathBuf,
    missing: OnceCell<Option<String>>,
    missing_localhost: OnceCell<Option<String>>,
    scanner: scan::Scanner,
    git_config: Mutex<Option<Arc<GlobalConfig>>>,
    localhosts: platform::Localhosts,
    sockets: Mutex<HashMap<ConversationId, Weak<OwnSockets>>>,
}

impl Sandbox {
    pub fn new(
        enabled: bool,
        extra_caches: Vec<PathBuf>,
        workspace: Arc<Workspace>,
        data: &Path,
        helper: Helper,
    ) -> Self {
        let folder = data.join(FOLDER);
        let folder = workspace::real_path(&folder).unwrap_or(folder);
        Self {
            enabled,
            extra_caches,
            helper,
            workspace,
            folder,
            missing: OnceCell::new(),
            missing_localhost: OnceCell::new(),
            scanner: scan::Scanner::default(),
            git_config: Mutex::default(),
            localhosts: platform::Localhosts::default(),
            sockets: Mutex::default(),
        }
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
        let all = self.folder.join("tmp");
        support::blocking(move || support::remove_tree(&all)).await;
        std::fs::create_dir_all(&self.folder)?;
        platform::prepare(&self.folder)?;
        self.try_command(None).await
    }

    async fn try_command(&self, localhost: Option<&Localhost>) -> io::Result<()> {
        let layout = self.trial_layout()?;
        let start = Start { localhost, ..Start::trial("true") };
        let output = self.command(&layout, &start)?.stdin(Stdio::null()).output().await?;
        let complaint = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        if output.status.success() { Ok(()) } else { Err(io::Error::other(complaint)) }
    }

    pub fn trial_layout(&self) -> io::Result<Layout> {
        Ok(Layout::bare(&self.workspace, Surroundings::system(self.workspace.root()), self.temporary_folder("probe")?))
    }

    /// The conversation's own loopback, or why commands cannot share one here. The first is tried with a command.
    pub async fn localhost(&self, conversation: &ConversationId, layout: &Layout) -> Result<Arc<Localhost>, String> {
        if let Some(Some(reason)) = self.missing_localhost.get() {
            return Err(reason.clone());
        }
        let work = self.folder.join("layers");
        let opened = self.localhosts.open(&self.helper, conversation, &layout.surroundings.caches, &work).await;
        let opened = opened.map_err(|error| error.to_string());
        let probe = async || match &opened {
            Ok(localhost) => self.try_command(Some(localhost)).await.err().map(|error| error.to_string()),
            Err(reason) => Some(reason.clone()),
        };
        self.missing_localhost.get_or_init(probe).await.clone().map_or(opened, Err)
    }

    /// As far as that has been tried.
    pub fn missing_localhost(&self) -> Option<String> {
        self.missing_localhost.get().cloned().flatten()
    }

    /// `None` while the conversation runs nothing.
    pub fn localhost_in_use(&self, conversation: &ConversationId) -> Option<Arc<Localhost>> {
        self.localhosts.get(conversation)
    }

    /// They are known for as long as a command holds them.
    pub fn own_sockets(&self, conversation: &ConversationId) -> Arc<OwnSockets> {
        let mut all = self.sockets.lock();
        all.retain(|_, sockets| sockets.strong_count() > 0);
        let sockets = all.get(conversation).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(conversation.clone(), Arc::downgrade(&sockets));
        sockets
    }

    /// The folder that is /tmp to the conversation's commands, where they have one by that name.
    pub fn tmp_of(&self, conversation: &ConversationId) -> Option<PathBuf> {
        let is_active = self.enabled && self.missing.get() == Some(&None);
        (is_active && platform::HAS_OWN_TMP).then(|| self.folder.join("tmp").join(conversation.as_str()))
    }

    fn git_config(&self) -> Arc<GlobalConfig> {
        let mut known = self.git_config.lock();
        known.take_if(|config| !config.is_current());
        known.get_or_insert_with(|| Arc::new(GlobalConfig::read(self.workspace.root(), &self.folder))).clone()
    }

    pub async fn is_active(&self) -> bool {
        self.enabled && self.missing().await.is_none()
    }

    /// What a command of this conversation may see, as of now. Blocks while it scans the workspace.
    pub fn layout(&self, policy: &Policy, conversation: &ConversationId, revealed: &[PathBuf]) -> io::Result<Layout> {
        let root = self.workspace.root();
        let surroundings = Surroundings::whole(root, &self.folder, &self.extra_caches, &self.git_config());
        let mut layout = Layout::bare(&self.workspace, surroundings, self.temporary_folder(conversation.as_str())?);
        layout.revealed = revealed.to_vec();
        layout.own_sockets = self.own_sockets(conversation).present();
        layout.add_allowed(policy);
        layout.add_git(&self.workspace);
        layout.watch = self.scanner.watch(root);
        layout.add_restrictions(policy, self.scanner.restricted(root, Some(policy)));
        layout.add_secrets_above(policy);
        layout.limit_mounts()?;
        Ok(layout)
    }

    /// For a layout that a command is about to start with. Blocks.
    pub fn furnish(&self, layout: &mut Layout, is_heard: bool) -> io::Result<()> {
        layout.make_stand_ins(&self.workspace, &self.git_config().attributes_file, is_heard)
    }

    pub fn command(&self, layout: &Layout, start: &Start) -> io::Result<Command> {
        platform::command(&self.helper, &self.folder, layout, start)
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
        let own = self.folder.join("tmp").join(conversation.as_str());
        support::blocking(move || support::remove_tree(&own)).await;
    }

    fn temporary_folder(&self, conversation: &str) -> io::Result<PathBuf> {
        let folder = self.folder.join("tmp").join(conversation);
        std::fs::create_dir_all(&folder).map(|()| folder)
    }
}
