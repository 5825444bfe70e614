//! Starting and stopping the server.

use crate::Place;
use anyhow::{anyhow, ensure};
use app::server::config::Config;
use app::server::data_dir::{DataDir, Door};
use app::server::http::{self, Asset, Assets, Surfaces};
use app::server::{App, Host, set_aside_planted};
use axum::serve::ListenerExt;
use clap::Args;
use protocol::encode;
use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};

// FILES and BUILD, from build.rs.
include!(concat!(env!("OUT_DIR"), "/assets.rs"));

/// After the time for commands, jobs have ten seconds to end.
const LEAVE_WITHIN: Duration = Duration::from_secs(15);

#[derive(Args)]
pub struct Options {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port to listen on; 0 takes any free one
    #[arg(long, default_value_t = 2638)]
    port: u16,
    /// Where the other servers of a PostgreSQL store reach this one [default: the address that it listens on]
    #[arg(long, value_name = "HOST:PORT")]
    advertise: Option<String>,
    /// Also serve the OpenAI-compatible API under /v1
    #[arg(long)]
    openai_api: bool,
    /// Serve no pages; needs the OpenAI-compatible API
    #[arg(long)]
    no_web_ui: bool,
    /// Log as JSON lines
    #[arg(long)]
    pub json_logs: bool,
    #[command(flatten)]
    place: Place,
}

pub async fn serve(options: Options) -> anyhow::Result<()> {
    process::raise_file_limit();
    process::return_large_buffers();
    let (mut config, data) = options.place.open()?;
    let is_shared = config.database.is_some();
    let data = if is_shared { data.share()? } else { data.lock()? };
    if set_aside_planted(&data.own_path(), data.path()) {
        (config, _) = options.place.open()?;
    }
    let surfaces = Surfaces { web_ui: !options.no_web_ui, openai_api: options.openai_api || config.enable_openai_api };
    ensure!(surfaces.web_ui || surfaces.openai_api, "--no-web-ui alone would serve nothing; add --openai-api.");
    let listener = listen(&options.host, options.port).await?.into_std()?;
    let token = data.owner_token()?;
    let mut signals = [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
    let address = reachable(listener.local_addr()?);
    let host = Host::real(options.advertise.unwrap_or(own_address(listener.local_addr()?)))?;
    let mut app = App::start(&config, data.clone(), host.clone()).await?;

    tracing::info!("Workspace {}, data in {}", config.workspace.display(), data.path().display());
    if let Some(url) = &config.database {
        tracing::info!("{url} is the store. Other servers reach this one at {}", host.address);
    }
    let url = if is_shared { format!("http://{}", host.address) } else { format!("http://{address}") };
    data.post_door(&Door { url, key: app.door_key.clone(), has_pages: surfaces.web_ui });
    greet(address, &token, surfaces);
    loop {
        let router = http::router(app.clone(), Assets::new(FILES, BUILD), &token, surfaces);
        let listener = TcpListener::from_std(listener.try_clone()?)?;
        let ending = serve_until_the_end(&app, listener, router, &mut signals, config.drain).await;
        set_aside_planted(&data.own_path(), data.path());
        if ending == Ending::Told {
            return Ok(());
        }
        tokio::select! {
            started = start_again(&config, &data, &host) => app = started,
            () = until_told(&mut signals) => return Ok(()),
        }
    }
}

/// The database may be away just then.
async fn start_again(config: &Config, data: &DataDir, host: &Host) -> Arc<App> {
    loop {
        match App::start(config, data.clone(), host.clone()).await {
            Ok(app) => return app,
            Err(error) => tracing::warn!("{error}"),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

#[derive(PartialEq)]
enum Ending {
    Told,
    /// The other servers took it for dead, so it starts anew with none of its conversations.
    StruckOff,
}

async fn until_told([interrupt, terminate]: &mut [Signal; 2]) {
    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
}

async fn serve_until_the_end(
    app: &App,
    listener: TcpListener,
    router: axum::Router,
    signals: &mut [Signal; 2],
    drain: Duration,
) -> Ending {
    // Without this, a small event can wait 40 ms for the acknowledgement of the one before.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let server = axum::serve(listener, router).with_graceful_shutdown(app.tasks.shutdown.clone().cancelled_owned());
    let server = tokio::spawn(server.into_future());
    let struck_off = app.store.cluster.as_ref().map(|cluster| cluster.struck_off.clone()).unwrap_or_default();
    let ending = tokio::select! {
        () = until_told(signals) => Ending::Told,
        () = struck_off.cancelled() => Ending::StruckOff,
    };
    if ending == Ending::StruckOff {
        tracing::warn!("The other servers have taken over, so this one ends its work and starts anew");
    } else if app.store.cluster.is_some() {
        tracing::info!("Stopping. What runs has {} s to end; a second signal cuts that short", drain.as_secs());
        tokio::select! {
            _ = tokio::time::timeout(drain + LEAVE_WITHIN, app.hand_over(drain)) => {}
            () = until_told(signals) => {}
            () = struck_off.cancelled() => {}
        }
    } else {
        tracing::info!("Stopping");
    }
    app.tasks.shutdown.cancel();
    // A client that has stopped reading must not hold the server up.
    let _ = tokio::time::timeout(Duration::from_secs(2), server).await;
    let _ = tokio::time::timeout(Duration::from_secs(5), app.stop()).await;
    ending
}

fn greet(address: SocketAddr, token: &str, surfaces: Surfaces) {
    if surfaces.openai_api {
        tracing::info!("Serving the OpenAI-compatible API at http://{address}/v1");
    }
    if surfaces.web_ui {
        match Assets::new(FILES, BUILD).origin() {
            Some(origin) => tracing::info!("Serving UI from {origin}"),
            None => tracing::warn!("This debug build has no UI; use scripts/run or cargo leptos watch"),
        }
        announce(&format!("Codumentor is running. Sign in at\n\n    http://{address}/login?token={}", encode(token)));
    } else {
        announce(&format!("Codumentor is running at http://{address}/v1. The owner's API key is\n\n    {token}"));
    }
}

/// A server that listens on every address goes by its machine's name.
fn own_address(address: SocketAddr) -> String {
    if !address.ip().is_unspecified() {
        return address.to_string();
    }
    format!("{}:{}", rustix::system::uname().nodename().to_string_lossy(), address.port())
}

/// The output may go to a file on a full disk, which is no reason not to serve.
fn announce(text: &str) {
    let _ = std::io::stdout().write_all(format!("\n{text}\n\n").as_bytes());
}

async fn listen(host: &str, port: u16) -> anyhow::Result<TcpListener> {
    TcpListener::bind((host, port)).await.map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => {
            anyhow!("Port {port} is already in use; stop what is using it, or choose another with --port.")
        }
        _ => anyhow!("Cannot listen on {host}:{port} ({error}); choose another address with --host or --port."),
    })
}

/// A browser cannot open 0.0.0.0.
fn reachable(address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() { SocketAddr::from(([127, 0, 0, 1], address.port())) } else { address }
}
