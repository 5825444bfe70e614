//! An HTTP proxy for one command.

use crate::route::{self, Failure, Gatekeeper, Route};
use crate::{join, relay};
use http_body_util::{Either, Empty, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::service::service_fn;
use hyper::upgrade::Upgraded;
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// Further ones wait.
const MAX_CONNECTIONS: usize = 256;

type Answer = Response<Either<Incoming, Full<Bytes>>>;
/// What a connection goes on with once it has stopped being HTTP.
type Sequel = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Dropping it closes every connection.
pub async fn serve(listener: TcpListener, keeper: Arc<impl Gatekeeper>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => drop(connections.spawn(converse(stream, keeper.clone()))),
                // The server has no file left to open.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            },
            Some(_) = connections.join_next() => {}
        }
    }
}

async fn converse(stream: TcpStream, keeper: Arc<impl Gatekeeper>) {
    let next = Arc::new(Mutex::new(None));
    let service = service_fn(|request| {
        let keeper = keeper.clone();
        let next = next.clone();
        async move {
            let (answer, sequel) = forward(request, &*keeper).await.unwrap_or_else(|failure| (refusal(failure), None));
            if let Ok(mut next) = next.lock() {
                *next = sequel;
            }
            Ok::<_, Infallible>(answer)
        }
    });
    let mut builder = hyper::server::conn::http1::Builder::new();
    let _ = builder.half_close(true).serve_connection(TokioIo::new(stream), service).with_upgrades().await;
    let sequel = next.lock().ok().and_then(|mut next| next.take());
    if let Some(sequel) = sequel {
        sequel.await;
    }
}

fn refusal(failure: Failure) -> Answer {
    let (status, text) = match failure {
        Failure::Refused(text) => (StatusCode::FORBIDDEN, text),
        Failure::Unreachable(text) => (StatusCode::BAD_GATEWAY, text),
    };
    let mut answer = Response::new(Either::Right(Full::from(text + "\n")));
    *answer.status_mut() = status;
    answer
}

pub fn broken(error: hyper::Error) -> Failure {
    Failure::Unreachable(format!("The connection broke: {error}."))
}

async fn forward(
    mut request: Request<Incoming>,
    keeper: &impl Gatekeeper,
) -> Result<(Answer, Option<Sequel>), Failure> {
    let uri = request.uri().clone();
    let is_tunnel = request.method() == Method::CONNECT;
    let misuse = || Failure::Refused("This is a proxy. It takes CONNECT, or a whole http:// address.".to_owned());
    let host = uri.host().filter(|_| is_tunnel || uri.scheme_str() == Some("http")).ok_or_else(misuse)?;
    let port = uri.port_u16().unwrap_or(if is_tunnel { 443 } else { 80 });
    let route = route::open(keeper, host, port, if is_tunnel { "https" } else { "http" }).await?;
    if is_tunnel {
        return tunnel(request, route).await;
    }
    // Many sites share an address, so the header must not name another than was allowed.
    let authority = uri.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"));
    request.headers_mut().insert(HOST, HeaderValue::try_from(authority).map_err(|_| misuse())?);
    request.headers_mut().remove(PROXY_AUTHORIZATION);
    let stream = address_to(route, &mut request);
    let (response, tunnel) = relay(request, stream).await.map_err(broken)?;
    Ok((response.map(Either::Left), tunnel.map(|tunnel| Box::pin(tunnel.run()) as Sequel)))
}

async fn tunnel(request: Request<Incoming>, route: Route) -> Result<(Answer, Option<Sequel>), Failure> {
    let target = request.uri().clone();
    let near = hyper::upgrade::on(request);
    let sequel: Sequel = match route {
        Route::Direct(stream) => Box::pin(join(near, stream)),
        Route::Upstream(stream, login) => Box::pin(join(near, through_upstream(stream, login, target).await?)),
    };
    Ok((Response::new(Either::Right(Full::default())), Some(sequel)))
}

/// Makes a request that has its whole address fit the connection.
pub fn address_to<Sent>(route: Route, request: &mut Request<Sent>) -> TcpStream {
    match route {
        Route::Direct(stream) => {
            *request.uri_mut() = request.uri().path_and_query().cloned().map_or_else(Uri::default, Uri::from);
            stream
        }
        Route::Upstream(stream, login) => {
            request.headers_mut().extend(login.map(|login| (PROXY_AUTHORIZATION, login)));
            stream
        }
    }
}

/// Has the server's own proxy connect to `target`, which is a host and a port.
pub async fn through_upstream(
    stream: TcpStream,
    login: Option<HeaderValue>,
    target: Uri,
) -> Result<TokioIo<Upgraded>, Failure> {
    let mut onward = Request::new(Empty::<Bytes>::new());
    *onward.method_mut() = Method::CONNECT;
    onward.headers_mut().extend(HeaderValue::try_from(target.to_string()).ok().map(|host| (HOST, host)));
    onward.headers_mut().extend(login.map(|login| (PROXY_AUTHORIZATION, login)));
    *onward.uri_mut() = target;
    let (response, _) = relay(onward, stream).await.map_err(broken)?;
    if !response.status().is_success() {
        return Err(Failure::Unreachable(format!("The server's own proxy answered {}.", response.status())));
    }
    Ok(TokioIo::new(hyper::upgrade::on(response).await.map_err(broken)?))
}
