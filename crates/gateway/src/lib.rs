//! The two ways through a conversation's private localhost: a proxy that leads out, and a relay that leads in.
//! Pages are fetched along the proxy's routes.

pub mod page;
mod proxy;
mod route;

pub use proxy::serve;
pub use route::{Destination, Failure, Gatekeeper, Reach, close_port};

use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderMap};
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use std::error::Error;
use tokio::io::{AsyncRead, AsyncWrite};

const BUFFER_BYTES: usize = 256 << 10;

/// The two ends of a connection that has stopped being HTTP.
pub struct Tunnel(OnUpgrade, OnUpgrade);

impl Tunnel {
    /// Lasts until both sides have closed.
    pub async fn run(self) {
        if let Ok(far) = self.1.await {
            join(self.0, TokioIo::new(far)).await;
        }
    }
}

async fn join(near: OnUpgrade, mut far: impl AsyncRead + AsyncWrite + Unpin) {
    if let Ok(near) = near.await {
        let mut near = TokioIo::new(near);
        let _ = tokio::io::copy_bidirectional_with_sizes(&mut near, &mut far, BUFFER_BYTES / 8, BUFFER_BYTES).await;
    }
}

/// Sends a request on a connection of its own. For a WebSocket, the caller has to run the tunnel too.
pub async fn relay<Sent>(
    mut request: Request<Sent>,
    to: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> hyper::Result<(Response<Incoming>, Option<Tunnel>)>
where
    Sent: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    let near = hyper::upgrade::on(&mut request);
    if !request.headers().contains_key(header::UPGRADE) {
        remove_hop_headers(request.headers_mut());
    }
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(to)).await?;
    // It ends when the response has been read or dropped.
    tokio::spawn(connection.with_upgrades());
    let mut response = sender.send_request(request).await?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let far = hyper::upgrade::on(&mut response);
        return Ok((response, Some(Tunnel(near, far))));
    }
    remove_hop_headers(response.headers_mut());
    *response.version_mut() = hyper::Version::HTTP_11;
    Ok((response, None))
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    for name in ["connection", "keep-alive", "proxy-connection"] {
        headers.remove(name);
    }
}
