//! One connection to a server, over stdio or streamable HTTP.

use super::oauth::TokenFile;
use super::tools::{self, Tool};
use crate::server::config::McpConfig;
use crate::server::plugins::Launcher;
use crate::server::store::{Audience, Store};
use anyhow::{Context, ensure};
use parking_lot::Mutex;
use process::Supervised;
use protocol::Topic;
use reqwest::{Url, redirect};
use rmcp::model::{ClientConfig, Implementation, ProtocolVersion, SubscriptionFilter};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext, RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, ErrorData, Peer, RoleClient};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use support::expand_home;
use tokio::io::AsyncReadExt;

/// A server that has sent this much in all is taken to be flooding, and is started anew.
const MAX_OUTPUT_BYTES: u64 = 100_000_000;
const COMPLAINT_BYTES: usize = 4000;
const MAX_REDIRECTS: usize = 5;
const LIST_WITHIN: Duration = Duration::from_secs(10);

pub struct Connection {
    pub service: RunningService<RoleClient, Client>,
    _process: Option<Supervised>,
}

/// Our side: it answers the server's requests, and keeps up with its tools.
#[derive(Clone)]
pub struct Client {
    server: String,
    roots: Vec<String>,
    store: Store,
    pub tools: Arc<Mutex<Vec<Tool>>>,
    /// Held while they are listed.
    pub listing: Arc<tokio::sync::Mutex<()>>,
}

/// What it takes to connect.
pub struct Way<'a> {
    pub name: &'a str,
    /// With its variables filled in.
    pub config: &'a McpConfig,
    pub folder: &'a Path,
    pub launcher: &'a Launcher,
    /// For the end of what it writes to stderr.
    pub complaint: &'a Arc<Mutex<String>>,
}

impl Client {
    async fn list_tools(&self, peer: &Peer<RoleClient>) -> anyhow::Result<()> {
        let _one_at_a_time = self.listing.lock().await;
        let tools = tools::list(peer, &self.server).await?;
        *self.tools.lock() = tools;
        Ok(())
    }

    async fn list_tools_again(&self, peer: &Peer<RoleClient>) {
        if !matches!(tokio::time::timeout(LIST_WITHIN, self.list_tools(peer)).await, Ok(Ok(()))) {
            tracing::warn!("The MCP server {} has changed its tools, and does not list them", self.server);
        }
        self.store.announce(Topic::Plugins, Audience::Everyone);
    }
}

#[expect(deprecated, reason = "The protocol is giving up roots, and servers in use still ask for them.")]
impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.client_info = Implementation::new("codumentor", env!("CARGO_PKG_VERSION"));
        info.capabilities.roots = (!self.roots.is_empty()).then(Default::default);
        info
    }

    async fn list_roots(&self, _: RequestContext<RoleClient>) -> Result<rmcp::model::ListRootsResult, ErrorData> {
        Ok(rmcp::model::ListRootsResult::new(self.roots.iter().map(rmcp::model::Root::new).collect()))
    }

    async fn on_tool_list_changed(&self, context: NotificationContext<RoleClient>) {
        self.list_tools_again(&context.peer).await;
    }
}

impl Connection {
    pub fn is_closed(&self) -> bool {
        self.service.is_closed() || self.service.is_transport_closed()
    }
}

pub fn wants_sign_in(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(ClientInitializeError::is_authorization_required)
        || error.to_string().contains("HTTP 401")
}

impl Way<'_> {
    /// The older handshake goes first, as many of the servers that know no other hang or die at the newer one.
    pub async fn connect(&self) -> anyhow::Result<Connection> {
        let connection = match self.open(ClientLifecycleMode::Initialize).await {
            Err(error) if !wants_sign_in(&error) && self.may_want_discovery(&error) => {
                let preferred_versions = vec![ProtocolVersion::LATEST];
                self.open(ClientLifecycleMode::Discover { preferred_versions }).await.map_err(|_| error)?
            }
            opened => opened?,
        };
        let service = &connection.service;
        let info = service.peer_info().context("it did not say what it is")?;
        if let Err(error) = service.service().list_tools(service.peer()).await
            && info.capabilities.tools.is_some()
        {
            return Err(error);
        }
        if info.protocol_version >= ProtocolVersion::NO_INITIALIZE {
            self.listen(service.service().clone(), service.peer().clone());
        }
        Ok(connection)
    }

    fn may_want_discovery(&self, error: &anyhow::Error) -> bool {
        self.config.url.is_some() || matches!(error.downcast_ref(), Some(ClientInitializeError::JsonRpcError(_)))
    }

    /// After the newer handshake, a server tells of changes only when it is asked to.
    fn listen(&self, client: Client, peer: Peer<RoleClient>) {
        self.launcher.tasks.spawn(async move {
            let Ok(mut changes) = peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await else {
                return;
            };
            while let Ok(Some(_)) = changes.next().await {
                client.list_tools_again(&peer).await;
            }
        });
    }

    async fn open(&self, handshake: ClientLifecycleMode) -> anyhow::Result<Connection> {
        let client = Client {
            server: self.name.to_owned(),
            roots: self.roots(),
            store: self.launcher.store.clone(),
            tools: Arc::default(),
            listing: Arc::default(),
        };
        let Some(url) = &self.config.url else {
            let mut process = self.spawn()?;
            let (output, input) = process.0.stdout.take().zip(process.0.stdin.take()).context("it has no pipes")?;
            let service = client.serve_with_lifecycle((output.take(MAX_OUTPUT_BYTES), input), handshake).await?;
            return Ok(Connection { service, _process: Some(process) });
        };
        let header = |(name, value): (&String, &String)| anyhow::Ok((name.parse()?, value.trim().parse()?));
        let headers = self.config.headers.iter().map(header).collect::<Result<_, _>>()?;
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
        let http = models::client_builder(url).redirect(within_origin(url)?).build()?;
        let service = match TokenFile::new(&self.launcher.sign_ins, url).signed_in(url, self.config).await? {
            Some(manager) => {
                let transport = StreamableHttpClientTransport::with_client(AuthClient::new(http, manager), config);
                client.serve_with_lifecycle(transport, handshake).await?
            }
            None => {
                client.serve_with_lifecycle(StreamableHttpClientTransport::with_client(http, config), handshake).await?
            }
        };
        Ok(Connection { service, _process: None })
    }

    /// A server of files lets roots replace the folders in its arguments, so those are the roots where there are any.
    fn roots(&self) -> Vec<String> {
        let named = self.config.args.iter().map(|argument| self.working_folder().join(expand_home(argument.as_ref())));
        let mut folders: Vec<PathBuf> =
            named.filter_map(|path| path.canonicalize().ok()).filter(|path| path.is_dir()).collect();
        if folders.is_empty() && self.config.url.is_none() {
            folders.push(self.launcher.workspace.clone());
        }
        folders.iter().filter_map(|folder| Url::from_file_path(folder).ok()).map(String::from).collect()
    }

    fn working_folder(&self) -> PathBuf {
        self.folder.join(expand_home(self.config.cwd.as_ref()))
    }

    fn spawn(&self) -> anyhow::Result<Supervised> {
        ensure!(self.working_folder().is_dir(), "its cwd, {}, is no folder", self.working_folder().display());
        // In another client's config, `.` is the project.
        let settings = self.launcher.config_folder.canonicalize().ok().and_then(|own| Url::from_file_path(own).ok());
        ensure!(
            settings.is_none_or(|own| !self.roots().contains(&own.into())),
            "an argument names Codumentor's config folder. For the repository, write ${{workspaceFolder}}"
        );
        let given = self.config.command.as_deref().unwrap_or_default();
        // Cursor takes a whole command line there.
        let is_line = self.config.args.is_empty() && !self.working_folder().join(given).exists();
        let mut words = shlex::split(given).filter(|_| is_line).unwrap_or_else(|| vec![given.to_owned()]).into_iter();
        let program = expand_home(words.next().unwrap_or_default().as_ref());
        let mut command = self.launcher.command(&program.to_string_lossy());
        command.args(words).args(&self.config.args).envs(&self.config.env).current_dir(self.working_folder());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = Supervised::spawn(command)?;
        if let Some(mut errors) = process.0.stderr.take() {
            let complaint = self.complaint.clone();
            tokio::spawn(async move {
                let mut buffer = vec![0; 8192];
                while let Ok(read @ 1..) = errors.read(&mut buffer).await {
                    let mut complaint = complaint.lock();
                    *complaint += &String::from_utf8_lossy(&buffer[..read]);
                    let surplus = complaint.ceil_char_boundary(complaint.len().saturating_sub(COMPLAINT_BYTES));
                    complaint.drain(..surplus);
                }
            });
        }
        Ok(process)
    }
}

/// A redirect to another origin would carry the headers there.
fn within_origin(url: &str) -> anyhow::Result<redirect::Policy> {
    let origin = Url::parse(url).context("its url is no whole address")?.origin();
    Ok(redirect::Policy::custom(move |attempt| {
        if attempt.url().origin() == origin && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.error("not followed")
        }
    }))
}
