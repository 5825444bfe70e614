//! Starting and stopping the server.

use crate::Place;
use anyhow::{anyhow, ensure};
use app::server::data_dir::Door;
use app::server::http::{self, Asset, Assets, Surfaces};
use app::server::{App, Host, set_aside_planted};
use axum::serve::ListenerExt;
use clap::Args;
use protocol::encode;
use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

// FILES and BUILD, from build.rs.
include!(concat!(env!("OUT_DIR"), "/assets.rs"));

#[derive(Args)]
pub struct Options {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port to listen on; 0 takes any free one
    #[arg(long, default_value_t = 2638)]
    port: u16,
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
    let data = data.lock()?;
    if set_aside_planted(data.path(), data.path()) {
        (config, _) = options.place.open()?;
    }
    let surfaces = Surfaces { web_ui: !options.no_web_ui, openai_api: options.openai_api || config.enable_openai_api };
    ensure!(surfaces.web_ui || surfaces.openai_api, "--no-web-ui alone would serve nothing; add --openai-api.");
    let listener = listen(&options.host, options.port).await?;
    let token = data.owner_token()?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let app = App::start(&config, data, Host::real()?).await?;
    let assets = Assets::new(FILES, BUILD);

    tracing::info!("Workspace {}, data in {}", config.workspace.display(), app.data.path().display());
    let address = reachable(listener.local_addr()?);
    app.data.post_door(&Door {
        url: format!("http://{address}"),
        key: app.door_key.clone(),
        has_pages: surfaces.web_ui,
    });
    if surfaces.openai_api {
        tracing::info!("Serving the OpenAI-compatible API at http://{address}/v1");
    }
    if surfaces.web_ui {
        match assets.origin() {
            Some(origin) => tracing::info!("Serving UI from {origin}"),
            None => tracing::warn!("This debug build has no UI; use scripts/run or cargo leptos watch"),
        }
        announce(&format!("Codumentor is running. Sign in at\n\n    http://{address}/login?token={}", encode(&token)));
    } else {
        announce(&format!("Codumentor is running at http://{address}/v1. The owner's API key is\n\n    {token}"));
    }

    // Without this, a small event can wait 40 ms for the acknowledgement of the one before.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let server = axum::serve(listener, http::router(app.clone(), assets, &token, surfaces));
    let server =
        tokio::spawn(server.with_graceful_shutdown(app.tasks.shutdown.clone().cancelled_owned()).into_future());
    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    tracing::info!("Stopping");
    app.tasks.shutdown.cancel();
    // A client that has stopped reading must not hold the server up.
    let _ = tokio::time::timeout(Duration::from_secs(2), server).await;
    let _ = tokio::time::timeout(Duration::from_secs(5), app.stop()).await;
    set_aside_planted(app.data.path(), app.data.path());
    Ok(())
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
