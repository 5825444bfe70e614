//! MCP servers: keeping each one up.

mod connection;
mod names;
mod oauth;
mod offer;
mod schema;
mod sign_in;
mod tools;
mod variables;

pub(super) use names::server_name;

use super::Launcher;
use crate::server::config::McpConfig;
use crate::server::store::Audience;
use anyhow::anyhow;
use connection::{Connection, Way};
use oauth::Pending;
use parking_lot::Mutex;
use protocol::Topic;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use support::clip;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use variables::Filled;

/// `npx` may have to download the server first.
const START_WITHIN: Duration = Duration::from_secs(60);
/// How long after a start a turn will wait for the server's tools.
const WORTH_WAITING: Duration = Duration::from_secs(10);
const MAX_INSTRUCTION_BYTES: usize = 4000;
const SHOWN_COMPLAINT_BYTES: usize = 400;
const REDIRECTS: &str = "It redirects to another origin, or in a circle: give the final address as its url";
const OLD_TRANSPORT: &str = "The old transport `sse` is not supported: give the server's streamable HTTP address, \
    which usually ends in /mcp";

#[derive(Clone)]
enum State {
    Starting(Instant),
    Ready(Arc<Connection>),
    Failed(String),
    /// With why the last try at it failed.
    WantsSignIn(Option<String>),
}

pub struct Server {
    /// As it stands in its tools' names.
    name: String,
    given_name: String,
    config: McpConfig,
    folder: PathBuf,
    launcher: Launcher,
    state: watch::Sender<State>,
    /// As of the latest start.
    filled: Mutex<Filled>,
    /// The end of what it wrote to stderr.
    complaint: Arc<Mutex<String>>,
    /// The keys of all that the owner has switched off.
    switched_off: Mutex<Vec<String>>,
    pending: Mutex<Option<Pending>>,
    /// Its latest call was answered with 401.
    was_refused: AtomicBool,
}

impl Server {
    pub(super) fn start(launcher: Launcher, name: &str, config: &McpConfig, folder: &Path) -> Arc<Self> {
        let server = Arc::new(Self {
            name: server_name(name),
            given_name: name.to_owned(),
            config: config.clone(),
            folder: folder.to_owned(),
            launcher,
            state: watch::Sender::new(State::Starting(Instant::now() + WORTH_WAITING)),
            filled: Mutex::default(),
            complaint: Arc::default(),
            switched_off: Mutex::default(),
            pending: Mutex::default(),
            was_refused: AtomicBool::default(),
        });
        server.connect_in_background();
        server
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn connect_in_background(self: &Arc<Self>) {
        let server = self.clone();
        self.launcher.tasks.spawn(async move { server.connect().await });
    }

    pub async fn connect(&self) {
        self.complaint.lock().clear();
        self.was_refused.store(false, Relaxed);
        let connecting = async {
            let filled = Filled::of(&self.config, &self.launcher.workspace, &self.folder)?;
            let config = &filled.config.clone();
            *self.filled.lock() = filled;
            Way { name: &self.name, config, folder: &self.folder, launcher: &self.launcher, complaint: &self.complaint }
                .connect()
                .await
        };
        let state = match timeout(START_WITHIN, connecting)
            .await
            .unwrap_or_else(|_| Err(anyhow!("no answer within a minute")))
        {
            Ok(connection) => State::Ready(Arc::new(connection)),
            Err(error) if connection::wants_sign_in(&error) => State::WantsSignIn(None),
            Err(error) if error.to_string().contains("error following redirect") => State::Failed(REDIRECTS.to_owned()),
            Err(error) if self.config.names_old_transport() && error.to_string().contains("HTTP 4") => {
                State::Failed(OLD_TRANSPORT.to_owned())
            }
            Err(error) => State::Failed(self.in_words(&error)),
        };
        self.enter(state);
    }

    fn enter(&self, state: State) {
        self.state.send_replace(state);
        self.launcher.store.announce(Topic::Plugins, Audience::Everyone);
        if let Some(error) = self.error() {
            tracing::warn!("{error}");
        }
    }

    /// The cause, without the Rust types that rmcp wraps it in, and without secrets.
    fn in_words(&self, error: &anyhow::Error) -> String {
        let mut whole = format!("{error:#}");
        if whole.contains("error sending request") {
            whole = "it cannot be reached. Check its url, and that it runs".to_owned();
        }
        let cause = whole.rsplit_once("] error: ").map_or(&*whole, |(_, cause)| cause);
        clip(&self.filled.lock().without_secrets(cause), 1000)
    }

    /// Before a turn: starts a server that has stopped, and waits a little for one that may come up.
    /// One that failed to start is tried again without holding the turn up.
    pub async fn prepare(self: &Arc<Self>) {
        let restarts = self.state.send_if_modified(|state| {
            let patience = match state {
                State::Failed(_) | State::WantsSignIn(_) => Duration::ZERO,
                State::Ready(connection) if connection.is_closed() => WORTH_WAITING,
                _ => return false,
            };
            *state = State::Starting(Instant::now() + patience);
            true
        });
        if restarts {
            self.connect_in_background();
        }
        let state = self.state.borrow().clone();
        let mut changes = self.state.subscribe();
        if let State::Starting(until) = state {
            let _ = timeout_at(until, changes.wait_for(|state| !matches!(state, State::Starting(_)))).await;
        }
    }

    pub(super) fn error(&self) -> Option<String> {
        let name = &self.given_name;
        let what = match &*self.state.borrow() {
            State::WantsSignIn(Some(why)) => return Some(format!("Signing in to {name} failed: {why}.")),
            State::WantsSignIn(None) => {
                return Some(format!(
                    "The MCP server {name} answers 401: it wants a sign-in, or a valid key in its headers."
                ));
            }
            State::Failed(reason) => format!("did not start ({reason})"),
            State::Ready(connection) if connection.is_closed() => "has stopped".to_owned(),
            _ => return None,
        };
        let complaint = self.filled.lock().without_secrets(self.complaint.lock().trim());
        let end = &complaint[complaint.ceil_char_boundary(complaint.len().saturating_sub(SHOWN_COMPLAINT_BYTES))..];
        Some(format!("The MCP server {name} {what}. It is tried again at the next turn. {end}"))
    }

    fn connection(&self) -> Option<Arc<Connection>> {
        if let State::Ready(connection) = &*self.state.borrow() { Some(connection.clone()) } else { None }
    }

    /// For the system prompt.
    pub fn instructions(&self) -> Option<String> {
        let text =
            self.connection()?.service.peer_info()?.instructions.clone().filter(|text| !text.trim().is_empty())?;
        let text = clip(text.trim(), MAX_INSTRUCTION_BYTES);
        (!self.tools().is_empty())
            .then(|| format!("\n\nWhat the MCP server {} says of its tools:\n\n{text}", self.name))
    }
}
