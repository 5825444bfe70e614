//! MCP servers, over stdio or streamable HTTP.

use super::Launcher;
use crate::server::config::{McpConfig, with_variables};
use anyhow::{Context, anyhow};
use models::{ToolSpec, client_for};
use parking_lot::Mutex;
use process::Supervised;
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use support::clip;
use support::expand_home;
use tokio::io::AsyncReadExt;
use tokio::sync::watch;

/// `npx` may have to download the server first.
const START_WITHIN: Duration = Duration::from_secs(60);
/// How long after a start a turn will wait for the server's tools.
const WORTH_WAITING: Duration = Duration::from_secs(10);
const MAX_TOOLS: usize = 100;
/// A server that has sent this much in all is taken to be flooding, and is started anew.
const MAX_OUTPUT_BYTES: u64 = 100_000_000;

struct Connection {
    service: RunningService<RoleClient, ()>,
    /// Each as the model sees it, and its name on the server.
    tools: Vec<(ToolSpec, String)>,
    _process: Option<Supervised>,
}

impl Connection {
    fn is_closed(&self) -> bool {
        self.service.is_closed() || self.service.is_transport_closed()
    }
}

#[derive(Clone)]
enum State {
    Starting(tokio::time::Instant),
    Ready(Arc<Connection>),
    Failed(String),
}

pub struct Server {
    name: String,
    config: McpConfig,
    folder: PathBuf,
    launcher: Launcher,
    state: watch::Sender<State>,
    /// The end of what it wrote to stderr.
    complaint: Arc<Mutex<String>>,
}

impl Server {
    pub(super) fn start(launcher: Launcher, name: &str, config: &McpConfig, folder: &Path) -> Arc<Self> {
        let state = watch::Sender::new(State::Starting(tokio::time::Instant::now() + WORTH_WAITING));
        let server = Arc::new(Self {
            name: name.to_owned(),
            config: config.clone(),
            folder: folder.to_owned(),
            launcher,
            state,
            complaint: Arc::default(),
        });
        server.connect_in_background();
        server
    }

    fn connect_in_background(self: &Arc<Self>) {
        let server = self.clone();
        self.launcher.tasks.spawn(async move {
            let connected = tokio::time::timeout(START_WITHIN, server.connect())
                .await
                .unwrap_or_else(|_| Err(anyhow!("no answer within a minute")));
            let state = match connected {
                Ok(connection) => State::Ready(Arc::new(connection)),
                Err(error) => State::Failed(clip(&error.to_string(), 400)),
            };
            server.state.send_replace(state);
            if let Some(error) = server.error() {
                tracing::warn!("{error}");
            }
        });
    }

    /// Before a turn: starts a server that has stopped, and waits a little for one that may come up.
    /// One that failed to start is tried again without holding the turn up.
    pub async fn prepare(self: &Arc<Self>) {
        let restarts = self.state.send_if_modified(|state| {
            let patience = match state {
                State::Failed(_) => Duration::ZERO,
                State::Ready(connection) if connection.is_closed() => WORTH_WAITING,
                _ => return false,
            };
            *state = State::Starting(tokio::time::Instant::now() + patience);
            true
        });
        if restarts {
            self.connect_in_background();
        }
        let state = self.state.borrow().clone();
        let mut changes = self.state.subscribe();
        if let State::Starting(until) = state {
            let _ =
                tokio::time::timeout_at(until, changes.wait_for(|state| !matches!(state, State::Starting(_)))).await;
        }
    }

    async fn connect(&self) -> anyhow::Result<Connection> {
        let (service, process) = match &self.config.url {
            Some(url) => {
                let header =
                    |(name, value): (&String, &String)| anyhow::Ok((name.parse()?, with_variables(value)?.parse()?));
                let headers = self.config.headers.iter().map(header).collect::<Result<_, _>>()?;
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
                let client = client_for(url).map_err(|error| anyhow!(error.detail))?.clone();
                (().serve(StreamableHttpClientTransport::with_client(client, config)).await?, None)
            }
            None => {
                let mut process = self.spawn()?;
                let (output, input) = process.0.stdout.take().zip(process.0.stdin.take()).context("it has no pipes")?;
                (().serve((output.take(MAX_OUTPUT_BYTES), input)).await?, Some(process))
            }
        };
        let mut tools: Vec<(ToolSpec, String)> = Vec::new();
        let offered = service.list_all_tools().await?;
        if offered.len() > MAX_TOOLS {
            tracing::warn!(
                "The MCP server {} has {} tools; the model gets the first {MAX_TOOLS}",
                self.name,
                offered.len()
            );
        }
        for tool in offered.into_iter().take(MAX_TOOLS) {
            // Providers take names of up to 64 such characters.
            let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
            let name: String = format!("mcp__{}__{}", self.name, tool.name).chars().map(plain).take(64).collect();
            if tools.iter().all(|(other, _)| other.name != name) {
                let description = clip(tool.description.as_deref().unwrap_or_default(), 2000);
                let parameters = Value::Object((*tool.input_schema).clone());
                tools.push((ToolSpec { name, description, parameters }, tool.name.into_owned()));
            }
        }
        Ok(Connection { service, tools, _process: process })
    }

    fn spawn(&self) -> anyhow::Result<Supervised> {
        let mut command = self.launcher.command(self.config.command.as_deref().unwrap_or_default());

        for argument in &self.config.args {
            command.arg(with_variables(argument)?);
        }
        for (name, value) in &self.config.env {
            command.env(name, with_variables(value)?);
        }
        command.current_dir(self.folder.join(expand_home(&self.config.cwd)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = Supervised::spawn(command)?;
        if let Some(mut errors) = process.0.stderr.take() {
            let complaint = self.complaint.clone();
            tokio::spawn(async move {
                let mut buffer = vec![0; 8192];
                while let Ok(read @ 1..) = errors.read(&mut buffer).await {
                    let mut complaint = complaint.lock();
                    *complaint += &String::from_utf8_lossy(&buffer[..read]);
                    let surplus = complaint.ceil_char_boundary(complaint.len().saturating_sub(400));
                    complaint.drain(..surplus);
                }
            });
        }
        Ok(process)
    }

    pub(super) fn error(&self) -> Option<String> {
        let what = match &*self.state.borrow() {
            State::Failed(reason) => format!("did not start ({reason})"),
            State::Ready(connection) if connection.is_closed() => "has stopped".to_owned(),
            _ => return None,
        };
        Some(format!(
            "The MCP server {} {what}. It is tried again at the next turn. {}",
            self.name,
            self.complaint.lock().trim()
        ))
    }

    fn connection(&self) -> Option<Arc<Connection>> {
        if let State::Ready(connection) = &*self.state.borrow() { Some(connection.clone()) } else { None }
    }

    pub fn tools(&self) -> Vec<ToolSpec> {
        self.connection().iter().flat_map(|connection| &connection.tools).map(|(spec, _)| spec.clone()).collect()
    }

    /// The result, as MCP's JSON has it.
    pub async fn call(&self, name: &str, arguments: serde_json::Map<String, Value>) -> Result<Value, String> {
        let gone = || format!("The MCP server {} is not running.", self.name);
        let connection = self.connection().ok_or_else(gone)?;
        let (_, own_name) = connection.tools.iter().find(|(spec, _)| spec.name == name).ok_or_else(gone)?;
        let call = CallToolRequestParams::new(own_name.clone()).with_arguments(arguments);
        let seconds = self.config.timeout_s.unwrap_or(120);
        let answer =
            tokio::time::timeout(Duration::from_secs(seconds.into()), connection.service.call_tool(call)).await;
        let answer = answer.map_err(|_| {
            format!("The MCP server {} did not answer within {seconds} s, so the effect is unknown.", self.name)
        })?;
        // A server that has restarted no longer knows the session.
        if answer.is_err() && self.config.url.is_some() {
            connection.service.cancellation_token().cancel();
        }
        let result = answer
            .map_err(|error| format!("The MCP server {} failed: {}.", self.name, clip(&error.to_string(), 1000)))?;
        serde_json::to_value(result).map_err(|error| error.to_string())
    }
}
