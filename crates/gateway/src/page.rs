//! Getting one page, with each redirect's host admitted as the first is.

pub use url::Url;

use crate::proxy::{address_to, broken, through_upstream};
use crate::relay;
use crate::route::{self, Destination, Failure, Gatekeeper, Route};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderName};
use hyper::{Request, Response, StatusCode};
use rustls_platform_verifier::ConfigVerifierExt;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::Instant;
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::rustls::pki_types::ServerName;
use url::{Host, Position};

const MAX_URL_BYTES: usize = 4000;
const MAX_BYTES: usize = 10_000_000;
const MAX_REDIRECTS: usize = 10;
/// For all the answers together. Waiting for the user does not count.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Page {
    /// After its redirects.
    pub url: Url,
    pub status: StatusCode,
    pub content_type: String,
    pub bytes: Vec<u8>,
}

/// An address that can be fetched, with its host and port.
pub fn check(address: &str) -> Result<(Url, Destination, u16), Failure> {
    let refused = |why: &str| Failure::Refused(format!("The address cannot be fetched: {why}."));
    let mut url = Url::parse(address).map_err(|error| refused(&error.to_string()))?;
    url.set_fragment(None);
    if !["http", "https"].contains(&url.scheme()) {
        return Err(refused("it has to start with https:// or http://"));
    }
    if url.password().is_some() || !url.username().is_empty() || url.as_str().len() > MAX_URL_BYTES {
        return Err(refused("it holds a login, or is over 4000 bytes long"));
    }
    let port = url.port_or_known_default().unwrap_or_default();
    let destination = route::destination(url.host_str().unwrap_or_default(), port)?;
    Ok((url, destination, port))
}

pub async fn get(keeper: &impl Gatekeeper, mut url: Url) -> Result<Page, Failure> {
    let mut time_left = PATIENCE;
    for _ in 0..=MAX_REDIRECTS {
        let (checked, destination, port) = check(url.as_str())?;
        let route = route::open(keeper, &destination.name, port, checked.scheme()).await?;
        let start = Instant::now();
        let late = |_| Failure::Unreachable(format!("{checked} took longer than {} seconds.", PATIENCE.as_secs()));
        let response = tokio::time::timeout(time_left, request(route, &checked, port)).await.map_err(late)??;
        let location = header_text(&response, header::LOCATION);
        if !response.status().is_redirection() || location.is_empty() {
            let reading = read(checked.clone(), response);
            return tokio::time::timeout_at(start + time_left, reading).await.map_err(late)?;
        }
        url = checked.join(&location).map_err(|error| unreachable(format!("Its redirect is no address: {error}")))?;
        time_left = time_left.saturating_sub(start.elapsed());
    }
    Err(unreachable(format!("It redirects more than {MAX_REDIRECTS} times")))
}

fn unreachable(cause: impl std::fmt::Display) -> Failure {
    Failure::Unreachable(format!("{cause}."))
}

fn header_text(response: &Response<Incoming>, name: HeaderName) -> String {
    response.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned()).unwrap_or_default()
}

async fn request(route: Route, url: &Url, port: u16) -> Result<Response<Incoming>, Failure> {
    let is_secure = url.scheme() == "https";
    let mut request = Request::get(if is_secure { &url[Position::BeforePath..] } else { url.as_str() })
        .header(header::HOST, &url[Position::BeforeHost..Position::AfterPort])
        .header(header::USER_AGENT, concat!("codumentor/", env!("CARGO_PKG_VERSION")))
        .header(header::ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8")
        .header(header::ACCEPT_ENCODING, "gzip")
        .body(Empty::<Bytes>::new())
        .map_err(unreachable)?;
    let relayed = match route {
        route if !is_secure => {
            let stream = address_to(route, &mut request);
            relay(request, stream).await
        }
        Route::Direct(stream) => relay(request, secured(stream, url).await?).await,
        Route::Upstream(stream, login) => {
            let target = format!("{}:{port}", url.host_str().unwrap_or_default()).parse().map_err(unreachable)?;
            relay(request, secured(through_upstream(stream, login, target).await?, url).await?).await
        }
    };
    Ok(relayed.map_err(broken)?.0)
}

async fn secured<Stream: AsyncRead + AsyncWrite + Unpin>(
    stream: Stream,
    url: &Url,
) -> Result<tokio_rustls::client::TlsStream<Stream>, Failure> {
    let name = match url.host() {
        Some(Host::Ipv6(address)) => ServerName::from(address),
        _ => ServerName::try_from(url.host_str().unwrap_or_default().to_owned()).map_err(unreachable)?,
    };
    // It reads the system's certificates, which are not worth keeping in memory between pages.
    let config = tokio::task::spawn_blocking(ClientConfig::with_platform_verifier).await.map_err(unreachable)?;
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config.map_err(unreachable)?));
    connector.connect(name, stream).await.map_err(|error| unreachable(format!("TLS with {url} failed: {error}")))
}

async fn read(url: Url, response: Response<Incoming>) -> Result<Page, Failure> {
    let too_large = || unreachable("It is over the limit of 10 MB. Download it with Shell");
    let status = response.status();
    let content_type = header_text(&response, header::CONTENT_TYPE).to_lowercase();
    let is_packed = header_text(&response, header::CONTENT_ENCODING).eq_ignore_ascii_case("gzip");
    let body = Limited::new(response.into_body(), MAX_BYTES).collect().await;
    let body = body.map_err(|error| error.downcast().map_or_else(|_| too_large(), |error| broken(*error)))?.to_bytes();
    let mut bytes = Vec::new();
    if is_packed {
        let mut unpacked = flate2::read::MultiGzDecoder::new(&body[..]).take(MAX_BYTES as u64 + 1);
        unpacked.read_to_end(&mut bytes).map_err(|error| unreachable(format!("It cannot be unpacked: {error}")))?;
    } else {
        bytes = body.into();
    }
    if bytes.len() > MAX_BYTES { Err(too_large()) } else { Ok(Page { url, status, content_type, bytes }) }
}
