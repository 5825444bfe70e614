//! Among several servers: passing a request on to the one that has to answer it. A conversation's log can be read
//! anywhere, but its turns, jobs and checkout are on its home.

use super::site::{Shared, Site};
use crate::error::{ApiError, Result};
use crate::server::store::{Cluster, Peer, StoreError};
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderValue, Method};
use axum::middleware::Next;
use axum::response::Response;
use protocol::ConversationId;
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

/// A request is passed on once at most.
const MARK: &str = "x-codumentor-forwarded";
/// What a GET with one of these after the conversation's id needs is in the store.
const IN_THE_STORE: [&str; 5] = ["events", "poll", "snapshot", "usage", "attachments"];
const CONNECT_WITHIN: Duration = Duration::from_secs(2);
/// A server that has died is struck off well within this.
const WAIT_FOR_TAKEOVER: Duration = Duration::from_secs(20);
const PAUSE_BEFORE_TRYING_AGAIN: Duration = Duration::from_millis(200);

enum Destination {
    Anywhere,
    Home(ConversationId),
    /// For what one server keeps in memory between requests, or has to do alone.
    Senior,
}

fn destination(request: &Request) -> Destination {
    let is_get = matches!(*request.method(), Method::GET | Method::HEAD);
    let steps: Vec<&str> = request.uri().path().split('/').skip(2).collect();
    let mut query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    match steps[..] {
        ["conversations", _, next, ..] if is_get && IN_THE_STORE.contains(&next) => Destination::Anywhere,
        ["conversations", id, ..] => {
            Destination::Home(percent_encoding::percent_decode_str(id).decode_utf8_lossy().as_ref().into())
        }
        ["mcp", ..] | ["models", "local"] | ["branches", _] => Destination::Senior,
        ["models" | "projects", ..] if !is_get => Destination::Senior,
        _ => query
            .find(|(name, _)| name == "conversation")
            .map_or(Destination::Anywhere, |(_, id)| Destination::Home(id.as_ref().into())),
    }
}

pub async fn to_home(site: Shared, request: Request, next: Next) -> Result<Response> {
    let Some(cluster) = &site.app.store.cluster else { return Ok(next.run(request).await) };
    let destination = destination(&request);
    let deadline = Instant::now() + WAIT_FOR_TAKEOVER;
    loop {
        let peer = match &destination {
            Destination::Anywhere => return Ok(next.run(request).await),
            Destination::Home(id) => site.app.agent.home_of(id).await?,
            Destination::Senior => cluster.senior().filter(|_| !request.headers().contains_key(MARK)),
        };
        let Some(peer) = peer else {
            // The request may have lain here while this server was frozen.
            site.app.store.confirm_leases().await?;
            return Ok(next.run(request).await);
        };
        if request.headers().contains_key(MARK) {
            return Err(StoreError::Moved.into());
        }
        if let Some(stream) = connect(&peer).await {
            return relay(&site, cluster, &peer, stream, request).await;
        }
        if Instant::now() > deadline {
            tracing::warn!("The server at {} cannot be reached from this one. Check its --advertise", peer.address);
            return Err(ApiError::new(
                503,
                "server_unreachable",
                "The server that has this cannot be reached. Tell the owner.",
            ));
        }
        tokio::time::sleep(PAUSE_BEFORE_TRYING_AGAIN).await;
    }
}

/// Gives the request back if the preview is this server's.
pub async fn to_preview(site: &Site, label: &str, request: Request) -> Result<Result<Response, Request>> {
    let home = site.app.store.home_of_previews(label).await?.filter(|_| !request.headers().contains_key(MARK));
    let Some((cluster, peer)) = site.app.store.cluster.as_ref().zip(home) else { return Ok(Err(request)) };
    let stream = connect(&peer).await.ok_or(StoreError::Moved)?;
    relay(site, cluster, &peer, stream, request).await.map(Ok)
}

async fn connect(peer: &Peer) -> Option<TcpStream> {
    let stream = timeout(CONNECT_WITHIN, TcpStream::connect(&peer.address)).await.ok()?.ok()?;
    stream.set_nodelay(true).ok().map(|()| stream)
}

async fn relay(
    site: &Site,
    cluster: &Cluster,
    peer: &Peer,
    stream: TcpStream,
    mut request: Request,
) -> Result<Response> {
    request.headers_mut().insert(MARK, HeaderValue::from_static("1"));
    let (response, tunnel) = tokio::select! {
        relayed = gateway::relay(request, stream) => relayed.map_err(|_| StoreError::Moved)?,
        () = cluster.until_gone(peer) => return Err(StoreError::Moved.into()),
    };
    if let Some(tunnel) = tunnel {
        site.app.tasks.spawn(tunnel.run());
    }
    Ok(response.map(Body::new))
}
